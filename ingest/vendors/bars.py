"""Weekly and monthly bars, dated by the day of their close."""

from datetime import date
from functools import cache

import holidays
import polars as pl

from ...core.months import last_trading_day, month_of
from ..quotes.lookup import earlier

_DATE = pl.col("date")


def dated_by_close(rows: pl.DataFrame, weeks_named_by_start: bool) -> pl.DataFrame:
    """Yahoo dates a bar by its first day, so the bar of 30 April can hold the close of 4 May.

    A bar that had not ended when its file was `saved` is left out.
    """
    gap = (_DATE - earlier(_DATE)).dt.total_days()
    steps = rows.select("series", gap=gap).group_by("series").agg(step=pl.col("gap").quantile(0.5, "higher"))
    coarse = steps.filter(pl.col("step") >= 6)
    if coarse.is_empty():
        return rows
    bars = rows.join(coarse, on="series", maintain_order="left").with_columns(gap=gap)
    step, is_last = pl.col("step"), earlier(_DATE, -1).is_null()

    def usually(test: pl.Expr) -> pl.Expr:
        return test.mean().over("series") > 0.6

    weekly = step <= 10
    bars = bars.with_columns(
        by_start=pl.when(weekly)
        .then(
            usually(_DATE.dt.weekday() == 1)
            | (weeks_named_by_start & (pl.col("gap") % 7 == 0).all().over("series"))
        )
        .otherwise(usually(_DATE.dt.day() <= 4))
    )
    months = (step / 30.4).round().cast(pl.Int32).clip(1)
    end = (
        pl.when(weekly)
        .then(_DATE.dt.offset_by("6d"))
        .otherwise(last_trading_day(month_of(_DATE) + months - 1))
    )
    # Yahoo may end with a row for the latest day, which then stands for the bar that it falls in.
    live = is_last & pl.when(weekly).then(pl.col("gap") % 7 != 0).otherwise(_DATE.dt.day() > 4)
    bars = bars.with_columns(
        live=live & pl.col("by_start"), end=pl.when("by_start").then(end).otherwise(_DATE)
    )
    day = (
        pl.when("live")
        .then(_DATE)
        .otherwise("end")
        .dt.add_business_days(0, holidays=_closed(), roll="backward")
    )
    overtaken = (earlier(pl.col("live"), -1) & (earlier(_DATE, -1) <= pl.col("end"))).fill_null(False)
    bars = bars.with_columns(date=day, overtaken=overtaken)
    actions = [name for name in ("split", "dividend") if name in bars]
    inherited = earlier(pl.col("overtaken")).fill_null(False)
    bars = bars.with_columns(
        pl.when(inherited & (pl.col(name) == 0)).then(earlier(pl.col(name))).otherwise(name).alias(name)
        for name in actions
    ).filter(~pl.col("overtaken"), pl.col("saved") >= _DATE)
    return pl.concat([rows.join(coarse, on="series", how="anti"), bars.select(rows.columns)]).sort(
        "series", "date"
    )


@cache
def _closed() -> list[date]:
    return list(holidays.financial_holidays("NYSE", years=range(1920, date.today().year + 2)))
