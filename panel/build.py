"""Plain tables to the panel: one row for each priced company-month, as known then."""

from dataclasses import dataclass

import polars as pl

from ..core.months import first_month_to_know, month_of
from ..core.settings import Settings
from ..core.tables import Tables
from .items import known_items
from .labels import labels
from .memory import NO_MEMORY, Memory
from .prices import month_ends, price_history, trailing_volatility
from .set_aside import SetAside
from .shares import market_caps
from .statements import dated_statements, known_month, screen_statements
from .universe import universe, valid_month

_LANDMARK = ("company_id", "in_universe", "split_factor")


@dataclass(frozen=True)
class Panel:
    rows: pl.DataFrame  # from the memory's start; sorted by company_id (an Enum) and month (a number)
    # The `_LANDMARK` columns of `rows`, and of the earlier months on either side of a change in them.
    outline: pl.DataFrame
    set_aside: pl.DataFrame  # in all of history
    last_month: int
    memory: Memory


def month_known(table: str, settings: Settings) -> pl.Expr:
    """The first month that each of a table's rows counts for."""
    known = {
        "companies": valid_month(),
        "statements": known_month(settings.data.filing_lag_months),
        "extras": first_month_to_know(pl.col("date")),
    }
    return known.get(table, month_of(pl.col("date")))


def known_by(tables: Tables, month: int, settings: Settings) -> Tables:
    """The rows that were public by the month's last close."""
    return {name: table.filter(month_known(name, settings) <= month) for name, table in tables.items()}


def build_panel(tables: Tables, settings: Settings, last_month: int, memory: Memory = NO_MEMORY) -> Panel:
    """Each table must be sorted by its key. Prices and statements must begin at the memory's start."""
    tables = known_by(tables, last_month, settings)
    ids = pl.col("company_id").cast(pl.Enum(memory.company_ids(tables)))
    companies, statements, prices = (
        tables[name].with_columns(ids.set_sorted()) for name in ("companies", "statements", "prices")
    )
    stale_months, set_aside = settings.data.stale_months, SetAside()

    # Share counts look back until they are stale, and volatility a year.
    history = price_history(prices, set_aside, memory, lookback=max(stale_months, 12) + 1)
    closes = month_ends(history)
    statements = dated_statements(statements, settings.data.filing_lag_months)
    statements = screen_statements(statements, closes, set_aside, memory)
    # A count may be judged by the size that its company had in the month before.
    rows = memory.own(closes.with_columns(trailing_volatility(closes)), months_before=1)
    rows = rows.hstack(known_items(rows, statements, stale_months, set_aside, memory))
    caps = market_caps(rows, statements, history, stale_months, set_aside, memory)
    rows = memory.own(rows.with_columns(caps))
    rows = _without_caps_on_unknown_basis(rows, prices).with_columns(_first_priced(rows, memory))
    rows = rows.hstack(universe(rows, companies, tables["index"], settings.universe))
    rows = rows.hstack(labels(rows, history, settings.model.horizon_months, last_month))

    landmark = pl.col(_LANDMARK)
    changes = pl.any_horizontal(landmark.ne_missing(landmark.shift(step)) for step in (1, -1))
    outline = memory.continued("outline", rows.select("month", landmark), changes)
    return Panel(rows, outline, memory.tally("set aside", set_aside.ledger()), last_month, memory)


def _first_priced(rows: pl.DataFrame, memory: Memory) -> pl.Series:
    months = memory.joined("outline", rows.select("company_id", "month"))
    months = months.with_columns(first_priced=pl.col("month").min().over("company_id"))
    return memory.own(months)["first_priced"]


def _without_caps_on_unknown_basis(rows: pl.DataFrame, prices: pl.DataFrame) -> pl.DataFrame:
    """A close that may still be back-adjusted, times shares as filed, would leak later splits."""
    if "basis_unknown" not in prices:
        return rows
    flags = prices.select("company_id", "date", pl.col("basis_unknown").is_not_null())
    rows = rows.join(flags, on=["company_id", "date"], how="left", maintain_order="left")
    return rows.with_columns(pl.when(~pl.col("basis_unknown")).then("market_cap"))
