"""Market cap: the close times the latest believable share count, carried through splits.

A count is held as `base_shares`, in the shares of the company's first price row, which no split changes.
"""

import math

import polars as pl

from ..core.months import month_of
from ..core.tables import ITEMS
from .lookup import as_of
from .memory import NO_MEMORY, Memory, from_last
from .periods import MATCH_DAYS
from .prices import last_in_month
from .set_aside import SetAside, apart, previous, vouched, vouched_name
from .statements import MAX_JUMP, MEMORY_MONTHS

# Bounds on a valuation: market cap over size, the larger of total assets and revenue.
MIN_VALUATION, MAX_VALUATION = 0.01, 100.0
LARGE_SIZE, MAX_LARGE_VALUATION = 5e9, 40.0
SMALL_CHANGE, LARGE_CHANGE = 1.1, 5.0  # times, between one count and the next
TIE = 4.0  # two valuations are tied unless one is this many times nearer to 1
_VOUCHED = vouched_name("shares_outstanding")


def market_caps(
    panel: pl.DataFrame,
    statements: pl.DataFrame,
    history: pl.DataFrame,
    stale_months: int,
    set_aside: SetAside,
    memory: Memory = NO_MEMORY,
) -> pl.Series:
    """One value for each row of `panel`, which holds month-end closes and the known items."""
    closes = history.drop_nulls("close")
    is_stale = memory.is_old(stale_months)
    filed = memory.continued("filed counts", _filed_counts(statements, closes), from_last(is_stale))
    counts = pl.concat([_with_their_closes(filed, closes), _quoted_counts(closes)], how="diagonal_relaxed")
    fresh = pl.col("month") - month_of(pl.col("date")) <= stale_months
    order = "company_id", "month", "priced_on", "filed", "date"
    counts = _with_base_shares(memory.own(counts).filter(fresh).sort(order, maintain_order=True), memory)
    unplaced = {"shares_outstanding": pl.col("base_shares").is_null()}
    counts = set_aside.blank(counts, "statements", "may be from before or after a split", unplaced)

    rows = panel.select("company_id", "month", "adjusted_close", "segment", size=_size())
    sizes = rows.select("company_id", "month", "size")
    counts = _judge(as_of(counts.drop_nulls("shares_outstanding"), sizes, "month"), memory, is_stale)
    for table in ("statements", "prices"):
        wrong = {"shares_outstanding": pl.col("wrong") & (pl.col("table") == table)}
        counts = set_aside.blank(counts, table, "gives an implausible market cap", wrong)

    # An old period's count, filed again, does not displace a newer period's.
    newest = pl.col("date").cum_max().over("company_id")
    usable = (
        counts.drop_nulls("shares_outstanding")
        .filter(pl.col("date") >= newest - pl.duration(days=MATCH_DAYS))
        .select("company_id", "month", "date", "base_shares", "valuation", _VOUCHED, counted_in="segment")
    )
    cap = pl.col("adjusted_close") * pl.col("base_shares")
    comparable = pl.col("counted_in") == pl.col("segment")
    # Statements may have come, or changed units, since the count was judged.
    valuation = cap / pl.col("size")
    sound = _is_plausible(valuation) | (apart(valuation, pl.col("valuation")) < MAX_JUMP) | pl.col(_VOUCHED)
    return as_of(rows, usable, "month").select(market_cap=pl.when(fresh & comparable & sound).then(cap))[:, 0]


def _size() -> pl.Expr:
    """The larger of total assets and revenue. Three times the largest other item stands in for assets."""
    others = pl.col(item for item in ITEMS if item not in ("revenue", "cost_of_revenue")).abs()
    size = pl.max_horizontal("revenue", pl.coalesce("total_assets", 3 * pl.max_horizontal(others)))
    return pl.when(size > 0).then(size)


def _is_plausible(valuation: pl.Expr) -> pl.Expr:
    ceiling = pl.when(pl.col("size") > LARGE_SIZE).then(MAX_LARGE_VALUATION).otherwise(MAX_VALUATION)
    return valuation.is_between(MIN_VALUATION, ceiling).fill_null(True)


