"""Compustat North America's fundq, secm and company tables."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from ...core.errors import SteelyardError
from ...core.months import first_month_to_know, month_of
from ...core.progress import note
from ...core.tables import STATEMENTS, Tables
from ..quotes.layouts import LINKS, QUOTES, Basis
from ..read import last_filled
from .common import cik_links, revisions_from_today, shaped, snapshot
from .files import DIGITS, LETTERS, layout, vendor_tables

_QUARTERLY = {
    "revenue": "saleq",
    "cost_of_revenue": "cogsq",
    "sga_expense": "xsgaq",
    "operating_income": "oiadpq",
    "net_income": "niq",
    "cash": "cheq",
    "receivables": "rectq",
    "inventory": "invtq",
    "current_assets": "actq",
    "ppe_net": "ppentq",
    "intangibles": "intanq",
    "total_assets": "atq",
    "payables": "apq",
    "short_term_debt": "dlcq",
    "current_liabilities": "lctq",
    "long_term_debt": "dlttq",
    "total_liabilities": "ltq",
    "equity": "seqq",
    "shares_outstanding": "cshoq",
}
_YEAR_TO_DATE = {"operating_cash_flow": "oancfy", "capex": "capxy"}
_STANDARD = {"indfmt": "INDL", "datafmt": "STD", "popsrc": "D", "consol": "C"}
_EXCHANGES = {11: "NYSE", 12: "AMEX", 14: "NASDAQ", 13: "OTC", 19: "OTC"}
_USUAL_LAG_MONTHS = 3

# WRDS puts these on every row of fundq and secm, if asked.
_DETAILS = "gvkey tic conm cik gsector loc"
_FUNDQ = layout(
    "fundq",
    "gvkey datadate fqtr",
    text=f"{_DETAILS} curcdq datacqtr " + " ".join(_STANDARD),
    dates="datadate rdq fdateq",
    numbers="fqtr sic exchg " + " ".join((_QUARTERLY | _YEAR_TO_DATE).values()),
)
_SECM = layout(
    "secm",
    "gvkey datadate prccm",
    f"{_DETAILS} iid primiss curcdm",
    "datadate",
    "prccm ajexm trt1m sic exchg",
)
_COMPANY = layout("company", "gvkey loc", _DETAILS, "ipodate", "sic exchg", key=1)
_CODES = {"gvkey": DIGITS} | dict.fromkeys((*_STANDARD, "curcdq", "curcdm", "primiss"), LETTERS)


def gvkey(column: str = "gvkey") -> pl.Expr:
    """Six digits, though a spreadsheet may have dropped the leading zeros."""
    return pl.col(column).str.zfill(6)


def read(paths: Sequence[Path], stored: Tables) -> Tables:
    found = vendor_tables(paths, (_FUNDQ, _SECM, _COMPANY), _CODES)
    found = {name: [file.with_columns(gvkey()) for file in files] for name, files in found.items()}
    tables, described = {}, []
    if "fundq" in found:
        rows = _in_dollars(pl.concat(found["fundq"]), "curcdq")
        tables["statements"] = revisions_from_today(_statements(rows), stored["statements"])
        described.append(rows.sort("datadate"))
    if "secm" in found:
        files = [_primary_issues(_in_dollars(file, "curcdm")) for file in found["secm"]]
        tables["quotes"] = last_filled(pl.concat(map(_quotes, files)), QUOTES.key)
        described += files
    return tables | _companies(pl.concat(described + found.get("company", []), how="diagonal"), stored)


def _in_dollars(rows: pl.DataFrame, currency: str) -> pl.DataFrame:
    kept = rows.filter((pl.col(currency) == "USD").fill_null(True))
    if kept.height < rows.height:
        note(f"Skipping {rows.height - kept.height:,} rows that are not in US dollars")
    return kept


def _statements(rows: pl.DataFrame) -> pl.DataFrame:
    rows = rows.filter((pl.col(name) == value).fill_null(True) for name, value in _STANDARD.items())
    if (
        rows.filter(pl.col("indfmt").is_null())
        .unique()
        .select("gvkey", "datadate", "fqtr")
        .is_duplicated()
        .any()
    ):
        raise SteelyardError(
            "fundq has a quarter twice, with different figures. Export it with indfmt and datafmt."
        )
    # After a change of fiscal year a quarter comes twice; the one that is current has a calendar quarter.
    rows = rows.sort(pl.col("datacqtr").is_not_null(), maintain_order=True).unique(
        ["gvkey", "datadate"], keep="last"
    )
    # There is no filing date, so the usual lag applies, unless the figures are known to have come later.
    latest = pl.max_horizontal("rdq", "fdateq")
    late = first_month_to_know(latest) > month_of(pl.col("datadate")) + _USUAL_LAG_MONTHS
    key = {
        "company_id": pl.col("gvkey"),
        "period_end": pl.col("datadate"),
        "filed": pl.when(late).then(latest),
    }

    def in_units(items: dict[str, str]) -> dict[str, pl.Expr]:
        return {item: (pl.col(name) * 1e6).round() for item, name in items.items()}

    quarters = rows.select(**key, **in_units(_QUARTERLY), period_months=pl.lit(3))
    to_date = rows.filter(
        pl.col("fqtr").is_in([1.0, 2.0, 3.0, 4.0]), pl.coalesce(_YEAR_TO_DATE.values()).is_not_null()
    )
    to_date = to_date.select(**key, **in_units(_YEAR_TO_DATE), period_months=3 * pl.col("fqtr"))
    return last_filled(pl.concat([shaped(quarters, STATEMENTS), shaped(to_date, STATEMENTS)]), STATEMENTS.key)


def _primary_issues(rows: pl.DataFrame) -> pl.DataFrame:
    """One issue for each company: the one most often marked primary, else the first."""
    rows = rows.with_columns(pl.col("iid").fill_null("01").str.zfill(2))
    issues = rows.group_by("gvkey", "iid").agg(marked=(pl.col("primiss") == "P").sum())
    chosen = issues.sort("marked", "iid", descending=[True, False]).unique("gvkey", keep="first")
    return last_filled(rows.join(chosen, on=["gvkey", "iid"], how="semi"), ("gvkey", "datadate"))


def _quotes(rows: pl.DataFrame) -> pl.DataFrame:
    if rows.height and not rows["ajexm"].count() and not rows["trt1m"].count():
        raise SteelyardError("secm needs the column ajexm: without it, a split would look like a loss.")
    factor = pl.when(pl.col("ajexm") > 0).then("ajexm")
    rows = rows.filter(pl.col("prccm") > 0).select(
        source=pl.lit("compustat"),
        symbol="gvkey",
        basis=pl.lit(Basis.TRADED.value),
        part=0,
        date="datadate",
        close="prccm",
        split_ratio=(factor.forward_fill().shift().over("gvkey") / factor).round(8),
        total_return=pl.col("trt1m") / 100,
    )
    return shaped(rows, QUOTES)


def _companies(rows: pl.DataFrame, stored: Tables) -> Tables:
    """Names, sectors and exchanges are today's on every row, however old the row."""
    code = pl.col("exchg").cast(pl.Int32)
    rows = rows.select(
        "cik",
        "sic",
        company_id="gvkey",
        ticker="tic",
        name="conm",
        exchange=code.replace_strict(_EXCHANGES, default=pl.when(code > 3).then(pl.lit("Other"))),
        country="loc",
        sector="gsector",
        listed="ipodate" if "ipodate" in rows else pl.lit(None, pl.Date),
    )
    rows = rows.group_by("company_id").agg(pl.all().last(ignore_nulls=True))
    companies = snapshot(rows.drop("cik"), stored["companies"], None)
    return {"companies": companies, "links": shaped(cik_links(rows), LINKS)}
