from dataclasses import replace

import polars as pl
import pytest

from steelyard import pipeline
from steelyard.core.months import month_of
from steelyard.core.workspace import Workspace
from steelyard.feature_repo import compute
from steelyard.panel import build, statements, universe
from tests.panel.building import frames
from tests.panel.markets import market


@pytest.fixture
def workspace():
    pipeline.ingest(frames(market(1, companies=8, style="both")))
    return Workspace()


def test_a_sound_build_passes_at_six_cuts(cli, workspace):
    code, out, _ = cli("audit")
    assert (code, out.count("identical")) == (0, 6)
    assert "2021-11" in out and "No look-ahead" in out


def test_a_feature_that_looks_ahead_is_named(cli, workspace, monkeypatch):
    next_close = pl.col("adjusted_close").shift(-1).over("company_id")
    leaky = [replace(f, value=next_close) if f.name == "earnings_yield" else f for f in compute.MEASURED]
    monkeypatch.setattr(compute, "MEASURED", leaky)
    code, out, error = cli("audit")
    assert (code, out) == (1, "")
    assert "  earnings_yield: " in error and "book_to_market" not in error


def test_a_leak_in_the_panels_own_cut_is_caught(workspace, monkeypatch):
    for module in (build, statements):
        monkeypatch.setattr(module, "known_month", lambda lag: month_of(pl.col("period_end")))
    with pytest.raises(pipeline.SteelyardError, match="  total_assets_norm: "):
        pipeline.audit()


def test_a_universe_that_looks_ahead_is_caught(workspace, monkeypatch):
    for module in (build, universe):
        monkeypatch.setattr(module, "valid_month", lambda: pl.lit(0) * pl.col("sic").fill_null(0))
    pipeline.ingest(
        {"companies": pl.DataFrame({"company_id": "C0", "exchange": "OTC", "valid_from": "2021-06-01"})}
    )
    with pytest.raises(pipeline.SteelyardError, match=r"(?s)universe: \d+ rows, such as C0 .*reason: "):
        pipeline.audit(["2020-01"])


def test_the_users_corrections_are_applied(workspace):
    before = pipeline.audit(["2020-01"])["in_universe"].item()
    workspace.corrections.write_text(
        '[[correction]]\ntable = "companies"\nwhere = {company_id = "C0"}\n'
        'set = {country = "CA"}\nreason = "X"'
    )
    assert pipeline.audit(["2020-01"])["in_universe"].item() < before


@pytest.mark.parametrize(
    ("month", "cause"), [("2021-12", "to 2021-11"), ("1999-01", "from 2017"), ("May", "YYYY-MM")]
)
def test_a_cut_that_would_prove_nothing_is_refused(cli, workspace, month, cause):
    code, _, error = cli("audit", "--at", month)
    assert code == 1 and cause in error


def test_a_workspace_without_members_is_refused(cli):
    assert "steelyard ingest" in cli("audit")[2]
    pipeline.ingest({"prices": frames(market(1))["prices"]})
    assert "nothing to audit" in cli("audit")[2]
