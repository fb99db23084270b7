"""The monthly run: ingest, validate, publish and score."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import polars as pl

from ..core.months import format_month, parse_month
from ..core.progress import step
from ..core.workspace import Workspace, WorkspaceLike
from ..feature_repo.releases import open_release
from ..serving.changes import Changes, ranking_changes
from ..serving.records import add_record, recorded_scores, score_records
from ..serving.scoring import fit_model, score_history
from ..validation.worker import start_worker
from .intake import Data, add_to_tables
from .overview import Status, status
from .publishing import Published, materialize
from .scoring import score

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class MonthlyRun:
    published: Published
    caught_up: list[str]  # skipped months that were scored too
    ranking: "pd.DataFrame"
    previous_month: str | None  # of the last ranking before this month's
    changes: Changes | None  # since that ranking
    status: Status


def monthly(data: Data | None = None, source: str = "tables", workspace: WorkspaceLike = None) -> MonthlyRun:
    """Safe to repeat: a step whose inputs are unchanged does no work. Without `data` it ingests nothing."""
    workspace = Workspace(workspace)
    with workspace.locked("monthly"):
        if data:
            start_worker()
            add_to_tables(data, source, workspace)
        published = materialize(workspace=workspace)
        caught_up = _catch_up(workspace)
        ranking = score(workspace=workspace)
        earlier = [record for record in score_records(workspace) if record.month < published.month]
        previous = max(reversed(earlier), key=lambda record: record.month, default=None)
        changes = (
            ranking_changes(recorded_scores(workspace, previous), pl.DataFrame(ranking)) if previous else None
        )
        return MonthlyRun(
            published, caught_up, ranking, previous.month if previous else None, changes, status(workspace)
        )


def _catch_up(workspace: Workspace) -> list[str]:
    """Score the months between the last ranking and the published one, with what was known in each."""
    release, model_id = open_release(workspace), workspace.state.model
    scored = [record.month for record in score_records(workspace) if record.month < release.record.month]
    if not (scored and model_id):
        return []
    manifest, model = fit_model(workspace, model_id, release.record)
    first = max(format_month(parse_month(max(scored)) + 1), manifest.trained_as_of)
    months = [month for month in release.record.months if first <= month < release.record.month]
    if months:
        with step("Scoring skipped months", len(months)) as advance:
            for scores in score_history(release, model, months[0], months[-1]):
                add_record(workspace, release.record, manifest, scores)
                advance()
    return months
