"""The gate against the same Great Expectations suites checked row by row.

python -m benchmarks.validation [COMPANIES MONTHS]
"""

import sys
import tempfile
import time
from dataclasses import replace

import polars as pl

from steelyard.core.tables import empty_tables
from steelyard.core.workspace import Workspace
from steelyard.feature_repo.views import build_features
from steelyard.ingest.simulation import simulate_market
from steelyard.panel.build import build_panel, known_by
from steelyard.panel.corrections import Corrections
from steelyard.panel.prices import last_finished_month
from steelyard.validation.engine import run_suites
from steelyard.validation.gate import Candidate, run_gate
from steelyard.validation.rows import witnesses
from steelyard.validation.suites import RowChoice, build_suites

# One bad cell each, among all the rows.
PLANTED = {"momentum_3m": 1.5, "book_to_market": float("inf"), "cash_norm": float("nan"), "capex_yoy": None}


def compare_validation(companies: int = 10_000, months: int = 540) -> dict[str, float]:
    """Seconds for the suites each way, and for the whole gate with its report, on a simulated market."""
    with tempfile.TemporaryDirectory() as folder:
        workspace = Workspace(folder)
        candidate = _faulty_candidate(workspace, companies, months)
        suites, caught = _time_suites(candidate, workspace, witnesses)
        row_by_row, caught_row_by_row = _time_suites(candidate, workspace, lambda rows, key: rows)
        if caught != caught_row_by_row or {column for _, column in caught} != set(PLANTED):
            raise RuntimeError(f"The gate caught {caught}; row by row caught {caught_row_by_row}.")

        previous = candidate.features.with_columns(pl.col("company_id").cast(pl.String))
        started = time.perf_counter()
        run_gate(replace(candidate, previous=previous), workspace)
        gate = time.perf_counter() - started
    return {
        "feature rows": candidate.features.height,
        "faults caught each way": len(caught),
        "suites row by row, s": row_by_row,
        "suites, s": suites,
        "times as fast": row_by_row / suites,
        "whole gate with its report, s": gate,
    }


def _faulty_candidate(workspace: Workspace, companies: int, months: int) -> Candidate:
    tables = empty_tables() | simulate_market(companies, months).tables
    panel = build_panel(tables, workspace.settings, last_finished_month(tables["prices"]))
    views, features = build_features(tables, panel, workspace.settings)
    features = features.with_columns(
        features[name].scatter(features.height // part, value)
        for part, (name, value) in enumerate(PLANTED.items(), 2)
    )
    return Candidate(tables, panel, features, views, None, Corrections())


def _time_suites(
    candidate: Candidate, workspace: Workspace, choose: RowChoice
) -> tuple[float, set[tuple[str, str | None]]]:
    started = time.perf_counter()
    known = known_by(candidate.tables, candidate.panel.last_month, workspace.settings)
    caught = {
        (outcome.check.name, fault.column)
        for suite in build_suites(candidate, known, workspace, choose)
        for outcome in run_suites([suite])[0].outcomes  # one at a time, to free each suite's memory
        for fault in outcome.faults
    }
    return time.perf_counter() - started, caught


if __name__ == "__main__":
    for name, value in compare_validation(*map(int, sys.argv[1:])).items():
        print(f"{name}: {round(value, 1):,}")
