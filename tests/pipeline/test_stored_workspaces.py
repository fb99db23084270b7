"""Workspaces of every format, as they were written then, from simulated data. Never regenerate one."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from steelyard import pipeline
from steelyard.core.workspace import FORMAT_VERSION, Workspace
from steelyard.feature_repo.releases import open_release
from steelyard.serving import Client
from steelyard.serving.records import recorded_scores, score_records
from steelyard.training.dataset import load_dataset


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_it_opens_whole_and_goes_on(version, tmp_path):
    shutil.unpack_archive(
        Path(__file__).parents[1] / "workspaces" / f"format-{version}.zip", tmp_path / "old"
    )
    workspace = Workspace(tmp_path / "old")
    status = pipeline.status(workspace)
    assert (status.problems, status.month, status.scored) == ([], "2024-10", True)
    assert status.tables == ["companies", "index", "prices", "statements"]

    (record,) = score_records(workspace)
    recorded = recorded_scores(workspace, record)
    assert list(Client(workspace).ranking().company_id) == list(recorded["company_id"])
    assert len(load_dataset(workspace, open_release(workspace)).features) == len(
        pipeline.export_features(workspace=workspace)
    )

    shutil.move(workspace.scores, tmp_path / "aside")  # so that the model has to score the month again
    assert np.allclose(pipeline.score(workspace=workspace).probability, recorded["probability"], atol=1e-5)
    run = pipeline.monthly(workspace=workspace)
    assert (run.published.month, run.caught_up) == ("2024-12", ["2024-11"])
