"""Networks averaged into one opinion, and its calibration into a probability and a return."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import polars as pl
import torch
from scipy.special import expit

from .dataset import Dataset, Split
from .network import Network, Scaling

# What is believed of a score before its validation months are seen, and how many years that is worth.
PRIOR_CORRELATION, PRIOR_YEARS = 0.05, 2
YEARLY_NOISE = 0.1  # the standard deviation of one year's correlation
LEAST_CORRELATION = 0.01  # a ranking is never turned round or flattened
_BATCH_COMPANIES = 64
_HALF_NORMAL_MEAN = np.sqrt(2 / np.pi)  # a normal value's correlation with its own sign


@dataclass(frozen=True)
class Ensemble:
    scaling: Scaling
    pooled: list[Network]
    sectors: dict[int, list[Network]] = field(default_factory=dict)  # by the feature that marks the sector

    @torch.no_grad()
    def outputs(self, features: np.ndarray) -> np.ndarray:
        """From (time, batch, feature) to the mean outputs of each row's own networks: (time, batch, 2)."""
        scaled = torch.from_numpy(self.scaling.apply(features))
        outputs = np.mean([network(scaled).numpy() for network in self.pooled], axis=0)
        for column, networks in self.sectors.items():
            inside = features[..., column] == 1
            if (some := inside.any(axis=0)).any():
                own = np.mean([network(scaled[:, some]).numpy() for network in networks], axis=0)
                outputs[inside] = own[inside[:, some]]
        return outputs


@dataclass(frozen=True)
class Calibration:
    """`outputs * gain + offset` is the log odds of the label, and the expected excess return."""

    gain: np.ndarray
    offset: np.ndarray

    def apply(self, outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        values = outputs * self.gain + self.offset
        return expit(values[..., 0]), values[..., 1]


def for_each_row(data: Dataset, model: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Run whole histories through a model from (time, batch, feature) to (time, batch, 2)."""
    outputs = np.empty((data.rows.height + 1, 2), np.float32)  # the last row takes the padding
    positions = data.rows["position"].to_numpy()
    for rows in data.batches(_BATCH_COMPANIES):
        outputs[rows] = model(data.features.take(positions[rows], axis=0))
    return outputs[:-1]


def outputs_in(data: Dataset, ensemble: Ensemble, wanted: pl.Expr) -> pl.DataFrame:
    """The wanted rows, with the ensemble's `rank_output` and `excess_output`."""
    needed = data.where(wanted.cum_sum(reverse=True).over("company_id") > 0)
    outputs = for_each_row(needed, ensemble.outputs)
    return needed.rows.with_columns(rank_output=outputs[:, 0], excess_output=outputs[:, 1]).filter(wanted)


def calibrate(validated: pl.DataFrame, split: Split, latest: pl.DataFrame, excess: pl.Series) -> Calibration:
    """Standardise the outputs over the `latest` rows, then give them the spread that validation earned.

    So the average company has even odds and the average of `excess`, whatever the level of the outputs.
    """
    years = (split.validation_end - split.validation_start + 1) / 12
    with_label = _trusted(_correlation(validated, "rank_output", "label") / _HALF_NORMAL_MEAN, years)
    with_excess = _trusted(_correlation(validated, "excess_output", "excess"), years)
    returns = excess.drop_nulls().to_numpy().astype(np.float64)
    # For jointly normal score and return, the log odds are close to a line of this slope.
    spreads = 2 * _HALF_NORMAL_MEAN * with_label / np.sqrt(1 - with_label**2), with_excess * returns.std()

    outputs = latest.select("rank_output", "excess_output").to_numpy().astype(np.float64)
    gain = spreads / outputs.std(axis=0).clip(1e-3)
    offset = (0, returns.mean()) - gain * outputs.mean(axis=0)
    return Calibration(gain.astype(np.float32), offset.astype(np.float32))


def _correlation(rows: pl.DataFrame, output: str, outcome: str) -> float:
    """Within months, over all of them."""
    values = (pl.col(name).cast(pl.Float64) for name in (output, outcome))
    return rows.select(pl.corr(*(v - v.mean().over("month") for v in values)).fill_nan(0)).item() or 0.0


def _trusted(correlation: float, years: float) -> float:
    """Shrunk toward the prior, but by no more than its standard error: strong evidence prevails."""
    error = YEARLY_NOISE / np.sqrt(years)
    pull = (PRIOR_CORRELATION - correlation) * PRIOR_YEARS / (PRIOR_YEARS + years)
    return float(np.clip(correlation + np.clip(pull, -error, error), LEAST_CORRELATION, 0.95))
