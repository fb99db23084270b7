import math

import numpy as np
import pytest

from steelyard.feature_repo.catalogue import FEATURE_NAMES, VIEWS
from tests.panel.building import Built, closes, filing, quarterly
from tests.panel.markets import market

MEMBER = {"shares": 1e6, "total_assets": 1e7}


def members(*names):
    return [row for name in names for row in quarterly(12, name, **MEMBER)]


def test_a_percentile_averages_ties_among_members_that_have_the_value():
    moves = {"A": {"close": 9.0}, "B": {"close": 11.0}, "C": {"close": 11 / 3, "split_ratio": 3.0}}
    moves |= {"D": {"close": 12.0}, "outsider": {"close": 1.0}}
    prices = [row for name, move in moves.items() for row in closes(company=name, changes={"2021-06": move})]
    built = Built(members(*"ABCDE"), prices + closes("2021-06", company="E"))
    assert [built.at("momentum_1m", "2021-06", company=name) for name in "ABCDE"] == [
        0.125,
        0.5,
        0.5,
        0.875,
        0,
    ]
    assert built.history("momentum_1m", "outsider") == {}


def test_momentum_spans_calendar_months():
    gap = closes(
        changes={
            "2021-02": {"close": 20.0},
            "2021-03": {"close": 5.0},
            "2021-04": None,
            "2021-06": {"close": 10.0},
        }
    )
    built = Built(members(*"AB"), gap + closes(company="B"))
    assert built.at("momentum_3m", "2021-06") == 0.75  # up since March, though down on three rows ago
    assert built.at("momentum_3m_missing", "2021-06", "2021-07", "2021-08") == [0, 1, 0]


def test_valuation_norm_and_growth():
    built = Built(
        [
            filing("2019-12-31", None, 12, total_assets=100, cash=0, revenue=50),
            filing("2020-12-31", None, 12, shares=20, total_assets=120, cash=0, equity=40, net_income=-30),
        ]
    )
    expected = {
        "book_to_market": 0.2,
        "earnings_yield": -0.15,
        "book_to_market_rank": 0.5,
        "total_assets_norm": 12 / 13,
        "net_income_norm": -3 / 13,
        "total_assets_yoy": math.log(1.2),
        "cash_norm_missing": 0,
        "cash_yoy_missing": 1,
        "revenue_yoy_missing": 1,
    }
    assert {name: built.at(name, "2021-03") for name in expected} == pytest.approx(expected)


def test_division_by_zero_is_missing():
    built = Built(quarterly(1, shares=10, cash=0))
    assert (built.at("cash_norm", "2020-05"), built.at("cash_norm_missing", "2020-05")) == (0, 1)


def test_a_missing_value_takes_the_last_one_and_never_the_next():
    built = Built(quarterly(4, equity=[None, 1e7, None, 2e7], **MEMBER))
    months = "2020-07", "2020-10", "2020-11", "2021-01", "2021-02"
    assert built.at("book_to_market", *months) == [0, 1, 1, 1, 2]
    assert built.at("book_to_market_missing", *months) == [1, 0, 1, 1, 0]


def test_a_value_is_carried_for_twelve_months():
    built = Built(quarterly(12, equity=[1e7] + [None] * 11, **MEMBER))
    assert built.at("book_to_market", "2020-08", "2021-07", "2021-08") == [1, 1, 0]


def test_carrying_can_be_turned_off():
    settings = {"data": {"carry_months": 0}, "universe": {"min_listed_months": 0, "min_market_cap": 0.0}}
    built = Built(quarterly(2, equity=[1e7, None], **MEMBER), settings=settings)
    assert built.at("book_to_market", "2020-07", "2020-08") == [1, 0]


def test_a_month_out_of_the_universe_breaks_the_chain():
    built = Built(quarterly(4, equity=[1e7, None, None, None], **MEMBER), closes(changes={"2020-10": None}))
    assert built.at("book_to_market", "2020-09", "2020-11") == [1, 0]


def test_nothing_is_carried_from_one_company_to_the_next():
    filings = quarterly(4, equity=1e7, **MEMBER) + members("B")
    built = Built(filings, closes(last="2020-12") + closes("2021-01", company="B"))
    assert built.at("book_to_market", "2021-01", company="B") == 0


def test_features_of_dirty_data_are_finite_and_within_their_bounds():
    tables = market(0, companies=12, dirty=True)
    tables["statements"] += [filing("2019-12-31", company="C0", months=9, equity=1e300, cash=1e-300)]
    features = Built(**tables).features
    assert features.columns == ["company_id", "month", *FEATURE_NAMES]
    for feature in (feature for view in VIEWS for feature in view.features):
        values = features[feature.name].to_numpy()
        assert np.isfinite(values).all() and feature.low <= values.min() <= values.max() <= feature.high
