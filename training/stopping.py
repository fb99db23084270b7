"""Fitting until the validation loss stops falling, and refitting for that long."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from ..core.settings import ModelSettings
from .dataset import Dataset, Split
from .fitting import Fit
from .metrics import summarise
from .network import Hyperparameters, Network
from .workers import Workers

Metrics = dict[str, float | None]


@dataclass(frozen=True)
class Stopped:
    losses: list[float]  # validation log loss after each epoch
    best_metrics: Metrics

    @property
    def best_epochs(self) -> int:
        return self.losses.index(min(self.losses)) + 1


def fit_until_no_better(
    workers: Workers,
    data: Dataset,
    split: Split,
    size: Hyperparameters,
    settings: ModelSettings,
    give_up: Callable[[list[float]], bool] = lambda losses: False,
) -> Stopped:
    fit = workers.run(Fit, data, split.train_end, size, settings.seed)
    losses: list[float] = []
    while True:
        fit, metrics = workers.run(_validated_epoch, data, fit, split)
        loss = metrics["log_loss"]
        losses.append(loss if loss is not None and math.isfinite(loss) else math.inf)
        if len(losses) == 1 or losses[-1] < min(losses[:-1]):
            best = metrics
        stopped = Stopped(losses, best)
        out_of_patience = len(losses) - stopped.best_epochs >= settings.patience
        if give_up(losses) or out_of_patience or len(losses) == settings.max_epochs:
            return stopped


def fit_ensemble(
    workers: Workers,
    data: Dataset,
    train_end: int,
    size: Hyperparameters,
    epochs: int,
    settings: ModelSettings,
    after_epoch: Callable[[], None],
) -> list[Network]:
    def member(number: int) -> Network:
        fit = workers.run(Fit, data, train_end, size, settings.seed * 1000 + number)
        for _ in range(epochs):
            fit = workers.run(_epoch, data, fit)
            after_epoch()
        return fit.network

    return workers.map(member, range(settings.ensemble_size))


def _epoch(data: Dataset, fit: Fit) -> Fit:
    fit.train_epoch(data)
    return fit


def _validated_epoch(data: Dataset, fit: Fit, split: Split) -> tuple[Fit, Metrics]:
    fit.train_epoch(data)
    rows = data.rows.with_columns(probability=fit.predict(data, split.validation_end))
    in_validation = pl.col("month").is_between(split.validation_start, split.validation_end)
    return fit, summarise(rows.filter(in_validation).drop_nulls("label"))
