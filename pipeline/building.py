"""A workspace's tables to its panel and features."""

import polars as pl

from ..core.errors import SteelyardError
from ..core.months import format_month, month_of, month_text, parse_month
from ..core.tables import Tables
from ..core.workspace import Workspace
from ..panel.build import Panel
from ..panel.corrections import corrected, read_corrections
from ..panel.labels import OUTCOMES
from ..panel.prices import last_finished_month
from ..panel.sectors import sector, sectors_of
from ..panel.universe import valid_month

NEEDED = ("companies", "statements", "prices")  # for a release


def corrected_tables(workspace: Workspace, needed: tuple[str, ...], first_year: int = 0) -> Tables:
    """Prices and statements from `first_year` at least."""
    corrections = read_corrections(workspace.corrections)
    tables = workspace.read_tables(first_year=0 if corrections.values else first_year)
    if empty := [name for name in needed if tables[name].is_empty()]:
        raise SteelyardError(
            f"The workspace {workspace.root} has no {' and no '.join(empty)} yet. "
            "Run `steelyard ingest PATH` first, or try `steelyard demo`."
        )
    return corrected(tables, corrections)


def month_to_build(tables: Tables, as_of: str | None) -> int:
    """`as_of`, or else the last month whose prices are complete."""
    first = tables["prices"].select(month_of(pl.col("date").min())).item()
    last = last_finished_month(tables["prices"])
    month = parse_month(as_of) if as_of else last
    if last < first:
        raise SteelyardError("The prices reach no month's last trading day. Ingest a whole month.")
    if not first <= month <= last:
        raise SteelyardError(f"The prices cover {format_month(first)} to {format_month(last)}, not {as_of}.")
    return month


def labels_of(tables: Tables, panel: Panel) -> pl.DataFrame:
    """For each universe month: what followed it, and what the backtest groups by."""
    columns = "company_id", "month", *OUTCOMES, "market_cap", "volatility"
    members = panel.rows.select(columns).filter(panel.rows["in_universe"])
    return members.with_columns(sectors_of(members, tables["companies"]))


def companies_as_of(tables: Tables, panel: Panel) -> pl.DataFrame:
    """Every company known by the last month: its names and sector then, and why it is out if it is."""
    facts = (
        tables["companies"]
        .filter(valid_month() <= panel.last_month)
        .unique("company_id", keep="last", maintain_order=True)
        .select("company_id", "ticker", "name", sector())
    )
    month = pl.col("month")
    now = panel.rows.select("company_id", "in_universe", "reason").filter(
        panel.rows["month"] == panel.last_month
    )
    standing = (
        panel.outline.group_by("company_id")
        .agg(last_member_month=month.filter("in_universe").max())
        .join(now, on="company_id", how="left")
        .cast({"company_id": pl.String, "reason": pl.String})
    )
    has_price = pl.col("in_universe").is_not_null()
    return (
        facts.join(standing, on="company_id", how="full", coalesce=True)
        .select(
            *facts.columns,
            pl.col("in_universe").fill_null(False),
            pl.when(has_price).then("reason").otherwise(pl.lit("no_price")),
            last_member_month=month_text(pl.col("last_member_month")),
        )
        .sort("company_id")
    )
