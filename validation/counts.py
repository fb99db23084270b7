"""The counts behind the report, for all of history. A year's `month` is its January."""

from dataclasses import dataclass

import polars as pl

from ..core.settings import Settings
from ..core.tables import ITEMS, Tables
from ..panel.build import Panel, month_known


@dataclass(frozen=True)
class Counts:
    prices: dict[str, int]  # rows, and those with a close, a total_return and a delisting_return
    statements: pl.DataFrame  # rows and undated, for each company and year
    reasons: pl.DataFrame  # rows of the panel, for each month and reason
    coverage: pl.DataFrame  # for each year, the universe's company_months and the share with each item


def count_rows(known: Tables, panel: Panel, settings: Settings) -> Counts:
    def tally(name: str, rows: pl.DataFrame, by: list[pl.Expr], *counts: pl.Expr) -> pl.DataFrame:
        return panel.memory.tally(name, rows.lazy().group_by(by).agg(counts).collect(engine="in-memory"))

    def year(month: pl.Expr) -> pl.Expr:
        return (month // 12 * 12).alias("month")

    rows = pl.len().alias("rows")
    given = pl.col("close", "total_return", "delisting_return").count()
    prices = tally("price counts", known["prices"], [year(month_known("prices", settings))], rows, given)
    undated = (pl.col("filed") >= pl.col("period_end")).fill_null(False).not_().sum().alias("undated")
    by_company = [pl.col("company_id"), year(month_known("statements", settings))]
    has_items = panel.rows.select("month", pl.col(ITEMS).is_not_null()).filter(panel.rows["in_universe"])
    members = pl.len().alias("company_months")
    return Counts(
        prices.sum().row(0, named=True),
        tally("statement counts", known["statements"], by_company, rows, undated),
        tally("reasons", panel.rows, [pl.col("month", "reason")], rows),
        tally("coverage", has_items, [year(pl.col("month"))], pl.col(ITEMS).mean(), members),
    )
