"""The lookups behind the client, the HTTP API, the page and `explain`. They need the online store alone."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np
import polars as pl

from ..core.errors import SteelyardError
from ..core.months import parse_month
from ..feature_repo.online import LATEST, OnlineStore, Snapshot
from .changes import Changes, ranking_changes
from .directory import Directory, Match

Answer = TypeVar("Answer")
SCORE_COLUMNS = ["probability", "expected_excess_return", "rank"]


class MonthNotHeldError(SteelyardError):
    pass


class Features(NamedTuple):
    month: str
    matches: list[Match]
    values: np.ndarray  # a row for each match; NaN unless it is `ok`


@dataclass(frozen=True)
class Ranking:
    month: str
    release: str
    model: str
    current: bool  # made from the published release by the serving model
    companies: int  # how many were ranked, those that have since left included
    previous_month: str | None  # of the ranking before this one
    rows: pl.DataFrame  # in order of rank

    def about(self) -> dict[str, Any]:
        return {"month": self.month, "release": self.release, "model": self.model, "current": self.current}

    @cached_property
    def positions(self) -> dict[str, int]:
        return {company: position for position, company in enumerate(self.rows["company_id"].to_list())}


class Lookups:
    """Answers from one snapshot. What it works out is kept, as the snapshot never changes."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot, self.head = snapshot, snapshot.head
        self._rankings: dict[tuple[str, bool], Ranking] = {}

    @cached_property
    def directory(self) -> Directory:
        return Directory(self.snapshot.companies(), self.head.month)

    def features(self, asked: Sequence[str] | None, month: str = LATEST) -> Features:
        """With nobody asked for, all of the month's members."""
        month = _held(self.snapshot.resolve(month), self.head.features, "features")
        ids = None
        if asked is not None:
            ids = [company.company_id for key in asked for company in self.directory.candidates(key)]
        found, values = self.snapshot.features(month, ids)
        row_of = {company: row for row, company in enumerate(found)}
        matches = [self.directory.match(key, month, row_of) for key in (found if asked is None else asked)]
        blank = np.full((1, values.shape[1]), np.nan, np.float32)
        return Features(month, matches, np.concatenate([values, blank])[_rows(matches, row_of, -1)])

    def ranking(self, month: str = LATEST) -> Ranking:
        """`latest` is the newest ranking, less any company that has left the universe since it was made."""
        if not self.head.scores:
            raise MonthNotHeldError("No month has been scored yet. Run `steelyard score`.")
        as_current = self.snapshot.resolve(month) == self.head.month
        month = max(self.head.scores) if month == LATEST else _held(month, self.head.scores, "scores")
        if (month, as_current) not in self._rankings:
            self._rankings[month, as_current] = self._ranking(month, as_current)
        return self._rankings[month, as_current]

    def scores(self, asked: Sequence[str], month: str = LATEST) -> tuple[list[Match], pl.DataFrame]:
        """A row of the ranking for each match, which is null unless the match is `ok`."""
        ranking, month = self.ranking(month), self.snapshot.resolve(month)
        matches = [self.directory.match(key, month, ranking.positions) for key in asked]
        rows = pl.Series(_rows(matches, ranking.positions, None), dtype=pl.UInt32)
        return matches, ranking.rows.select(SCORE_COLUMNS)[rows]

    def changes(self, ranking: Ranking) -> Changes | None:
        if ranking.previous_month is None:
            return None
        return ranking_changes(self._recorded(ranking.previous_month), ranking.rows)

    def score_history(self, company_id: str) -> pl.DataFrame:
        """The company's row in each ranking that the store holds, oldest first, and that ranking's size."""
        return pl.concat(
            self._recorded(month).with_columns(companies=pl.len()).filter(pl.col("company_id") == company_id)
            for month in sorted(self.head.scores)
        )

    def _ranking(self, month: str, as_current: bool) -> Ranking:
        scores, companies = self._recorded(month), self.snapshot.companies()
        previous = max((earlier for earlier in self.head.scores if earlier < month), default=None)
        before = self._recorded(previous) if previous else scores.clear()
        rows = (
            scores.join(companies.select("company_id", "sector", "in_universe"), on="company_id", how="left")
            .join(before.select("company_id", previous_rank="rank"), on="company_id", how="left")
            .filter(pl.col("in_universe") if as_current else True)
            .select("company_id", "ticker", "name", "sector", "month", *SCORE_COLUMNS, "previous_rank")
            .sort("rank")
        )
        release, model = scores["release"][0], scores["model"][0]
        current = (month, release, model) == (self.head.month, self.head.release, self.head.model)
        return Ranking(month, release, model, current, scores.height, previous, rows)

    def _recorded(self, month: str) -> pl.DataFrame:
        scores = self.snapshot.scores(month)
        assert scores is not None
        return scores


class Reader:
    """Asks the store for its head on every call, so that a publish shows at once."""

    def __init__(self, store: OnlineStore) -> None:
        self.store = store
        self._last: Lookups | None = None

    def read(self, ask: Callable[[Lookups], Answer]) -> Answer:
        return self.store.read(lambda snapshot: ask(self._lookups(snapshot)))

    def _lookups(self, snapshot: Snapshot) -> Lookups:
        last = self._last
        if last is None or (last.head is not snapshot.head and last.head != snapshot.head):
            last = self._last = Lookups(snapshot)
        return last


def _held(month: str, months: Collection[str], what: str) -> str:
    if month not in months:
        if not isinstance(month, str):
            raise SteelyardError(f"Give the month as text, YYYY-MM, not {month!r}.")
        parse_month(month)
        raise MonthNotHeldError(
            f"The online store has no {what} for {month}. It has {', '.join(sorted(months))}."
        )
    return month


def _rows(matches: list[Match], row_of: dict[str, int], absent: int | None) -> list:
    return [row_of.get(match.company.company_id, absent) if match.company else absent for match in matches]
