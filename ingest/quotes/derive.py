"""Kept quotes to rows of `prices` and `companies`. `quoted_as` marks the rows that are derived."""

from functools import partial

import polars as pl

from ...core.months import month_of
from ...core.tables import COMPANIES, PRICES, Tables
from ..read import last_filled
from .layouts import HISTORY, SERIES, SYMBOL, Basis
from .lookup import as_of, earlier, is_change
from .owners import with_owners
from .ratios import distance, round_ratio
from .restore import restored

QUOTED_AS = "quoted_as"
DELISTINGS = "crsp-delistings"
_DATE, _CLOSE, _SPLIT, _UNKNOWN = (
    pl.col("date"),
    pl.col("close"),
    pl.col("split_ratio"),
    pl.col("basis_unknown"),
)
_earlier = partial(earlier, within="company_id")


def without_derived(table: pl.DataFrame) -> pl.DataFrame:
    if QUOTED_AS not in table:
        return table
    own = table.filter(pl.col(QUOTED_AS).is_null())
    if "own_row" in table:
        filled = table.filter("own_row", pl.col(QUOTED_AS).is_not_null()).select(
            *PRICES.key, "delisting_return", "shares_outstanding"
        )
        own = pl.concat([own, filled], how="diagonal").sort(PRICES.key)
    return own.drop(QUOTED_AS, "basis_unknown", "own_row", strict=False)


def with_derived(tables: Tables) -> Tables:
    """`prices`, `companies` and `statements`, from tables that have no derived rows."""
    rows = _with_delistings(tables["quotes"])
    rows = with_owners(rows.with_columns(series=is_change(*SERIES).cum_sum()), tables)
    rows = restored(
        rows.with_columns(series=is_change("series", "company_id").cum_sum()), tables["statements"]
    )
    rows = _one_history_each(_with_company_shares(rows), tables["prices"].drop_nulls("close"))
    rows = rows.with_columns(pl.concat_str(SYMBOL, separator=":").alias(QUOTED_AS))
    prices = rows.select(*PRICES.columns, QUOTED_AS, "basis_unknown").with_columns(
        pl.when(_SPLIT != 1).then(_SPLIT)
    )
    return {
        "prices": _beside_own(prices, tables["prices"]),
        "companies": _with_histories(tables["companies"], rows.filter(pl.col("source") == "crsp")),
        "statements": _with_filed_shares(tables["statements"], rows),
    }


def _beside_own(derived: pl.DataFrame, own: pl.DataFrame) -> pl.DataFrame:
    """A user's row without a close, such as a delisting return, may fall on a day that a vendor has."""
    additions = own.join(derived, on=PRICES.key, how="semi")
    if additions.is_empty():
        return pl.concat([own, derived], how="diagonal").sort(PRICES.key)
    return last_filled(pl.concat([derived, own.with_columns(own_row=True)], how="diagonal"), PRICES.key)


def _with_delistings(quotes: pl.DataFrame) -> pl.DataFrame:
    """CRSP's separate delisting file: each return goes on its security's row for the month, or after it."""
    apart = pl.col("source") == DELISTINGS
    if (events := quotes.filter(apart)).is_empty():
        return quotes
    key = (*SYMBOL, "month")
    rows = quotes.filter(~apart).with_columns(month=month_of(_DATE))
    events = events.with_columns(source=pl.lit("crsp"), month=month_of(_DATE)).unique(key, keep="last")
    issuers = rows.group_by(SYMBOL).agg(pl.col("issuer", "part").last())
    alone = events.join(rows, on=key, how="anti").drop("issuer", "part").join(issuers, on=SYMBOL)
    rows = rows.join(events.select(*key, event="delisting_return"), on=key, how="left")
    rows = rows.with_columns(pl.coalesce("delisting_return", "event"))
    return pl.concat([rows, alone], how="diagonal").select(quotes.columns).sort(*SERIES, "date")


def _with_company_shares(rows: pl.DataFrame) -> pl.DataFrame:
    """The value of all a company's share classes, as a number of each class's shares."""
    if not rows["secondary"].any():
        return rows
    shares, classes = pl.col("shares_outstanding"), ("company_id", "source", "date")
    total = (_CLOSE * shares).sum().over(classes) / _CLOSE
    several = pl.col("symbol").n_unique().over(classes) > 1
    return rows.with_columns(
        shares_outstanding=pl.when(several & shares.is_not_null()).then(total).otherwise(shares)
    )


