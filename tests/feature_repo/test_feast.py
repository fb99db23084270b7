"""Feast's own SDK and commands, on a workspace and on the packed stores."""

import shutil
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

import httpx2
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from feast import FeatureStore
from feast.cli.cli import cli as feast_cli

from steelyard import feature_repo, pipeline
from steelyard.core.errors import SteelyardError
from steelyard.core.workspace import Workspace
from steelyard.feature_repo.catalogue import FEATURE_NAMES, VIEWS
from steelyard.serving import Client
from tests.servers import free_port, wait_for_port
from tests.serving.building import delist, members, on_redis, publish

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


@pytest.fixture(params=["sqlite", "redis"])
def workspace(request, trained):
    return on_redis(trained, request.getfixturevalue("redis_url")) if request.param == "redis" else trained


def online(store, ids, month):
    keys = [{"company_id": company, "month": month} for company in ids]
    return store.get_online_features(store.get_feature_service("steelyard"), keys).to_df()[FEATURE_NAMES]


def feast(folder, *arguments):
    with chdir(folder):
        done = CliRunner().invoke(feast_cli, arguments, catch_exceptions=False)
    sys.modules.pop("definitions", None)
    assert done.exit_code == 0, done.output
    return done.output


def registered(folder):
    store = FeatureStore(str(folder))
    views = {view.name: [field.name for field in view.features] for view in store.list_feature_views()}
    others = (*store.list_entities(), *store.list_feature_services())
    return {name: sorted(names) for name, names in views.items()}, {one.name for one in others}


EVERYTHING = (
    {view.name: sorted(feature.name for feature in view.features) for view in VIEWS},
    {"company", "month", "steelyard"},
)


def test_offline_online_and_bulk_rows_are_equal_from_any_folder(workspace, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    client = Client(workspace)
    for month, path in (("latest", workspace.root), ("2023-06", workspace.root.name)):
        store = FeatureStore(repo_path=str(path))
        bulk = client.features(month=month)
        keys = bulk[["company_id", "month"]].assign(event_timestamp=pd.Timestamp("2030-01-01", tz="UTC"))
        offline = store.get_historical_features(keys, store.get_feature_service("steelyard")).to_df()
        assert len(bulk) > 10 and bulk[FEATURE_NAMES].notna().all(axis=None)
        np.testing.assert_array_equal(offline.sort_values("company_id")[FEATURE_NAMES], bulk[FEATURE_NAMES])
        np.testing.assert_array_equal(online(store, bulk["company_id"], month), bulk[FEATURE_NAMES])


def test_an_open_sdk_follows_a_publish_and_drops_a_departed_company(workspace):
    store, (gone, stays, *_) = FeatureStore(str(workspace.root)), members(workspace)
    june = online(store, [gone, stays], "latest")
    delist(workspace, gone)
    publish(workspace, "2024-07")
    july = online(store, [gone, stays, "nobody"], "latest")
    assert july.isna().all(axis=1).tolist() == [True, False, True]
    np.testing.assert_array_equal(july[1:2], Client(workspace).features(stays)[FEATURE_NAMES])
    pd.testing.assert_frame_equal(online(store, [gone, stays], "2024-06"), june)
    without_month = store.get_online_features(["momentum:momentum_1m"], [{"company_id": stays}]).to_dict()
    assert without_month["momentum_1m"] == [july["momentum_1m"][1]]


def test_a_copied_workspace_reads_its_own_files(trained, tmp_path):
    copy = Workspace(shutil.copytree(trained.root, tmp_path / "a [copy]"))
    shutil.rmtree(trained.root)
    keys = pd.DataFrame(
        {"company_id": members(copy), "month": "2024-06", "event_timestamp": pd.Timestamp(2030, 1, 1)}
    )
    found = FeatureStore(str(copy.root)).get_historical_features(keys, ["momentum:momentum_1m"]).to_df()
    assert found["momentum_1m"].count() == len(keys)


def test_nothing_is_written_past_the_gate(trained):
    store = FeatureStore(str(trained.root))
    row = Client(trained).features().head(1).assign(event_timestamp=pd.Timestamp.now())
    with pytest.raises(SteelyardError, match="steelyard materialize"):
        store.write_to_online_store("momentum", row)


def test_plan_and_apply_lose_nothing_in_a_workspace(workspace):
    before = Client(workspace).features()
    for command in ("plan", "apply"):
        assert "Deleted" not in feast(workspace.root, command)
        assert registered(workspace.root) == EVERYTHING
    found = online(FeatureStore(str(workspace.root)), before["company_id"], "latest")
    np.testing.assert_array_equal(found, before[FEATURE_NAMES])
    assert pipeline.status(workspace).problems == []


def test_plan_and_apply_work_in_the_source_folder(tmp_path):
    folder = shutil.copytree(Path(feature_repo.__file__).parent, tmp_path / "feature_repo")
    for command in ("plan", "apply", "apply"):
        assert "Deleted" not in feast(folder, command)
    assert registered(folder) == EVERYTHING
    assert not (folder / "steelyard.toml").exists()


def test_feast_serve(workspace):
    port, expected = free_port(), Client(workspace).features().head(3)
    command = [Path(sys.executable).with_name("feast"), "-c", workspace.root, "serve", "--port", str(port)]
    server = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    try:
        wait_for_port(port, server)
        keys = {"company_id": [*expected["company_id"], "nobody"], "month": ["latest"] * 4}
        body = {"feature_service": "steelyard", "entities": keys}
        answer = httpx2.post(f"http://127.0.0.1:{port}/get-online-features", json=body, timeout=60).json()
    finally:
        server.terminate()
        server.wait()
    columns = dict(zip(answer["metadata"]["feature_names"], answer["results"], strict=True))
    values = np.array([columns[name]["values"] for name in FEATURE_NAMES], np.float32).T
    np.testing.assert_array_equal(values[:3], expected[FEATURE_NAMES])
    assert {columns[name]["statuses"][3] for name in FEATURE_NAMES} == {"NOT_FOUND"}
