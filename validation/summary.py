"""The report's figures: where rows went, what is covered, what was set aside, and who came and went."""

from typing import Any

import polars as pl

from ..core.months import format_month, month_of, month_text
from ..core.tables import Tables
from ..panel.build import Panel
from ..panel.universe import REASONS
from .counts import Counts

Record = dict[str, Any]

DELISTED_AFTER_MONTHS = 3


def funnel(tables: Tables, known: Tables, counts: Counts, panel: Panel) -> list[Record]:
    """From price rows to universe. Each total is the one before it less the drops between them."""
    later, with_close = tables["prices"].height - known["prices"].height, counts.prices["close"]
    ever, now = (
        dict(rows.group_by("reason").agg(pl.col("rows").sum()).rows())
        for rows in (counts.reasons, counts.reasons.filter(month=panel.last_month))
    )

    def step(label: str, count: int, this_month: int | None = None, total: bool = False) -> Record:
        return {"step": label, "total": total, "rows": count, "this_month": this_month}

    return [
        step("Rows in the prices table", counts.prices["rows"] + later, total=True),
        step("After the month to publish", later),
        step("No close", counts.prices["rows"] - with_close),
        step("Not the month's last close", with_close - sum(ever.values())),
        step("Company-months with a close", sum(ever.values()), sum(now.values()), total=True),
        *(step(label, ever.get(reason, 0), now.get(reason, 0)) for reason, label in REASONS.items()),
        step("In the universe", ever.get(None, 0), now.get(None, 0), total=True),
    ]


def other_tables(tables: Tables, known: Tables, counts: Counts, panel: Panel) -> list[Record]:
    """For each table but prices: its rows, and how many of them cannot count."""
    priced = panel.outline["company_id"].unique().cast(pl.String).implode()
    records = []
    for name in (name for name in known if name != "prices"):
        rows = counts.statements if name == "statements" else known[name].with_columns(rows=1)
        usable = pl.col("company_id").is_in(priced) if "company_id" in rows else pl.col("level") > 0
        total, used = rows.select(pl.col("rows").sum(), used=pl.col("rows").filter(usable).sum()).row(0)
        later = tables[name].height - known[name].height
        if total + later:
            records.append(
                {"table": name, "rows": total + later, "later": later, "unusable": total - used, "used": used}
            )
    return records


def coverage(counts: Counts) -> list[Record]:
    """For each year, the share of the universe's company-months that have each item."""
    return (
        counts.coverage.sort("month")
        .select((pl.col("month") // 12).alias("year"), pl.exclude("month"))
        .to_dicts()
    )


def set_aside_rows(panel: Panel, names: pl.DataFrame) -> pl.DataFrame:
    """The whole ledger, newest first."""
    ledger = panel.set_aside.reverse().with_columns(month=month_text(pl.col("month")))
    return ledger.join(names.drop("name"), on="company_id", how="left", maintain_order="left").select(
        "month", "company_id", "ticker", "table", "date", "column", "value", "reason"
    )


def set_aside_counts(panel: Panel) -> list[Record]:
    counted = panel.set_aside.group_by("table", "reason").agg(
        values=pl.len(), companies=pl.col("company_id").n_unique(), columns=pl.col("column").unique().sort()
    )
    return counted.sort("values", "reason", "table", descending=True).to_dicts()


def company_names(known: Tables) -> pl.DataFrame:
    return known["companies"].group_by("company_id").agg(pl.col("ticker", "name").last(ignore_nulls=True))


def movers(panel: Panel, names: pl.DataFrame) -> dict[str, list[Record]]:
    """Who joined and left the universe since the month before, and why they were or are outside it."""
    recent = panel.rows.select("company_id", "month", "in_universe", "reason", "market_cap").filter(
        pl.col("month") >= panel.last_month - 1
    )
    recent = recent.with_columns(pl.col("company_id", "reason").cast(pl.String))
    now, then = (recent.filter(pl.col("month") == panel.last_month - back) for back in (0, 1))

    def only_in(inside: pl.DataFrame, outside: pl.DataFrame) -> list[Record]:
        return (
            inside.filter("in_universe")
            .select("company_id", "market_cap")
            .join(outside.filter("in_universe"), on="company_id", how="anti")
            .join(outside.select("company_id", "reason"), on="company_id", how="left")
            .join(names, on="company_id", how="left")
            .with_columns(pl.col("reason").replace(REASONS).fill_null("No close that month"))
            .sort("market_cap", "company_id", descending=[True, False])
            .to_dicts()
        )

    return {"joined": only_in(now, then), "left": only_in(then, now)}


def caveats(known: Tables, counts: Counts, panel: Panel) -> list[str]:
    """What the gate lets through, but whoever uses the scores should know."""
    ended = panel.outline.group_by("company_id").agg(pl.col("month").max())["month"]
    has_delistings = (ended <= panel.last_month - DELISTED_AFTER_MONTHS).any()
    statements, undated = counts.statements.select(pl.col("rows", "undated").sum()).row(0)
    notes = []
    if not counts.prices["delisting_return"]:
        notes.append(
            "Companies leave this data, but none has a delisting return, so final losses are understated."
            if has_delistings
            else "This data has no delistings: every company in it survived to the end. Those that failed or "
            "were bought are missing, so returns measured on it are biased upward."
        )
    if not counts.prices["total_return"]:
        notes.append("The prices have no total returns, so labels leave out dividends.")
    indexed_from = known["index"].select(month_of(pl.col("date").min())).item()
    first_member = panel.outline.select(pl.col("month").filter("in_universe").min()).item()
    if indexed_from is None:
        notes.append("There is no index, so the size floor is the same number of dollars in every year.")
    elif first_member is not None and first_member < indexed_from:
        notes.append(
            f"The index starts in {format_month(indexed_from)}. Before that the size floor is not indexed."
        )
    if undated:
        notes.append(
            f"{undated:,} of {statements:,} statement rows have no usable filing date, so they count "
            "after the fixed lag in steelyard.toml. Any that was filed later than that looks ahead."
        )
    return notes
