"""The simulated world as plain tables, with the best score that anyone could give."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.signal import lfilter

from ...core.errors import SteelyardError
from ...core.months import FIRST_YEAR, last_trading_day, month_text
from ...core.tables import COMPANIES, PRICES, SIMULATED_PREFIX, Tables
from .statements import simulate_statements
from .world import HORIZON, LAST_MONTH, SECTORS, WARM_UP, World

MAX_MONTHS = LAST_MONTH - 12 * (FIRST_YEAR + 15)
MAX_COMPANY_MONTHS = 50_000_000


@dataclass(frozen=True)
class Simulation:
    tables: Tables
    best_scores: pl.DataFrame  # company_id, month, best_score; all 0 without a signal
    best_rank_ic: float | None  # their mean monthly rank correlation with the next twelve months' return


def simulate_market(companies: int, months: int, seed: int = 0, signal: bool = True) -> Simulation:
    """A market whose prices end in December 2024. The same arguments give the same market."""
    if companies < 1 or not 1 <= months <= MAX_MONTHS or companies * months > MAX_COMPANY_MONTHS or seed < 0:
        raise SteelyardError(
            f"A simulation needs at least one company, 1 to {MAX_MONTHS:,} months, at most "
            f"{MAX_COMPANY_MONTHS:,} company-months, and a seed of 0 or more."
        )
    random = np.random.default_rng(seed)
    world = World(companies, months, random, signal)
    numbers = pl.int_range(1, companies + 1, eager=True).cast(pl.String)
    ids = (SIMULATED_PREFIX + numbers.str.zfill(max(5, len(str(companies))))).alias("company_id")

    def since_listing(log_changes: np.ndarray) -> np.ndarray:
        return np.cumsum(log_changes * world.alive, axis=1)

    dividend = (random.random((companies, 1)) < 0.5) * random.uniform(0, 0.003, (companies, 1))
    growth = since_listing(world.log_return - dividend)
    first_price = random.uniform(10, 60, (companies, 1))
    first_cap = random.lognormal(np.log(1e6), 1.1, (companies, 1)) * world.index[world.listed.clip(0), None]
    # Winners buy shares back and losers issue them, which keeps market caps within a plausible range.
    outperformance = growth - since_listing(world.market_return)
    issued = since_listing(random.normal(0, 0.004, growth.shape)) - 0.8 * _smoothed(outperformance)
    split_factor = _split_factors(first_price * np.exp(growth))

    company, step = np.nonzero(world.alive & (np.arange(world.months) >= WARM_UP))
    ratio = split_factor[company, step] / split_factor[company, step - 1]
    delisting = np.expm1(random.normal(0, 0.3, companies))
    rows = pl.DataFrame(
        {
            "company_id": ids.gather(company),
            "month": world.first_month + step,
            "close": (first_price * np.exp(growth) / split_factor)[company, step].round(4),
            "split_ratio": np.where(ratio == 1, np.nan, ratio.round(8)),
            "total_return": np.expm1(world.log_return[company, step]).round(6),
            "delisting_return": np.where(
                step == world.delisted[company], delisting[company].round(4), np.nan
            ),
            "best_score": world.best_score[company, step],
        },
        nan_to_null=True,
    ).with_columns(date=last_trading_day(pl.col("month")))

    assets = first_cap * random.lognormal(-0.2, 0.4, (companies, 1)) * np.exp(_smoothed(growth + issued))
    shares = first_cap / first_price * np.exp(issued) * split_factor
    index = pl.DataFrame(
        {"month": world.first_month + np.arange(world.months), "level": world.index.round(2)}
    )
    tables = {
        "companies": _companies(world, ids, numbers, random),
        "statements": simulate_statements(world, ids, assets, shares, random),
        "prices": pl.concat([PRICES.empty(), rows.drop("month", "best_score")], how="diagonal"),
        "index": index.select(last_trading_day(pl.col("month")).alias("date"), "level"),
    }
    scores = rows.select("company_id", month_text(pl.col("month")).alias("month"), "best_score")
    return Simulation(tables, scores, _rank_ic(rows) if signal else None)


def _smoothed(path: np.ndarray) -> np.ndarray:
    """A path that closes a thirtieth of its gap to this one each month."""
    return lfilter([1 / 30], [1, -29 / 30], path)


def _split_factors(unsplit_price: np.ndarray) -> np.ndarray:
    """Two for one at each new doubling past 150, and one for ten at each new tenth below 1."""
    splits = np.maximum.accumulate(np.ceil(np.log2(unsplit_price / 150)).clip(0), axis=1)
    factor = 2.0**splits
    return factor / 10.0 ** np.maximum.accumulate(np.ceil(np.log10(factor / unsplit_price)).clip(0), axis=1)


def _companies(world: World, ids: pl.Series, numbers: pl.Series, random: np.random.Generator) -> pl.DataFrame:
    exchange = random.choice(["NYSE", "NASDAQ", "AMEX", "OTC"], world.companies, p=[0.4, 0.5, 0.08, 0.02])
    country = random.choice(["US", "CA"], world.companies, p=[0.98, 0.02])
    exchange[:3], country[:3] = "NYSE", "US"
    facts = {
        "company_id": ids,
        "ticker": "SIM" + numbers,
        "name": "Simulated Company " + numbers,
        "exchange": exchange,
        "country": country,
        "sector": np.array(SECTORS)[world.sector],
        "listed": world.last_day(world.listed - 1) + 1,
    }
    return pl.concat([COMPANIES.empty(), pl.DataFrame(facts)], how="diagonal")


def _rank_ic(rows: pl.DataFrame) -> float | None:
    value = (pl.col("total_return").log1p()).cum_sum()
    forward = (value.shift(-HORIZON) - value).over("company_id")
    monthly = (
        rows.select("month", "best_score", forward=forward)
        .drop_nulls()
        .group_by("month")
        .agg(ic=pl.corr("best_score", "forward", method="spearman"))
    )
    return monthly.sort("month").select(pl.col("ic").fill_nan(None).mean()).item()
