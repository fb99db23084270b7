"""Who is in the universe each month, and why the others are not."""

import polars as pl

from ..core.months import last_trading_day, month_of
from ..core.settings import UniverseSettings
from .classification import is_financial, is_major_exchange, is_us
from .lookup import as_of

# In the order they are tested: a company-month gets the first that applies.
REASONS = {
    "not_us": "Not a US company",
    "other_exchange": "Not on the NYSE, NASDAQ or AMEX",
    "financial": "In the financial sector",
    "too_young": "Not public for long enough",
    "no_statements": "No statement filed yet",
    "stale_statements": "The latest statement is too old",
    "price_set_aside": "The month's close was set aside",
    "price_basis_unknown": "The vendor's adjusted close cannot be turned into the as-traded one",
    "no_market_cap": "No usable share count, so no market cap",
    "too_small": "Market cap below the floor",
}


def valid_month() -> pl.Expr:
    """The first month that a row of `companies` holds for; 0 if it holds from the start."""
    month = month_of(pl.col("valid_from"))
    return (month + (pl.col("valid_from") > last_trading_day(month)).cast(pl.Int32)).fill_null(0)


def universe(
    panel: pl.DataFrame, companies: pl.DataFrame, index: pl.DataFrame, settings: UniverseSettings
) -> pl.DataFrame:
    """`in_universe` and `reason` for each row of `panel`, which has the company's `first_priced` month."""
    # A blank in a later row keeps the earlier value.
    companies = companies.with_columns(
        pl.col("country", "exchange", "sector", "sic", "listed").forward_fill().over("company_id")
    )
    facts = companies.select(
        "company_id",
        month=valid_month(),
        us=is_us(),
        major_exchange=is_major_exchange(),
        financial=is_financial(),
        listed=month_of(pl.col("listed")),
        first_report=month_of(pl.col("first_report")) if "first_report" in companies else None,
    )
    levels = index.filter(pl.col("level") > 0).select("level", month=month_of(pl.col("date")))
    columns = "company_id", "month", "first_priced", "has_filed", "period_end", "close", "market_cap"
    rows = as_of(panel.select(columns), facts, "month")
    by_month = rows.select(pl.col("month").unique().sort()).join_asof(levels, on="month")
    rows = rows.join(by_month, on="month", how="left", maintain_order="left")

    public_since = pl.coalesce("listed", pl.min_horizontal("first_report", "first_priced"))
    indexed_cap = pl.col("market_cap") * (settings.index_base / pl.col("level")).fill_null(1)
    tests = {
        "not_us": ~pl.col("us"),
        "other_exchange": ~pl.col("major_exchange"),
        "financial": pl.col("financial"),
        "too_young": pl.col("month") - public_since < settings.min_listed_months,
        "no_statements": ~pl.col("has_filed"),
        "stale_statements": pl.col("period_end").is_null(),
        "price_set_aside": pl.col("close").is_null(),
        "price_basis_unknown": pl.lit(panel.get_column("basis_unknown", default=False)),
        "no_market_cap": pl.col("market_cap").is_null(),
        "too_small": indexed_cap < settings.min_market_cap,
    }
    names = pl.Enum(list(REASONS))
    reason = pl.coalesce(pl.when(tests[name]).then(pl.lit(name, names)) for name in REASONS)
    return rows.select(reason=reason).select(pl.col("reason").is_null().alias("in_universe"), "reason")
