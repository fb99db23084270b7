from datetime import date, timedelta

import pytest

from .building import Built, closes, filing, quarterly

QUARTERS = ("2020-05", "2020-08", "2020-11", "2021-02", "2021-05", "2021-08")
SPLIT = closes(close=400.0, changes={"2020-08": {"close": 100.0, "split_ratio": 4.0}})
FIRST = filing("2020-03-31", "2020-05-10", shares=100, total_assets=30_000)


def fridays(close_on):
    days = (date(2020, 1, 3) + timedelta(weeks=n) for n in range(50))
    return [{"company_id": "A", "date": day} | close_on(day) for day in days]


def test_a_split_moves_neither_market_cap_nor_the_price_change():
    built = Built([FIRST], SPLIT)
    assert built.at("market_cap", "2020-07", "2020-08", "2021-01") == [40_000] * 3
    assert built.at("forward_return", "2020-07") == 0


@pytest.mark.parametrize("filed", ["2020-07-20", "2020-08-05", "2020-08-31", "2020-09-10", None])
@pytest.mark.parametrize("after_split", [False, True])
def test_a_split_never_moves_market_cap_wherever_the_filing_falls(filed, after_split):
    shares = 400 if after_split and filed != "2020-07-20" else 100
    built = Built([FIRST, filing("2020-06-30", filed, shares=shares, total_assets=30_000)], SPLIT)
    assert built.at("market_cap", "2020-07", "2020-08", "2020-09", "2020-10") == [40_000] * 4


def test_a_first_count_beside_a_split_is_not_guessed_at():
    built = Built([filing("2020-06-30", "2020-08-05", shares=400, total_assets=30_000)], SPLIT)
    assert built.at("market_cap", "2020-08") is None
    assert built.reasons == {"may be from before or after a split"}


def test_a_count_filed_after_the_last_weekly_close_counts_for_its_month():
    second = filing("2020-06-30", "2020-09-29", shares=102, total_assets=30_000)
    assert Built([FIRST, second], fridays(lambda day: {"close": 400.0})).at("market_cap", "2020-09") == 40_800


def test_a_split_and_a_filing_after_the_last_weekly_close_do_not_move_market_cap():
    split = date(2020, 10, 2)
    prices = fridays(
        lambda day: {"close": 400 if day < split else 100, "split_ratio": 4 if day == split else 1}
    )
    second = filing("2020-06-30", "2020-09-29", shares=400, total_assets=30_000)
    assert Built([FIRST, second], prices).at("market_cap", "2020-09", "2020-10") == [40_000] * 2


def test_the_newer_of_a_filed_and_a_quoted_count_is_used():
    prices = closes(changes={"2020-06": {"shares_outstanding": 11.0}})
    built = Built(quarterly(3, shares=[10, None, 12], total_assets=100), prices)
    assert built.at("market_cap", "2020-05", "2020-06", "2020-10", "2020-11") == [100, 110, 110, 120]


def test_a_count_filed_on_the_last_trading_day_waits_even_beside_quoted_counts():
    prices = closes(changes={"2020-06": {"shares_outstanding": 11.0}})
    late = filing("2020-06-27", "2020-06-30", shares=12, total_assets=100)
    built = Built([*quarterly(1, shares=10, total_assets=100), late], prices)
    assert built.at("market_cap", "2020-06", "2020-07") == [110, 120]


def test_a_quoted_count_that_lags_its_split_does_not_move_market_cap():
    counts = {"2020-07": 100.0, "2020-08": 100.0, "2020-09": 400.0}
    prices = [row | {"shares_outstanding": counts.get(f"{row['date']:%Y-%m}")} for row in SPLIT]
    assert Built([FIRST], prices).at("market_cap", *counts) == [40_000] * 3


@pytest.mark.parametrize(
    ("counts", "used"),
    [
        pytest.param([54.1, 0.0535, 53.4], [54.1, 54.1, 53.4], id="a thousandth"),
        pytest.param([54, 53_000, 52], [54, 54, 52], id="a thousand times"),
        pytest.param([54, 535, 52], [54, 54, 52], id="an extra digit"),
        pytest.param([54, 3, 52], [54, 54, 52], id="one share class"),
        pytest.param([54_000, 53, 52], [None, 53, 52], id="the first"),
        pytest.param([54_000, 53_000, 52_000, 51], [None, None, None, 51], id="the first three"),
        pytest.param([0.054, 0.053, 52], [None, None, 52], id="the first two in thousands"),
        pytest.param([54, 53_000, 52_000, 51_000, 50], [54, 54, 54, 54, 50], id="three in a row"),
    ],
)
def test_wrong_counts_are_set_aside_and_right_ones_used(counts, used):
    built = Built(quarterly(len(counts), shares=[count * 1e6 for count in counts], total_assets=600e6))
    assert built.at("market_cap", *QUARTERS[: len(counts)]) == [n and pytest.approx(n * 1e7) for n in used]
    assert len(built.set_aside) == sum(count != n for count, n in zip(counts, used, strict=True))
    assert built.reasons == {"gives an implausible market cap"}


def test_a_plausible_but_wrong_first_count_gives_way():
    built = Built(quarterly(2, shares=[5e9, 5e6], total_assets=600e6))
    assert built.at("market_cap", "2020-08") == 50e6


@pytest.mark.parametrize(
    ("counts", "assets", "close"),
    [
        pytest.param([5e6, 160e6], [200e6, 290e6], 10.0, id="a shell takes a company public"),
        pytest.param([50e6, 500e6], [600e6, 6e9], 10.0, id="a merger"),
        pytest.param([500e6, 50e6], [5e9, 5e9], 100.0, id="an unrecorded reverse split"),
    ],
)
def test_a_true_jump_in_the_count_is_used_at_once(counts, assets, close):
    prices = closes(changes={"2020-07": {"close": close}})
    built = Built(quarterly(2, shares=counts, total_assets=assets), prices)
    assert built.at("market_cap", "2020-08") == counts[1] * close
    assert built.set_aside == []


def test_a_doubtful_jump_is_used_once_the_next_count_confirms_it():
    built = Built(quarterly(3, shares=[50e6, 500e6, 501e6], total_assets=600e6))
    assert built.at("market_cap", *QUARTERS[:3]) == [500e6, 500e6, 5.01e9]


def test_a_valuation_may_drift_past_the_bounds():
    prices = closes(changes={"2020-07": {"close": 50.0}, "2020-10": {"close": 200.0}})
    built = Built(quarterly(3, shares=50e6, total_assets=50e6), prices)
    assert (built.at("market_cap", "2020-11"), built.set_aside) == (10e9, [])


@pytest.mark.parametrize("revenue", [0, 1e5, None])
def test_counts_are_judged_by_other_items_where_assets_and_revenue_say_nothing(revenue):
    built = Built(quarterly(5, shares=[50e9, 50e6, 50e6, 50e6, 51e6], revenue=revenue, equity=200e6))
    assert built.at("market_cap", "2020-05", "2020-08", "2021-05") == [None, 500e6, 510e6]


def test_a_count_from_before_any_statement_is_judged_when_one_comes():
    prices = closes(changes={"2020-01": {"shares_outstanding": 50e9}})
    assert Built(quarterly(1, total_assets=600e6), prices).at("reason", "2020-05") == "no_market_cap"
