"""A backtest's files: one HTML page, a CSV for each table, and all of them as JSON."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

import polars as pl

from ...core.files import write_table, write_text
from ...core.pages import templates
from ...core.tables import SIMULATED_NOTICE
from .names import MAIN, MODELS, TITLES
from .plots import plots_of
from .portfolio import Trading
from .served import MEMORY_MONTHS
from .statistics import Tables
from .verdict import Verdict


@dataclass(frozen=True)
class Setup:
    simulated: bool
    release: str
    first_month: str
    last_month: str
    companies: int
    rows: int  # with an outcome
    horizon_months: int
    trials: int
    trading: Trading
    cautions: list[str]  # about the data


def write_report(folder: Path, setup: Setup, verdict: Verdict, tables: Tables) -> Path:
    """Returns the page. In a CSV made from a simulated market, a last column says so."""
    notice = {"notice": SIMULATED_NOTICE} if setup.simulated else {}
    rows = {name: table.to_dicts() for name, table in tables.items()}
    for name, table in tables.items():
        write_table(
            folder / f"{name}.csv", table.with_columns(**{key: pl.lit(notice[key]) for key in notice})
        )
    everything = notice | {"setup": asdict(setup), "verdict": asdict(verdict), **rows}
    write_text(folder / "results.json", json.dumps(everything, indent=1, allow_nan=False) + "\n")

    page = templates(Path(__file__).parent).get_template("report.html")
    fixed = {"main": MAIN, "models": MODELS, "titles": TITLES, "memory_months": MEMORY_MONTHS}
    html = page.render(setup=setup, verdict=verdict, plots=plots_of(tables), tables=rows, **notice, **fixed)
    write_text(folder / "index.html", html)
    return folder / "index.html"
