import json

import polars as pl
import pytest

from steelyard.core.errors import SteelyardError
from steelyard.core.settings import Settings
from steelyard.core.tables import SIMULATED_NOTICE, SIMULATED_PREFIX, company_ids
from steelyard.ingest.simulation import simulate_market
from steelyard.ingest.simulation.world import LAST_MONTH
from steelyard.panel.build import build_panel


@pytest.fixture(scope="module")
def market():
    return simulate_market(600, 240, seed=1)


def test_statements_add_up(market):
    c = pl.col
    gaps = market.tables["statements"].select(
        balance=c("total_assets") - c("total_liabilities") - c("equity"),
        income=c("revenue") - c("cost_of_revenue") - c("sga_expense") - c("operating_income"),
    )
    assert gaps.select(pl.all().abs().max()).row(0) == (0, 0)
    assert min(gaps.count().row(0)) > 20_000


def test_it_has_what_real_markets_have(market):
    statements, prices = market.tables["statements"], market.tables["prices"]
    lag = (statements["filed"] - statements["period_end"]).dt.total_days()
    assert lag.min() >= 30
    assert statements.select("company_id", "period_end").is_duplicated().any()
    assert statements["inventory"].null_count() > 0
    assert 2.0 in prices["split_ratio"]
    assert prices["delisting_return"].count() > 20
    assert prices.group_by("company_id").agg(pl.col("date").min())["date"].n_unique() > 100
    assert market.tables["companies"]["sector"].n_unique() == 11
    assert company_ids(market.tables).str.starts_with(SIMULATED_PREFIX).all()


def test_the_best_score_earns_its_recorded_ic_on_the_panel(market):
    rows = build_panel(market.tables, Settings(), LAST_MONTH).rows.hstack(
        market.best_scores["best_score"].to_frame()
    )
    monthly = rows.drop_nulls("forward_return").group_by("month")
    ic = monthly.agg(ic=pl.corr("best_score", "forward_return", method="spearman"))["ic"].mean()
    assert 0.12 < market.best_rank_ic < 0.22
    assert ic == pytest.approx(market.best_rank_ic, abs=0.01)


def test_without_a_signal_there_is_no_best_score():
    market = simulate_market(20, 60, signal=False)
    assert market.best_rank_ic is None
    assert (market.best_scores["best_score"] == 0).all()


def test_the_seed_decides_the_market():
    first, again, other = (simulate_market(10, 40, seed).tables["prices"] for seed in (1, 1, 2))
    assert first.equals(again)
    assert not first.equals(other)


@pytest.mark.parametrize(("companies", "months"), [(1, 1), (3, 2), (2, 900)])
def test_any_size_works(companies, months):
    assert simulate_market(companies, months).tables["prices"].height == companies * months


def test_an_impossible_size_is_refused():
    with pytest.raises(SteelyardError, match="company-months"):
        simulate_market(10**7, 540)


def test_the_command_says_simulated_and_spares_other_files(cli, tmp_path):
    code, out, _ = cli("simulate", tmp_path / "market", "--companies", 5, "--months", 30)
    assert (code, out.splitlines()[0]) == (0, SIMULATED_NOTICE)
    assert json.loads((tmp_path / "market/simulation.json").read_text())["notice"] == SIMULATED_NOTICE

    (tmp_path / "prices.csv").write_text("mine")
    code, _, error = cli("simulate", tmp_path)
    assert (code, (tmp_path / "prices.csv").read_text()) == (1, "mine")
    assert "holds other files" in error
