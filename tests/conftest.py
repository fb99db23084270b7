import os
from pathlib import Path

import pytest

from steelyard.pipeline.cli import main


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
