"""The readers on EDGAR's own files, and on price files as users saved them."""

import gzip
import json
import zipfile
from datetime import date

import polars as pl
import pytest

from steelyard.core.months import first_month_to_know, month_text
from steelyard.core.tables import ITEMS

from .helpers import Desk

pytestmark = pytest.mark.real_data
APPLE, ALPHABET = "0000320193", "0001652044"
CONCEPTS = {
    "Revenue": "revenue",
    "NetIncome": "net_income",
    "Assets": "total_assets",
    "OperatingCashFlow": "operating_cash_flow",
}


def panel_of_statements(desk, path):
    desk.ingest("sec", path)
    days = pl.date_range(date(2009, 1, 1), date(2026, 9, 1), "1mo", eager=True).dt.month_end()
    ids = desk.table("companies").select("company_id")
    desk.add(prices=ids.join(pl.DataFrame({"date": days, "close": 100.0}), how="cross"))
    return desk.panel()


def test_annual_values_match_an_independent_key_in_the_first_month_they_count(desk, real_data):
    archive = zipfile.ZipFile(real_data / "sec/companyfacts_trimmed.zip")
    tags = [
        (name[3:13], tag)
        for name in archive.namelist()
        for tag in json.loads(archive.read(name))["facts"]["us-gaap"]
    ]
    key = (
        pl.read_csv(real_data / "sec/first_reported.csv", try_parse_dates=True)
        .filter("filed_reliable", pl.col("concept").is_in(list(CONCEPTS)))
        .with_columns(
            company_id=pl.col("cik").cast(pl.String).str.zfill(10),
            variable=pl.col("concept").replace(CONCEPTS),
            month=month_text(first_month_to_know(pl.col("first_filed"))),
        )
        .join(pl.DataFrame(tags, ["company_id", "xbrl_tag"], orient="row"), on=["company_id", "xbrl_tag"])
    )
    known = panel_of_statements(desk, archive.filename).unpivot(
        list(CONCEPTS.values()), index=["company_id", "month"]
    )
    rows = key.join(known, on=["company_id", "month", "variable"])
    assert rows.height == 843
    assert rows["value"].to_list() == pytest.approx(rows["original_value"].to_list(), rel=0.005)


def test_every_item_that_apple_and_alphabet_report_is_filled(desk, real_data):
    panel = panel_of_statements(desk, real_data / "sec/companyfacts")
    # The periods whose own filing has no standard tag for an item.
    unreported = {
        (APPLE, "ppe_net"): [("2009", "2012")],
        (APPLE, "long_term_debt"): [("2009", "2013-04")],
        (APPLE, "short_term_debt"): [("2009", "2014-04")],
        (APPLE, "intangibles"): [("2018", "2027")],
        (ALPHABET, "inventory"): [("2015", "2016-07"), ("2023-12", "2027")],
        (ALPHABET, "ppe_net"): [("2019-12", "2020-04")],
        (ALPHABET, "short_term_debt"): [("2017", "2017-10")],
    }
    rows = panel.filter(pl.col("company_id").is_in([APPLE, ALPHABET])).drop_nulls("period_end")
    rows = rows.filter(pl.col("period_end") > pl.col("period_end").min().over("company_id"))  # a whole year
    gaps = rows.unpivot(ITEMS, index=["company_id", "period_end"]).filter(pl.col("value").is_null())
    for company, end, item, _ in gaps.unique().iter_rows():
        assert any(start < str(end) < stop for start, stop in unreported.get((company, item), ())), (
            item,
            end,
        )
    assert rows.height > 300
    shares = desk.table("statements").filter(company_id=ALPHABET).drop_nulls("shares_outstanding")
    assert shares.filter(filed=date(2022, 7, 27))["shares_outstanding"].item() == pytest.approx(
        13.08e9, rel=0.001
    )


def test_submissions(desk, real_data):
    desk.ingest("sec", real_data / "sec/submissions")
    companies = desk.table("companies")
    assert companies.filter(ticker="FNMA")["exchange"].to_list() == [None, "OTC"]
    assert companies.filter(ticker="EXPE").select("country", "sic", "first_report").row(0) == (
        "US",
        4700,
        date(2005, 8, 12),
    )
    assert companies.filter(name="CARBO CERAMICS INC").select("ticker", "exchange").row(0) == (None, None)


def apple_caps(desk, real_data, source, name):
    desk.ingest(source, real_data / f"prices/{name}.csv.gz")
    desk.ingest("sec", *real_data.glob(f"sec/*/CIK{APPLE}.json.gz"))
    return {month: cap / 1e9 for month, cap in desk.by_month("market_cap").items() if cap}


@pytest.fixture(scope="module")
def true_caps(tmp_path_factory, real_data):
    return apple_caps(Desk(tmp_path_factory.mktemp("apple")), real_data, "yahoo", "yahoo_web_adjclose_AAPL")


def test_splits_are_worked_out_from_the_filings(true_caps):
    assert [round(true_caps[month]) for month in ("2014-05", "2014-06")] == [545, 560]


@pytest.mark.parametrize(
    ("source", "name", "months"),
    [("yahoo", "yfinance_3row_header_AAPL", 170), ("stooq", "stooq_web_aapl_us_d", 48)],
)
def test_dividends_are_worked_out_from_the_filings(desk, real_data, true_caps, source, name, months):
    caps = apple_caps(desk, real_data, source, name)
    both = caps.keys() & true_caps.keys()
    assert len(both) == months
    assert [caps[month] for month in both] == pytest.approx([true_caps[month] for month in both], rel=0.012)


def test_weekly_bars_saved_before_a_later_split(desk, real_data):
    caps = apple_caps(desk, real_data, "yahoo", "yahoo_2018_weekly_AAPL")
    assert desk.by_month("close")["2018-04"] == pytest.approx(162.32)  # 27 April; 4 May's was 183.83
    assert round(caps["2014-05"]) == 545


def test_adjusted_closes_without_known_dividends_give_no_market_cap(desk, real_data):
    tickers = json.loads(gzip.decompress((real_data / "sec/company_tickers.json.gz").read_bytes()))
    facts = zipfile.ZipFile(real_data / "sec/companyfacts_trimmed.zip").extract(
        "CIK0000021344.json", desk.folder
    )
    desk.ingest("sec", facts, desk.write("tickers.json", tickers))
    desk.ingest("yahoo", real_data / "prices/yfinance_close_only_KO.csv.gz")
    assert (desk.panel()["market_cap"].count(), desk.by_month("reason")["2020-01"]) == (
        0,
        "price_basis_unknown",
    )


def test_closes_that_yahoo_left_unadjusted_before_a_split(desk, real_data):
    desk.ingest("yahoo", real_data / "prices/yfinance_history_actions_4063-T.csv.gz")
    prices = desk.table("prices")
    assert prices["close"].to_list() == [20205, 21030, 4161, 4275, 4129]
    assert prices["total_return"].abs().max() < 0.05
