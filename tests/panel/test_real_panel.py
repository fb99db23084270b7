from datetime import date

import polars as pl
import pytest

from steelyard import pipeline
from steelyard.core.months import month_text
from steelyard.core.workspace import Workspace
from steelyard.panel.build import build_panel
from steelyard.panel.prices import last_finished_month

pytestmark = pytest.mark.real_data


@pytest.fixture(scope="module")
def workspace(real_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("real")
    pipeline.ingest(real_data / "us_panel", workspace=folder)
    return Workspace(folder)


@pytest.fixture(scope="module")
def built(workspace):
    """The panel's rows and its set-asides, each with tickers."""
    tables = workspace.read_tables()
    panel = build_panel(tables, workspace.settings, last_finished_month(tables["prices"]))
    tickers = tables["companies"].select("company_id", "ticker")
    return [
        frame.with_columns(pl.col("company_id").cast(pl.String), month=month_text(pl.col("month"))).join(
            tickers, on="company_id", maintain_order="left"
        )
        for frame in (panel.rows, panel.set_aside)
    ]


@pytest.mark.parametrize(
    ("ticker", "month", "billions"),
    [
        ("AAPL", "2014-05", 545),
        ("AAPL", "2014-06", 560),
        ("NFLX", "2015-05", 38),
        ("NFLX", "2015-06", 40),
        ("C", "2011-06", 122),
        ("C", "2011-07", 112),
    ],
)
def test_market_values_across_splits(built, ticker, month, billions):
    assert built[0].filter(ticker=ticker, month=month)["market_cap"].item() / 1e9 == pytest.approx(
        billions, abs=0.5
    )


def test_no_member_has_an_absurd_value(built):
    members = built[0].filter("in_universe")
    cap = members["market_cap"]
    assert 75_000 < members.height < 79_000
    assert built[0]["market_cap"].max() < 3.5e12
    assert (
        (cap / members.select(pl.max_horizontal("total_assets", "revenue")).to_series())
        .is_between(0.02, 50)
        .all()
    )
    assert (members["equity"] / cap).abs().max() < 10
    assert (members["net_income"] / cap).is_between(-25, 1.5).all()
    assert members["forward_return"].max() < 50


TRUE_CHANGES = [
    ("NOV", "2019-06-30", "net_income"),
    ("BKR", "2020-03-31", "net_income"),
    ("CHK", "2020-03-31", "net_income"),
    ("CLF", "2014-09-30", "net_income"),
    ("SIGA", "2018-09-30", "revenue"),
    ("ADP", "2015-09-30", "short_term_debt"),
    ("ZTS", "2023-06-30", "short_term_debt"),
    ("DD", "2020-12-31", "short_term_debt"),
    ("OUST", "2021-03-31", "shares_outstanding"),
    ("SABS", "2021-12-31", "shares_outstanding"),
    ("HUMA", "2021-09-30", "shares_outstanding"),
    ("NEXT", "2017-09-30", "shares_outstanding"),
    ("HYLN", "2019-06-30", "total_assets"),
    ("DCGO", "2021-03-31", "total_assets"),
]
ERRORS = [
    ("ORCL", "2012-08-31", "shares_outstanding"),
    ("CMG", "2022-03-31", "shares_outstanding"),
    ("HPQ", "2017-10-31", "shares_outstanding"),
    ("KMB", "2010-03-31", "total_assets"),
    ("GLW", "2011-03-31", "capex"),
    ("INCY", "2018-12-31", "long_term_debt"),
    ("AMPY", "2016-10-31", "total_return"),
]


@pytest.mark.parametrize(("ticker", "day", "column"), TRUE_CHANGES + ERRORS)
def test_errors_are_set_aside_and_true_changes_are_not(built, ticker, day, column):
    listed = built[1].filter(ticker=ticker, date=date.fromisoformat(day), column=column)
    assert bool(listed.height) == ((ticker, day, column) in ERRORS)


def test_a_company_with_redeemable_stock_is_not_lost(built):
    assert built[0].filter(ticker="VTVT", month="2019-12")["equity"].item() < 0


def test_the_audit_passes(workspace):
    assert set(pipeline.audit(workspace=workspace)["result"]) == {"identical"}
