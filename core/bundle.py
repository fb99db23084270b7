"""The model bundle, an ONNX file and its manifest: all that training and serving share.

The graph takes `features` (batch, time, feature) and `state` (batch, state_size), which is zero for a
company with no history. It returns `probability` and `expected_excess_return`, both (batch, time),
and `next_state`.
"""

import os
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pydantic import BaseModel

from .errors import SteelyardError
from .files import fingerprint, read_record, write_bytes, write_record

MODEL_FILE, MANIFEST_FILE = "model.onnx", "manifest.json"
RETRAIN = "Run `steelyard train`, then `steelyard models promote` with the new model's id."


class Prediction(NamedTuple):
    probability: np.ndarray
    expected_excess_return: np.ndarray
    next_state: np.ndarray


class Manifest(BaseModel):
    id: str
    created: datetime
    simulated: bool
    features: list[str]
    onnx_fingerprint: str
    data_fingerprint: str
    trained_as_of: str  # the model knows returns up to this month
    settings: dict[str, Any]
    hyperparameters: list[dict[str, int | float]]  # of each network in the pooled ensemble
    sectors: list[str]  # those with networks of their own
    split: dict[str, str]
    metrics: dict[str, float | None]
    trials: list[dict[str, Any]]


class OnnxModel:
    def __init__(self, graph: bytes, threads: int = 0) -> None:
        """With `threads` at 0, it uses every core."""
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, on import
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.log_severity_level, options.intra_op_num_threads = 3, threads
        self._session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
        self.state_size: int = self._session.get_inputs()[1].shape[1]

    def initial_state(self, companies: int) -> np.ndarray:
        return np.zeros((companies, self.state_size), np.float32)

    def run(self, features: np.ndarray, state: np.ndarray) -> Prediction:
        return Prediction(*self._session.run(Prediction._fields, {"features": features, "state": state}))


def write_bundle(models: Path, manifest: Manifest, graph: bytes) -> None:
    """The manifest goes last: a folder without one is not a model."""
    write_bytes(models / manifest.id / MODEL_FILE, graph)
    write_record(models / manifest.id / MANIFEST_FILE, manifest)


def model_ids(models: Path) -> list[str]:
    return sorted(path.parent.name for path in models.glob(f"*/{MANIFEST_FILE}"))


def read_manifest(models: Path, model_id: str) -> Manifest:
    return read_record(models / model_id / MANIFEST_FILE, Manifest, RETRAIN)


def load_model(models: Path, manifest: Manifest) -> OnnxModel:
    path = models / manifest.id / MODEL_FILE
    if not path.is_file() or fingerprint(graph := path.read_bytes()) != manifest.onnx_fingerprint:
        raise SteelyardError(f"{path} is missing or damaged. {RETRAIN}")
    return OnnxModel(graph)
