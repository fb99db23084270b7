"""A workspace's tables to its panel and features."""

import polars as pl

from ..core.errors import SteelyardError
from ..core.months import format_month, month_of, month_text, parse_month
from ..core.progress import step
from ..core.tables import Tables
from ..core.workspace import Workspace
from ..panel.build import Panel, build_panel
from ..panel.corrections import corrected, read_corrections
from ..panel.labels import OUTCOMES
from ..panel.prices import last_finished_month, trailing_volatility
from ..panel.sectors import sector, sectors_of
from ..panel.universe import valid_month


def corrected_tables(workspace: Workspace, needed: tuple[str, ...]) -> Tables:
    tables = workspace.read_tables()
    if empty := [name for name in needed if tables[name].is_empty()]:
        raise SteelyardError(
            f"The workspace {workspace.root} has no {' and no '.join(empty)} yet. "
            "Run `steelyard ingest PATH` first, or try `steelyard demo`."
        )
    return corrected(tables, read_corrections(workspace.corrections))


def panel_as_of(workspace: Workspace, tables: Tables, as_of: str | None) -> Panel:
    """The panel up to `as_of`, or else up to the last month whose prices are complete."""
    first = tables["prices"].select(month_of(pl.col("date").min())).item()
    last = last_finished_month(tables["prices"])
    month = parse_month(as_of) if as_of else last
    if last < first:
        raise SteelyardError("The prices reach no month's last trading day. Ingest a whole month.")
    if not first <= month <= last:
        raise SteelyardError(f"The prices cover {format_month(first)} to {format_month(last)}, not {as_of}.")
    with step("Building the panel"):
        return build_panel(tables, workspace.settings, month)


def labels_of(tables: Tables, panel: Panel) -> pl.DataFrame:
    """For each universe month: what followed it, and what the backtest groups by."""
    columns = "company_id", "month", *OUTCOMES, "market_cap", trailing_volatility()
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
    is_now = pl.col("month") == panel.last_month
    standing = panel.rows.group_by("company_id").agg(
        in_universe=(is_now & pl.col("in_universe")).any(),
        reason=pl.when(is_now.any())
        .then(pl.col("reason").last().cast(pl.String))
        .otherwise(pl.lit("no_price")),
        last_member_month=pl.col("month").filter("in_universe").max(),
    )
    standing = standing.with_columns(
        pl.col("company_id").cast(pl.String),
        month_text(pl.col("last_member_month")).alias("last_member_month"),
    )
    return (
        facts.join(standing, on="company_id", how="full", coalesce=True)
        .with_columns(
            pl.col("in_universe").fill_null(False),
            pl.when(pl.col("in_universe").is_null())
            .then(pl.lit("no_price"))
            .otherwise("reason")
            .alias("reason"),
        )
        .sort("company_id")
    )
