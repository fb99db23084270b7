import shutil
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from fastapi.testclient import TestClient

from steelyard import pipeline
from steelyard.core.workspace import Workspace
from steelyard.serving.web.app import create_app
from tests.servers import free_port, wait_for_port
from tests.serving.building import CAST, GONE, delist, members, publish


@pytest.fixture(scope="session")
def _between(_trained, tmp_path_factory):
    workspace = Workspace(shutil.copytree(_trained, tmp_path_factory.mktemp("between") / "workspace"))
    tables, company = workspace.read_tables(), pl.col("company_id")
    last = tables["prices"].filter(pl.col("date") == pl.col("date").max())["company_id"].to_list()
    new_ids = dict(zip((one for one in members(workspace) if one in last), CAST, strict=False))
    for name in ("companies", "statements", "prices"):
        tables[name] = tables[name].with_columns(company.replace(new_ids)).sort(company, maintain_order=True)
    tables["companies"] = tables["companies"].with_columns(
        company.replace_strict(list(CAST), values, default=pl.col(column)).alias(column)
        for column, values in zip(
            ("ticker", "name"), map(list, zip(*CAST.values(), strict=True)), strict=True
        )
    )
    workspace.write_tables(tables)
    delist(workspace, GONE)
    publish(workspace, "2024-06")
    pipeline.score(workspace=workspace)
    publish(workspace, "2024-07")
    return workspace


@pytest.fixture
def between(_between, tmp_path):
    """The test's own workspace with the `CAST`: 2024-06 scored, and 2024-07 published but not yet scored."""
    return Workspace(shutil.copytree(_between.root, tmp_path / "between"))


@pytest.fixture(scope="session")
def served(_between, tmp_path_factory):
    """As `between`, with 2024-07 scored. Tests share it, so they only read it."""
    workspace = Workspace(shutil.copytree(_between.root, tmp_path_factory.mktemp("served") / "workspace"))
    pipeline.score(workspace=workspace)
    return workspace


@pytest.fixture
def own(served, tmp_path):
    """A copy of `served` to change."""
    return Workspace(shutil.copytree(served.root, tmp_path / "own"))


@pytest.fixture(scope="session")
def http():
    """Makes a client of a workspace's application, in this process."""
    return lambda workspace, key=None: TestClient(create_app(workspace, key), "http://localhost")


@pytest.fixture(scope="session")
def address(served):
    """Of `steelyard serve`, running on `served`."""
    port, command = free_port(), Path(sys.executable).with_name("steelyard")
    server = subprocess.Popen([command, "serve", "--port", str(port), "--workspace", served.root])
    try:
        wait_for_port(port, server)
        yield f"http://127.0.0.1:{port}"
    finally:
        server.terminate()
        server.wait()
