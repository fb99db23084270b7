"""CRSP's monthly stock file in its legacy and CIZ layouts, its delistings, and its links to Compustat."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from ...core.errors import SteelyardError
from ...core.tables import Tables
from ..quotes.derive import DELISTINGS
from ..quotes.layouts import LINKS, QUOTES, Basis
from ..quotes.ratios import distance, round_ratio
from ..read import last_filled
from .common import cik_links, shaped
from .compustat import gvkey
from .files import DIGITS, layout, vendor_tables

_LEGACY = layout(
    "msf",
    "permno date prc",
    text="permno permco ticker comnam",
    dates="date",
    numbers="prc ret retx shrout cfacpr cfacshr shrcd exchcd siccd dlret dlstcd",
)
_CIZ = layout(
    "ciz",
    "permno mthcaldt mthprc",
    text="permno permco ticker issuernm primaryexch usincflg sharetype securitytype mthdelflg",
    dates="mthcaldt",
    numbers="mthprc mthret mthretx mthcap shrout mthcumfacpr mthcumfacshr siccd delret",
)
_DELISTINGS = layout("delistings", "permno dlstdt dlret", "permno", "dlstdt", "dlret dlstcd", key=1)
_LINKS = layout(
    "links", "gvkey lpermno linkdt", "gvkey lpermno linktype linkprim cik", "linkdt linkenddt", key=1
)
_CODES = dict.fromkeys(("permno", "permco", "lpermno", "gvkey"), DIGITS) | dict.fromkeys(
    ("linktype", "linkprim", "primaryexch", "usincflg", "sharetype", "securitytype", "mthdelflg"), "[A-Z/]+"
)
# Letters stand for kinds of missing value, and for the open ends of a link.
_BLANKS = dict.fromkeys(("ret", "retx", "dlret", "siccd", "linkdt", "linkenddt", "lpermno"), r"\.?[A-Z]|\.")

_EXCHANGE_CODES = {1: "NYSE", 2: "AMEX", 3: "NASDAQ", 31: "NYSE", 32: "AMEX", 33: "NASDAQ"}
_EXCHANGE_LETTERS = {"N": "NYSE", "A": "AMEX", "Q": "NASDAQ"}


def read(paths: Sequence[Path], stored: Tables) -> Tables:
    found = vendor_tables(paths, (_LEGACY, _CIZ, _DELISTINGS, _LINKS), _CODES, _BLANKS)
    quotes = [_quotes(_legacy(file)) for file in found.get("msf", [])]
    quotes += [_quotes(_ciz(file)) for file in found.get("ciz", [])]
    quotes += [_delistings(file) for file in found.get("delistings", [])]
    tables = {"quotes": last_filled(pl.concat(quotes), QUOTES.key)} if quotes else {}
    return tables | ({"links": _links(pl.concat(found["links"]))} if "links" in found else {})


def _return(column: str) -> pl.Expr:
    """-55, -66, -77, -88 and -99 are codes for a missing return."""
    return pl.when(pl.col(column) >= -1).then(column)


def _delisting_return() -> pl.Expr:
    return pl.when((pl.col("dlstcd") >= 200).fill_null(True)).then(_return("dlret"))  # 100 is still trading


def _legacy(rows: pl.DataFrame) -> pl.DataFrame:
    """The month's return stops at the last price, and the delisting return follows it."""
    share_code, exchange = pl.col("shrcd").cast(pl.Int32), pl.col("exchcd").cast(pl.Int32)
    foreign = (share_code == 12) | (share_code // 10 == 3)
    return rows.with_columns(
        name="comnam",
        factor=pl.coalesce("cfacshr", "cfacpr"),
        delisting_return=_delisting_return(),
        exchange=exchange.replace_strict(
            _EXCHANGE_CODES, default=pl.when(exchange > 0).then(pl.lit("Other"))
        ),
        country=pl.when(foreign).then(pl.lit("Foreign")).when(share_code.is_not_null()).then(pl.lit("US")),
        fund=(share_code % 10).is_in([3, 4, 5]),
    )


def _ciz(rows: pl.DataFrame) -> pl.DataFrame:
    """The month's return already holds the delisting's, so a delisting adds nothing to it."""
    exchange, flag = pl.col("primaryexch"), pl.col("usincflg")
    is_last = pl.col("mthcaldt") == pl.col("mthcaldt").max().over("permno")
    delisted = is_last & ((pl.col("mthdelflg") != "N") | pl.col("delret").is_not_null())
    foreign = (flag == "N") | (pl.col("sharetype") == "AD")
    return rows.with_columns(
        date="mthcaldt",
        prc="mthprc",
        ret="mthret",
        retx="mthretx",
        name="issuernm",
        shrout=pl.coalesce("shrout", pl.col("mthcap") / pl.col("mthprc").abs().replace(0, None)),
        factor=pl.coalesce("mthcumfacshr", "mthcumfacpr"),
        delisting_return=pl.when(delisted).then(0.0),
        exchange=exchange.replace_strict(
            _EXCHANGE_LETTERS, default=pl.when(exchange != "X").then(pl.lit("Other"))
        ),
        country=pl.when(foreign).then(pl.lit("Foreign")).when(flag == "Y").then(pl.lit("US")),
        fund=pl.col("securitytype") == "FUND",
    )


def _quotes(rows: pl.DataFrame) -> pl.DataFrame:
    if rows.height and not any(rows[name].count() for name in ("factor", "retx", "ret")):
        raise SteelyardError(
            "CRSP's monthly file needs its returns or factors: without them, splits are unknown."
        )
    # WRDS repeats a month's row for each of its distributions.
    rows = last_filled(rows.filter(~pl.col("fund").fill_null(False)), ("permno", "date"))
    rows = rows.with_columns(
        close=pl.col("prc").abs().replace(0, None),  # negative is the midpoint of bid and ask
        total_return=_return("ret"),
    ).filter(pl.coalesce("close", "total_return", "delisting_return").is_not_null())
    close = pl.col("close")
    factor = pl.when(pl.col("factor") > 0, close.is_not_null()).then("factor")
    rows = rows.with_columns(
        by_factor=(factor.forward_fill().shift().over("permno") / factor).round(8),
        by_return=(1 + _return("retx")) * close.shift().over("permno") / close,
    )
    by_return = pl.col("by_return")
    by_return = pl.when(distance(by_return) > 0.01).then(
        pl.coalesce(round_ratio(by_return, 0.005), by_return)
    )
    rows = rows.with_columns(
        source=pl.lit("crsp"),
        symbol="permno",
        issuer="permco",
        basis=pl.lit(Basis.TRADED.value),
        part=0,
        split_ratio=pl.coalesce("by_factor", by_return),
        shares_outstanding=pl.when(pl.col("shrout") > 0).then(pl.col("shrout") * 1000),
        sic=pl.col("siccd").replace(0, None),
    )
    return shaped(rows, QUOTES)


def _delistings(rows: pl.DataFrame) -> pl.DataFrame:
    rows = rows.select(
        source=pl.lit(DELISTINGS),
        symbol="permno",
        basis=pl.lit(Basis.TRADED.value),
        part=0,
        date="dlstdt",
        delisting_return=_delisting_return(),
    )
    return shaped(rows.drop_nulls(), QUOTES)


def _links(rows: pl.DataFrame) -> pl.DataFrame:
    """Only researched links count: the other types mark duplicates and securities outside CRSP."""
    rows = rows.filter(pl.col("linktype").is_in(["LC", "LU", "LS"]).fill_null(True)).drop_nulls("lpermno")
    links = rows.select(
        source=pl.lit("crsp"),
        symbol="lpermno",
        target=gvkey(),
        start="linkdt",
        end="linkenddt",
        primary=pl.col("linkprim").is_in(["P", "C"]).fill_null(True),
    )
    ciks = cik_links(rows.select("cik", company_id=gvkey()))
    return pl.concat([shaped(links.unique(), LINKS), shaped(ciks, LINKS)])
