"""An explanation. Its score needs the online store, its drivers the model, and its trails the tables."""

from dataclasses import fields, replace

import numpy as np
import polars as pl

from ...core.bundle import OnnxModel, load_model, read_manifest
from ...core.errors import SteelyardError
from ...core.months import format_month, parse_month
from ...core.workspace import Workspace
from ..directory import NotServedError
from ..lookups import Lookups
from .parts import Driver, Explanation, Score
from .shapley import ORDERS, feature_groups, last_probability, shapley_values
from .trails import trails

_MONTHS = 13  # at most, of the company's features


def explain(lookups: Lookups, workspace: Workspace, asked: str) -> Explanation:
    head = lookups.head
    ranking = lookups.ranking() if head.scores else None
    match = lookups.directory.match(asked, head.month, ranking.positions if ranking else ())
    if match.company is None:
        raise NotServedError(match, head.month, head.simulated)
    found = Explanation(
        *match.company[:4], head.month, head.release, head.simulated, match.status, match.detail
    )
    if ranking is None:
        return found
    history = lookups.score_history(found.company_id).select(field.name for field in fields(Score))
    found.history = [Score(*row) for row in history.iter_rows()]
    if match.status != "ok":
        return found

    found.score, found.previous = [None, *found.history][-1:-3:-1]
    if not ranking.current:
        found.notes.append(
            f"This score is for {ranking.month}, from release {ranking.release} and model {ranking.model}. "
            f"Release {head.release} and model {head.model} have not been scored together yet, "
            "so no drivers are shown. Run `steelyard score`."
        )
    elif model := _model(workspace, ranking.model, found.notes):
        _add_drivers(found, lookups, model)
        by_feature = trails(workspace, found)
        found.drivers = [replace(driver, trail=by_feature.get(driver.feature)) for driver in found.drivers]
    return found


def _model(workspace: Workspace, model_id: str, notes: list[str]) -> OnnxModel | None:
    try:
        return load_model(workspace.models, read_manifest(workspace.models, model_id))
    except SteelyardError:
        notes.append(f"No drivers are shown, as models/{model_id} is missing or damaged in this workspace.")
        return None


def _add_drivers(found: Explanation, lookups: Lookups, model: OnnxModel) -> None:
    snapshot, names = lookups.snapshot, lookups.head.feature_names
    rows = {month: snapshot.features(month, [found.company_id])[1] for month in sorted(lookups.head.features)}
    recent = np.concatenate([*rows.values()][-_MONTHS:])
    now, before = recent[-1:], rows.get(format_month(parse_month(found.month) - 1), recent[:0])
    typical = np.quantile(snapshot.features()[1], 0.5, axis=0, method="lower")
    groups = feature_groups(names)

    # The stored state cannot be taken apart, so the recent months are read afresh and the rest is one term.
    fresh, baseline = model.initial_state(1), np.broadcast_to(typical, recent.shape)
    effects = shapley_values(model, fresh, baseline, recent, [*groups.values()])
    moves = None
    if len(before) and (states := snapshot.states()) is not None:
        state = states.filter(pl.col("company_id") == found.company_id)["state"].to_numpy()
        moves = shapley_values(model, state, before, now, [*groups.values()])

    def value(row: np.ndarray, feature: str) -> float | str:
        if feature in names:
            return float(row[names.index(feature)])
        hot = (names[column] for column in groups[feature] if row[column])
        return next((name for name in hot if name != f"{feature}_missing"), "none")

    found.drivers = [
        Driver(
            feature=feature,
            value=value(now[0], feature),
            typical=float(typical[names.index(feature)]) if feature in names else None,
            previous=value(before[0], feature) if len(before) else None,
            missing=f"{feature}_missing" in names and bool(value(now[0], f"{feature}_missing")),
            effect=float(effects[group]),
            change_effect=None if moves is None else float(moves[group]),
        )
        for group, feature in enumerate(groups)
    ]
    found.drivers.sort(key=lambda driver: -abs(driver.effect))
    start = float(last_probability(model, fresh, np.array([baseline]))[0])
    found.typical_probability = start
    found.older_history = found.history[-1].probability - start - float(effects.sum())
    found.method = (
        f"Shapley values, sampled over {ORDERS} orders. A feature's effect is its share of the gap in "
        f"probability between this company's last {len(recent)} months and a typical company, which has "
        f"each feature at its {found.month} median; the value shown is the latest. "
        "Effects describe the model, not the business."
    )
