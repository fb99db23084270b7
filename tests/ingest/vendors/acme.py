"""One invented company, as each vendor would deliver it.

Acme has 10M shares until a 4-for-1 split on 2020-08-17, and pays 1% of its price in the middle of each
quarter. Its market cap starts at 4 billion and rises every trading day.
"""

from datetime import date, timedelta
from itertools import pairwise

import polars as pl

from steelyard.core.months import last_trading_day, month_of

from .helpers import company_facts, fact, submissions

SPLIT, FIRST, LAST = date(2020, 8, 17), date(2019, 1, 2), date(2021, 12, 31)
CIK, GVKEY, PERMATICKER = "0000000042", "001042", "190042"
REVENUE, ASSETS, CASH_FLOW, CAPEX = 500e6, 3e9, 100e6, 40e6  # flows are for a quarter
_DATE, _CLOSE = pl.col("date"), pl.col("close")


def shares_on(day):
    return 40e6 if day >= SPLIT else 10e6


def _days():
    days = pl.date_range(FIRST, LAST, eager=True).alias("date").to_frame()
    days = days.filter(_DATE.dt.weekday() < 6, last_trading_day(month_of(_DATE)) >= _DATE)
    shares = pl.when(_DATE >= SPLIT).then(40e6).otherwise(10e6)
    days = days.with_columns(
        shares=shares,
        close=(4e9 * 1.0004 ** pl.int_range(pl.len()) / shares).round(2),
        split=pl.when(_DATE == SPLIT).then(4.0).otherwise(1.0),
    )
    ex_day = (_DATE.dt.month() % 3 == 2) & (_DATE.dt.day() >= 10) & (_DATE.shift().dt.day() < 10)
    return days.with_columns(dividend=pl.when(ex_day).then((_CLOSE.shift() / 100).round(2)).otherwise(0.0))


DAYS = _days()


def adjusted(through=LAST, start=FIRST, end=LAST):
    """The days, with `split_adjusted` and `fully_adjusted` as a download on the day `through` has them."""

    def later(ratio):
        return ratio.cum_prod(reverse=True).shift(-1, fill_value=1)

    splits = later(pl.col("split"))
    dividends = later((1 - pl.col("dividend") / _CLOSE.shift()).fill_null(1))
    days = DAYS.filter(through >= _DATE).with_columns(
        split_adjusted=_CLOSE / splits,
        fully_adjusted=_CLOSE / splits * dividends,
        adjusted_dividend=pl.col("dividend") / splits,
        later=splits,
    )
    return days.filter(_DATE.is_between(start, end))


