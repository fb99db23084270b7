"""Whose prices they are, and which source is used."""

from datetime import date

import polars as pl
import pytest

from . import acme


def month_ends(first, last, close):
    days = pl.date_range(date(first, 1, 1), date(last, 12, 1), "1mo", eager=True).dt.month_end()
    return pl.DataFrame({"Date": days, "Close": close, "Adj Close": close, "Stock Splits": 0})


def spans(desk):
    years = pl.col("date").dt.year()
    return (
        desk.table("prices")
        .group_by("company_id")
        .agg(a=years.min(), b=years.max())
        .sort("a", "company_id")
        .rows()
    )


def test_a_ticker_that_passes_to_another_company_has_two_histories(desk):
    desk.ingest(
        "yahoo", desk.write("X.csv", pl.concat([month_ends(2011, 2013, 10), month_ends(2015, 2017, 90)]))
    )
    assert spans(desk) == [("X-2013-12", 2011, 2013), ("X", 2015, 2017)]
    desk.add(companies={"company_id": ["old", "new"], "ticker": "X", "listed": ["2001-01-01", "2015-01-05"]})
    assert spans(desk) == [("old", 2011, 2013), ("new", 2015, 2017)]
    assert set(desk.panel()["forward_return"].drop_nulls()) == {0}


def test_an_unbroken_history_follows_the_company_through_a_change_of_ticker(desk):
    desk.add(
        companies={
            "company_id": ["A", "A", "B"],
            "ticker": ["FB", "META", "META"],
            "valid_from": [None, "2016-06-09", None],
        }
    )
    desk.ingest("yahoo", desk.write("META.csv", month_ends(2014, 2017, 10)))
    assert spans(desk) == [("A", 2014, 2017)]


def test_a_dead_security_is_not_given_to_todays_holder_of_its_ticker(desk):
    desk.ingest("sec", *acme.sec(desk))
    rows = "PERMNO,date,TICKER,PRC,RET\n1,20190131,ACME,5,0\n2,20211231,ACME,100,0"
    desk.ingest("crsp", desk.write("msf.csv", rows))
    assert spans(desk) == [("1", 2019, 2019), (acme.CIK, 2021, 2021)]


def test_a_cik_beats_a_ticker_and_a_gvkey_may_look_like_a_cik(desk):
    desk.ingest("sec", *acme.sec(desk))
    rows = "gvkey,datadate,tic,cik,prccm,ajexm\n42,20211231,OTHER,42,100,1"
    desk.ingest("compustat", desk.write("secm.csv", rows))
    desk.add(index={"date": ["2021-12-31"], "level": [4766.18]})
    assert spans(desk) == [(acme.CIK, 2021, 2021)]


def test_one_vendor_carries_on_where_a_better_one_stops(desk):
    desk.ingest("sec", *acme.sec(desk))
    desk.ingest("yahoo", *acme.yahoo(desk))
    msf = pl.read_csv(acme.crsp(desk)[1]).filter(pl.col("date") < "2020-08")
    desk.ingest("crsp", desk.write("msf.csv", msf))
    assert desk.table("prices")["quoted_as"].rle().struct.field("value").to_list() == [
        "yahoo:ACME",
        "crsp:10042",
        "yahoo:ACME",
    ]
    assert desk.by_month("market_cap") == pytest.approx(acme.MARKET_CAPS)
    assert desk.by_month("forward_return") == pytest.approx(acme.FORWARD_RETURNS)


def test_the_users_own_rows_come_first_and_survive_later_ingests(desk):
    desk.add(
        prices={
            "company_id": "X",
            "date": ["2015-01-30", "2015-12-31"],
            "close": [11, None],
            "delisting_return": [None, -0.5],
        }
    )
    for _ in range(2):
        desk.ingest("yahoo", desk.write("X.csv", month_ends(2015, 2015, 10)))
        prices = desk.table("prices").select("close", "delisting_return")
        assert (prices.height, prices.row(0), prices.row(-1)) == (12, (11, None), (10, -0.5))
