"""Broad faults: statistics for every month of history, each with a limit that sound data stays under.

Most are the share of companies that something happened to at once. They compare each company with its own
past, so a universe that grows or changes its make-up does not move them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from ..core.months import month_text
from ..panel.memory import Memory
from .checks import Check, Fault, Suite, expect

_KEY = ("month", "column")


class Quorum(NamedTuple):
    """The fewest companies that make a fault broad: as some of those judged, and as all of them."""

    some: int
    every: int


MANY = Quorum(10, 10)  # for what a few companies can do by chance
FEW = Quorum(5, 3)  # for what a sound company almost never does


@dataclass(frozen=True)
class Statistic:
    name: str
    rule: str
    remedy: str
    limit: float
    values: pl.DataFrame  # month, value, detail, and column where the statistic has one for each column


def counts(rows: pl.DataFrame, tests: Mapping[str, pl.Expr]) -> pl.DataFrame:
    """month, column, `hit` and `among`: the rows where each test is true, and where it is not null."""
    verdicts = rows.select("month", **tests)
    totals = verdicts.group_by("month").agg(
        pl.struct(hit=pl.col(name).sum(), among=pl.col(name).count()).alias(name) for name in tests
    )
    return totals.unpivot(index="month", variable_name="column").unnest("value")


def count(rows: pl.DataFrame, test: pl.Expr) -> pl.DataFrame:
    return counts(rows, {"test": test}).drop("column")


def share(tally: pl.DataFrame, quorum: Quorum = MANY, of: str = "companies") -> pl.DataFrame:
    """`hit` over `among`, leaving out the months where too few are hit to tell."""
    hit, among = pl.col("hit"), pl.col("among")
    judged = tally.filter(among >= quorum.every, (hit >= quorum.some) | (hit == among) | (hit == 0))
    return judged.with_columns(value=hit / among, detail=pl.format(f"{{}} of {{}} {of}", hit, among))


def before(value: pl.Expr, rows: int = 1) -> pl.Expr:
    """The value that many rows up, if that row is the same company's. The rows must be sorted."""
    company = pl.col("company_id")
    return pl.when(company.shift(rows) == company).then(value.shift(rows))


def last_month(value: pl.Expr) -> pl.Expr:
    """The company's value in the calendar month before."""
    return pl.when(before(pl.col("month")) == pl.col("month") - 1).then(value.shift())


def monthly_suite(subject: str, statistics: Sequence[Statistic], memory: Memory) -> Suite:
    """A row for each month and column, and a column for each statistic."""
    checks, columns = [], []
    for statistic in statistics:
        name = f"{subject}.{statistic.name}"
        values = _keyed(memory.tally(name, statistic.values))
        over = values.filter(pl.col("value") > statistic.limit).select("detail", "column", "month")
        expectation = expect(
            "column_values_to_be_between",
            column=name,
            max_value=statistic.limit,
            description=f"{statistic.rule} (limit: {statistic.limit:g}).",
        )
        faults = [Fault(*row) for row in over.rows()]
        checks.append(Check(name, statistic.rule, statistic.remedy, [expectation], faults=faults))
        columns.append(values.select(*_KEY, pl.col("value").alias(name)))
    rows = pl.concat(columns, how="diagonal").group_by(_KEY).max().sort(_KEY)
    return Suite(f"{subject}_by_month", f"Statistics of the {subject}, for every month", rows, _KEY, checks)


def _keyed(values: pl.DataFrame) -> pl.DataFrame:
    column = pl.col("column") if "column" in values else pl.lit(None, pl.String)
    value, month = pl.col("value").cast(pl.Float64), month_text(pl.col("month"))
    return values.select(value, "detail", month=month, column=column).sort(_KEY)
