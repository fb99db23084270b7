import json
import zipfile
from datetime import date

import polars as pl
import pytest

from steelyard.core.errors import SteelyardError
from steelyard.core.tables import empty_tables
from steelyard.core.workspace import Workspace
from steelyard.ingest.vendors import sec
from steelyard.ingest.vendors.sec import reader

from .helpers import company_facts, fact, submissions

YEAR, FILED = "2023-12-31", "2024-02-10"


def read(desk, *documents):
    files = [
        desk.write(f"{number}/CIK0000000042.json", document) for number, document in enumerate(documents)
    ]
    return sec.read(files, empty_tables())


def values(desk, item, **tags):
    rows = read(desk, company_facts(**tags))["statements"].drop_nulls(item)
    return rows.select(pl.col("period_end", "filed").cast(pl.String), "period_months", item).rows()


def test_each_vintage_keeps_its_filing_date_and_only_periodic_reports_count(desk):
    revenue = [
        fact(YEAR, 101, "2024-01-20", 12, "8-K"),
        fact(YEAR, 100, FILED, 12, "10-K", fy=2031),
        fact(YEAR, 102, "2024-04-01", 12, "DEF 14A"),
        fact(YEAR, 90, "2025-05-02", 12, "10-K/A"),
    ]
    assert values(desk, "revenue", Revenues=revenue) == [(YEAR, FILED, 12, 100), (YEAR, "2025-05-02", 12, 90)]


def test_spans_come_from_the_dates(desk):
    starts = ["2023-10-09", "2023-07-17", "2023-04-24", "2022-12-26", "2023-12-01", "2019-01-01"]
    flows = [fact(YEAR, number, FILED, start=start) for number, start in enumerate(starts)]
    flows.append(fact("2033-12-31", 9, FILED, 12))  # a period that had not ended
    assert [row[2:] for row in values(desk, "net_income", NetIncomeLoss=flows)] == [
        (3, 0),
        (6, 1),
        (9, 2),
        (12, 3),
    ]


def test_each_period_uses_the_tag_that_covers_it(desk):
    old = [fact("2022-12-31", 80, "2023-02-10", 12)]
    new = [fact("2022-12-31", 78, FILED, 12), fact(YEAR, 100, FILED, 12)]
    found = values(desk, "revenue", Revenues=old, RevenueFromContractWithCustomerExcludingAssessedTax=new)
    assert [row[3] for row in found] == [80, 78, 100]


def test_a_lesser_tag_in_a_later_note_is_no_restatement(desk):
    best = [fact("2023-09-30", 10, "2023-11-01", 3), fact(YEAR, 44, FILED, 12)]
    found = values(desk, "net_income", NetIncomeLoss=best, ProfitLoss=[fact("2023-09-30", 12, FILED, 3)])
    assert [row[3] for row in found] == [10, 44]


def test_a_balance_from_a_note_is_not_taken_for_the_whole(desk):
    goodwill = [fact(YEAR, 30, FILED), fact("2021-12-31", 20, FILED)]
    others = {
        "Assets": [fact(YEAR, 500, FILED)],
        "IntangibleAssetsNetExcludingGoodwill": [fact(YEAR, 5, FILED)],
    }
    assert values(desk, "intangibles", Goodwill=goodwill, **others) == [(YEAR, FILED, 3, 35)]


@pytest.mark.parametrize(
    ("item", "tags", "expected"),
    [
        ("revenue", {"Revenues": 3, "SalesRevenueNet": 100}, 100),
        ("cost_of_revenue", {"Revenues": 100, "GrossProfit": 30}, 70),
        ("sga_expense", {"GeneralAndAdministrativeExpense": 4, "SellingAndMarketingExpense": 6}, 10),
        (
            "total_liabilities",
            {"LiabilitiesAndStockholdersEquity": 90, "StockholdersEquity": 30, "MinorityInterest": 5},
            55,
        ),
        ("long_term_debt", {"LongTermDebt": 50, "LongTermDebtCurrent": 8}, 42),
        ("short_term_debt", {"CommercialPaper": 3, "LongTermDebtCurrent": 8}, 11),
    ],
)
def test_items_that_are_worked_out(desk, item, tags, expected):
    facts = {tag: [fact(YEAR, value, FILED)] for tag, value in tags.items()}
    assert values(desk, item, **facts)[0][3] == expected


