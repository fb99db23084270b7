"""Adding files to a workspace, by key."""

from datetime import date

import polars as pl
import pytest

from steelyard import pipeline
from steelyard.core.errors import SteelyardError
from steelyard.core.workspace import Workspace
from steelyard.panel.prices import price_history
from steelyard.panel.set_aside import SetAside

PRICES = "company_id,date,close,split_ratio,total_return\n"


@pytest.fixture
def ingest(tmp_path_factory):
    def ingest(**files):
        folder = tmp_path_factory.mktemp("files")
        for name, text in files.items():
            (folder / f"{name}.csv").write_text(text)
        return pipeline.ingest(folder).set_index("table")["added"].to_dict()

    return ingest


def stored(table, *columns):
    return Workspace().read_tables()[table].select(columns).rows()


def files_in_workspace():
    return {
        path: path.read_bytes()
        for path in Workspace().root.rglob("*")
        if path.suffix in (".json", ".parquet")
    }


def test_the_same_files_twice_change_nothing(ingest):
    files = {"prices": PRICES + "A,2020-01-31,10,2,0.1\n", "companies": "company_id,exchange\nA,NYSE\n"}
    assert ingest(**files) == {"companies": 1, "prices": 1}
    Workspace().update_state(published_through="2020-01")
    before = files_in_workspace()
    assert ingest(**files) == {"companies": 0, "prices": 0}
    assert files_in_workspace() == before


def test_a_new_value_replaces_the_old_and_a_blank_does_not(ingest):
    ingest(prices=PRICES + "A,2020-01-31,10,,0.1\n")
    ingest(prices=PRICES + "A,2020-01-31,11,,\n")
    assert stored("prices", "close", "total_return") == [(11, 0.1)]


def test_statements_differ_by_span_and_filing_date(ingest):
    header = "company_id,period_end,period_months,filed,revenue\n"
    ingest(statements=header + "A,2020-06-30,3,2020-08-01,1\nA,2020-06-30,3,,2\n")
    ingest(
        statements=header + "A,2020-06-30,6,2020-08-01,3\nA,2020-06-30,3,2021-08-01,4\nA,2020-06-30,3,,5\n"
    )
    assert stored("statements", "revenue") == [(5,), (1,), (4,), (3,)]


def test_an_undated_change_holds_from_the_first_unpublished_month(ingest):
    ingest(companies="company_id,exchange,sic\nA,AMEX,2834\n")
    ingest(companies="company_id,exchange\nA,NYSE\n")
    Workspace().update_state(published_through="2020-12")
    for published in ("2020-12", "2021-01"):
        Workspace().update_state(published_through=published)
        ingest(companies="company_id,exchange\nA,OTC\nB,NYSE\n")
    assert stored("companies", "company_id", "exchange", "sic", "valid_from") == [
        ("A", "NYSE", 2834, None),
        ("A", "OTC", 2834, date(2021, 1, 1)),
        ("B", "NYSE", None, None),
    ]


MONTHLY = PRICES + "A,2020-01-31,10,,\nA,2020-02-28,6,2,0.2\n"


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("finer", "expected"),
    [
        ("A,2020-02-14,6,2,0.2\nA,2020-02-28,6,,0\n", [(None, None), (2, 0.2), (None, 0)]),
        ("A,2020-02-14,6,,\nA,2020-02-28,6,,\n", [(None, None), (2, None), (None, None)]),
    ],
    ids=["with the split", "closes alone"],
)
def test_finer_prices_beside_monthly_ones_count_a_split_once(ingest, order, finer, expected):
    for text in [MONTHLY, PRICES + finer][::order]:
        ingest(prices=text)
    assert stored("prices", "split_ratio", "total_return") == expected


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    "finer",
    [
        "A,2020-01-31,10,,\nA,2020-02-07,5.5,2,0.1\n",
        "A,2020-02-21,5.9,,0.01\nA,2020-02-28,6,,0.016949153\n",
        "A,2020-02-03,11,,0.05\nA,2020-02-28,6,2,0.090909091\n",
    ],
    ids=["its start", "its end, after the split", "its end, with the split"],
)
def test_finer_prices_for_part_of_a_month_keep_the_months_return(ingest, order, finer):
    for text in [MONTHLY, PRICES + finer][::order]:
        ingest(prices=text)
    history = price_history(Workspace().read_tables()["prices"], SetAside())
    assert history.select(pl.col("log_value").exp(), "split_factor").row(-1) == pytest.approx((1.2, 2))


@pytest.mark.parametrize("together", [True, False])
def test_ids_that_lost_their_leading_zeros_are_refused(ingest, together):
    companies = {"companies": "company_id\n037833100\n"}
    if not together:
        ingest(**companies)
    with pytest.raises(SteelyardError, match=r"'037833100' .* does not match '37833100' .* leading zeros"):
        ingest(prices=PRICES + "37833100,2020-01-31,10,,\n", **(companies if together else {}))


def test_simulated_and_real_companies_do_not_mix(ingest):
    ingest(companies="company_id\nA\n")
    with pytest.raises(SteelyardError, match="Simulated and real"):
        ingest(companies="company_id\nSIMULATED-1\n")


def test_a_refused_ingest_changes_nothing(ingest):
    ingest(prices=MONTHLY)
    before = files_in_workspace()
    with pytest.raises(SteelyardError, match=r"statements\.csv, row 2"):
        ingest(prices=PRICES + "A,2020-03-31,7,,\n", statements="company_id,period_end\nA,soon\n")
    assert files_in_workspace() == before


def test_a_path_with_no_table_is_refused(cli, tmp_path):
    (tmp_path / "notes.csv").write_text("a,b\n")
    for path, cause in ((tmp_path, "Found no table"), (tmp_path / "absent", "does not exist")):
        code, out, error = cli("ingest", path)
        assert (code, out) == (1, "") and cause in error
