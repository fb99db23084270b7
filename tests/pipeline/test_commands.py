"""The command line: what it prints, and how it answers mistakes."""

import pandas as pd
import polars as pl
import pytest

from steelyard import pipeline
from steelyard.core.tables import ITEMS, SIMULATED_NOTICE
from steelyard.core.workspace import Workspace
from steelyard.feature_repo.catalogue import FEATURE_NAMES
from steelyard.feature_repo.online import open_store
from steelyard.pipeline import demonstration
from tests.conftest import QUICK_SETTINGS


@pytest.mark.parametrize(
    ("command", "next_command"),
    [
        ("materialize", "steelyard ingest"),
        ("validate", "steelyard ingest"),
        ("monthly", "steelyard ingest"),
        ("export panel --out x.csv", "steelyard ingest"),
        ("export features --out x.csv", "steelyard materialize"),
        ("train", "steelyard materialize"),
        ("score", "steelyard materialize"),
    ],
)
def test_a_step_out_of_order_names_the_next_command(cli, command, next_command):
    code, out, error = cli(*command.split())
    assert (code, out, error.count("\n")) == (1, "", 1)
    assert next_command in error


def test_score_before_train_names_train(cli, trained):
    trained.update_state(model=None)
    assert cli("score", "--workspace", trained.root) == (
        1,
        "",
        "Error: There is no model yet. Run `steelyard train` first.\n",
    )


@pytest.mark.parametrize(
    "arguments", ["frobnicate", "train --trials -1", "materialize --as-of June", "export panel"]
)
def test_wrong_usage_exits_with_2(cli, arguments):
    assert cli(*arguments.split())[0] == 2


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[model]\ntrails = 3", "model.trails: unknown key"),
        ("[data]\nstale_months = -1", "data.stale_months"),
        ("[model", "not valid TOML"),
    ],
)
def test_a_bad_setting_names_the_file_and_the_key(cli, text, cause):
    (path := Workspace().settings_file).write_text(text)
    code, _, error = cli("status")
    assert code == 1
    assert str(path) in error and cause in error


def test_the_settings_file_that_is_written_holds_the_defaults():
    assert Workspace().settings == type(Workspace().settings)()


def test_the_workspace_may_be_named_before_or_after_the_command(cli, trained):
    for arguments in (
        ["--workspace", trained.root, "models", "list"],
        ["models", "--workspace", trained.root],
    ):
        assert trained.state.model in cli(*arguments)[1]


def test_score_writes_the_same_ranking_everywhere(cli, trained, tmp_path):
    code, out, _ = cli("score", "--out", tmp_path / "scores.parquet", "--workspace", trained.root)
    written = pl.read_parquet(tmp_path / "scores.parquet")
    assert written.columns == [
        "company_id",
        "ticker",
        "name",
        "month",
        "probability",
        "expected_excess_return",
        "rank",
    ]
    assert written["rank"].to_list() == list(range(1, written.height + 1))
    assert written["probability"].is_sorted(descending=True)
    assert (
        open_store(trained).read(lambda snapshot: snapshot.scores()).select(written.columns).equals(written)
    )
    assert code == 0 and out.startswith(SIMULATED_NOTICE) and written["company_id"][0] in out


def test_names_stay_text_in_csv_and_on_the_terminal(cli, trained, tmp_path):
    top = pipeline.score(workspace=trained).company_id[0]
    renamed = {"company_id": [top], "name": ["=1+1 [red]\x1b[2J"], "valid_from": ["2024-01-01"]}
    pipeline.ingest({"companies": pd.DataFrame(renamed)}, workspace=trained)
    pipeline.materialize("2024-06", trained)
    _, out, _ = cli("score", "--out", tmp_path / "scores.csv", "--workspace", trained.root)
    assert "=1+1 [red] [2J" in out
    assert pl.read_csv(tmp_path / "scores.csv")["name"][0].startswith("'=1+1")


def test_exports_have_the_documented_columns(cli, trained, market, tmp_path):
    for table in ("panel", "features"):
        assert cli("export", table, "--out", tmp_path / f"{table}.csv", "--workspace", trained.root)[0] == 0
    panel, features = (pl.read_csv(tmp_path / f"{table}.csv") for table in ("panel", "features"))
    assert panel.columns == [
        "company_id",
        "month",
        "in_universe",
        "reason",
        "market_cap",
        *ITEMS,
        "forward_return",
        "label",
    ]
    assert panel.height == market.tables["prices"].height
    assert features.columns == ["company_id", "month", *FEATURE_NAMES]
    members = panel.filter(pl.col("in_universe"), pl.col("month") <= "2024-06")
    assert features.select("company_id", "month").equals(members.select("company_id", "month"))
    assert "must end in .csv or .parquet" in cli("score", "--out", "x.txt", "--workspace", trained.root)[2]


def test_a_month_outside_the_prices_is_refused(cli, trained):
    assert (
        "cover 2018-01 to 2024-12, not 2025-01"
        in cli("materialize", "--as-of", "2025-01", "--workspace", trained.root)[2]
    )


def test_the_demo_steps_aside_for_the_users_data(cli, market, monkeypatch):
    for name, value in {"COMPANIES": 30, "MONTHS": 60, "TRIALS": 0}.items():
        monkeypatch.setattr(demonstration, name, value)
    workspace = Workspace()
    workspace.settings_file.write_text(QUICK_SETTINGS)
    code, out, _ = cli("demo")
    assert code == 0 and out.startswith(SIMULATED_NOTICE)
    ranking = pipeline.score()

    assert cli("ingest", "absent.csv")[0] == 1
    assert workspace.state.demo
    pipeline.ingest(
        {"prices": market.tables["prices"].with_columns(company_id="mine-" + pl.col("company_id"))}
    )
    assert (workspace.table_files.names, workspace.state.model, pipeline.models().empty) == (
        ["prices"],
        None,
        True,
    )
    assert open_store(workspace).head() is None
    assert pipeline.score(workspace=workspace.root / "demo").equals(ranking)

    state = workspace.state
    assert pipeline.demo().attrs["workspace"] == str(workspace.root / "demo")
    assert workspace.state == state
