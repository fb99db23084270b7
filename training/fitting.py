"""Fitting one network on every step of whole sequences."""

from collections.abc import Iterator

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from .dataset import Dataset
from .network import Hyperparameters, Network, Scaling

BATCH_COMPANIES = 32
EXCESS_WEIGHT = 0.1  # of the squared error, in units of the target's spread, beside the log loss
_PADDING = -1


class Fit:
    """A network in training on the labels up to `train_end`. The seed decides every step."""

    def __init__(self, data: Dataset, train_end: int, size: Hyperparameters, seed: int) -> None:
        self.train_end, self.epochs = train_end, 0
        self._random = np.random.default_rng(seed)
        rows = np.flatnonzero(_supervised(data, train_end))
        scaling = Scaling.of(data.features, rows, data.is_flag, data.rows["excess"].to_numpy())
        self.network = Network(scaling, size, self._random)
        self._optimizer = torch.optim.AdamW(
            self.network.parameters(), size.learning_rate, weight_decay=size.weight_decay, fused=True
        )

    def train_epoch(self, data: Dataset) -> None:
        supervised = _supervised(data, self.train_end)
        targets = data.rows.select("label", "excess").fill_null(0).to_numpy().astype(np.float32)
        batches = list(_batches(*data.sequences(self.train_end), self._random))
        rows_in_a_batch = supervised.sum() / len(batches)  # one divisor, so that every row weighs the same
        for rows in batches:
            logit, excess = self.network(torch.from_numpy(data.features[rows]), self._random)
            label, true_excess = torch.from_numpy(targets[rows]).unbind(-1)
            error = (excess - true_excess) / self.network.scaling.excess_unit
            losses = (
                binary_cross_entropy_with_logits(logit, label, reduction="none") + EXCESS_WEIGHT * error**2
            )
            counted = torch.from_numpy(supervised[rows] & (rows != _PADDING))
            self._optimizer.zero_grad()
            ((losses * counted).sum() / rows_in_a_batch).backward()
            torch.nn.utils.clip_grad_norm_(self.network.parameters(), 1.0)
            self._optimizer.step()
        self.epochs += 1

    @torch.no_grad()
    def predict(self, data: Dataset, through: int) -> np.ndarray:
        """The probability for each row up to this month; NaN for later rows."""
        probability = np.full(data.rows.height + 1, np.nan, np.float32)  # the last cell takes the padding
        for rows in _batches(*data.sequences(through)):
            probability[rows] = self.network(torch.from_numpy(data.features[rows]))[0].sigmoid().numpy()
        return probability[:-1]


def _supervised(data: Dataset, train_end: int) -> np.ndarray:
    return ((data.rows["month"] <= train_end) & data.rows["label"].is_not_null()).to_numpy()


def _batches(
    starts: np.ndarray, lengths: np.ndarray, random: np.random.Generator | None = None
) -> Iterator[np.ndarray]:
    """Row numbers as (time, company), for companies of about one length. Padding follows the real rows."""
    jitter = random.uniform(0.9, 1.1, len(lengths)) if random else 1
    groups = np.array_split(np.argsort(lengths * jitter, kind="stable"), -(-len(lengths) // BATCH_COMPANIES))
    for index in random.permutation(len(groups)) if random else range(len(groups)):
        group = groups[index]
        step = np.arange(lengths[group].max())[:, None]
        yield np.where(step < lengths[group], starts[group] + step, _PADDING)
