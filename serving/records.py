"""The permanent record of scores: one entry for each month, model and release, never rewritten."""

import json
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import polars as pl
from pydantic import BaseModel

from ..core.bundle import Manifest
from ..core.errors import SteelyardError
from ..core.files import file_fingerprint, fingerprint, read_record, write_record, write_table
from ..core.workspace import Workspace
from ..feature_repo.releases import ReleaseRecord

_RECORD, _TABLE, _CSV = "record.json", "scores.parquet", "scores.csv"
_REMEDY = "Restore its folder from a backup, or move the folder out of the workspace."


class ScoreRecord(BaseModel):
    month: str
    created: datetime
    simulated: bool
    release: str
    model: str
    data_fingerprint: str  # of every feature row up to the month
    model_fingerprint: str
    settings_fingerprint: str
    settings: dict[str, Any]
    caught_up: bool  # scored only once a later month had been published
    scores_fingerprint: str = ""

    @property
    def id(self) -> str:
        return f"{self.month}_model-{self.model}_release-{self.release}"


def score_records(workspace: Workspace) -> list[ScoreRecord]:
    """Oldest first."""
    records = (read_record(path, ScoreRecord, _REMEDY) for path in workspace.scores.glob(f"*/{_RECORD}"))
    return sorted(records, key=lambda record: record.created)


def recorded_scores(workspace: Workspace, record: ScoreRecord) -> pl.DataFrame:
    path = workspace.scores / record.id / _TABLE
    if file_fingerprint(path) != record.scores_fingerprint:
        raise SteelyardError(f"{path} is missing or damaged. {_REMEDY}")
    return pl.read_parquet(path, glob=False)


def scores_file(workspace: Workspace, record: ScoreRecord) -> Path:
    return workspace.scores / record.id / _CSV


def add_record(
    workspace: Workspace, release: ReleaseRecord, model: Manifest, scores: pl.DataFrame
) -> ScoreRecord:
    """Add an entry, or return the one that this month, model and release already have."""
    month, settings = scores["month"][0], release.settings | {"model": model.settings["model"]}
    record = ScoreRecord(
        month=month,
        created=datetime.now(UTC),
        simulated=release.simulated,
        release=release.id,
        model=model.id,
        data_fingerprint=release.history_through(month),
        model_fingerprint=model.onnx_fingerprint,
        settings_fingerprint=fingerprint(json.dumps(settings, sort_keys=True)),
        settings=settings,
        caught_up=month < release.month,
    )
    folder = workspace.scores / record.id
    if not (folder / _RECORD).exists():
        write_table(folder / _TABLE, scores)
        write_table(folder / _CSV, scores)
        record.scores_fingerprint = file_fingerprint(folder / _TABLE)
        write_record(folder / _RECORD, record)
    return read_record(folder / _RECORD, ScoreRecord, _REMEDY)
