"""Sharadar's SF1, SEP and TICKERS tables."""

from collections.abc import Sequence
from datetime import date
from pathlib import Path

import polars as pl

from ...core.progress import note
from ...core.tables import STATEMENTS, Tables
from ..quotes.layouts import LINKS, Basis
from ..quotes.lookup import earlier
from ..quotes.ratios import distance, round_ratio
from ..quotes.store import BY_TICKER
from .closes import as_quotes, in_series
from .common import cik_links, shaped, snapshot
from .files import DIGITS, layout, vendor_tables

_ITEMS = {
    "revenue": "revenue",
    "cost_of_revenue": "cor",
    "sga_expense": "sgna",
    "operating_income": "opinc",
    "net_income": "netinc",
    "operating_cash_flow": "ncfo",
    "capex": "capex",
    "cash": "cashneq",
    "receivables": "receivables",
    "inventory": "inventory",
    "current_assets": "assetsc",
    "ppe_net": "ppnenet",
    "intangibles": "intangibles",
    "total_assets": "assets",
    "payables": "payables",
    "short_term_debt": "debtc",
    "current_liabilities": "liabilitiesc",
    "long_term_debt": "debtnc",
    "total_liabilities": "liabilities",
    "equity": "equity",
}
_SF1 = layout(
    "SF1",
    "ticker dimension datekey reportperiod",
    text="ticker dimension",
    dates="datekey reportperiod lastupdated",
    numbers="sharesbas sharefactor fxusd " + " ".join(_ITEMS.values()),
    key=4,
)
_SEP = layout("SEP", "ticker date close closeunadj", "ticker", "date", "close closeadj closeunadj")
_TICKERS = layout(
    "TICKERS",
    "permaticker ticker",
    text="table permaticker ticker name exchange category sector location secfilings",
    dates="firstpricedate lastupdated",
    numbers="siccode",
)
_CODES = {"dimension": "[AM]R[QYT]", "permaticker": DIGITS, "ticker": "[!-~]+"}


def read(paths: Sequence[Path], stored: Tables) -> Tables:
    found = vendor_tables(paths, (_SF1, _SEP, _TICKERS), _CODES)
    tables: Tables = {}
    if "TICKERS" in found:
        tables |= _companies(pl.concat(found["TICKERS"]), stored["companies"])
    if "SF1" in found:
        tables["statements"] = _statements(pl.concat(found["SF1"]))
    if "SEP" in found:
        tables["quotes"] = _quotes(found["SEP"])
    return tables


def _companies(rows: pl.DataFrame, stored: pl.DataFrame) -> Tables:
    table = pl.col("table").str.to_uppercase()
    rows = rows.filter(table.is_in(["SF1", "SEP"]).fill_null(True)).sort(table == "SF1", maintain_order=True)
    rows = rows.rename({"permaticker": "company_id"})
    country = pl.col("location").str.split(";").list.last().str.strip_chars().replace("U.S.A", "US")
    foreign = pl.when(pl.col("category").str.contains("^(ADR|Canadian)")).then(pl.lit("Foreign"))
    companies = rows.unique("company_id", keep="last").select(
        "company_id",
        "ticker",
        "name",
        "exchange",
        "sector",
        country=pl.coalesce(country, foreign),
        sic="siccode",
        listed="firstpricedate",
    )
    other_security = pl.col("category").str.contains("Preferred|Warrant|Secondary|Unit").fill_null(False)
    ciks = rows.filter(~other_security).with_columns(cik=pl.col("secfilings").str.extract(r"(?i)CIK=(\d+)"))
    permatickers = rows.unique("ticker", keep="last").select(
        source=pl.lit("sharadar"), symbol="ticker", target="company_id"
    )
    return {
        "companies": snapshot(companies, stored, rows.select(pl.col("lastupdated").max()).item()),
        "links": shaped(pl.concat([permatickers, cik_links(ciks)]), LINKS),
    }


def _statements(rows: pl.DataFrame) -> pl.DataFrame:
    dimension = pl.col("dimension")
    as_reported = dimension.str.starts_with("AR")
    rows = rows.filter(as_reported | ~as_reported.any().over("ticker"))
    if restated := rows.filter(~as_reported)["ticker"].n_unique():
        note(
            f"{restated:,} tickers have only restated (MR) rows, which count from their last update. "
            "For their history, export the dimensions ARQ and ART."
        )
    updated = pl.max_horizontal(pl.col("lastupdated").fill_null(date.today()), "reportperiod")
    dollars = {
        item: pl.col(name) / pl.col("fxusd").replace(0, None).fill_null(1) for item, name in _ITEMS.items()
    }
    rows = rows.sort(dimension.str.ends_with("Y"), "lastupdated", maintain_order=True).select(
        **dollars | {"capex": 0 - dollars["capex"], BY_TICKER: pl.col("ticker")},
        company_id="ticker",
        period_end="reportperiod",
        filed=pl.when(as_reported).then("datekey").otherwise(updated),
        period_months=pl.when(dimension.str.ends_with("Q")).then(3).otherwise(12),
        adjusted_shares=pl.col("sharesbas") * pl.col("sharefactor").fill_null(1),
    )
    return shaped(
        rows.unique(STATEMENTS.key, keep="last").sort(STATEMENTS.key),
        STATEMENTS,
        "adjusted_shares",
        BY_TICKER,
    )


def _quotes(files: list[pl.DataFrame]) -> pl.DataFrame:
    """`close` is adjusted for splits, so its ratio to `closeunadj` steps at each one."""
    names = {"ticker": "symbol", "close": "split_adjusted", "closeunadj": "close", "closeadj": "value"}
    files = [file.rename(names).filter(pl.col("close") > 0, pl.col("split_adjusted") > 0) for file in files]
    rows = in_series(files, ["An SEP file"] * len(files))
    later = pl.col("close") / pl.col("split_adjusted")
    rounding = 0.001 / pl.min_horizontal("close", "split_adjusted")  # prices have three decimals
    rows = rows.with_columns(step=earlier(later) / later, noise=0.002 + rounding + earlier(rounding))
    step, noise = pl.col("step"), pl.col("noise")
    split = pl.when(distance(step) > noise).then(pl.coalesce(round_ratio(step, noise), step))
    rows = rows.with_columns(
        split_ratio=split.when(step.is_not_null()).then(1.0),
        later_splits=pl.coalesce(round_ratio(later, 0.002), later),
        basis=pl.lit(Basis.TRADED.value),
    )
    return as_quotes(rows, "sharadar")
