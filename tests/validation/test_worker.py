"""The process that runs Great Expectations."""

import subprocess
import sys

import polars as pl
import psutil
import pytest

from steelyard.core.errors import SteelyardError
from steelyard.validation.checks import Check, Suite, expect
from steelyard.validation.worker import begun_in_worker, in_worker, start_worker

ROWS = pl.DataFrame({"x": [1, 1, 1, 2]})


def suite_of(*expectations):
    return [
        Suite("s", "", ROWS, ("x",), [Check(str(n), "", "", [one]) for n, one in enumerate(expectations)])
    ]


def statuses(*expectations):
    return [outcome.status for outcome in in_worker("run_suites", suite_of(*expectations))[0].outcomes]


def at_most(limit):
    return expect("column_values_to_be_between", column="x", max_value=limit)


def worker_of(parent):
    (worker,) = (child for child in parent.children() if "steelyard.validation.worker" in child.cmdline())
    return worker


def test_expectations_that_need_the_deferred_libraries_run():
    def near(weights):
        partition = {"values": [1, 2], "weights": weights}
        return expect(
            "column_kl_divergence_to_be_less_than", column="x", partition_object=partition, threshold=0.01
        )

    assert statuses(near([0.75, 0.25]), near([0.1, 0.9])) == ["passed", "failed"]


def test_an_interrupted_call_does_not_answer_the_next():
    with pytest.raises(KeyboardInterrupt), begun_in_worker("run_suites", suite_of(at_most(2))):
        raise KeyboardInterrupt
    assert statuses(at_most(1)) == ["failed"]


def test_a_worker_that_dies_is_an_error_and_is_replaced():
    start_worker()
    worker = worker_of(psutil.Process())
    worker.suspend()
    with (
        pytest.raises(SteelyardError, match="Great Expectations ended with code -9"),
        begun_in_worker("run_suites", suite_of(at_most(2))) as answer,
    ):
        worker.kill()
        answer()
    assert statuses(at_most(2)) == ["passed"]


def test_it_ends_with_a_killed_parent_which_never_imported_the_library(tmp_path):
    (tmp_path / "pandas.py").write_text("raise ImportError('a file of the user')")
    program = (
        "import sys; from steelyard.validation import gate; gate.in_worker('run_suites', []); "
        "print('great_expectations' in sys.modules, flush=True); input()"
    )
    command = [sys.executable, "-P", "-c", program]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=tmp_path) as parent:
        assert parent.stdout.readline().strip() == b"False"
        worker = worker_of(psutil.Process(parent.pid))
        parent.kill()
    for _ in range(100):
        if not psutil.wait_procs([worker], timeout=0.2)[1] or worker.status() == psutil.STATUS_ZOMBIE:
            return
    pytest.fail("The worker outlived its parent.")
