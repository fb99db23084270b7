from datetime import date

import pytest

from steelyard.panel.universe import REASONS

from .building import Built, closes, quarterly

FILINGS = quarterly(12, shares=20e6, total_assets=300e6)  # worth $200M
OLD = {"company_id": "A", "listed": date(2000, 1, 3)}


def reasons(*months, facts=(OLD,), index=(), filings=FILINGS, **settings):
    tables = {"companies": list(facts), "index": [{"date": day, "level": level} for day, level in index]}
    built = Built(filings, closes(last="2023-06"), {"universe": settings}, **tables)
    history = built.history("reason")
    assert built.history("in_universe") == {month: reason is None for month, reason in history.items()}
    return [history[month] for month in months]


def test_country_exchange_and_sector():
    expected = [
        ({}, None),
        ({"country": "United States", "exchange": "NasdaqGS", "sector": "Energy"}, None),
        ({"country": "U.S.A.", "exchange": "NYSE American"}, None),
        ({"country": "us", "exchange": "amex", "sic": 5999}, None),
        ({"country": "Unknown", "exchange": "unknown", "sector": "Unknown"}, None),
        ({"country": "CA", "exchange": "OTC"}, "not_us"),
        ({"exchange": "OTC"}, "other_exchange"),
        ({"exchange": "Nasdaq Stockholm"}, "other_exchange"),
        ({"sector": "Financials"}, "financial"),
        ({"sector": "40"}, "financial"),
        ({"sector": "40101010", "sic": 2834}, "financial"),
        ({"sic": 6000}, "financial"),
        ({"sic": 6999, "sector": "Unknown"}, "financial"),
        ({"sic": 6798, "sector": "Real Estate"}, None),
        ({"sic": 7000}, None),
    ]
    ids = [f"{n:02d}" for n in range(len(expected))]
    built = Built(
        [row for name in ids for row in quarterly(1, name, shares=20e6, total_assets=300e6)],
        [row for name in ids for row in closes("2020-06", "2020-06", company=name)],
        companies=[{"company_id": name} | facts for name, (facts, _) in zip(ids, expected, strict=True)],
    )
    assert built.panel.rows["reason"].to_list() == [reason for _, reason in expected]


def test_a_blank_in_a_later_row_keeps_the_earlier_value():
    facts = [OLD | {"sic": 6021}, {"company_id": "A", "exchange": "NYSE", "valid_from": date(2021, 1, 4)}]
    assert reasons("2021-06", facts=facts) == ["financial"]


@pytest.mark.parametrize(("day", "july"), [(30, "other_exchange"), (31, None)])
def test_a_change_holds_once_it_is_valid_at_the_last_close(day, july):
    facts = [OLD, OLD | {"exchange": "OTC", "valid_from": date(2021, 7, day)}]
    assert reasons("2021-06", "2021-07", "2021-08", facts=facts) == [None, july, "other_exchange"]


def test_age_counts_from_listing_else_from_the_first_price():
    assert reasons("2021-05", "2021-06", facts=[OLD | {"listed": date(2018, 6, 20)}]) == ["too_young", None]
    assert reasons("2022-12", "2023-01", facts=[]) == ["too_young", None]
    assert reasons("2020-12", "2021-01", facts=[], min_listed_months=12) == ["too_young", None]


def test_the_floor_follows_the_index_of_the_same_month():
    index = [(date(2021, 6, 30), 2147.74), (date(2021, 7, 31), 2148.0), (date(2021, 9, 1), 1000.0)]
    months = "2021-05", "2021-06", "2021-07", "2021-08", "2021-09"
    assert reasons(*months, index=index) == [None, None, "too_small", "too_small", None]


def test_without_an_index_the_floor_is_fixed():
    assert reasons("2021-06", min_market_cap=200e6) == [None]
    assert reasons("2021-06", min_market_cap=201e6) == ["too_small"]


def test_missing_statements_and_counts_have_their_own_reasons():
    found = reasons("2020-04", "2020-05", "2021-10", filings=quarterly(1, total_assets=300e6))
    assert found == ["no_statements", "no_market_cap", "stale_statements"]
    assert set(found) < set(REASONS)
