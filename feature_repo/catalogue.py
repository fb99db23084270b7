"""The features. This one list drives the Feast views, the suites, the model's inputs and the docs."""

import math
from dataclasses import dataclass

import polars as pl

from ..core.tables import ITEMS, SIGNED_ITEMS, UNSIGNED_ITEMS
from ..panel.items import year_ago

MOMENTUM_MONTHS = (1, 3, 6, 9)


@dataclass(frozen=True, eq=False)
class Feature:
    name: str
    value: pl.Expr  # over the panel's columns; null, NaN and infinity all mean missing
    low: float = -math.inf
    high: float = math.inf
    ranked: bool = False  # stored as its percentile among the month's members
    dtype: type[pl.DataType] = pl.Float32


@dataclass(frozen=True)
class View:
    name: str
    description: str
    features: tuple[Feature, ...]


def percentile(name: str, value: pl.Expr) -> Feature:
    return Feature(name, value, low=0, high=1, ranked=True)


def momentum(months: int) -> Feature:
    """The split-adjusted price change over this many calendar months."""
    return percentile(f"momentum_{months}m", pl.col("adjusted_close") / pl.col(f"close_{months}m_ago") - 1)


def normalized(item: str) -> Feature:
    """The item over the L2 norm of all the items present."""
    return Feature(
        f"{item}_norm", pl.col(item) / pl.col("item_norm"), low=-1 if item in SIGNED_ITEMS else 0, high=1
    )


def yearly_change(item: str) -> Feature:
    """ln(item / the item a year earlier), both as known now and both positive."""
    now, before = pl.col(item), pl.col(year_ago(item))
    return Feature(f"{item}_yoy", pl.when((now > 0) & (before > 0)).then((now / before).log()))


def missing_flag(feature: Feature) -> Feature:
    """1 where the feature was missing, whatever it was filled with."""
    return Feature(f"{feature.name}_missing", pl.col(feature.name).is_null(), low=0, high=1, dtype=pl.Int8)


_BOOK_TO_MARKET = pl.col("equity") / pl.col("market_cap")
_EARNINGS_YIELD = pl.col("net_income") / pl.col("market_cap")

_MEASURED_VIEWS = (
    View("momentum", "Percentiles of the split-adjusted price change", tuple(map(momentum, MOMENTUM_MONTHS))),
    View(
        "valuation",
        "Equity and net income over market cap, raw and as percentiles",
        (
            Feature("book_to_market", _BOOK_TO_MARKET),
            Feature("earnings_yield", _EARNINGS_YIELD),
            percentile("book_to_market_rank", _BOOK_TO_MARKET),
            percentile("earnings_yield_rank", _EARNINGS_YIELD),
        ),
    ),
    View(
        "normalized_fundamentals",
        "Each item over the L2 norm of the items present",
        tuple(map(normalized, ITEMS)),
    ),
    View("yoy_change", "Log change of each item over one year", tuple(map(yearly_change, UNSIGNED_ITEMS))),
)
MEASURED = tuple(feature for view in _MEASURED_VIEWS for feature in view.features)
FLAGS = tuple(map(missing_flag, MEASURED))
VIEWS = (*_MEASURED_VIEWS, View("missing_flags", "1 where a feature was missing and has been filled", FLAGS))
FEATURE_NAMES = [feature.name for view in VIEWS for feature in view.features]