def _filed_counts(statements: pl.DataFrame, closes: pl.DataFrame) -> pl.DataFrame:
    """Each statement's count, with the split factors at its period's end and at its filing."""
    counts = statements.select(
        "company_id",
        "date",
        "filed",
        "dated",
        "month",
        "shares_outstanding",
        vouched(statements, "shares_outstanding").alias(_VOUCHED),
        table=pl.lit("statements"),
    ).drop_nulls("shares_outstanding")
    at_end = closes.select("company_id", "date", at_end="split_factor")
    counts = as_of(counts.sort("company_id", "date", maintain_order=True), at_end, "date")
    before = closes.select("company_id", filed="date", last_close="date", at_filing="split_factor")
    counts = as_of(counts.sort("company_id", "filed", maintain_order=True), before, "filed")
    return counts.with_columns(pl.col("at_end", "at_filing").fill_null(1.0))


def _with_their_closes(counts: pl.DataFrame, closes: pl.DataFrame) -> pl.DataFrame:
    """The filed counts that a close has reached, with that close and its split factor."""
    counts = as_of(counts, closes.select("company_id", filed="date", next_close="date"), "filed", "forward")
    # A count waits for the next close, which shows any split. Weekly prices may have no further close in
    # the month; a count that has hardly changed then takes the last one.
    base_shares = pl.col("shares_outstanding") / pl.col("at_filing")
    takes_last = (
        (apart(base_shares, previous(base_shares)) < SMALL_CHANGE).fill_null(True)
        & (month_of(pl.col("last_close")) == pl.col("month"))
        & month_of(pl.col("next_close")).ne_missing(pl.col("month"))
    )
    priced = closes.select("company_id", "segment", "close", priced_on="date", at_close="split_factor")
    return (
        counts.with_columns(priced_on=pl.when(takes_last).then("last_close").otherwise("next_close"))
        .join(priced, on=["company_id", "priced_on"], maintain_order="left")
        .with_columns(
            month=pl.max_horizontal("month", month_of(pl.col("priced_on"))),
            at_filing=pl.when("dated").then("at_filing").otherwise("at_end"),
        )
        .drop("last_close", "next_close")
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
        vouched(closes, "shares_outstanding").alias(_VOUCHED),
        table=pl.lit("prices"),
        dated=True,
        filed="date",
        priced_on="date",
        at_end=pl.col("split_factor") / pl.col("split_ratio").fill_null(1),
        at_filing="split_factor",
        at_close="split_factor",
    )


def _with_base_shares(counts: pl.DataFrame, memory: Memory) -> pl.DataFrame:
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
            | pl.col(_VOUCHED)
        )
        .then("at_filing")
    )
    start, needed = shares / pl.col("at_filing"), from_last(pl.col("base_shares").is_not_null())
    return memory.own(memory.settled("placed counts", counts, "base_shares", start, shares / factor, needed))


def _judge(counts: pl.DataFrame, memory: Memory, is_stale: pl.Expr) -> pl.DataFrame:
    """Add `wrong`. The valuation that a count gives decides; the earlier counts break ties.

    The result begins with the counts before this build that may still be in use.
    """
    shares, valuation = pl.col("base_shares"), pl.col("valuation")
    counts = counts.with_columns(valuation=shares * pl.col("close") * pl.col("at_close") / pl.col("size"))

    def accepted(value: pl.Expr) -> pl.Expr:
        return previous(pl.when(~pl.col("wrong")).then(value))

    plausible = _is_plausible(valuation)
    recent = pl.col("month") - accepted(pl.col("month")) <= MEMORY_MONTHS
    change, revaluation = shares / accepted(shares), apart(valuation, accepted(valuation))
    like_a_typo = apart(change, 10 ** change.log10().round()) < 1.2
    explained = pl.any_horizontal(
        apart(valuation, 1) * TIE < apart(valuation / change, 1),  # the last count was the wrong one
        revaluation < 3,  # the price or the size moved with it: a merger, or a split that was not recorded
        change.is_between(1, MAX_JUMP) & ~like_a_typo,  # new shares, as when a shell takes a company public
        (apart(change, 1) < MAX_JUMP) & (apart(shares, previous(shares)) < 2),  # the next count confirms it
    )
    believed = (
        pl.when(pl.col(_VOUCHED))
        .then(True)
        .when(~recent.fill_null(False))
        .then(plausible)
        .when(apart(change, 1) < LARGE_CHANGE)
        .then(plausible | (revaluation < 10).fill_null(False))
        .otherwise(plausible & explained.fill_null(False))
    )
    needed = from_last(is_stale & ~pl.col("wrong") & valuation.is_not_null())
    return memory.settled("judged counts", counts, "wrong", pl.lit(False), ~believed, needed)