def _one_history_each(rows: pl.DataFrame, own: pl.DataFrame) -> pl.DataFrame:
    """On each day a company has the best series that spans it. The user's own rows beat every vendor's."""
    rows = rows.with_columns(previous=earlier(_DATE))
    spans = (
        rows.group_by("series")
        .agg(
            pl.col("company_id", "secondary", "source", "symbol", "part").last(),
            pl.col("basis").last().cast(pl.Enum(Basis)),
            first=_DATE.min(),
            last=_DATE.max(),
            unusable=_UNKNOWN.last().is_not_null(),
        )
        .sort(
            ["unusable", "secondary", "basis", "last", "source", "symbol", "part"],
            descending=[False, False, False, True, False, False, True],
        )
        .with_row_index("rank", 1)
    )
    own_spans = own.drop_nulls("close").group_by("company_id").agg(first=_DATE.min(), last=_DATE.max())
    spans = pl.concat([own_spans.with_columns(rank=pl.lit(0, pl.UInt32)), spans], how="diagonal")
    rivals = spans.filter(pl.len().over("company_id") > 1)

    contested = rows.with_row_index().select("index", "series", "date", "basis_unknown")
    contested = contested.join(rivals.select("series", "company_id", "rank"), on="series")
    contested = contested.join(rivals.select("company_id", "first", "last", rival="rank"), on="company_id")
    # Closes on an unknown basis cannot be chained to another series' closes: they only stand alone.
    beaten = contested.filter(
        pl.col("rival") < pl.col("rank"), _DATE.is_between("first", "last") | _UNKNOWN.is_not_null()
    )
    rows = rows.with_row_index().join(beaten, on="index", how="anti").drop("index").sort(PRICES.key)
    return _with_seams(rows, own)


def _with_seams(rows: pl.DataFrame, own: pl.DataFrame) -> pl.DataFrame:
    """Put right what is measured since the previous row, where that row is not the one in the file."""
    own = own.select(*PRICES.key, "close", own=True)
    rows = pl.concat([own, rows.join(own, on=PRICES.key, how="anti")], how="diagonal").sort(PRICES.key)
    previous, growth = _earlier(_DATE), 1 + pl.col("total_return")
    same_start = (month_of(previous) == month_of(pl.col("previous"))) & (
        (previous - pl.col("previous")).dt.total_days().abs() <= 3
    )
    rows = rows.with_columns(pl.when(same_start.fill_null(True)).then("total_return"))
    # An extract's first month has a return, but no earlier adjustment factor to show a split.
    implied = growth * _earlier(_CLOSE) / _CLOSE
    implied = pl.when(month_of(_DATE) - month_of(previous) == 1, distance(implied) > 0.2).then(implied)
    factor = pl.col("factor")
    split = pl.coalesce(factor / _earlier(factor), _SPLIT, round_ratio(implied, 0.03))
    return rows.with_columns(split_ratio=split).filter(pl.col("own").is_null())


def _with_histories(companies: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    """A dated row for each change in what CRSP says of a company; the rest comes from its other rows."""
    details = pl.col(HISTORY)
    rows = rows.filter(_CLOSE.is_not_null(), pl.any_horizontal(details.is_not_null()))
    changes = rows.filter(is_change("company_id", *HISTORY))
    if changes.is_empty():
        return companies
    changes = changes.select(
        "company_id", *HISTORY, QUOTED_AS, valid_from=_DATE.dt.month_start(), undated=False
    )
    known = companies.with_columns(since=pl.col("valid_from").fill_null(pl.date(1800, 1, 1)))
    changes = changes.unique(COMPANIES.key, keep="last", maintain_order=True)
    changes = (
        as_of(changes, known, "valid_from", "since", by="company_id")
        .with_columns(pl.coalesce(name, f"{name}_right") for name in HISTORY)
        .drop("since", pl.selectors.ends_with("_right"))
        .join(companies, on=COMPANIES.key, how="anti")
    )
    return pl.concat([companies, changes], how="diagonal").sort(COMPANIES.key)


def _with_filed_shares(statements: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    """Sharadar's counts are adjusted for every later split. Undo that once, when prices reach the filing."""
    if "adjusted_shares" not in statements:
        return statements
    later = _SPLIT.fill_null(1).cum_prod(reverse=True) * pl.col("later_splits").last()
    # `later` counts the row's own split, so it is the factor of a filing just before that row.
    factors = rows.select(
        "company_id",
        day=_DATE,
        later=later.over("company_id"),
        own_split=_SPLIT.fill_null(1),
        first=_DATE.min().over("company_id"),
    )
    waiting = statements.with_row_index().filter(pl.col("shares_outstanding").is_null())
    waiting = waiting.select("index", "company_id", "filed", "adjusted_shares").drop_nulls().sort("filed")
    found = as_of(waiting, factors, "filed", "day", "forward", by="company_id").filter(
        pl.col("filed") >= pl.col("first").dt.offset_by("-100d")
    )
    since_filing = pl.col("later") / pl.when(pl.col("day") == pl.col("filed")).then("own_split").otherwise(1)
    counts = found.select((pl.col("adjusted_shares") / since_filing).round()).to_series()
    return statements.with_columns(statements["shares_outstanding"].scatter(found["index"], counts))
