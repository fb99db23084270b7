"""How the features compare with the last release's, and this month's with the past."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import polars as pl

from ..core.months import format_month, month_number
from ..feature_repo.catalogue import View, missing_flag
from .rows import FEATURE_KEY

DRIFT_MONTHS = 36
NOTABLE_DRIFT = 0.2
_SIDES: tuple[Literal["left", "right"], ...] = ("left", "right")
_PAST_SAMPLE = 50_000  # rows; the distance is then within about 0.01


@dataclass(frozen=True)
class Changes:
    """Differences in the months that both releases cover."""

    sentence: str
    compared: int = 0
    changed: int = 0
    added: int = 0
    removed: int = 0
    by_feature: dict[str, int] = field(default_factory=dict)
    by_year: list[dict[str, Any]] = field(default_factory=list)


def changes_since(
    previous: pl.DataFrame | None,
    features: pl.DataFrame,
    last_month: int,
    same_months: Collection[int] = (),
    closed_rows: int = 0,
) -> Changes:
    """`previous` leaves out the `same_months`, in which it is known to equal `features`.

    `features` leaves out the `closed_rows` of the earliest of those months.
    """
    if previous is None or not (months := [*previous["month"].unique(), *same_months]):
        return Changes("This is the first release, so there is no history to compare.")
    month = pl.col("month")
    published = max(months)
    through, is_same = min(published, last_month), month.is_in(list(same_months))
    names = [name for name in features.columns if name in previous and name not in FEATURE_KEY]

    def keys(rows: pl.DataFrame, name: str) -> pl.DataFrame:
        numbered = rows.select("company_id", month.cast(pl.Int32)).with_row_index(name)
        return numbered.filter(month <= through, ~is_same).with_columns(pl.col("company_id").cast(pl.String))

    now, then = keys(features, "now"), keys(previous, "then")
    compared = closed_rows + then.height + features.select(is_same.sum()).item()
    pairs = now.join(then, on=FEATURE_KEY, how="full", coalesce=True, maintain_order="left")
    both = pairs.drop_nulls()
    by_feature, changed = {}, pl.repeat(False, both.height, eager=True)
    for name in names:  # one column at a time, to hold no second copy of the features
        differs = features[name].gather(both["now"]).ne_missing(previous[name].gather(both["then"]))
        if differs.any():
            by_feature[name], changed = int(differs.sum()), changed | differs
    kinds = {
        "changed": both.filter(changed),
        "added": pairs.filter(pl.col("then").is_null()),
        "removed": pairs.filter(pl.col("now").is_null()),
    }
    touched = pl.concat(rows.select(month, kind=pl.lit(kind)) for kind, rows in kinds.items())
    by_year = touched.group_by(year=month // 12).agg(
        (pl.col("kind") == kind).sum().alias(kind) for kind in kinds
    )
    totals = {kind: rows.height for kind, rows in kinds.items()}

    if touched.is_empty():
        parts = [f"No history changed since the last release, in {compared:,} company-months compared"]
    else:
        parts = [
            f"Since the last release, {totals['changed']:,} of {compared:,} company-months changed, "
            f"{totals['added']:,} were added and {totals['removed']:,} removed, "
            f"the earliest in {format_month(touched.select(month.min()).item())}"
        ]
    if published > last_month:
        parts.append(
            f"the months after {format_month(last_month)}, up to {format_month(published)}, are withdrawn"
        )
    if columns := len(set(features.columns) ^ set(previous.columns)):
        parts.append(f"{columns} feature{' is' if columns == 1 else 's are'} in only one of the two")
    ranked = dict(sorted(by_feature.items(), key=lambda pair: -pair[1]))
    return Changes(
        "; ".join(parts) + ".",
        compared,
        **totals,
        by_feature=ranked,
        by_year=by_year.sort("year").to_dicts(),
    )


def with_recent_closed(features: pl.DataFrame, closed: pl.LazyFrame | None, last_month: int) -> pl.DataFrame:
    """The features without company_id, after those of the closed months that `drift` looks at."""
    features, month = features.drop("company_id"), pl.col("month")
    if closed is None:
        return features
    recent = closed.filter(month >= format_month(last_month - DRIFT_MONTHS)).select(features.columns)
    return pl.concat([recent.with_columns(month_number(month)).collect(), features])


def drift(features: pl.DataFrame, views: Sequence[View], last_month: int) -> list[dict[str, Any]]:
    """Each feature this month against the months before, the furthest first.

    `distance` is Kolmogorov and Smirnov's: the widest gap between the two cumulative distributions.
    Percentiles are left out, as they are spread evenly in every month.
    """
    age = last_month - features["month"]
    earlier = age.is_between(1, DRIFT_MONTHS).arg_true()
    now, past = (
        features.filter(age == 0),
        features[earlier.sample(min(len(earlier), _PAST_SAMPLE), seed=0).sort()],
    )
    if now.is_empty() or past.is_empty():
        return []
    by_chance = 1.95 * (1 / now.height + 1 / past.height) ** 0.5  # exceeded one time in a thousand
    records = []
    for feature in (feature for view in views for feature in view.features):
        if feature.ranked or not feature.dtype.is_float():
            continue
        current, usual = (np.sort(rows[feature.name].to_numpy()) for rows in (now, past))
        distance = max(
            np.abs(
                current.searchsorted(current, side) / len(current)
                - usual.searchsorted(current, side) / len(usual)
            ).max()
            for side in _SIDES
        )
        flag = missing_flag(feature).name
        records.append(
            {
                "feature": feature.name,
                "distance": float(distance),
                "notable": bool(distance > max(NOTABLE_DRIFT, by_chance)),
                "median_now": now[feature.name].median(),
                "median_past": past[feature.name].median(),
                "missing_now": now[flag].mean() if flag in now else None,
                "missing_past": past[flag].mean() if flag in past else None,
            }
        )
    return sorted(records, key=lambda record: -record["distance"])
