from datetime import date

import pytest

from steelyard.core.months import format_month

from .building import Built, closes, quarterly

MARKET = closes(company="Z")


def among(**prices):
    filings = [row for name in prices for row in quarterly(12, name, shares=1e6, total_assets=1e7)]
    return Built(filings, [row for rows in prices.values() for row in rows])


def ending_at(company, close):
    return closes(company=company, changes={"2021-06": {"close": close}})


def test_total_returns_compound_and_price_changes_fill_in():
    changes = {
        "2020-07": {"total_return": 0.1},
        "2020-08": {"close": 6.0, "split_ratio": 2.0},
        "2021-07": {"total_return": 0.5},
    }
    assert Built(prices=closes(changes=changes)).at("forward_return", "2020-06") == pytest.approx(0.32)


def test_the_label_is_one_only_above_the_median_of_members():
    built = among(A=ending_at("A", 9.0), B=ending_at("B", 11.0), C=ending_at("C", 12.0))
    assert [built.at("label", "2020-06", company=name) for name in "ABC"] == [0, 0, 1]

    outsiders = ending_at("X", 50.0) + ending_at("Y", 50.0)
    built = Built(
        quarterly(4, shares=1e6, total_assets=1e7), ending_at("A", 9.0) + ending_at("B", 11.0) + outsiders
    )
    assert [built.at("label", "2020-06", company=name) for name in "AB"] == [0, 1]


def test_both_are_empty_until_the_horizon_has_passed_even_for_the_delisted():
    built = among(A=closes(last="2022-03", changes={"2022-03": {"delisting_return": -0.5}}), Z=MARKET)
    for company in "AZ":
        assert None not in built.at("label", "2021-11", "2021-12", company=company)
        assert built.at("forward_return", "2022-01", company=company) is None
        assert built.at("label", "2022-01", company=company) is None


def test_the_horizon_is_a_setting():
    built = Built(prices=ending_at("A", 12.0), settings={"model": {"horizon_months": 3}})
    assert built.at("forward_return", "2021-02", "2021-03", "2022-09", "2022-10") == [0, 0.2, 0, None]


LAST_MONTH = {"close": 4.0, "total_return": -0.6}


@pytest.mark.parametrize(
    "prices",
    [
        closes(last="2021-03", changes={"2021-03": LAST_MONTH | {"delisting_return": -0.7}}),
        [
            *closes(last="2021-03", changes={"2021-03": LAST_MONTH}),
            {"company_id": "A", "date": date(2021, 4, 9), "delisting_return": -0.7},
        ],
    ],
    ids=["on the last price", "on a row of its own"],
)
def test_a_delisted_company_keeps_its_loss_and_stays_in_the_median(prices):
    built = among(A=prices, B=ending_at("B", 9.0), C=ending_at("C", 9.5))
    assert built.at("forward_return", "2020-02", "2020-06", "2021-03") == [0, -0.88, -0.7]
    assert [built.at("label", "2020-06", company=name) for name in "ABC"] == [0, 0, 1]


def test_a_total_loss_is_minus_one():
    built = among(A=closes(last="2021-03", changes={"2021-03": {"delisting_return": -1.0}}), Z=MARKET)
    assert built.at("forward_return", "2020-06") == -1


@pytest.mark.parametrize(("last", "forward_return"), [("2022-09", 0.2), ("2022-10", None)])
def test_prices_that_ended_three_months_before_the_markets_are_a_delisting(last, forward_return):
    built = among(A=closes(last=last, changes={last: {"close": 12.0}}), Z=MARKET)
    assert built.at("forward_return", "2021-12") == forward_return


def test_in_a_gap_the_last_earlier_price_stands_in():
    changes = {"2020-09": None, "2021-05": {"close": 11.0}, "2021-06": None, "2021-07": {"close": 20.0}}
    built = Built(prices=closes(changes=changes))
    assert built.at("forward_return", "2020-04", "2020-05", "2020-06", "2020-07") == [0, 0.1, 0.1, 1]


def test_a_reused_ticker_makes_two_histories():
    facts = [{"company_id": name, "ticker": "T"} for name in "AB"]
    prices = closes(last="2020-12") + closes("2021-01", close=90.0, company="B")
    built = Built(quarterly(12, "B", shares=1e6, total_assets=1e8), prices, companies=facts)
    assert built.at("forward_return", "2020-12") == 0
    assert built.at("momentum_1m_missing", "2021-01", "2021-02", company="B") == [1, 0]


def test_a_label_is_known_once_a_price_a_delisting_or_three_quiet_months_settle_it():
    gap = closes(company="B", changes={"2021-06": None})
    delisted = closes(company="D", last="2021-05", changes={"2021-05": {"delisting_return": -0.5}})
    built = among(A=closes(), B=gap, C=closes(company="C", last="2021-05"), D=delisted)
    known = [format_month(built.at("known_from", "2020-06", company=name)) for name in "ABCD"]
    assert known == ["2021-06", "2021-07", "2021-08", "2021-06"]


def test_the_next_return_counts_a_delisting_once():
    changes = {"2021-05": {"close": 4.0, "delisting_return": -0.7}}
    built = among(A=closes(last="2021-05", changes=changes), Z=MARKET)
    assert built.at("next_return", "2021-03", "2021-04", "2021-05") == [0, pytest.approx(-0.88), None]
    assert built.at("next_return", "2022-12", company="Z") is None


def test_the_next_return_spans_a_halt_and_waits_for_a_late_delisting_return():
    halted = closes(changes={"2021-05": None, "2021-06": None, "2021-07": {"close": 2.0}})
    late = {"company_id": "B", "date": date(2021, 8, 16), "delisting_return": -0.6}
    built = among(A=halted, B=[*closes(company="B", last="2021-04"), late])
    assert [built.at("next_return", "2021-04", company=name) for name in "AB"] == pytest.approx([-0.8, -0.6])
