"""An ensemble as one ONNX graph, with its scaling and its state inside.

The graph is written node by node: torch's exporter fixes the example's length into an LSTM's output.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper

from ..core.bundle import OnnxModel, Prediction
from ..core.errors import SteelyardError
from .dataset import Dataset
from .network import Network

TOLERANCE = 1e-5
_OPSET, _IR_VERSION = 17, 8


def export(networks: Sequence[Network], data: Dataset) -> bytes:
    """The graph, once it has given the same answers as torch on some of the data's longest histories."""
    graph = _graph(networks).SerializeToString()
    starts, lengths = data.sequences(through=2**31 - 1)
    longest = np.argsort(lengths)[-32:]
    features = data.features[starts[longest, None] + np.arange(lengths[longest].min())]
    with torch.no_grad():
        outputs = [network(torch.from_numpy(features).transpose(0, 1)) for network in networks]
    expected = np.mean([(logit.sigmoid().T.numpy(), excess.T.numpy()) for logit, excess in outputs], axis=0)

    model, half = OnnxModel(graph), features.shape[1] // 2
    start = model.initial_state(len(features))
    gap = np.abs(model.run(features, start)[:2] - expected).max()
    if half:
        rest = model.run(features[:, half:], model.run(features[:, :half], start).next_state)
        gap = np.maximum(gap, np.abs(rest[:2] - expected[..., half:]).max())
    if not gap <= TOLERANCE:
        raise SteelyardError(f"The ONNX model differs from torch by {gap:.1e}, so it was not registered.")
    return graph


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


def _graph(networks: Sequence[Network]) -> onnx.ModelProto:
    """The state is each network's, each layer's, hidden and then cell values, side by side."""
    build, scaling = _Builder(), networks[0].scaling
    axis_0, axis_1 = np.array([0]), np.array([1])
    clipped = build.one("Min", build.one("Max", "features", scaling.low), scaling.high)
    scaled = build.one("Mul", build.one("Sub", clipped, scaling.centre), scaling.gain)
    by_time = build.one("Transpose", scaled, perm=[1, 0, 2])

    size, parts = networks[0].head.in_features, 2 * sum(len(network.layers) for network in networks)
    entering = iter(build.many("Split", build.one("Unsqueeze", "state", axis_0), outputs=parts, axis=2))
    probabilities, excesses, leaving = [], [], []
    for network in networks:
        values = by_time
        for layer in network.layers:
            inputs = (values, *_lstm_weights(layer), "", next(entering), next(entering))
            values, *state = build.many("LSTM", *inputs, outputs=3, hidden_size=size)
            values = build.one("Squeeze", values, axis_1)
            leaving += state
        weight, bias = network.head.weight.numpy(force=True), network.head.bias.numpy(force=True)
        logit, excess = (
            build.one("Add", build.one("MatMul", values, weight[i]), bias[i : i + 1]) for i in (0, 1)
        )
        probabilities.append(build.one("Sigmoid", logit))
        excesses.append(build.one("Mul", excess, np.array(scaling.excess_unit, np.float32)))

    results = [build.one("Transpose", build.one("Mean", *members)) for members in (probabilities, excesses)]
    results.append(build.one("Squeeze", build.one("Concat", *leaving, axis=2), axis_0))
    build.nodes += [
        helper.make_node("Identity", [a], [b]) for a, b in zip(results, Prediction._fields, strict=True)
    ]

    def tensor(name: str, *shape: str | int) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", *shape])

    graph = helper.make_graph(
        build.nodes,
        "steelyard",
        [tensor("features", "time", len(scaling.low)), tensor("state", parts * size)],
        [
            tensor("probability", "time"),
            tensor("expected_excess_return", "time"),
            tensor("next_state", parts * size),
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
