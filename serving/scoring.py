"""One month's scores: features and state from the online store, and one step of the model."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from ..core.bundle import RETRAIN, Manifest, OnnxModel, load_model, model_ids, read_manifest
from ..core.errors import SteelyardError
from ..core.workspace import Workspace
from ..feature_repo.online import Snapshot
from ..feature_repo.releases import REBUILD, Release, ReleaseRecord
from .replay import initial_states, replay


def fit_model(workspace: Workspace, model_id: str, release: ReleaseRecord) -> tuple[Manifest, OnnxModel]:
    """Load a model, unless it must not score this release."""
    if model_id not in model_ids(workspace.models):
        raise SteelyardError(f"There is no model {model_id} in {workspace.models}. {RETRAIN}")
    manifest = read_manifest(workspace.models, model_id)
    if cause := _why_unfit(manifest, release):
        raise SteelyardError(f"Model {model_id} cannot score {release.month}: {cause}. {RETRAIN}")
    return manifest, load_model(workspace.models, manifest)


def score_month(snapshot: Snapshot, model: OnnxModel) -> pl.DataFrame:
    """The published month's ranking."""
    ids, features = snapshot.features()
    states = snapshot.states()
    if states is None or states["company_id"].to_list() != ids:
        raise SteelyardError(f"The online store holds no state for this month and model. {REBUILD}")
    return _ranking(model, features, states, snapshot.companies(), snapshot.head.month)


def score_history(release: Release, model: OnnxModel, first: str, last: str) -> Iterator[pl.DataFrame]:
    """The ranking of each month from `first` to `last`, from the offline store."""
    month, names = pl.col("month"), release.record.feature_names
    wanted = release.scan("features").filter(month.is_between(pl.lit(first), pl.lit(last))).collect()
    members = wanted.select(pl.col("company_id").unique().sort())
    earlier = release.scan("features").filter(
        month < first, pl.col("company_id").is_in(members.to_series().implode())
    )
    states = replay(model, earlier.select("company_id", *names).collect(), initial_states(model, members))
    companies = release.scan("companies").collect()
    for rows in wanted.partition_by("month"):
        entering = rows.select("company_id").join(states, on="company_id", maintain_order="left")
        yield _ranking(
            model, rows.select(names).cast(pl.Float32).to_numpy(), entering, companies, rows["month"][0]
        )
        states = replay(model, rows.select("company_id", *names), states)


def _ranking(
    model: OnnxModel, features: np.ndarray, states: pl.DataFrame, companies: pl.DataFrame, month: str
) -> pl.DataFrame:
    """Rank 1 has the highest probability; ties go by company_id."""
    prediction = model.run(features[:, None, :], states["state"].to_numpy())
    return (
        states.select("company_id")
        .join(companies.select("company_id", "ticker", "name"), on="company_id", maintain_order="left")
        .with_columns(
            month=pl.lit(month),
            probability=prediction.probability[:, 0],
            expected_excess_return=prediction.expected_excess_return[:, 0],
        )
        .sort("probability", descending=True, maintain_order=True)
        .with_columns(rank=pl.int_range(1, pl.len() + 1))
    )


def _why_unfit(manifest: Manifest, release: ReleaseRecord) -> str | None:
    if manifest.features != release.feature_names:
        return (
            f"its features differ from the store's ({_difference(manifest.features, release.feature_names)})"
        )
    if not release.has_horizon_of(manifest.settings):
        return "it was trained with another model.horizon_months than the published labels have"
    if manifest.simulated != release.simulated:
        return f"it was trained on {'simulated' if manifest.simulated else 'real'} data, unlike the store's"
    if manifest.trained_as_of > release.month:
        return f"it has seen returns up to {manifest.trained_as_of}"
    return None


def _difference(model: list[str], store: list[str]) -> str:
    parts = [
        f"only the {owner} has {', '.join(only[:5])}{f' and {len(only) - 5} more' if len(only) > 5 else ''}"
        for owner, own, other in (("model", model, store), ("store", store, model))
        if (only := [name for name in own if name not in other])
    ]
    return "; ".join(parts) or "their order differs"
