"""Forward returns and labels: the only columns that look ahead, and never features."""

import polars as pl

from .lookup import as_of
from .prices import LONGEST_HALT, last_in_month

DELISTED_AFTER_MONTHS = 3
OUTCOMES = ("forward_return", "label", "known_from", "next_return")


def labels(panel: pl.DataFrame, history: pl.DataFrame, horizon: int, last_month: int) -> pl.DataFrame:
    """The `OUTCOMES` of each row of `panel`.

    `known_from` is the first month that had the label. `next_return` runs to the company's next month-end
    price, or else to its end, within `LONGEST_HALT` months: what a holder would have got.
    """
    month, delisted, priced = pl.col("month"), pl.col("delisted"), pl.col("priced")
    delistings = history.drop_nulls("delisting_return").select(
        "company_id", "date", "delisting_return", delisted="month"
    )
    starts = history.select("company_id", "date", start="log_value", start_segment="value_segment")
    rows = as_of(panel.select("company_id", "month", "date", "close", "in_universe"), starts, "date")
    rows = as_of(rows, delistings, "date", "forward").with_columns(
        next_priced=pl.when(pl.col("company_id") == pl.col("company_id").shift(-1)).then(month.shift(-1))
    )
    ends = last_in_month(history).select("company_id", "log_value", "value_segment", end="month")
    sold = pl.min_horizontal("next_priced", month + LONGEST_HALT, last_month)
    next_return = _return_until(sold, rows, ends)

    due = month + horizon
    prices = rows.select("company_id", due="month", priced="month", resumed="next_priced")
    rows = as_of(rows.with_columns(due=due), prices, "due")
    # Prices that stopped a month or two ago may be a late file or a delisting: too early to tell.
    settled = pl.min_horizontal("resumed", priced + DELISTED_AFTER_MONTHS).clip(due)
    rows = rows.with_columns(
        known_from=pl.when((delisted <= due) | (priced == due)).then(due).otherwise(settled)
    )
    rows = rows.with_columns(
        forward_return=pl.when(pl.col("known_from") <= last_month).then(_return_until(due, rows, ends)),
        # A delisting counts in the return that leads up to it, and not a second time.
        next_return=pl.when(month < last_month, delisted.ne_missing(month)).then(next_return),
    )
    median = pl.when("in_universe").then("forward_return").median().over("month")
    return rows.with_columns(label=(pl.col("forward_return") > median).cast(pl.Int8)).select(OUTCOMES)


def _return_until(month: pl.Expr, rows: pl.DataFrame, ends: pl.DataFrame) -> pl.Series:
    rows = as_of(rows.with_columns(end=pl.min_horizontal(month, "delisted")), ends, "end")
    comparable = pl.col("close").is_not_null() & (pl.col("start_segment") == pl.col("value_segment"))
    growth = (pl.col("log_value") - pl.col("start")).exp()
    growth *= pl.when(pl.col("delisted") <= month).then(1 + pl.col("delisting_return")).otherwise(1)
    # Rounding keeps equal returns tied, whatever the order of the arithmetic.
    return rows.select(pl.when(comparable).then((growth - 1).round(10))).to_series()
