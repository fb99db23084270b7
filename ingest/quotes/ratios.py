"""Telling a split's ratio from other changes."""

import polars as pl


def distance(ratio: pl.Expr) -> pl.Expr:
    """How far a ratio is from 1, the same for a doubling and a halving."""
    return ratio.log().abs()


def round_ratio(ratio: pl.Expr, tolerance: float | pl.Expr) -> pl.Expr:
    """The usual split ratio (5:4, 4:3, 3:2, 5:2, n:1, or their reverses) that this one is near, else null."""
    size = distance(ratio).exp()
    nearest = (
        pl.when(size < 1.29)
        .then(1.25)
        .when(size < 1.41)
        .then(4 / 3)
        .when(size < 2.75)
        .then((2 * size).round() / 2)
        .otherwise(size.round())
    )
    near = distance(size / nearest) < tolerance
    return pl.when(near & (ratio > 1)).then(nearest).when(near).then(1 / nearest)


def rescaling_split() -> pl.Expr:
    """The split in `rescaled_by`, if it is too large to be dividends alone."""
    ratio = pl.col("rescaled_by")
    return pl.when(distance(ratio) > 0.35).then(round_ratio(ratio, 0.08))
