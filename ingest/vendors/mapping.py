"""Any other export, described by a mapping file: its columns, units, signs and date format."""

from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatch
from pathlib import Path
from typing import Literal

import polars as pl
from pydantic import Field

from ...core.errors import SteelyardError
from ...core.settings import Section, read_toml
from ...core.tables import ITEMS, LAYOUTS, PRICES, Layout, Tables
from ..parse import parse_sheet
from ..quotes.layouts import Basis
from ..quotes.lookup import earlier
from ..quotes.ratios import round_ratio
from ..read import one_table
from ..sheets import ROW, Grid, Sheet
from .closes import as_quotes, in_series, undo_adjustments
from .common import snapshot
from .files import TableFile, each_file, heading, positions_in, sheet_with

_PRICES = replace(PRICES, columns=PRICES.columns | {"ticker": pl.String, "adjusted_close": pl.Float64})


class Table(Section):
    columns: dict[str, str]  # Steelyard's name -> the file's heading
    files: str = "*"
    date_format: str | None = None
    only: dict[str, str] = Field({})  # the file's heading -> the value that a row must have
    units: dict[str, float] = Field({})  # Steelyard's name, or `money` -> what one unit is worth
    negate: list[str] = Field([])


class Statements(Table):
    period_months: Literal[3, 6, 9, 12] = 3
    restated: bool = False


class Prices(Table):
    adjusted_for: Literal["nothing", "splits", "splits and dividends"]


class MappingFile(Section):
    companies: list[Table] = Field([])
    statements: list[Statements] = Field([])
    prices: list[Prices] = Field([])
    index: list[Table] = Field([])
    extras: list[Table] = Field([])


def read(mapping_file: Path, paths: Sequence[Path], stored: Tables) -> Tables:
    if not mapping_file.is_file():
        raise SteelyardError(f"The mapping file {mapping_file} does not exist.")
    sections = [(name, table) for name, tables in read_toml(mapping_file, MappingFile) for table in tables]
    if not sections:
        raise SteelyardError(f"{mapping_file} describes no table. Add one, such as [[statements]].")
    for name, table in sections:
        _check(f"{mapping_file}, [[{name}]]", _layout(name), table)
    known = {heading(text) for _, table in sections for text in table.columns.values()}

    def read_file(file: TableFile) -> list[tuple[int, str, pl.DataFrame]]:
        return [
            (number, grid.source, _rows(grid, _layout(name), table, file))
            for grid in file.grids(lambda row: sum(heading(cell) in known for cell in row))
            for number, (name, table) in enumerate(sections)
            if _describes(table, file, grid, len(sections))
        ]

    found = list(each_file(paths, read_file, f"table that {mapping_file} describes"))
    tables = {}
    for name in LAYOUTS:
        parts = [(source, rows) for number, source, rows in found if sections[number][0] == name]
        if parts and name == "prices":
            tables["quotes"] = _quotes(parts)
        elif parts:
            tables[name] = one_table(parts, LAYOUTS[name])
    if "companies" in tables and not tables["companies"]["valid_from"].count():
        tables["companies"] = snapshot(tables["companies"], stored["companies"], None)
    return tables


def _layout(name: str) -> Layout:
    return _PRICES if name == "prices" else LAYOUTS[name]


def _check(where: str, layout: Layout, table: Table) -> None:
    if not layout.open_ended and (unknown := [name for name in table.columns if name not in layout.columns]):
        raise SteelyardError(
            f"{where}: there is no column {unknown[0]!r}. The columns are: {', '.join(layout.columns)}."
        )
    if missing := [name for name in layout.required if name not in table.columns]:
        raise SteelyardError(f"{where}: `columns` must give {', '.join(missing)}.")
    numbers = [name for name in table.columns if layout.columns.get(name, pl.Float64) == pl.Float64]
    if odd := [name for name in (*table.units.keys() - {"money"}, *table.negate) if name not in numbers]:
        raise SteelyardError(
            f"{where}: {odd[0]!r} in `units` or `negate` is not one of its columns of numbers."
        )
    if any(unit <= 0 for unit in table.units.values()):
        raise SteelyardError(f"{where}: `units` must be positive. To change a sign, use `negate`.")


def _describes(table: Table, file: TableFile, grid: Grid, sections: int) -> bool:
    if not fnmatch(file.name.lower(), table.files.lower()):
        return False
    headings = set(map(heading, grid.header))
    wanted = [*table.columns.values(), *table.only]
    missing = [text for text in wanted if heading(text) not in headings]
    # A file that is meant for this table, or has nearly all its columns, must not be passed over in silence.
    if missing and (table.files != "*" or sections == 1 or 4 * len(missing) < len(wanted)):
        raise SteelyardError(
            f"{grid.source} lacks the column {missing[0]!r}. It has: {', '.join(grid.header[:30])}."
        )
    return not missing


