"""The layouts of Yahoo's, yfinance's and Stooq's files."""

from datetime import date

import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from steelyard.core.errors import SteelyardError
from steelyard.ingest.sources import reader
from steelyard.ingest.vendors import yahoo

DAYS = pd.DatetimeIndex(["2021-06-28", "2021-06-29", "2021-06-30"], name="Date")
BOTH = [
    ("AAA", "2021-06-28", 10),
    ("AAA", "2021-06-30", 12),
    ("BRK-B", "2021-06-29", 21),
    ("BRK-B", "2021-06-30", 22),
]


def closes(*paths, source="yahoo"):
    quotes = reader(source)(paths, {})["quotes"].sort("symbol", "date")
    return quotes.select("symbol", pl.col("date").cast(pl.String), "close").rows()


def downloaded():
    """What `yfinance.download` returns for two tickers."""
    values = {("Close", "AAA"): [10, 11, 12], ("Close", "BRK-B"): [None, 21, 22]}
    values |= {("Volume", "AAA"): 5, ("Volume", "BRK-B"): 5}
    return pd.DataFrame(values, DAYS).rename_axis(columns=["Price", "Ticker"])


@pytest.mark.parametrize(
    "reshape",
    [
        lambda frame: frame,
        lambda frame: frame.swaplevel(axis=1).sort_index(axis=1),
        lambda frame: frame.rename_axis(columns=[None, None]),
        lambda frame: frame["Close"],
        lambda frame: frame.stack(future_stack=True),
        lambda frame: frame.tz_localize("America/New_York").iloc[::-1],
    ],
    ids=["by field", "by ticker", "unnamed levels", "closes alone", "long", "zoned, newest first"],
)
@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_many_tickers_in_one_file(tmp_path, reshape, ending):
    getattr(reshape(downloaded()), f"to_{ending}")(path := tmp_path / f"download.{ending}")
    assert closes(path) == BOTH


def test_workbooks_with_merged_headings_or_a_worksheet_for_each_ticker(tmp_path):
    downloaded().to_excel(merged := tmp_path / "merged.xlsx", engine="xlsxwriter")
    with xlsxwriter.Workbook(sheets := tmp_path / "sheets.xlsx") as workbook:
        for ticker in ("AAA", "BRK-B"):
            pl.from_pandas(downloaded().xs(ticker, axis=1, level=1).reset_index()).write_excel(
                workbook, ticker
            )
    assert closes(merged) == closes(sheets) == BOTH


@pytest.mark.parametrize(
    "name",
    [
        "BRK-B.csv",
        "brk.b.csv",
        "BRK_B.csv",
        "BRK-B (2).csv",
        "prices_BRK-B.csv",
        "brk-b_us_d.csv",
        "brk-b.us.txt",
    ],
)
def test_the_ticker_comes_from_the_name(desk, name):
    assert closes(desk.write(name, "Date,Close\n2021-06-30,22")) == [BOTH[-1]]


def test_a_polish_stooq_file_resaved_by_a_spreadsheet(desk):
    path = desk.write(
        "aaa_us_d.csv", "Data;Otwarcie;Zamkniecie\n29.06.2021;1;1.011,5\n30.06.2021;1;1.012,5\n;;"
    )
    assert closes(path, source="stooq")[-1] == ("AAA", "2021-06-30", 1012.5)


