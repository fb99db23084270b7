"""A sheet to a plain table: the right columns with the right types, or an error naming the cell."""

import re
from dataclasses import replace

import polars as pl

from ..core.errors import SteelyardError
from ..core.months import FIRST_YEAR, LAST_YEAR
from ..core.progress import note
from ..core.tables import STATEMENTS
from .dates import parse_dates
from .numbers import holds_numbers, parse_numbers
from .sheets import ROW, Sheet

# Blank in a number or date column. In text only an empty cell is blank: NA is a ticker.
_BLANK = r"(?i)^(n/?a|n\.a\.|#n/a|<na>|na[nt]|null|none|--?|[\u2013\u2014.])$"
_CLASSIFIERS = ("exchange", "country", "sector")
_COLUMN_RULES = {
    "period_months": (~pl.col("period_months").is_in([3.0, 6.0, 9.0, 12.0]), "{:g} is not 3, 6, 9 or 12."),
    "sic": (~pl.col("sic").is_between(0, 9999) | (pl.col("sic") % 1 != 0), "{:g} is not a SIC code."),
    "company_id": (
        pl.col("company_id").str.contains(r"^\d([.,]\d+)?[eE]\+\d+$|^\d\.\d+[eE]\d+$"),
        "a spreadsheet has turned this id into the number {}. Export again with the column as text.",
    ),
}


def parse_sheet(sheet: Sheet) -> pl.DataFrame:
    """Every column of the sheet's layout, and `ROW`."""
    layout = sheet.layout
    _check_columns(sheet)
    _check_quotes(sheet)
    own = [name for name in sheet.cells.columns if name not in (*layout.columns, ROW)]
    if own and not layout.open_ended:
        note(f"{sheet.source}: ignoring the unknown columns {', '.join(own)}")
        own = []
    cells = sheet.cells.select(
        ROW, *(_tidy(sheet, column) for column in sheet.cells if column.name in (*layout.columns, *own))
    )
    types = {name: layout.columns.get(name) or _own_type(cells[name]) for name in cells.drop(ROW).columns}
    cells = cells.with_columns(
        _without_blank_words(cells[name])
        for name in types
        if types[name] != pl.String or name in _CLASSIFIERS
    ).filter(pl.any_horizontal(pl.exclude(ROW).is_not_null()))
    sheet = replace(sheet, cells=cells)

    text = [name for name in types if cells[name].dtype == pl.String]
    if dates := [name for name in text if types[name] == pl.Date]:
        cells = cells.with_columns(parse_dates(sheet, dates))
    if numbers := [name for name in text if types[name].is_numeric()]:
        cells = cells.with_columns(parse_numbers(sheet, numbers))
    cells = cells.with_columns(pl.col(pl.Float64).fill_nan(None))
    _check_values(replace(sheet, cells=cells))

    table = pl.concat([layout.empty(), cells.cast(pl.Schema(types))], how="diagonal")
    return table.with_columns(pl.col("period_months").fill_null(3)) if layout is STATEMENTS else table


def _check_columns(sheet: Sheet) -> None:
    if missing := [name for name in sheet.layout.required if name not in sheet.cells]:
        found = ", ".join(sheet.cells.drop(ROW).columns[:30])
        raise SteelyardError(
            f"{sheet.source} lacks the required column {', '.join(missing)}. It has: {found}."
        )


def _check_quotes(sheet: Sheet) -> None:
    """A quote that is never closed takes the rows after it into one cell, without making any row ragged."""
    whole_row = rf"\n([^\n]*{re.escape(sheet.delimiter)}){{{max(sheet.cells.width - 2, 1)}}}"
    for column in sheet.cells.select(pl.col(pl.String)):
        is_text = sheet.layout.columns.get(column.name, pl.String) == pl.String
        if is_text and (swallowing := column.str.contains("\n", literal=True)).any():
            rows = sheet.cells.filter(swallowing).filter(pl.col(column.name).str.contains(whole_row))
            if rows.height:
                raise sheet.error(
                    rows[ROW][0], column.name, "a quote is not closed, and takes in the next row."
                )


def _tidy(sheet: Sheet, column: pl.Series) -> pl.Series:
    """Numbers and dates that already have their type keep it. The rest is trimmed text, null if empty."""
    wanted = sheet.layout.columns.get(column.name)
    if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Object, pl.Duration):
        raise SteelyardError(
            f"{sheet.source}, column {column.name}: cannot read values of type {column.dtype}."
        )
    if column.dtype.is_numeric() and (wanted is None or wanted.is_numeric()):
        return column.cast(pl.Float64)
    if column.dtype == wanted == pl.Date and column.dt.year().is_between(FIRST_YEAR, LAST_YEAR).all():
        return column
    text = column.fill_nan(None) if column.dtype.is_float() else column
    text = text.cast(pl.String).str.strip_chars()
    if column.dtype.is_float():
        text = text.str.strip_suffix(".0")
    return _nulled(text, text == "")


def _without_blank_words(column: pl.Series) -> pl.Series:
    if column.dtype != pl.String:
        return column
    short = column.filter(column.str.len_bytes() <= 4).unique()
    return _nulled(column, column.is_in(short.filter(short.str.contains(_BLANK)).implode()))


def _nulled(column: pl.Series, where: pl.Series) -> pl.Series:
    return column.set(where.fill_null(False), None) if where.any() else column


def _own_type(column: pl.Series) -> type[pl.DataType]:
    return (
        pl.Float64 if column.dtype.is_numeric() or holds_numbers(_without_blank_words(column)) else pl.String
    )


def _check_values(sheet: Sheet) -> None:
    rules = [(name, pl.col(name).is_null(), "is empty, but required.") for name in sheet.layout.never_blank]
    rules += [
        (name, pl.col(name).is_infinite(), "{} is not a finite number.")
        for name, dtype in sheet.cells.schema.items()
        if dtype == pl.Float64
    ]
    rules += [(name, *rule) for name, rule in _COLUMN_RULES.items() if name in sheet.layout.columns]
    for name, is_wrong, problem in rules:
        if name in sheet.cells and (wrong := sheet.cells.filter(is_wrong)).height:
            raise sheet.error(wrong[ROW][0], name, problem.format(wrong[name][0]))
