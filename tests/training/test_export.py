import numpy as np
import pytest
import torch

from steelyard.core.bundle import OnnxModel
from steelyard.core.errors import SteelyardError
from steelyard.training import export as exporting
from steelyard.training.ensemble import Calibration, Ensemble
from steelyard.training.network import Hyperparameters, Network, Scaling

from .building import NAMES

CALIBRATION = Calibration(np.float32([1.5, 0.2]), np.float32([-0.1, 0.03]))
SECTOR = NAMES.index("sector_utilities")


@pytest.fixture(scope="module")
def ensemble(data):
    """Networks of unequal sizes, with weights large enough for every gate to matter."""
    random = np.random.default_rng(0)
    networks = [Network(len(NAMES), Hyperparameters(*size), random) for size in ((8, 1), (16, 2), (4, 1))]
    for weights in (weights for network in networks for weights in network.parameters()):
        weights.data = torch.tensor(random.normal(0, 0.3, weights.shape), dtype=torch.float32)
    return Ensemble(Scaling.of(data), networks[:2], {SECTOR: networks[2:]})


@pytest.mark.parametrize(("batch", "length"), [(1, 1), (1, 540), (300, 1), (7, 61)])
def test_onnx_equals_torch_at_any_batch_size_and_length(data, ensemble, batch, length):
    model = OnnxModel(exporting.export(ensemble, CALIBRATION, data))
    random = np.random.default_rng(1)
    features = 3 * random.standard_normal((batch, length, len(NAMES)), np.float32)
    features[..., SECTOR] = random.random((batch, length)) < 0.5
    expected = np.stack(CALIBRATION.apply(ensemble.outputs(features.swapaxes(0, 1)))).swapaxes(1, 2)

    state = model.initial_state(batch)
    assert np.abs(model.run(features, state)[:2] - expected).max() < 1e-5
    for step in range(length):
        *outputs, state = model.run(features[:, [step]], state)
    assert np.abs(np.array(outputs) - expected[..., -1:]).max() < 1e-5


@pytest.mark.parametrize("hidden_size", [8, 4], ids=["pooled", "sector"])
@pytest.mark.parametrize("fault", [1.01, np.nan])
def test_a_wrong_export_is_refused(data, ensemble, monkeypatch, hidden_size, fault):
    right = exporting._lstm_weights

    def wrong(layer):
        return [part * np.float32(fault if layer.hidden_size == hidden_size else 1) for part in right(layer)]

    monkeypatch.setattr(exporting, "_lstm_weights", wrong)
    with pytest.raises(SteelyardError, match="differs from torch"):
        exporting.export(ensemble, CALIBRATION, data)
