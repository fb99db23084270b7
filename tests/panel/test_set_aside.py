"""Bad statement values and prices are set aside, and true large changes are not."""

import polars as pl
import pytest

from steelyard.core.months import parse_month
from steelyard.core.settings import Settings
from steelyard.panel.build import build_panel
from steelyard.panel.set_aside import vouched_name

from .building import Built, closes, filing, frames, quarterly

USUAL = {
    "shares": 100e6,
    "total_assets": 1000e6,
    "total_liabilities": 600e6,
    "equity": 400e6,
    "cash": 100e6,
    "short_term_debt": 100e6,
    "revenue": 200e6,
    "net_income": 10e6,
}
SIXTH = "2021-06-30"  # counts from 2021-08


def filings(times, quarters=(5,), count=8):
    """The usual filings, with some items multiplied in some quarters."""
    columns = {
        name: [value * times.get(name, 1) if n in quarters else value for n in range(count)]
        for name, value in USUAL.items()
    }
    return quarterly(count, **columns)


def all_items(times):
    return {name: times for name in USUAL if name != "shares"}


@pytest.mark.parametrize(
    ("item", "times", "reason"),
    [
        ("revenue", -1, "negative"),
        ("total_assets", -1, "negative"),
        ("total_assets", 0, "zero or negative"),
        ("revenue", 1e3, "out of scale with total assets"),
        ("revenue", 1e-3, "out of scale with total assets"),
        ("revenue", 1e-6, "out of scale with total assets"),
        ("net_income", -1e3, "out of scale with total assets"),
        ("cash", 1e3, "out of scale with total assets"),
        ("equity", 1e3, "out of scale with total assets"),
        ("equity", 1e-3, "out of scale with total assets"),
    ],
)
def test_one_bad_value_is_set_aside_with_its_reason(item, times, reason):
    built = Built(filings({item: times}))
    assert built.panel.set_aside.drop("date").rows() == [
        ("statements", "A", parse_month("2021-08"), item, USUAL[item] * times, reason)
    ]
    assert built.at(item, "2021-08") == (1000e6 if item == "total_assets" else None)


@pytest.mark.parametrize(
    "times",
    [
        pytest.param({"net_income": -160}, id="a write-down"),
        pytest.param({"revenue": 20, "net_income": 270}, id="a windfall"),
        pytest.param({"revenue": 0.004}, id="revenue collapses"),
        pytest.param({"net_income": 1e-3}, id="break-even"),
        pytest.param({"short_term_debt": 1e-3}, id="debt is repaid"),
        pytest.param(all_items(20), id="a merger"),
    ],
)
def test_a_true_large_change_is_kept(times):
    assert Built(filings(times)).set_aside == []


@pytest.mark.parametrize("times", [100, 1e3, 1e-3, 1e-6])
@pytest.mark.parametrize("shares_too", [False, True])
def test_filings_in_other_units_are_set_aside_whole(times, shares_too):
    built = Built(filings(all_items(times) | {"shares": times if shares_too else 1}, quarters=(4, 5)))
    months = "2021-05", "2021-08", "2021-11"
    assert built.at("equity", *months) == [400e6] * 3
    assert built.at("market_cap", *months) == [1000e6] * 3
    assert {(SIXTH, item) for item in all_items(1)} <= set(built.set_aside)


def test_the_right_filings_after_a_first_one_in_thousands_are_used():
    built = Built(filings(all_items(1e-3), quarters=(0,)))
    assert built.at("market_cap", "2020-05", "2020-08") == [None, 1000e6]
    assert built.at("equity", "2020-08") == 400e6


@pytest.mark.parametrize("shares", [None, [100, None]])
def test_a_shell_that_becomes_a_company_is_kept(shares):
    built = Built(quarterly(2, total_assets=[0.3e6, 235e6], shares=shares))
    assert built.at("total_assets", "2020-08") == 235e6


def test_a_lasting_change_of_units_gets_through_but_gives_no_market_cap():
    built = Built(filings(all_items(1e-3), quarters=range(2, 16), count=16), closes(last="2023-12"))
    assert built.at("total_assets", "2021-08", "2021-11") == [1000e6, 1e6]
    assert built.at("reason", "2021-11", "2023-12") == ["no_market_cap"] * 2


@pytest.mark.parametrize("times", [{"total_liabilities": 4}, {"total_assets": 3}, {"equity": -1}])
def test_a_balance_sheet_far_from_balancing_is_set_aside(times):
    built = Built(filings(times))
    assert built.set_aside == [(SIXTH, "equity"), (SIXTH, "total_assets"), (SIXTH, "total_liabilities")]
    assert built.at("equity", "2021-08") == 400e6


