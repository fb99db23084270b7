"""The mean of a monthly series, with an error that allows for overlapping returns."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import stats
from scipy.signal import fftconvolve


class Estimate(NamedTuple):
    mean: float | None
    error: float | None = None
    low: float | None = None
    high: float | None = None


def estimate(series: pl.Series, overlap: int) -> Estimate:
    """The `mean`, its standard `error`, and the `low` and `high` ends of its 95% interval.

    Each value spans `overlap` months. The error comes from the series' slowest cosine waves, which
    are nearly independent and vary as the mean does, once each is corrected for the damping that the
    overlap causes. The interval is Student's, with a degree of freedom for each wave. With fewer than
    two spans there is no error.
    """
    values = series.drop_nulls().to_numpy().astype(np.float64)
    months, mean = len(values), float(values.mean()) if len(values) else None
    waves = min(months // overlap, months - 1, round(0.4 * months ** (2 / 3)))
    if mean is None or waves < 2:
        return Estimate(mean)
    cosines = np.cos(np.pi * np.arange(waves + 1)[:, None] * (np.arange(months) + 0.5) / months)
    power = (fftconvolve(cosines, np.ones((1, overlap)), axes=1) ** 2).sum(axis=1)  # the first is the mean's
    error = float(np.sqrt(np.mean((cosines[1:] @ values) ** 2 * power[0] / power[1:])) / months)
    reach = error * float(stats.t.ppf(0.975, waves))
    return Estimate(mean, error, mean - reach, mean + reach)


def estimates(monthly: pl.DataFrame, keys: Sequence[str], name: str, overlap: int) -> pl.DataFrame:
    """For each group of rows, the `estimate` of one column: `name`, `name_error`, `name_low`, `name_high`."""
    rows = [
        (*key, *estimate(group.sort("month")[name], overlap))
        for key, group in monthly.group_by(keys, maintain_order=True)
    ]
    figures = dict.fromkeys([name, *(f"{name}_{part}" for part in Estimate._fields[1:])], pl.Float64)
    return pl.DataFrame(rows, {**monthly.select(keys).schema, **figures}, orient="row")
