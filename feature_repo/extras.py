"""The optional `extra_features` view: the user's own columns, as they were known each month."""

import re

import polars as pl

from ..core.errors import SteelyardError
from ..core.files import fingerprint
from ..core.months import first_month_to_know
from ..core.tables import EXTRAS
from ..panel.lookup import as_of
from ..panel.set_aside import vouched_name
from .catalogue import Feature
from .optional import Category, OptionalView

# A model takes fixed columns, so a column's categories are those of its first months, and the rest `other`.
MAX_CATEGORIES = 20
CATEGORY_MONTHS = 24


def extras_view(extras: pl.DataFrame, panel: pl.DataFrame, stale_months: int) -> OptionalView:
    names = sorted(extras.drop(*EXTRAS.key, *map(vouched_name, extras.columns), strict=False).columns)
    if not names:
        raise SteelyardError("The setting features.extras is on, but no extras table has been ingested.")
    values = extras.select(pl.col(names).name.prefix("extra_")).with_columns(
        pl.col(pl.String).str.to_lowercase()
    )
    keys = extras.select(
        pl.col("company_id").cast(panel["company_id"].dtype, strict=False),
        month=first_month_to_know(pl.col("date")),
    )
    monthly = (
        keys.hstack(values).group_by(keys.columns, maintain_order=True).agg(pl.all().last(ignore_nulls=True))
    )

    inputs = as_of(panel.select(*keys.columns, "in_universe"), monthly.with_columns(known="month"), "month")
    fresh = pl.col("month") - pl.col("known") <= stale_months
    text = [column.name for column in values if column.dtype == pl.String]
    return OptionalView(
        "extra_features",
        "The columns of the extras table",
        inputs.with_columns(pl.when(fresh).then(pl.col(values.columns))),
        tuple(Feature(name, pl.col(name)) for name in values.columns if name not in text),
        tuple(_category(monthly, name) for name in text),
    )


def _category(monthly: pl.DataFrame, name: str) -> Category:
    """In order of first appearance, and within a month the commonest first: later rows change nothing."""
    month = pl.col("month")
    seen = monthly.select("month", name).drop_nulls().filter(month < month.min() + CATEGORY_MONTHS)
    counts = seen.group_by("month", name).len().sort("month", "len", name, descending=[False, True, False])
    kept = sorted(counts[name].unique(maintain_order=True).head(MAX_CATEGORIES))
    return Category(
        name, pl.col(name), {value: f"{name}_is_{_slug(value)}" for value in kept}, f"{name}_other"
    )


def _slug(value: str) -> str:
    """Letters, digits and underscores. A fingerprint keeps `a+` and `a-` apart."""
    plain = re.sub(r"[^a-z0-9]+", "_", value)[:30].strip("_")
    return plain if plain == value else f"{plain}_{fingerprint(value)[:6]}".lstrip("_")
