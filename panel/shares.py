"""Market cap: the close times the latest believable share count, carried through splits.

A count is held as `base_shares`, in the shares of the company's first price row, which no split changes.
"""

import math

import polars as pl

from ..core.months import month_of
from .lookup import as_of
from .periods import MATCH_DAYS
from .prices import last_in_month
from .set_aside import SetAside, apart, previous, settle, vouched
from .statements import MEMORY_MONTHS, UNIT_JUMP

# Bounds on market cap over size, the larger of total assets and revenue.
MIN_VALUATION, MAX_VALUATION = 0.01, 100.0
LARGE_SIZE, MAX_LARGE_VALUATION = 5e9, 40.0
LARGE_CHANGE = 10.0  # times, between one count and the next
TIE = 4.0  # two valuations are tied unless one is this many times nearer to 1


def market_caps(
    panel: pl.DataFrame,
    statements: pl.DataFrame,
    history: pl.DataFrame,
    stale_months: int,
    set_aside: SetAside,
) -> pl.Series:
    """One value for each row of `panel`, which holds month-end closes and the known items."""
    closes = history.drop_nulls("close")
    counts = pl.concat([_filed_counts(statements, closes), _quoted_counts(closes)], how="diagonal_relaxed")
    counts = _with_base_shares(counts.sort("company_id", "priced_on", "filed", "date", maintain_order=True))
    unplaced = {"shares_outstanding": pl.col("base_shares").is_null()}
    counts = set_aside.blank(counts, "statements", "may be from before or after a split", unplaced)

    size = pl.max_horizontal("total_assets", "revenue")
    sizes = panel.select("company_id", "month", size=pl.when(size > 0).then(size))
    counts = _judge(as_of(counts.drop_nulls("shares_outstanding"), sizes, "month"))
    for table in ("statements", "prices"):
        wrong = {"shares_outstanding": pl.col("wrong") & (pl.col("table") == table)}
        counts = set_aside.blank(counts, table, "gives an implausible market cap", wrong)

    # An old period's count, filed again, does not displace a newer period's.
    newest = pl.col("date").cum_max().over("company_id")
    usable = counts.drop_nulls("shares_outstanding").filter(
        pl.col("date") >= newest - pl.duration(days=MATCH_DAYS)
    )
    usable = usable.select("company_id", "month", "base_shares", counted_on="date", counted_in="segment")
    rows = as_of(panel.select("company_id", "month", "adjusted_close", "segment"), usable, "month")
    fresh = pl.col("month") - month_of(pl.col("counted_on")) <= stale_months
    comparable = pl.col("counted_in") == pl.col("segment")
    cap = pl.when(fresh & comparable).then(pl.col("adjusted_close") * pl.col("base_shares"))
    return rows.select(market_cap=cap).to_series()


def _filed_counts(statements: pl.DataFrame, closes: pl.DataFrame) -> pl.DataFrame:
    """Each statement's count, with the split factors at its period's end, its filing and the next close."""
    counts = statements.select(
        "company_id",
        "date",
        "filed",
        "dated",
        "month",
        "shares_outstanding",
        vouched_shares_outstanding=vouched(statements, "shares_outstanding"),
        table=pl.lit("statements"),
    ).drop_nulls("shares_outstanding")
    at_end = closes.select("company_id", "date", at_end="split_factor")
    counts = as_of(counts.sort("company_id", "date", maintain_order=True), at_end, "date")
    counts = counts.sort("company_id", "filed", maintain_order=True)
    counts = as_of(counts, closes.select("company_id", filed="date", at_filing="split_factor"), "filed")
    following = closes.select(
        "company_id", "segment", "close", filed="date", priced_on="date", at_close="split_factor"
    )
    return (
        as_of(counts, following, "filed", "forward")
        .drop_nulls("priced_on")
        .with_columns(
            pl.col("at_end", "at_filing").fill_null(1.0),
            month=pl.max_horizontal("month", month_of(pl.col("priced_on"))),
        )
        .with_columns(at_filing=pl.when("dated").then("at_filing").otherwise("at_end"))
    )


def _quoted_counts(closes: pl.DataFrame) -> pl.DataFrame:
    """Each month's last count in the prices table. It may not have caught up with that row's split."""
    return last_in_month(closes.drop_nulls("shares_outstanding")).select(
        "company_id",
        "date",
        "month",
        "shares_outstanding",
        "segment",
        "close",
        vouched_shares_outstanding=vouched(closes, "shares_outstanding"),
        table=pl.lit("prices"),
        dated=True,
        filed="date",
        priced_on="date",
        at_end=pl.col("split_factor") / pl.col("split_ratio").fill_null(1),
        at_filing="split_factor",
        at_close="split_factor",
    )


def _with_base_shares(counts: pl.DataFrame) -> pl.DataFrame:
    """Where a split falls near a count, take the side of it that continues the company's last count."""
    shares, last = pl.col("shares_outstanding"), previous(pl.col("base_shares"))

    def misfit(factor: str) -> pl.Expr:
        """Distance from the last count in logarithms, overlooking errors of 1,000 times."""
        thousands = (shares / pl.col(factor) / last).log(1000)
        return (thousands - thousands.round()).abs() * math.log(1000)

    # The dates favour the factor at filing, so the period's own must fit much better to win.
    from_end = 3 * misfit("at_end") < pl.min_horizontal(misfit("at_filing"), misfit("at_close"))
    factor = (
        pl.when(from_end)
        .then("at_end")
        .when(misfit("at_close") < misfit("at_filing"))
        .then("at_close")
        .when(
            last.is_not_null()
            | (pl.col("at_close") == pl.col("at_filing"))
            | ~pl.col("dated")
            | vouched(counts, "shares_outstanding")
        )
        .then("at_filing")
    )
    return settle(counts, "base_shares", shares / pl.col("at_filing"), shares / factor)


def _judge(counts: pl.DataFrame) -> pl.DataFrame:
    """Add `wrong`. The valuation that a count gives decides; the earlier counts break ties."""
    shares, valuation = pl.col("base_shares"), pl.col("valuation")
    counts = counts.with_columns(valuation=shares * pl.col("close") * pl.col("at_close") / pl.col("size"))

    def accepted(value: pl.Expr) -> pl.Expr:
        return previous(pl.when(~pl.col("wrong")).then(value))

    ceiling = pl.when(pl.col("size") > LARGE_SIZE).then(MAX_LARGE_VALUATION).otherwise(MAX_VALUATION)
    plausible = valuation.is_between(MIN_VALUATION, ceiling).fill_null(True)
    recent = pl.col("month") - accepted(pl.col("month")) <= MEMORY_MONTHS + 1
    change = apart(shares, accepted(shares))
    valuation_with_last_count = valuation * accepted(shares) / shares
    explained = pl.any_horizontal(
        apart(valuation, 1) * TIE < apart(valuation_with_last_count, 1),  # the last count was the wrong one
        apart(valuation, accepted(valuation)) < 3,  # a merger, or a split that was not recorded
        (change < UNIT_JUMP) & (apart(shares, previous(shares)) < 2),  # the next filing confirms it
    )
    believed = (
        pl.when(vouched(counts, "shares_outstanding"))
        .then(True)
        .when(~recent.fill_null(False))
        .then(plausible)
        .when(change < LARGE_CHANGE)
        .then(plausible | (apart(valuation, accepted(valuation)) < LARGE_CHANGE).fill_null(False))
        .otherwise(plausible & explained.fill_null(False))
    )
    return settle(counts, "wrong", pl.lit(False), ~believed)
