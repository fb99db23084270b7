"""Which reported numbers make up each input of a company's features.

The panel's own code is asked, with marked numbers in place of the real ones, so its rules are not repeated.
"""

import re
from functools import cached_property
from typing import Any

import polars as pl

from ...core.months import first_month_to_know
from ...core.tables import FLOWS, ITEMS
from ...panel.items import REACH_MONTHS, known_items, year_ago
from ...panel.prices import month_ends, price_history
from ...panel.set_aside import SetAside, vouched_name
from ...panel.shares import market_caps
from ...panel.statements import dated_statements, screen_statements
from ...panel.universe import valid_month
from .parts import Input, Reported, number_text
from .rebuild import Rebuilt

_ITEM_OF = {name: item for item in ITEMS for name in (item, year_ago(item))}
_SHARES = "shares_outstanding"
_MARK = 1e-11  # the nth share count is raised by n times this share
_DERIVED = {
    "item_norm": "the L2 norm of all the items present",
    "yearly_volatility": "from the prices table: three months of daily returns, else twelve monthly ones",
    "yearly_dividends": "from the prices table: twelve months of total return beyond the price's change",
}


class Sources:
    def __init__(self, company: Rebuilt, months: list[int]) -> None:
        """For inputs in these months."""
        self._company, self._months, self._data = company, months, company.settings.data
        ids = pl.col("company_id").cast(company.rows["company_id"].dtype)
        self._prices = price_history(company.tables["prices"].with_columns(ids), SetAside())
        dated = dated_statements(company.tables["statements"].with_columns(ids), self._data.filing_lag_months)
        self._statements = screen_statements(dated, month_ends(self._prices), SetAside())
        self._panel = {row["month"]: row for row in company.rows.iter_rows(named=True)}

    def input(self, name: str, value: float | str | None, month: int) -> Input:
        if value is None:
            return Input(name, None)
        if item := _ITEM_OF.get(name):
            terms = [row for row in self._terms if row["month"] == month and row[name]]
            return Input(name, value, "", [self._filed(row["source"], item, row[name]) for row in terms])
        if name == "market_cap":
            reported = [self._close(month), *self._share_count(month)]
            return Input(
                name, value, "the close times the share count, carried through any later split", reported
            )
        if close := re.fullmatch(r"adjusted_close|close_(\d+)m_ago", name):
            month -= int(close[1] or 0)
            splits = self._panel[month]["split_factor"]
            note = "" if splits == 1 else f"the close times {number_text(splits)}, for splits until then"
            return Input(name, value, note, [self._close(month)])
        if name.startswith("extra_"):
            known = first_month_to_know(pl.col("date")) <= month
            return Input(name, value, "", self._last("extras", known, "date", name.removeprefix("extra_")))
        if name == "sector":
            return Input(
                name, value, "", self._last("companies", valid_month() <= month, "valid_from", name, "sic")
            )
        return Input(name, value, _DERIVED.get(name, ""))

    @cached_property
    def _terms(self) -> list[dict[str, Any]]:
        """For each month and statement row (`source`): how many times the row counts in each item.

        Each row gets a copy of the company in which every number is its span in months, and its own is one
        more. An item then comes to twelve, plus the row's count.
        """
        rows = self._statements.with_row_index("row").select(
            "row", "period_end", "period_months", "month", *ITEMS
        )
        oldest = self._company.rows.filter(pl.col("month").is_in(self._months))["period_end"].min()
        near = pl.col("period_end") >= pl.lit(oldest, pl.Date).dt.offset_by(f"-{REACH_MONTHS}mo")
        copies = rows.filter(near).select(company_id="row")

        def marked(item: str) -> pl.Expr:
            span = pl.col("period_months") if item in FLOWS else pl.lit(12)
            own = pl.col("row") == pl.col("company_id")
            return pl.when(pl.col(item).is_not_null()).then(span + own).cast(pl.Float64).alias(item)

        def in_each_copy(table: pl.DataFrame) -> pl.DataFrame:
            return copies.join(table, how="cross", maintain_order="left_right")

        months = in_each_copy(pl.DataFrame({"month": self._months}).cast(rows["month"].dtype))
        statements = in_each_copy(rows).with_columns(map(marked, ITEMS))
        items = known_items(months, statements, self._data.stale_months, SetAside())
        counts = items.select((pl.col(_ITEM_OF) - 12).cast(pl.Int32))
        return months.rename({"company_id": "source"}).hstack(counts).reverse().to_dicts()

    def _share_count(self, month: int) -> list[Reported]:
        source, filed = self._count_sources.get(month), self._statements.height
        if source is None:
            return []
        if source < filed:
            return [self._filed(source, _SHARES)]
        return [_cell("prices", self._prices.row(source - filed, named=True), _SHARES, "date")]

    @cached_property
    def _count_sources(self) -> dict[int, int | None]:
        """For each month, the row of the count in its market cap: statements first, and then prices."""
        rows = self._company.rows

        def marked(table: pl.DataFrame, first: int) -> pl.DataFrame:
            return table.with_columns(pl.col(_SHARES) * (1 + _MARK * (first + pl.int_range(pl.len()))))

        statements, prices = marked(self._statements, 0), marked(self._prices, self._statements.height)
        caps = market_caps(rows, statements, prices, self._data.stale_months, SetAside())
        mark = (pl.lit(caps) / pl.col("market_cap") - 1) / _MARK
        is_a_row = mark.round().is_between(0, statements.height + prices.height - 1)
        return dict(
            rows.select("month", source=pl.when(is_a_row).then(mark.round()).cast(pl.Int64)).iter_rows()
        )

    def _filed(self, position: int, column: str, sign: int = 1) -> Reported:
        row = self._statements.row(position, named=True)
        span, filed = (
            row["period_months"] if column in FLOWS else None,
            row["filed"] if row["dated"] else None,
        )
        return _cell("statements", row, column, "period_end", period_months=span, filed=filed, sign=sign)

    def _close(self, month: int) -> Reported:
        row = self._prices.filter(pl.col("date") == self._panel[month]["date"]).row(0, named=True)
        return _cell("prices", row, "close", "date")

    def _last(self, table: str, known: pl.Expr, dated_by: str, *columns: str) -> list[Reported]:
        """The last value that is not blank in each of some columns."""
        rows = self._company.tables[table].filter(known)
        return [
            _cell(table, row, column, dated_by)
            for column in columns
            for row in rows.drop_nulls(column).tail(1).iter_rows(named=True)
        ]


def _cell(table: str, row: dict[str, Any], column: str, dated_by: str, **more: Any) -> Reported:
    corrected = bool(row.get(vouched_name(column)))
    return Reported(table, column, row[column], row[dated_by], corrected=corrected, **more)
