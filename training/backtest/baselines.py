"""What the LSTM has to beat. The learned baselines get its rows, its scaling and its validation months."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import polars as pl
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from threadpoolctl import threadpool_limits

from ..dataset import Dataset, split_months
from ..network import Scaling

MOST_VALUES = 40_000_000  # rows times features; a larger history is thinned evenly
PENALTIES = (10, 1, 0.1, 0.01, 0.001)  # logistic regression's L2 penalty on its mean loss
LEAST_TREES, MOST_TREES = 20, 200

Classifier: TypeAlias = LogisticRegression | HistGradientBoostingClassifier


@dataclass(frozen=True)
class _Sample:
    features: np.ndarray
    labels: np.ndarray

    @staticmethod
    def of(data: Dataset, scaling: Scaling) -> "_Sample":
        rows = data.labelled.rows
        rows = rows.gather_every(rows.height * data.features.shape[1] // MOST_VALUES + 1)
        return _Sample(_scaled(data, rows, scaling), rows["label"].to_numpy())

    def loss(self, probabilities: np.ndarray) -> float:
        return log_loss(self.labels, probabilities[:, 1], labels=[0, 1])


def learned_score(history: Dataset, model: str, month: int, horizon: int) -> np.ndarray:
    """The probability for each row from `month` on, from a model that knows what `month` knew."""
    threadpool_limits(1)
    data, tested = history.known_by(month), history.where(pl.col("month") >= month)
    split = split_months(data, horizon)
    early, scaling = Scaling.of(data.through(split.train_end)), Scaling.of(data)
    training = _Sample.of(data.through(split.train_end), early)
    if training.labels.min() == training.labels.max():  # a universe of one company
        return np.full(tested.rows.height, 0.5, np.float32)
    chosen = _TUNERS[model](training, _Sample.of(data.where(split.validation), early))
    fitted = chosen(_Sample.of(data, scaling))
    return fitted.predict_proba(_scaled(history, tested.rows, scaling))[:, 1].astype(np.float32)


def factor_scores(data: Dataset) -> pl.DataFrame:
    """Each factor as a percentile of its month. A company without a volatility stands in the middle."""
    factors = data.rows.select(
        "month",
        value=data.feature("book_to_market_rank"),
        momentum=data.feature("momentum_9m"),
        low_volatility=-pl.col("volatility"),
    )
    factor = pl.exclude("month")
    return factors.select(
        ((factor.rank() - 0.5) / factor.count()).over("month").fill_null(0.5).cast(pl.Float32)
    )


def _scaled(data: Dataset, rows: pl.DataFrame, scaling: Scaling) -> np.ndarray:
    return scaling.apply(data.features[rows["position"].to_numpy()]).astype(np.float64)


def _tuned_logistic(training: _Sample, validation: _Sample) -> Callable[[_Sample], Classifier]:
    def fit(sample: _Sample, penalty: float) -> Classifier:
        model = LogisticRegression(C=1 / (penalty * len(sample.labels)), max_iter=1000)
        return model.fit(sample.features, sample.labels)

    best = min(
        PENALTIES, key=lambda one: validation.loss(fit(training, one).predict_proba(validation.features))
    )
    return lambda sample: fit(sample, best)


def _tuned_trees(training: _Sample, validation: _Sample) -> Callable[[_Sample], Classifier]:
    def fit(sample: _Sample, trees: int) -> Classifier:
        # A company's neighbouring rows are near copies, so a leaf needs many.
        model = HistGradientBoostingClassifier(
            learning_rate=0.03,
            max_iter=trees,
            max_depth=4,
            min_samples_leaf=max(20, len(sample.labels) // 100),
            max_features=0.3,
            max_bins=63,
            early_stopping=False,
            random_state=0,
        )
        return model.fit(sample.features, sample.labels)

    losses = list(map(validation.loss, fit(training, MOST_TREES).staged_predict_proba(validation.features)))
    return lambda sample: fit(sample, LEAST_TREES + int(np.argmin(losses[LEAST_TREES - 1 :])))


_TUNERS = {"logistic": _tuned_logistic, "boosted_trees": _tuned_trees}
