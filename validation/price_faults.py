"""Broad faults in the prices table and the index."""

import math

import polars as pl

from ..core.months import month_of, parse_month
from ..core.settings import UniverseSettings
from ..core.tables import is_simulated
from ..panel.build import Panel
from ..panel.prices import last_in_month
from ..panel.set_aside import apart
from .monthly import FEW, MANY, Statistic, before, count, counts, last_month, share

UNIT_CHANGE = 8.0  # times, in one month
RETURN_TOLERANCE = 0.1  # between a month's total return and its price change, in logarithms
SPLIT_WINDOW = 24  # months; splits are too rare to judge one month at a time
_SPLITS = f"splits over the {SPLIT_WINDOW} months ending"
_USUAL_SPLITS = (2, 3, 4, 5, 7, 10)
_BASE_MONTH = parse_month("2010-01")


def price_months(prices: pl.DataFrame) -> pl.DataFrame:
    """Each company's last close in each month, and in logarithms what happened since the month before."""
    has_close, returned = pl.col("close") > 0, pl.col("total_return")
    possible = returned > -1
    since_start = {
        "split": pl.when(pl.col("split_ratio") > 0).then(pl.col("split_ratio").log()),
        "growth": pl.when(possible).then(returned.log1p()),
        "impossible_returns": ~possible,
        "blank_returns": has_close & returned.is_null(),
        "returns": returned.is_not_null(),
        "share_counts": pl.col("shares_outstanding") > 0,
    }
    delistings = pl.col("delisting_return").is_not_null()
    company = pl.col("company_id")
    rows = prices.select(
        company,
        "close",
        pl.col("shares_outstanding").forward_fill(),
        **{name: _finite(value.cast(pl.Float64)).cum_sum() for name, value in since_start.items()},
        month=month_of(pl.col("date")),
        delisted=delistings
        | (before(delistings, -1) & ~has_close.shift(-1).fill_null(False)).fill_null(False),
    )
    return (
        last_in_month(rows.filter(has_close))
        .with_columns(
            # Rounding takes out what the rows before left in the sums.
            *((pl.col(name) - last_month(pl.col(name))).round(9) for name in since_start),
            change=(pl.col("close") / last_month(pl.col("close"))).log(),
        )
        .with_columns(shares_outstanding=pl.when(pl.col("share_counts") > 0).then("shares_outstanding"))
    )


def price_statistics(months: pl.DataFrame, panel: Panel) -> list[Statistic]:
    month, change, split = pl.col("month"), pl.col("change"), pl.col("split")
    shares = pl.col("shares_outstanding")
    gone = months.select(
        month=month + 1,
        gone=pl.when(~pl.col("delisted")).then((before(month, -1) == month + 1).not_().fill_null(True)),
    ).filter(month <= panel.last_month)
    jumps = {
        "close": (change + split).abs() > math.log(UNIT_CHANGE),
        "shares_outstanding": ((shares / last_month(shares)).log() - split).abs() > math.log(UNIT_CHANGE),
    }
    emptied = {
        column: pl.when(_for_two_months(pl.col(given) > 0)).then(pl.col(given) == 0)
        for column, given in (("total_return", "returns"), ("shares_outstanding", "share_counts"))
    }
    disagrees = (pl.col("impossible_returns") > 0) | (
        (pl.col("growth") - change - split).abs() > RETURN_TOLERANCE
    )
    ignores_split = pl.when(split.abs() > math.log(1.4)).then((change + split).abs() > change.abs())
    return [
        Statistic(
            "missing",
            "companies with a close in one month should have one in the next",
            "ingest the missing prices",
            0.25,
            share(count(gone, pl.col("gone")), FEW),
        ),
        Statistic(
            "units",
            f"a value should not change {UNIT_CHANGE:g}-fold in a month",
            "ingest those rows again with closes in dollars and shares in ones",
            0.1,
            share(counts(months, jumps), FEW),
        ),
        Statistic(
            "emptied",
            "a column that has been filled every month should not turn blank",
            "ingest those rows again with that column",
            0.4,
            share(counts(months, emptied)),
        ),
        Statistic(
            "repeated",
            "a close that has been moving should not repeat the month before",
            "ingest that month's own prices",
            0.4,
            share(count(months, pl.when(_for_two_months(change != 0)).then(change == 0))),
        ),
        Statistic(
            "returns",
            "a month's total return should be near its price change",
            "ingest total_return again as a fraction (0.05 for 5%) since the previous row",
            0.2,
            share(count(months, pl.when(pl.col("blank_returns") == 0).then(disagrees))),
        ),
        Statistic(
            "back_adjusted",
            "a close should fall in a split, and rise in a reverse split",
            "ingest closes as traded, not adjusted, and split_ratio as new shares per old",
            0.5,
            share(_over_window(count(months, ignores_split)), FEW, _SPLITS),
        ),
        Statistic(
            "splits_missing",
            "a share count that doubles or triples should come with a split_ratio",
            "ingest split_ratio, with closes as traded",
            0.5,
            share(_over_window(_unrecorded_splits(panel)), FEW, _SPLITS),
        ),
    ]


