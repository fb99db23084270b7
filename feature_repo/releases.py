"""Releases: the features, labels and companies of one `materialize`, in a folder that never changes."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl
from pydantic import BaseModel

from ..core.errors import SteelyardError
from ..core.files import file_fingerprint, fingerprint, read_record, write_record, write_table
from ..core.months import format_month, month_end, month_number, month_text
from ..core.tables import is_simulated
from ..core.workspace import Workspace
from .catalogue import View

REBUILD = "Run `steelyard materialize` to rebuild it."
_RECORD = "release.json"

Schema = dict[str, dict[str, str]]  # view -> feature -> Float32 or Int8


class ReleaseRecord(BaseModel):
    id: str
    month: str  # the published month
    simulated: bool
    views: Schema
    months: dict[str, str]  # month -> fingerprint of its feature rows
    settings: dict[str, Any]
    files: dict[str, str] = {}  # table -> fingerprint of its file

    @property
    def feature_names(self) -> list[str]:
        return [name for view in self.views.values() for name in view]

    def history_before(self, month: str) -> str:
        """A fingerprint of all feature rows of earlier months."""
        return fingerprint(*(mark for earlier, mark in self.months.items() if earlier < month))

    def history_through(self, month: str) -> str:
        return fingerprint(self.history_before(month), self.months[month])


@dataclass(frozen=True)
class Release:
    """Its tables are `features` and `labels`, both by month and then company, and `companies`."""

    folder: Path
    record: ReleaseRecord

    def path(self, table: str) -> Path:
        """The table's file, once it is known to be as it was written."""
        path = self.folder / f"{table}.parquet"
        if not self._is_whole(table):
            raise SteelyardError(f"{path} is missing or damaged. {REBUILD}")
        return path

    def scan(self, table: str) -> pl.LazyFrame:
        return pl.scan_parquet(self.path(table), glob=False)

    def features(self) -> pl.DataFrame:
        """company_id, month as a number, and the features."""
        month = month_number(pl.col("month")).alias("month")
        return self.scan("features").select("company_id", month, *self.record.feature_names).collect()

    def is_whole(self) -> bool:
        return all(map(self._is_whole, self.record.files))

    def _is_whole(self, table: str) -> bool:
        return file_fingerprint(self.folder / f"{table}.parquet") == self.record.files[table]


def schema_of(views: tuple[View, ...]) -> Schema:
    return {view.name: {feature.name: str(feature.dtype) for feature in view.features} for view in views}


def open_release(workspace: Workspace, release_id: str | None = None) -> Release:
    """The published release, unless another is named."""
    if (release_id := release_id or workspace.state.release) is None:
        raise SteelyardError("No features are published yet. Run `steelyard materialize` first.")
    folder = workspace.releases / release_id
    return Release(folder, read_record(folder / _RECORD, ReleaseRecord, REBUILD))


def whole_release(workspace: Workspace, release_id: str | None = None) -> Release | None:
    """As `open_release`, but None if it is absent or damaged."""
    try:
        release = open_release(workspace, release_id)
    except SteelyardError:
        return None
    return release if release.is_whole() else None


def write_release(
    workspace: Workspace,
    views: tuple[View, ...],
    features: pl.DataFrame,
    labels: pl.DataFrame,
    companies: pl.DataFrame,
) -> Release:
    """Store a release without publishing it. `features` and `labels` have the same rows, by company."""
    order = features.select(pl.arg_sort_by("month", maintain_order=True)).to_series()
    features, labels = features[order], labels[order]
    months, start = {}, 0
    for rows, month in features["month"].rle().struct.unnest().iter_rows():
        months[format_month(month)] = fingerprint(features.slice(start, rows))
        start += rows
    settings = workspace.settings.of_release()
    record = ReleaseRecord(
        id=f"{max(months)}-{fingerprint(*months.values(), labels, companies, str(settings))[:8]}",
        month=max(months),
        simulated=is_simulated(companies["company_id"]),
        views=schema_of(views),
        months=months,
        settings=settings,
    )
    if same := whole_release(workspace, record.id):
        return same

    folder = workspace.releases / record.id
    for name, table in {
        "features": _stamped(features),
        "labels": _stamped(labels),
        "companies": companies,
    }.items():
        write_table(folder / f"{name}.parquet", table)
        record.files[name] = file_fingerprint(folder / f"{name}.parquet")
    write_record(folder / _RECORD, record)
    return Release(folder, record)


def prune_releases(workspace: Workspace, keep: set[str | None]) -> None:
    for folder in workspace.releases.glob(f"????-??-{'?' * 8}"):
        if folder.name not in keep:
            shutil.rmtree(folder)


def _stamped(rows: pl.DataFrame) -> pl.DataFrame:
    """The keys as Feast wants them: text, and the month's last day as the time."""
    return rows.select(
        pl.col("company_id").cast(pl.String),
        month_text(pl.col("month")).alias("month"),
        month_end(pl.col("month")).cast(pl.Datetime("us", "UTC")).alias("event_timestamp"),
        pl.exclude("company_id", "month"),
    )
