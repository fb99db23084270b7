"""A workspace's `corrections.toml`: values that the user has put right, and checks that they waive."""

from collections.abc import Callable
from datetime import date
from pathlib import Path
from typing import Annotated, Self

import polars as pl
from pydantic import Field, StringConstraints, model_validator

from ..core.errors import SteelyardError
from ..core.settings import Section, read_toml
from ..core.tables import LAYOUTS, UNSIGNED_ITEMS, Layout, Tables
from .set_aside import vouched_name

Value = str | int | float | date
Reason = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Month = Annotated[str, StringConstraints(pattern=r"^\d{4}-(0[1-9]|1[0-2])$")]

BLANK = ""  # TOML has no null
_ACCEPTED = {
    pl.String: ((str,), "text in quotes"),
    pl.Date: ((date,), "a date without quotes, such as 2024-02-29"),
    pl.Int32: ((int,), "a whole number"),
    pl.Float64: ((int, float), "a number"),
}
# No screen will catch a corrected value, so one that would break the arithmetic is refused here.
_POSSIBLE: dict[str, Callable[[float], bool]] = {
    **dict.fromkeys(UNSIGNED_ITEMS, lambda value: value >= 0),
    **dict.fromkeys(("close", "split_ratio", "shares_outstanding", "level"), lambda value: value > 0),
    **dict.fromkeys(("total_return", "delisting_return"), lambda value: value >= -1),
    "sic": lambda value: 0 <= value <= 9999,
}


class Correction(Section):
    table: str
    where: dict[str, Value] = Field(min_length=1)  # enough of the table's key to pick one row
    set: dict[str, Value] = Field(min_length=1)
    reason: Reason


class Waiver(Section):
    check: str
    reason: Reason
    first_month: Month | None = None
    last_month: Month | None = None
    columns: list[str] | None = Field(None, min_length=1)

    @model_validator(mode="after")
    def _months_in_order(self) -> Self:
        if self.first_month and self.last_month and self.first_month > self.last_month:
            raise ValueError("first_month is after last_month")
        return self

    def covers(self, month: str | None, column: str | None) -> bool:
        """A waiver that names months or columns covers no fault that has none."""
        return (
            (self.first_month is None or (month is not None and month >= self.first_month))
            and (self.last_month is None or (month is not None and month <= self.last_month))
            and (self.columns is None or column in self.columns)
        )


class Corrections(Section):
    values: list[Correction] = Field([], alias="correction")
    waivers: list[Waiver] = Field([], alias="waiver")


def read_corrections(path: Path) -> Corrections:
    return read_toml(path, Corrections) if path.exists() else Corrections()


def corrected(tables: Tables, corrections: Corrections) -> Tables:
    """The tables with the user's values, each marked as vouched for so that it is never set aside."""
    cells: dict[tuple[str, str], dict[int, Value | None]] = {}
    for number, correction in enumerate(corrections.values, 1):
        try:
            row = _row(tables, correction)
            for column, value in correction.set.items():
                changes = cells.setdefault((correction.table, column), {})
                if row in changes:
                    raise SteelyardError(f"an earlier correction already sets {column} in this row.")
                changes[row] = _typed(tables[correction.table], column, value)
        except SteelyardError as error:
            raise SteelyardError(f"corrections.toml, correction {number}: {error}") from error

    tables = dict(tables)
    for (name, column), changes in cells.items():
        table, rows = tables[name], sorted(changes)
        values = pl.Series([changes[row] for row in rows], dtype=table.schema[column])
        tables[name] = table.with_columns(
            table[column].scatter(rows, values),
            pl.int_range(pl.len()).is_in(rows).alias(vouched_name(column)),
        )
    for name in {name for name, column in cells if column in LAYOUTS[name].key}:
        tables[name] = tables[name].sort(LAYOUTS[name].key)
    return tables


def _row(tables: Tables, correction: Correction) -> int:
    """The position of the one row that the correction names."""
    layout = _layout(correction)
    table = tables[layout.name]
    wanted = {column: _typed(table, column, value) for column, value in correction.where.items()}
    tests = (pl.col(column).eq_missing(value) for column, value in wanted.items())
    found = table.select(layout.key).with_row_index().filter(tests)
    where = ", ".join(f"{column} {value}" for column, value in correction.where.items())
    if found.is_empty():
        raise SteelyardError(f"no row of {layout.name} has {where}.")
    if found.height > 1:
        choices = (
            f"{column} ({', '.join(values.head(6).cast(pl.String).fill_null('blank'))})"
            for column in layout.key
            if len(values := found[column].unique(maintain_order=True)) > 1
        )
        raise SteelyardError(
            f"{found.height} rows of {layout.name} have {where}. Pick one by adding {' or '.join(choices)}."
        )
    return found["index"].item()


def _layout(correction: Correction) -> Layout:
    if not (layout := LAYOUTS.get(correction.table)):
        raise SteelyardError(f"there is no table {correction.table!r}. The tables are: {', '.join(LAYOUTS)}.")
    if not set(correction.where) <= set(layout.key):
        raise SteelyardError(f"`where` takes only the key of {layout.name}: {', '.join(layout.key)}.")
    if fixed := [column for column in correction.set if column in layout.never_blank]:
        raise SteelyardError(f"{fixed[0]} names the row, so it cannot be set.")
    return layout


def _typed(table: pl.DataFrame, column: str, value: Value) -> Value | None:
    if column not in table:
        raise SteelyardError(f"there is no column {column!r}. The columns are: {', '.join(table.columns)}.")
    if column == "period_months" and value not in (3, 6, 9, 12):
        raise SteelyardError(f"period_months takes 3, 6, 9 or 12, not {value!r}.")
    if value == BLANK:
        return None
    types, description = _ACCEPTED[type(table.schema[column])]
    if type(value) not in types:
        raise SteelyardError(f"{column} takes {description}, not {value!r}.")
    if isinstance(value, int | float) and column in _POSSIBLE and not _POSSIBLE[column](value):
        raise SteelyardError(f"{column} cannot be {value}.")
    return float(value) if float in types and isinstance(value, int) else value
