"""Rows of closes to quotes. Rows come with a `series` number, and sorted by it and by date."""

from collections.abc import Sequence
from datetime import date

import polars as pl

from ...core.errors import SteelyardError
from ...core.months import month_of
from ..quotes.layouts import QUOTES, Basis, Recency
from ..quotes.lookup import earlier, is_change
from ..quotes.ratios import distance, round_ratio
from .common import shaped

_FRESH_DAYS = 5
_AS_TRADED_UNTIL = date(2017, 6, 1)
_LATE_ROWS = 5  # Yahoo can leave closes unadjusted from up to this many rows before a split

_DATE, _CLOSE, _VALUE, _SPLIT = pl.col("date"), pl.col("close"), pl.col("value"), pl.col("split")


def _later(ratio: pl.Expr) -> pl.Expr:
    """The product over the series' later rows."""
    return ratio.fill_null(1).cum_prod(reverse=True).shift(-1, fill_value=1).over("series")


def in_series(files: Sequence[pl.DataFrame], sources: Sequence[str]) -> pl.DataFrame:
    """Stack files with `symbol`, `date` and `close`. Each symbol in each file is a series."""
    rows = pl.concat(
        [file.with_columns(part=pl.lit(part, pl.Int32)) for part, file in enumerate(files)], how="diagonal"
    )
    key = pl.col("part", "symbol")
    numbered = is_change("part", "symbol").cum_sum().alias("series")
    rows = rows.with_columns(numbered)
    in_order = rows.select((earlier(_DATE) < _DATE).all()).item()
    if in_order and not rows.filter(pl.col("series").is_first_distinct()).select(key).is_duplicated().any():
        return rows
    rows = rows.sort("part", "symbol", "date", maintain_order=True).with_columns(numbered)
    repeated = (earlier(_DATE) == _DATE).fill_null(False)
    if (clash := rows.filter(repeated & (distance(_CLOSE / _CLOSE.shift()) > 0.02))).height:
        raise SteelyardError(
            f"{sources[clash['part'][0]]} has two rows for {clash['symbol'][0]} on {clash['date'][0]} "
            "with different closes. Keep one."
        )
    return rows.filter(~repeated.shift(-1, fill_value=False))


def _is_landmark() -> pl.Expr:
    """A series' first row, and its last in each month."""
    month = month_of(_DATE)
    return earlier(_DATE).is_null() | earlier(month, -1).ne_missing(month)


def as_quotes(rows: pl.DataFrame, source: str) -> pl.DataFrame:
    """Keep the rows that a monthly panel needs. `value` is a total return index; `split_ratio` is since the
    previous row."""
    splits = (pl.col("split_ratio") != 1).fill_null(False)
    delists = pl.col("delisting_return").is_not_null() if "delisting_return" in rows else False
    rows = rows.filter(_is_landmark() | splits | splits.shift(-1, fill_value=False) | delists)
    returns = (_VALUE / earlier(_VALUE) - 1).alias("total_return")
    if "total_return" in rows:
        returns = returns.fill_null(pl.when(earlier(_DATE).is_null()).then("total_return"))
    return shaped(rows.with_columns(returns, source=pl.lit(source)), QUOTES)


