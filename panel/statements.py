"""Statement rows in the order they became known, without their bad values.

Each value is judged only from what was known in its own month.
"""

import polars as pl

from ..core.months import first_month_to_know, month_end, month_of
from ..core.tables import FLOWS, ITEMS, UNSIGNED_ITEMS
from .lookup import as_of
from .set_aside import SetAside, apart, previous, settle, vouched

UNIT_JUMP = 200.0  # times; a change this large between filings is taken for other units
PLAUSIBLE_VALUATION = 50.0  # market cap within this many times total assets, either way
MEMORY_MONTHS = 12  # older values no longer speak against a new one, so a true change gets through
MAX_IMBALANCE = 0.5  # minority interests and redeemable stock explain smaller gaps

_FILING = ("company_id", "period_end", "filed")
_ASSETS = pl.col("total_assets")


def known_month(filing_lag_months: int) -> pl.Expr:
    """The first month that a statement row counts for."""
    dated = pl.col("filed") >= pl.col("period_end")
    assumed = month_of(pl.col("period_end")) + filing_lag_months
    return pl.when(dated).then(first_month_to_know(pl.col("filed"))).otherwise(assumed)


def dated_statements(statements: pl.DataFrame, filing_lag_months: int) -> pl.DataFrame:
    """Adds `month` (first known) and `dated` (has a usable filing date), and fills `filed`."""
    return (
        statements.with_columns(
            date="period_end",
            month=known_month(filing_lag_months),
            dated=(pl.col("filed") >= pl.col("period_end")).fill_null(False),
        )
        .with_columns(filed=pl.when("dated").then("filed").otherwise(month_end(pl.col("month") - 1)))
        .sort("company_id", "month", "filed", "period_end", "period_months", "dated", maintain_order=True)
    )


def screen_statements(rows: pl.DataFrame, closes: pl.DataFrame, set_aside: SetAside) -> pl.DataFrame:
    negative = {item: pl.col(item) < 0 for item in UNSIGNED_ITEMS}
    rows = set_aside.blank(rows, "statements", "negative", negative)
    zero = {name: pl.col(name) <= 0 for name in ("total_assets", "shares_outstanding")}
    rows = set_aside.blank(rows, "statements", "zero or negative", zero)

    rescaled = rows.join(_rescaled_filings(rows, closes), on=_FILING, how="left", maintain_order="left")[
        "wrong"
    ]
    rows = set_aside.blank(
        rows, "statements", "a filing in other units", dict.fromkeys(ITEMS, pl.lit(rescaled))
    )
    rows = set_aside.blank(rows, "statements", "out of scale with total assets", _rescaled_items(rows))

    liabilities = pl.col("total_liabilities")
    gap = (_ASSETS - liabilities - pl.col("equity")).abs() / pl.max_horizontal(_ASSETS, liabilities)
    unbalanced = dict.fromkeys(("total_assets", "total_liabilities", "equity"), gap > MAX_IMBALANCE)
    return set_aside.blank(rows, "statements", "a balance sheet far from balancing", unbalanced)


def _rescaled_filings(rows: pl.DataFrame, closes: pl.DataFrame) -> pl.DataFrame:
    """Filings whose total assets jump as a change of units would, unless market cap bears them out."""
    suspects = rows.filter((_ASSETS.max() / _ASSETS.min() >= UNIT_JUMP).over("company_id"))
    shares = pl.col("shares_outstanding")
    filings = suspects.select(
        *_FILING,
        "month",
        "total_assets",
        vouched=vouched(rows, "total_assets"),
        shares=shares.max().over(_FILING).forward_fill().over("company_id"),
    ).drop_nulls("total_assets")
    filings = as_of(filings, closes.drop_nulls("close").select("company_id", "month", "close"), "month")

    def accepted(column: str) -> pl.Expr:
        return previous(pl.when(~pl.col("wrong")).then(column))

    cap, growth = pl.col("shares") * pl.col("close"), _ASSETS / accepted("total_assets")
    borne_out = apart(cap, _ASSETS) < pl.min_horizontal(
        PLAUSIBLE_VALUATION, apart(cap, accepted("total_assets"))
    )
    shares_rescaled_too = (apart(pl.col("shares") / accepted("shares"), growth) < 2).fill_null(False)
    wrong = (
        (apart(growth, 1) >= UNIT_JUMP)
        & (pl.col("month") - accepted("month") <= MEMORY_MONTHS + 1)
        & (~borne_out.fill_null(False) | shares_rescaled_too)
        & ~pl.col("vouched")
    )
    judged = settle(filings, "wrong", pl.lit(False), wrong.fill_null(False))
    return judged.filter("wrong").select(*_FILING, "wrong").unique()


def _rescaled_items(rows: pl.DataFrame) -> dict[str, pl.Expr]:
    """Single items whose share of total assets is far from the company's usual one."""
    assets = rows.select(_ASSETS.max().over(_FILING).forward_fill().over("company_id")).to_series()
    share = pl.col("share")
    usual = share.shift().rolling_median(5, min_samples=1).over("company_id")
    too_large = (share > 1) & (share > (100 * usual).fill_null(100).clip(upper_bound=100))
    # Revenue can truly collapse, so only a fall close to a thousandth or a millionth counts.
    too_small = (usual > 0.05) & ((apart(share * 1e3, usual) < 1.5) | (apart(share * 1e6, usual) < 3))

    tests = {}
    for item in ITEMS:
        yearly = pl.col(item) * 12 / pl.col("period_months") if item in FLOWS else pl.col(item)
        shares = rows.select("company_id", share=yearly.abs() / assets).with_row_index().filter(share > 0)
        wide = (share.max() > 100 * share.min()) | (share.max() > 100)
        wrong = too_large | too_small if item in UNSIGNED_ITEMS else too_large
        positions = shares.filter(wide.over("company_id")).filter(wrong)["index"]
        tests[item] = pl.lit(pl.repeat(False, rows.height, eager=True).scatter(positions, True))
    return tests
