"""Months and the NYSE calendar. Inside Steelyard a month is the integer `12 * year + month - 1`."""

import re
from datetime import date
from functools import cache

import holidays
import numpy as np
import polars as pl

from .errors import SteelyardError

FIRST_YEAR, LAST_YEAR = 1800, 2199


def parse_month(text: str) -> int:
    match = re.fullmatch(r"(\d{4})-(0[1-9]|1[0-2])", text)
    if not match or not FIRST_YEAR <= int(match[1]) <= LAST_YEAR:
        raise SteelyardError(f"{text!r} is not a month. Write it as YYYY-MM, such as 2024-02.")
    return 12 * int(match[1]) + int(match[2]) - 1


def format_month(month: int) -> str:
    return f"{month // 12:04d}-{month % 12 + 1:02d}"


def first_day(month: int) -> date:
    return date(month // 12, month % 12 + 1, 1)


def month_of(day: pl.Expr) -> pl.Expr:
    return day.dt.year() * 12 + day.dt.month() - 1


def month_text(month: pl.Expr) -> pl.Expr:
    """`YYYY-MM` for each month."""
    return _from_calendar("text", month)


def month_number(text: pl.Expr) -> pl.Expr:
    """The inverse of `month_text`."""
    return text.str.head(4).cast(pl.Int32) * 12 + text.str.tail(2).cast(pl.Int32) - 1


def month_end(month: pl.Expr) -> pl.Expr:
    return _from_calendar("end", month)


def last_trading_day(month: pl.Expr) -> pl.Expr:
    return _from_calendar("last_trading_day", month)


def first_month_to_know(filed: pl.Expr) -> pl.Expr:
    """The first month whose last trading day comes after `filed`: filings often follow the close."""
    month = month_of(filed)
    return month + (filed >= last_trading_day(month)).cast(pl.Int32)


def _from_calendar(column: str, month: pl.Expr) -> pl.Expr:
    return pl.lit(_calendar()[column]).gather(month - 12 * FIRST_YEAR)


@cache
def _calendar() -> pl.DataFrame:
    # Runs some years past the last accepted date, for filing lags.
    months = np.arange(f"{FIRST_YEAR}-01", f"{LAST_YEAR + 10}-01", dtype="datetime64[M]")
    ends = (months + 1).astype("datetime64[D]") - 1
    closed = list(holidays.financial_holidays("NYSE", years=range(1920, 2100)))
    last_trading_days = np.busday_offset(ends, 0, roll="backward", holidays=closed)
    return pl.DataFrame({"text": months.astype(str), "end": ends, "last_trading_day": last_trading_days})