@pytest.mark.parametrize(
    ("source", "days", "expected"),
    [
        (
            "yahoo",
            "2018-04-16 2018-04-23 2018-04-30",
            [("2018-04-20", 1), ("2018-04-27", 2), ("2018-05-04", 3)],
        ),
        (
            "yahoo",
            "2018-03-19 2018-03-26 2018-04-02",
            [("2018-03-23", 1), ("2018-03-29", 2), ("2018-04-06", 3)],
        ),
        ("yahoo", "2018-04-20 2018-04-27 2018-05-04", [("2018-04-26", 1), ("2018-05-10", 3)]),
        (
            "yahoo",
            "2018-02-01 2018-03-01 2018-04-01",
            [("2018-02-28", 1), ("2018-03-29", 2), ("2018-04-30", 3)],
        ),
        ("yahoo", "2018-02-01 2018-03-01 2018-03-14", [("2018-02-28", 1), ("2018-03-14", 3)]),
        ("yahoo", "2018-04-01 2018-05-01 2018-06-01", [("2018-04-30", 1), ("2018-05-31", 2)]),
        (
            "yahoo",
            "2017-07-01 2017-10-01 2018-01-01",
            [("2017-09-29", 1), ("2017-12-29", 2), ("2018-03-29", 3)],
        ),
        ("stooq", "2018-03-18 2018-03-25 2018-04-01", [("2018-03-16", 1), ("2018-03-29", 3)]),
        (
            "stooq",
            "2018-01-31 2018-02-28 2018-03-31",
            [("2018-01-31", 1), ("2018-02-28", 2), ("2018-03-29", 3)],
        ),
    ],
    ids=[
        "weeks",
        "Good Friday",
        "weeks from Friday",
        "months",
        "live row",
        "unfinished",
        "quarters",
        "Sundays",
        "ends",
    ],
)
def test_bars_are_dated_by_their_close(desk, source, days, expected):
    path = desk.write(
        "AAA.csv", pl.DataFrame({"Date": days.split(), "Close": [1, 2, 3]}), saved=date(2018, 6, 15)
    )
    assert [row[1:] for row in closes(path, source=source)] == expected


def test_the_sp500_becomes_the_index(desk, monkeypatch):
    monkeypatch.setattr(yahoo, "BATCH_ROWS", 0)
    for ticker in ("^GSPC", "^DJI", "AAA"):
        desk.write(f"prices/{ticker}.csv", "Date,Close\n2021-07-30,4395.26")
    desk.ingest("yahoo", desk.folder / "prices")
    assert desk.table("index").rows() == [(date(2021, 7, 30), 4395.26)]
    assert desk.table("prices")["company_id"].to_list() == ["AAA"]


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (
            "Date,Close,Adj Close\n2014-06-05,700,90\n2014-06-06,700,90\n2014-06-09,100,90",
            [(700, None), (700, None), (100, 7)],
        ),
        (
            "Date,Close,Adj Close,Stock Splits\n2014-06-05,50,45,0\n2014-06-06,50,45,1.324",
            [(66.2, None), (50, None)],
        ),
        (
            "Date,Close,Adj Close,Stock Splits\n2014-06-05,50,45,0\n2014-06-06,51,46,0.1",
            [(5, None), (51, 0.1)],
        ),
        ("Date,Close,Adj Close,Stock Splits\n2014-06-05,50,45,0\n2014-06-06,,,2", [(100, None)]),
        ("Date,Close,Adj Close\n2019-06-05,100,45\n2019-06-06,50,45", [(100, None), (50, None)]),
    ],
    ids=["before 2017", "spin-off", "reverse", "on a day without a close", "a payout of half"],
)
def test_splits_in_the_file(desk, rows, expected):
    desk.ingest("yahoo", desk.write("AAA.csv", rows))
    assert desk.table("prices").select(pl.col("close").round(6), "split_ratio").rows() == expected


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("prices.csv", "Date,Close\n2021-06-30,1", "does not say whose prices"),
        ("AAA.csv", "Date,Open\n2021-06-30,1", "holds no table with the columns Date and Close"),
        ("AAA.csv", "Exceeded the daily hits limit", "holds no table"),
        ("AAA.csv", "Date,Close", "holds no closes"),
        ("AAA.csv", "Date,Close\n2021-06-30,oops", "row 2, column close"),
        ("AAA.csv", "Date,Close\n01/02/2021,1", "ambiguous"),
        ("AAA.csv", "Date,Close,Close\n2021-06-30,1,2", "two columns named Close"),
        ("AAA.csv", "Date,Close\n2021-06-30,1\n2021-06-30,2", "two rows for AAA on 2021-06-30"),
        ("AAA.json", "{}", "Found no file ending in"),
    ],
)
def test_bad_files_are_refused(desk, name, content, message):
    with pytest.raises(SteelyardError, match=message):
        closes(desk.write(name, content))
