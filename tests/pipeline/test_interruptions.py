"""Whenever a run is stopped, the last good state serves, and the next run finishes the job.

STEELYARD_TEST_INTERRUPTIONS sets how many times each job is stopped on each store; `make test-kills` uses 42.
"""

import os
import random
import shutil
import time
from collections import Counter
from datetime import date

import numpy as np
import polars as pl
import pytest

from steelyard import pipeline
from steelyard.core.bundle import model_ids
from steelyard.core.workspace import Workspace
from steelyard.feature_repo.online import open_store
from steelyard.feature_repo.releases import open_release
from steelyard.serving.live import go_live
from steelyard.serving.records import score_records
from tests.conftest import QUICK_SETTINGS
from tests.pipeline.interruptions import HOW, run

TIMES = int(os.environ.get("STEELYARD_TEST_INTERRUPTIONS", 3))


def served(workspace):
    """The month's features and state, and every month's scores, as one request sees them."""

    def ask(snapshot):
        ids, features = snapshot.features()
        scores = {month: snapshot.scores(month)["probability"].to_list() for month in snapshot.head.scores}
        return (
            snapshot.head.release,
            ids,
            features.tobytes(),
            snapshot.states()["company_id"].to_list(),
        ), scores

    return open_store(workspace).read(ask)


def outcome(workspace):
    state = workspace.state
    records = sorted(record.id for record in score_records(workspace))
    return state.tables, state.release, state.model, model_ids(workspace.models), records, served(workspace)


@pytest.fixture(params=["sqlite", "redis"])
def fresh_copy(request, trained):
    """Makes copies of the trained workspace, with 2024-06 in service."""
    online = f'[online]\nurl = "{request.getfixturevalue("redis_url")}"\n' if request.param == "redis" else ""
    trained.settings_file.write_text(QUICK_SETTINGS + online)

    def copy():
        shutil.rmtree(root := trained.root.with_name("copy"), ignore_errors=True)
        workspace = Workspace(shutil.copytree(trained.root, root))
        go_live(workspace, open_release(workspace), workspace.state.model)
        return workspace

    return copy


@pytest.mark.parametrize("job", ["monthly", "train"])
def test_a_stopped_run_does_no_harm(job, fresh_copy, market, tmp_path):
    revised = (
        market.tables["statements"]
        .filter(pl.col("filed") > date(2024, 7, 1))
        .with_columns(pl.col("capex") * 1.1)
    )
    revised.write_csv(tmp_path / "statements.csv")
    arguments = {"monthly": ["monthly", tmp_path / "statements.csv"], "train": ["train", "--trials", 5]}[job]

    def start():
        workspace = fresh_copy()
        if job == "train":  # as for the first model, which goes into service
            workspace.update_state(model=None)
        return workspace

    workspace = start()
    before, started = served(workspace)[0], time.perf_counter()
    code, points, error = run(arguments, workspace.root)
    assert code == 0, error
    expected, seconds = outcome(workspace), time.perf_counter() - started

    chance, codes = random.Random(job), []
    for turn, point in enumerate(np.linspace(3, points - 1, TIMES).astype(int)):
        workspace, how = start(), HOW[turn % 3] if turn % 6 < 3 else "kill"
        when = {"seconds": chance.uniform(0, seconds / 2)} if turn % 6 == 5 else {"point": int(point)}
        code, _, error = run(arguments, workspace.root, how, **when)
        codes.append(code)
        assert "Traceback" not in error, (how, when, error)
        assert pipeline.status(workspace).problems == [], (how, when)
        assert served(workspace)[0] in (before, expected[-1][0]), (how, when)

        code, _, error = run(arguments, workspace.root)
        assert code == 0, (how, when, error)
        assert outcome(workspace) == expected, (how, when)
        assert not list(workspace.root.rglob("*.partial")), (how, when)
    print(f"{job}: {points} points; exit codes {Counter(codes)}")
    assert codes[:2] == [1, -9] and np.count_nonzero(codes) >= 0.6 * TIMES
