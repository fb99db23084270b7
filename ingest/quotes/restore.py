"""Back-adjusted closes to as-traded ones, by the filings; and the rows for which that cannot be done."""

from typing import Literal

import polars as pl

from ...core.months import month_of
from .filings import dividends_of, filings_of
from .layouts import Basis, Recency
from .ratios import distance

_OVERDUE_DAYS = 160  # the longest wait for a quarterly filer's next report
_MAX_FLOAT = 1.3  # times market cap; a float that keeps passing it shows an adjustment that was not undone

_DATE, _LAST, _BASIS, _FILED = pl.col("date"), pl.col("last"), pl.col("basis"), pl.col("filed")
_LISTS_SPLITS = _BASIS.is_in([Basis.SPLITS_UNDONE, Basis.BOTH_UNDONE])
_RECENCY = pl.col("recency")


def restored(rows: pl.DataFrame, statements: pl.DataFrame) -> pl.DataFrame:
    """Add `basis_unknown` (the reason), and `factor` where splits come from the filings.

    `rows` has a `series` for each company's run of quotes, and is sorted by it and by date.
    """
    series = (
        rows.filter(_BASIS != Basis.TRADED)
        .group_by("series")
        .agg(
            pl.col("company_id", "basis").last(),
            _RECENCY.last().fill_null(Recency.UNKNOWN),
            last=_DATE.max(),
            last_split=_DATE.filter(pl.col("split_ratio") != 1).max(),
        )
    )
    filings = filings_of(statements.join(series, on="company_id", how="semi"))
    dividends = dividends_of(filings)

    adjusted = _BASIS.is_in([Basis.SPLIT_ADJUSTED, Basis.ADJUSTED, Basis.UNCLEAR])
    undone, doubts = _undo(rows.filter(adjusted), filings, dividends)
    doubts += _split_doubts(series, filings) + _dividend_doubts(series, dividends)
    doubts_by_date = pl.concat(doubts).sort("until", "basis_unknown")
    rows = pl.concat([rows.filter(~adjusted), undone], how="diagonal").sort("series", "date")
    return _as_of(rows, doubts_by_date, "date", "until", "forward", by="series").drop("until")


def _doubt(rows: pl.DataFrame, until: pl.Expr, reason: str) -> pl.DataFrame:
    """An adjustment that is not known spoils every close before it."""
    return rows.select("series", until=until).with_columns(basis_unknown=pl.lit(reason))


def _undo(
    rows: pl.DataFrame, filings: pl.DataFrame, dividends: pl.DataFrame
) -> tuple[pl.DataFrame, list[pl.DataFrame]]:
    factors = filings.select("company_id", "split_month", "factor")
    rows = _as_of(rows.with_columns(month=month_of(_DATE)), factors, "month", "split_month", "backward")
    rows = rows.with_columns(pl.col("factor").fill_null(1.0)).with_row_index("row")
    # The price of one share of the first filing, as dividends are given.
    rows = rows.with_columns(price=pl.col("close") * pl.col("factor").last().over("series"))

    # Adjusting multiplies earlier closes by 1 - dividend / close. Undoing that is a sum: see docs/sources.md.
    holding = rows.filter(_BASIS == Basis.ADJUSTED).select("row", "series", "company_id", "date", "price")
    spans = holding.group_by("series", "company_id").agg(last=_DATE.max())
    paid = spans.join(dividends, on="company_id").filter(pl.col("paid_on") <= _LAST).sort("paid_on")
    paid = _as_of(paid, holding.drop("company_id"), "paid_on", "date", "backward", by="series")
    paid = paid.with_columns(share=pl.col("dividend") / pl.col("price")).drop_nulls("share")
    rows = rows.join(
        paid.group_by("row").agg(pl.col("share").sum()), on="row", how="left", maintain_order="left"
    )
    rows = rows.with_columns(
        pl.col("price") * (1 + pl.col("share").fill_null(0).cum_sum(reverse=True).over("series"))
    )
    doubts = [
        _doubt(paid.filter(pl.col("share") > 0.25), pl.col("period_end"), "a dividend too large to place"),
        _float_doubts(rows, filings),
    ]
    rows = rows.with_columns(close=pl.col("price") / pl.col("factor"))
    return rows.drop("row", "month", "split_month", "price", "share"), doubts


