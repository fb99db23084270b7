"""Training models, and choosing the one that serves."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import polars as pl

from ..core.bundle import Manifest, model_ids, read_manifest, write_bundle
from ..core.errors import SteelyardError
from ..core.progress import step
from ..core.settings import ModelSettings
from ..core.workspace import Workspace, WorkspaceLike
from ..feature_repo.releases import Release, open_release
from ..feature_repo.repo import ensure_repo
from ..serving.live import go_live
from ..serving.scoring import fit_model, score_history
from ..training.metrics import summarise

if TYPE_CHECKING:
    import pandas as pd

_TOP = 50


@dataclass(frozen=True)
class Comparison:
    simulated: bool
    month: str
    rank_correlation: float | None  # between the two models' rankings of the published month
    shared_top: tuple[int, int]  # how many of the top how many they have in common
    unseen_months: list[str]  # those whose whole outcome came after both models were trained
    results: "pd.DataFrame"  # each model on those months; empty if there are none


def train(
    trials: int | None = None, workspace: WorkspaceLike = None, scheduler: str | None = None
) -> Manifest:
    """Tune, fit, export and register a model on the published release. Only the first is promoted.

    With the address of a Dask `scheduler`, the fits run on its workers.
    """
    workspace = Workspace(workspace)
    settings = model_settings(workspace, trials)
    with workspace.locked("train"):
        release = current_release(workspace)
        from ..training.dataset import load_dataset
        from ..training.model import train_model
        from ..training.workers import workers

        with workers(scheduler) as pool:
            with step("Reading features through Feast"):
                data = load_dataset(workspace, release)
            manifest, graph = train_model(pool, data, data.last_month, settings, workspace.searches, step)
        write_bundle(workspace.models, manifest, graph)
        if workspace.state.model in (None, manifest.id):
            with step("Putting the model into service"):
                go_live(workspace, release, manifest.id)
        return manifest


def model_settings(workspace: Workspace, trials: int | None) -> ModelSettings:
    if trials is None:
        return workspace.settings.model
    if trials < 0:
        raise SteelyardError("The number of trials must be 0 or more.")
    return workspace.settings.model.model_copy(update={"trials": trials})


def current_release(workspace: Workspace) -> Release:
    """The published release, ready to be read through Feast, unless the settings have moved on."""
    release = open_release(workspace)
    if release.record.settings != workspace.settings.of_release():
        raise SteelyardError(
            f"{workspace.settings_file} has changed since the features and labels were built. "
            "Run `steelyard materialize` first."
        )
    ensure_repo(workspace, release.record.views)
    return release


def models(workspace: WorkspaceLike = None) -> "pd.DataFrame":
    """The registered models, oldest first, with their figures on the validation months."""
    workspace = Workspace(workspace)
    manifests = (read_manifest(workspace.models, model_id) for model_id in model_ids(workspace.models))
    rows = [
        {"model": manifest.id, "serving": manifest.id == workspace.state.model}
        | {"created": f"{manifest.created:%Y-%m-%d %H:%M}", "simulated": manifest.simulated}
        | {f"validation_{name}": value for name, value in manifest.metrics.items()}
        for manifest in sorted(manifests, key=lambda manifest: manifest.created)
    ]
    return pl.DataFrame(rows).to_pandas()


def promote(model_id: str, workspace: WorkspaceLike = None) -> None:
    """Put a registered model into service."""
    workspace = Workspace(workspace)
    with workspace.locked("models promote"):
        state = workspace.state
        replaced = [state.model] if state.model not in (None, model_id) else []
        _serve(workspace, model_id, state.earlier_models + replaced)


def roll_back(workspace: WorkspaceLike = None) -> str:
    """Put the model that served before this one back into service, and return its id."""
    workspace = Workspace(workspace)
    with workspace.locked("models rollback"):
        if not (earlier := workspace.state.earlier_models):
            raise SteelyardError("No other model has served before this one.")
        _serve(workspace, earlier[-1], earlier[:-1])
        return earlier[-1]


def compare(candidate: str, workspace: WorkspaceLike = None) -> Comparison:
    """A candidate beside the serving model, on the months whose returns neither has seen."""
    workspace = Workspace(workspace)
    release, serving = open_release(workspace), workspace.state.model
    if serving in (None, candidate):
        raise SteelyardError("Name a model other than the serving one. `steelyard models` lists them.")
    fitted = [fit_model(workspace, str(model_id), release.record) for model_id in (serving, candidate)]
    month, first = release.record.month, max(manifest.trained_as_of for manifest, _ in fitted)
    labels = release.scan("labels").filter(pl.col("month") >= first).drop_nulls("label").collect()

    results, now = [], []
    for manifest, model in fitted:
        scores = pl.concat(score_history(release, model, first, month))
        now.append(scores.filter(pl.col("month") == month))
        if labels.height:
            results.append(
                {"model": manifest.id} | summarise(scores.join(labels, on=["company_id", "month"]))
            )
    both = now[0].join(now[1], on="company_id")
    top = min(_TOP, both.height)
    return Comparison(
        simulated=release.record.simulated,
        month=month,
        rank_correlation=both.select(pl.corr("rank", "rank_right").fill_nan(None)).item(),
        shared_top=(both.filter(pl.max_horizontal("rank", "rank_right") <= top).height, top),
        unseen_months=labels["month"].unique().sort().to_list(),
        results=pl.DataFrame(results).to_pandas(),
    )


def _serve(workspace: Workspace, model_id: str, earlier_models: list[str]) -> None:
    release = open_release(workspace)
    fit_model(workspace, model_id, release.record)
    with step("Putting the model into service"):
        go_live(workspace, release, model_id, earlier_models=earlier_models)
