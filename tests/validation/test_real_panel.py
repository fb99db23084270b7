"""Faults planted in the real panel, one at a time: each is set aside or stops the run."""

from datetime import date

import polars as pl
import pytest

from steelyard.core.months import parse_month
from steelyard.core.workspace import Workspace
from steelyard.pipeline.intake import ingest
from steelyard.validation.gate import run_gate

from .building import candidate_of, failed
from .faults import BROAD_FAULTS, capex, change, close, day, filed, money, revenue, shares, total_return

pytestmark = pytest.mark.real_data

MICROSOFT = "0000789019"
ITS = pl.col("company_id") == MICROSOFT
FILING = ITS & filed.is_between(date(2019, 4, 1), date(2019, 6, 30))
ROW = ITS & day.is_between(date(2019, 5, 1), date(2019, 5, 31))
assets, cash, equity, income = map(pl.col, ("total_assets", "cash", "equity", "net_income"))

# Each with the column that must be set aside.
COMPANY_FAULTS = {
    "shares 1,000 times too many": ("shares_outstanding", change("statements", FILING, shares, shares * 1e3)),
    "shares in thousands": ("shares_outstanding", change("statements", FILING, shares, shares / 1e3)),
    "no shares": ("shares_outstanding", change("statements", FILING, shares, shares * 0)),
    "negative revenue": ("revenue", change("statements", FILING, revenue, -revenue)),
    "negative assets": ("total_assets", change("statements", FILING, assets, -assets)),
    "negative capex": ("capex", change("statements", FILING, capex, -capex)),
    "a filing in thousands": ("total_assets", change("statements", FILING, money, money / 1e3)),
    "a filing 1,000 times too large": ("net_income", change("statements", FILING, money, money * 1e3)),
    "revenue 1,000 times too large": ("revenue", change("statements", FILING, revenue, revenue * 1e3)),
    "revenue in millions": ("revenue", change("statements", FILING, revenue, revenue / 1e6)),
    "earnings 1,000 times too large": ("net_income", change("statements", FILING, income, income * 1e3)),
    "cash 1,000 times too large": ("cash", change("statements", FILING, cash, cash * 1e3)),
    "a balance sheet that does not balance": ("equity", change("statements", FILING, equity, equity * 10)),
    "a close of zero": ("close", change("prices", ROW, close, 0.0)),
    "a negative close": ("close", change("prices", ROW, close, -close)),
    "a close in cents": ("close", change("prices", ROW, close, close * 100)),
    "a close with its point slipped": ("close", change("prices", ROW, close, close / 10)),
    "a return below -100%": ("total_return", change("prices", ROW, total_return, -5.3)),
    "a return of +2,000% at a steady price": ("total_return", change("prices", ROW, total_return, 20.0)),
    "a split that never happened": ("split_ratio", change("prices", ROW, pl.col("split_ratio"), 4.0)),
    "a negative split": ("split_ratio", change("prices", ROW, pl.col("split_ratio"), -2.0)),
}


@pytest.fixture(scope="module")
def workspace(real_data, tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("real"))
    ingest(real_data / "us_panel", workspace=workspace)
    return workspace


@pytest.fixture(scope="module")
def clean(workspace):
    return candidate_of(workspace.read_tables(), workspace)


def test_the_clean_panel_passes(clean, workspace):
    verdict = run_gate(clean, workspace)
    assert verdict.failures == []
    assert "This data has no delistings" in verdict.report.read_text("utf-8")


@pytest.mark.parametrize("month", ["2009-05", "2009-08", "2010-03", "2011-09", "2020-03", "2022-03"])
def test_the_clean_panel_passes_as_of_earlier_months(month, clean, workspace):
    assert not failed(candidate_of(clean.tables, workspace, parse_month(month)), workspace)


def test_its_annual_statements_alone_pass(clean, workspace):
    annual = clean.tables["statements"].filter(period_months=12)
    assert not failed(candidate_of(clean.tables | {"statements": annual}, workspace), workspace)


@pytest.mark.parametrize("fault", BROAD_FAULTS)
def test_a_broad_fault_stops_the_run(fault, clean, workspace):
    check, plant = BROAD_FAULTS[fault]
    verdict = run_gate(candidate_of(plant(clean.tables), workspace), workspace)
    assert not verdict.passed
    assert any(failure.startswith(f"{check}: ") for failure in verdict.failures)


@pytest.mark.parametrize("fault", COMPANY_FAULTS)
def test_one_companys_fault_is_set_aside(fault, clean, workspace):
    column, plant = COMPANY_FAULTS[fault]
    candidate = candidate_of(plant(clean.tables), workspace)
    assert not failed(candidate, workspace)

    ledger = candidate.panel.set_aside
    new = ledger.join(clean.panel.set_aside, on=ledger.columns, how="anti")
    assert set(new["company_id"]) == {MICROSOFT}
    assert column in new["column"]

    valuation = "book_to_market", "earnings_yield"
    both = candidate.features.filter(ITS).join(clean.features.filter(ITS), on="month", suffix="_clean")
    assert both.height >= clean.features.filter(ITS).height - 1
    for name in valuation:
        assert both[name].to_list() == pytest.approx(both[f"{name}_clean"].to_list(), rel=0.25)
