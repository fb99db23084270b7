"""The witnesses fail exactly the checks that all the rows fail."""

import numpy as np
import polars as pl
import pytest

from steelyard.core.tables import PRICES
from steelyard.feature_repo.catalogue import VIEWS
from steelyard.validation.engine import run_suites
from steelyard.validation.rows import FEATURE_KEY, table_suite, view_suite, witnesses

from .building import market

VALUATION = next(view for view in VIEWS if view.name == "valuation")


def caught(suite):
    return {
        (outcome.check.name, fault.column)
        for outcome in run_suites([suite])[0].outcomes
        for fault in outcome.faults
    }


def features(**cells):
    random = np.random.default_rng(0)
    rows = pl.DataFrame(
        {"company_id": [f"C{n}" for n in range(500)], "month": "2020-01"}
        | {feature.name: random.random(500, np.float32) for feature in VALUATION.features}
    )
    return rows.with_columns(rows[name].scatter(list(bad), list(bad.values())) for name, bad in cells.items())


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ({}, []),
        ({"earnings_yield_rank": {77: 1.001}}, ["in_range"]),
        ({"earnings_yield_rank": {77: -0.001}}, ["in_range"]),
        ({"book_to_market": {77: -np.inf}}, ["in_range"]),
        ({"book_to_market": {77: np.inf}}, ["in_range"]),
        ({"book_to_market": {77: np.nan}}, ["filled"]),
        ({"book_to_market": {77: None}}, ["filled"]),
        ({"book_to_market_rank": {0: np.nan, 9: 2.0, 499: np.nan}}, ["filled", "in_range"]),
        ({"company_id": {400: "C30"}}, ["unique_keys"]),
    ],
)
def test_one_bad_cell_in_a_view(cells, expected):
    rows = features(**cells)
    few = witnesses(rows, FEATURE_KEY)
    assert few.height < 15
    found = caught(view_suite(VALUATION, few))
    assert found == caught(view_suite(VALUATION, rows))
    assert sorted(name for name, _ in found) == [f"valuation.{name}" for name in expected]


def test_a_failure_names_the_row():
    suite = view_suite(VALUATION, witnesses(features(earnings_yield_rank={77: 1.5}), FEATURE_KEY))
    (outcome,) = (outcome for outcome in run_suites([suite])[0].outcomes if outcome.faults)
    assert "company_id C77, month 2020-01 and the value 1.5 (earnings_yield_rank)" in outcome.sentence


@pytest.mark.parametrize(
    ("column", "value", "check"), [("date", None, "complete_keys"), ("close", np.inf, "finite")]
)
def test_one_bad_cell_in_a_table(column, value, check):
    prices = market()["prices"]
    rows = prices.with_columns(prices[column].scatter(1234, value))
    assert caught(table_suite(PRICES, witnesses(rows, PRICES.key))) == {(f"prices.{check}", column)}
