"""Statement rows in the order they became known, without their bad values.

Each value is judged only from what was known in its own month.
"""

import polars as pl

from ..core.months import first_month_to_know, month_end, month_of
from ..core.tables import FLOWS, ITEMS, UNSIGNED_ITEMS
from .lookup import as_of, company_day
from .memory import NO_MEMORY, Memory, from_last, is_last
from .set_aside import SetAside, apart, previous, vouched

MAX_JUMP = 50.0  # times; a larger change between filings may be a change of units
PLAUSIBLE_VALUATION = 50.0  # market cap within this many times total assets, either way
SHELL_CAP, TYPICAL_CAP = (
    1e6,
    300e6,
)  # the second stands in for a market cap that is unknown or below the first
MEMORY_MONTHS = 13  # older values no longer speak against a new one, so a true change gets through
MAX_IMBALANCE = 0.5  # of total assets or liabilities, whichever is larger

# How many times total assets an item can truly be. Write-downs and windfalls stay below these.
_WITHIN_ASSETS = ("cash", "receivables", "inventory", "current_assets", "ppe_net", "intangibles", "capex")
_CEILINGS = dict.fromkeys(ITEMS, 3) | dict.fromkeys(_WITHIN_ASSETS, 1) | {"revenue": 5}
# Debt is repaid and earnings pass through zero, so a tiny value says nothing about these.
_MAY_VANISH = (
    "short_term_debt",
    "long_term_debt",
    "current_liabilities",
    "operating_income",
    "net_income",
    "operating_cash_flow",
)
_ASSETS = pl.col("total_assets")
_USUAL_OF = 5  # an item's usual share of total assets is the median of this many before it


def known_month(filing_lag_months: int) -> pl.Expr:
    """The first month that a statement row counts for."""
    dated = pl.col("filed") >= pl.col("period_end")
    assumed = month_of(pl.col("period_end")) + filing_lag_months
    return pl.when(dated).then(first_month_to_know(pl.col("filed"))).otherwise(assumed)


def dated_statements(statements: pl.DataFrame, filing_lag_months: int) -> pl.DataFrame:
    """Fills `filed`, and adds `month` (first known), `dated` (has a usable filing date) and `filing`.

    The rows that were filed together for one period share a `filing` number.
    """
    filing = pl.col("company_id", "period_end", "filed")
    return (
        statements.with_columns(
            date="period_end",
            month=known_month(filing_lag_months),
            dated=(pl.col("filed") >= pl.col("period_end")).fill_null(False),
        )
        .with_columns(filed=pl.when("dated").then("filed").otherwise(month_end(pl.col("month") - 1)))
        .sort(company_day("filed"), maintain_order=True)
        .with_columns(filing=pl.any_horizontal(filing.ne_missing(filing.shift())).cum_sum().set_sorted())
    )


def screen_statements(
    rows: pl.DataFrame, closes: pl.DataFrame, set_aside: SetAside, memory: Memory = NO_MEMORY
) -> pl.DataFrame:
    negative = {item: pl.col(item) < 0 for item in UNSIGNED_ITEMS}
    rows = set_aside.blank(rows, "statements", "negative", negative)
    zero = {name: pl.col(name) <= 0 for name in ("total_assets", "shares_outstanding")}
    rows = set_aside.blank(rows, "statements", "zero or negative", zero)
    rescaled = dict.fromkeys(ITEMS, pl.lit(_in_other_units(rows, closes, memory)))
    rows = set_aside.blank(rows, "statements", "a filing in other units", rescaled)
    rows = set_aside.blank(rows, "statements", "out of scale with total assets", _out_of_scale(rows, memory))
    totals = "total_assets", "total_liabilities", "equity"
    unbalanced = dict.fromkeys(totals, pl.lit(_unbalanced(rows, memory)))
    return set_aside.blank(rows, "statements", "a balance sheet far from balancing", unbalanced)


