"""Looking along sorted rows."""

from typing import Literal

import polars as pl


def earlier(value: pl.Expr, rows: int = 1, within: str = "series") -> pl.Expr:
    """The value this many rows back (ahead, if negative), as long as `within` stays the same."""
    return pl.when(pl.col(within).shift(rows) == pl.col(within)).then(value.shift(rows))


def is_change(*columns: str) -> pl.Expr:
    return pl.any_horizontal(pl.col(columns).ne_missing(pl.col(columns).shift()))


def as_of(
    rows: pl.DataFrame,
    other: pl.DataFrame,
    left: str,
    right: str,
    direction: Literal["backward", "forward", "nearest"] = "backward",
    by: str = "series",
) -> pl.DataFrame:
    """Both frames must be in order of time within each `by`."""
    return rows.join_asof(
        other, left_on=left, right_on=right, by=by, strategy=direction, check_sortedness=False
    )
