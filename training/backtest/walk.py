"""The walk forward: a model fitted at each January's close scores that year. Finished years are kept."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import polars as pl
from pydantic import BaseModel

from ...core.bundle import Manifest
from ...core.errors import SteelyardError
from ...core.files import file_fingerprint, fingerprint, read_record, write_record, write_table
from ...core.progress import note, step
from ...core.settings import ModelSettings
from ..dataset import Dataset, months_needed
from ..model import train_model
from ..search import code_fingerprint
from ..workers import Workers
from .baselines import factor_scores, learned_score
from .names import LEARNED
from .served import importance, served_scores

FIRST_TRAINING_MONTHS = 48  # of labels before the first test year, where the history allows
_RECORD = "year.json"


@dataclass(frozen=True)
class Walk:
    scores: pl.DataFrame  # the tested rows of the dataset, by month and company, with each model's score
    importance: pl.DataFrame  # kind, name, month, rank_ic_lost
    manifests: list[Manifest]  # one for each year
    reseeded: pl.DataFrame  # company_id, month and `lstm` in the last year, fitted again from another seed


class _Record(BaseModel):
    manifest: Manifest
    files: dict[str, str]  # table -> fingerprint of its file


@dataclass(frozen=True)
class _Year:
    folder: Path
    manifest: Manifest

    def table(self, name: str) -> pl.DataFrame:
        return pl.read_parquet(self.folder / f"{name}.parquet", glob=False)


def years_to_test(data: Dataset, horizon: int, first_year: int | None = None) -> list[int]:
    """Each year with an outcome whose January knew enough labels to fit a model."""
    labelled = data.labelled.rows.group_by("month").agg(pl.col("known_from").min())
    years = (labelled["month"] // 12).unique().sort().to_list()
    januaries = set(data.rows["month"].unique())
    known = {year: (labelled["known_from"] <= 12 * year).sum() for year in years if 12 * year in januaries}
    needed = months_needed(horizon)
    possible = [year for year in known if known[year] >= needed]
    if not possible:
        raise SteelyardError(
            f"Too little history for a backtest: {labelled.height} months have a label. A first model needs "
            f"{needed} of them known by a January, whose own outcome takes {horizon} months more. "
            "Ingest a longer history."
        )
    if first_year is None:
        first_year = next((year for year in possible if known[year] >= FIRST_TRAINING_MONTHS), possible[0])
    if not possible[0] <= first_year <= possible[-1]:
        raise SteelyardError(
            f"The first test year must be from {possible[0]} to {possible[-1]}, not {first_year}."
        )
    return [year for year in possible if year >= first_year]


def walk_forward(
    workers: Workers, data: Dataset, years: list[int], settings: ModelSettings, folder: Path, searches: Path
) -> Walk:
    """Years are saved in `folder`, under a fingerprint of all that they depend on."""
    last_month = data.labelled.last_month
    other_seed = settings.model_copy(update={"seed": (settings.seed + 1) % 2**31})
    taken_up: list[int] = []

    def one_year(year: int, reseed: bool = False) -> _Year:
        own_settings = other_seed if reseed else settings
        month, history = 12 * year, data.through(min(12 * year + 11, last_month))
        inputs = history.fingerprint(), history.rows.select("known_from"), own_settings.model_dump_json()
        kept = folder / f"{year}-{fingerprint(*inputs, str(reseed), code_fingerprint())}"
        if manifest := _saved(kept):
            taken_up.append(year)
        else:
            manifest, graph = train_model(workers, history, month, own_settings, searches)
            scores = workers.run(served_scores, history, graph, month)
            tables = {"scores": _tested(history, month).rows.select("company_id", "month").hstack(scores)}
            if not reseed:
                for model in LEARNED:
                    score = workers.run(learned_score, history, model, month, settings.horizon_months)
                    tables["scores"] = tables["scores"].with_columns(pl.Series(model, score))
                tables["importance"] = workers.run(importance, history, graph, month)
            _save(kept, manifest, tables)
        advance()
        return _Year(kept, manifest)

    with step(f"Walking forward from {years[0]} to {years[-1]}", len(years) + 1) as advance:
        done = workers.map(one_year, years[::-1])[::-1]  # the longest first
        reseeded = one_year(years[-1], reseed=True)  # only now, so that it finds the last year's search
    if taken_up:
        note(f"{len(taken_up)} of {len(years) + 1} models were kept from an earlier run.")
    for stale in set(folder.glob(f"????-{'?' * 16}")) - {year.folder for year in (reseeded, *done)}:
        shutil.rmtree(stale)

    tested = _tested(data.through(last_month), 12 * years[0])
    scores = tested.rows.hstack(factor_scores(tested)).join(
        pl.concat(year.table("scores") for year in done), on=["company_id", "month"]
    )
    return Walk(
        scores.sort("month", "company_id"),
        pl.concat(year.table("importance") for year in done),
        [year.manifest for year in done],
        reseeded.table("scores"),
    )


def _tested(data: Dataset, month: int) -> Dataset:
    return data.where(pl.col("month") >= month)


def _save(folder: Path, manifest: Manifest, tables: dict[str, pl.DataFrame]) -> None:
    """The record goes last: a folder without one is not a finished year."""
    for name, table in tables.items():
        write_table(folder / f"{name}.parquet", table)
    files = {name: file_fingerprint(folder / f"{name}.parquet") for name in tables}
    write_record(folder / _RECORD, _Record(manifest=manifest, files=files))


def _saved(folder: Path) -> Manifest | None:
    """None if the year is unfinished or damaged."""
    try:
        record = read_record(folder / _RECORD, _Record, "")
    except SteelyardError:
        return None
    whole = all(file_fingerprint(folder / f"{name}.parquet") == mark for name, mark in record.files.items())
    return record.manifest if whole else None