def _float_doubts(rows: pl.DataFrame, filings: pl.DataFrame) -> pl.DataFrame:
    """A spin-off lowers earlier closes and leaves the share count alone. The public float gives it away."""
    day = "public_float_date"
    floats = filings.drop_nulls(["public_float", day])
    floats = rows.select("series", "company_id").unique().join(floats, on="company_id").sort(day)
    floats = _as_of(floats, rows.select("series", "date", "price"), day, "date", "nearest", by="series")
    cap = pl.col("price") * pl.col("shares_outstanding") / pl.col("factor")
    ratio = pl.col("public_float") / cap
    floats = floats.filter((_DATE - pl.col(day)).dt.total_days().abs() <= 7, distance(ratio) < 3)
    twice = ((ratio > _MAX_FLOAT) & (ratio.shift() > _MAX_FLOAT)).over("series")
    return _doubt(floats.filter(twice), _DATE.dt.offset_by("1y"), "the public float contradicts the closes")


def _split_doubts(series: pl.DataFrame, filings: pl.DataFrame) -> list[pl.DataFrame]:
    events = series.join(filings.filter(pl.col("doubtful") | (pl.col("split") != 1)), on="company_id")
    # A split that a file lists is one of those that the filings show, give or take a report.
    listed = (pl.col("last_split") > pl.col("since").dt.offset_by("-100d")).fill_null(False)
    inside = (
        pl.when(_LISTS_SPLITS)
        .then(listed | (_FILED <= _LAST))
        .otherwise(pl.col("split_month") <= month_of(_LAST))
    )
    after = _LISTS_SPLITS | (pl.col("since") >= _LAST)
    not_applied = (_RECENCY == Recency.FRESH) | ((_RECENCY == Recency.WHOLE_CENTS) & (pl.col("split") > 1))
    unsettled = ~inside & ~(after & not_applied) & ~(_LISTS_SPLITS & pl.col("doubtful"))

    wait = (1.25 * (_FILED - pl.col("since")).dt.total_days().tail(4).max()).clip(_OVERDUE_DAYS, 460)
    reach = filings.group_by("company_id").agg(
        first=pl.col("period_end").min(), due=_FILED.max() + pl.duration(days=wait.fill_null(_OVERDUE_DAYS))
    )
    reach = series.filter(~_LISTS_SPLITS).join(reach, on="company_id", how="left")
    unreached = (pl.col("due") < _LAST).fill_null(True)
    return [
        _doubt(events.filter(unsettled), _LAST, "a split near or after the file's last day"),
        _doubt(events.filter(~_LISTS_SPLITS, "doubtful"), _FILED, "a change in shares that may be a split"),
        _doubt(reach.filter(unreached), _LAST, "no filings up to the file's last day"),
        _doubt(reach.filter(~unreached), pl.col("first").dt.offset_by("-1d"), "before the first filing"),
    ]


def _dividend_doubts(series: pl.DataFrame, dividends: pl.DataFrame) -> list[pl.DataFrame]:
    series = series.filter(_BASIS.is_in([Basis.BOTH_UNDONE, Basis.ADJUSTED, Basis.UNCLEAR]))
    periods = series.join(dividends, on="company_id")
    paying = periods.filter(pl.col("dividend") > 0)
    later = (pl.col("since") > _LAST.dt.offset_by("100d")) & (_RECENCY == Recency.UNKNOWN)
    unlisted = _BASIS != Basis.BOTH_UNDONE
    reach = series.filter(unlisted).join(
        dividends.group_by("company_id").agg(pl.col("period_end").max()), on="company_id", how="left"
    )
    unreached = (pl.col("period_end").dt.offset_by("15mo") < _LAST).fill_null(True)
    unreported = "dividends that neither the file nor the filings give"
    return [
        _doubt(paying.filter(later), _LAST, "dividends after the file's last day"),
        _doubt(
            paying.filter(_BASIS == Basis.UNCLEAR, pl.col("since") < _LAST),
            pl.col("period_end"),
            "closes that may or may not be adjusted for dividends",
        ),
        _doubt(periods.filter(unlisted, "follows_gap"), pl.col("since"), unreported),
        _doubt(reach.filter(unreached), _LAST, unreported),
    ]


def _as_of(
    rows: pl.DataFrame,
    other: pl.DataFrame,
    left: str,
    right: str,
    direction: Literal["backward", "forward", "nearest"],
    by: str = "company_id",
) -> pl.DataFrame:
    return rows.join_asof(
        other, left_on=left, right_on=right, by=by, strategy=direction, check_sortedness=False
    )
