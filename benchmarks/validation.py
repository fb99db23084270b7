"""The gate's suites beside the same Great Expectations suites checked row by row."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks import markets
from benchmarks.harness import Result, agree, timed
from benchmarks.markets import FULL, SMALL
from steelyard.core.workspace import Workspace
from steelyard.feature_repo.views import build_features
from steelyard.panel.build import build_panel, known_by
from steelyard.panel.corrections import Corrections
from steelyard.pipeline.building import month_to_build
from steelyard.validation.engine import run_suites
from steelyard.validation.gate import Candidate
from steelyard.validation.rows import witnesses
from steelyard.validation.suites import RowChoice, monthly_suites, row_suites

# One bad cell each, among all the rows.
PLANTED = {"momentum_3m": 1.5, "book_to_market": float("inf"), "cash_norm": float("nan"), "capex_yoy": None}


def validation(scratch: Path) -> Iterator[Result]:
    """Both must catch the planted faults, by the same checks, and nothing else."""
    for size in (SMALL, FULL):
        workspace = Workspace(markets.workspace(scratch, size))
        caught = partial(_caught, _faulty_candidate(workspace), workspace)
        ours = timed(partial(caught, witnesses))
        theirs = timed(partial(caught, lambda rows, key: rows), repeats=1)
        agree(ours.answer, theirs.answer)
        agree({column for _, column in ours.answer}, set(PLANTED))
        yield Result(f"Validation, {size}", ours, "Row by row", theirs, 10 if size == FULL else None)


def _faulty_candidate(workspace: Workspace) -> Candidate:
    tables = workspace.read_tables()
    panel = build_panel(tables, workspace.settings, month_to_build(tables, None))
    views, features = build_features(tables, panel, workspace.settings)
    features = features.with_columns(
        features[name].scatter(features.height // part, value)
        for part, (name, value) in enumerate(PLANTED.items(), 2)
    )
    return Candidate(tables, panel, features, views, None, Corrections())


def _caught(candidate: Candidate, workspace: Workspace, choose: RowChoice) -> set[tuple[str, str | None]]:
    known = known_by(candidate.tables, candidate.panel.last_month, workspace.settings)
    return {
        (outcome.check.name, fault.column)
        for suite in row_suites(candidate, known, choose)
        + monthly_suites(candidate, known, workspace.settings)
        for outcome in run_suites([suite])[0].outcomes  # one at a time, to free each suite's memory
        for fault in outcome.faults
    }
