"""Each broad fault is stopped by its own check, and valid data by none."""

from dataclasses import replace
from datetime import date

import polars as pl
import pytest

from steelyard.core.months import parse_month
from steelyard.core.tables import ITEMS

from .building import candidate_of, failed, market, renamed
from .faults import ALWAYS, BROAD_FAULTS, both, change, close, day, drop, in_may, level, total_return


@pytest.mark.parametrize("fault", BROAD_FAULTS)
def test_a_broad_fault_is_stopped(fault, workspace):
    check, plant = BROAD_FAULTS[fault]
    assert check in failed(candidate_of(plant(market()), workspace), workspace, check.split(".")[0])


def test_a_failure_says_when_and_how_many(workspace):
    tables = market()
    priced = tables["prices"].filter(day.is_between(date(2021, 4, 1), date(2021, 4, 30)), close > 0)
    companies = priced["delisting_return"].null_count()
    outcome = failed(candidate_of(drop("prices", in_may(day))(tables), workspace), workspace)[
        "prices.missing"
    ]
    assert (
        f"fails for {companies} of {companies} companies in 2021-05; ingest the missing" in outcome.sentence
    )


def test_three_companies_that_all_change_units_are_stopped(workspace):
    tables = BROAD_FAULTS["closes turn to cents"][1](survivors(3))
    assert "prices.units" in failed(candidate_of(tables, workspace), workspace)


def test_an_index_other_than_the_floors_is_stopped(workspace):
    simulated = change("index", ALWAYS, level, level / 100)(market(30, 200))
    assert not failed(candidate_of(simulated, workspace), workspace)
    tables = renamed(simulated, "")
    assert set(failed(candidate_of(tables, workspace), workspace)) == {"index.base"}


def test_members_without_features_are_stopped(workspace):
    candidate = candidate_of(market(), workspace)
    short = replace(candidate, features=candidate.features.slice(1))
    assert set(failed(short, workspace)) == {"universe.features"}


def test_a_fault_after_the_month_to_publish_does_not_count(workspace):
    tables = both(BROAD_FAULTS["closes turn to cents"][1], BROAD_FAULTS["two closes for one day"][1])(
        market()
    )
    assert not failed(candidate_of(tables, workspace, parse_month("2023-06")), workspace, "prices")


def survivors(count):
    """The market, cut down to companies that are priced throughout."""
    rows = market()["prices"].group_by("company_id").len().sort("len", "company_id", descending=True)
    kept = pl.col("company_id").is_in(rows["company_id"].head(count).implode())
    return {name: table.filter(kept) if "company_id" in table else table for name, table in market().items()}


def crash(tables):
    """Every stock and the index lose 60% in one month."""
    after = day >= date(2021, 5, 1)
    prices = both(
        change("prices", after, close, close * 0.4),
        change("prices", in_may(day), total_return, (1 + total_return) * 0.4 - 1),
    )
    return both(prices, change("index", after, level, level * 0.4))(tables)


def daily(tables):
    """A row ten days before each month's last, with the same close and no return."""
    prices = tables["prices"].filter(close > 0)
    early = prices.with_columns(day - pl.duration(days=10), delisting_return=pl.lit(None, pl.Float64))
    late = prices.with_columns(split_ratio=1.0, total_return=0.0)
    return tables | {"prices": pl.concat([early, late]).sort("company_id", "date")}


NO_INDEX = drop("index", ALWAYS)
VALID = {
    "as simulated": lambda tables: tables,
    "three companies": lambda tables: survivors(3),
    "one company": lambda tables: survivors(1),
    "one month": lambda tables: market(20, 1),
    "two items": change("statements", ALWAYS, pl.col(ITEMS[2:]), None),
    "annual statements": drop("statements", pl.col("period_months") != 12),
    "statements that start late": drop("statements", pl.col("filed") < date(2021, 5, 5)),
    "an item that starts late": change(
        "statements", pl.col("filed") < date(2021, 5, 5), pl.col("cash"), None
    ),
    "an item given once a year": change("statements", pl.col("period_months") != 12, pl.col("capex"), None),
    "no returns and no index": both(change("prices", ALWAYS, total_return, None), NO_INDEX),
    "a fixed index": change("index", ALWAYS, level, 1073.87),
    "an index two months behind": drop("index", day >= date(2024, 11, 1)),
    "a crash": crash,
    "a crash and no index": both(crash, NO_INDEX),
    "several rows a month": daily,
}


@pytest.mark.parametrize("case", VALID)
def test_valid_data_passes(case, workspace):
    assert not failed(candidate_of(VALID[case](market()), workspace), workspace)
