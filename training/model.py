"""From a release to a model bundle: search, early stopping, refit and export."""

from dataclasses import asdict
from datetime import UTC, datetime

from ..core.bundle import Manifest
from ..core.files import fingerprint
from ..core.months import parse_month
from ..core.progress import step
from ..core.settings import ModelSettings
from ..core.workspace import Workspace
from ..feature_repo.releases import Release
from .dataset import load_dataset, split_months
from .export import export
from .search import search
from .stopping import fit_ensemble, fit_until_no_better
from .workers import workers


def train_model(workspace: Workspace, release: Release, settings: ModelSettings) -> tuple[Manifest, bytes]:
    record = release.record
    with step("Reading features through Feast"):
        data = load_dataset(workspace, release)
    split = split_months(data, parse_month(record.month), settings.horizon_months)
    data_fingerprint = fingerprint(record.history_through(record.month), data.rows.select("forward_return"))
    saved = (
        workspace.searches
        / f"{fingerprint(data_fingerprint, settings.model_dump_json(exclude={'trials'}))}.json"
    )

    with workers() as pool:
        with step("Searching hyperparameters", settings.trials) as advance:
            found = search(pool, data, split, settings, saved, advance)
        size = found.best()
        with step("Finding when to stop"):
            stopped = fit_until_no_better(pool, data, split, size, settings)
        with step("Fitting on all known labels", stopped.best_epochs * settings.ensemble_size) as advance:
            networks = fit_ensemble(
                pool, data, split.validation_end, size, stopped.best_epochs, settings, advance
            )
        graph = export(networks, data)

    manifest = Manifest(
        id=f"{record.month}-{fingerprint(graph)[:8]}",
        created=datetime.now(UTC),
        simulated=record.simulated,
        features=record.feature_names,
        onnx_fingerprint=fingerprint(graph),
        data_fingerprint=data_fingerprint,
        trained_as_of=record.month,
        settings=record.settings | {"model": settings.model_dump()},
        hyperparameters=asdict(size) | {"epochs": stopped.best_epochs},
        split=split.describe(),
        metrics=stopped.best_metrics,
        trials=[trial.model_dump() for trial in found.trials],
    )
    return manifest, graph
