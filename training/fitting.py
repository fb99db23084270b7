"""Fitting one network on every step of whole sequences."""

from copy import deepcopy

import numpy as np
import polars as pl
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from .dataset import PADDING, Dataset
from .device import training_device
from .network import Hyperparameters, Network, Scaling

BATCH_COMPANIES = 16  # or more, to keep an epoch within this many steps:
MOST_STEPS = 160
EXCESS_WEIGHT = 0.02  # of the squared error, in units of the target's spread, beside the rank's loss
RIDGE_ROWS = 1000  # over the labelled rows, it weighs half the sum of the squared input weights
GATE_SPEED = 15  # times the learning rate, for the biases that set how long a unit remembers
AVERAGING = 3  # the weights after step t count in the average as t ** (AVERAGING - 1)


class Fit:
    """A network in training. `network`, the average of its weights so far, is the one to use.

    From `start`, it is drawn back to that network's input weights; otherwise to zero. The seed decides
    every step. Between epochs it rests on the CPU, so that any process can take it up.
    """

    def __init__(
        self, scaling: Scaling, size: Hyperparameters, seed: int, start: Network | None = None
    ) -> None:
        self.scaling, self._size, self._steps = scaling, size, 0
        self._random = np.random.default_rng(seed)
        self._moving = deepcopy(start) if start else Network(len(scaling.low), size, self._random)
        self.network = deepcopy(self._moving)
        self._anchor = self.network.input_weights.detach() * (start is not None)

        self._weights: list[Tensor] = list(self._moving.parameters())  # the input weights come first
        self._averages: list[Tensor] = list(self.network.parameters())
        weights = dict(self._moving.named_parameters())
        self._gates = [weights.pop(name) for name in list(weights) if "bias_hh" in name]
        groups = [
            {"params": list(weights.values()), "lr": size.learning_rate, "weight_decay": size.weight_decay},
            {"params": self._gates, "lr": size.learning_rate * GATE_SPEED, "weight_decay": 0},
        ]
        self._optimizer = torch.optim.AdamW(groups, fused=True)

    def train_epoch(self, data: Dataset) -> None:
        """One pass over all of the data's rows, learning from those with a label."""
        excess, labelled = pl.col("excess"), pl.col("label").is_not_null()
        unit = excess.filter(labelled).std(ddof=0).clip(1e-9)
        targets = data.rows.select("percentile", excess / unit, labelled).fill_null(0).to_numpy(order="c")
        targets, positions = targets.astype(np.float32, copy=False), data.rows["position"].to_numpy()
        batches, count = list(data.batches(batch_companies(data), self._random)), data.rows["label"].count()

        device = training_device()
        self._move_to(device)
        for rows in batches:
            wanted = targets[rows]
            wanted[..., 2] *= (rows != PADDING) * (len(batches) / count)  # every row weighs the same
            features = self.scaling.apply(data.features.take(positions[rows], axis=0))
            self._step(torch.from_numpy(features).to(device), torch.from_numpy(wanted).to(device), count)
        self._move_to(torch.device("cpu"))

    def _step(self, features: Tensor, targets: Tensor, labelled_rows: int) -> None:
        rank, excess = self._moving(features, self._random).unbind(-1)
        percentile, true_excess, weight = targets.unbind(-1)
        loss = binary_cross_entropy_with_logits(rank, percentile, weight, reduction="sum")
        (loss + EXCESS_WEIGHT * (weight * (excess - true_excess).square()).sum()).backward()

        with torch.no_grad():
            inputs = self._weights[0]
            distance, ridge = inputs - self._anchor, RIDGE_ROWS / labelled_rows
            _gradient(inputs).add_(distance, alpha=ridge).add_(
                distance.sign(), alpha=self._size.input_penalty
            )
            for bias in self._gates:
                _gradient(bias)[len(bias) // 2 :].zero_()  # of the four gates, only input and forget
            self._optimizer.step()
            torch._foreach_lerp_(self._averages, self._weights, AVERAGING / (self._steps + AVERAGING))
        for weights in self._weights:
            weights.grad = None
        self._steps += 1

    def _move_to(self, device: torch.device) -> None:
        if self._anchor.device.type != device.type:
            self._anchor = self._anchor.to(device)
            self._moving.to(device)
            self.network.to(device)
            self._optimizer.load_state_dict(self._optimizer.state_dict())  # moves its state to the weights


def batch_companies(data: Dataset) -> int:
    return max(BATCH_COMPANIES, data.rows["company_id"].rle().len() // MOST_STEPS)


def _gradient(weight: Tensor) -> Tensor:
    assert weight.grad is not None
    return weight.grad
