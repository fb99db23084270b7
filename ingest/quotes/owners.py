"""Whose a quote is: the company with statements that its symbol, link, CIK or ticker leads to."""

import polars as pl

from ...core.months import month_of
from ...core.tables import Tables
from .layouts import SYMBOL
from .lookup import is_change

BY_TICKER = ("yahoo", "stooq")  # these rename a whole history when its ticker changes
_HANDOVER_DAYS = 200  # after a silence this long, a ticker's prices may be another company's
_DATE, _ID = pl.col("date"), pl.col("company_id")


def plain_ticker(ticker: pl.Expr) -> pl.Expr:
    """BRK.B, brk-b and BRK/B are one ticker."""
    return ticker.str.to_uppercase().str.replace_all(r"[./_ ]", "-")


def with_owners(quotes: pl.DataFrame, tables: Tables) -> pl.DataFrame:
    """Add `company_id`, and `secondary` for a lesser share class. Rows are sorted by `series` and date."""
    links = tables["links"]
    rows = _linked(quotes, links.filter(pl.col("source") == "crsp"))
    gap = (_DATE - _DATE.shift()).dt.total_days() > _HANDOVER_DAYS
    handover = gap & pl.col("source").is_in(BY_TICKER)
    rows = rows.with_columns(run=(is_change("series", "own_id") | handover).cum_sum())
    runs = rows.group_by("run").agg(
        pl.col("source", "symbol", "own_id", "series", "ticker").last(ignore_nulls=True), end=_DATE.max()
    )

    reporting = tables["statements"]["company_id"].unique().implode()
    ciks = links.filter(pl.col("source") == "cik", pl.col("target").is_in(reporting))
    listed = tables["companies"].drop_nulls("ticker").unique("company_id", keep="last")
    runs = (
        runs.join(ciks.select(own_id="symbol", cik="target").unique("own_id"), on="own_id", how="left")
        .join(listed.select(own_id="company_id", listed_as="ticker"), on="own_id", how="left")
        .with_columns(ticker=plain_ticker(pl.coalesce("ticker", "listed_as", "symbol")))
    )
    runs = runs.join(_by_ticker(runs, tables), on="run", how="left")
    owner = pl.coalesce(pl.when(pl.col("own_id").is_in(reporting)).then("own_id"), "cik", "holder", "own_id")
    runs = runs.with_columns(company_id=owner).sort("run")

    # An earlier holder of the ticker that no company matches is still not the later one.
    earlier = pl.col("end") < pl.col("end").max().over("series", "company_id")
    unmatched = earlier & pl.col("holder").is_null() & pl.col("source").is_in(BY_TICKER)
    runs = runs.with_columns(
        pl.when(unmatched).then(_ID + pl.col("end").dt.strftime("-%Y-%m")).otherwise(_ID)
    )
    return rows.with_columns(runs["company_id"].gather(rows["run"] - 1)).drop("run", "own_id")


def _linked(quotes: pl.DataFrame, links: pl.DataFrame) -> pl.DataFrame:
    """Add `own_id`: the symbol; or for CRSP the linked gvkey, the same for all an issuer's share classes."""
    rows = quotes.with_columns(own_id="symbol", secondary=False)
    if not (rows["source"] == "crsp").any():
        return rows
    crsp = rows.with_row_index().filter(pl.col("source") == "crsp")
    # A link ends on the day of a delisting, but that month's row is dated at the month's end.
    in_force = (pl.col("start") <= _DATE).fill_null(True) & (
        month_of(pl.col("end")) + pl.col("close").is_null() >= month_of(_DATE)
    ).fill_null(True)
    found = crsp.select("index", *SYMBOL, "date", "close").join(links, on=SYMBOL).filter(in_force)
    found = found.sort("primary", "start", "target").unique("index", keep="last")
    issuer = pl.coalesce("issuer", "symbol")
    crsp = crsp.join(found.select("index", "target", "primary"), on="index", how="left").with_columns(
        own_id=pl.coalesce(
            "target", pl.col("target").max().over(issuer, "date"), pl.col("symbol").min().over(issuer)
        )
    )
    secondary = crsp.select(~pl.coalesce("primary", pl.col("own_id") == pl.col("symbol"))).to_series()
    return rows.with_columns(
        rows["own_id"].scatter(crsp["index"], crsp["own_id"]),
        rows["secondary"].scatter(crsp["index"], secondary),
    )


def _by_ticker(runs: pl.DataFrame, tables: Tables) -> pl.DataFrame:
    """The `holder` of each run's ticker on the run's last day. An unbroken run is one company's."""
    periods = (
        tables["statements"]
        .group_by("company_id")
        .agg(first_period=pl.col("period_end").min(), last_period=pl.col("period_end").max())
    )
    companies = tables["companies"]
    # A date that Steelyard gave to a snapshot says when it was ingested, not when the ticker was taken.
    taken = pl.when(~pl.col("undated")).then("valid_from") if "undated" in companies else pl.col("valid_from")
    tenures = (
        companies.with_columns(taken=taken, until=pl.col("valid_from").shift(-1).over("company_id"))
        .group_by("company_id", plain_ticker(pl.col("ticker")))
        .agg(pl.col("taken").first(), pl.col("listed").min(), pl.col("until").last())
        .join(periods, on="company_id", how="left")
        .select(
            "ticker",
            holder="company_id",
            reports=pl.col("first_period").is_not_null(),
            since=pl.coalesce("taken", "listed", "first_period"),
            until=pl.coalesce("until", "last_period"),
        )
    )
    # Vendors with ids of their own keep dead securities, whose tickers may have passed to another company.
    end = pl.col("end")
    alive = end >= pl.min_horizontal("until", "source_end") - pl.duration(days=400)
    return (
        runs.with_columns(source_end=end.max().over("source"))
        .join(tenures, on="ticker")
        .filter((pl.col("since") <= end).fill_null(True))
        .filter(pl.col("source").is_in(BY_TICKER) | (alive & pl.col("reports")))
        .sort("reports", "since", "until", "holder")
        .unique("run", keep="last")
        .select("run", "holder")
    )
