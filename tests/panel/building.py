"""Short ways to write tiny tables and to read the panel that Steelyard builds from them."""

from datetime import date

import polars as pl

from steelyard.core.months import format_month, parse_month
from steelyard.core.settings import Settings
from steelyard.core.tables import LAYOUTS
from steelyard.feature_repo.compute import compute_features
from steelyard.panel.build import build_panel
from steelyard.panel.prices import last_finished_month

from .oracle import last_trading_day


def frames(tables):
    """Lists of dicts as the workspace stores tables."""
    return {
        name: pl.DataFrame(tables.get(name, []), layout.columns).sort(layout.key)
        for name, layout in LAYOUTS.items()
    }


def filing(period_end, filed=None, months=3, company="A", shares=None, **items):
    return {
        "company_id": company,
        "period_end": date.fromisoformat(period_end),
        "filed": filed and date.fromisoformat(filed),
        "period_months": months,
        "shares_outstanding": shares,
        **items,
    }


def quarterly(count, company="A", **columns):
    """Filings from 2020-03-31, each filed on the 10th of May, August... A list gives one value a quarter."""
    rows = []
    for n in range(count):
        end = f"{2020 + n // 4}-{('03-31', '06-30', '09-30', '12-31')[n % 4]}"
        filed = f"{format_month(parse_month(end[:7]) + 2)}-10"
        values = {name: value[n] if isinstance(value, list) else value for name, value in columns.items()}
        rows.append(filing(end, filed, company=company, **values))
    return rows


def closes(first="2020-01", last="2022-12", close=10.0, company="A", changes=None):
    """Month-end prices. `changes` maps a month to its columns, or to None for no row. A new close lasts."""
    rows = []
    for t in range(parse_month(first), parse_month(last) + 1):
        if (change := (changes or {}).get(format_month(t), {})) is not None:
            close = change.get("close", close)
            rows.append({"company_id": company, "date": last_trading_day(t), "close": close} | change)
    return rows


class Built:
    """The panel of some tables, in which a company of any age and size may be a member."""

    def __init__(self, statements=(), prices=None, settings=None, **tables):
        settings = Settings.model_validate(
            {"universe": {"min_listed_months": 0, "min_market_cap": 0.0}} if settings is None else settings
        )
        tables = frames({"statements": list(statements), "prices": prices or closes(), **tables})
        self.panel = build_panel(tables, settings, last_finished_month(tables["prices"]))
        self.features = compute_features(self.panel.rows, settings.data.carry_months)

    def history(self, column, company="A"):
        """{month: value} of a panel column or a feature."""
        rows = self.features if column in self.features else self.panel.rows
        rows = rows.filter(pl.col("company_id") == company)
        return {format_month(t): value for t, value in rows.select("month", column).rows()}

    def at(self, column, *months, company="A"):
        history = self.history(column, company)
        return [history[month] for month in months] if len(months) > 1 else history[months[0]]

    @property
    def set_aside(self):
        return [(str(day), column) for day, column in self.panel.set_aside.select("date", "column").rows()]

    @property
    def reasons(self):
        return set(self.panel.set_aside["reason"])
