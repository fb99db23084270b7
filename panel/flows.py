"""Trailing twelve months of flows, from whatever spans a company reports.

`back` counts quarters before the period, and `span` is in quarters.
"""

from collections.abc import Callable
from functools import partial, reduce

import numpy as np
import polars as pl

from ..core.tables import FLOWS
from .periods import Periods
from .vintages import Vintages

_REACH = 7  # quarters back: the fourth may be a year less the three quarters before it

Lookup = Callable[[int, int], np.ndarray]  # (back, span) -> the flows reported for it


class TrailingFlows:
    def __init__(self, periods: Periods, rows: pl.DataFrame) -> None:
        self._periods = periods
        spans = rows["period_months"].to_numpy() // 3
        self._vintages = Vintages(4 * periods.of_row + spans - 1, rows, FLOWS)
        # Whether any row of a period, known yet or not, has a span or a flow. These only save work.
        self._has_span = np.zeros((periods.table.height + 1, 5), bool)
        self._has_span[periods.of_row, spans] = True
        self._has_flow = np.zeros((periods.table.height + 1, len(FLOWS)), bool)
        for index, flow in enumerate(FLOWS):
            self._has_flow[periods.of_row[rows[flow].is_not_null().to_numpy()], index] = True

    def as_of(self, period: np.ndarray, month: np.ndarray) -> np.ndarray:
        """A row of flows for each period, as known in its month, by the first method that gives a value."""
        total = self._lookup(period, month)(0, 4)

        def has(back: int, span: int) -> np.ndarray:
            return self._has_span[self._periods.earlier(period, back), span]

        def fill(method: Callable[[Lookup], np.ndarray], applies: np.ndarray) -> None:
            rows = np.flatnonzero(applies)
            rows = rows[np.isnan(total.take(rows, axis=0)).any(axis=1)]
            total[rows] = _first_known(total[rows], method(self._lookup(period[rows], month[rows])))

        for span in (3, 2, 1):
            fill(partial(_from_year_to_date, span=span), has(0, span) & has(span, 4))
        fill(partial(_quarters, back=0, span=4), has(0, 1) & has(1, 1) & has(2, 1) & has(3, 1))
        for span in (3, 2):
            fill(partial(_from_quarters_and_year, span=span), has(0, 1) & has(span, 4))

        rows, flows = np.nonzero(np.isnan(total) & self._has_flow[period])
        total[rows, flows] = _by_subtraction(self._lookup(period[rows], month[rows], flows))
        return total

    def _lookup(self, period: np.ndarray, month: np.ndarray, flow: np.ndarray | None = None) -> Lookup:
        def reported(back: int, span: int) -> np.ndarray:
            return self._vintages.as_of(4 * self._periods.earlier(period, back) + span - 1, month, flow)

        return reported


def _quarters(reported: Lookup, back: int, span: int) -> np.ndarray:
    return reduce(np.add, (reported(back + quarter, 1) for quarter in range(span)))


def _from_year_to_date(reported: Lookup, span: int) -> np.ndarray:
    return reported(0, span) + reported(span, 4) - reported(4, span)


def _from_quarters_and_year(reported: Lookup, span: int) -> np.ndarray:
    """The usual subtraction, where a year's report has no fourth quarter."""
    return _quarters(reported, 0, span) + reported(span, 4) - _quarters(reported, 4, span)


def _by_subtraction(reported: Lookup) -> np.ndarray:
    """Add and subtract any reported spans, shortest first, until they cover the four quarters."""
    spans = [
        (back, back + span, reported(back, span))
        for span in (1, 2, 3, 4)
        for back in range(_REACH + 1 - span)
    ]
    since = np.full((_REACH + 1, len(spans[0][2])), np.nan)  # [k]: the flow of the last k quarters
    since[0] = 0
    unknown = None
    while unknown != (unknown := np.isnan(since).sum()):
        for end, start, flow in spans:
            since[start] = _first_known(since[start], since[end] + flow)
            since[end] = _first_known(since[end], since[start] - flow)
    return since[4]


def _first_known(preferred: np.ndarray, fallback: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(preferred), fallback, preferred)
