"""Fitting until the validation months stop improving, and fitting for a set time."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass

import polars as pl

from ..core.settings import ModelSettings
from .dataset import Dataset, Split
from .ensemble import Ensemble, outputs_in
from .fitting import Fit
from .metrics import monthly_ic
from .network import Network
from .workers import Workers

LEAST_EPOCHS = 4  # before these, a good validation figure is luck


@dataclass(frozen=True)
class Stopped:
    rank_ics: list[float]  # on the validation months, after each epoch
    network: Network  # as it was after the best epoch

    @property
    def epochs(self) -> int:
        return best_epoch(self.rank_ics)


def fit_until_no_better(
    workers: Workers,
    data: Dataset,
    split: Split,
    fit: Fit,
    settings: ModelSettings,
    give_up: Callable[[list[float]], bool] = lambda rank_ics: False,
) -> Stopped:
    rank_ics: list[float] = []
    while True:
        fit, rank_ic = workers.run(_validated_epoch, data, fit, split)
        rank_ics.append(rank_ic)
        if (since_best := len(rank_ics) - best_epoch(rank_ics)) == 0:
            best = deepcopy(fit.network)
        if give_up(rank_ics) or since_best >= settings.patience or len(rank_ics) == settings.max_epochs:
            return Stopped(rank_ics, best)


def best_epoch(rank_ics: list[float]) -> int:
    return max(range(min(LEAST_EPOCHS, len(rank_ics)), len(rank_ics) + 1), key=lambda n: rank_ics[n - 1])


def fit_for(workers: Workers, data: Dataset, fit: Fit, epochs: int) -> Network:
    for _ in range(epochs):
        fit = workers.run(_epoch, data, fit)
    return fit.network


def _epoch(data: Dataset, fit: Fit) -> Fit:
    fit.train_epoch(data)
    return fit


def _validated_epoch(data: Dataset, fit: Fit, split: Split) -> tuple[Fit, float]:
    fit.train_epoch(data.through(split.train_end))
    rows = outputs_in(data, Ensemble(fit.scaling, [fit.network]), split.validation)
    return fit, monthly_ic(rows, "rank_output").select(pl.col("rank_ic").mean()).item() or 0.0