def index_statistics(index: pl.DataFrame, panel: Panel, settings: UniverseSettings) -> list[Statistic]:
    month, level = pl.col("month"), pl.col("level")
    levels = (
        index.filter(level > 0)
        .select(level, month=month_of(pl.col("date")))
        .unique("month", keep="last")
        .sort("month")
    )
    priced = panel.rows["month"].value_counts(name="companies").sort("month")
    # An index that never moved is a user's way to fix the floor, so only one that stops moving is stale.
    moved = level.ne_missing(level.shift())
    is_news = moved | (moved.cum_sum() <= 12)
    known = priced.join_asof(levels.filter(is_news).with_columns(since=month), on="month").drop_nulls()
    age = month - pl.col("since")
    step = pl.when(month.diff() <= 12).then(apart(level, level.shift()))
    base = levels.join(priced, on="month").filter(
        month == _BASE_MONTH,
        pl.col("companies") >= MANY.some,
        settings.index_base == UniverseSettings().index_base,
        not is_simulated(panel.rows["company_id"].head(1)),
    )
    return [
        Statistic(
            "stale",
            "the index should have a new level at least every 3 months",
            "ingest the index for those months",
            3,
            known.select(month, value=age, detail=pl.format("a level {} months old", age)),
        ),
        Statistic(
            "units",
            "the index should not change 3-fold from one level to the next",
            "ingest those levels again, or correct them",
            3,
            levels.select(
                month,
                value=step,
                detail=pl.format("a move from {} to {}", level.shift().round(2), level.round(2)),
            ),
        ),
        Statistic(
            "base",
            "the index should be the S&P 500, on which the size floor is based",
            "ingest the S&P 500's level, or set index_base in steelyard.toml",
            5,
            base.select(
                month,
                value=apart(level, settings.index_base),
                detail=pl.format(f"a level of {{}}, against {settings.index_base},", level.round(2)),
            ),
        ),
    ]


def _unrecorded_splits(panel: Panel) -> pl.DataFrame:
    """Among members' splits, those that show only as a share count times a round number."""
    shares, factor = pl.col("market_cap") / pl.col("adjusted_close"), pl.col("split_factor")
    rows = panel.rows.select(
        "month",
        member=last_month(pl.col("in_universe")),
        recorded=(factor / last_month(factor)).log().abs() > math.log(1.9),
        jump=(shares / last_month(shares)).log().abs(),
    ).filter("member", pl.col("recorded") | (pl.col("jump") > 0.5))
    # A merger can double a count too, so allow for buybacks only where no split is recorded at all.
    tolerance = 0.02 if (panel.outline["split_factor"] != 1).any() else 0.1
    is_round = pl.any_horizontal(
        (pl.col("jump") - math.log(ratio)).abs() < tolerance for ratio in _USUAL_SPLITS
    )
    return count(rows, pl.when("recorded").then(False).when(is_round).then(True))


def _over_window(tally: pl.DataFrame) -> pl.DataFrame:
    """Trailing totals, in the months that add a fault to them."""
    totals = pl.col("hit", "among").rolling_sum_by("month", f"{SPLIT_WINDOW}i")
    return tally.sort("month").with_columns(totals, adds=pl.col("hit") > 0).filter("adds")


def _for_two_months(test: pl.Expr) -> pl.Expr:
    """Whether the test held in both of the months before."""
    return last_month(test & last_month(test))


def _finite(value: pl.Expr) -> pl.Expr:
    return pl.when(value.is_finite()).then(value).otherwise(0)
