"""The main job on the real panel."""

from unittest.mock import Mock

import pandas as pd
import pytest

from steelyard import pipeline
from steelyard.core.workspace import Workspace
from steelyard.feature_repo.releases import open_release
from steelyard.pipeline import checkpoint
from tests.pipeline.test_reuse import results

pytestmark = pytest.mark.real_data


def test_from_files_to_a_ranking(real_data, cli, tmp_path):
    for command in (["ingest", real_data / "us_panel"], ["materialize"], ["audit"], ["train", "--trials", 0]):
        code, _, error = cli(*command)
        assert code == 0, error
    code, out, _ = cli("score", "--out", tmp_path / "scores.csv")
    scores = pd.read_csv(tmp_path / "scores.csv", dtype={"company_id": str})
    assert code == 0 and "SIMULATED" not in out
    assert set(scores.month) == {"2024-02"}
    assert 480 < len(scores) < 600
    assert scores.set_index("ticker").company_id["AAPL"] == "0000320193"
    assert scores.probability.between(0.2, 0.8).all()
    assert pipeline.status().problems == []


def test_going_on_from_checkpoints_equals_a_rebuild(real_data, tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint, "whole_history", whole := Mock(wraps=checkpoint.whole_history))
    added, rebuilt = Workspace(tmp_path / "added"), Workspace(tmp_path / "rebuilt")
    for workspace, years in ((added, range(2013, 2024, 2)), (rebuilt, ())):
        pipeline.ingest(real_data / "us_panel", workspace=workspace)
        for month in (*(f"{year}-09" for year in years), None):
            pipeline.materialize(month, workspace)
    assert whole.call_count == 2  # each workspace's first build
    assert open_release(added).record == open_release(rebuilt).record
    assert results(added.root) | {"changes": None} == results(rebuilt.root) | {"changes": None}
