"""What a workspace holds and serves, and how its past rankings turned out."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from ..core.bundle import load_model, read_manifest
from ..core.errors import SteelyardError
from ..core.months import parse_month
from ..core.workspace import Workspace, WorkspaceLike
from ..feature_repo.online import Snapshot, open_store
from ..feature_repo.releases import Release, open_release
from ..serving.records import recorded_scores, score_records
from ..training.metrics import summarise

if TYPE_CHECKING:
    import pandas as pd


@dataclass
class Status:
    workspace: Path
    tables: list[str]
    release: str | None
    model: str | None
    simulated: bool = False
    month: str | None = None
    companies: int | None = None  # in the published month's universe
    scored: bool = False  # whether the online store has this release's scores from this model
    data_age: int | None = None  # whole months that have ended since the published one
    model_age: int | None = None  # months from the model's training data to the published month
    rankings: int = 0  # entries in the permanent record
    grades: "pd.DataFrame | None" = None  # each month's first ranking, once its outcome is known
    problems: list[str] = field(default_factory=list)


def status(workspace: WorkspaceLike = None) -> Status:
    """Damage does not raise: it is listed in `problems`, each with its remedy."""
    workspace = Workspace(workspace)
    state = workspace.state
    found = Status(workspace.root, workspace.table_files.names, state.release, state.model)
    parts: list[Callable[[Workspace, Status], object]] = [_tables]
    if state.release:
        parts += [_offline, _online, _record]
    if state.model:
        parts.append(_model)
    for part in parts:
        try:
            part(workspace, found)
        except SteelyardError as error:
            if str(error) not in found.problems:
                found.problems.append(str(error))
    return found


def _tables(workspace: Workspace, found: Status) -> None:
    workspace.from_tables(lambda files: [files.paths(name) for name in files.names])


def _offline(workspace: Workspace, found: Status) -> None:
    release, today = open_release(workspace), date.today()
    found.month, found.simulated = release.record.month, release.record.simulated
    found.data_age = parse_month(f"{today:%Y-%m}") - 1 - parse_month(found.month)
    release.paths()


def _online(workspace: Workspace, found: Status) -> None:
    store = open_store(workspace)

    def inspect(snapshot: Snapshot) -> None:
        for segment in snapshot.head.segments():
            store.rows(segment)
        found.companies = int(snapshot.companies()["in_universe"].sum())
        scores = snapshot.scores()
        found.scored = scores is not None and (scores["release"][0], scores["model"][0]) == (
            found.release,
            found.model,
        )

    store.read(inspect)


def _model(workspace: Workspace, found: Status) -> None:
    manifest = read_manifest(workspace.models, str(found.model))
    load_model(workspace.models, manifest)
    if found.month:
        found.model_age = parse_month(found.month) - parse_month(manifest.trained_as_of)


def _record(workspace: Workspace, found: Status) -> None:
    records = score_records(workspace)
    found.rankings = len(records)
    release = open_release(workspace)
    first = {one.month: one for one in reversed(records) if release.record.has_horizon_of(one.settings)}
    outcomes = _outcomes(release, list(first))
    grades = []
    for month, record in sorted(first.items()):
        rows = recorded_scores(workspace, record).join(outcomes, on=["company_id", "month"])
        if rows.height:
            about = {"month": month, "scored_on": f"{record.created:%Y-%m-%d}", "model": record.model}
            grades.append(about | {"companies": rows.height} | summarise(rows))
    found.grades = pl.DataFrame(grades).to_pandas() if grades else None


def _outcomes(release: Release, months: list[str]) -> pl.DataFrame:
    return release.scan("labels").filter(pl.col("month").is_in(months)).drop_nulls("label").collect()
