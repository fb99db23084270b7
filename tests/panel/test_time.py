"""When a filing counts, and which period's items a month gets."""

from datetime import date

import pytest

from steelyard.core.errors import SteelyardError
from steelyard.core.months import format_month
from steelyard.core.tables import ITEMS
from steelyard.panel.prices import last_finished_month

from .building import Built, closes, filing, frames, quarterly


def first_month_with(built, item):
    return next(month for month, value in built.history(item).items() if value is not None)


@pytest.mark.parametrize(
    ("filed", "first"),
    [
        ("2021-05-10", "2021-05"),
        ("2021-05-27", "2021-05"),
        ("2021-05-28", "2021-06"),  # the last trading day, as the 31st is Memorial Day
        ("2021-05-30", "2021-06"),
        ("2020-12-31", "2021-01"),
        (None, "2021-03"),
        ("2020-11-15", "2021-03"),
    ],
)
def test_a_filing_counts_once_it_precedes_a_last_trading_day(filed, first):
    assert first_month_with(Built([filing("2020-12-31", filed, cash=5)]), "cash") == first


def test_the_lag_for_undated_filings_is_a_setting():
    built = Built([filing("2020-12-31", cash=5)], settings={"data": {"filing_lag_months": 5}})
    assert first_month_with(built, "cash") == "2021-05"


@pytest.mark.parametrize(
    ("last_day", "month"),
    [
        ("2021-05-27", "2021-04"),
        ("2021-05-28", "2021-05"),
        ("2021-05-31", "2021-05"),
        ("2021-05-03", "2021-04"),
    ],
)
def test_an_unfinished_month_is_left_out(last_day, month):
    last = {"company_id": "A", "date": date.fromisoformat(last_day), "close": 11.0}
    assert max(Built(prices=[*closes(last="2021-04"), last]).history("close")) == month


def test_only_a_close_finishes_a_month():
    announced = {"company_id": "A", "date": date(2023, 3, 31), "split_ratio": 2.0}
    assert (
        format_month(last_finished_month(frames({"prices": [*closes(), announced]})["prices"])) == "2022-12"
    )
    with pytest.raises(SteelyardError, match="no prices"):
        last_finished_month(frames({})["prices"])


def test_a_months_price_is_its_last_close():
    days = [(date(2020, 1, 2), 9.0), (date(2020, 1, 30), 12.0), (date(2020, 1, 31), None)]
    prices = [{"company_id": "A", "date": day, "close": close} for day, close in days] + closes("2020-02")
    assert Built(prices=prices).at("close", "2020-01") == 12


def test_a_restatement_counts_from_its_own_filing():
    built = Built(
        [
            filing("2024-03-31", "2024-05-01", 12, revenue=100),
            filing("2024-03-31", "2025-05-02", 12, revenue=90),
            filing("2025-03-31", "2025-05-02", 12, revenue=120),
        ],
        closes("2024-05", "2025-06"),
    )
    assert list(built.history("revenue").values()) == [100] * 12 + [120] * 2
    assert built.at("revenue_year_ago", "2025-04", "2025-05") == [None, 90]


def test_a_restatement_replaces_only_the_items_it_gives():
    built = Built(
        [filing("2020-12-31", "2021-02-10", cash=5, inventory=7), filing("2020-12-31", "2021-06-10", cash=6)]
    )
    assert built.at("cash", "2021-05", "2021-06") == [5, 6]
    assert built.at("inventory", "2021-06") == 7


@pytest.mark.parametrize(("end", "inventory"), [("2021-01-14", 7), ("2021-01-15", None)])
def test_period_ends_within_14_days_are_one_period(end, inventory):
    built = Built(
        [filing("2020-12-31", "2021-02-10", cash=5, inventory=7), filing(end, "2021-06-10", cash=6)]
    )
    assert (built.at("cash", "2021-06"), built.at("inventory", "2021-06")) == (6, inventory)


def test_items_come_from_the_latest_period_with_total_assets():
    built = Built(quarterly(3, total_assets=[100, None, 120], cash=[1, 2, None]))
    assert built.at("cash", "2020-05", "2020-08", "2020-11") == [1, 1, None]


def test_without_total_assets_the_latest_period_with_any_item_serves():
    built = Built(quarterly(3, cash=[1, 2, None], shares=50))
    assert built.at("cash", "2020-05", "2020-08", "2020-11") == [1, 2, 2]


