"""Fiscal periods: which period ends are the same period, and which lie whole quarters apart.

Wherever there is a choice the period known first wins, so a later filing never changes an earlier answer.
"""

import numpy as np
import polars as pl

from ..core.months import month_of
from .lookup import company_day

NONE = -1
MATCH_DAYS = 14
_RETAIL_MATCH_DAYS = 28  # calendars of 12- and 16-week quarters
_DAY = company_day("period_end")


class Periods:
    """Numbers the periods of some statement rows, in order of company and then date.

    The rows come in the order they became known.
    """

    def __init__(self, rows: pl.DataFrame) -> None:
        ends = (
            rows.select("company_id", "period_end", "month", day=_DAY)
            .sort("day", maintain_order=True)
            .filter(pl.col("day").ne_missing(pl.col("day").shift()))
        )
        days = ends["day"].to_numpy()
        first = _first_known_nearby(days, ends["month"].to_numpy())
        is_own = first == np.arange(len(days))
        self.table = ends.filter(is_own).with_columns(end_month=month_of(pl.col("period_end")))
        row_days = rows.select(_DAY).to_series().to_numpy()
        self.of_row: np.ndarray = (np.cumsum(is_own) - 1)[first][np.searchsorted(days, row_days)]
        dates = self.table["period_end"].unique().sort()  # few, and slow to move by months
        self._dates = dates, dates.search_sorted(self.table["period_end"]).to_numpy()
        self._earlier: dict[int, np.ndarray] = {}

    def earlier(self, periods: np.ndarray, quarters: int) -> np.ndarray:
        """The period that ended this many quarters before each one, or `NONE`."""
        if quarters == 0:
            return periods
        if quarters not in self._earlier:
            self._earlier[quarters] = np.append(self._link(quarters), NONE)
        return self._earlier[quarters][periods]

    def _link(self, quarters: int) -> np.ndarray:
        days, known = self.table["day"].to_numpy(), self.table["month"].to_numpy()
        dates, position = self._dates
        targets = (
            days - (dates - dates.dt.offset_by(f"-{3 * quarters}mo")).dt.total_days().to_numpy()[position]
        )
        reach = _RETAIL_MATCH_DAYS if quarters % 4 else MATCH_DAYS
        links = np.full(len(days), NONE)
        start, stop = np.searchsorted(days, targets - reach), np.searchsorted(days, targets + reach, "right")
        for offset in range((stop - start).max(initial=0)):
            other = np.minimum(start + offset, len(days) - 1)
            in_whole_weeks = (days - days[other]) % 7 == 0
            fits = (start + offset < stop) & ((np.abs(days[other] - targets) <= MATCH_DAYS) | in_whole_weeks)
            links = np.where(fits & ((links == NONE) | (known[other] < known[links])), other, links)
        return links


def _first_known_nearby(days: np.ndarray, known: np.ndarray) -> np.ndarray:
    """For each sorted period end, the position of the one that names its period."""
    start, stop = np.searchsorted(days, days - MATCH_DAYS), np.searchsorted(days, days + MATCH_DAYS, "right")
    first = start
    for offset in range(1, (stop - start).max(initial=0)):
        other = np.minimum(start + offset, stop - 1)
        first = np.where(known[other] < known[first], other, first)
    while (first != first[first]).any():
        first = first[first]
    return first
