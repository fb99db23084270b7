import re
from datetime import date
from pathlib import Path

import polars as pl
import pytest

from steelyard.core.errors import SteelyardError

from . import acme

STATEMENTS = '[[statements]]\ncolumns = { company_id = "Id", period_end = "End", revenue = "Sales" }\n'
ROWS = "Id,End,Sales,Kind\n007,01/02/2020,5,FY\n007,01/02/2020,1,Q4"


def test_filters_spans_and_restated_values(desk, cli):
    more = 'date_format = "%d/%m/%Y"\nonly = { Kind = "FY" }\nperiod_months = 12\nrestated = true'
    mapping, data = desk.write("m.toml", STATEMENTS + more), desk.write("a.csv", ROWS, saved=date(2023, 5, 6))
    assert cli("ingest", data, "--source", mapping, "--workspace", desk.workspace)[0] == 0
    found = desk.table("statements").select("company_id", "period_end", "period_months", "filed", "revenue")
    assert found.rows() == [("007", date(2020, 2, 1), 12, date(2023, 5, 6), 5)]


def test_a_month_without_a_day_is_known_at_its_end(desk):
    mapping = """
        [[extras]]
        date_format = "%Y%m"
        units = { short = 0.01 }
        columns = { company_id = "Id", date = "M", short = "%S" }
    """
    desk.ingest(desk.write("m.toml", mapping), desk.write("a.csv", "Id,M,%S\nA,202002,50"))
    assert desk.table("extras").rows() == [("A", date(2020, 2, 29), 0.5)]


def test_adjusted_prices_are_undone_by_the_filings(desk):
    mapping = (
        '[[prices]]\nadjusted_for = "splits"\ncolumns = { company_id = "T", date = "date", close = "P" }'
    )
    prices = acme.adjusted().select("date", P="split_adjusted").with_columns(T=pl.lit("acme"))
    desk.ingest("sec", *acme.sec(desk))
    desk.ingest(desk.write("m.toml", mapping), desk.write("a.csv", prices))
    assert desk.by_month("market_cap", acme.CIK) == pytest.approx(acme.MARKET_CAPS)


def test_a_spin_off_is_no_split_where_the_file_lists_its_splits(desk):
    columns = 'company_id = "T", date = "D", close = "P", total_return = "R", split_ratio = "S"'
    mapping = desk.write("m.toml", f'[[prices]]\nadjusted_for = "nothing"\ncolumns = {{ {columns} }}')
    rows = "T,D,P,R,S\nA,2020-01-31,100,0.5,\nA,2020-02-28,50,0,0\nA,2020-03-31,25,0,2"
    desk.ingest(mapping, desk.write("a.csv", rows))
    assert desk.table("prices").select("split_ratio", "total_return").rows() == [
        (None, 0.5),
        (None, 0),
        (2, 0),
    ]


def test_the_example_in_the_docs(desk):
    page = (Path(__file__).parents[3] / "docs/sources.md").read_text("utf-8")
    mapping = desk.write("simfin.toml", re.search(r"```toml\n(.*?)```", page, re.DOTALL)[1])
    header = "Ticker;SimFinId;Report Date;Publish Date;Restated Date;"
    row = "A;7;2020-03-31;2020-05-01;2021-05-03;"
    desk.write("in/us-income-quarterly.csv", f"{header}Revenue;Cost of Revenue;Net Income\n{row}100;-60;9")
    desk.write("in/us-balance-quarterly.csv", f"{header}Total Assets;Total Equity\n{row}500;200")
    desk.ingest(mapping, desk.folder / "in")
    found = desk.table("statements").select("filed", "cost_of_revenue", "total_assets")
    assert found.rows() == [(date(2021, 5, 3), 60, 500)]


@pytest.mark.parametrize(
    ("mapping", "message"),
    [
        ("", "describes no table"),
        ("[[statements]", "not valid TOML"),
        (STATEMENTS + "unit = 1", "unit: unknown key"),
        (STATEMENTS.replace("revenue", "sales"), "there is no column 'sales'"),
        (STATEMENTS.replace("period_end", "filed"), "must give period_end"),
        (STATEMENTS.replace('"Sales"', '"Turnover"'), "lacks the column 'Turnover'"),
        (STATEMENTS + 'negate = ["capex"]', "'capex' in `units` or `negate`"),
        (STATEMENTS + "units = { money = 0 }", "must be positive"),
        (STATEMENTS + 'date_format = "%Y.%m.%d"', "does not have the date_format"),
        (STATEMENTS + 'date_format = "%d/%m/%Y"', "duplicates"),
        (STATEMENTS + 'only = { Kind = "fy" }', "no row has 'fy'"),
        ('[[prices]]\ncolumns = { company_id = "Id", date = "End", close = "Sales" }', "adjusted_for"),
    ],
)
def test_bad_mappings_are_refused(desk, mapping, message):
    with pytest.raises(SteelyardError, match=message):
        desk.ingest(desk.write("m.toml", mapping), desk.write("a.csv", ROWS))
