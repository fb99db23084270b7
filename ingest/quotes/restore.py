"""Back-adjusted closes to as-traded ones, by the splits and dividends in the filings."""

import polars as pl

from ...core.months import month_of
from . import doubts
from .filings import dividends_of, filings_of
from .layouts import Basis, Recency
from .lookup import as_of
from .ratios import distance, rescaling_split

_DATE, _BASIS, _FACTOR, _PRICE = pl.col("date"), pl.col("basis"), pl.col("factor"), pl.col("price")
_RESCALED_AFTER = pl.col("rescaled_after")


def restored(rows: pl.DataFrame, statements: pl.DataFrame) -> pl.DataFrame:
    """Add `basis_unknown` (the reason), and `factor` (the splits so far) where they come from the filings.

    `rows` has a `series` for each company's run of quotes, and is sorted by it and by date.
    """
    series = _series(rows.filter(_BASIS != Basis.TRADED))
    filings = filings_of(statements.join(series, on="company_id", how="semi"))
    dividends = dividends_of(filings)
    series = _with_bases_settled(series, filings, dividends)

    adjusted = _BASIS.is_in([Basis.SPLIT_ADJUSTED, Basis.ADJUSTED, Basis.UNCLEAR])
    undone, paid = _undo_dividends(_undo_splits(rows.filter(adjusted), series, filings), series, dividends)
    found = [
        *doubts.about_splits(series, filings),
        *doubts.about_dividends(series, dividends, paid),
        *doubts.from_closes(undone, filings),
        *doubts.from_ticks(series, filings),
    ]
    undone = undone.select(*rows.columns, "factor", "unplaced").with_columns(
        undone.select(close=_PRICE / _FACTOR)
    )
    rows = pl.concat([rows.filter(~adjusted), undone], how="diagonal").sort("series", "date")
    rows = as_of(rows, pl.concat(found).sort("until", maintain_order=True), "date", "until", "forward")
    unplaced = pl.when("unplaced").then(pl.lit("a split that no filing shows yet"))
    return rows.with_columns(pl.coalesce("basis_unknown", unplaced)).drop("until", "unplaced")


def _series(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.group_by("series").agg(
        pl.col("company_id", "basis", "fractional_until", "nickels_until").last(),
        pl.col("rescaled_after", "rescaled_by").last(ignore_nulls=True),
        pl.col("recency").last().fill_null(Recency.UNKNOWN.value),
        start=_DATE.min(),
        last=_DATE.max(),
        last_split=_DATE.filter(pl.col("split_ratio") != 1).max(),
    )


def _with_bases_settled(series: pl.DataFrame, filings: pl.DataFrame, dividends: pl.DataFrame) -> pl.DataFrame:
    """Add `dividends_until`, the last day whose dividend is in the closes, and settle unclear bases.

    Stocks trade in whole cents. Fractions that end with no split to explain them come from dividends; a
    company that goes on paying after they end at a split has no dividends in its closes.
    """
    splits = (
        filings.filter(pl.col("split") != 1).group_by("company_id").agg(split_filed=pl.col("filed").max())
    )
    paying = (
        dividends.filter(pl.col("dividend") > 0).group_by("company_id").agg(paid_since=pl.col("since").max())
    )
    series = series.join(splits, on="company_id", how="left").join(paying, on="company_id", how="left")
    until, unclear = pl.col("fractional_until"), _BASIS == Basis.UNCLEAR
    after_splits = until.is_not_null() & (until > pl.col("split_filed")).fill_null(True)
    still_paying = (pl.col("paid_since") > until) & (pl.col("last") > until.dt.offset_by("400d"))
    return series.with_columns(
        basis=pl.when(unclear & after_splits)
        .then(pl.lit(Basis.ADJUSTED.value))
        .when(unclear & still_paying)
        .then(pl.lit(Basis.SPLIT_ADJUSTED.value))
        .otherwise(_BASIS),
        dividends_until=pl.when(unclear).then(until.dt.offset_by("45d")).otherwise("last"),
    )


def _undo_splits(rows: pl.DataFrame, series: pl.DataFrame, filings: pl.DataFrame) -> pl.DataFrame:
    """Add `price`, that of one share of the first filing; and `unplaced`, after a split of unknown date."""
    factors = filings.select("company_id", "split_month", "factor")
    rows = as_of(rows.with_columns(month=month_of(_DATE)), factors, "month", "split_month", by="company_id")

    # A second download can show a split before any filing does.
    shown = series.join(filings, on="company_id").filter(
        pl.col("split_month").is_between(month_of(_RESCALED_AFTER) - 1, month_of(pl.col("last"))),
        distance(pl.col("split") / rescaling_split()) < distance(rescaling_split()),
    )
    pending = series.join(shown, on="series", how="anti")
    pending = pending.select("series", after=_RESCALED_AFTER, pending=rescaling_split()).drop_nulls()
    unplaced = (pl.col("after") < _DATE).fill_null(False)
    rows = rows.join(pending, on="series", how="left", maintain_order="left").with_columns(
        factor=_FACTOR.fill_null(1.0) * pl.when(unplaced).then("pending").otherwise(1.0), unplaced=unplaced
    )
    return rows.with_columns(price=pl.col("close") * _FACTOR.last().over("series"))


def _undo_dividends(
    rows: pl.DataFrame, series: pl.DataFrame, dividends: pl.DataFrame
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The rows, and each dividend as a `share` of the adjusted price before it.

    Adjusting multiplies earlier closes by 1 - dividend / close, so that
    as traded = adjusted * (1 + the sum of the later shares).
    """
    rows, series = rows.with_row_index("row"), series.filter(_BASIS == Basis.ADJUSTED)
    days = rows.select("row", "series", "date", "price")
    paid = series.join(dividends, on="company_id").filter(pl.col("paid_on") <= pl.col("dividends_until"))
    paid = as_of(paid.sort("paid_on"), days, "paid_on", "date").with_columns(
        share=pl.col("dividend") / _PRICE
    )

    # A second download can also show dividends that the filings do not give yet.
    given = paid.filter(_DATE >= _RESCALED_AFTER).group_by("series").agg(given=pl.col("share").sum())
    seen = series.drop_nulls("rescaled_after").join(given, on="series", how="left").sort("rescaled_after")
    lacking = pl.col("rescaled_by") / rescaling_split().fill_null(1) - 1 - pl.col("given").fill_null(0)
    seen = as_of(seen, days, "rescaled_after", "date").with_columns(share=lacking.clip(0))

    shares = pl.concat(part.select("row", "share") for part in (paid, seen)).group_by("row").sum()
    later = pl.col("share").fill_null(0).cum_sum(reverse=True).over("series")
    rows = rows.join(shares, on="row", how="left", maintain_order="left")
    return rows.with_columns(_PRICE * (1 + later)), paid
