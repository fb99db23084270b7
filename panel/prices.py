"""Price rows to split factors, return indexes and month-end closes."""

import math

import polars as pl

from ..core.errors import SteelyardError
from ..core.months import last_trading_day, month_of
from .memory import NO_MEMORY, Memory, from_last
from .set_aside import SetAside, apart, previous, vouched
from .trailing import trailing_deviation

MAX_GAIN = 49.0  # +4,900% in one row; GameStop's January 2021 was +1,625%
MAX_PRICE_MOVE = 25.0  # times, up or down, where no total return explains it
MAX_DISAGREEMENT = 8.0  # times, between price change and total return; spin-offs reach 7.5
LONGEST_HALT = 12  # months; a later price says nothing about the last one before it
_WIPED_OUT = 1e-15  # stands in for zero, whose logarithm would poison later sums

_ADJUSTED_CLOSE = pl.col("close") * pl.col("split_factor")
_GROWTH = (1 + pl.col("total_return")).clip(_WIPED_OUT)
_RUNNING_TOTALS = ("split_factor", "explained", "log_value", "segment", "value_segment")


def last_finished_month(prices: pl.DataFrame) -> int:
    """The last month whose prices reach its last NYSE trading day."""
    if not prices["close"].count():
        raise SteelyardError("There are no prices yet. Run `steelyard ingest` on a prices table.")
    last = pl.col("date").filter(pl.col("close").is_not_null()).max()
    return prices.select(month_of(last) - (last < last_trading_day(month_of(last))).cast(pl.Int32)).item()


def price_history(
    prices: pl.DataFrame, set_aside: SetAside, memory: Memory = NO_MEMORY, lookback: int = 0
) -> pl.DataFrame:
    """Price rows without their bad values, and with:

    - `priced`: whether the row came with a close, good or bad;
    - `split_factor`: today's shares for each share on the company's first row;
    - `segment`: changes at each lasting jump that no split or return explains. Prices and share counts
      from different segments cannot be compared;
    - `log_value` and `value_segment`: the return index that labels are made from, and its breaks.

    The rows that it keeps give a later build `lookback` months of history before its start.
    """
    prices = memory.joined("prices", prices)
    rows = prices.with_columns(month=month_of(pl.col("date")), priced=pl.col("close").is_not_null())
    positive = {name: pl.col(name) <= 0 for name in ("close", "split_ratio", "shares_outstanding")}
    rows = set_aside.blank(rows, "prices", "zero or negative", positive)
    returns = {name: ~pl.col(name).is_between(-1, MAX_GAIN) for name in ("total_return", "delisting_return")}
    rows = set_aside.blank(rows, "prices", "an impossible return", returns)
    rows = set_aside.blank(rows, "prices", "a split and a return that disagree", _ignored_splits())
    splits = _from_kept_total(rows, "split_factor", pl.col("split_ratio").fill_null(1))
    rows = rows.with_columns(splits.cum_prod().over("company_id"))

    rows = rows.with_columns(change=_ADJUSTED_CLOSE / _ADJUSTED_CLOSE.shift().over("company_id"))
    change = pl.col("change")
    contradicted = (apart(_GROWTH, change) > MAX_DISAGREEMENT) & (apart(_GROWTH, 1) > apart(change, 1))
    rows = set_aside.blank(
        rows, "prices", "a return that the prices contradict", {"total_return": contradicted}
    )

    # The part of the price's path that total returns do not explain.
    rows = _with_running_sums(rows, explained=_GROWTH.log().fill_null(0))
    rows = _mark_jumps(rows.with_columns(level=_ADJUSTED_CLOSE.log() - pl.col("explained")))
    rows = set_aside.blank(
        rows, "prices", "a jump that no split or return explains", {"close": pl.col("jump")}
    )
    rows = _with_indexes(rows)
    as_given = prices.with_columns(rows.select("month", "level", "jump", *_RUNNING_TOTALS))
    memory.keep("prices", as_given, from_last(_is_calm() & memory.is_old(lookback)))
    return rows.drop("change", "explained", "level", "last_level", "jump", "breaks", "realised", "step")


def month_ends(history: pl.DataFrame) -> pl.DataFrame:
    """Each company's last priced row in each month."""
    return last_in_month(history.filter("priced")).select(
        "company_id", "month", "date", "close", "split_factor", "segment", adjusted_close=_ADJUSTED_CLOSE
    )


def trailing_volatility(closes: pl.DataFrame) -> pl.Series:
    """For `month_ends`: the deviation of twelve months' price changes, if there are six or more."""
    company, segment, month, close = map(pl.col, ("company_id", "segment", "month", "adjusted_close"))
    follows_on = (company == company.shift()) & (segment == segment.shift()) & (month == month.shift() + 1)
    changes = closes.lazy().with_columns(change=pl.when(follows_on).then(close / close.shift() - 1))
    change = pl.col("change")
    deviation = trailing_deviation(change.is_not_null(), change, change**2, months=12, least=6)
    return changes.select(volatility=deviation.cast(pl.Float32)).collect(engine="in-memory").to_series()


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


def _is_calm() -> pl.Expr:
    """A sound close with the next one near it. The rows from there on need none before it but its totals."""
    level = pl.col("level")
    return ~pl.col("jump") & ((_following(level) - level).abs() < math.log(MAX_DISAGREEMENT))


def _following(value: pl.Expr) -> pl.Expr:
    return value.shift(-1).backward_fill().over("company_id")


def _from_kept_total(rows: pl.DataFrame, name: str, step: pl.Expr) -> pl.Expr:
    """The steps of a running total. A company's first row, if it was kept, has the total until then."""
    company = pl.col("company_id")
    kept = [pl.when(company.ne_missing(company.shift())).then(name)] if name in rows else []
    return pl.coalesce(*kept, step).alias(name)


def _with_running_sums(rows: pl.DataFrame, **steps: pl.Expr) -> pl.DataFrame:
    rows = rows.with_columns(_from_kept_total(rows, name, step) for name, step in steps.items())
    return rows.with_columns(pl.col(*steps).cum_sum().over("company_id"))


def _with_indexes(rows: pl.DataFrame) -> pl.DataFrame:
    level = pl.col("level")
    accepted = pl.when(~pl.col("jump")).then(level)
    breaks = _is_jump(accepted, previous(accepted)) & ~vouched(rows, "close")

    # A crash that the next close does not undo is a real loss, even if it is the last row.
    halt = _following(pl.when(level.is_not_null()).then("month")) - pl.col("month")
    undone = (halt <= LONGEST_HALT).fill_null(False) & ~_is_jump(_following(level), pl.col("last_level"))
    realised = pl.when(~pl.col("jump") | ((level < pl.col("last_level")) & ~undone)).then(level)
    rows = rows.with_columns(breaks=breaks, realised=realised)
    rows = rows.with_columns(step=pl.col("realised") - previous(pl.col("realised")))

    no_return = pl.col("total_return").is_null()
    windfall = (no_return & (pl.col("step").exp() > MAX_PRICE_MOVE)).fill_null(False) & ~vouched(
        rows, "close"
    )
    return _with_running_sums(
        rows,
        log_value=pl.coalesce(_GROWTH.log(), "step", 0),
        segment=pl.col("breaks").cast(pl.UInt32),
        value_segment=windfall.cast(pl.UInt32),
    )
