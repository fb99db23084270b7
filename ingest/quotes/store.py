"""Adding what a reader returns to the workspace's tables."""

from datetime import date

import polars as pl

from ...core.progress import note
from ...core.tables import LAYOUTS, PRICES, STATEMENTS, Tables
from ..merge import check_ids, merge_tables
from ..read import last_filled
from .derive import QUOTED_AS, with_derived, without_derived
from .layouts import LINKS, SYMBOL
from .splice import add_quotes

BY_TICKER = "by_ticker"  # marks Sharadar's statement rows while they wait for their permaticker


def absorb(stored: Tables, new: Tables, first_unpublished_day: date | None, typed_ids: bool) -> Tables:
    """The tables that change. `typed_ids` is whether people may have edited the ids in `new`."""
    own = {name: without_derived(stored[name]) for name in LAYOUTS}
    changed, quotes, links = {}, stored["quotes"], stored["links"]
    if "links" in new:
        links = pl.concat([links.join(new["links"], on=SYMBOL, how="anti"), new["links"]]).sort(LINKS.key)
        changed["links"] = links
    permatickers = links.filter(pl.col("source") == "sharadar")
    if BY_TICKER in own["statements"]:
        own["statements"] = changed["statements"] = _rekeyed(own["statements"], permatickers)
    plain = {name: _rekeyed(rows, permatickers) for name, rows in new.items() if name in LAYOUTS}
    check_ids(own, plain, typed_ids)
    changed |= merge_tables(own, plain, first_unpublished_day)

    arriving = [quotes.clear()]
    if "links" in new:
        waiting = _with_permatickers(quotes, permatickers)
        arriving.append(waiting.filter(quotes["symbol"] != waiting["symbol"]))
        quotes = quotes.filter(quotes["symbol"] == waiting["symbol"])
    if "quotes" in new:
        arriving.append(_with_permatickers(new["quotes"], permatickers))
    for rows in filter(len, arriving):
        quotes = changed["quotes"] = add_quotes(quotes, rows)
    if quotes.is_empty() or not changed.keys() - {"index", "extras"}:
        return changed

    changed |= with_derived(own | changed | {"quotes": quotes, "links": links})
    _report(changed["prices"], changed["statements"])
    return {name: table for name, table in changed.items() if table.height}


def _rekeyed(statements: pl.DataFrame, permatickers: pl.DataFrame) -> pl.DataFrame:
    if BY_TICKER not in statements:
        return statements
    permaticker = pl.col(BY_TICKER).replace_strict(
        permatickers["symbol"], permatickers["target"], default=None
    )
    rows = statements.with_columns(
        company_id=pl.coalesce(permaticker, "company_id"),
        **{BY_TICKER: pl.when(permaticker.is_null()).then(BY_TICKER)},
    )
    return last_filled(rows if rows[BY_TICKER].count() else rows.drop(BY_TICKER), STATEMENTS.key)


def _with_permatickers(quotes: pl.DataFrame, permatickers: pl.DataFrame) -> pl.DataFrame:
    renamed = pl.col("symbol").replace(permatickers["symbol"], permatickers["target"])
    return quotes.with_columns(
        symbol=pl.when(pl.col("source") == "sharadar").then(renamed).otherwise("symbol")
    )


def _report(prices: pl.DataFrame, statements: pl.DataFrame) -> None:
    latest = prices.drop_nulls(QUOTED_AS).unique(PRICES.key[0], keep="last", maintain_order=True)
    if alone := latest.join(statements, on="company_id", how="anti")["company_id"].to_list():
        note(f"Prices that match no company with statements yet: {_some(alone)}")
    unknown = latest.join(statements, on="company_id", how="semi").drop_nulls("basis_unknown")
    for reason, symbols in unknown.group_by("basis_unknown", maintain_order=True).agg(QUOTED_AS).iter_rows():
        note(f"No market cap, as adjusted closes cannot be undone ({reason}): {_some(symbols)}")


def _some(names: list[str]) -> str:
    return ", ".join(names[:5]) + (f" and {len(names) - 5:,} more" if len(names) > 5 else "")
