"""The Python client: features, scores and the ranking from the online store, as DataFrames."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

import polars as pl

from ..core.errors import SteelyardError
from ..core.workspace import Workspace, WorkspaceLike
from ..feature_repo.online import LATEST, open_store
from .directory import Match
from .lookups import Lookups, Reader

if TYPE_CHECKING:
    import pandas as pd

    from .explanation import Explanation

Companies = str | Iterable[str]  # ids or tickers


class Client:
    """Reads a workspace's online store. Keep one for the life of a program; threads may share it.

    Each frame comes from one release. Its `attrs` give the `month`, the `release` and whether the data is
    `simulated`; for scores also the `model`, and whether they are `current`.
    """

    def __init__(self, workspace: WorkspaceLike = None) -> None:
        self._workspace = Workspace(workspace)
        self._reader = Reader(open_store(self._workspace))

    def features(self, companies: Companies | None = None, month: str = LATEST) -> "pd.DataFrame":
        """A row for each company asked for, in that order, or for every member of the month's universe.

        The features are NaN unless `status` is `ok`; `detail` then says why.
        """
        asked = None if companies is None else _as_list(companies)

        def ask(lookups: Lookups) -> tuple[pl.DataFrame, dict[str, object]]:
            found = lookups.features(asked, month)
            values = pl.DataFrame(found.values, lookups.head.feature_names, orient="row")
            return _who(found.matches, found.month).hstack(values), {"month": found.month}

        return self._frame(ask)

    def scores(self, companies: Companies, month: str = LATEST) -> "pd.DataFrame":
        """As `features`, with probability, expected_excess_return and rank."""
        asked = _as_list(companies)

        def ask(lookups: Lookups) -> tuple[pl.DataFrame, dict[str, object]]:
            ranking, (matches, scores) = lookups.ranking(month), lookups.scores(asked, month)
            return _who(matches, ranking.month).hstack(scores), ranking.about()

        return self._frame(ask).astype({"rank": "Int64"})

    def ranking(self, month: str = LATEST) -> "pd.DataFrame":
        """Every scored company, best first."""
        frame = self._frame(lambda lookups: (lookups.ranking(month).rows, lookups.ranking(month).about()))
        return frame.astype({"previous_rank": "Int64"})

    def companies(self) -> "pd.DataFrame":
        """Every known company, and why it is out of the published month's universe if it is."""
        return self._frame(
            lambda lookups: (lookups.snapshot.companies().with_columns(month=pl.lit(lookups.head.month)), {})
        )

    def explain(self, company: str) -> "Explanation":
        """The latest score, what drove it, and the trail to the reported numbers."""
        from .explanation import explain

        (asked,) = _as_list([company])
        return self._reader.read(lambda lookups: explain(lookups, self._workspace, asked))

    def _frame(self, ask: Callable[[Lookups], tuple[pl.DataFrame, dict[str, object]]]) -> "pd.DataFrame":
        head, (rows, about) = self._reader.read(lambda lookups: (lookups.head, ask(lookups)))
        frame = rows.to_pandas()
        frame.attrs = {"month": head.month, "release": head.release, "simulated": head.simulated} | about
        return frame


def _as_list(companies: Companies) -> list[str]:
    asked = [companies] if isinstance(companies, str) or not isinstance(companies, Iterable) else [*companies]
    if wrong := [key for key in asked if not isinstance(key, str)]:
        raise SteelyardError(f"Ids and tickers are text, which {wrong[0]!r} is not.")
    return asked


def _who(matches: list[Match], month: str) -> pl.DataFrame:
    columns: dict[str, list] = {
        "asked": [match.asked for match in matches],
        "company_id": [match.company and match.company.company_id for match in matches],
        "ticker": [match.company and match.company.ticker for match in matches],
        "month": [month] * len(matches),
        "status": [match.status for match in matches],
        "detail": [match.detail for match in matches],
    }
    return pl.DataFrame(columns, dict.fromkeys(columns, pl.String))
