"""A real scheduler and two worker processes on loopback, each in an empty folder of its own."""

import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from distributed import Client
from polars.testing import assert_frame_equal

from steelyard.core.errors import SteelyardError
from steelyard.training import cluster as clustering
from steelyard.training.backtest.walk import walk_forward
from steelyard.training.workers import workers

from .building import QUICK, train

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """The scheduler's address, a client that watches it, and the workers' processes by their names."""
    processes = {}

    def start(name, command, *arguments):
        folder = tmp_path_factory.mktemp(name)
        processes[name] = subprocess.Popen(
            [sys.executable, "-m", f"distributed.cli.dask_{command}", *LOOPBACK, *arguments],
            cwd=folder,
            env={"HOME": str(folder), "TMPDIR": str(folder)},
            stderr=subprocess.DEVNULL,
        )
        return folder / "scheduler.json"

    try:
        file = start("scheduler", "scheduler", "--port", "0", "--scheduler-file", "scheduler.json")
        wait_until(lambda: file.exists() and file.read_text().endswith("}"))
        address = json.loads(file.read_text())["address"]
        for name in ("one", "two"):
            start(name, "worker", address, "--name", name, "--nthreads", "1", "--no-nanny")
        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
            yield address, client, processes
    finally:
        for process in processes.values():
            process.kill()
            process.wait()


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return found


def test_the_walk_is_the_same_as_at_home_even_if_a_worker_is_killed_midway(cluster, data, tmp_path):
    address, client, processes = cluster
    settings = QUICK.model_copy(update={"trials": 5})

    def walk(scheduler, folder):
        with workers(scheduler) as pool:
            return walk_forward(pool, data, [2013], settings, folder / "years", folder / "searches")

    def done_by_each():
        return client.run(lambda dask_worker: dask_worker.state.executed_count).values()

    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(walk, address, tmp_path / "away")
        wait_until(lambda: running.done() or min(done_by_each()) >= 3)
        # The worker that holds the most, which is the only copy of some of the data.
        held, names = client.has_what(), client.scheduler_info()["workers"]
        assert not running.done()
        processes[names[max(held, key=lambda worker: len(held[worker]))]["name"]].kill()
        away = running.result()
    home = walk(None, tmp_path / "home")
    assert len(client.nthreads()) == 1
    assert away.manifests[0].id == home.manifests[0].id
    assert_frame_equal(away.scores, home.scores)
    assert away.importance.equals(home.importance)
    assert away.manifests[0].trials == home.manifests[0].trials


def test_a_worker_with_other_code_is_refused(cluster, data, tmp_path, monkeypatch):
    monkeypatch.setattr(clustering, "code_fingerprint", lambda: "another")
    with pytest.raises(SteelyardError, match="another version of Steelyard"):
        train(data, tmp_path, scheduler=cluster[0])


def test_losing_every_worker_and_then_the_scheduler_is_reported(cluster, data, tmp_path, monkeypatch):
    address, client, processes = cluster
    monkeypatch.setattr(clustering, "WAIT_SECONDS", 0.3)
    with workers(address) as pool:
        assert pool.run(getattr, data, "last_month") == data.last_month
        for name in ("one", "two"):
            processes[name].kill()
        wait_until(lambda: not client.nthreads())
        with pytest.raises(SteelyardError, match="run the command again"):
            pool.run(getattr, data, "last_month")
    with pytest.raises(SteelyardError, match="has no workers"):
        train(data, tmp_path, scheduler=address)
    client.close()
    processes["scheduler"].kill()
    processes["scheduler"].wait()
    with pytest.raises(SteelyardError, match="Cannot reach a Dask scheduler"):
        train(data, tmp_path, scheduler=address)
