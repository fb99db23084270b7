"""Forward returns and labels: the only columns that look ahead, and never features."""

import polars as pl

from .lookup import as_of
from .prices import last_in_month

DELISTED_AFTER_MONTHS = 3


def labels(panel: pl.DataFrame, history: pl.DataFrame, horizon: int, last_month: int) -> pl.DataFrame:
    """`forward_return` and `label` for each row of `panel`."""
    month, delisted = pl.col("month"), pl.col("delisted")
    delistings = history.drop_nulls("delisting_return").select(
        "company_id", "date", "delisting_return", delisted="month"
    )
    starts = history.select("company_id", "date", start="log_value", start_segment="value_segment")
    rows = as_of(panel.select("company_id", "month", "date", "close", "in_universe"), starts, "date")
    rows = as_of(rows, delistings, "date", "forward").with_columns(
        end=pl.min_horizontal(month + horizon, delisted)
    )
    ends = last_in_month(history).select("company_id", "log_value", "value_segment", end="month")
    rows = as_of(rows, ends, "end")

    last_priced = month.max().over("company_id")
    delists = (delisted <= month + horizon).fill_null(False)
    # Prices that stopped a month or two ago may be a late file or a delisting: too early to tell.
    settled = delists | (last_priced >= month + horizon) | (last_month - last_priced >= DELISTED_AFTER_MONTHS)
    comparable = pl.col("close").is_not_null() & (pl.col("start_segment") == pl.col("value_segment"))
    growth = (pl.col("log_value") - pl.col("start")).exp()
    growth *= pl.when(delists).then(1 + pl.col("delisting_return")).otherwise(1)
    # Rounding keeps equal returns tied, whatever the order of the arithmetic.
    rows = rows.with_columns(
        forward_return=pl.when((month + horizon <= last_month) & settled & comparable).then(
            (growth - 1).round(10)
        )
    )
    median = pl.when("in_universe").then("forward_return").median().over("month")
    return rows.select("forward_return", label=(pl.col("forward_return") > median).cast(pl.Int8))
