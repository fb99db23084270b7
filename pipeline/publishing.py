"""Building features, validating them, and publishing them offline and online."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from ..core.errors import SteelyardError
from ..core.files import file_fingerprint, fingerprint, write_text
from ..core.months import format_month
from ..core.progress import note, step
from ..core.workspace import Workspace, WorkspaceLike
from ..feature_repo.releases import (
    Monthly,
    Release,
    by_month,
    prune_releases,
    whole_release,
    write_release,
)
from ..feature_repo.repo import ensure_repo
from ..feature_repo.stock import publish_to_stock_store
from ..feature_repo.views import build_features
from ..panel.build import build_panel
from ..panel.corrections import read_corrections
from ..serving.live import go_live
from ..validation.candidate import Candidate
from ..validation.worker import start_worker
from .building import companies_as_of, labels_of
from .checkpoint import Plan, checkpoint_content, code_fingerprint, least_work, save_checkpoint, whole_history

if TYPE_CHECKING:
    from ..validation.gate import Verdict

_LAST_BUILD = ".last_build"  # the inputs and the release that the validation report is about


@dataclass(frozen=True)
class Published:
    month: str
    release: str
    simulated: bool
    companies: int  # in the month's universe
    rows: int  # company-months in all
    changes: str  # how much history differs from the last release
    report: Path


def materialize(as_of: str | None = None, workspace: WorkspaceLike = None) -> Published:
    """Publish features up to `as_of` (YYYY-MM), else the last complete month, if they pass the gate."""
    workspace = Workspace(workspace)
    with workspace.locked("materialize"):
        state, inputs, data = workspace.state, _inputs(workspace, as_of), workspace.data_fingerprint()
        release = whole_release(workspace)
        if release and _last_build(workspace) == f"{inputs} {release.record.id}":
            changes = "Nothing has changed since the last release."
        else:
            release, changes = _new_release(workspace, as_of, previous=release)
        with step("Publishing"):
            ensure_repo(workspace, release.record.views)
            go_live(workspace, release, state.model, built_from=data)
            publish_to_stock_store(workspace)
            write_text(workspace.reports / _LAST_BUILD, f"{inputs} {release.record.id}")
            if release.record.id != state.release:  # a reader may still be in the one before
                prune_releases(workspace, keep={release.record.id, state.release})
        record = release.record
        counts = release.scan("labels").select((pl.col("month") == record.month).sum(), pl.len())
        members, rows = counts.collect().row(0)
        report = workspace.reports / "validation" / "index.html"
        return Published(record.month, record.id, record.simulated, members, rows, changes, report)


def validate(as_of: str | None = None, workspace: WorkspaceLike = None) -> "Verdict":
    """Build all of history afresh, run the gate on it and write its report, without publishing."""
    workspace = Workspace(workspace)
    with workspace.locked("validate"):
        start_worker()
        candidate, _ = _candidate(workspace, whole_history(workspace, as_of), whole_release(workspace))
        return _verdict(workspace, candidate)


def refusal(verdict: "Verdict") -> str:
    failures = "".join(f"\n  - {failure}" for failure in verdict.failures)
    return f"Validation failed, so nothing was published.{failures}\nReport: {verdict.report}"


def _candidate(workspace: Workspace, plan: Plan, previous: Release | None) -> tuple[Candidate, Monthly]:
    tables, first_open = plan.tables, plan.memory.first_open_month
    with step("Building the panel"):
        panel = build_panel(tables, workspace.settings, plan.last_month, plan.memory)
    if tables["extras"].height and not workspace.settings.features.extras:
        note(f"The extras table is not used. To use it, set features.extras in {workspace.settings_file}.")
    with step("Computing features"):
        views, features = build_features(tables, panel, workspace.settings)
        monthly = by_month(features, previous.record.marks_before("features", first_open) if previous else {})
        del features
    same = previous.same_months(monthly) if previous else []
    before, closed = (
        (previous.features(without=same), previous.before(first_open)) if previous else (None, None)
    )
    corrections = read_corrections(workspace.corrections)
    return Candidate(tables, panel, monthly.rows, views, before, corrections, same, closed), monthly


def _verdict(
    workspace: Workspace, candidate: Candidate, meanwhile: Callable[[], object] = lambda: None
) -> "Verdict":
    with step("Validating"):
        from ..validation.gate import run_gate

        (workspace.reports / _LAST_BUILD).unlink(missing_ok=True)
        return run_gate(candidate, workspace, meanwhile)


def _new_release(workspace: Workspace, as_of: str | None, previous: Release | None) -> tuple[Release, str]:
    start_worker()
    candidate, features = _candidate(workspace, least_work(workspace, as_of, previous), previous)
    tables, panel = candidate.tables, candidate.panel

    @cache
    def the_rest() -> tuple[Monthly, pl.DataFrame, bytes | None]:
        """What needs no verdict, and so can fill the wait for it."""
        if panel.memory.start:  # a month is being added, and its ranking will come as a pandas frame
            import_module("pandas")
        closed = previous.record.marks_before("labels", panel.memory.start) if previous else {}
        labels = by_month(labels_of(tables, panel), closed)
        return labels, companies_as_of(tables, panel), checkpoint_content(panel)

    verdict = _verdict(workspace, candidate, meanwhile=the_rest)
    if not verdict.passed:
        raise SteelyardError(refusal(verdict))
    if candidate.features["month"].max() != panel.last_month:
        raise SteelyardError(
            f"No company is in the universe in {format_month(panel.last_month)}. See {verdict.report}"
        )
    with step("Writing the release"):
        labels, companies, checkpoint = the_rest()
        release = write_release(workspace, candidate.views, features, labels, companies, previous)
        if checkpoint:
            save_checkpoint(workspace, checkpoint, tables, panel, release)
    return release, verdict.changes


def _last_build(workspace: Workspace) -> str | None:
    path = workspace.reports / _LAST_BUILD
    return path.read_text("utf-8", "replace") if path.exists() else None


def _inputs(workspace: Workspace, as_of: str | None) -> str:
    """A fingerprint of all that a release and its verdict depend on."""
    given = (
        sorted(workspace.state.tables.items()),
        workspace.settings.of_release(),
        as_of,
        code_fingerprint(),
    )
    return fingerprint(str(given), *map(file_fingerprint, (workspace.corrections, workspace.expectations)))
