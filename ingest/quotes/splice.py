"""Adding a file's quotes to those kept, when the two may have been adjusted on different days."""

import polars as pl

from .layouts import QUOTES, SERIES, SYMBOL, Basis
from .ratios import distance, rescaling_split

_KEY = (*SYMBOL, "basis")
_SEAM_DAYS, _SEAM_MOVE = 40, 0.2  # a file continues another if it starts this soon, at a price this near
_DATE = pl.col("date")
_COVERED = (pl.col("first") >= pl.col("new_first")) & (pl.col("last") <= pl.col("new_last"))


def add_quotes(kept: pl.DataFrame, new: pl.DataFrame) -> pl.DataFrame:
    """Each `part` of `new` is one file's rows. Files that end later are laid over those that end earlier."""
    files = new.group_by(SERIES).agg(last=_DATE.max()).sort("last", "part")
    files = files.select(*SERIES, turn=pl.int_range(pl.len()).over(_KEY))
    for layer in new.join(files, on=SERIES).sort("turn").partition_by("turn", include_key=False):
        kept = _splice(kept, layer.sort(QUOTES.key))
    return kept.sort(QUOTES.key)


def _splice(kept: pl.DataFrame, new: pl.DataFrame) -> pl.DataFrame:
    """`new` has one part for each symbol. It replaces the kept rows on the days that it spans."""
    kept = _without_superseded(kept, new)
    if kept.is_empty():
        return new.with_columns(part=pl.lit(0, pl.Int32))
    pairs = _pairs(kept, new)
    joins = pairs.filter("joins").sort("shared", "last", nulls_last=False).unique(_KEY, keep="last")
    # Returns run from the previous row, so the files change over on a day that both have.
    joins = joins.select(
        *SERIES,
        *_rescaling(),
        start=pl.when(pl.col("first") < pl.col("new_first"))
        .then("first_shared")
        .fill_null(pl.col("new_first")),
        stop=pl.when(pl.col("last") > pl.col("new_last")).then("last_shared").fill_null(pl.col("new_last")),
        # The file that ends later has the later adjustments.
        kept_scale=pl.when(pl.col("new_last") >= pl.col("last")).then("scale").otherwise(1),
        new_scale=pl.when(pl.col("new_last") >= pl.col("last")).then(1).otherwise(1 / pl.col("scale")),
    )
    next_part = pairs.group_by(_KEY).agg(next_part=pl.col("part").max() + 1)
    inside = _DATE.is_between("start", "stop")
    at_start = kept.join(joins, on=SERIES).filter(pl.col("start") == _DATE)
    new = (
        new.drop("part", "rescaled_after", "rescaled_by")
        .join(joins, on=_KEY, how="left")
        .join(next_part, on=_KEY, how="left")
        .filter(inside.fill_null(True))
        .join(at_start.select(*_KEY, "date", "split_ratio", "total_return"), on=(*_KEY, "date"), how="left")
        .with_columns(
            pl.coalesce("part", "next_part", 0),
            pl.col("close") * pl.col("new_scale").fill_null(1),
            pl.coalesce("split_ratio_right", "split_ratio").alias("split_ratio"),
            pl.coalesce("total_return", "total_return_right"),
        )
    )
    kept = (
        kept.join(pairs.filter(_COVERED), on=SERIES, how="anti")
        .join(joins, on=SERIES, how="left")
        .filter(~inside.fill_null(False))
        .with_columns(
            pl.col("close") * pl.col("kept_scale").fill_null(1),
            *(pl.coalesce(f"{name}_right", name).alias(name) for name in ("rescaled_after", "rescaled_by")),
        )
    )
    return pl.concat([rows.select(*QUOTES.columns).cast(pl.Schema(QUOTES.columns)) for rows in (kept, new)])


def _without_superseded(kept: pl.DataFrame, new: pl.DataFrame) -> pl.DataFrame:
    """As-traded series that `new` spans whole have nothing to add, and whole markets are slow to compare."""
    spans = (
        kept.filter(pl.col("basis") == Basis.TRADED).group_by(SERIES).agg(first=_DATE.min(), last=_DATE.max())
    )
    spans = spans.join(new.group_by(_KEY).agg(new_first=_DATE.min(), new_last=_DATE.max()), on=_KEY)
    return kept.join(spans.filter(_COVERED), on=SERIES, how="anti")


def _rescaling() -> list[pl.Expr]:
    """Remember an adjustment between two downloads, with any before it that filings may not show yet."""
    forward = pl.col("new_last") >= pl.col("last")
    by = pl.when(forward).then(1 / pl.col("scale")).otherwise("scale")
    after = pl.min_horizontal("last", "new_last")
    age = (after - pl.col("rescaled_after")).dt.total_days()
    keeps = (by == 1) | (age < pl.when(rescaling_split().is_null()).then(200).otherwise(460))
    # An older file ingested again says nothing new.
    repeats = ~forward & pl.col("rescaled_by").is_not_null()
    return [
        pl.when(keeps | repeats).then("rescaled_after").otherwise(after),
        pl.when(repeats).then("rescaled_by").when(keeps).then(pl.col("rescaled_by") * by).otherwise(by),
    ]


def _pairs(kept: pl.DataFrame, new: pl.DataFrame) -> pl.DataFrame:
    """For each kept part of a symbol in `new`: whether the two join, and the scale of new to kept closes."""
    ends = {
        "first": _DATE.min(),
        "last": _DATE.max(),
        "first_close": pl.col("close").get(_DATE.arg_min()),
        "last_close": pl.col("close").get(_DATE.arg_max()),
    }
    new_ends = {f"new_{name}": value for name, value in ends.items()}
    shared = (
        kept.select(*SERIES, "date", "close")
        .join(new.select(*_KEY, "date", new_close="close"), on=(*_KEY, "date"))
        .group_by(SERIES)
        .agg(
            shared=pl.len(),
            first_shared=_DATE.min(),
            last_shared=_DATE.max(),
            overlap_scale=(pl.col("new_close") / pl.col("close")).quantile(0.5, "nearest"),
        )
    )
    pairs = (
        kept.group_by(SERIES)
        .agg(pl.col("rescaled_after", "rescaled_by").last(ignore_nulls=True), **ends)
        .join(new.group_by(_KEY).agg(**new_ends, opening_split=pl.col("split_ratio").first()), on=_KEY)
        .join(shared, on=SERIES, how="left")
    )

    follows = pl.col("new_first") > pl.col("last")
    gaps = pl.col("new_first") - pl.col("last"), pl.col("first") - pl.col("new_last")
    gap = pl.max_horizontal(gaps).dt.total_days()
    move = pl.col("new_first_close") * pl.col("opening_split").fill_null(1) / pl.col("last_close")
    move = pl.when(follows).then(move).otherwise(pl.col("first_close") / pl.col("new_last_close"))
    # A dividend between two downloads is too small to see at the seam, so such closes need a shared day.
    continues = (
        gap.is_between(1, _SEAM_DAYS)
        & (distance(move) < _SEAM_MOVE)
        & ~pl.col("basis").is_in([Basis.ADJUSTED, Basis.UNCLEAR])
    )
    traded, overlaps = pl.col("basis") == Basis.TRADED, pl.col("shared").is_not_null()
    # Closes that were undone twice differ only by rounding, which must not rewrite the past.
    rescaled = ~traded & (distance(pl.col("overlap_scale")) > 1e-5)
    return pairs.with_columns(
        joins=overlaps | (traded & (gap > 0)) | continues.fill_null(False),
        scale=pl.when(rescaled).then("overlap_scale").otherwise(1),
    )