def test_redeemable_stock_is_accepted_from_its_second_filing():
    built = Built(filings({"equity": -1}, quarters=(5, 6, 7)))
    assert built.at("equity", "2021-08", "2021-11", "2022-02") == [400e6, -400e6, -400e6]


def test_revenue_that_sums_to_less_than_nothing_is_set_aside():
    rows = quarterly(5, revenue=[900, None, None, 400, 100])
    rows[3]["period_months"] = 12
    built = Built(rows)
    assert (built.at("revenue", "2021-05"), built.reasons) == (None, {"negative over twelve months"})


def test_a_value_that_the_user_vouches_for_is_kept():
    tables = frames({"statements": filings({"revenue": 1e3, "shares": 1e3}), "prices": closes()})
    vouched = (pl.lit(True).alias(vouched_name(name)) for name in ("revenue", "shares_outstanding"))
    tables["statements"] = tables["statements"].with_columns(vouched)
    panel = build_panel(tables, Settings(), parse_month("2021-08"))
    assert panel.set_aside.is_empty()
    assert panel.rows.select("revenue", "market_cap").row(-1) == (200.6e9, 1e12)


def priced(changes):
    return Built(filings({}), closes(changes=changes))


@pytest.mark.parametrize("close", [0.0, -10.0, 1000.0, 0.01])
def test_an_impossible_close_costs_one_month(close):
    built = priced({"2021-06": {"close": close}, "2021-07": {"close": 11.0}})
    assert built.set_aside == [("2021-06-30", "close")]
    assert built.at("reason", "2021-06", "2021-07") == ["price_set_aside", None]
    assert built.at("forward_return", "2020-06", "2020-07", "2021-06") == [0, 0.1, None]


@pytest.mark.parametrize("total_return", [-1.5, -99.0, 155.0, 20.0])
def test_an_impossible_or_contradicted_return_gives_way_to_the_price_change(total_return):
    built = priced({"2021-06": {"close": 12.0, "total_return": total_return}})
    assert built.set_aside == [("2021-06-30", "total_return")]
    assert built.at("forward_return", "2021-01") == 0.2


@pytest.mark.parametrize(
    ("change", "forward_return"),
    [
        pytest.param({"close": 172.5, "total_return": 16.25}, 16.25, id="a squeeze"),
        pytest.param({"close": 0.1, "total_return": -0.99}, -0.99, id="a crash"),
        pytest.param({"close": 2.0, "total_return": 0.01}, 0.01, id="a spin-off"),
        pytest.param({"close": 2000.0, "split_ratio": 0.005}, 0, id="a reverse split"),
    ],
)
def test_a_true_price_move_is_kept(change, forward_return):
    built = priced({"2022-06": change})
    assert (built.set_aside, built.at("forward_return", "2021-09")) == ([], forward_return)


def test_new_shares_after_a_bankruptcy_start_a_new_history():
    prices = closes(close=0.12, changes={"2021-06": {"close": 18.0, "total_return": 149.0}})
    built = Built(quarterly(8, total_assets=500e6, shares=[100e6] * 5 + [25e6] * 3), prices)
    assert built.at("market_cap", "2021-05", "2021-06", "2021-07", "2021-08") == [12e6, None, None, 450e6]
    assert built.at("forward_return", "2021-05", "2021-07") == [None, 0]
    assert built.at("momentum_3m_missing", "2021-09", "2021-10") == [1, 0]


@pytest.mark.parametrize(
    ("close", "total_return", "wrong"),
    [(10.0, 0.0, ["split_ratio"]), (2.5, -0.75, ["total_return"]), (2.5, 0.0, []), (10.0, 3.0, [])],
)
def test_a_split_and_a_return_that_disagree(close, total_return, wrong):
    split = {"close": close, "split_ratio": 4.0, "total_return": total_return}
    built = Built(
        [filing("2020-03-31", "2020-05-10", shares=1e7, total_assets=1e8)], closes(changes={"2020-07": split})
    )
    assert built.set_aside == [("2020-07-31", column) for column in wrong]
    assert built.at("market_cap", "2020-07") == (4e8 if total_return == 3 else 1e8)


def test_a_first_filing_in_other_units_reaches_no_later_sum_or_comparison():
    built = Built(filings(all_items(1000), quarters=(0,), count=12))
    assert set(built.history("net_income").values()) == {None, 40e6}
    assert (
        set(built.history("total_assets_yoy").values()) == set(built.history("revenue_yoy").values()) == {0}
    )
    assert "mixed with a filing in other units" in built.reasons