@pytest.mark.parametrize(
    ("cover", "expected"),
    [([60e6, 40e6], 100e6), ([60e6, 60e6], 60e6), ([60e6, 40e6, 100e6], 100e6), ([0], 97e6), ([], 97e6)],
)
def test_share_classes_are_added_and_the_balance_sheet_stands_in_for_the_cover(desk, cover, expected):
    found = values(
        desk,
        "shares_outstanding",
        Assets=[fact("2022-12-31", 1, FILED), fact(YEAR, 2, FILED)],
        EntityCommonStockSharesOutstanding=[fact("2024-02-01", count, FILED) for count in cover],
        CommonStockSharesOutstanding=[fact("2022-12-31", 90e6, FILED), fact(YEAR, 97e6, FILED)],
        WeightedAverageNumberOfSharesOutstandingBasic=[fact(YEAR, 95e6, FILED, 12)],
    )
    assert found == [(YEAR, FILED, 12, expected)]


def test_other_currencies_are_never_taken_for_dollars(desk, capsys):
    tables = read(desk, company_facts(unit="EUR", Assets=[fact(YEAR, 5, FILED, form="20-F")]))
    assert ("statements" not in tables, tables["companies"]["company_id"].to_list()) == (True, ["0000000042"])
    assert "no periodic report in US dollars" in capsys.readouterr().err


def test_a_foreign_filer_is_foreign_without_its_submissions(desk):
    tables = read(desk, company_facts(Assets=[fact(YEAR, 5, FILED, form="20-F")]))
    assert tables["companies"]["country"].to_list() == ["Foreign"]
    assert read(desk, submissions(state="K7"))["companies"]["country"].to_list() == ["K7"]


def test_being_over_the_counter_today_is_not_projected_backward(desk):
    for exchange, last_filing in (("OTC", "2022-02-01"), ("OTC", "2022-06-01"), ("Nasdaq", "2023-02-01")):
        desk.ingest(
            "sec", desk.write("a.json", submissions(exchange=exchange, filed=("2005-03-01", last_filing)))
        )
    assert desk.table("companies").select("valid_from", "exchange", "sic").rows() == [
        (None, None, 3571),
        (date(2022, 2, 1), "OTC", 3571),
        (date(2023, 2, 1), "Nasdaq", 3571),
    ]


def test_a_change_after_publishing_holds_from_the_next_month(desk):
    desk.ingest("sec", desk.write("a.json", submissions()))
    Workspace(desk.workspace).update_state(published_through="2022-03")
    for _ in range(2):
        desk.ingest("sec", desk.write("a.json", submissions(ticker="NEW")))
    assert desk.table("companies").select("valid_from", "ticker", "first_report").rows() == [
        (None, "ACME", date(2005, 3, 1)),
        (date(2022, 4, 1), "NEW", date(2005, 3, 1)),
    ]


def test_ticker_lists_give_each_company_its_first_ticker(desk):
    plain = {
        "0": {"cik_str": 42, "ticker": "ACME", "title": "Acme"},
        "1": {"cik_str": 42, "ticker": "ACME-P"},
    }
    rows = [[42, "Acme", "ACME", "NYSE"], [42, "Acme", "ACMEW", "OTC"]]
    for listing in (plain, {"fields": ["cik", "name", "ticker", "exchange"], "data": rows}):
        assert read(desk, listing)["companies"].select("ticker", "name").rows() == [("ACME", "Acme")]


def test_bulk_archives_are_read_in_batches_and_only_for_filers_with_facts(desk, monkeypatch):
    monkeypatch.setattr(reader, "BATCH_FACTS", 0)
    with zipfile.ZipFile(desk.folder / "companyfacts.zip", "w") as archive:
        archive.writestr("CIK0000000001.json", "{}")
        for cik in (2, 3):
            archive.writestr(
                f"CIK{cik:010d}.json", json.dumps(company_facts(cik, Assets=[fact(YEAR, cik, FILED)]))
            )
    with zipfile.ZipFile(desk.folder / "submissions.zip", "w") as archive:
        archive.writestr("CIK0000000002.json", json.dumps(submissions(2)))
        archive.writestr(
            "CIK0000000002-submissions-001.json", '{"form": ["10-Q"], "filingDate": ["1999-05-05"]}'
        )
        archive.writestr("CIK0000000009.json", "not even opened")
    tables = sec.read([desk.folder], empty_tables())
    assert tables["statements"]["total_assets"].to_list() == [2, 3]
    assert tables["companies"].select("ticker", "first_report").rows() == [
        ("ACME", date(1999, 5, 5)),
        (None, date(2024, 2, 10)),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("<html>Your request has been blocked</html>", "cannot be read"),
        ("[1, 2]", "not in one of EDGAR's layouts"),
        ({"hello": 1}, "Found no company facts"),
        (company_facts(Assets=[fact(YEAR, "many", FILED)]), r"Assets.*val"),
        (company_facts(Assets=[fact(YEAR, 1, "10/02/2024")]), "10/02/2024"),
    ],
)
def test_bad_documents_are_refused(desk, content, message):
    with pytest.raises(SteelyardError, match=message):
        read(desk, content)
