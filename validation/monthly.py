"""Broad faults: statistics for every month of history, each with a limit that sound data stays under.

Most are the share of companies that something happened to at once. They compare each company with its own
past, so a universe that grows or changes its make-up does not move them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import polars as pl
from great_expectations import expectations as expect

from ..core.months import month_text
from .checks import Check, Suite

BROAD = 10  # a fault in fewer companies is broad only if it is in all of them
FEWEST = 3  # with fewer companies, no fault can be told from one company's
_KEY = ("month", "column")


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


def share(tally: pl.DataFrame, fewest: int = BROAD, of: str = "companies") -> pl.DataFrame:
    """`hit` over `among`, in the months with enough of both to speak of a broad fault."""
    hit, among = pl.col("hit"), pl.col("among")
    judged = tally.filter((among >= fewest) & ((hit >= BROAD) | (hit == among) | (hit == 0)))
    return judged.with_columns(value=hit / among, detail=pl.format(f"{{}} of {{}} {of}", hit, among))


def before(value: pl.Expr, rows: int = 1) -> pl.Expr:
    """The value that many rows up, if that row is the same company's. The rows must be sorted."""
    company = pl.col("company_id")
    return pl.when(company.shift(rows) == company).then(value.shift(rows))


def last_month(value: pl.Expr) -> pl.Expr:
    """The company's value in the calendar month before."""
    return pl.when(before(pl.col("month")) == pl.col("month") - 1).then(value.shift())


def monthly_suite(subject: str, statistics: Sequence[Statistic]) -> Suite:
    """A row for each month and column, and a column for each statistic."""
    parts = [_keyed(statistic.values) for statistic in statistics]
    rows = pl.concat(part.select(_KEY) for part in parts).unique().sort(_KEY)
    checks = []
    for statistic, part in zip(statistics, parts, strict=True):
        name = f"{subject}.{statistic.name}"
        aligned = rows.select(_KEY).join(part, on=_KEY, how="left", nulls_equal=True, maintain_order="left")
        rows = rows.with_columns(aligned["value"].alias(name))
        expectation = expect.ExpectColumnValuesToBeBetween(column=name, max_value=statistic.limit)
        checks.append(Check(name, statistic.rule, statistic.remedy, [expectation], details=aligned["detail"]))
    return Suite(f"{subject}_by_month", f"Statistics of the {subject}, for every month", rows, _KEY, checks)


def _keyed(values: pl.DataFrame) -> pl.DataFrame:
    column = pl.col("column") if "column" in values else pl.lit(None, pl.String)
    return values.select(
        pl.col("value").cast(pl.Float64), "detail", month=month_text(pl.col("month")), column=column
    )
