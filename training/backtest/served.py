"""What an exported model says of a test year, and which of its inputs it needs for that."""

from dataclasses import replace

import numpy as np
import polars as pl

from ...core.bundle import OnnxModel
from ...feature_repo.releases import Schema
from ..dataset import Dataset
from ..ensemble import for_each_row
from ..metrics import monthly_ic

MEMORY_MONTHS = 36  # of history before the test year, when measuring importance
IMPORTANCE_VALUES = 24_000 * 88  # rows times features; beyond that, a sample of the companies is used


def served_scores(history: Dataset, graph: bytes, month: int) -> pl.DataFrame:
    """`lstm` and `expected_excess_return` for each row from `month` on, after its whole history."""
    data = _tested_companies(history, month)
    outputs = _run(OnnxModel(graph, threads=1), data)
    scores = data.rows.select("month", lstm=outputs[:, 0], expected_excess_return=outputs[:, 1])
    return scores.filter(pl.col("month") >= month).drop("month")


def importance(history: Dataset, graph: bytes, month: int) -> pl.DataFrame:
    """Each month's `rank_ic_lost` when every company has the month's median of a feature or a view."""
    model, names = OnnxModel(graph, threads=1), history.release.feature_names
    data = _tested_companies(history.where(pl.col("month") >= month - MEMORY_MONTHS), month)
    data = data.sample(IMPORTANCE_VALUES // len(names))
    features = history.features[data.rows["position"].to_numpy()]
    data = replace(data, rows=data.rows.drop("position").with_row_index("position"), features=features)
    by_month = data.rows.select("month").hstack(pl.DataFrame(features, [f"_{name}" for name in names]))
    medians = by_month.select(pl.exclude("month").quantile(0.5, "lower").over("month")).to_numpy()

    def ic_without(columns: list[int]) -> pl.DataFrame:
        blinded = features.copy()
        blinded[:, columns] = medians[:, columns]
        rows = data.rows.with_columns(score=_run(model, replace(data, features=blinded))[:, 0])
        return monthly_ic(rows.filter(pl.col("month") >= month).drop_nulls("label"), "score")

    whole = ic_without([])
    return pl.concat(
        whole.join(
            ic_without(list(map(names.index, group))), on="month", how="left", maintain_order="left"
        ).select(
            "month",
            kind=pl.lit(kind),
            name=pl.lit(name),
            rank_ic_lost=pl.col("rank_ic") - pl.col("rank_ic_right").fill_null(0),
        )
        for (kind, name), group in _groups(history.release.views).items()
    )


def _groups(views: Schema) -> dict[tuple[str, str], list[str]]:
    """Each view, and each feature together with its missing flag and, for a category, its indicators."""
    names = [name for view in views.values() for name in view]
    types = {name: dtype for view in views.values() for name, dtype in view.items()}
    measured = [name.removesuffix("_missing") for name in names if name.endswith("_missing")]
    groups = {("view", name): list(view) for name, view in views.items()}
    for name in names:
        owners = [one for one in measured if types[name] == "Int8" and name.startswith(f"{one}_")]
        groups.setdefault(("feature", max(owners, key=len, default=name)), []).append(name)
    return groups


def _tested_companies(history: Dataset, month: int) -> Dataset:
    return history.where(pl.col("month").max().over("company_id") >= month)


def _run(model: OnnxModel, data: Dataset) -> np.ndarray:
    def both_outputs(features: np.ndarray) -> np.ndarray:
        by_company = np.ascontiguousarray(features.swapaxes(0, 1))
        return np.stack(model.run(by_company, model.initial_state(len(by_company)))[:2]).T

    return for_each_row(data, both_outputs)
