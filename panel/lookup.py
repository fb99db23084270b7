"""Looking up each company's rows by time."""

from typing import Literal

import polars as pl


def as_of(
    rows: pl.DataFrame, history: pl.DataFrame, on: str, direction: Literal["backward", "forward"] = "backward"
) -> pl.DataFrame:
    """Join each row to the company's last row of `history` at or before it (forward: first at or after).

    Both frames must be sorted by `on` within each company.
    """
    return rows.join_asof(history, on=on, by="company_id", strategy=direction, check_sortedness=False)


def company_month(column: str = "month") -> pl.Expr:
    """One integer that orders rows by company and then by this month, and whose differences are months."""
    return pl.col("company_id").to_physical().cast(pl.Int64) * 2**16 + pl.col(column)


def company_day(column: str) -> pl.Expr:
    """One integer that orders rows by company and then by this date, and whose differences are days."""
    return pl.col("company_id").to_physical().cast(pl.Int64) * 2**20 + pl.col(column).cast(pl.Int64)
