"""The panel to the catalogue's features, for universe months."""

from collections.abc import Sequence

import polars as pl

from ..core.tables import ITEMS
from .catalogue import FEATURE_NAMES, MEASURED, MOMENTUM_MONTHS, Feature, missing_flag


def compute_features(panel: pl.DataFrame, carry_months: int) -> pl.DataFrame:
    """company_id, month and every feature, in the panel's order. No value is null, NaN or infinite."""
    rows = measure(with_inputs(panel), MEASURED, carry_months)
    return rows.select("company_id", "month", *FEATURE_NAMES).collect(engine="in-memory")


def with_inputs(panel: pl.DataFrame) -> pl.LazyFrame:
    """The panel, and the other columns that the catalogue's formulas take."""
    return panel.lazy().with_columns(
        *(_close_months_ago(months) for months in MOMENTUM_MONTHS),
        item_norm=pl.sum_horizontal(pl.col(ITEMS) ** 2).sqrt(),
    )


def measure(panel: pl.LazyFrame, features: Sequence[Feature], carry_months: int) -> pl.LazyFrame:
    """Some features for the universe months, filled where missing, and their flags."""
    company, month = pl.col("company_id"), pl.col("month")
    continues = (company == company.shift()) & (month == month.shift() + 1)
    return (
        panel.filter("in_universe")
        .select(company, month, *map(_measured, features))
        # A zero in a run's first month keeps out the values from before it.
        .with_columns(chain_start=pl.when(~continues.fill_null(False)).then(pl.lit(0, pl.Float32)))
        .with_columns(
            *(flag.value.cast(flag.dtype).alias(flag.name) for flag in map(missing_flag, features)),
            *(_filled(feature.name, carry_months) for feature in features),
        )
    )


def _close_months_ago(months: int) -> pl.Expr:
    """The adjusted close that many calendar months ago. With gaps it may be fewer rows back."""
    company, month, segment = pl.col("company_id"), pl.col("month"), pl.col("segment")
    candidates = (
        pl.when(
            (company.shift(rows) == company)
            & (month.shift(rows) == month - months)
            & (segment.shift(rows) == segment)
        ).then(pl.col("adjusted_close").shift(rows))
        for rows in range(1, months + 1)
    )
    return pl.coalesce(candidates).alias(f"close_{months}m_ago")


def _measured(feature: Feature) -> pl.Expr:
    value: pl.Expr = pl.when(feature.value.cast(pl.Float32).is_finite()).then(feature.value)
    if feature.ranked:
        value = value.round(12)  # so that rounding error, as from a split, breaks no tie
        value = ((value.rank("average") - 0.5) / value.count()).over("month")
    return value.cast(feature.dtype).alias(feature.name)


def _filled(name: str, carry_months: int) -> pl.Expr:
    """The last value within an unbroken run of universe months, for up to `carry_months`; else 0."""
    value = pl.coalesce(name, "chain_start").forward_fill(carry_months)
    return value.fill_null(0).alias(name)
