"""From what a month knew to its model: search, early stopping, refit, calibration and export.

`train` and each year of the backtest both come through `train_model`.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path

import polars as pl

from ..core.bundle import Manifest
from ..core.files import fingerprint
from ..core.months import format_month
from ..core.settings import ModelSettings
from ..panel.sectors import SECTORS
from .dataset import Dataset, Split, split_months
from .ensemble import Ensemble, calibrate, outputs_in
from .export import export
from .fitting import Fit
from .metrics import summarise
from .network import Hyperparameters, Network, Scaling
from .search import search
from .stopping import Stopped, fit_for, fit_until_no_better
from .workers import Workers

SECTOR_COMPANIES = 30  # a sector needs this many, in training and in validation, for networks of its own
SECTOR_NETWORKS = 2  # every company runs through every sector's networks, so they are few

Advance = Callable[[], None]
Step = Callable[[str, int], AbstractContextManager[Advance]]


@contextmanager
def _silent(description: str, total: int) -> Iterator[Advance]:
    yield lambda: None


def train_model(
    workers: Workers,
    history: Dataset,
    month: int,
    settings: ModelSettings,
    searches: Path,
    step: Step = _silent,
) -> tuple[Manifest, bytes]:
    """The model of `month`. It sees nothing in `history` that became known later."""
    data, release = history.known_by(month), history.release
    split = split_months(data, settings.horizon_months)
    with step("Searching hyperparameters", settings.trials) as advance:
        found = search(workers, data, split, settings, searches, advance)
    sizes, count = found.finalists(settings.ensemble_size), settings.ensemble_size
    recipe = _Recipe(workers, split, settings, Scaling.of(data.through(split.train_end)), Scaling.of(data))
    with step("Fitting the ensemble", len(sizes) + count) as advance:
        pooled = recipe.fit(data, sizes, count, advance)

    sectors: dict[str, _Group] = {}
    if parts := settings.by_sector and _large_sectors(data, split):
        sizes, count = sizes[:SECTOR_NETWORKS], min(count, SECTOR_NETWORKS)
        with step("Fitting each sector", len(parts) * (len(sizes) + count)) as advance:
            groups = workers.map(lambda part: recipe.fit(part, sizes, count, advance, pooled), parts.values())
        sectors = dict(zip(parts, groups, strict=True))
    own = {release.feature_names.index(f"sector_{name}"): group for name, group in sectors.items()}
    rehearsal = Ensemble(recipe.early_scaling, pooled.rehearsed, {at: own[at].rehearsed for at in own})
    final = Ensemble(recipe.scaling, pooled.final, {at: own[at].final for at in own})
    with step("Calibrating and exporting", 1):
        graph, metrics = workers.run(_finish, data, split, rehearsal, final)

    manifest = Manifest(
        id=f"{format_month(month)}-{fingerprint(graph)[:8]}",
        created=datetime.now(UTC),
        simulated=release.simulated,
        features=release.feature_names,
        onnx_fingerprint=fingerprint(graph),
        data_fingerprint=data.fingerprint(),
        trained_as_of=format_month(month),
        settings=release.settings | {"model": settings.model_dump()},
        hyperparameters=[asdict(size) | {"epochs": epochs} for size, epochs in pooled.plans],
        sectors=list(sectors),
        split=split.describe(),
        metrics=metrics,
        trials=[trial.model_dump() | {"rank_ic": trial.rank_ic} for trial in found.trials],
    )
    return manifest, graph


@dataclass(frozen=True)
class _Group:
    rehearsed: list[Network]  # one of each size, fitted without the validation months
    final: list[Network]  # the sizes by turns, fitted on all known labels
    plans: list[tuple[Hyperparameters, int]]  # each final network's size and epochs


@dataclass(frozen=True)
class _Recipe:
    workers: Workers
    split: Split
    settings: ModelSettings
    early_scaling: Scaling  # from the rows before the validation months
    scaling: Scaling

    def fit(
        self,
        data: Dataset,
        sizes: list[Hyperparameters],
        count: int,
        advance: Advance,
        start: _Group | None = None,
    ) -> _Group:
        """Find how long each size should train, then fit `count` networks, each going on from `start`'s."""
        first_seed = 1000 * self.settings.seed

        def rehearse(n: int) -> Stopped:
            fit = Fit(self.early_scaling, sizes[n], first_seed + n, start.rehearsed[n] if start else None)
            stopped = fit_until_no_better(self.workers, data, self.split, fit, self.settings)
            advance()
            return stopped

        def refit(n: int) -> Network:
            size, epochs = plans[n]
            fit = Fit(self.scaling, size, first_seed + n, start.final[n] if start else None)
            network = fit_for(self.workers, labelled_months, fit, epochs)
            advance()
            return network

        stops = self.workers.map(rehearse, range(len(sizes)))
        plans = [(sizes[n % len(sizes)], stops[n % len(sizes)].epochs) for n in range(count)]
        labelled_months = data.through(self.split.validation_end)
        return _Group([stop.network for stop in stops], self.workers.map(refit, range(count)), plans)


def _large_sectors(data: Dataset, split: Split) -> dict[str, Dataset]:
    parts = {name: data.labelled_only(data.feature(f"sector_{name}") == 1) for name in SECTORS.values()}
    periods = pl.col("month") <= split.train_end, split.validation
    return {
        name: part
        for name, part in parts.items()
        if all(part.labelled.where(one).rows["company_id"].n_unique() >= SECTOR_COMPANIES for one in periods)
    }


def _finish(
    data: Dataset, split: Split, rehearsal: Ensemble, final: Ensemble
) -> tuple[bytes, dict[str, float | None]]:
    """The final ensemble's graph, and the rehearsal's figures on the validation months."""
    validated, excess = outputs_in(data, rehearsal, split.validation), data.rows["excess"]
    last_year = outputs_in(data, final, pl.col("month") > data.last_month - 12)
    graph = export(final, calibrate(validated, split, last_year, excess), data)
    outputs = validated.select("rank_output", "excess_output").to_numpy()
    probability, _ = calibrate(validated, split, validated, excess).apply(outputs)
    return graph, summarise(validated.with_columns(probability=probability))
