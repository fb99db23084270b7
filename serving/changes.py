"""What changed from one month's ranking to the next."""

from typing import NamedTuple

import polars as pl

TOP = 20
MOVERS = 10


class Changes(NamedTuple):
    """Each has company_id, ticker, name, previous_rank and rank. A null rank is out of the universe."""

    entries: pl.DataFrame  # to the top
    exits: pl.DataFrame
    movers: pl.DataFrame


def ranking_changes(previous: pl.DataFrame, current: pl.DataFrame, top: int = TOP) -> Changes:
    rank, before = pl.col("rank"), pl.col("previous_rank")
    both = current.join(previous, on="company_id", how="full", coalesce=True, suffix="_before").select(
        "company_id",
        *(pl.coalesce(name, f"{name}_before") for name in ("ticker", "name")),
        pl.col("rank_before").alias("previous_rank"),
        rank,
    )
    is_top, was_top = (rank <= top).fill_null(False), (before <= top).fill_null(False)
    return Changes(
        entries=both.filter(is_top, ~was_top).sort(rank),
        exits=both.filter(was_top, ~is_top).sort(before),
        movers=both.filter(rank != before).sort(-(rank - before).abs(), rank).head(MOVERS),
    )
