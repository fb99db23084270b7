"""The conventions of CRSP, Compustat and Sharadar, on invented rows."""

from datetime import date

import polars as pl
import pytest

from steelyard.core.errors import SteelyardError
from steelyard.core.tables import empty_tables
from steelyard.ingest.sources import reader
from steelyard.pipeline import ingest

LEGACY = "PERMNO,date,PRC,RET,DLRET\n9,20210331,1,0,\n1,20200131,10,0,\n"
CIZ = "PERMNO,MthCalDt,MthPrc,MthRet,MthDelFlg,DelRet\n9,2021-03-31,1,0,N,\n1,2020-01-31,10,0,N,\n"


def read(desk, source, content):
    return reader(source)([desk.write("file.csv", content)], empty_tables())


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ([LEGACY + "1,20200228,4,-0.6,-0.7"], -0.88),
        ([LEGACY + "1,20200228,4,-0.6,\n1,20200331,,,-0.7"], -0.88),
        (
            [
                "PERMNO,DLSTDT,DLRET,DLSTCD\n1,20200228,-0.7,574\n9,20210331,A,100",
                LEGACY + "1,20200228,4,-0.6,",
            ],
            -0.88,
        ),
        (["PERMNO,DLSTDT,DLRET\n1,20200311,-0.7", LEGACY + "1,20200228,4,-0.6,"], -0.88),
        ([CIZ + "1,2020-02-28,,-0.3,P,-0.3", "PERMNO,DLSTDT,DLRET\n1,20200211,-0.3"], -0.3),
    ],
    ids=["same row", "own row", "own file", "own file, next month", "CIZ"],
)
def test_crsp_delisting_returns_count_once(desk, files, expected):
    desk.ingest("crsp", *(desk.write(f"{number}.csv", content) for number, content in enumerate(files)))
    assert desk.by_month("forward_return", "1")["2020-01"] == pytest.approx(expected)


def test_crsp_codes(desk):
    rows = "PERMNO,date,PRC,RET,SHROUT\n1,20200131,-12.5,C,5\n1,20200228,0,0.1,5\n1,20200331,13,-99,0"
    quotes = read(desk, "crsp", rows)["quotes"].select("close", "total_return", "shares_outstanding")
    assert quotes.rows() == [(12.5, None, 5000), (None, 0.1, 5000), (13, None, None)]


@pytest.mark.parametrize("links", ["", "gvkey,lpermno,linkdt,linkprim\n7,1,B,J\n7,2,B,P"])
def test_crsp_share_classes_are_one_company(desk, links):
    permco = "" if links else "5"
    rows = (
        f"PERMNO,PERMCO,date,PRC,RET,SHROUT\n1,{permco},20200131,20,0,20000\n2,{permco},20200131,10,0,60000"
    )
    desk.ingest("crsp", desk.write("msf.csv", rows), *([desk.write("links.csv", links)] if links else []))
    assert desk.panel().select("company_id", "market_cap").rows() == [("000007" if links else "1", 1000e6)]


def test_crsp_links_and_exchanges_hold_between_their_dates(desk):
    links = """
        gvkey,lpermno,linkdt,linkenddt,linktype
        7,1,20190101,20200214,LC
        8,1,20200315,,LU
        9,1,20190101,,LX
    """
    rows = "PERMNO,date,PRC,RET,EXCHCD\n1,20200131,1,0,4\n1,20200228,1,0,1\n1,20200331,1,0,1"
    desk.ingest("crsp", desk.write("msf.csv", rows), desk.write("links.csv", links))
    assert desk.panel().select("company_id", "reason").rows() == [
        ("000007", "other_exchange"),
        ("000007", "too_young"),
        ("000008", "too_young"),
    ]


def test_a_split_in_the_first_month_of_a_later_extract(desk):
    for row in ("1,20200131,400,0,1", "1,20200228,110,0.1,1"):
        desk.ingest("crsp", desk.write("msf.csv", f"PERMNO,date,PRC,RET,CFACPR\n{row}"))
    assert desk.table("prices")["split_ratio"].to_list() == [None, 4]


