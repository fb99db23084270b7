"""Plain tables to the panel: one row for each priced company-month, as known then."""

from dataclasses import dataclass

import polars as pl

from ..core.months import first_month_to_know, month_of
from ..core.settings import Settings
from ..core.tables import Tables, company_ids
from .items import known_items
from .labels import labels
from .prices import month_ends, price_history
from .set_aside import SetAside
from .shares import market_caps
from .statements import dated_statements, known_month, screen_statements
from .universe import universe, valid_month


@dataclass(frozen=True)
class Panel:
    rows: pl.DataFrame  # sorted by company_id (an Enum) and month (a number)
    set_aside: pl.DataFrame
    last_month: int


def known_by(tables: Tables, month: int, settings: Settings) -> Tables:
    """The rows that were public by the month's last close."""
    known = {
        "companies": valid_month(),
        "statements": known_month(settings.data.filing_lag_months),
        "extras": first_month_to_know(pl.col("date")),
    }
    return {
        name: table.filter(known.get(name, month_of(pl.col("date"))) <= month)
        for name, table in tables.items()
    }


def build_panel(tables: Tables, settings: Settings, last_month: int) -> Panel:
    """Each table must be sorted by its key, as the workspace stores it."""
    tables = known_by(tables, last_month, settings)
    ids = pl.col("company_id").cast(pl.Enum(company_ids(tables)))
    companies, statements, prices = (
        tables[name].with_columns(ids.set_sorted()) for name in ("companies", "statements", "prices")
    )
    stale_months, set_aside = settings.data.stale_months, SetAside()

    history = price_history(prices, set_aside)
    rows = month_ends(history)
    statements = screen_statements(
        dated_statements(statements, settings.data.filing_lag_months), rows, set_aside
    )
    rows = rows.hstack(known_items(rows, statements, stale_months, set_aside))
    rows = rows.with_columns(market_caps(rows, statements, history, stale_months, set_aside))
    rows = _without_caps_on_unknown_basis(rows, prices)
    rows = rows.hstack(universe(rows, companies, tables["index"], settings.universe))
    rows = rows.hstack(labels(rows, history, settings.model.horizon_months, last_month))
    return Panel(rows, set_aside.ledger(), last_month)


def _without_caps_on_unknown_basis(rows: pl.DataFrame, prices: pl.DataFrame) -> pl.DataFrame:
    """A close that may still be back-adjusted, times shares as filed, would leak later splits."""
    if "basis_unknown" not in prices:
        return rows
    flags = prices.select("company_id", "date", pl.col("basis_unknown").is_not_null())
    rows = rows.join(flags, on=["company_id", "date"], how="left", maintain_order="left")
    return rows.with_columns(pl.when(~pl.col("basis_unknown")).then("market_cap"))
