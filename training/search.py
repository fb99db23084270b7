"""Optuna's search for hyperparameters.

Trials run in rounds, and a trial learns only from earlier rounds. The result therefore depends neither
on how many workers there are nor on whether the search was interrupted. Nor does it depend on the
`seed` setting, so models from several seeds share one search.
"""

from collections.abc import Callable
from dataclasses import asdict
from functools import cache
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, FloatDistribution, IntDistribution
from optuna.trial import TrialState
from pydantic import BaseModel

from ..core.files import fingerprint, read_record, write_record
from ..core.settings import ModelSettings
from .dataset import Dataset, Split
from .fitting import Fit
from .network import Hyperparameters, Scaling
from .stopping import LEAST_EPOCHS, best_epoch, fit_until_no_better
from .workers import Workers

ROUND = 4
FINALISTS = 4  # the ensemble draws on this many trials, since the very best is partly the luckiest
SEARCH_ROWS = 400_000  # a larger market is searched on a sample of its companies
SPACE: dict[str, BaseDistribution] = {
    "hidden_size": IntDistribution(16, 64, step=16),
    "layers": IntDistribution(1, 2),
    "dropout": FloatDistribution(0, 0.3),
    "learning_rate": FloatDistribution(5e-4, 2e-3, log=True),
    "weight_decay": FloatDistribution(1e-2, 1, log=True),
    "input_penalty": FloatDistribution(1e-4, 8e-4, log=True),
}


class Trial(BaseModel):
    parameters: dict[str, Any]
    rank_ics: list[float]  # on the validation months, after each epoch
    pruned: bool

    @property
    def rank_ic(self) -> float:
        return self.rank_ics[best_epoch(self.rank_ics) - 1]


class Search(BaseModel):
    trials: list[Trial] = []

    def finalists(self, most: int) -> list[Hyperparameters]:
        """`most` or `FINALISTS` sizes: by turns the best unpruned trials, from the better half of all."""
        finished = sorted((trial for trial in self.trials if not trial.pruned), key=lambda t: -t.rank_ic)
        best = [Hyperparameters(**trial.parameters) for trial in finished[: -(-len(self.trials) // 2)]]
        return list(islice(cycle(best or [Hyperparameters()]), min(most, FINALISTS)))


def search(
    workers: Workers,
    data: Dataset,
    split: Split,
    settings: ModelSettings,
    folder: Path,
    after_trial: Callable[[], None],
) -> Search:
    """Run `settings.trials` trials, going on from those saved in `folder`. The first is the default."""
    depends_on = settings.model_dump_json(exclude={"trials", "ensemble_size", "by_sector", "seed"})
    saved = folder / f"{fingerprint(data.fingerprint(), depends_on, code_fingerprint())}.json"
    found = read_record(saved, Search, "Delete it to search afresh.") if saved.exists() else Search()
    found.trials = found.trials[: settings.trials]
    for _ in found.trials:
        after_trial()
    if len(found.trials) == settings.trials:
        return found
    sample = data.sample(SEARCH_ROWS)
    scaling = Scaling.of(sample.through(split.train_end))

    def run(trial: optuna.Trial) -> Trial:
        def give_up(rank_ics: list[float]) -> bool:
            trial.report(rank_ics[-1], len(rank_ics))
            return trial.should_prune()

        fit = Fit(scaling, Hyperparameters(**trial.params), seed=0)
        rank_ics = fit_until_no_better(workers, sample, split, fit, settings, give_up).rank_ics
        after_trial()
        return Trial(parameters=trial.params, rank_ics=rank_ics, pruned=trial.should_prune())

    while len(found.trials) < settings.trials:
        done = len(found.trials) % ROUND  # of a round that an earlier, shorter search began
        study = _study(found.trials[: len(found.trials) - done])
        asked = [study.ask(SPACE) for _ in range(ROUND)]
        found.trials += workers.map(run, asked[done:][: settings.trials - len(found.trials)])
        write_record(saved, found)
    return found


@cache
def code_fingerprint() -> str:
    """Of the training code, so that nothing saved by another version is taken up."""
    return fingerprint(*(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py"))))


def _study(trials: list[Trial]) -> optuna.Study:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(
        direction="maximize",
        sampler=optuna.samplers.TPESampler(seed=len(trials), n_startup_trials=ROUND),
        pruner=optuna.pruners.MedianPruner(n_startup_trials=ROUND, n_warmup_steps=LEAST_EPOCHS),
    )
    study.add_trials(
        optuna.trial.create_trial(
            params=trial.parameters,
            distributions=SPACE,
            value=trial.rank_ic,
            intermediate_values=dict(enumerate(trial.rank_ics, 1)),
            state=TrialState.PRUNED if trial.pruned else TrialState.COMPLETE,
        )
        for trial in trials
    )
    if not trials:
        study.enqueue_trial(asdict(Hyperparameters()))
    return study
