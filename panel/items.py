"""The 20 items as known in each month: the latest balances, trailing flows, and both a year earlier."""

import numpy as np
import polars as pl

from ..core.tables import BALANCES, FLOWS, ITEMS, UNSIGNED_ITEMS
from .flows import TrailingFlows
from .lookup import as_of
from .memory import NO_MEMORY, Memory, from_last
from .periods import NONE, Periods
from .set_aside import SetAside, vouched
from .vintages import Vintages

_OTHER_UNITS = 400.0  # times, in total assets
REACH_MONTHS = 36  # before a period, from which its year-earlier flows can draw


def year_ago(item: str) -> str:
    return f"{item}_year_ago"


def known_items(
    months: pl.DataFrame,
    statements: pl.DataFrame,
    stale_months: int,
    set_aside: SetAside,
    memory: Memory = NO_MEMORY,
) -> pl.DataFrame:
    """For each company and month in `months`: `has_filed`, `period_end`, the items and `year_ago` items."""
    rows = statements.filter(pl.any_horizontal(pl.col(ITEMS).is_not_null()))
    rows = memory.continued("statements", rows, from_last(memory.is_old(stale_months + REACH_MONTHS)))
    periods = Periods(rows)
    chosen = _choose_periods(months, rows, periods, stale_months)

    # Items change only with a filing or a change of period, so work out each such state once.
    state = pl.col("company_id", "period", "filed_month")
    is_new = chosen.select(pl.any_horizontal(state.ne_missing(state.shift()))).to_series()
    states = chosen.filter(is_new)
    period, month = states["period"].fill_null(NONE).to_numpy(), states["month"].to_numpy()

    balances = Vintages(periods.of_row, rows, BALANCES)
    flows = TrailingFlows(periods, rows)
    for quarters, names in ((0, ITEMS), (4, tuple(map(year_ago, ITEMS)))):
        then = periods.earlier(period, quarters)
        values = (*flows.as_of(then, month).T, *balances.as_of(then, month).T)
        states = states.hstack(pl.DataFrame(dict(zip(names, values, strict=True)), nan_to_null=True))

    states = states.with_columns(date=periods.table["period_end"].gather(states["period"]))
    unsigned = [item for item in FLOWS if item in UNSIGNED_ITEMS]
    negative = {item: pl.col(item) < 0 for item in unsigned}
    states = set_aside.blank(states, "statements", "negative over twelve months", negative)
    states = _without_mixed_units(states, rows, periods, set_aside)
    return states.select(
        *ITEMS, *map(year_ago, ITEMS), period_end="date", has_filed=pl.col("filed_month").is_not_null()
    )[is_new.cum_sum() - 1]


def _without_mixed_units(
    states: pl.DataFrame, rows: pl.DataFrame, periods: Periods, set_aside: SetAside
) -> pl.DataFrame:
    """Blank the sums and comparisons that reach back to a period whose total assets are in other units.

    Such a filing passes its own screen when it is the company's first, and has nothing to contradict it.
    """
    total = pl.col("total_assets")
    ranges = rows.group_by("company_id").agg(wide=total.max() / total.min() > _OTHER_UNITS)
    suspects = states["company_id"].is_in(ranges.filter("wide")["company_id"].implode()).to_numpy()
    if not suspects.any():
        return states
    doubtable = rows.with_columns(pl.when(~vouched(rows, "total_assets")).then(total))
    assets = Vintages(periods.of_row, doubtable, ("total_assets",))
    period, month = (states[name].fill_null(NONE).to_numpy()[suspects] for name in ("period", "month"))
    logs = np.log(np.hstack([assets.as_of(periods.earlier(period, back), month) for back in range(9)]))
    in_other_units = np.zeros((states.height, logs.shape[1]), bool)
    in_other_units[suspects] = np.abs(logs - logs[:, :1]) > np.log(_OTHER_UNITS)

    def reaches(first: int, last: int) -> pl.Expr:
        return pl.lit(pl.Series(np.asarray(in_other_units[:, first : last + 1].any(axis=1))))

    wrong = dict.fromkeys(FLOWS, reaches(1, 4))
    wrong |= {year_ago(item): reaches(4, 8 if item in FLOWS else 4) for item in ITEMS}
    return set_aside.blank(states, "statements", "mixed with a filing in other units", wrong)


def _choose_periods(
    months: pl.DataFrame, rows: pl.DataFrame, periods: Periods, stale_months: int
) -> pl.DataFrame:
    """The latest fresh period with total assets, else the latest fresh one with any item."""
    period = pl.lit(pl.Series(periods.of_row))
    filings = rows.with_columns(period=period).select(
        "company_id",
        "month",
        filed_month="month",
        with_assets=pl.when(pl.col("total_assets").is_not_null())
        .then("period")
        .cum_max()
        .forward_fill()
        .over("company_id"),
        with_any=pl.col("period").cum_max().over("company_id"),
    )

    def if_fresh(name: str) -> pl.Expr:
        ended = pl.lit(periods.table["end_month"]).gather(pl.col(name))
        return pl.when(pl.col("month") - ended <= stale_months).then(name)

    return as_of(months.select("company_id", "month"), filings, "month").select(
        "company_id",
        "month",
        "filed_month",
        period=pl.coalesce(if_fresh("with_assets"), if_fresh("with_any")),
    )
