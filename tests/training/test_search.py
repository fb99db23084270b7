from dataclasses import asdict

import polars as pl
import pytest

from steelyard.training import search as searching
from steelyard.training.dataset import split_months
from steelyard.training.network import Hyperparameters
from steelyard.training.search import Search, Trial
from steelyard.training.workers import workers

from .building import HORIZON, QUICK, scrambled


@pytest.fixture
def search(data, monkeypatch):
    """Returns the trials, and how many of them had to be run."""
    runs, real = [], searching.fit_until_no_better

    def run(folder, trials, history=data, stop_after=None):
        def counted(*arguments):
            if len(runs) == stop_after:
                raise KeyboardInterrupt
            runs.append(1)
            return real(*arguments)

        runs.clear()
        monkeypatch.setattr(searching, "fit_until_no_better", counted)
        known, settings = history.known_by(history.last_month), QUICK.model_copy(update={"trials": trials})
        with workers() as pool:
            found = searching.search(
                pool, known, split_months(known, HORIZON), settings, folder, lambda: None
            )
        return found.trials, len(runs)

    return run


def test_an_interrupted_or_extended_search_keeps_its_trials_and_gives_the_same_result(search, tmp_path):
    whole, _ = search(tmp_path / "whole", 7)
    assert whole[0].parameters == asdict(Hyperparameters())
    assert len({str(trial.parameters) for trial in whole}) == 7

    with pytest.raises(KeyboardInterrupt):
        search(tmp_path / "parts", 7, stop_after=5)
    assert search(tmp_path / "parts", 6) == (whole[:6], 2)
    assert search(tmp_path / "parts", 7) == (whole, 1)


def test_trials_on_other_outcomes_are_not_taken_up(search, data, tmp_path):
    search(tmp_path, 1)
    assert search(tmp_path, 1, scrambled(data, outcomes=pl.col("company_id") == "C001"))[1] == 1


def test_the_finalists_are_the_best_trials_that_ran_to_their_end():
    results = {1: 0.1, 2: 0.4, 3: 0.9, 4: 0.3, 5: 0.2}
    found = Search(
        trials=[Trial(parameters={"layers": n}, rank_ics=[ic], pruned=n == 3) for n, ic in results.items()]
    )
    assert [size.layers for size in found.finalists(8)] == [2, 4, 5, 2]
    assert Search().finalists(2) == [Hyperparameters()] * 2


def test_a_failure_deep_in_the_jobs_is_the_one_raised_and_ends_the_rest(pool, data):
    def job(number):
        if number == 1:
            raise ValueError("the cause")
        while pool._cores > 1:
            pool.run(id, data)

    with pytest.raises(ValueError, match="the cause"):
        pool.map(lambda outer: pool.map(job, [outer]), [0, 1])
