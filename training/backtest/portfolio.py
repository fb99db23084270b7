"""Equal-weighted portfolios, traded at each month's last close."""

from dataclasses import dataclass

import polars as pl

from .names import MODELS, UNIVERSE
from .uncertainty import estimates

USUAL_TOP = 50


@dataclass(frozen=True)
class Trading:
    top: int  # companies held
    cost_bps: float  # on every dollar bought or sold


def usual_top(scores: pl.DataFrame) -> int:
    """Fifty companies, or a fifth of a smaller universe."""
    members = scores.group_by("month").len().select(pl.col("len").median()).item()
    return max(1, min(USUAL_TOP, round(members / 5)))


def in_top(score: str, top: int) -> pl.Expr:
    """Ties go by the rows' order, which is by company_id, as in a published ranking."""
    return pl.col(score).rank("ordinal", descending=True).over("month") <= top


def monthly_returns(scores: pl.DataFrame, trading: Trading) -> pl.DataFrame:
    """For each model's top and for the universe: the return earned after each month's trades."""
    held = {model: in_top(model, trading.top) for model in MODELS} | {UNIVERSE: pl.lit(True)}
    rows = scores.with_columns(pl.col("next_return").fill_null(0))
    return pl.concat(
        _run(rows.filter(kept), trading.cost_bps / 1e4).select(pl.lit(model).alias("model"), pl.all())
        for model, kept in held.items()
    )


def performance(monthly: pl.DataFrame) -> pl.DataFrame:
    """Yearly figures after costs. `excess` is the mean return over the universe's, with its interval."""
    net, value = pl.col("net_return"), pl.col("value")
    figures = monthly.group_by("model", maintain_order=True).agg(
        yearly_return=value.last() ** (12 / pl.len()) - 1,
        volatility=net.std() * 12**0.5,
        sharpe_ratio=pl.when(net.std() > 0).then(net.mean() / net.std() * 12**0.5),
        worst_drawdown=pl.col("drawdown").min(),
        yearly_turnover=pl.col("traded").slice(1).mean() / 2 * 12,
        yearly_cost=(pl.col("gross_return") - net).mean() * 12,
    )
    universe = monthly.filter(model=UNIVERSE).select("month", universe="net_return")
    over = monthly.filter(pl.col("model") != UNIVERSE).join(universe, on="month", maintain_order="left")
    excess = estimates(over.with_columns(excess=12 * (net - pl.col("universe"))), ["model"], "excess", 1)
    return figures.join(excess, on="model", how="left", maintain_order="left")


def _run(holdings: pl.DataFrame, cost: float) -> pl.DataFrame:
    """`traded` is bought plus sold, as a share of the portfolio, counting the drift since the last trades."""
    month, growth = pl.col("month"), 1 + pl.col("next_return")
    wanted = holdings.select("company_id", "month", "next_return", weight=1 / pl.len().over("month"))
    drifted = holdings.select("company_id", month + 1, held=(growth / growth.sum().over("month")).fill_nan(0))
    rows = wanted.join(
        drifted, on=["company_id", "month"], how="full", coalesce=True, maintain_order="left_right"
    )
    monthly = (
        rows.filter(month.is_in(wanted["month"].unique().implode()))
        .fill_null(0)
        .group_by("month")
        .agg(
            gross_return=pl.col("next_return").dot("weight"),
            traded=(pl.col("weight") - pl.col("held")).abs().sum(),
        )
        .sort("month")
        .with_columns(net_return=(1 + pl.col("gross_return")) * (1 - cost * pl.col("traded")) - 1)
    )
    value = (1 + pl.col("net_return")).cum_prod()
    return monthly.with_columns(value=value, drawdown=value / value.cum_max().clip(1) - 1)
