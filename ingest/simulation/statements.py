"""The simulated companies' filings: three quarterly reports and an annual one, some later restated."""

import numpy as np
import polars as pl

from ...core.tables import FLOWS, ITEMS, STATEMENTS
from .world import World

_RESTATED_SHARE, _BLANK_SHARE = 0.02, 0.005
_NEVER_REPORTED = {"inventory": 0.2, "intangibles": 0.25, "short_term_debt": 0.3, "long_term_debt": 0.1}
_MOVES_WITH_REVENUE = (
    "revenue",
    "operating_income",
    "net_income",
    "receivables",
    "current_assets",
    "total_assets",
    "equity",
)


def simulate_statements(
    world: World, ids: pl.Series, assets: np.ndarray, shares: np.ndarray, random: np.random.Generator
) -> pl.DataFrame:
    """`assets` and `shares` are arrays of companies by months."""
    reported = (world.quarter_end >= world.listed[:, None] - 12) & (world.known <= world.delisted[:, None])
    company, quarter = np.nonzero(reported & (world.known < world.months))
    end = world.quarter_end[company, quarter]
    items = _items(world, company, quarter, assets[company, end], random)
    rows = pl.DataFrame(
        {
            "company_id": ids.gather(company),
            "period_end": world.last_day(end),
            "filed": world.filed[company, quarter],
            "period_months": np.where(world.ends_year[company, quarter], 12, 3),
            "shares_outstanding": shares[company, end + 1].round(),
            **items,
        }
    )
    whole_year = pl.col(FLOWS).rolling_sum(4).over("company_id").round()
    rows = rows.with_columns(pl.when(pl.col("period_months") == 12).then(whole_year).otherwise(pl.col(FLOWS)))

    def is_blank(item: str) -> pl.Series:
        never = random.random(world.companies) < _NEVER_REPORTED.get(item, 0)
        return pl.Series(never[company] | (random.random(len(company)) < _BLANK_SHARE))

    rows = rows.with_columns(pl.when(~is_blank(item)).then(item) for item in ITEMS if item != "total_assets")
    restated = _restated(rows, random).filter(pl.col("filed") <= rows["filed"].max())
    return pl.concat([rows, restated]).cast(pl.Schema(STATEMENTS.columns)).sort(STATEMENTS.key)


def _items(
    world: World, company: np.ndarray, quarter: np.ndarray, assets: np.ndarray, random: np.random.Generator
) -> dict[str, np.ndarray]:
    """One quarter's flows and balances, in whole dollars that add up."""

    def share(low: float, high: float, wobble: float = 0.05) -> np.ndarray:
        """A ratio that is the company's own, and moves a little each quarter."""
        return random.uniform(low, high, world.companies)[company] * random.lognormal(0, wobble, len(company))

    def part(whole: np.ndarray, low: float, high: float) -> np.ndarray:
        return (whole * share(low, high)).round()

    cash, receivables, inventory = part(assets, 0.03, 0.2), part(assets, 0.05, 0.2), part(assets, 0.02, 0.15)
    current_assets = cash + receivables + inventory + part(assets, 0.01, 0.05)
    ppe_net, intangibles = part(assets, 0.1, 0.5), part(assets, 0.02, 0.3)
    total_assets = current_assets + ppe_net + intangibles + part(assets, 0.02, 0.1)
    payables, short_term_debt = part(total_assets, 0.04, 0.14), part(total_assets, 0.01, 0.06)
    current_liabilities = payables + short_term_debt + part(total_assets, 0.03, 0.1)
    long_term_debt = part(total_assets, 0.03, 0.4)
    total_liabilities = current_liabilities + long_term_debt + part(total_assets, 0.02, 0.1)

    revenue = part(total_assets / 4, 0.5, 1.3)
    return_on_assets = 0.08 + 0.06 * world.profitability[company, quarter]
    expenses = np.maximum(revenue - total_assets / 4 * return_on_assets, 0.1 * revenue).round()
    cost_of_revenue = (expenses * share(0.5, 0.85, wobble=0.01)).round()
    net_income = (0.75 * (revenue - expenses - 0.012 * (short_term_debt + long_term_debt))).round()
    not_cash = total_assets / 4 * (0.08 * world.accruals[company, quarter] - 0.04)
    return {
        "revenue": revenue,
        "cost_of_revenue": cost_of_revenue,
        "sga_expense": expenses - cost_of_revenue,
        "operating_income": revenue - expenses,
        "net_income": net_income,
        "operating_cash_flow": (net_income - not_cash).round(),
        "capex": part(ppe_net, 0.02, 0.05),
        "cash": cash,
        "receivables": receivables,
        "inventory": inventory,
        "current_assets": current_assets,
        "ppe_net": ppe_net,
        "intangibles": intangibles,
        "total_assets": total_assets,
        "payables": payables,
        "short_term_debt": short_term_debt,
        "current_liabilities": current_liabilities,
        "long_term_debt": long_term_debt,
        "total_liabilities": total_liabilities,
        "equity": total_assets - total_liabilities,
    }


def _restated(rows: pl.DataFrame, random: np.random.Generator) -> pl.DataFrame:
    """A few reports, filed again 52 weeks later with sales on credit taken back."""
    rows = rows.filter(random.random(rows.height) < _RESTATED_SHARE)
    overstated = (pl.col("total_assets") * pl.Series(random.uniform(0.001, 0.004, rows.height))).round()
    return rows.with_columns(
        *(pl.col(item) - overstated for item in _MOVES_WITH_REVENUE),
        filed=pl.col("filed") + pl.duration(weeks=52),
        shares_outstanding=pl.lit(None, pl.Float64),
    )
