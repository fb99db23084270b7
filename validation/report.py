"""The validation report: `index.html`, the same as `results.json`, `set_aside.csv` and the Data Docs."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path

import polars as pl
from pydantic_core import to_json

from ..core.files import write_table, write_text
from ..core.months import format_month
from ..core.pages import templates
from ..core.settings import Settings
from ..core.tables import ITEMS, SIMULATED_NOTICE, Tables, company_ids, is_simulated
from . import summary
from .candidate import Candidate
from .checks import Outcome, SuiteRun
from .counts import count_rows
from .data_docs import data_docs, page_name
from .history import DRIFT_MONTHS, Changes, drift, with_recent_closed

LISTED = 100  # rows of a long list that the page shows


@dataclass(frozen=True)
class Figures:
    """What the report says of the data, whatever the checks find."""

    month: int
    ledger: pl.DataFrame
    results: summary.Record


def report_figures(candidate: Candidate, known: Tables, changes: Changes, settings: Settings) -> Figures:
    panel, names = candidate.panel, summary.company_names(known)
    counts = count_rows(known, panel, settings)
    features = with_recent_closed(candidate.features, candidate.closed, panel.last_month)
    results = {
        "notice": SIMULATED_NOTICE if is_simulated(company_ids(candidate.tables)) else None,
        "caveats": summary.caveats(known, counts, panel),
        "funnel": summary.funnel(candidate.tables, known, counts, panel),
        "other_tables": summary.other_tables(candidate.tables, known, counts, panel),
        "coverage": summary.coverage(counts),
        "set_aside": summary.set_aside_counts(panel),
        **summary.movers(panel, names),
        "changes": asdict(changes),
        "drift": drift(features, candidate.views, panel.last_month),
        "corrections": [correction.model_dump() for correction in candidate.corrections.values],
        "waivers": [waiver.model_dump() for waiver in candidate.corrections.waivers],
    }
    return Figures(panel.last_month, summary.set_aside_rows(panel, names), results)


def write_report(
    folder: Path, figures: Figures, runs: Sequence[SuiteRun], outcomes: Sequence[Outcome]
) -> Path:
    """Everything is rendered before any file is replaced, and each file is replaced whole."""
    notice, ledger = figures.results["notice"], figures.ledger
    results = {
        "passed": all(outcome.status != "failed" for outcome in outcomes),
        "month": format_month(figures.month),
        "checked_at": datetime.now(UTC).replace(microsecond=0),
        "checks": [_check_record(outcome) for outcome in outcomes],
        **figures.results,
    }
    page = templates(Path(__file__).parent).get_template("report.html")
    files = {
        **{folder / "data_docs" / name: text for name, text in data_docs(runs, notice).items()},
        folder / "results.json": to_json(results, indent=2, inf_nan_mode="null").decode() + "\n",
        folder / "index.html": page.render(
            results,
            ledger=ledger.head(LISTED).to_dicts(),
            listed=LISTED,
            items=ITEMS,
            drift_months=DRIFT_MONTHS,
            month_before=format_month(figures.month - 1),
            page_name=page_name,
        ),
    }
    write_table(folder / "set_aside.csv", ledger)
    for path, text in files.items():
        write_text(path, text)
    for outdated in set((folder / "data_docs").glob(page_name("*"))) - set(files):
        outdated.unlink()
    return folder / "index.html"


def _check_record(outcome: Outcome) -> summary.Record:
    return {
        "name": outcome.check.name,
        "suite": outcome.suite,
        "status": outcome.status,
        "rule": outcome.check.rule,
        "finding": None if outcome.status == "passed" else outcome.finding,
        "remedy": outcome.check.remedy,
        "faults": outcome.faults,
        "waived_faults": outcome.waived,
    }