def test_compustat_never_takes_an_early_announcement_for_a_filing(desk):
    rows = """
        gvkey,datadate,fqtr,rdq,saleq,curcdq
        1690,20201231,4,20210120,1.5,USD
        1690,20210331,1,20210915,2,USD
        1700,20201231,4,20210120,3,CAD
    """
    found = read(desk, "compustat", rows)["statements"].select("company_id", "filed", "revenue")
    assert found.rows() == [("001690", None, 1.5e6), ("001690", date(2021, 9, 15), 2e6)]


def test_what_a_later_compustat_extract_restates_counts_from_today(desk):
    for revenue in (100, 90, 90):
        desk.ingest(
            "compustat", desk.write("fundq.csv", f"gvkey,datadate,fqtr,saleq\n1,20201231,4,{revenue}")
        )
    assert desk.table("statements").select("filed", "revenue").rows() == [(None, 100e6), (date.today(), 90e6)]


def test_compustat_uses_the_primary_issue_and_todays_exchange_only_from_today(desk):
    rows = """
        gvkey,iid,datadate,prccm,ajexm,trt1m,primiss,exchg
        1,01,20200131,9,1,1,J,11
        1,02,20200131,5,1,-2.5,P,19
    """
    tables = read(desk, "compustat", rows)
    assert tables["quotes"].select("close", "total_return").rows() == [(5, -0.025)]
    assert tables["companies"].select("valid_from", "exchange").rows() == [
        (None, None),
        (date.today(), "OTC"),
    ]


def test_compustats_company_table_by_itself(desk):
    tables = read(desk, "compustat", "gvkey,conm,gsector,sic,loc\n1690,ACME,40,6020,USA")
    assert tables["companies"].select("company_id", "sector", "country").rows() == [("001690", "40", "USA")]


def test_sharadars_restated_rows_count_from_their_last_update_and_money_is_in_dollars(desk):
    rows = """
        ticker,dimension,datekey,reportperiod,lastupdated,revenue,fxusd,sharesbas,sharefactor
        A,MRY,2019-12-31,2019-12-31,2023-03-01,100,1,10,1
        B,ART,2020-02-20,2019-12-31,2023-03-01,700,7,10,0.5
    """
    found = read(desk, "sharadar", rows)["statements"].select(
        "filed", "period_months", "revenue", "adjusted_shares"
    )
    assert found.rows() == [(date(2023, 3, 1), 12, 100, 10), (date(2020, 2, 20), 12, 100, 5)]


def test_sharadars_counts_are_undone_for_splits_after_its_prices_end_and_stay_so(desk):
    sf1 = "ticker,dimension,datekey,reportperiod,sharesbas\nA,ARQ,2020-01-15,2019-12-31,{}"
    sep = "ticker,date,close,closeunadj\nA,2020-01-31,100,400"
    desk.ingest("sharadar", desk.write("sep.csv", sep), desk.write("sf1.csv", sf1.format(400)))
    desk.ingest("sharadar", desk.write("sf1.csv", sf1.format(800)))  # after another split
    assert desk.table("statements")["shares_outstanding"].to_list() == [100]


@pytest.mark.parametrize(
    ("source", "content", "message"),
    [
        ("sharadar", "ticker,date,close,closeadj\nA,2020-01-31,1,1", "lacks the required column closeunadj"),
        ("compustat", "gvkey,datadate,prccm\n1,20200131,1", "needs the column ajexm"),
        ("compustat", "gvkey,datadate,loc,conm,saleq\n1,20200131,USA,A,1", "lacks the required column fqtr"),
        ("compustat", "gvkey,datadate,fqtr,saleq\n1,20200131,1,5\n1,20200131,1,6", "has a quarter twice"),
        ("sharadar", "ticker,dimension,datekey,reportperiod\nA,AQ,2020-02-03,2019-12-31", "'AQ' is not one"),
        ("crsp", "PERMNO,date,PRC\n1,20200131,1", "splits are unknown"),
        ("crsp", "Date,Close\n2020-01-31,1", "holds no table with the columns permno"),
        ("factset", "", "There is no source named 'factset'"),
    ],
)
def test_bad_files_are_refused(desk, source, content, message):
    with pytest.raises(SteelyardError, match=message):
        read(desk, source, content)


def test_dataframes_are_plain_tables_only(desk):
    with pytest.raises(SteelyardError, match="name files"):
        ingest({"prices": pl.DataFrame()}, "crsp", desk.workspace)
