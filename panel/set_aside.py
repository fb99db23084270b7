"""Taking one company's bad value out of the data, on the record."""

from collections.abc import Mapping

import polars as pl

_LEDGER = {
    "table": pl.String,
    "company_id": pl.String,
    "date": pl.Date,
    "month": pl.Int32,
    "column": pl.String,
    "value": pl.Float64,
    "reason": pl.String,
}


class SetAside:
    """The values that were blanked, each with the month it became known and its reason."""

    def __init__(self) -> None:
        self._entries = [pl.DataFrame(schema=_LEDGER)]

    def blank(
        self, rows: pl.DataFrame, table: str, reason: str, wrong: Mapping[str, pl.Expr]
    ) -> pl.DataFrame:
        """Blank and record each column where its test holds. `rows` has company_id, date and month."""
        verdicts = rows.select(
            (test & pl.col(column).is_not_null() & ~vouched(rows, column)).fill_null(False).alias(column)
            for column, test in wrong.items()
        )
        for verdict in filter(pl.Series.any, verdicts):
            column = verdict.name
            entry = rows.select("company_id", "date", "month", value=column).filter(verdict)
            entry = entry.with_columns(table=pl.lit(table), column=pl.lit(column), reason=pl.lit(reason))
            self._entries.append(entry.select(list(_LEDGER)).cast(pl.Schema(_LEDGER)))
            rows = rows.with_columns(pl.when(~verdict).then(pl.col(column)))
        return rows

    def ledger(self) -> pl.DataFrame:
        return pl.concat(self._entries).unique().sort("month", pl.exclude("month"))


def vouched_name(column: str) -> str:
    return f"vouched_{column}"


def vouched(rows: pl.DataFrame, column: str) -> pl.Expr:
    """True where the user's corrections gave the value. Such a value is never set aside."""
    return pl.col(vouched_name(column)) if vouched_name(column) in rows else pl.lit(False)


def previous(value: pl.Expr) -> pl.Expr:
    """The company's last value before this row that is not null. Each company's rows must be together."""
    company = pl.col("company_id").to_physical()  # `over` would take several times as long
    owner = pl.when(value.is_not_null()).then(company).shift().forward_fill()
    return pl.when(owner == company).then(value.shift().forward_fill())


def apart(first: pl.Expr, second: pl.Expr | float) -> pl.Expr:
    """How many times the larger of two positive numbers holds the smaller."""
    return pl.max_horizontal(first / second, second / first)


def settle(rows: pl.DataFrame, name: str, start: pl.Expr, update: pl.Expr) -> pl.DataFrame:
    """Add a column in which each row's value depends on those of the company's earlier rows.

    `update` is applied to all rows at once until nothing changes. As it looks only backward, this ends
    at the answer that a row-by-row pass would give.
    """
    rows = rows.with_columns(start.alias(name))
    values, unsettled = rows[name].clone(), rows.with_row_index("position")
    while unsettled.height:
        updated = unsettled.with_columns(update.alias(name))
        values = values.scatter(updated["position"], updated[name])
        changed = updated["company_id"].filter(updated[name].ne_missing(unsettled[name]))
        unsettled = updated.filter(pl.col("company_id").is_in(changed.unique().implode()))
    return rows.with_columns(values)
