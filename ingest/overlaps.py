"""Two sets of prices for the same time, such as daily ones beside monthly ones.

A row's return and split are those since the previous row of its own set. Among the other set's rows
they could count twice, or cover too little. A blanked return gives way to the change in price.
"""

from typing import Any

import polars as pl

from ..core.tables import PRICES
from .read import last_filled, stack

_SAME_RETURN = 0.001
_DAY, _CLOSE, _SPLIT = pl.col("date"), pl.col("close"), pl.col("split_ratio")


def merge_prices(old: pl.DataFrame, new: pl.DataFrame) -> pl.DataFrame:
    """Both must be sorted by key."""
    if comes_after(old, new):
        return last_filled(stack([old, new]), PRICES.key)
    return _with_splits_placed(last_filled(stack([_fitted(old, new), _fitted(new, old)]), PRICES.key))


def comes_after(old: pl.DataFrame, new: pl.DataFrame) -> bool:
    return old.is_empty() or new.is_empty() or new.select(_DAY.min() > old["date"].max()).item()


def _fitted(prices: pl.DataFrame, other: pl.DataFrame) -> pl.DataFrame:
    """`prices` without the returns and splits that do not hold among the rows of `other`.

    Where `other` has rows in a split's span but not the split, `split_after` is the start of that span.
    """

    def join(rows: pl.DataFrame, rival: pl.DataFrame, **options: Any) -> pl.DataFrame:
        return rows.join_asof(rival, on="date", by="company_id", check_sortedness=False, **options)

    last_split = pl.when(_SPLIT != 1).then(_DAY).forward_fill().over("company_id")
    rows = prices.with_columns(own_day=_previous(_DAY), own_close=_previous(_CLOSE))
    rows = join(
        rows, other.select(*PRICES.key, rival_day=_DAY, rival_close=_CLOSE), allow_exact_matches=False
    )
    rows = join(rows, other.select(*PRICES.key, rival_split=last_split))
    rows = join(rows, other.select(*PRICES.key, next_day=_DAY), strategy="forward")

    def misfit(earlier_close: str) -> pl.Expr:
        return (
            ((1 + pl.col("total_return")) * pl.col(earlier_close) / (_CLOSE * _SPLIT.fill_null(1)))
            .log()
            .abs()
        )

    # One table dealt into two files also skips rows, but its returns fit the nearer close.
    skips = (pl.col("rival_day") > pl.col("own_day")).fill_null(False)
    is_own_series = (misfit("own_close") < misfit("rival_close")).filter(skips).mean() > 0.5
    too_long = skips & ((pl.col("next_day") == _DAY) | is_own_series).fill_null(False)
    meets_rival = (pl.col("next_day").first() == _DAY).any().over("company_id") & (pl.col("next_day") > _DAY)
    starts_midway = pl.col("own_day").is_null() & meets_rival & (misfit("rival_close") > _SAME_RETURN)
    split_is_known = skips & (pl.col("rival_split") > pl.col("own_day")).fill_null(False)
    return rows.with_columns(
        pl.when(~(too_long | starts_midway.fill_null(False))).then("total_return"),
        pl.when(~split_is_known).then(_SPLIT),
        split_after=pl.when(too_long & ~split_is_known & (_SPLIT != 1)).then("own_day"),
    ).select(*prices.columns, "split_after")


def _with_splits_placed(prices: pl.DataFrame) -> pl.DataFrame:
    """Move each split that has a `split_after` to the row of its span whose change in price fits it best."""
    is_loose = pl.col("split_after").is_not_null()
    if prices["split_after"].count():
        ratio, after, end = (
            pl.when(is_loose).then(name).backward_fill().over("company_id")
            for name in ("split_ratio", "split_after", "date")
        )
        misfit = pl.when(after < _DAY).then(
            (_CLOSE * ratio / _previous(_CLOSE)).log().abs().fill_null(float("inf"))
        )
        prices = prices.with_columns(ratio=ratio, end=end, misfit=misfit)
        is_best = pl.col("misfit").rank("ordinal").over("company_id", "end") == 1
        placed = pl.when(is_best).then("ratio").when(~is_loose).then(_SPLIT)
        prices = prices.with_columns(split_ratio=placed).drop("ratio", "end", "misfit")
    return prices.drop("split_after")


def _previous(value: pl.Expr) -> pl.Expr:
    return value.shift().over("company_id")
