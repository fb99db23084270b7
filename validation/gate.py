"""The gate: run every suite on a candidate release, write the report, and give the verdict."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

import polars as pl

from ..core.errors import SteelyardError
from ..core.workspace import Workspace
from ..panel.build import known_by
from ..panel.corrections import Waiver
from .candidate import Candidate
from .checks import Suite, SuiteRun
from .history import Changes, changes_since
from .own import own_suites
from .report import report_figures, write_report
from .suites import monthly_suites, row_suites, subjects
from .worker import begun_in_worker, in_worker

__all__ = ["Candidate", "Verdict", "run_gate"]


@dataclass(frozen=True)
class Verdict:
    passed: bool
    failures: list[str]  # a sentence for each failed check
    report: Path
    changes: str  # a sentence on how much history changed since the last release


def run_gate(
    candidate: Candidate, workspace: Workspace, meanwhile: Callable[[], object] = lambda: None
) -> Verdict:
    """`meanwhile` is called while Great Expectations works, once the panel's memory is complete."""
    settings, waivers = workspace.settings, candidate.corrections.waivers
    known = known_by(candidate.tables, candidate.panel.last_month, settings)
    own = own_suites(workspace.expectations, subjects(candidate, known))
    by_row = row_suites(candidate, known)
    with begun_in_worker("run_suites", by_row) as row_runs:
        by_month = monthly_suites(candidate, known, settings)
        _check_waivers(waivers, by_row + by_month + own)
        changes = _changes(candidate)
        figures = report_figures(candidate, known, changes, settings)
        meanwhile()
        runs: list[SuiteRun] = row_runs()
    runs += in_worker("run_suites", by_month + own)
    outcomes = [outcome.after(waivers) for run in runs for outcome in run.outcomes]
    failures = [outcome.sentence for outcome in outcomes if outcome.status == "failed"]
    report = write_report(workspace.reports / "validation", figures, runs, outcomes)
    return Verdict(not failures, failures, report, changes.sentence)


def _changes(candidate: Candidate) -> Changes:
    closed_rows = 0 if candidate.closed is None else candidate.closed.select(pl.len()).collect().item()
    return changes_since(
        candidate.previous, candidate.features, candidate.panel.last_month, candidate.same_months, closed_rows
    )


def _check_waivers(waivers: Sequence[Waiver], suites: Sequence[Suite]) -> None:
    names = [check.name for suite in suites for check in suite.checks]
    for number, waiver in enumerate(waivers, 1):
        if waiver.check not in names:
            nearest = get_close_matches(waiver.check, names, n=3, cutoff=0)
            raise SteelyardError(
                f"corrections.toml, waiver {number}: there is no check {waiver.check!r}. "
                f"The nearest names are {', '.join(nearest)}."
            )
