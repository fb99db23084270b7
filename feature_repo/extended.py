"""The optional `extended` view: volatility, income over enterprise value, dividends, size and sector."""

import polars as pl

from ..core.tables import Tables
from ..panel.memory import NO_MEMORY, Memory
from ..panel.prices import price_history
from ..panel.sectors import SECTORS, sectors_of
from ..panel.set_aside import SetAside
from ..panel.trailing import trailing_deviation, trailing_sum
from .catalogue import Feature, percentile
from .optional import Category, OptionalView

MIN_DAILY_RETURNS = 40  # of about 63 in three months
MIN_MONTHLY_RETURNS = 9  # of twelve
MAX_PAYOUT = 0.15  # of the price in one month; more is taken for a spin-off
_LONGEST_WEEKEND = pl.duration(days=4)

_CAP = pl.col("market_cap")
_ENTERPRISE_VALUE = _CAP + pl.sum_horizontal("short_term_debt", "long_term_debt", -pl.col("cash"))
_NUMBERS = (
    Feature("volatility", pl.col("yearly_volatility"), low=0),
    Feature(
        "operating_income_to_ev",
        pl.when(_ENTERPRISE_VALUE > 0).then(pl.col("operating_income") / _ENTERPRISE_VALUE),
    ),
    Feature("dividend_yield", pl.col("yearly_dividends") / pl.col("adjusted_close"), low=0),
    percentile("size", _CAP),
)


def extended_view(tables: Tables, panel: pl.DataFrame, memory: Memory = NO_MEMORY) -> OptionalView:
    ids = pl.col("company_id").cast(panel["company_id"].dtype, strict=False)
    prices = memory.joined("prices", tables["prices"].with_columns(ids))
    from_prices = _from_prices(price_history(prices, SetAside()))
    inputs = panel.join(from_prices, on=["company_id", "month"], how="left", maintain_order="left")
    return OptionalView(
        "extended",
        "Volatility, operating income over enterprise value, dividend yield, size and sector",
        inputs.with_columns(sectors_of(panel, tables["companies"])),
        _NUMBERS,
        (
            Category(
                "sector",
                pl.col("sector").cast(pl.String),
                {name: f"sector_{name}" for name in SECTORS.values()},
            ),
        ),
    )


def _from_prices(history: pl.DataFrame) -> pl.DataFrame:
    """`yearly_volatility`, and `yearly_dividends` for each share of the company's first price row."""
    close, month = pl.col("close") * pl.col("split_factor"), pl.col("month")

    def before(value: pl.Expr) -> pl.Expr:
        return pl.when(pl.col("company_id") == pl.col("company_id").shift()).then(value.shift())

    price_growth = pl.when(pl.col("segment") == before(pl.col("segment"))).then(close / before(close))
    total_growth = 1 + pl.col("total_return")
    rows = history.select(
        "company_id",
        "month",
        close=close,
        growth=pl.coalesce(total_growth, price_growth),
        payout=total_growth / price_growth,
        is_daily=pl.col("date") - before(pl.col("date")) <= _LONGEST_WEEKEND,
        follows_on=(month - before(month) <= 1).fill_null(False),
    ).with_columns(daily=pl.when("is_daily").then(pl.col("growth") - 1))

    def compounded(name: str) -> pl.Expr:
        """Over the whole month, where rounding errors in daily closes cancel."""
        return pl.when((pl.col(name).is_not_null() & pl.col("follows_on")).all()).then(
            pl.col(name).product() - 1
        )

    daily, monthly, payout = pl.col("daily"), pl.col("monthly"), pl.col("payout")
    months = rows.group_by("company_id", "month", maintain_order=True).agg(
        days=daily.count(),
        daily=daily.sum(),
        daily_squares=(daily**2).sum(),
        monthly=compounded("growth"),
        payout=compounded("payout"),
        close=pl.col("close").last(),
    )
    dividends = pl.when(payout.abs() <= MAX_PAYOUT).then(payout * pl.col("close"))
    has_return = monthly.is_not_null()
    by_day = trailing_deviation(pl.col("days"), daily, pl.col("daily_squares"), 3, MIN_DAILY_RETURNS)
    by_month = trailing_deviation(has_return, monthly, monthly**2, 12, MIN_MONTHLY_RETURNS)
    has_year = trailing_sum(payout.is_not_null(), 12) == 12
    yearly = months.lazy().select(
        "company_id",
        "month",
        yearly_volatility=pl.coalesce(by_day * 252**0.5, by_month * 12**0.5),
        yearly_dividends=pl.when(has_year).then(trailing_sum(dividends, 12).clip(0)),
    )
    return yearly.collect(engine="in-memory")
