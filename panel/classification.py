"""Countries, exchanges and sectors, under the names that data vendors give them. Null means unknown."""

import polars as pl

_US = ["us", "usa", "unitedstates", "unitedstatesofamerica", "840"]
_MAJOR_EXCHANGE = (
    r"^(nyse|nasdaq|amex|newyorkstockexchange|americanstockexchange)"
    r"|^(xnys|xnas|xngs|xnms|xncm|xase|nyq|nms|ngm|ncm|ase)$"
)
_ABROAD = "omx|euronext|nordic|baltic|stockholm|helsinki|copenhagen|iceland|tallinn|riga|vilnius|dubai"
_GICS = {
    "10": ("energy",),
    "15": ("materials", "basicmaterials"),
    "20": ("industrials",),
    "25": ("consumerdiscretionary", "consumercyclical"),
    "30": ("consumerstaples", "consumerdefensive"),
    "35": ("healthcare",),
    "40": ("financials", "financial", "finance", "financialservices"),
    "45": ("informationtechnology", "technology"),
    "50": ("communicationservices", "telecommunicationservices"),
    "55": ("utilities",),
    "60": ("realestate",),
}


def is_us() -> pl.Expr:
    return _plain("country").is_in(_US)


def is_major_exchange() -> pl.Expr:
    return _plain("exchange").str.contains(_MAJOR_EXCHANGE) & ~_plain("exchange").str.contains(_ABROAD)


def gics_sector() -> pl.Expr:
    """The two-digit code, from a sector's name or from a GICS code of any depth."""
    codes = {name: code for code, names in _GICS.items() for name in (code, *names)}
    sector = _plain("sector").str.replace(r"^(\d\d)(\d\d){0,3}0?$", "$1")
    return sector.replace_strict(codes, default=None, return_dtype=pl.String)


def is_financial() -> pl.Expr:
    return pl.coalesce(gics_sector() == "40", pl.col("sic").is_between(6000, 6999))


def _plain(column: str) -> pl.Expr:
    text = pl.col(column).str.to_lowercase().str.replace_all(r"[\W_]", "")
    return pl.when(~text.is_in(["", "unknown"])).then(text)