def test_an_old_period_filed_late_displaces_nothing():
    late = filing("2019-12-31", "2020-09-01", total_assets=90, shares=9)
    built = Built([*quarterly(2, total_assets=[100, 110], shares=[10, 11]), late])
    assert (built.at("total_assets", "2020-09"), built.at("market_cap", "2020-09")) == (110, 110)


def revenue(*rows, month="2021-12"):
    return Built(filing(end, months=span, revenue=value) for end, span, value in rows).at("revenue", month)


YEAR_TO_DATE = [("2021-09-30", 9, 330), ("2020-12-31", 12, 400), ("2020-09-30", 9, 290)]
QUARTERS = [("2020-12-31", 3, 101), ("2021-03-31", 3, 102), ("2021-06-30", 3, 103), ("2021-09-30", 3, 104)]


def test_flows_prefer_the_year_then_year_to_date_then_quarters():
    assert revenue(("2021-09-30", 12, 500), *YEAR_TO_DATE, *QUARTERS) == 500
    assert revenue(*YEAR_TO_DATE, *QUARTERS) == 440
    assert revenue(*QUARTERS) == 410
    assert revenue(*QUARTERS[1:]) is None


def test_a_quarter_is_derived_by_subtraction():
    earlier = [("2020-12-31", 3, 90), ("2021-03-31", 3, 95)]
    assert revenue(*earlier, ("2021-06-30", 6, 200), ("2021-09-30", 9, 305)) == 90 + 95 + 105 + 105


def test_a_fourth_quarter_is_the_year_less_three_quarters():
    first_three = [(f"2020-{end}", 3, 100) for end in ("03-31", "06-30", "09-30")]
    assert revenue(*first_three, ("2020-12-31", 12, 470), *QUARTERS[1:]) == 170 + 309


def test_no_quarter_is_invented_from_a_year():
    rows = ("2020-12-31", 12, 470), ("2021-03-31", 3, 120)
    assert revenue(*rows, month="2021-03") == 470
    assert revenue(*rows, month="2021-06") is None


def test_a_flow_that_stops_being_reported_does_not_live_on():
    built = Built(quarterly(6, total_assets=100, revenue=[10] * 5 + [None]))
    assert built.at("revenue", "2021-05", "2021-08") == [40, None]


def test_a_53_week_year_has_a_year_before_it():
    years = [filing("2019-12-28", None, 12, revenue=100), filing("2021-01-02", "2021-02-20", 12, revenue=110)]
    assert Built(years).at("revenue_year_ago", "2021-02") == 100


def test_quarters_of_12_and_16_weeks_add_up():
    ends = ["2020-11-07", "2021-01-30", "2021-05-22", "2021-08-14"]
    assert revenue(*((end, 3, 25) for end in ends)) == 100


def test_a_changed_fiscal_year_never_mixes_overlapping_months():
    old = [("2020-06-30", 12, 400), ("2020-09-30", 3, 101), ("2020-12-31", 6, 203)]
    new = [("2021-03-31", 3, 103), ("2021-06-30", 6, 207), ("2021-12-31", 12, 420)]
    assert revenue(*old, *new, month="2021-06") is None
    assert revenue(*old, *new, month="2021-09") == 410
    assert revenue(*old, *new, month="2022-03") == 420


def test_a_period_goes_stale_after_18_months():
    built = Built([filing("2020-03-31", "2020-05-10", total_assets=100, shares=10)])
    assert built.at("total_assets", "2021-09", "2021-10") == [100, None]
    assert built.at("market_cap", "2021-09", "2021-10") == [100, None]
    assert built.at("reason", "2021-09", "2021-10") == [None, "stale_statements"]


def test_prices_alone_give_a_panel_with_no_members():
    built = Built()
    assert set(built.history("reason").values()) == {"no_statements"}
    assert built.panel.rows.select(ITEMS).count().sum_horizontal().item() == 0
    assert built.features.shape == (0, 90)


def test_a_first_month_that_is_unfinished_gives_an_empty_panel():
    built = Built(quarterly(1, cash=1), [{"company_id": "A", "date": date(2021, 5, 3), "close": 1.0}])
    assert built.panel.rows.is_empty() and built.features.is_empty()
