"""A table as people save it gives the clean result, or a message that names the cause."""

import gzip
from datetime import date, datetime

import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from steelyard import pipeline
from steelyard.core.errors import SteelyardError
from steelyard.core.workspace import Workspace
from steelyard.ingest.read import read_tables, sheets_in

HEADER = "company_id,date,close,total_return"
CLEAN = f"{HEADER}\n037833100,2020-01-31,1234.5,-0.05\n26138E109,2020-02-03,12.125,\n"
ROWS = [("037833100", date(2020, 1, 31), 1234.5, -0.05), ("26138E109", date(2020, 2, 3), 12.125, None)]


@pytest.fixture
def read(tmp_path):
    def read(content, name="prices.csv"):
        if content is not None:
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return next(iter(read_tables(sheets_in([tmp_path / name])).values()))

    return read


def rows(table):
    return table.select(HEADER.split(",")).rows()


def dates(first, second):
    return CLEAN.replace("2020-01-31", first).replace("2020-02-03", second)


def workbook(path, **worksheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yyyy"}) as book:
        for name, cells in worksheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(cells):
                sheet.write_row(number, 0, row)


SAVED = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "windows lines": CLEAN.replace("\n", "\r\n"),
    "old mac lines": CLEAN.replace("\n", "\r"),
    "no final newline": CLEAN.strip(),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "german thousands": CLEAN.replace(",", ";").replace(".", ",").replace("1234", "1.234"),
    "french thousands": CLEAN.replace(",", ";").replace(".", ",").replace("1234", "1\u202f234"),
    "accounting": CLEAN.replace("1234.5", '"$1,234.50"').replace("-0.05", "(5%)"),
    "other letter case": CLEAN.replace(HEADER, "Company ID,DATE,Close,TotalReturn"),
    "spaces": CLEAN.replace(",", " , "),
    "blank rows": CLEAN.replace("\n", "\n\n,,,\n  \n"),
    "title": 'Month-end prices\n"Source: a vendor, 2020"\n\n' + CLEAN,
    "separator hint": "sep=,\n" + CLEAN,
    "unnamed index": f",{HEADER}\n0,037833100,2020-01-31,1234.5,-0.05\n1,26138E109,2020-02-03,12.125,\n",
    "unknown column": CLEAN.replace("\n", ",note\n"),
    "words for blank": CLEAN.replace("12.125,", "12.125,#N/A"),
    "repeated row": CLEAN + "037833100,2020-01-31,1234.5,\n",
    "month first": dates("1/31/2020", "2/3/2020"),
    "day first": dates("31.01.20", "03.02.20"),
    "month names": dates("31-Jan-2020", '"February 3, 2020"'),
    "compact dates": dates("20200131", "20200203"),
    "times": dates("2020-01-31 23:00:00-05:00", "2020-02-03T00:00:00Z"),
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_a_saved_csv_reads_like_the_clean_one(read, text):
    assert rows(read(text)) == ROWS


def test_other_formats_read_like_the_clean_csv(read, tmp_path):
    frame = pl.DataFrame(ROWS, HEADER.split(","), orient="row")
    frame.write_parquet(tmp_path / "prices.parquet")
    workbook(
        tmp_path / "data.xlsx", Notes=[["date", "close"]], Prices=[["A title"], [], frame.columns, *ROWS]
    )
    workbook(tmp_path / "prices.xlsx", Sheet1=[frame.columns, *ROWS], Sheet2=[["Notes"]])
    assert rows(read(gzip.compress(CLEAN.encode()), "Prices_2020.CSV.GZ")) == ROWS
    for name in ("prices.parquet", "data.xlsx", "prices.xlsx"):
        assert rows(read(None, name)) == ROWS
    pipeline.ingest({"prices": frame.to_pandas()})
    assert rows(Workspace().read_tables()["prices"]) == ROWS


REFUSED = {
    "row 2, column date: '01/02/2020' is ambiguous": dates("01/02/2020", "02/03/2020"),
    "row 3, column date: '2020-02-30' is not a date": dates("2020-01-31", "2020-02-30"),
    "row 2, column date: '13/01/2020' is not a date, or is not written like": dates(
        "13/01/2020", "01/14/2020"
    ),
    "row 2, column date: '43861' is not a date": dates("43861", "43864"),
    "row 2, column close: '1.234' is ambiguous": "company_id;date;close\nA;2020-01-31;1.234\n",
    "row 2, column close: '1,234' is ambiguous": 'company_id,date,close\nA,2020-01-31,"1,234"\n',
    "row 3, column close: '12,5' is not a number": CLEAN.replace("12.125", '"12,5"'),
    "row 3, column close: '#DIV/0!' is not a number": CLEAN.replace("12.125", "#DIV/0!"),
    "row 7, column close: 'x' is not a number": "Title\n\n"
    + CLEAN.replace("\n2", "\n\n \n2").replace("12.125", "x"),
    "row 3, column close: inf is not a finite": CLEAN.replace("12.125", "inf"),
    "row 4, column date: is empty": CLEAN + "Total,,1246.625,\n",
    "row 3, column company_id: a spreadsheet has turned": CLEAN.replace("26138E109", "2.61E+113"),
    "row 3: 2 cells, but the header has 4": CLEAN[:-12],
    "row 2: 5 cells, but the header has 4": CLEAN.replace("1234", "1,234"),
    "row 2, column note: a quote is not closed": CLEAN.replace("total_return", "note").replace("-0.05", '"'),
    "row 4 are duplicates .* disagree in column close": CLEAN + "037833100,2020-01-31,1234.6,\n",
    "lacks the required column close": CLEAN.replace("close", "price"),
    "has two columns named close": CLEAN.replace("total_return", "Close"),
    "has no header row": "",
    "is not UTF-8": CLEAN.encode("utf-16"),
}


@pytest.mark.parametrize(("message", "content"), REFUSED.items(), ids=list(REFUSED))
def test_a_doubtful_file_is_refused_by_row_and_column(read, message, content):
    with pytest.raises(SteelyardError, match=rf"prices\.csv.*{message}"):
        read(content)


@pytest.mark.parametrize("name", ["prices.csv.gz", "prices.parquet", "prices.xlsx", "prices.xls"])
def test_a_damaged_file_is_named(read, name):
    with pytest.raises(SteelyardError, match=f"{name} cannot be read"):
        read(gzip.compress(CLEAN.encode())[:-20], name)


def test_a_header_alone_is_an_empty_table(read):
    assert read(HEADER + "\n").height == read(HEADER).height == 0


def test_text_stays_text(read):
    table = read(
        'company_id,ticker,name,country\n007,NA,"Null, Inc.\nthe second line",N/A\n', "companies.csv"
    )
    assert table.select("company_id", "ticker", "name", "country").row(0) == (
        "007",
        "NA",
        "Null, Inc.\nthe second line",
        None,
    )


def test_a_statement_spans_three_months_unless_it_says_otherwise(read):
    header = "company_id,period_end,period_months\n"
    assert read(header + "A,2020-03-31,\nA,2020-06-30,6\n", "statements.csv")["period_months"].to_list() == [
        3,
        6,
    ]
    with pytest.raises(SteelyardError, match="row 2, column period_months: 4 is not 3, 6, 9 or 12"):
        read(header + "A,2020-03-31,4\n", "statements.csv")


def test_numeric_ids_become_text_unless_digits_were_lost(read, tmp_path):
    def read_id(value):
        row = [value, datetime(2020, 1, 31), 1]
        workbook(tmp_path / "prices.xlsx", Sheet1=[HEADER.split(",")[:3], row])
        pl.DataFrame([row], HEADER.split(",")[:3], orient="row").write_parquet(tmp_path / "prices.parquet")
        for name in ("prices.xlsx", "prices.parquet"):
            try:
                yield read(None, name)["company_id"].item()
            except SteelyardError as error:
                yield "a spreadsheet has turned" in str(error)

    assert list(read_id(10107.0)) == ["10107"] * 2
    assert list(read_id(2.6138e113)) == [True] * 2


def test_extras_hold_numbers_or_text(read):
    table = read(
        "company_id,date,Score,Region,Code\nA,2020-01-31,1.5,NA,007\nB,2020-01-31,NA,EU,120\n", "extras.csv"
    )
    assert table.select("score", "region", "code").rows() == [(1.5, "NA", "007"), (None, "EU", "120")]


def test_one_bad_cell_does_not_turn_a_column_of_numbers_into_text(read):
    lines = [f"C{n},2020-01-31,{n or '#REF!'}" for n in range(20)]
    with pytest.raises(SteelyardError, match="row 2, column score: '#REF!' is not a number"):
        read("\n".join(["company_id,date,score", *lines]), "extras.csv")


def test_a_dataframe_with_a_mixed_column_is_refused():
    frame = pd.DataFrame({"company_id": ["A", 5], "date": "2020-01-31", "close": 1.0})
    with pytest.raises(SteelyardError, match="The prices DataFrame cannot be read"):
        pipeline.ingest({"prices": frame})
