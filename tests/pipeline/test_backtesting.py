import json
import re

import polars as pl
import pytest

from steelyard import pipeline
from steelyard.core.tables import SIMULATED_NOTICE
from steelyard.training.backtest.names import MODELS


def test_the_command_writes_scores_figures_and_a_page_that_stands_alone(trained, cli, tmp_path):
    out = tmp_path / "scores.csv"
    code, said, _ = cli("backtest", "--trials", 2, "--out", out, "--workspace", trained.root)
    folder = trained.reports / "backtest"
    assert code == 0
    assert SIMULATED_NOTICE in said
    assert str(folder / "index.html") in said

    scores, results = pl.read_csv(out), json.loads((folder / "results.json").read_text())
    assert scores.columns == ["company_id", "month", "forward_return", "label", *MODELS]
    assert (scores["month"][0], scores["month"][-1]) == ("2023-01", "2023-06")
    monthly = scores.group_by("month").agg(pl.corr("lstm", "forward_return", method="spearman"))
    assert results["summary"][0]["rank_ic"] == pytest.approx(monthly["lstm"].mean())
    summary = pl.read_csv(folder / "summary.csv")
    assert summary["rank_ic"][0] == results["summary"][0]["rank_ic"]
    assert summary["notice"][0] == results["notice"] == SIMULATED_NOTICE

    page = (folder / "index.html").read_text()
    assert page.index(SIMULATED_NOTICE) < page.index(results["verdict"]["headline"]) < page.index("<table")
    assert f"{monthly['lstm'].mean():.3f}" in page
    assert page.count("<img") == 7
    assert not re.search(r'(src|href)="(?!data:|#)|>(None|nan)\b', page)


def test_its_scores_are_those_that_would_have_been_served_then(trained):
    """With a model for each sector, and a company whose prices stop without a word just before January."""
    trained.settings_file.write_text(trained.settings_file.read_text() + "by_sector = true\n")
    tables = trained.read_tables()
    quiet = (pl.col("company_id") == "SIMULATED-00002") & (pl.col("date") >= pl.date(2022, 12, 1))
    trained.write_tables({"prices": tables["prices"].filter(~quiet)})
    pipeline.materialize(workspace=trained.root)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("steelyard.training.model.SECTOR_COMPANIES", 3)
        found = pipeline.backtest(workspace=trained.root)
        trained.update_state(model=None)
        pipeline.materialize("2023-01", trained.root)
        manifest = pipeline.train(workspace=trained.root)
    assert manifest.sectors
    assert found.tables["years"]["model_id"].tolist() == [manifest.id]

    pipeline.materialize("2023-09", trained.root)
    served = pipeline.score(workspace=trained.root).set_index("company_id")["probability"]
    tested = found.scores.query("month == '2023-09'").set_index("company_id")["lstm"]
    assert served.to_dict() == pytest.approx(tested.to_dict(), abs=1e-5)


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        (["--out", "scores.txt"], 1, "must end in .csv or .parquet"),
        (["--first-year", "1990"], 1, "must be from 2021 to 2023"),
        (["--top", "0"], 2, "--top"),
        (["--cost-bps", "nan"], 2, "--cost-bps"),
        (["--scheduler", "nonsense://127.0.0.1"], 1, "Cannot reach a Dask scheduler"),
    ],
)
def test_mistakes_are_refused_before_any_fitting(trained, cli, arguments, code, words):
    found, _, error = cli("backtest", *arguments, "--workspace", trained.root)
    assert (found, words in error) == (code, True), error
    assert not (trained.root / "backtests").exists()


def test_it_names_the_command_that_must_come_first(cli):
    code, _, error = cli("backtest")
    assert code == 1
    assert "steelyard materialize" in error
