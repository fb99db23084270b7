"""Optuna's search for hyperparameters.

Trials run in rounds, and a trial learns only from earlier rounds. The result therefore depends neither
on how many workers there are nor on whether the search was interrupted.
"""

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, FloatDistribution, IntDistribution
from optuna.trial import TrialState
from pydantic import BaseModel

from ..core.files import read_record, write_record
from ..core.settings import ModelSettings
from .dataset import Dataset, Split
from .network import Hyperparameters
from .stopping import fit_until_no_better
from .workers import Workers

ROUND = 4
SEARCH_ROWS = 400_000  # a larger market is searched on a sample of its companies
SPACE: dict[str, BaseDistribution] = {
    "hidden_size": IntDistribution(16, 64, step=16),
    "layers": IntDistribution(1, 2),
    "dropout": FloatDistribution(0, 0.5),
    "learning_rate": FloatDistribution(5e-4, 1e-2, log=True),
    "weight_decay": FloatDistribution(1e-2, 3, log=True),
}


class Trial(BaseModel, ser_json_inf_nan="constants"):
    parameters: dict[str, Any]
    losses: list[float]  # validation log loss after each epoch
    pruned: bool


class Search(BaseModel, ser_json_inf_nan="constants"):
    trials: list[Trial] = []

    def best(self) -> Hyperparameters:
        if not self.trials:
            return Hyperparameters()
        return Hyperparameters(**min(self.trials, key=lambda trial: min(trial.losses)).parameters)


def search(
    workers: Workers,
    data: Dataset,
    split: Split,
    settings: ModelSettings,
    saved: Path,
    after_trial: Callable[[], None],
) -> Search:
    """Run `settings.trials` trials, going on from those in the file `saved`. The first is the default."""
    found = read_record(saved, Search, "Delete it to search afresh.") if saved.exists() else Search()
    found.trials = found.trials[: settings.trials]
    for _ in found.trials:
        after_trial()
    sample = data.sample(SEARCH_ROWS, settings.seed)

    def run(trial: optuna.Trial) -> Trial:
        def give_up(losses: list[float]) -> bool:
            trial.report(losses[-1], len(losses))
            return trial.should_prune()

        size = Hyperparameters(**trial.params)
        losses = fit_until_no_better(workers, sample, split, size, settings, give_up).losses
        after_trial()
        return Trial(parameters=trial.params, losses=losses, pruned=trial.should_prune())

    while remaining := settings.trials - len(found.trials):
        study = _study(found.trials, settings.seed)
        size = min(remaining, ROUND - len(found.trials) % ROUND)
        found.trials += workers.map(run, [study.ask(SPACE) for _ in range(size)])
        write_record(saved, found)
    return found


def _study(trials: list[Trial], seed: int) -> optuna.Study:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(
        sampler=optuna.samplers.TPESampler(seed=seed + len(trials), n_startup_trials=ROUND),
        pruner=optuna.pruners.MedianPruner(n_startup_trials=ROUND, n_warmup_steps=2),
    )
    study.add_trials(
        optuna.trial.create_trial(
            params=trial.parameters,
            distributions=SPACE,
            value=min(trial.losses),
            intermediate_values=dict(enumerate(trial.losses, 1)),
            state=TrialState.PRUNED if trial.pruned else TrialState.COMPLETE,
        )
        for trial in trials
    )
    if not trials:
        study.enqueue_trial(asdict(Hyperparameters()))
    return study
