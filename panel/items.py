"""The 20 items as known in each month: the latest balances, trailing flows, and both a year earlier."""

from functools import reduce

import numpy as np
import polars as pl

from ..core.tables import BALANCES, FLOWS, ITEMS, UNSIGNED_ITEMS
from .lookup import as_of
from .periods import NONE, Periods
from .set_aside import SetAside

_MONTHS = 2**16  # above any month number, so a key and a month pack into one integer
_REACH = 7  # quarters back: the fourth may be a year less the three quarters before it


def year_ago(item: str) -> str:
    return f"{item}_year_ago"


def known_items(
    months: pl.DataFrame, statements: pl.DataFrame, stale_months: int, set_aside: SetAside
) -> pl.DataFrame:
    """For each company and month in `months`: `has_filed`, `period_end`, the items and `year_ago` items."""
    rows = statements.filter(pl.any_horizontal(pl.col(ITEMS).is_not_null()))
    periods = Periods(rows)
    chosen = _choose_periods(months, rows, periods, stale_months)

    # Items change only with a filing or a change of period, so work out each such state once.
    state = pl.col("company_id", "period", "filed_month")
    is_new = chosen.select(pl.any_horizontal(state.ne_missing(state.shift()))).to_series()
    states = chosen.filter(is_new)
    period, month = states["period"].fill_null(NONE).to_numpy(), states["month"].to_numpy()

    balances = _Vintages(periods.of_row, rows, BALANCES)
    flows = _TrailingFlows(periods, rows)
    for quarters, names in ((0, ITEMS), (4, tuple(map(year_ago, ITEMS)))):
        then = periods.earlier(period, quarters)
        values = np.hstack([flows.as_of(then, month), balances.as_of(then, month)])
        states = states.with_columns(pl.from_numpy(values, list(names), orient="row").fill_nan(None))

    states = states.with_columns(date=periods.table["period_end"].gather(states["period"]))
    unsigned = [item for item in FLOWS if item in UNSIGNED_ITEMS]
    negative = {item: pl.col(item) < 0 for item in unsigned}
    states = set_aside.blank(states, "statements", "negative over twelve months", negative)
    return states.select(
        *ITEMS, *map(year_ago, ITEMS), period_end="date", has_filed=pl.col("filed_month").is_not_null()
    )[is_new.cum_sum() - 1]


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


class _Vintages:
    """Every reported value of some columns by key, to look up as it was known in a month."""

    def __init__(self, keys: np.ndarray, rows: pl.DataFrame, columns: tuple[str, ...]) -> None:
        order = np.argsort(keys, kind="stable")  # rows come in the order they became known
        keys = keys[order]
        self._stamps = np.append(-2 * _MONTHS, keys * _MONTHS + rows["month"].to_numpy()[order])
        self._values = np.full((len(keys) + 1, len(columns)), np.nan)
        positions, is_first = np.arange(len(keys)), np.diff(keys, prepend=NONE) != 0
        for index, column in enumerate(columns):
            values = rows[column].to_numpy()[order]
            last_filled = np.maximum.accumulate(np.where(is_first | ~np.isnan(values), positions, 0))
            self._values[1:, index] = values[last_filled]

    def as_of(self, keys: np.ndarray, months: np.ndarray) -> np.ndarray:
        """One row for each key, NaN where nothing was known. A negative key is never known."""
        found = np.searchsorted(self._stamps, np.maximum(keys, NONE) * _MONTHS + months, "right") - 1
        return self._values[np.where(self._stamps[found] // _MONTHS == keys, found, 0)]


class _TrailingFlows:
    """Twelve months of flows. Below, `back` counts quarters before the period and `span` is in quarters."""

    def __init__(self, periods: Periods, rows: pl.DataFrame) -> None:
        self._periods = periods
        spans = rows["period_months"].to_numpy() // 3
        self._vintages = _Vintages(4 * periods.of_row + spans - 1, rows, FLOWS)
        reported = np.zeros((periods.table.height + 1, len(FLOWS)), bool)
        for index, flow in enumerate(FLOWS):
            reported[periods.of_row[rows[flow].is_not_null().to_numpy()], index] = True
        self._ever_reported = reported

    def as_of(self, period: np.ndarray, month: np.ndarray) -> np.ndarray:
        """The 12-month row; else year to date plus the rest of the prior year; else four quarters."""
        total = self._reported(period, month, back=0, span=4)
        for method in (self._from_year_to_date, self._from_quarters, self._by_subtraction):
            gaps = (np.isnan(total) & self._ever_reported[period]).any(axis=1)
            total[gaps] = _first_known(total[gaps], method(period[gaps], month[gaps]))
        return total

    def _reported(self, period: np.ndarray, month: np.ndarray, back: int, span: int) -> np.ndarray:
        return self._vintages.as_of(4 * self._periods.earlier(period, back) + span - 1, month)

    def _from_year_to_date(self, period: np.ndarray, month: np.ndarray) -> np.ndarray:
        totals = (
            self._reported(period, month, 0, span)
            + self._reported(period, month, span, 4)
            - self._reported(period, month, 4, span)
            for span in (1, 2, 3)
        )
        return reduce(_first_known, totals)

    def _from_quarters(self, period: np.ndarray, month: np.ndarray) -> np.ndarray:
        return reduce(np.add, (self._reported(period, month, back, 1) for back in range(4)))

    def _by_subtraction(self, period: np.ndarray, month: np.ndarray) -> np.ndarray:
        """Add and subtract the reported spans, shortest first, until they cover the four quarters."""
        since = np.full((_REACH + 1, len(period), len(FLOWS)), np.nan)  # [k]: the flow of the last k quarters
        since[0] = 0
        spans = [
            (back, back + span, self._reported(period, month, back, span))
            for span in (1, 2, 3, 4)
            for back in range(_REACH + 1 - span)
        ]
        unknown = None
        while unknown != (unknown := np.isnan(since).sum()):
            for end, start, flow in spans:
                since[start] = _first_known(since[start], since[end] + flow)
                since[end] = _first_known(since[end], since[start] - flow)
        return since[4]


def _first_known(preferred: np.ndarray, fallback: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(preferred), fallback, preferred)
