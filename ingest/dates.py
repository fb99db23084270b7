"""Dates as people write them. Whether day or month comes first must show in the file itself."""

from datetime import date

import polars as pl

from ..core.months import FIRST_YEAR, LAST_YEAR
from .sheets import ROW, Sheet

_TIME_OF_DAY = r"(?i)[T\s]+\d{1,2}:\d{2}(:\d{2}(\.\d+)?)?\s*([AP]M)?\s*(Z|UTC|[-+]\d{2}(:?\d{2})?)?$"
_UNAMBIGUOUS = ("%Y %m %d", "%d %B %Y", "%B %d %Y", "%Y %B %d")
_DAY_FIRST, _MONTH_FIRST = "%d %m %Y", "%m %d %Y"


def parse_dates(sheet: Sheet, columns: list[str]) -> pl.DataFrame:
    """Text columns as dates. A time of day is dropped, and its zone with it."""
    spellings = (
        pl.concat([sheet.cells[name].unique().alias("text") for name in columns]).unique().drop_nulls()
    )
    parts = _parts(pl.col("text"))
    readings = spellings.to_frame().with_columns(
        day_first=_read(parts, *_UNAMBIGUOUS, _DAY_FIRST),
        month_first=_read(parts, *_UNAMBIGUOUS, _MONTH_FIRST),
    )
    day_first, month_first = readings["day_first"], readings["month_first"]
    dates = day_first if day_first.count() > month_first.count() else month_first
    _refuse(
        sheet,
        columns,
        spellings.filter(dates.is_null()),
        "is not a date, or is not written like the file's other dates. Write it as YYYY-MM-DD.",
    )
    if day_first.count() == month_first.count():
        problem = "is ambiguous: nothing in the file shows whether day or month comes first. Use YYYY-MM-DD."
        _refuse(sheet, columns, spellings.filter(day_first != month_first), problem)
    return sheet.cells.select(
        pl.col(columns).replace_strict(spellings, dates, default=None, return_dtype=pl.Date)
    )


def _parts(text: pl.Expr) -> pl.Expr:
    """A date's three parts with spaces between them, and a final two-digit year given its century."""
    parts = (
        text.str.replace(_TIME_OF_DAY, "")
        .str.replace(r"^(\d{4})(\d{2})(\d{2})(\.0)?$", "$1 $2 $3")
        .str.replace(r"^(\d{1,2})([A-Za-z]{3})(\d{4})$", "$1 $2 $3")
        .str.replace_all(r"[-/.,\s]+", " ")
    )
    short_year = parts.str.extract(r"^\w{1,9} \w+ (\d{2})$").cast(pl.Int32)
    latest = date.today().year + 1
    year = latest - (latest - short_year) % 100
    is_short = short_year.is_not_null() & ~parts.str.contains(r"^\d{4}")
    return pl.when(is_short).then(parts.str.head(-2) + year.cast(pl.String)).otherwise(parts)


def _read(parts: pl.Expr, *formats: str) -> pl.Expr:
    days = [parts.str.to_date(format_, strict=False) for format_ in formats]
    return pl.coalesce(pl.when(day.dt.year().is_between(FIRST_YEAR, LAST_YEAR)).then(day) for day in days)


def _refuse(sheet: Sheet, columns: list[str], spellings: pl.Series, problem: str) -> None:
    for name in columns if len(spellings) else ():
        if (rows := sheet.cells.filter(pl.col(name).is_in(spellings.implode()))).height:
            raise sheet.error(rows[ROW][0], name, f"{rows[name][0]!r} {problem}")
