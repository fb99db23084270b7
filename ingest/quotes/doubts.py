"""Where back-adjusted closes cannot be undone. An adjustment that is not known spoils every earlier close."""

import polars as pl

from ...core.months import month_of
from .layouts import Basis, Recency
from .lookup import as_of, earlier
from .ratios import distance, rescaling_split

_OVERDUE_DAYS = 160  # the longest wait for a quarterly filer's next report
_MAX_FLOAT = 1.3  # times market cap
_MAX_DIVIDEND = 0.25  # of the price; a larger one matters too much for its day to be guessed

_DATE, _LAST, _FILED, _SPLIT = pl.col("date"), pl.col("last"), pl.col("filed"), pl.col("split")
_BASIS, _RECENCY = pl.col("basis"), pl.col("recency")
_LISTS_SPLITS = _BASIS.is_in([Basis.SPLITS_UNDONE, Basis.BOTH_UNDONE])


def _doubt(rows: pl.DataFrame, until: pl.Expr, reason: str) -> pl.DataFrame:
    return rows.select("series", until=until).with_columns(basis_unknown=pl.lit(reason))


def about_splits(series: pl.DataFrame, filings: pl.DataFrame) -> list[pl.DataFrame]:
    events = series.join(filings.filter(pl.col("doubtful") | (_SPLIT != 1)), on="company_id")
    # A split that a file lists is one of those that the filings show, give or take a report.
    listed = (pl.col("last_split") > pl.col("since").dt.offset_by("-100d")).fill_null(False)
    inside = (
        pl.when(_LISTS_SPLITS)
        .then(listed | (_FILED <= _LAST) | pl.col("doubtful"))
        .otherwise(pl.col("split_month") <= month_of(_LAST))
    )
    after = _LISTS_SPLITS | (pl.col("since") >= _LAST)
    not_applied = (_RECENCY == Recency.FRESH) | ((_RECENCY == Recency.WHOLE_CENTS) & (_SPLIT > 1))

    restated = pl.col("shares_restated_by").is_not_null() & (distance(_SPLIT) > 0.35)
    omitted = _LISTS_SPLITS & restated & ~listed & (_FILED <= _LAST) & (pl.col("since") > pl.col("start"))

    wait = (1.25 * (_FILED - pl.col("since")).dt.total_days().tail(4).max()).clip(_OVERDUE_DAYS, 460)
    reach = filings.group_by("company_id").agg(
        first=pl.col("period_end").min(), due=_FILED.max() + pl.duration(days=wait.fill_null(_OVERDUE_DAYS))
    )
    reach = series.filter(~_LISTS_SPLITS).join(reach, on="company_id", how="left")
    unreached = (pl.col("due") < _LAST).fill_null(True)
    return [
        _doubt(events.filter(~inside, ~(after & not_applied)), _LAST, "a split near or after the last close"),
        _doubt(events.filter(~_LISTS_SPLITS, "doubtful"), _FILED, "a change in shares that may be a split"),
        _doubt(events.filter(omitted), _FILED, "a split in the filings that the file does not list"),
        _doubt(reach.filter(unreached), _LAST, "no filings up to the last close"),
        _doubt(reach.filter(~unreached), pl.col("first").dt.offset_by("-1d"), "before the first filing"),
    ]


