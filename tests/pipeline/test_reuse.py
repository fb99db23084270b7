"""A release that reuses the last one's work equals one built from nothing."""

import json
import shutil
from datetime import date
from pathlib import Path

import polars as pl
import pytest

from steelyard import pipeline
from steelyard.core.workspace import Workspace
from steelyard.feature_repo.releases import open_release
from steelyard.validation.history import changes_since
from tests.conftest import QUICK_SETTINGS


def nothing(workspace, market, company):
    pass


def restatement(workspace, market, company):
    filed = pl.col("filed").is_between(date(2023, 1, 1), date(2023, 3, 31))
    rows = market.tables["statements"].filter(filed, company_id=company)
    again = rows.with_columns(pl.col("cash") * 0.9, filed=date(2023, 4, 5))
    pipeline.ingest({"statements": again}, workspace=workspace)


def correction(workspace, market, company):
    row = market.tables["prices"].filter(pl.col("date") > date(2022, 6, 1), company_id=company)[0]
    workspace.corrections.write_text(
        f'[[correction]]\ntable = "prices"\nwhere = {{company_id = "{company}", date = {row["date"][0]}}}\n'
        f'set = {{close = {row["close"][0] * 1.2}}}\nreason = "A typing error"\n'
    )


def late_delisting(workspace, market, company):
    last = market.tables["prices"].filter(pl.col("date") < date(2024, 3, 1), company_id=company).tail(1)
    pipeline.ingest({"prices": last.with_columns(delisting_return=-0.5)}, workspace=workspace)


def other_settings(workspace, market, company):
    workspace.settings_file.write_text(QUICK_SETTINGS + "[features]\nextended = true\n")


@pytest.mark.parametrize(
    ("change", "rewritten"),
    [
        (nothing, [2024]),
        (restatement, [2023, 2024]),
        (correction, [2022, 2023, 2024]),
        (late_delisting, [2024]),
        (other_settings, None),
    ],
)
def test_only_changed_years_are_written_and_all_equals_a_rebuild(
    trained, market, tmp_path, change, rewritten
):
    old = open_release(trained)
    company = old.features(without=()).group_by("company_id").len().sort("len", "company_id")[-1, 0]
    change(trained, market, company)
    pipeline.materialize("2024-07", trained.root)
    new = open_release(trained)

    years = {int(path.stem[-4:]): path.samefile(old.folder / path.name) for path in new.paths("features")}
    assert len(years) > 3
    assert [year for year, shared in years.items() if not shared] == (rewritten or list(years))

    fresh = shutil.copytree(
        trained.root, tmp_path / "fresh", ignore=shutil.ignore_patterns("releases", "*.db*")
    )
    pipeline.materialize("2024-07", fresh)
    rebuilt = open_release(Workspace(fresh))
    assert rebuilt.record == new.record  # which holds each file's fingerprint
    assert results(fresh) | {"changes": None} == results(trained.root) | {"changes": None}
    in_full = changes_since(old.features(without=()), rebuilt.features(without=()), 2024 * 12 + 6)
    assert results(trained.root)["changes"] == vars(in_full)
    if rewritten:
        assert pipeline.score(workspace=trained).probability.to_numpy() == pytest.approx(
            pipeline.score(workspace=fresh).probability.to_numpy(), abs=1e-5
        )


def test_a_file_system_without_links_gets_the_same_release(trained, tmp_path, monkeypatch):
    def refuse(path, source):
        raise PermissionError

    copy = shutil.copytree(trained.root, tmp_path / "copy")
    pipeline.materialize("2024-07", trained)
    monkeypatch.setattr(Path, "hardlink_to", refuse)
    pipeline.materialize("2024-07", copy)
    release = open_release(Workspace(copy))
    assert release.record == open_release(trained).record
    assert {path.stat().st_nlink for path in release.paths()} == {1}


def results(root):
    return json.loads((root / "reports" / "validation" / "results.json").read_text()) | {"checked_at": None}
