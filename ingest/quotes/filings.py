"""Splits and dividends as the filings show them, for closes whose own file does not list them."""

import math
from functools import partial

import polars as pl

from ...core.months import first_month_to_know
from .lookup import earlier
from .ratios import distance, round_ratio

_COMPANY = "company_id"
_EVIDENCE = dict.fromkeys(("shares_restated_by", "dividends_paid", "public_float"), pl.Float64)
_FILED, _END, _SHARES = pl.col("filed"), pl.col("period_end"), pl.col("shares_outstanding")
_earlier = partial(earlier, within=_COMPANY)


def filings_of(statements: pl.DataFrame) -> pl.DataFrame:
    """One row for each filing with a share count, in order, with:

    - `split`: the split between the filing before (`since`) and this one, else 1;
    - `split_month`: the month whose rows carry that split;
    - `factor`: the product of the splits so far;
    - `doubtful`: whether the count moved in a way that may or may not be a split.
    """
    evidence = pl.DataFrame(schema=_EVIDENCE | {"public_float_date": pl.Date})
    rows = (
        pl.concat([statements, evidence], how="diagonal")
        .with_columns(filed=pl.when(_FILED >= _END).then(_FILED).otherwise(_END.dt.offset_by("2mo")))
        .with_columns(pl.col("total_assets").max().over(_COMPANY, "period_end", "filed"))
        .filter(_SHARES > 0)
        .select(_COMPANY, "filed", "period_end", "period_months", _SHARES, "total_assets", *evidence.columns)
        .sort(_COMPANY, "filed", "period_end", "period_months")
        .unique([_COMPANY, "filed"], keep="last", maintain_order=True)
        .filter(_END.cum_max().over(_COMPANY) == _END)
    )
    before, after = _earlier(_SHARES), _earlier(_SHARES, -1)
    spike = (distance(_SHARES / before) > 0.3) & (distance(after / before) < 0.15)
    rows = _with_splits(rows.filter(~spike.fill_null(False)))
    return rows.with_columns(
        since=_earlier(_FILED),
        split_month=first_month_to_know(_FILED) - 1,
        factor=pl.col("split").cum_prod().over(_COMPANY),
    )


def _with_splits(rows: pl.DataFrame) -> pl.DataFrame:
    rows = rows.with_columns(
        change=_without_thousands(_SHARES / _earlier(_SHARES)),
        restated=_without_thousands(pl.col("shares_restated_by")),
        growth=pl.col("total_assets") / _earlier(pl.col("total_assets")),
    )
    change, restated = pl.col("change"), pl.col("restated")

    def borne_out(ratio: pl.Expr) -> pl.Expr:
        """A split restates earlier counts, which new shares do not. The cover page must move with it."""
        percent = ratio.round(2)
        stock_dividend = pl.when(ratio.is_between(1.025, 1.24), (ratio - percent).abs() < 0.001).then(percent)
        fits = distance(change / ratio) < (distance(ratio) / 3).clip(upper_bound=0.7)
        return pl.when(fits).then(pl.coalesce(round_ratio(ratio, 0.01), stock_dividend))

    rows = rows.with_columns(before=_earlier(restated), after=_earlier(restated, -1))
    before, after, growth = pl.col("before"), pl.col("after"), pl.col("growth")
    paid_for = ((change > 1) & (growth.log() > change.log() / 2)).fill_null(False)
    rows = rows.with_columns(
        shown=pl.coalesce(map(borne_out, (restated, restated / before, after, before))),
        apparent=pl.when(~paid_for & (distance(change) > 0.35)).then(round_ratio(change, 0.03)),
        # A merger shows on the cover page a quarter before it shows in the assets.
        calm=pl.all_horizontal(
            (distance(growth) < 0.25).fill_null(True),
            (distance(_earlier(growth, -1)) < 0.25).fill_null(True),
            (distance(_earlier(change)) < 0.1).fill_null(True),
            (distance(_earlier(change, -1)) < 0.25).fill_null(True),
        ),
    )
    counts_only, size = restated.is_null(), distance(pl.col("apparent")).exp().round(2)
    usual = size.is_in([float(n) for n in range(2, 11)]) | (size % 5 == 0)  # 3:2 is as often a merger
    usual &= ~size.is_in([10.0, 100.0]) | _earlier(change, -1).is_not_null()  # else it may be a typo
    rows = rows.with_columns(
        split=pl.coalesce("shown", pl.when(counts_only, "calm", usual).then("apparent"), 1.0)
    )

    # The year-ago figures go on being restated for a year after a split.
    split_on = pl.when(pl.col("split") != 1).then(_FILED)
    last_split = split_on.shift(-1).over(_COMPANY).fill_null(split_on.forward_fill().over(_COMPANY))
    explained = ((_FILED - last_split).dt.total_days() < 400).fill_null(False)
    doubtful = pl.any_horizontal(
        counts_only & ~paid_for & (distance(change) > math.log(1.2)),
        ~explained & (distance(restated) > math.log(1.2)) & change.is_not_null(),
        pl.col("apparent").is_not_null() & after.is_null(),
        change < 0.55,
    )
    return rows.with_columns(doubtful=(doubtful & (pl.col("split") == 1)).fill_null(False)).drop(
        "change", "restated", "growth", "before", "after", "shown", "apparent", "calm"
    )


def _without_thousands(ratio: pl.Expr) -> pl.Expr:
    """A count typed in thousands is an error, not a split."""
    return (
        pl.when(distance(ratio) > math.log(500))
        .then(ratio / 1000 ** ratio.log(1000).round())
        .otherwise(ratio)
    )


def dividends_of(filings: pl.DataFrame) -> pl.DataFrame:
    """What each period paid on a share of the first filing; null where that is not known."""
    paid, months = pl.col("dividends_paid"), pl.col("period_months")
    rows = filings.drop_nulls("dividends_paid").unique(
        [_COMPANY, "period_end"], keep="first", maintain_order=True
    )
    start = _END - pl.duration(days=months * 30.44)
    lead = (_earlier(_END) - start).dt.total_days()  # of the previous period's end over this span's start
    year_to_date = (lead > 45).fill_null(False)
    amount = pl.when(year_to_date).then(paid - _earlier(paid)).otherwise(paid).clip(0)
    since = pl.when(year_to_date).then(_earlier(_END)).otherwise(start)
    return rows.select(
        _COMPANY,
        "period_end",
        since=since,
        paid_on=since + pl.duration(days=(_END - since).dt.total_days() // 2),
        dividend=amount * pl.col("factor") / _SHARES,
        follows_gap=(lead < -45).fill_null(True),
    )
