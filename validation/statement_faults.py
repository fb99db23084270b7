"""Broad faults in the statements table, by the month in which each filing became known."""

import polars as pl

from ..core.months import month_of
from ..core.tables import FLOWS, ITEMS
from ..panel.lookup import as_of, company_month
from ..panel.memory import Memory, is_last
from ..panel.set_aside import apart, previous
from ..panel.statements import known_month
from .monthly import FEW, Statistic, count, counts, share

COLUMNS = ("shares_outstanding", *ITEMS)
UNIT_CHANGE = 50.0  # times, between one filing and the next
SMALLEST_SHARE, LARGEST_SHARE = 0.002, 10.0  # of total assets
SOONEST_FILING_DAYS = 3
LATEST_FILING_DAYS = 120  # a later one is an earlier period, given beside the one that was due


def filing_months(statements: pl.DataFrame, filing_lag_months: int, memory: Memory) -> pl.DataFrame:
    """A row for each company and month with a filing: its latest values, flows at a yearly rate.

    `period` is the month in which its latest period ends, and `is_new` is whether no earlier filing had it.
    """
    company, month, period = pl.col("company_id"), pl.col("month"), pl.col("period")
    has_items = pl.any_horizontal(pl.col(ITEMS).is_not_null())
    delay = (pl.col("filed") - pl.col("period_end")).dt.total_days()
    rows = statements.select(
        company,
        *(pl.col(name) * 12 / pl.col("period_months") if name in FLOWS else pl.col(name) for name in COLUMNS),
        month=known_month(filing_lag_months),
        # A year of 52 weeks may end a few days either side of the month's end.
        period=pl.when(has_items).then(month_of(pl.col("period_end") - pl.duration(days=14))),
        delay=pl.when(has_items & (delay >= 0)).then(delay),
    )
    latest = rows.group_by(filing=company_month()).agg(
        company.first(),
        month.first(),
        period.max(),
        pl.col("delay").min(),
        pl.col(COLUMNS).last(ignore_nulls=True),
    )
    newest = company_month("period").fill_null(-1).cum_max()
    filings = memory.joined("filings", latest.sort("filing").drop("filing"))
    filings = filings.with_columns(is_new=period.is_not_null() & newest.ne_missing(newest.shift()))
    last_values = (is_last(_size(name).is_not_null()) for name in COLUMNS)
    last_year = pl.col("is_new") & (period > period.max().over(company) - 12)
    memory.keep("filings", filings, pl.any_horizontal(*last_values, last_year))
    return filings


def statement_statistics(filings: pl.DataFrame, priced: pl.DataFrame) -> list[Statistic]:
    """`priced` has the company_id and month of every close."""
    new = filings.filter("is_new")
    assets = pl.col("total_assets")
    changes = {name: apart(_size(name), previous(_size(name))) for name in COLUMNS}
    jumps = counts(filings, {name: change > UNIT_CHANGE for name, change in changes.items()})
    is_steady = pl.col("column").is_in(["shares_outstanding", "total_assets"])
    out_of_scale = {
        item: ~(_size(item) / pl.when(assets > 0).then(assets)).is_between(SMALLEST_SHARE, LARGEST_SHARE)
        for item in ITEMS
        if item != "total_assets"
    }
    return [
        Statistic(
            "missing",
            "a listed company that filed at this time last year should have filed in the last 3 months",
            "ingest the missing statements",
            0.4,
            share(count(_expected_filings(new, priced), pl.col("missing"))),
        ),
        Statistic(
            "emptied",
            "an item that a company reported a year ago should not be blank or 0 in its new statement",
            "ingest those statements again with that column",
            0.7,
            share(_emptied(new)),
        ),
        Statistic(
            "units",
            f"a value should not change {UNIT_CHANGE:g}-fold from one filing to the next",
            "ingest those statements again in whole dollars and single shares",
            0.3,
            pl.concat([share(jumps.filter(is_steady), FEW), share(jumps.filter(~is_steady))]),
        ),
        Statistic(
            "scale",
            f"an item should usually be {SMALLEST_SHARE:g} to {LARGEST_SHARE:g} times total assets",
            "ingest the statements again with every item in whole dollars",
            0.7,
            share(counts(new, out_of_scale)),
        ),
        Statistic(
            "filed_too_soon",
            f"a statement should be filed more than {SOONEST_FILING_DAYS} days after its period ends",
            "ingest the statements into a new workspace with true filing dates or none, as these look ahead",
            0.4,
            share(count(new, pl.col("delay") <= SOONEST_FILING_DAYS)),
        ),
    ]


def _size(name: str) -> pl.Expr:
    return pl.when(pl.col(name) != 0).then(pl.col(name).abs())


def _emptied(new: pl.DataFrame) -> pl.DataFrame:
    """Compares with the same period a year earlier, as some items are reported only once a year."""
    given = new.select("company_id", "month", "period", (pl.col(COLUMNS) != 0).fill_null(False))
    year_earlier = given.drop("month").with_columns(pl.col("period") + 12)
    pairs = given.join(year_earlier, on=["company_id", "period"], suffix="_then")
    return counts(pairs, {name: pl.when(f"{name}_then").then(~pl.col(name)) for name in COLUMNS})


def _expected_filings(new: pl.DataFrame, priced: pl.DataFrame) -> pl.DataFrame:
    """13 months after each filing, if the company still trades: whether none is under 3 months old."""
    month = pl.col("month")
    filed = new.select("company_id", month, last_filed=month)
    timely = new.select("company_id", month, "delay").remove(pl.col("delay") > LATEST_FILING_DAYS)
    due = timely.select("company_id", month + 13).join(
        priced, on=["company_id", "month"], how="semi", maintain_order="left"
    )
    return as_of(due, filed, "month").select(month, missing=month - pl.col("last_filed") > 2)
