"""Broad faults to plant in any panel that covers 2020 to 2023, each with the check that must stop it."""

from datetime import date

import polars as pl

from steelyard.core.tables import ITEMS

day, filed = pl.col("date"), pl.col("filed")
ALWAYS = pl.lit(True)
LATE = date(2023, 7, 1)
HALF = pl.col("company_id").rank("dense") % 2 == 0
money, shares, close, total_return = (
    pl.col(ITEMS),
    pl.col("shares_outstanding"),
    pl.col("close"),
    pl.col("total_return"),
)
LATER_SPLITS = (
    pl.col("split_ratio").fill_null(1).product() / pl.col("split_ratio").fill_null(1).cum_prod()
).over("company_id")


def in_may(day):
    return day.is_between(date(2021, 5, 1), date(2021, 5, 31))


def change(table, where, columns, value):
    """Give the columns this value in the rows where the test holds."""
    changed = pl.when(~where.fill_null(False)).then(columns).otherwise(value)
    return lambda tables: tables | {table: tables[table].with_columns(changed)}


def drop(table, where):
    return lambda tables: tables | {table: tables[table].remove(where)}


def both(first, second):
    return lambda tables: second(first(tables))


def reclassify(**facts):
    """Every company gets a second row, from LATE."""

    def plant(tables):
        companies = tables["companies"]
        later = companies.unique("company_id", keep="last").with_columns(
            valid_from=LATE, **{name: pl.lit(value, companies.schema[name]) for name, value in facts.items()}
        )
        return tables | {"companies": pl.concat([companies, later]).sort("company_id", "valid_from")}

    return plant


def repeat_a_close(tables):
    twin = tables["prices"].tail(1).with_columns(close * 1.1)
    return tables | {"prices": pl.concat([tables["prices"], twin])}


BACK_ADJUST = change("prices", ALWAYS, close, close / LATER_SPLITS)
NO_SPLITS = change("prices", ALWAYS, pl.col("split_ratio"), None)
level, capex, revenue = pl.col("level"), pl.col("capex"), pl.col("revenue")

BROAD_FAULTS = {
    "a month of prices missing": ("prices.missing", drop("prices", in_may(day))),
    "half the companies' prices end": ("prices.missing", drop("prices", HALF & (day >= LATE))),
    "a month's closes blank": ("prices.missing", change("prices", in_may(day), close, None)),
    "closes turn to cents": ("prices.units", change("prices", day >= LATE, close, close * 100)),
    "one month's closes a tenth": ("prices.units", change("prices", in_may(day), close, close / 10)),
    "closes always in cents": ("universe.set_aside", change("prices", ALWAYS, close, close * 100)),
    "a month repeats the last": ("prices.repeated", change("prices", in_may(day), close, close.shift())),
    "returns stop": ("prices.emptied", change("prices", day >= LATE, total_return, None)),
    "returns always in percent": (
        "prices.returns",
        change("prices", ALWAYS, total_return, total_return * 100),
    ),
    "one month's returns in percent": (
        "prices.returns",
        change("prices", in_may(day), total_return, total_return * 100),
    ),
    "returns as one plus the return": (
        "prices.returns",
        change("prices", day >= LATE, total_return, total_return + 1),
    ),
    "returns a month early": (
        "prices.returns",
        change("prices", ALWAYS, total_return, total_return.shift(-1)),
    ),
    "back-adjusted closes with splits": ("prices.back_adjusted", BACK_ADJUST),
    "split ratios upside down": (
        "prices.back_adjusted",
        change("prices", ALWAYS, pl.col("split_ratio"), 1 / pl.col("split_ratio")),
    ),
    "splits left out": ("prices.splits_missing", NO_SPLITS),
    "back-adjusted closes without splits": ("prices.splits_missing", both(BACK_ADJUST, NO_SPLITS)),
    "statements stop": ("statements.missing", drop("statements", filed >= LATE)),
    "half the companies' statements stop": ("statements.missing", drop("statements", HALF & (filed >= LATE))),
    "a quarter's statements missing": (
        "statements.missing",
        drop("statements", filed.is_between(date(2021, 4, 1), date(2021, 6, 30))),
    ),
    "revenue stops": ("statements.emptied", change("statements", filed >= LATE, revenue, None)),
    "revenue turns to zeros": ("statements.emptied", change("statements", filed >= LATE, revenue, 0.0)),
    "share counts stop": ("statements.emptied", change("statements", filed >= LATE, shares, None)),
    "statements turn to thousands": (
        "statements.units",
        change("statements", filed >= LATE, money, money / 1e3),
    ),
    "one month's revenue in millions": (
        "statements.units",
        change("statements", in_may(filed), revenue, revenue / 1e6),
    ),
    "share counts turn to thousands": (
        "statements.units",
        change("statements", filed >= LATE, shares, shares / 1e3),
    ),
    "capex always in thousands": ("statements.scale", change("statements", ALWAYS, capex, capex / 1e3)),
    "statements always in millions": ("universe.set_aside", change("statements", ALWAYS, money, money / 1e6)),
    "share counts always in thousands": (
        "universe.set_aside",
        change("statements", ALWAYS, shares, shares / 1e3),
    ),
    "money and shares always in thousands": (
        "universe.share_units",
        both(
            change("statements", ALWAYS, money, money / 1e3),
            change("statements", ALWAYS, shares, shares / 1e3),
        ),
    ),
    "capex with the wrong sign": ("universe.set_aside", change("statements", ALWAYS, capex, -capex)),
    "period ends given as filing dates": (
        "statements.filed_too_soon",
        change("statements", ALWAYS, filed, pl.col("period_end")),
    ),
    "the index stops": ("index.stale", drop("index", day >= LATE)),
    "the index freezes": (
        "index.stale",
        change("index", day >= LATE, level, level.filter(day < LATE).last()),
    ),
    "one index level in other units": ("index.units", change("index", in_may(day), level, level * 10)),
    "every exchange turns unknown to us": ("universe.departures", reclassify(exchange="N")),
    "every sector overwritten": ("universe.reclassified", reclassify(sector="Industrials")),
    "no company is in the US": (
        "universe.empty",
        change("companies", ALWAYS, pl.col("country"), pl.lit("CA")),
    ),
    "two closes for one day": ("prices.unique_keys", repeat_a_close),
}
