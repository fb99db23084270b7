"""Undoing adjustments: never a wrong market cap, whatever is downloaded when."""

from datetime import date

import polars as pl
import pytest

from steelyard.core.tables import STATEMENTS
from steelyard.ingest.quotes.filings import filings_of
from steelyard.ingest.vendors.common import shaped

from . import acme
from .helpers import fact

JUNE, SEPTEMBER = date(2020, 6, 30), date(2020, 9, 30)


def caps(desk):
    return {month: cap for month, cap in desk.by_month("market_cap").items() if cap}


def assert_right(found, last, tolerance=1e-9):
    expected = {month: cap for month, cap in acme.MARKET_CAPS.items() if month <= last}
    assert found == pytest.approx(expected, rel=tolerance)


@pytest.mark.parametrize(
    ("layout", "start", "tolerance"),
    [
        ("actions", date(2020, 4, 15), 1e-9),
        ("actions", date(2020, 7, 1), 1e-9),
        ("adjusted actions", date(2020, 4, 15), 1e-9),
        ("web", date(2020, 4, 15), 1e-9),
        ("adjusted", acme.FIRST, 0.012),
    ],
)
def test_downloading_again_after_a_split_and_dividends(desk, layout, start, tolerance):
    desk.ingest("sec", *acme.sec(desk))
    old = desk.write("old/ACME.csv", acme.yahoo_table(layout, through=JUNE), saved=JUNE)
    desk.ingest("yahoo", old)
    desk.ingest("yahoo", *acme.yahoo(desk, layout, start=start))
    desk.ingest("yahoo", old)
    assert_right(caps(desk), "2021-12", tolerance)
    assert desk.by_month("forward_return") == pytest.approx(acme.FORWARD_RETURNS, abs=1e-3)


@pytest.mark.parametrize("layout", ["web", "adjusted"])
def test_a_second_download_that_is_ahead_of_the_filings_leaves_the_past_alone(desk, layout):
    desk.ingest("sec", *acme.sec(desk, filed_by=date(2020, 9, 1)))
    desk.ingest("yahoo", desk.write("ACME.csv", acme.yahoo_table(layout, through=JUNE), saved=JUNE))
    before = caps(desk)
    desk.ingest("yahoo", *acme.yahoo(desk, layout, through=SEPTEMBER))
    assert caps(desk) == pytest.approx(before, rel=1e-3)
    assert desk.by_month("reason")["2020-09"] == "price_basis_unknown"


def test_a_file_that_stops_before_a_split_that_it_is_adjusted_for(desk, capsys):
    desk.ingest("sec", *acme.sec(desk))
    desk.ingest("yahoo", *acme.yahoo(desk, end=date(2019, 12, 31)))
    assert set(desk.by_month("reason").values()) == {"price_basis_unknown"}
    assert caps(desk) == {}
    assert "(a split near or after the last close): yahoo:ACME" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("filings", "prices", "reason"),
    [
        ({"filed_by": JUNE}, acme.yahoo_table("web"), "no filings up to the last close"),
        (
            {"dividends": False},
            acme.yahoo_table("adjusted"),
            "dividends that neither the file nor the filings give",
        ),
        (
            {},
            acme.yahoo_table("adjusted").with_columns(pl.col("Close").round(2)),
            "closes that may or may not be adjusted for dividends",
        ),
    ],
)
def test_no_market_cap_where_the_basis_cannot_be_established(desk, filings, prices, reason):
    desk.ingest("sec", *acme.sec(desk, **filings))
    desk.ingest("yahoo", desk.write("ACME.csv", prices))
    assert reason in desk.table("prices")["basis_unknown"]
    assert not [month for month in caps(desk) if month < "2021-09"]


@pytest.mark.parametrize("times", [0.25, 10], ids=["split", "reverse split"])
def test_a_split_since_the_last_filing_shows_in_the_closes(desk, times):
    desk.ingest("sec", *acme.sec(desk, filed_by=date(2020, 9, 1)))
    close = (
        pl.when(pl.col("Date") < acme.SPLIT)
        .then((pl.col("Close") / times).round(2) * times)
        .otherwise("Close")
    )
    prices = acme.yahoo_table("web", through=SEPTEMBER).with_columns(Close=close)
    desk.ingest("yahoo", desk.write("ACME.csv", prices))
    assert set(desk.table("prices")["basis_unknown"]) == {
        "closes adjusted for something that no filing shows"
    }


def test_closes_that_were_never_adjusted_are_not_adjusted_twice(desk):
    desk.ingest("sec", *acme.sec(desk))
    desk.ingest("yahoo", desk.write("ACME.csv", acme.DAYS.select("date", "close", adj_close="close")))
    assert min(caps(desk)) == "2020-11"


def test_a_split_that_the_file_leaves_out_of_its_list(desk):
    desk.ingest("sec", *acme.sec(desk))
    desk.ingest("yahoo", desk.write("ACME.csv", acme.yahoo_table("web").with_columns(stock_splits=0)))
    assert min(caps(desk)) == "2020-11"


def test_the_public_float_gives_away_a_spin_off(desk):
    facts = acme.sec_facts()
    floats = [
        fact(f"{year}-06-30", 4e9, filed) for year, filed in ((2019, "2020-02-04"), (2020, "2021-02-04"))
    ]
    facts["facts"]["dei"]["EntityPublicFloat"] = {"units": {"USD": floats}}
    desk.ingest("sec", acme.sec(desk)[1], desk.write("facts.json", facts))
    desk.ingest("yahoo", desk.write("ACME.csv", acme.yahoo_table("web").with_columns(pl.col("Close") / 2)))
    assert min(caps(desk)) == "2021-07"


@pytest.mark.parametrize(
    ("shares", "restated", "assets", "split", "doubtful"),
    [
        ([100, 100, 395, 394], None, None, 4, False),
        ([100, 100, 10.1, 10.2], None, None, 0.1, False),
        ([100, 100, 200, 200], None, [1, 1, 2.2, 2.2], 1, False),
        ([100, 100, 200, 200], None, [1, 1, 1, 2.2], 1, True),
        ([100, 100, 173, 173], None, None, 1, True),
        ([100, 100, 200, 200], [1, 1, 1, 1], None, 1, False),
        ([100, 100, 160, 161], [1, 1, 1.5, 1.5], None, 1.5, False),
        ([100, 100, 14, 15], [1, 1, 1, 0.1], None, 0.1, False),
        ([100, 100, 100_000, 100_000], None, None, 1, False),
    ],
    ids=[
        "split",
        "reverse",
        "merger",
        "merger closing",
        "odd",
        "new shares",
        "restated",
        "restated late",
        "thousands",
    ],
)
def test_splits_in_share_counts(shares, restated, assets, split, doubtful):
    rows = pl.DataFrame(
        {
            "company_id": "A",
            "period_end": [end for end, _, _ in acme.QUARTERS[:4]],
            "shares_outstanding": pl.Series(shares, strict=False),
            "total_assets": pl.Series(assets or [1] * 4, strict=False),
            "shares_restated_by": pl.Series(restated or [None] * 4, dtype=pl.Float64),
        }
    )
    filings = filings_of(shaped(rows, STATEMENTS, "shares_restated_by"))
    assert filings.select("split", "doubtful").rows() == [
        (1, False),
        (1, False),
        (split, doubtful),
        (1, False),
    ]
