"""The LSTM, and the scaling of its inputs."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from .dataset import Dataset

_SCALING_ROWS = 50_000
_FIRST_INPUT_WEIGHTS = 0.02  # of the usual size, so that a network starts with no opinion of any feature


@dataclass(frozen=True)
class Hyperparameters:
    hidden_size: int = 32
    layers: int = 1
    dropout: float = 0.1
    learning_rate: float = 0.001
    weight_decay: float = 0.1
    input_penalty: float = 0.0004  # on the sum of the input weights' absolute values


@dataclass(frozen=True)
class Scaling:
    """A feature becomes `(clip(value, low, high) - centre) * gain`."""

    low: np.ndarray
    high: np.ndarray
    centre: np.ndarray
    gain: np.ndarray

    @staticmethod
    def of(data: Dataset) -> "Scaling":
        """Fitted on the labelled rows alone: clip the outer 0.5% and standardise. Flags are only centred."""
        positions = data.labelled.rows["position"].to_numpy()
        sample = data.features[positions[:: len(positions) // _SCALING_ROWS + 1]]
        low, high = np.quantile(sample, [0.005, 0.995], axis=0).astype(np.float32)
        sample = sample.clip(low, high)
        spread = np.where(data.is_flag | (low == high), 1, sample.std(axis=0, dtype=np.float64))
        centre = sample.mean(axis=0, dtype=np.float64)
        return Scaling(low, high, centre.astype(np.float32), (1 / spread).astype(np.float32))

    def apply(self, features: np.ndarray) -> np.ndarray:
        scaled = np.maximum(features, self.low)
        np.minimum(scaled, self.high, out=scaled)
        scaled -= self.centre
        scaled *= self.gain
        return scaled


class Network(nn.Module):
    """All randomness comes from a NumPy generator, so that fits side by side do not disturb each other."""

    def __init__(self, inputs: int, size: Hyperparameters, random: np.random.Generator) -> None:
        super().__init__()
        hidden, self.dropout = size.hidden_size, size.dropout
        self.layers = nn.ModuleList(
            nn.LSTM(width, hidden) for width in [inputs] + [hidden] * (size.layers - 1)
        )
        self.head = nn.Linear(hidden, 2)
        for name, weight in self.named_parameters():
            start = np.zeros(weight.shape)
            if name == "head.weight":
                start[0] = (-1) ** np.arange(hidden) / np.sqrt(hidden)  # every unit has a say from the start
            elif "weight" in name:
                start = random.uniform(-1, 1, weight.shape) / np.sqrt(weight.shape[1])
                start *= _FIRST_INPUT_WEIGHTS if weight is self.input_weights else 1
            elif "bias_ih" in name:
                start[hidden : 2 * hidden] = 1  # the forget gate starts open
            weight.data = torch.tensor(start, dtype=torch.float32)

    @property
    def input_weights(self) -> nn.Parameter:
        return self.get_parameter("layers.0.weight_ih_l0")

    def forward(self, values: Tensor, random: np.random.Generator | None = None) -> Tensor:
        """From scaled (time, batch, feature) to two outputs: rank, and excess. `random` turns dropout on."""
        for layer in self.layers:
            values, _ = layer(values)
            if random is not None and self.dropout:
                kept = random.random(values.shape[1:]) >= self.dropout  # one mask for a whole sequence
                values = values * values.new_tensor(kept / (1 - self.dropout))
        return self.head(values)