def _in_other_units(rows: pl.DataFrame, closes: pl.DataFrame, memory: Memory) -> pl.Series:
    """Filings whose total assets jump as a change of units would, unless market cap bears them out."""
    filings = rows.select(
        "company_id",
        "filing",
        "month",
        "total_assets",
        vouched=vouched(rows, "total_assets"),
        shares=memory.filled("filed shares", rows, pl.col("shares_outstanding").max().over("filing")),
    ).drop_nulls("total_assets")
    filings = as_of(filings, closes.drop_nulls("close").select("company_id", "month", "close"), "month")

    def accepted(column: str) -> pl.Expr:
        return previous(pl.when(~pl.col("wrong")).then(column))

    cap = pl.col("shares") * pl.col("close")
    cap = pl.when(cap > SHELL_CAP).then(cap).otherwise(TYPICAL_CAP)
    growth = _ASSETS / accepted("total_assets")
    nearest = pl.min_horizontal(PLAUSIBLE_VALUATION, apart(cap, accepted("total_assets")))
    shares_rescaled_too = apart(pl.col("shares") / accepted("shares"), growth) < 2
    wrong = (
        (apart(growth, 1) >= MAX_JUMP)
        & (pl.col("month") - accepted("month") <= MEMORY_MONTHS)
        & ((apart(cap, _ASSETS) >= nearest) | shares_rescaled_too)
        & ~pl.col("vouched")
    )
    needed = from_last(~pl.col("wrong"))
    judged = memory.settled("units", filings, "wrong", pl.lit(False), wrong.fill_null(False), needed)
    return rows["filing"].is_in(memory.own(judged).filter("wrong")["filing"].implode())


def _out_of_scale(rows: pl.DataFrame, memory: Memory) -> dict[str, pl.Expr]:
    """Single items whose share of total assets is far from the company's usual one."""
    assets = memory.filled("filed assets", rows, _ASSETS.max().over("filing"))
    share = pl.col("share")
    usual = share.shift().rolling_median(_USUAL_OF, min_samples=1).over("company_id")
    jumps = share > MAX_JUMP * usual.fill_null(1).clip(upper_bound=1)
    # Revenue can truly collapse, so only a fall close to a thousandth or a millionth counts.
    shrinks = (usual > 0.05) & ((apart(share * 1e3, usual) < 1.5) | (apart(share * 1e6, usual) < 3))

    tests = {}
    for item in ITEMS:
        value = pl.col(item).abs() / assets
        yearly = value * 12 / pl.col("period_months") if item in FLOWS else value
        is_huge = value > _CEILINGS[item]
        is_tiny = (yearly < 0.01) & (item not in _MAY_VANISH)
        shares = rows.select("company_id", "month", share=yearly, huge=is_huge, tiny=is_tiny).with_row_index()
        shares = shares.filter(share > 0)
        extreme = shares["company_id"].filter(shares["huge"] | shares["tiny"])
        shares = memory.continued(f"share of {item}", shares, is_last(share > 0, _USUAL_OF))
        suspects = shares.filter(pl.col("company_id").is_in(extreme.unique().implode()))
        positions = memory.own(suspects.filter((pl.col("huge") & jumps) | (pl.col("tiny") & shrinks)))[
            "index"
        ]
        tests[item] = pl.lit(pl.repeat(False, rows.height, eager=True).scatter(positions, True))
    return tests


def _unbalanced(rows: pl.DataFrame, memory: Memory) -> pl.Series:
    """Assets far from liabilities plus equity.

    An excess of assets that a later filing repeats is redeemable stock or minority interests, and is kept.
    """
    liabilities, month, gap = pl.col("total_liabilities"), pl.col("month"), pl.col("gap")
    missing = (_ASSETS - liabilities - pl.col("equity")) / pl.max_horizontal(_ASSETS, liabilities)
    gaps = memory.continued("gaps", rows.select("company_id", month, gap=missing), is_last(gap.is_not_null()))
    excess = gap > MAX_IMBALANCE
    since = pl.when(excess & ~previous(excess).fill_null(False)).then(month).forward_fill()
    return memory.own(gaps.with_columns(wrong=(gap < -MAX_IMBALANCE) | (excess & (month == since))))["wrong"]
