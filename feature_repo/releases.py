"""Releases: the features, labels and companies of one `materialize`, in a folder that never changes."""

import shutil
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl
from pydantic import BaseModel

from ..core.errors import SteelyardError
from ..core.files import (
    file_fingerprint,
    fingerprint,
    link,
    read_record,
    slice_fingerprints,
    write_record,
    write_table,
)
from ..core.months import format_month, month_end, month_number, month_text, parse_month
from ..core.tables import is_simulated
from ..core.workspace import Workspace
from .catalogue import View

REBUILD = "Run `steelyard materialize` to rebuild it."
FEATURE_FILES = "features-*.parquet"  # the year goes in the gap
_RECORD = "release.json"

Schema = dict[str, dict[str, str]]  # view -> feature -> Float32 or Int8


class ReleaseRecord(BaseModel):
    id: str
    month: str  # the published month
    simulated: bool
    views: Schema
    months: dict[str, str]  # month -> fingerprint of its feature rows
    settings: dict[str, Any]
    files: dict[str, str] = {}  # name -> fingerprint of the file

    @property
    def feature_names(self) -> list[str]:
        return [name for view in self.views.values() for name in view]

    def has_horizon_of(self, settings: dict[str, Any]) -> bool:
        """Whether its labels look as far ahead as a model with these settings does."""
        return self.settings["model"]["horizon_months"] == settings["model"]["horizon_months"]

    def months_of(self, year: int) -> dict[str, str]:
        return {month: mark for month, mark in self.months.items() if month.startswith(f"{year}-")}

    def history_before(self, month: str) -> str:
        """A fingerprint of all feature rows of earlier months."""
        return fingerprint(*(mark for earlier, mark in self.months.items() if earlier < month))

    def history_through(self, month: str) -> str:
        return fingerprint(self.history_before(month), self.months[month])


@dataclass(frozen=True)
class MonthlyFeatures:
    """Features in the order of a release, by month and then company, with each month's fingerprint."""

    rows: pl.DataFrame
    marks: dict[str, str]


@dataclass(frozen=True)
class Release:
    """Its tables are `features` and `labels`, both by month and then company, and `companies`.

    The features have a file for each year, so that the next release can share those that stay the same.
    """

    folder: Path
    record: ReleaseRecord

    def paths(self, table: str = "") -> list[Path]:
        """The files of a table (default: of all), once they are known to be as they were written."""
        paths = {
            self.folder / name: mark for name, mark in self.record.files.items() if name.startswith(table)
        }
        for path, mark in paths.items():
            if file_fingerprint(path) != mark:
                raise SteelyardError(f"{path} is missing or damaged. {REBUILD}")
        return list(paths)

    def scan(self, table: str) -> pl.LazyFrame:
        return pl.scan_parquet(self.paths(table), glob=False)

    def same_months(self, features: MonthlyFeatures) -> list[int]:
        """The months in which it has exactly these features."""
        return [parse_month(month) for month, _ in self.record.months.items() & features.marks.items()]

    def features(self, without: Collection[int]) -> pl.DataFrame:
        """company_id, month as a number, and the features, in all months but those."""
        wanted = [month for month in self.record.months if parse_month(month) not in without]
        rows = self.scan("features").filter(pl.col("month").is_in(wanted) if wanted else False)
        month = month_number(pl.col("month")).alias("month")
        return rows.select("company_id", month, *self.record.feature_names).collect()


def by_month(features: pl.DataFrame) -> MonthlyFeatures:
    rows = _in_month_order(features)
    lengths, months = rows["month"].rle().struct.unnest()
    marks = slice_fingerprints(rows, lengths.to_list())
    return MonthlyFeatures(rows, dict(zip(map(format_month, months), marks, strict=True)))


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
        release.paths()
    except SteelyardError:
        return None
    return release


def write_release(
    workspace: Workspace,
    views: tuple[View, ...],
    features: MonthlyFeatures,
    labels: pl.DataFrame,
    companies: pl.DataFrame,
    previous: Release | None,
) -> Release:
    """Store a release without publishing it. `labels` has the features' rows, by company."""
    labels, months, settings = _in_month_order(labels), features.marks, workspace.settings.of_release()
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
    files = {"labels.parquet": _stamped(labels), "companies.parquet": companies}
    shared, start = {}, 0
    for length, year in (features.rows["month"] // 12).rle().struct.unnest().iter_rows():
        name = FEATURE_FILES.replace("*", str(year))
        unchanged = previous and previous.record.months_of(year) == record.months_of(year)
        if previous and unchanged and link(previous.folder / name, folder / name):
            shared[name] = previous.record.files[name]
        else:
            files[name] = _stamped(features.rows.slice(start, length))
        start += length
    for name, table in files.items():
        write_table(folder / name, table)
    written = {name: file_fingerprint(folder / name) for name in files}
    record.files = dict(sorted((shared | written).items()))
    write_record(folder / _RECORD, record)
    return Release(folder, record)


def prune_releases(workspace: Workspace, keep: set[str | None]) -> None:
    for folder in workspace.releases.glob(f"????-??-{'?' * 8}"):
        if folder.name not in keep:
            shutil.rmtree(folder)


def _in_month_order(rows: pl.DataFrame) -> pl.DataFrame:
    return rows[rows.select(pl.arg_sort_by("month", maintain_order=True)).to_series()]


def _stamped(rows: pl.DataFrame) -> pl.DataFrame:
    """The keys as Feast wants them: text, and the month's last day as the time."""
    return rows.select(
        pl.col("company_id").cast(pl.String),
        month_text(pl.col("month")).alias("month"),
        month_end(pl.col("month")).cast(pl.Datetime("us", "UTC")).alias("event_timestamp"),
        pl.exclude("company_id", "month"),
    )
