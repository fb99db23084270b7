"""Broad faults that show in the universe, and in what was set aside."""

import polars as pl

from ..core.tables import PRICES
from .candidate import Candidate
from .monthly import FEW, Statistic, before, count, counts, last_month, share
from .statement_faults import COLUMNS

FEWEST_SHARES = 1e6
_CLASSIFIERS = {"country": "not_us", "exchange": "other_exchange", "sector": "financial"}
_SEE_FUNNEL = "fix the commonest reason in the report's funnel for leaving companies out"


def universe_statistics(candidate: Candidate, filings: pl.DataFrame, prices: pl.DataFrame) -> list[Statistic]:
    rows, final = candidate.panel.rows, candidate.panel.last_month
    month, member, reason = pl.col("month"), pl.col("in_universe"), pl.col("reason")
    # Falling below the size floor is no fault: in a crash most companies can.
    stays = (before(month, -1) == month + 1) & (member | (reason == "too_small")).shift(-1)
    leavers = rows.select(month=month + 1, left=pl.when(member).then(~stays.fill_null(False))).filter(
        month <= final
    )
    classified_out = reason.is_in(list(_CLASSIFIERS.values())).fill_null(False)
    let_in = {
        column: pl.when(last_month(reason == why)).then(~classified_out)
        for column, why in _CLASSIFIERS.items()
    }
    few_shares = (reason == "too_small").fill_null(False) & (
        pl.col("market_cap") / pl.col("close") < FEWEST_SHARES
    )
    members = rows.select("month", "in_universe").group_by(month).agg(members=member.sum())
    both = members.join(
        candidate.features["month"].value_counts(name="rows"), on="month", how="full", coalesce=True
    ).fill_null(0)
    is_empty = not members.filter(month == final)["members"].sum()
    return [
        Statistic(
            "empty",
            "the month to publish must have a company in the universe",
            _SEE_FUNNEL,
            0,
            pl.DataFrame({"month": [final], "value": [is_empty], "detail": ["a universe of none"]}),
        ),
        Statistic(
            "departures",
            "members should not leave the universe all at once",
            _SEE_FUNNEL,
            0.3,
            share(count(leavers, pl.col("left")), FEW),
        ),
        Statistic(
            "reclassified",
            "companies left out for their country, exchange or sector should not be let in all at once",
            "ingest the companies table again with that column",
            0.5,
            share(counts(rows, let_in)),
        ),
        Statistic(
            "share_units",
            "companies should not be below the size floor for having under a million shares",
            "ingest the tables again in whole dollars and single shares",
            0.4,
            share(count(rows, pl.when(member | (reason == "too_small")).then(few_shares))),
        ),
        Statistic(
            "set_aside",
            "a column should not have to be set aside for many companies at once",
            "ingest that column again with the right units and sign "
            "(for share counts, check the closes and items too)",
            0.3,
            share(_set_aside(candidate.panel.set_aside, filings, prices)),
        ),
        Statistic(
            "features",
            "each member must have one row of features",
            "report this as a fault in Steelyard",
            0,
            both.select(
                month,
                value=pl.col("members") != pl.col("rows"),
                detail=pl.format("{} rows for {} members", "rows", "members"),
            ),
        ),
    ]


def _set_aside(ledger: pl.DataFrame, filings: pl.DataFrame, prices: pl.DataFrame) -> pl.DataFrame:
    """Companies with a value set aside, among those that gave that column in the month."""
    filers = counts(filings, {name: pl.col(name) != 0 for name in COLUMNS}).select(
        "month", "column", "among", table=pl.lit("statements")
    )
    priced = prices["month"].value_counts(name="priced")
    return (
        ledger.group_by("table", "month", "column")
        .agg(hit=pl.col("company_id").n_unique())
        .join(filers, on=["table", "month", "column"], how="left")
        .join(priced, on="month", how="left")
        .with_columns(among=pl.when(pl.col("table") == PRICES.name).then("priced").otherwise("among"))
        .group_by("month", "column")
        .agg(pl.col("hit").sum(), among=pl.max_horizontal("hit", "among").sum())
    )
