"""The gate: run every suite on a candidate release, write the report, and give the verdict."""

from collections.abc import Sequence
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
from .history import changes_since
from .report import write_report
from .suites import build_suites
from .worker import in_worker

__all__ = ["Candidate", "Verdict", "run_gate"]


@dataclass(frozen=True)
class Verdict:
    passed: bool
    failures: list[str]  # a sentence for each failed check
    report: Path
    changes: str  # a sentence on how much history changed since the last release


def run_gate(candidate: Candidate, workspace: Workspace) -> Verdict:
    last_month, waivers = candidate.panel.last_month, candidate.corrections.waivers
    known = known_by(candidate.tables, last_month, workspace.settings)
    suites = build_suites(candidate, known, workspace)
    _check_waivers(waivers, suites)
    runs: list[SuiteRun] = in_worker("run_suites", suites)
    outcomes = [outcome.after(waivers) for run in runs for outcome in run.outcomes]
    closed_rows = 0 if candidate.closed is None else candidate.closed.select(pl.len()).collect().item()
    changes = changes_since(
        candidate.previous, candidate.features, last_month, candidate.same_months, closed_rows
    )
    failures = [outcome.sentence for outcome in outcomes if outcome.status == "failed"]
    report = write_report(workspace, candidate, known, runs, outcomes, changes)
    return Verdict(not failures, failures, report, changes.sentence)


def _check_waivers(waivers: Sequence[Waiver], suites: Sequence[Suite]) -> None:
    names = [check.name for suite in suites for check in suite.checks]
    for number, waiver in enumerate(waivers, 1):
        if waiver.check not in names:
            nearest = get_close_matches(waiver.check, names, n=3, cutoff=0)
            raise SteelyardError(
                f"corrections.toml, waiver {number}: there is no check {waiver.check!r}. "
                f"The nearest names are {', '.join(nearest)}."
            )
