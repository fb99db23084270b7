"""Running an ingest and looking at what comes of it."""

import json
import os
from datetime import date, timedelta

import polars as pl

from steelyard.core.months import month_text
from steelyard.core.workspace import Workspace
from steelyard.panel.build import build_panel
from steelyard.panel.prices import last_finished_month
from steelyard.pipeline import ingest


class Desk:
    """A folder for a test's files, and a workspace."""

    def __init__(self, folder):
        folder.mkdir(exist_ok=True)
        self.folder, self.workspace = folder, folder / "workspace"

    def write(self, name, content, saved=None):
        """Text with its indentation stripped, a DataFrame as CSV, or a dict as JSON."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, pl.DataFrame):
            content.write_csv(path)
        elif isinstance(content, dict):
            path.write_text(json.dumps(content))
        else:
            path.write_text("".join(line.strip() + "\n" for line in content.strip().splitlines()))
        if saved:
            moment = (saved - date(1970, 1, 1)).total_seconds() + 12 * 3600
            os.utime(path, (moment, moment))
        return path

    def ingest(self, source, *paths):
        return ingest(paths, str(source), self.workspace)

    def add(self, **tables):
        ingest({name: pl.DataFrame(rows) for name, rows in tables.items()}, workspace=self.workspace)

    def table(self, name):
        return Workspace(self.workspace).read_tables()[name]

    def panel(self):
        workspace = Workspace(self.workspace)
        tables = workspace.read_tables()
        rows = build_panel(tables, workspace.settings, last_finished_month(tables["prices"])).rows
        return rows.with_columns(
            pl.col("company_id", "reason").cast(pl.String), month=month_text(pl.col("month"))
        )

    def by_month(self, column, company=None):
        rows = self.panel()
        rows = rows.filter(company_id=company) if company else rows
        assert rows["month"].is_unique().all()
        return dict(rows.select("month", column).iter_rows())


def fact(end, value, filed, months=None, form="10-Q", **more):
    end = date.fromisoformat(str(end))
    span = {"start": str(end - timedelta(days=round(months * 30.4) - 1))} if months else {}
    return (
        {"end": str(end), "val": value, "filed": str(filed), "form": form, "accn": f"a{filed}"} | span | more
    )


def company_facts(cik=42, unit="USD", **tags):
    facts = {}
    for tag, values in tags.items():
        units = {"shares" if "Shares" in tag else unit: values}
        facts.setdefault("dei" if tag.startswith("Entity") else "us-gaap", {})[tag] = {"units": units}
    return {"cik": cik, "entityName": "Acme Corp", "facts": facts}


def submissions(cik=42, ticker="ACME", exchange="NYSE", state="OH", filed=("2005-03-01", "2022-02-01")):
    return {
        "cik": f"{cik:010d}",
        "name": "Acme Corp",
        "sic": "3571",
        "tickers": [ticker],
        "exchanges": [exchange],
        "addresses": {"business": {"stateOrCountry": state, "stateOrCountryDescription": state}},
        "filings": {"recent": {"form": ["10-K"] * len(filed), "filingDate": list(filed)}, "files": []},
    }
