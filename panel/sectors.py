"""A company's sector for features, models and reports: by GICS, else approximated from its SIC code."""

import polars as pl

from .classification import gics_sector
from .lookup import as_of
from .universe import valid_month

SECTORS = {
    "10": "energy",
    "15": "materials",
    "20": "industrials",
    "25": "consumer_discretionary",
    "30": "consumer_staples",
    "35": "health_care",
    "40": "financials",
    "45": "information_technology",
    "50": "communication_services",
    "55": "utilities",
    "60": "real_estate",
}

# Ranges of SIC codes and the GICS sector that most of their companies have. The first match wins.
_SIC_RANGES = (
    ("35", ((2830, 2836), (3826, 3826), (3840, 3851), (5047, 5047), (5122, 5122))),
    ("35", ((8000, 8099), (8731, 8731))),
    ("45", ((3570, 3579), (3660, 3679), (3820, 3829), (5045, 5045), (5065, 5065), (7370, 7379))),
    ("10", ((1200, 1399), (2900, 2999), (3533, 3533), (4610, 4619), (4922, 4922), (5170, 5172))),
    ("30", ((100, 299), (2000, 2199), (2840, 2844), (5140, 5159), (5180, 5182), (5400, 5499), (5912, 5912))),
    ("50", ((2710, 2749), (4800, 4899), (7310, 7319), (7800, 7849))),
    ("55", ((4900, 4949), (4960, 4999))),
    ("60", ((6500, 6553), (6798, 6798))),
    ("40", ((6000, 6999),)),
    ("25", ((1520, 1539), (2200, 2399), (2500, 2519), (3000, 3021), (3100, 3199), (3630, 3659))),
    ("25", ((3710, 3716), (3750, 3799), (3900, 3999), (5200, 5999), (7000, 7299), (7900, 7999))),
    ("25", ((8200, 8299),)),
    ("15", ((800, 1099), (1400, 1499), (2400, 2499), (2600, 2699), (2800, 2899), (3200, 3399), (3410, 3412))),
    ("20", ((700, 8999),)),
)  # fmt: skip


def sector() -> pl.Expr:
    """The name of the sector in each row of `companies`; null if unknown."""
    from_sic = (
        pl.when(pl.any_horizontal(pl.col("sic").is_between(*span) for span in spans)).then(pl.lit(code))
        for code, spans in _SIC_RANGES
    )
    return pl.coalesce(gics_sector(), *from_sic).replace_strict(SECTORS, default=None).alias("sector")


def sectors_of(rows: pl.DataFrame, companies: pl.DataFrame) -> pl.Series:
    """The sector as known in each of the panel's `rows`."""
    facts = companies.select(
        pl.col("company_id").cast(rows["company_id"].dtype, strict=False),
        sector().cast(pl.Enum(SECTORS.values())),
        month=valid_month(),
    )
    return as_of(rows.select("company_id", "month"), facts.drop_nulls("company_id"), "month")["sector"]