def undo_adjustments(rows: pl.DataFrame) -> pl.DataFrame:
    """Turn back-adjusted closes into as-traded ones, as far as the file itself allows.

    The rows have `close`, `split_only` (whether dividends are known not to be in it), `saved` (when the file
    was), and where the file has them `value` (the close adjusted for everything), `split` and `dividend`.
    """
    absent = [name for name in ("value", "split", "dividend") if name not in rows]
    rows = rows.with_columns(pl.lit(None, pl.Float64).alias(name) for name in absent)
    rows = rows.with_columns(pl.when(_VALUE > 0).then(_VALUE))  # a large payout can turn Yahoo's negative
    facts = _facts(rows)

    # In Yahoo's oldest exports Close is as traded, and a split shows as a step in its ratio to Adj Close.
    step = earlier(_CLOSE / _VALUE) / (_CLOSE / _VALUE)
    stepped = ~step.is_between(0.72, 1.4)
    rows = rows.with_columns(stepped=stepped, split=pl.when(_SPLIT > 0).then(_SPLIT))
    event = _SPLIT.is_not_null() | (pl.col("dividend") > 0) | pl.col("stepped")
    near = pl.any_horizontal(event.shift(-rows).fill_null(False) for rows in (0, 1))
    near |= pl.any_horizontal(_SPLIT.shift(-rows).is_not_null() for rows in range(2, _LATE_ROWS + 2))
    rows = rows.filter(_is_landmark() | near).join(facts, on="series", maintain_order="left")
    old_style = pl.when(
        "stepped", ~pl.col("lists_splits"), _DATE.max().over("series") < _AS_TRADED_UNTIL
    ).then(round_ratio(step, 0.005))
    rows = rows.with_columns(split=pl.coalesce("split", old_style))
    lists_splits = pl.col("lists_splits") | _SPLIT.is_not_null().any().over("series")
    split_only = pl.col("split_only")
    rows = rows.with_columns(
        basis=pl.when(split_only & lists_splits)
        .then(pl.lit(Basis.SPLITS_UNDONE.value))
        .when(split_only)
        .then(pl.lit(Basis.SPLIT_ADJUSTED.value))
        .when(lists_splits & pl.col("lists_dividends"))
        .then(pl.lit(Basis.BOTH_UNDONE.value))
        .when("in_cents")
        .then(pl.lit(Basis.UNCLEAR.value))
        .otherwise(pl.lit(Basis.ADJUSTED.value)),
    )
    rows = _fully_adjusted(_fully_adjusted(rows, "close"), "value")

    undone = pl.col("basis").is_in([Basis.SPLITS_UNDONE, Basis.BOTH_UNDONE])
    paid = pl.when(pl.col("basis") == Basis.BOTH_UNDONE).then(pl.col("dividend") / earlier(_CLOSE))
    rows = rows.with_columns(paid=paid.fill_null(0), later=pl.when(undone).then(_later(_SPLIT)))
    later_paid = pl.col("paid").cum_sum(reverse=True).shift(-1, fill_value=0).over("series")
    return rows.with_columns(
        value=pl.when(split_only).then(_VALUE).otherwise(_CLOSE),
        close=_CLOSE * (1 + later_paid) * pl.col("later").fill_null(1),
        split_ratio=pl.when(undone & _is_share_split(_SPLIT))
        .then(_SPLIT)
        .when(undone & earlier(_DATE).is_not_null())
        .then(1.0),
        later_splits="later",
    )


def _facts(rows: pl.DataFrame) -> pl.DataFrame:
    """For each series: which actions its file lists, and what its last closes say about later adjustments."""
    cents = _CLOSE * 100
    whole, last = pl.col("whole"), _DATE.max()
    # Yahoo's closes are single precision, and Stooq's have six digits.
    rows = rows.with_columns(whole=((cents - cents.round()).abs() < 1e-4 + cents * 2e-7) & (_CLOSE < 1000))
    rows = rows.with_columns(
        fractional=_run(~whole & _CLOSE.is_between(1, 1000), 3),
        nickels=_run(whole & (cents.round() % 5 == 0), 8),
    )
    return rows.group_by("series").agg(
        lists_splits=_SPLIT.count() > 0,
        lists_dividends=pl.col("dividend").count() > 0,
        fractional_until=pl.col("fractional").max(),
        nickels_until=pl.col("nickels").max(),
        in_cents=whole.filter(last - pl.duration(days=400) < _DATE).mean() > 0.9,
        recency=pl.when((pl.col("saved").last() - last).dt.total_days() <= _FRESH_DAYS)
        .then(Recency.FRESH.value)
        .when(whole.tail(10).all() & ~whole.all())  # else the file may just be rounded
        .then(Recency.WHOLE_CENTS.value),
    )


def _run(test: pl.Expr, rows: int) -> pl.Expr:
    """The date, where the test has held for this many rows on end."""
    held = test.cast(pl.Int8).rolling_min(rows) == 1
    return pl.when(held, earlier(_DATE, rows - 1).is_not_null()).then(_DATE)


def _fully_adjusted(rows: pl.DataFrame, name: str) -> pl.DataFrame:
    """Where a column still falls by a split's ratio at or just before the split, adjust the rows before."""
    column = pl.col(name)
    coming = pl.coalesce(_SPLIT, *(earlier(_SPLIT, -rows) for rows in range(1, _LATE_ROWS + 1)))
    rows = rows.with_columns(coming=coming, fall=earlier(column) / column)
    ratio = pl.col("coming")
    unadjusted = (distance(ratio) > 0.35) & (
        distance(pl.col("fall") / ratio) < (distance(ratio) / 4).clip(0, 0.2)
    )
    return rows.with_columns(column / _later(pl.when(unadjusted).then(ratio)))


def _is_share_split(ratio: pl.Expr) -> pl.Expr:
    """Yahoo also lists spin-offs as splits, with ratios such as 1.046. They leave the share count alone."""
    simple = [((ratio * parts).round() / parts - ratio).abs() < 1e-4 for parts in (100, 3, 7, 8)]
    return pl.any_horizontal(*simple, ratio < 0.9)
