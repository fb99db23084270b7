"""An ensemble as one ONNX graph, with its scaling and its state inside.

The graph is written node by node: torch's exporter fixes the example's length into an LSTM's output.
"""

from itertools import chain
from typing import Any

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper

from ..core.bundle import OnnxModel, Prediction
from ..core.errors import SteelyardError
from .dataset import Dataset
from .ensemble import Calibration, Ensemble
from .network import Network

TOLERANCE = 1e-5
_CHECKED_COMPANIES = 64
_OPSET, _IR_VERSION = 17, 8


def export(ensemble: Ensemble, calibration: Calibration, data: Dataset) -> bytes:
    """The graph, once it has given the same answers as torch, both in one go and from a saved state."""
    graph = _graph(ensemble, calibration).SerializeToString()
    features = _longest_histories(data, ensemble)
    expected = np.stack(calibration.apply(ensemble.outputs(features.swapaxes(0, 1)))).swapaxes(1, 2)

    model, half = OnnxModel(graph), features.shape[1] // 2
    start = model.initial_state(len(features))
    gap = np.abs(model.run(features, start)[:2] - expected).max()
    if half:
        rest = model.run(features[:, half:], model.run(features[:, :half], start).next_state)
        gap = np.maximum(gap, np.abs(rest[:2] - expected[..., half:]).max())
    if not gap <= TOLERANCE:
        raise SteelyardError(f"The ONNX model differs from torch by {gap:.1e}, so it was not registered.")
    return graph


def _longest_histories(data: Dataset, ensemble: Ensemble) -> np.ndarray:
    """As (batch, time, feature), with two of them moved into each sector that has networks of its own."""
    *_, rows = data.batches(_CHECKED_COMPANIES)
    features = data.features[data.rows["position"].to_numpy()[rows.T]]
    for turn, column in enumerate(ensemble.sectors):
        moved = features[2 * turn : 2 * turn + 2]
        moved[..., list(ensemble.sectors)] = 0
        moved[..., column] = 1
    return features


class _Builder:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def many(self, operator: str, *inputs: str | np.ndarray, outputs: int, **attributes: Any) -> list[str]:
        names = [f"{operator}_{len(self.nodes)}_{index}" for index in range(outputs)]
        self.nodes.append(helper.make_node(operator, list(map(self._name, inputs)), names, **attributes))
        return names

    def one(self, operator: str, *inputs: str | np.ndarray, **attributes: Any) -> str:
        return self.many(operator, *inputs, outputs=1, **attributes)[0]

    def _name(self, value: str | np.ndarray) -> str:
        if isinstance(value, str):
            return value
        self.constants.append(numpy_helper.from_array(value, f"constant_{len(self.constants)}"))
        return self.constants[-1].name


def _graph(ensemble: Ensemble, calibration: Calibration) -> onnx.ModelProto:
    """The state is each network's, each layer's, hidden and then cell values, side by side."""
    build, scaling = _Builder(), ensemble.scaling
    axis_0, axis_1 = np.array([0]), np.array([1])
    by_time = build.one("Transpose", "features", perm=[1, 0, 2])
    clipped = build.one("Min", build.one("Max", by_time, scaling.low), scaling.high)
    scaled = build.one("Mul", build.one("Sub", clipped, scaling.centre), scaling.gain)

    networks = chain(ensemble.pooled, *ensemble.sectors.values())
    sizes = [network.head.in_features for network in networks for _ in range(2 * len(network.layers))]
    state = build.one("Unsqueeze", "state", axis_0)
    entering, leaving = iter(build.many("Split", state, np.array(sizes), outputs=len(sizes), axis=2)), []

    def outputs_of(network: Network) -> str:
        values = scaled
        for layer in network.layers:
            inputs = (values, *_lstm_weights(layer), "", next(entering), next(entering))
            values, *state = build.many("LSTM", *inputs, outputs=3, hidden_size=layer.hidden_size)
            values = build.one("Squeeze", values, axis_1)
            leaving.extend(state)
        weight, bias = network.head.weight.numpy(force=True), network.head.bias.numpy(force=True)
        return build.one("Add", build.one("MatMul", values, weight.T), bias)

    outputs = build.one("Mean", *map(outputs_of, ensemble.pooled))
    for column, own in ensemble.sectors.items():
        inside = build.one(
            "Cast", build.one("Gather", by_time, np.array([column]), axis=2), to=TensorProto.BOOL
        )
        outputs = build.one("Where", inside, build.one("Mean", *map(outputs_of, own)), outputs)
    calibrated = build.one("Add", build.one("Mul", outputs, calibration.gain), calibration.offset)
    by_output = build.one("Transpose", calibrated, perm=[2, 1, 0])
    results = [
        build.one("Sigmoid", build.one("Gather", by_output, np.array(0))),
        build.one("Gather", by_output, np.array(1)),
        build.one("Squeeze", build.one("Concat", *leaving, axis=2), axis_0),
    ]
    build.nodes += [
        helper.make_node("Identity", [a], [b]) for a, b in zip(results, Prediction._fields, strict=True)
    ]

    def tensor(name: str, *shape: str | int) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", *shape])

    graph = helper.make_graph(
        build.nodes,
        "steelyard",
        [tensor("features", "time", len(scaling.low)), tensor("state", sum(sizes))],
        [
            tensor("probability", "time"),
            tensor("expected_excess_return", "time"),
            tensor("next_state", sum(sizes)),
        ],
        build.constants,
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", _OPSET)], ir_version=_IR_VERSION)
    onnx.checker.check_model(model, full_check=True)
    return model


def _lstm_weights(layer: torch.nn.Module) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """torch orders the gates input, forget, cell, output; ONNX input, output, forget, cell."""
    from_input, from_hidden, *biases = (
        np.concatenate([np.split(weight.numpy(force=True), 4)[gate] for gate in (0, 3, 1, 2)])
        for weight in layer.parameters()
    )
    return from_input[None], from_hidden[None], np.concatenate(biases)[None]
