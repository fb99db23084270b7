"""Candidates for the gate, and its outcomes without the report."""

from functools import cache

import polars as pl

from steelyard.core.tables import SIMULATED_PREFIX, empty_tables
from steelyard.feature_repo.views import build_features
from steelyard.ingest.simulation import simulate_market
from steelyard.panel.build import build_panel, known_by
from steelyard.panel.corrections import corrected, read_corrections
from steelyard.panel.prices import last_finished_month
from steelyard.validation.engine import run_suites
from steelyard.validation.gate import Candidate
from steelyard.validation.suites import monthly_suites, row_suites


@cache
def market(companies=300, months=84, seed=0):
    """Simulated tables that end in December 2024."""
    return empty_tables() | simulate_market(companies, months, seed).tables


def renamed(tables, prefix):
    """Simulated tables with other ids, so that they pass for a user's."""
    ids = pl.selectors.by_name("company_id", require_all=False).str.replace(
        SIMULATED_PREFIX, prefix, literal=True
    )
    return {name: table.with_columns(ids) for name, table in tables.items()}


def candidate_of(tables, workspace, month=None, previous=None):
    settings = workspace.settings
    corrections = read_corrections(workspace.corrections)
    tables = corrected(tables, corrections)
    panel = build_panel(tables, settings, month or last_finished_month(tables["prices"]))
    views, features = build_features(tables, panel, settings)
    return Candidate(tables, panel, features, views, previous, corrections)


def failed(candidate, workspace, suites="_by_month"):
    """The failed checks, by name, of the suites whose names hold this text."""
    known = known_by(candidate.tables, candidate.panel.last_month, workspace.settings)
    built = row_suites(candidate, known) + monthly_suites(candidate, known, workspace.settings)
    runs = run_suites([suite for suite in built if suites in suite.name])
    assert runs
    return {outcome.check.name: outcome for run in runs for outcome in run.outcomes if outcome.faults}
