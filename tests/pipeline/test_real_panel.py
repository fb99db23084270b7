"""The main job on the real panel."""

import pandas as pd
import pytest

from steelyard import pipeline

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
