"""The whole job with one of Feast's stock online stores in feature_store.yaml."""

from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import yaml
from feast import FeatureStore

from steelyard import feature_repo, pipeline
from steelyard.core.errors import SteelyardError
from steelyard.core.workspace import Workspace
from steelyard.feature_repo.catalogue import FEATURE_NAMES
from steelyard.serving import Client
from tests.conftest import QUICK_SETTINGS
from tests.feature_repo.test_feast import online
from tests.serving.building import delist, members, publish

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")
SQLITE = {"type": "sqlite", "path": "stock.db"}


def use_stock_store(workspace, online_store):
    config = yaml.safe_load(Path(feature_repo.__file__).with_name("feature_store.yaml").read_text())
    (workspace.root / "feature_store.yaml").write_text(yaml.dump(config | {"online_store": online_store}))
    workspace.settings_file.write_text(QUICK_SETTINGS + "[online]\nmonths = 2\n")


def assert_serves_the_release(workspace, month="latest"):
    rows = Client(workspace).features(month=month)
    found = online(FeatureStore(str(workspace.root)), rows["company_id"], month)
    np.testing.assert_array_equal(found, rows[FEATURE_NAMES])


def test_the_whole_job_gives_the_same_scores_on_stock_sqlite(market, trained, tmp_path):
    workspace = Workspace(tmp_path / "stock")
    use_stock_store(workspace, SQLITE)
    pipeline.ingest(market.tables, workspace=workspace)
    pipeline.materialize("2024-06", workspace)
    pipeline.train(workspace=workspace)
    pd.testing.assert_frame_equal(pipeline.score(workspace=workspace), pipeline.score(workspace=trained))
    assert_serves_the_release(workspace)

    store = FeatureStore(str(workspace.root))
    changed = Client(workspace).features().head(1).assign(month="latest", momentum_1m=0.123)
    store.write_to_online_store("momentum", changed.assign(event_timestamp=pd.Timestamp.now()))
    with pytest.raises(SteelyardError, match=r"does not hold release.*steelyard materialize"):
        pipeline.score(workspace=workspace)
    for file in workspace.root.glob("stock.db*"):
        file.unlink()
    pipeline.materialize("2024-06", workspace)
    assert_serves_the_release(workspace, "2024-05")


@pytest.mark.parametrize("kind", ["sqlite", "redis"])
def test_departures_old_months_and_corrections(kind, trained, request):
    config = SQLITE
    if kind == "redis":
        password, address = request.getfixturevalue("redis_url").removeprefix("redis://:")[:-2].split("@")
        config = {"type": "redis", "connection_string": f"{address},password={password}"}
    use_stock_store(trained, config)
    gone, stays, *_ = members(trained)
    publish(trained, "2024-06")
    store = FeatureStore(str(trained.root))

    def served(company):
        return [
            month
            for month in ("2024-05", "2024-06", "2024-07", "latest")
            if online(store, [company], month).notna().any(axis=None)
        ]

    assert served(gone) == ["2024-05", "2024-06", "latest"]
    june = online(store, [stays], "2024-06")
    delist(trained, gone)
    trained.write_tables(
        {"statements": trained.read_tables()["statements"].with_columns(pl.col("capex") / 2)}
    )
    publish(trained, "2024-07")
    assert (served(gone), served(stays)) == (["2024-06"], ["2024-06", "2024-07", "latest"])
    assert not online(store, [stays], "2024-06").equals(june)
    assert_serves_the_release(trained, "2024-06")
    assert gone not in set(pipeline.score(workspace=trained)["company_id"])


@pytest.mark.parametrize("store", ["{key: hidden", "{type: nonsense}", "{type: redis, typo: hidden}"])
def test_a_broken_feature_store_file_is_named(trained, cli, store):
    (trained.root / "feature_store.yaml").write_text(
        f"project: steelyard\nregistry: registry.db\nonline_store: {store}"
    )
    trained.registry.unlink()
    for command in (["score"], ["materialize", "--as-of", "2024-06"]):
        code, _, error = cli(*command, "--workspace", trained.root)
        assert code == 1 and "feature_store.yaml" in error and "hidden" not in error
