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
    read_record,
    share,
    slice_fingerprints,
    whole_files,
    write_record,
    write_table,
)
from ..core.months import format_month, month_end, month_number, month_text, parse_month
from ..core.tables import is_simulated
from ..core.workspace import Workspace
from ..panel.labels import OUTCOMES
from .catalogue import View

REBUILD = "Run `steelyard materialize` to rebuild it."
FEATURE_FILES = "features-*.parquet"
_RECORD = "release.json"

Schema = dict[str, dict[str, str]]  # view -> feature -> Float32 or Int8


class ReleaseRecord(BaseModel):
    id: str
    month: str  # the published month
    simulated: bool
    views: Schema
    months: dict[str, str]  # month -> fingerprint of its feature rows
    label_months: dict[str, str] = {}  # and of its label rows
    settings: dict[str, Any]
    files: dict[str, str] = {}  # name -> fingerprint of the file

    @property
    def feature_names(self) -> list[str]:
        return [name for view in self.views.values() for name in view]

    def has_horizon_of(self, settings: dict[str, Any]) -> bool:
        """Whether its labels look as far ahead as a model with these settings does."""
        return self.settings["model"]["horizon_months"] == settings["model"]["horizon_months"]

    def marks(self, table: str) -> dict[str, str]:
        return {"features": self.months, "labels": self.label_months}[table]

    def marks_before(self, table: str, month: int) -> dict[str, str]:
        return {text: mark for text, mark in self.marks(table).items() if parse_month(text) < month}

    def marks_in(self, table: str, year: str) -> dict[str, str]:
        return {month: mark for month, mark in self.marks(table).items() if month.startswith(year)}

    def history_before(self, month: str) -> str:
        """A fingerprint of all feature rows of earlier months."""
        return fingerprint(*(mark for earlier, mark in self.months.items() if earlier < month))

    def history_through(self, month: str) -> str:
        return fingerprint(self.history_before(month), self.months[month])


@dataclass(frozen=True)
class Monthly:
    """Features or labels in the order of a release, by month and then company."""

    rows: pl.DataFrame  # without the closed years, which the last release has
    marks: dict[str, str]  # a fingerprint for every month


@dataclass(frozen=True)
class Release:
    """Its tables are `features` and `labels`, both by month and then company, and `companies`.

    The first two have a file for each year, so that the next release can share those that stay the same.
    """

    folder: Path
    record: ReleaseRecord

    def paths(self, table: str = "") -> list[Path]:
        """The files of a table (default: of all), once they are known to be as they were written."""
        paths = {
            self.folder / name: mark for name, mark in self.record.files.items() if name.startswith(table)
        }
        return whole_files(paths, REBUILD)

    def scan(self, table: str) -> pl.LazyFrame:
        return pl.scan_parquet(self.paths(table), glob=False)

    def before(self, month: int) -> pl.LazyFrame | None:
        """Its features of the years before this month's, if there are any."""
        paths = [path for path in self.paths("features") if int(path.stem[-4:]) < month // 12]
        return pl.scan_parquet(paths, glob=False) if paths else None

    def same_months(self, features: Monthly) -> list[int]:
        """The months in which it has exactly these features."""
        return [parse_month(month) for month, _ in self.record.months.items() & features.marks.items()]

    def features(self, without: Collection[int]) -> pl.DataFrame:
        """company_id, month as a number, and the features, in all months but those."""
        wanted = [month for month in self.record.months if parse_month(month) not in without]
        rows = self.scan("features").filter(pl.col("month").is_in(wanted) if wanted else False)
        month = month_number(pl.col("month")).alias("month")
        return rows.select("company_id", month, *self.record.feature_names).collect()


def by_month(rows: pl.DataFrame, closed: dict[str, str]) -> Monthly:
    """`closed` has the fingerprints of the months before the rows."""
    rows = rows[rows.select(pl.arg_sort_by("month", maintain_order=True)).to_series()]
    lengths, months = rows["month"].rle().struct.unnest()
    # Whole numbers are hashed as floats only if there is a blank among them, which must not matter.
    alike = rows.with_columns(pl.selectors.by_name(*OUTCOMES, require_all=False).cast(pl.Float64))
    marks = slice_fingerprints(alike, lengths.to_list())
    return Monthly(rows, closed | dict(zip(map(format_month, months), marks, strict=True)))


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
    features: Monthly,
    labels: Monthly,
    companies: pl.DataFrame,
    previous: Release | None,
) -> Release:
    """Store a release without publishing it."""
    months, settings = features.marks, workspace.settings.of_release()
    mark = fingerprint(*months.values(), *labels.marks.values(), companies, str(settings))
    record = ReleaseRecord(
        id=f"{max(months)}-{mark[:8]}",
        month=max(months),
        simulated=is_simulated(companies["company_id"]),
        views=schema_of(views),
        months=months,
        label_months=labels.marks,
        settings=settings,
    )
    if same := whole_release(workspace, record.id):
        return same

    folder, files = workspace.releases / record.id, {}

    def write(name: str, rows: pl.DataFrame) -> None:
        write_table(folder / name, rows)
        files[name] = file_fingerprint(folder / name)

    write("companies.parquet", companies)
    for table, monthly in (("features", features), ("labels", labels)):
        years = monthly.rows["month"] // 12
        for year in sorted({month[:4] for month in monthly.marks}):
            name = f"{table}-{year}.parquet"
            if previous and previous.record.marks_in(table, year) == record.marks_in(table, year):
                share(previous.folder / name, folder / name)
                files[name] = previous.record.files[name]
            else:
                start, stop = years.search_sorted(pl.Series([int(year), int(year) + 1]), "left")
                write(name, _stamped(monthly.rows[start:stop]))
    record.files = dict(sorted(files.items()))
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
