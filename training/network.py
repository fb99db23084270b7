"""The LSTM, with its input scaling inside."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

_SCALING_ROWS = 100_000


@dataclass(frozen=True)
class Hyperparameters:
    hidden_size: int = 32
    layers: int = 1
    dropout: float = 0.1
    learning_rate: float = 0.003
    weight_decay: float = 0.1


@dataclass(frozen=True)
class Scaling:
    """A feature becomes `(clip(value, low, high) - centre) * gain`; returns count in `excess_unit`."""

    low: np.ndarray
    high: np.ndarray
    centre: np.ndarray
    gain: np.ndarray
    excess_unit: float

    @staticmethod
    def of(features: np.ndarray, rows: np.ndarray, is_flag: np.ndarray, excess: np.ndarray) -> "Scaling":
        """Fitted on `rows` alone: clip the outer 0.5% and standardise. Flags are only centred."""
        sample = features[rows[:: len(rows) // _SCALING_ROWS + 1]]
        low, high = np.quantile(sample, [0.005, 0.995], axis=0).astype(np.float32)
        sample = sample.clip(low, high).astype(np.float64)
        spread = np.where(is_flag | (low == high), 1, sample.std(axis=0))
        centre, gain = sample.mean(axis=0).astype(np.float32), (1 / spread).astype(np.float32)
        return Scaling(low, high, centre, gain, float(excess[rows].std()) or 1.0)


class Network(nn.Module):
    """All randomness comes from a NumPy generator, so that fits side by side do not disturb each other."""

    def __init__(self, scaling: Scaling, size: Hyperparameters, random: np.random.Generator) -> None:
        super().__init__()
        self.scaling, self.dropout = scaling, size.dropout
        self.bounds = nn.Buffer(
            torch.tensor(np.stack([scaling.low, scaling.high, scaling.centre, scaling.gain]))
        )
        inputs = [len(scaling.low)] + [size.hidden_size] * (size.layers - 1)
        self.layers = nn.ModuleList(nn.LSTM(width, size.hidden_size) for width in inputs)
        self.head = nn.Linear(size.hidden_size, 2)
        for name, weight in self.named_parameters():
            start = np.zeros(weight.shape)
            if "weight" in name:
                start = random.uniform(-1, 1, weight.shape) / np.sqrt(weight.shape[1])
            elif "bias_ih" in name:
                start[size.hidden_size : 2 * size.hidden_size] = 1  # the forget gate starts open
            weight.data = torch.tensor(start, dtype=torch.float32)

    def forward(self, features: Tensor, random: np.random.Generator | None = None) -> tuple[Tensor, Tensor]:
        """From (time, batch, feature) to the logit and the excess return. `random` turns dropout on."""
        low, high, centre, gain = self.bounds
        values = features.clamp(low, high).sub_(centre).mul_(gain)
        for layer in self.layers:
            values, _ = layer(values)
            if random is not None and self.dropout:
                kept = random.random(values.shape[1:]) >= self.dropout  # one mask for a whole sequence
                values = values * values.new_tensor(kept / (1 - self.dropout))
        outputs = self.head(values)
        return outputs[..., 0], outputs[..., 1] * self.scaling.excess_unit