MONTHS = (
    adjusted()
    .filter(last_trading_day(month_of(_DATE)) == _DATE)
    .with_columns(ret=pl.col("fully_adjusted").pct_change(), retx=pl.col("split_adjusted").pct_change())
)
MARKET_CAPS = dict(MONTHS.select(_DATE.dt.strftime("%Y-%m"), _CLOSE * pl.col("shares")).iter_rows())
FORWARD_RETURNS = dict(
    MONTHS.select(_DATE.dt.strftime("%Y-%m"), pl.col("fully_adjusted").pct_change(12).shift(-12)).iter_rows()
)
_ENDS = pl.date_range(date(2018, 3, 1), date(2021, 9, 1), "3mo", eager=True).dt.month_end()
QUARTERS = [(end, end + timedelta(days=35), end.month // 3) for end in _ENDS]  # end, filed, fiscal quarter


def sec_facts(filed_by=LAST, dividends=True):
    quarters = [quarter for quarter in QUARTERS if quarter[1] <= filed_by]

    def paid(end):
        days = DAYS.filter(_DATE.is_between(date(end.year, 1, 1), end))
        return (days["dividend"] * days["shares"]).sum()

    def year_to_date(value):
        return [fact(end, value(end, number), filed, 3 * number) for end, filed, number in quarters]

    # Each filing also gives the quarter before, in its own shares.
    weighted = [fact(end, shares_on(filed), filed, 3) for end, filed, _ in quarters]
    weighted += [fact(then[0], shares_on(now[1]), now[1], 3) for then, now in pairwise(quarters)]
    return company_facts(
        Revenues=[fact(end, REVENUE, filed, 3) for end, filed, _ in quarters],
        Assets=[fact(end, ASSETS, filed) for end, filed, _ in quarters],
        NetCashProvidedByUsedInOperatingActivities=year_to_date(lambda end, number: CASH_FLOW * number),
        PaymentsToAcquirePropertyPlantAndEquipment=year_to_date(lambda end, number: CAPEX * number),
        PaymentsOfDividends=year_to_date(lambda end, number: paid(end)) if dividends else [],
        WeightedAverageNumberOfSharesOutstandingBasic=weighted,
        EntityCommonStockSharesOutstanding=[fact(filed, shares_on(filed), filed) for _, filed, _ in quarters],
    )


def sec(desk, **options):
    return [
        desk.write(f"companyfacts/CIK{CIK}.json", sec_facts(**options)),
        desk.write(f"submissions/CIK{CIK}.json", submissions()),
    ]


def yahoo_table(layout, **span):
    splits = {"Dividends": "adjusted_dividend", "Stock Splits": pl.col("split").replace(1, 0)}
    columns = {
        "actions": {"Close": "split_adjusted", "Adj Close": "fully_adjusted", **splits},
        "adjusted actions": {"Close": "fully_adjusted", **splits},
        "web": {"Close": "split_adjusted", "Adj Close": "fully_adjusted"},
        "adjusted": {"Close": "fully_adjusted"},
    }
    return adjusted(**span).select(Date="date", **columns[layout], Volume=1000)


def yahoo(desk, layout="actions", **span):
    return [desk.write("ACME.csv", yahoo_table(layout, **span))]


def stooq(desk):
    columns = {"<TICKER>": pl.lit("ACME.US"), "<PER>": pl.lit("D"), "<DATE>": _DATE.dt.strftime("%Y%m%d")}
    return [desk.write("daily/acme.us.txt", adjusted().select(**columns, **{"<CLOSE>": "fully_adjusted"}))]


def sharadar(desk):
    sf1 = pl.DataFrame(
        {
            "ticker": "ACME",
            "dimension": dimension,
            "datekey": filed if dimension == "ARQ" else end,
            "reportperiod": end,
            "revenue": REVENUE if dimension == "ARQ" else 1.0,
            "ncfo": CASH_FLOW,
            "capex": -CAPEX,
            "assets": ASSETS,
            "sharesbas": 40e6,
            "sharefactor": 1,
        }
        for end, filed, _ in QUARTERS
        for dimension in ("ARQ", "MRQ")
    )
    sep = (
        adjusted()
        .reverse()
        .select(
            "date",
            ticker=pl.lit("ACME"),
            close=pl.col("split_adjusted").round(3),
            closeadj=pl.col("fully_adjusted").round(3),
            closeunadj="close",
        )
    )
    tickers = f"""
        table,permaticker,ticker,name,exchange,isdelisted,category,siccode,sector,location,firstpricedate
        SF1,{PERMATICKER},ACME,Acme Corp,NYSE,N,Domestic Common Stock,3571,Technology,Ohio; U.S.A,2005-01-03
        SEP,{PERMATICKER},ACME,Acme Corp,NYSE,N,Domestic Common Stock,3571,Technology,Ohio; U.S.A,2005-01-03
    """
    return [desk.write("sf1.csv", sf1), desk.write("tickers.csv", tickers), desk.write("sep.csv", sep)]


def compustat(desk):
    fundq = pl.DataFrame(
        {
            "gvkey": GVKEY,
            "datadate": end.strftime("%Y%m%d"),
            "indfmt": indfmt,
            "fqtr": number,
            "rdq": (end + timedelta(days=20)).strftime("%Y%m%d"),
            "saleq": REVENUE / 1e6 if indfmt == "INDL" else 1.0,
            "oancfy": CASH_FLOW * number / 1e6,
            "capxy": CAPEX * number / 1e6,
            "atq": ASSETS / 1e6,
            "cshoq": shares_on(end) / 1e6,
        }
        for end, _, number in QUARTERS
        for indfmt in ("INDL", "FS")
    )
    company = f"gvkey,conm,tic,loc,gsector,sic,ipodate\n{GVKEY},ACME CORP,ACME,USA,45,3571,20050103"
    secm = MONTHS.select(
        gvkey=pl.lit(GVKEY),
        iid=pl.lit("01"),
        datadate=_DATE.dt.month_end(),
        prccm="close",
        ajexm="later",
        trt1m=100 * pl.col("ret"),
        primiss=pl.lit("P"),
        exchg=11,
    )
    return [desk.write("fundq.csv", fundq), desk.write("company.csv", company), desk.write("secm.csv", secm)]


def crsp(desk, ciz=False):
    both = {"PERMNO": 10042, "PERMCO": 42, "TICKER": pl.lit("ACME"), "SHROUT": pl.col("shares") / 1000}
    legacy = {"date": "date", "PRC": "close", "RET": "ret", "CFACPR": "later", "SHRCD": 11, "EXCHCD": 1}
    newer = {
        "MthCalDt": "date",
        "MthPrc": "close",
        "MthRet": "ret",
        "MthRetx": "retx",
        "PrimaryExch": pl.lit("N"),
    }
    links = f"gvkey,lpermno,linkdt,linkenddt,linktype,linkprim\n{GVKEY},10042,20050103,E,LC,P"
    return [
        desk.write("links.csv", links),
        desk.write("msf.csv", MONTHS.select(**both, **(newer if ciz else legacy))),
    ]


MAPPING = """
    [[companies]]
    columns = { company_id = "Entity", ticker = "Symbol", listed = "First Trade" }
    date_format = "%d/%m/%Y"

    [[statements]]
    date_format = "%d/%m/%Y"
    units = { money = 1e3, shares_outstanding = 1e6 }
    negate = ["capex"]
    [statements.columns]
    company_id = "Entity"
    period_end = "Period"
    filed = "Published"
    revenue = "Sales"
    operating_cash_flow = "CFO"
    capex = "Capital Spending"
    total_assets = "Assets"
    shares_outstanding = "Shares (m)"

    [[prices]]
    adjusted_for = "nothing"
    columns = { company_id = "Symbol", date = "Day", close = "Price", adjusted_close = "Adjusted" }
"""


def mapped(desk):
    desk.write("mapping.toml", MAPPING)
    statements = pl.DataFrame(
        {
            "Entity": "E-1",
            "Period": end.strftime("%d/%m/%Y"),
            "Published": filed.strftime("%d/%m/%Y"),
            "Sales": REVENUE / 1e3,
            "CFO": CASH_FLOW / 1e3,
            "Capital Spending": -CAPEX / 1e3,
            "Assets": ASSETS / 1e3,
            "Shares (m)": shares_on(filed) / 1e6,
        }
        for end, filed, _ in QUARTERS
    )
    prices = adjusted().select(Symbol=pl.lit("ACME"), Day="date", Price="close", Adjusted="fully_adjusted")
    return [
        desk.write("a.csv", statements),
        desk.write("b.csv", "Entity,Symbol,First Trade\nE-1,ACME,03/01/2005"),
        desk.write("c.csv", prices),
    ]