def _rows(grid: Grid, layout: Layout, table: Table, file: TableFile) -> pl.DataFrame:
    sheet = sheet_with(grid, layout, positions_in(grid, table.columns))
    cells = sheet.cells
    for text, at in positions_in(grid, {text: text for text in table.only}).items():
        wanted = sheet.cells[ROW].filter(
            grid.cells.to_series(at).cast(pl.String).str.strip_chars() == table.only[text]
        )
        if wanted.is_empty():
            raise SteelyardError(f"{grid.source}: no row has {table.only[text]!r} in the column {text!r}.")
        cells = cells.filter(pl.col(ROW).is_in(wanted.implode()))
    rows = parse_sheet(_with_dates(replace(sheet, cells=cells), table.date_format))

    units = dict.fromkeys(table.columns.keys() & set(ITEMS), table.units.get("money", 1)) | table.units
    units.pop("money", None)
    if texts := [name for name in (*units, *table.negate) if rows[name].dtype == pl.String]:
        raise SteelyardError(
            f"{grid.source}: {table.columns[texts[0]]!r} holds text, so it has no unit or sign."
        )
    rows = rows.with_columns(pl.col(name) * unit for name, unit in units.items())
    rows = rows.with_columns((0 - pl.col(name)).alias(name) for name in set(table.negate))
    if isinstance(table, Prices):
        if "split_ratio" in table.columns:  # then a blank or 0 means no split, not an unknown one
            rows = rows.with_columns(pl.when(pl.col("split_ratio") > 0).then("split_ratio").otherwise(1.0))
        return rows.with_columns(adjusted_for=pl.lit(table.adjusted_for), saved=pl.lit(file.saved))
    if isinstance(table, Statements) and "period_months" not in table.columns:
        rows = rows.with_columns(period_months=pl.lit(table.period_months, pl.Int32))
    if isinstance(table, Statements) and table.restated:
        # All that is sure of a restated figure is that it was public when the file was saved.
        rows = rows.with_columns(filed=pl.max_horizontal(pl.lit(file.saved), "period_end", "filed"))
    return rows


def _with_dates(sheet: Sheet, date_format: str | None) -> Sheet:
    """Rewrite the dates that have the mapping's format as YYYY-MM-DD, which a workbook's already are."""
    if date_format is None:
        return sheet
    cells = sheet.cells
    for name in (name for name in cells.columns if sheet.layout.columns.get(name) == pl.Date):
        text = cells[name].cast(pl.String).str.strip_chars()
        try:
            days = text.str.to_date(date_format, strict=False)
        except pl.exceptions.PolarsError as error:
            raise SteelyardError(f"The date_format {date_format!r} cannot be used: {error}") from error
        if "%d" not in date_format and "%e" not in date_format:
            days = days.dt.month_end()
        other = days.is_null() & text.str.contains(r"\d") & ~text.str.contains(r"^\d{4}-\d\d-\d\d")
        if (wrong := cells.filter(other)).height:
            raise sheet.error(
                wrong[ROW][0], name, f"{wrong[name][0]!r} does not have the date_format {date_format!r}."
            )
        cells = cells.with_columns(days.cast(pl.String).fill_null(text))
    return replace(sheet, cells=cells)


def _quotes(parts: list[tuple[str, pl.DataFrame]]) -> pl.DataFrame:
    files = [rows.rename({"company_id": "symbol", "adjusted_close": "value"}) for _, rows in parts]
    files = [rows.filter((pl.col("close") > 0) | pl.col("delisting_return").is_not_null()) for rows in files]
    rows = in_series(files, [source for source, _ in parts])
    is_traded, close = pl.col("adjusted_for") == "nothing", pl.col("close")
    change = close * pl.when(is_traded).then("split_ratio").fill_null(1) / earlier(close)
    growth = pl.coalesce(1 + pl.col("total_return"), change, 1).cum_prod().over("series")
    has_returns = pl.col("total_return").is_not_null().any().over("series")
    rows = rows.with_columns(value=pl.when(has_returns).then(growth).otherwise("value"))

    traded = rows.filter(is_traded).with_columns(basis=pl.lit(Basis.TRADED.value))
    # Without a column of splits, they show where the close parts from the adjusted close.
    step = earlier(close / pl.col("value")) / (close / pl.col("value"))
    traded = traded.with_columns(split_ratio=pl.coalesce("split_ratio", round_ratio(step, 0.01)))
    adjusted = rows.filter(~is_traded, close > 0).with_columns(
        split="split_ratio",
        split_only=pl.col("adjusted_for") == "splits",
        shares_outstanding=pl.lit(None, pl.Float64),  # nothing says which splits they are adjusted for
    )
    return pl.concat([as_quotes(traded, "mapping"), as_quotes(undo_adjustments(adjusted), "mapping")])
