"""A release's history as arrays: one sequence of universe months for each company."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from ..core.errors import SteelyardError
from ..core.files import fingerprint
from ..core.months import format_month, month_number
from ..core.workspace import Workspace
from ..feature_repo.releases import Release, ReleaseRecord

VALIDATION_SHARE = 0.2
PADDING = -1


@dataclass(frozen=True, eq=False)
class Dataset:
    """`rows` is sorted by company_id and month. Each row's `position` is its place in `features`.

    A part of a dataset has fewer rows and shares the same array.
    """

    rows: pl.DataFrame
    features: np.ndarray
    release: ReleaseRecord

    @property
    def is_flag(self) -> np.ndarray:
        return np.array([dtype == "Int8" for view in self.release.views.values() for dtype in view.values()])

    @property
    def last_month(self) -> int:
        return self.rows.select(pl.col("month").max()).item()

    @property
    def labelled(self) -> "Dataset":
        return self.where(pl.col("label").is_not_null())

    def where(self, kept: pl.Expr | np.ndarray) -> "Dataset":
        return replace(self, rows=self.rows.filter(kept))

    def through(self, month: int) -> "Dataset":
        return self.where(pl.col("month") <= month)

    def feature(self, name: str) -> np.ndarray:
        return self.features[self.rows["position"].to_numpy(), self.release.feature_names.index(name)]

    def known_by(self, month: int) -> "Dataset":
        """The rows and outcomes that this month's last close had, with the targets made from those alone.

        `percentile` is the return's rank in its month. `excess` is the return over the month's median,
        clipped at the month's 1st and 99th percentiles.
        """
        forward = pl.col("forward_return")
        clipped = forward.clip(forward.quantile(0.01, "linear"), forward.quantile(0.99, "linear"))
        rows = self.through(month).rows.select(
            "company_id", "month", "position", pl.when(pl.col("known_from") <= month).then(forward)
        )
        targets = {
            "label": (forward > forward.median()).cast(pl.Int8),
            "percentile": ((forward.rank() - 0.5) / forward.count()).cast(pl.Float32),
            "excess": (clipped - forward.median()).cast(pl.Float32),
        }
        return replace(self, rows=rows.with_columns(**{k: v.over("month") for k, v in targets.items()}))

    def labelled_only(self, kept: np.ndarray) -> "Dataset":
        """The whole histories of the companies with such a row, in which only those rows have a label."""
        rows = self.rows.with_columns(label=pl.when(pl.Series(kept)).then("label"))
        return replace(self, rows=rows.filter(pl.col("label").is_not_null().any().over("company_id")))

    def sample(self, most_rows: int) -> "Dataset":
        """Whole companies, chosen at random but always the same ones, with about this many rows."""
        if self.rows.height <= most_rows:
            return self
        company = self.rows["company_id"].rle_id().to_numpy()
        return self.where(
            (np.random.default_rng(0).random(company[-1] + 1) < most_rows / len(company))[company]
        )

    def batches(self, companies: int, random: np.random.Generator | None = None) -> Iterator[np.ndarray]:
        """Row numbers as (time, company), for companies of about one length. `PADDING` follows the rows."""
        lengths = self.rows["company_id"].rle().struct.field("len").to_numpy().astype(np.int64)
        starts = np.cumsum(lengths) - lengths
        jitter = random.uniform(0.9, 1.1, len(lengths)) if random else 1
        groups = np.array_split(np.argsort(lengths * jitter, kind="stable"), -(-len(lengths) // companies))
        for index in random.permutation(len(groups)) if random else range(len(groups)):
            group = groups[index]
            step = np.arange(lengths[group].max())[:, None]
            yield np.where(step < lengths[group], starts[group] + step, PADDING)

    def fingerprint(self) -> str:
        """Of the features up to the rows' last month, and of their outcomes."""
        features = self.release.history_through(format_month(self.last_month))
        return fingerprint(features, self.rows.select("forward_return"))


@dataclass(frozen=True)
class Split:
    """Training labels end at `train_end`; no validation month starts before they are known."""

    train_end: int
    validation_start: int
    validation_end: int

    @property
    def validation(self) -> pl.Expr:
        in_range = pl.col("month").is_between(self.validation_start, self.validation_end)
        return in_range & pl.col("label").is_not_null()

    def describe(self) -> dict[str, str]:
        return {name: format_month(month) for name, month in vars(self).items()}


def load_dataset(workspace: Workspace, release: Release) -> Dataset:
    """The published features, through Feast, with all the columns of the release's labels."""
    from ..feature_repo.feast_plugin.history import historical_features

    labels = release.scan("labels").collect()
    order = labels.select(pl.arg_sort_by("company_id", maintain_order=True)).to_series()
    labels = labels[order].with_columns(number=month_number(pl.col("month")))
    features = historical_features(workspace, labels, release.record.feature_names)
    rows = labels.drop("month", "event_timestamp").rename({"number": "month"}).with_row_index("position")
    return Dataset(rows, features, release.record)


def split_months(data: Dataset, horizon: int) -> Split:
    """Validate on the last fifth of the months with labels, leaving out the horizon before them."""
    months = data.labelled.rows["month"].unique().sort().to_list()
    validation = months[-max(1, round(VALIDATION_SHARE * len(months))) :]
    training = [month for month in months if month < validation[0] - horizon]
    if not training:
        raise SteelyardError(
            f"Too little history to train on: {len(months)} months have a label, and training, a gap of "
            f"{horizon} months and validation need about {months_needed(horizon)}. Ingest a longer history."
        )
    return Split(training[-1], validation[0], validation[-1])


def months_needed(horizon: int) -> int:
    """This many labelled months can always be split."""
    return int((horizon + 2) / (1 - VALIDATION_SHARE))
