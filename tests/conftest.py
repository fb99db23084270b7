import os
import shutil
from pathlib import Path

import pytest

from steelyard import pipeline
from steelyard.core.workspace import Workspace
from steelyard.ingest.simulation import simulate_market
from steelyard.pipeline.cli import main
from tests.servers import RedisServer


@pytest.fixture(autouse=True)
def _own_workspace(tmp_path, monkeypatch):
    """No test touches the workspace of whoever runs it."""
    monkeypatch.setenv("STEELYARD_WORKSPACE", str(tmp_path / "default-workspace"))


@pytest.fixture(scope="session")
def real_data():
    if not (folder := os.environ.get("STEELYARD_TEST_DATA")):
        pytest.skip("STEELYARD_TEST_DATA does not name a folder of real data")
    return Path(folder).resolve()


@pytest.fixture
def cli(capsys):
    """Run a command in this process. Returns its exit code, standard output and standard error."""

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return stop.value.code, *capsys.readouterr()

    return run


@pytest.fixture(scope="session")
def _redis_server(tmp_path_factory):
    with RedisServer(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture
def redis_url(_redis_server):
    """An empty database of a real redis-server on loopback, for the setting `online.url`."""
    _redis_server.client.flushall()
    return _redis_server.url


QUICK_SETTINGS = "[model]\ntrials = 0\nmax_epochs = 2\nensemble_size = 2\n"


@pytest.fixture(scope="session")
def market():
    """A small simulated market that ends in 2024-12."""
    return simulate_market(companies=60, months=84, seed=3)


@pytest.fixture(scope="session")
def _trained(market, tmp_path_factory):
    root = tmp_path_factory.mktemp("trained")
    (root / "steelyard.toml").write_text(QUICK_SETTINGS)
    pipeline.ingest(market.tables, workspace=root)
    pipeline.materialize("2024-06", root)
    pipeline.train(workspace=root)
    pipeline.score(workspace=root)
    return root


@pytest.fixture
def trained(_trained, tmp_path):
    """A workspace of the test's own: all of `market` ingested; 2024-06 published, trained on and scored."""
    return Workspace(shutil.copytree(_trained, tmp_path / "trained"))