def from_ticks(series: pl.DataFrame, filings: pl.DataFrame) -> list[pl.DataFrame]:
    """A split leaves earlier closes in fractions of a cent, and most reverse splits leave them in nickels.

    Where that stops with no split in the filings, there was a spin-off, or a split since the last filing.
    """
    no_dividends = (_BASIS == Basis.SPLIT_ADJUSTED) | (
        pl.col("paid_since") < _LAST.dt.offset_by("-18mo")
    ).fill_null(True)
    series = series.filter(~_LISTS_SPLITS, no_dividends)
    series = series.join(filings.group_by("company_id").agg(_FILED.max()), on="company_id")

    def stops(name: str) -> pl.Expr:
        day = pl.col(name)
        explained = (pl.col("split_filed") > day.dt.offset_by("-1mo")).fill_null(False)
        seen_twice = rescaling_split().is_not_null() & (pl.col("rescaled_after") < day.dt.offset_by("1mo"))
        return pl.when(day < _LAST, ~explained, ~seen_twice).then(day)

    fractions, reason = stops("fractional_until"), "closes adjusted for something that no filing shows"
    recent = pl.max_horizontal(fractions, stops("nickels_until")) > _FILED.dt.offset_by("-6mo")
    return [
        _doubt(series.filter(recent), _LAST, reason),
        _doubt(
            series.filter(fractions.is_not_null(), _BASIS == Basis.SPLIT_ADJUSTED),
            fractions.dt.offset_by("1mo"),
            reason,
        ),
    ]


def about_dividends(series: pl.DataFrame, dividends: pl.DataFrame, paid: pl.DataFrame) -> list[pl.DataFrame]:
    series = series.filter(_BASIS.is_in([Basis.BOTH_UNDONE, Basis.ADJUSTED, Basis.UNCLEAR]))
    periods = series.join(dividends, on="company_id")
    paying, end = periods.filter(pl.col("dividend") > 0), pl.col("period_end")
    later = (pl.col("since") > _LAST.dt.offset_by("100d")) & (_RECENCY == Recency.UNKNOWN)
    unclear = (_BASIS == Basis.UNCLEAR) & (pl.col("since") < _LAST)
    unlisted = _BASIS != Basis.BOTH_UNDONE
    reach = series.filter(unlisted).join(
        dividends.group_by("company_id").agg(end.max()), on="company_id", how="left"
    )
    unreached = (end.dt.offset_by("15mo") < _LAST).fill_null(True)
    unreported = "dividends that neither the file nor the filings give"
    return [
        _doubt(paying.filter(later), _LAST, "dividends after the last close"),
        _doubt(paying.filter(unclear), end, "closes that may or may not be adjusted for dividends"),
        _doubt(periods.filter(unlisted, "follows_gap"), pl.col("since"), unreported),
        _doubt(reach.filter(unreached), _LAST, unreported),
        _doubt(paid.filter(pl.col("share") > _MAX_DIVIDEND), end, "a dividend too large to place"),
    ]


def from_closes(rows: pl.DataFrame, filings: pl.DataFrame) -> list[pl.DataFrame]:
    """Checks of the undone `price` against the filings."""
    filings = rows.select("series", "company_id").unique().join(filings, on="company_id")

    # Closes that still fall at a split were never adjusted for it.
    falls = rows.select("series", "date", fall=earlier(pl.col("close")) / pl.col("close"))
    falls = falls.filter(distance(pl.col("fall")) > 0.3).join(filings.filter(_SPLIT != 1), on="series")
    falls = falls.filter(
        _DATE.is_between(pl.col("since").dt.offset_by("-1mo"), _FILED.dt.offset_by("1mo")),
        distance(pl.col("fall") / _SPLIT) < distance(_SPLIT) / 4,
    )

    # A spin-off lowers earlier closes and leaves the share count alone. The public float gives it away.
    day = "public_float_date"
    floats = filings.drop_nulls(["public_float", day]).sort(day)
    floats = as_of(floats, rows.select("series", "date", "price"), day, "date", "nearest")
    ratio = pl.col("public_float") / (pl.col("price") * pl.col("shares_outstanding") / pl.col("factor"))
    floats = floats.filter((_DATE - pl.col(day)).dt.total_days().abs() <= 7, distance(ratio) < 3)
    twice = ((ratio > _MAX_FLOAT) & (ratio.shift() > _MAX_FLOAT)).over("series")
    return [
        _doubt(falls, pl.max_horizontal(_DATE, _FILED), "closes that are not adjusted for a split"),
        _doubt(floats.filter(twice), _DATE.dt.offset_by("1y"), "a public float above the market cap"),
    ]
