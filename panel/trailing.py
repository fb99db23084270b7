"""Figures over a company's last months, from a row for each company and month.

Each adds up its own months alone. A running total would leave rounding errors that depend on where it began.
"""

from functools import reduce
from operator import add

import polars as pl

from .lookup import company_month


def trailing_sum(value: pl.Expr, months: int) -> pl.Expr:
    """Over this many calendar months, the row's own included."""
    value, month = value.cast(pl.Float64).fill_null(0), company_month()
    terms = (
        pl.when(month - month.shift(rows) < months).then(value.shift(rows)).otherwise(0)
        for rows in range(months)
    )
    return reduce(add, terms)


def trailing_deviation(count: pl.Expr, total: pl.Expr, squares: pl.Expr, months: int, least: int) -> pl.Expr:
    """The sample standard deviation over some months, from each month's count, sum and sum of squares."""
    count, total, squares = (trailing_sum(value, months) for value in (count, total, squares))
    return pl.when(count >= least).then(((squares - total**2 / count) / (count - 1)).clip(0).sqrt())
