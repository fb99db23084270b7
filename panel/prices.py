"""Price rows to split factors, return indexes and month-end closes."""

import polars as pl

from ..core.errors import SteelyardError
from ..core.months import last_trading_day, month_of
from .set_aside import SetAside, apart, previous, vouched

MAX_GAIN = 49.0  # +4,900% in one row; GameStop's January 2021 was +1,625%
MAX_PRICE_MOVE = 25.0  # times, up or down, where no total return explains it
MAX_DISAGREEMENT = 8.0  # times, between price change and total return; spin-offs reach 7.5
_WIPED_OUT = 1e-15  # stands in for zero, whose logarithm would poison later sums

_ADJUSTED_CLOSE = pl.col("close") * pl.col("split_factor")
_GROWTH = (1 + pl.col("total_return")).clip(_WIPED_OUT)


def last_finished_month(prices: pl.DataFrame) -> int:
    """The last month whose prices reach its last NYSE trading day."""
    if not prices["close"].count():
        raise SteelyardError("There are no prices yet. Run `steelyard ingest` on a prices table.")
    last = pl.col("date").filter(pl.col("close").is_not_null()).max()
    return prices.select(month_of(last) - (last < last_trading_day(month_of(last))).cast(pl.Int32)).item()


def price_history(prices: pl.DataFrame, set_aside: SetAside) -> pl.DataFrame:
    """Price rows without their bad values, and with:

    - `priced`: whether the row came with a close, good or bad;
    - `split_factor`: today's shares for each share on the company's first row;
    - `segment`: changes at each lasting jump that no split or return explains. Prices and share counts
      from different segments cannot be compared;
    - `log_value` and `value_segment`: the return index that labels are made from, and its breaks.
    """
    rows = prices.with_columns(month=month_of(pl.col("date")), priced=pl.col("close").is_not_null())
    positive = {name: pl.col(name) <= 0 for name in ("close", "split_ratio", "shares_outstanding")}
    rows = set_aside.blank(rows, "prices", "zero or negative", positive)
    returns = {name: ~pl.col(name).is_between(-1, MAX_GAIN) for name in ("total_return", "delisting_return")}
    rows = set_aside.blank(rows, "prices", "an impossible return", returns)
    rows = set_aside.blank(rows, "prices", "a split and a return that disagree", _ignored_splits())
    rows = rows.with_columns(split_factor=pl.col("split_ratio").fill_null(1).cum_prod().over("company_id"))

    rows = rows.with_columns(change=_ADJUSTED_CLOSE / _ADJUSTED_CLOSE.shift().over("company_id"))
    change = pl.col("change")
    contradicted = (apart(_GROWTH, change) > MAX_DISAGREEMENT) & (apart(_GROWTH, 1) > apart(change, 1))
    rows = set_aside.blank(
        rows, "prices", "a return that the prices contradict", {"total_return": contradicted}
    )

    # The part of the price's path that total returns do not explain.
    explained = _GROWTH.log().fill_null(0).cum_sum().over("company_id")
    rows = rows.with_columns(level=_ADJUSTED_CLOSE.log() - explained)
    rows = _mark_jumps(rows)
    rows = set_aside.blank(
        rows, "prices", "a jump that no split or return explains", {"close": pl.col("jump")}
    )
    return _with_indexes(rows)


def month_ends(history: pl.DataFrame) -> pl.DataFrame:
    """Each company's last priced row in each month."""
    return last_in_month(history.filter("priced")).select(
        "company_id", "month", "date", "close", "split_factor", "segment", adjusted_close=_ADJUSTED_CLOSE
    )


def trailing_volatility() -> pl.Expr:
    """Over `month_ends`: the deviation of the last twelve monthly price changes, if there are six or more."""
    company, segment, month, close = map(pl.col, ("company_id", "segment", "month", "adjusted_close"))
    follows_on = (company == company.shift()) & (segment == segment.shift()) & (month == month.shift() + 1)
    change = pl.when(follows_on).then(close / close.shift() - 1)
    return change.rolling_std(12, min_samples=6).over("company_id").cast(pl.Float32).alias("volatility")


def last_in_month(rows: pl.DataFrame) -> pl.DataFrame:
    """The last of each company's rows in each month. The rows must be sorted."""
    key = pl.col("company_id", "month")
    return rows.filter(pl.any_horizontal(key.ne_missing(key.shift(-1))))


def _ignored_splits() -> dict[str, pl.Expr]:
    """Where the return follows the close as if there were no split, the close says which of them is wrong."""
    split, close = pl.col("split_ratio"), pl.col("close")
    change = pl.when(pl.col("company_id") == pl.col("company_id").shift()).then(close / close.shift())
    ignored = (apart(split, 1) > 1.4) & (apart(_GROWTH, change) < 1.1)
    happened = apart(change * split, 1) < apart(change, 1)
    return {"split_ratio": ignored & ~happened, "total_return": ignored & happened}


def _is_jump(level: pl.Expr, earlier: pl.Expr) -> pl.Expr:
    limit = pl.when(pl.col("total_return").is_null()).then(MAX_PRICE_MOVE).otherwise(MAX_DISAGREEMENT)
    return ((level - earlier).abs() > limit.log()).fill_null(False)


def _mark_jumps(rows: pl.DataFrame) -> pl.DataFrame:
    """`jump`: a close far from the last one, unless it comes back from a spike. It needs no later row."""
    level, last = pl.col("level"), pl.col("last_level")
    rows = rows.with_columns(last_level=previous(level))
    before_last = previous(pl.when(level.is_not_null()).then(last))
    comes_back = before_last.is_not_null() & ~_is_jump(level, before_last)
    return rows.with_columns(jump=_is_jump(level, last) & ~comes_back & ~vouched(rows, "close"))


def _with_indexes(rows: pl.DataFrame) -> pl.DataFrame:
    level = pl.col("level")
    accepted = pl.when(~pl.col("jump")).then(level)
    breaks = _is_jump(accepted, previous(accepted)) & ~vouched(rows, "close")

    # A crash that the next close does not undo is a real loss, even if it is the last row.
    following = level.shift(-1).backward_fill().over("company_id")
    undone = following.is_not_null() & ~_is_jump(following, pl.col("last_level"))
    realised = pl.when(~pl.col("jump") | ((level < pl.col("last_level")) & ~undone)).then(level)
    rows = rows.with_columns(breaks=breaks, realised=realised)
    rows = rows.with_columns(step=pl.col("realised") - previous(pl.col("realised")))

    no_return = pl.col("total_return").is_null()
    windfall = (no_return & (pl.col("step").exp() > MAX_PRICE_MOVE)).fill_null(False) & ~vouched(
        rows, "close"
    )
    return rows.with_columns(
        log_value=pl.coalesce(_GROWTH.log(), "step", 0).cum_sum().over("company_id"),
        segment=pl.col("breaks").cum_sum().over("company_id"),
        value_segment=windfall.cum_sum().over("company_id"),
    ).drop("change", "level", "last_level", "jump", "breaks", "realised", "step")
