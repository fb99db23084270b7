"""A release's history as arrays: one sequence of universe months for each company."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from ..core.errors import SteelyardError
from ..core.months import format_month, month_number
from ..core.workspace import Workspace
from ..feature_repo.releases import Release

VALIDATION_SHARE = 0.2


@dataclass(frozen=True)
class Dataset:
    """`rows` has company_id, month, forward_return, label and excess, sorted by company and month."""

    rows: pl.DataFrame
    features: np.ndarray  # one row of float32 for each of `rows`
    is_flag: np.ndarray  # one value for each feature

    def sequences(self, through: int) -> tuple[np.ndarray, np.ndarray]:
        """Where each company's rows start, and how many there are up to this month. None is empty."""
        lengths = self.rows["company_id"].rle().struct.field("len").to_numpy().astype(np.int64)
        starts = np.cumsum(lengths) - lengths
        lengths = np.add.reduceat((self.rows["month"] <= through).to_numpy(), starts)
        return starts[lengths > 0], lengths[lengths > 0]

    def sample(self, most_rows: int, seed: int) -> "Dataset":
        """Whole companies, chosen at random, with about this many rows."""
        if self.rows.height <= most_rows:
            return self
        company = self.rows["company_id"].rle_id().to_numpy()
        kept = (np.random.default_rng(seed).random(company[-1] + 1) < most_rows / len(company))[company]
        return replace(self, rows=self.rows.filter(kept), features=self.features[kept])


@dataclass(frozen=True)
class Split:
    """Training labels end at `train_end`; no validation month starts before they are known."""

    train_end: int
    validation_start: int
    validation_end: int

    def describe(self) -> dict[str, str]:
        return {name: format_month(month) for name, month in vars(self).items()}


def load_dataset(workspace: Workspace, release: Release) -> Dataset:
    """The published features, through Feast, with their labels."""
    from ..feature_repo.feast_plugin.history import historical_features

    labels = release.scan("labels").collect()
    order = labels.select(pl.arg_sort_by("company_id", "month")).to_series()
    labels = labels[order].with_columns(number=month_number(pl.col("month")))
    features = historical_features(workspace, labels, release.record.feature_names)
    rows = labels.drop("month", "event_timestamp").rename({"number": "month"})
    is_flag = [dtype == "Int8" for view in release.record.views.values() for dtype in view.values()]
    return Dataset(with_targets(rows), features, np.array(is_flag))


def with_targets(rows: pl.DataFrame) -> pl.DataFrame:
    """Add `excess`: the return over the month's median, clipped at its 1st and 99th percentiles."""
    forward = pl.col("forward_return")
    clipped = forward.clip(forward.quantile(0.01, "linear"), forward.quantile(0.99, "linear"))
    return rows.with_columns(excess=(clipped - forward.median()).over("month"))


def split_months(data: Dataset, known_by: int, horizon: int) -> Split:
    """Validate on the last fifth of the months with known labels, leaving out the horizon before them."""
    labelled = data.rows.filter(pl.col("label").is_not_null(), pl.col("month") <= known_by - horizon)
    months = labelled["month"].unique().sort().to_list()
    validation = months[-max(1, round(VALIDATION_SHARE * len(months))) :]
    training = [month for month in months if month < validation[0] - horizon]
    if not training:
        raise SteelyardError(
            f"Too little history to train on: {len(months)} months have a label, and training, a gap of "
            f"{horizon} months and validation need about {int((horizon + 2) / (1 - VALIDATION_SHARE))}. "
            "Ingest a longer history."
        )
    return Split(training[-1], validation[0], validation[-1])
