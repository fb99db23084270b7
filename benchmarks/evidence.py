"""The evidence on which the default model was chosen, in runs that can be repeated.

python -m benchmarks.evidence [signal] [no_signal] [errors] [shuffled] [FOLDER OF REAL TABLES]
"""

import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from statistics import fmean

import polars as pl

from steelyard import pipeline
from steelyard.core.months import month_number, parse_month
from steelyard.core.settings import ModelSettings, Settings
from steelyard.core.workspace import Workspace
from steelyard.feature_repo.catalogue import MEASURED
from steelyard.feature_repo.views import build_features
from steelyard.ingest.simulation import simulate_market
from steelyard.ingest.simulation.world import LAST_MONTH
from steelyard.panel.build import build_panel
from steelyard.pipeline.modelling import current_release
from steelyard.training.backtest.baselines import learned_score
from steelyard.training.backtest.names import LEARNED, MAIN
from steelyard.training.backtest.served import served_scores
from steelyard.training.backtest.statistics import agreement
from steelyard.training.backtest.uncertainty import estimate
from steelyard.training.dataset import Dataset, load_dataset
from steelyard.training.metrics import monthly_ic
from steelyard.training.model import train_model
from steelyard.training.workers import workers

SETTINGS = ModelSettings()
FITTED_AT = parse_month("2016-01")  # on the simulator, one model scores the eight years that follow
LAST_VALIDATION_MONTH = "2015-01"  # of the real panel: nothing later is read

Figures = dict[str, float | None]


def signal(companies: int = 2500, months: int = 336, seed: int = 0) -> Figures:
    """The share of the best possible rank IC, and the lead over the learned baselines."""
    market = simulate_market(companies, months, seed)
    with published(market.tables) as (workspace, data):
        rows = tested(workspace, data, LEARNED)
    best = market.best_scores.with_columns(month_number(pl.col("month")).alias("month"))
    rows = rows.join(best, on=["company_id", "month"])
    ics = {model: monthly_ic(rows, model)["rank_ic"] for model in ("best_score", MAIN, *LEARNED)}
    figures: Figures = {f"rank IC, {model}": ic.mean() for model, ic in ics.items()}
    figures["share of the best"] = ics[MAIN].mean() / ics["best_score"].mean()
    for model in LEARNED:
        figures |= _estimated(f"lead over {model}", ics[MAIN] - ics[model])
    return figures


def no_signal(companies: int = 1000, months: int = 240, markets: int = 24) -> Figures:
    """Several markets, since any one of them strays beyond two standard errors now and then."""
    figures: Figures = {}
    for seed in range(markets):
        with published(simulate_market(companies, months, seed, signal=False).tables) as (workspace, data):
            ics = monthly_ic(tested(workspace, data), MAIN)["rank_ic"]
        figures |= _estimated(f"rank IC, market {seed}", ics)
    return figures


def errors(companies: int = 1000, months: int = 240, markets: int = 100) -> Figures:
    """Whether the standard errors are the right size: each feature as a score, where none has a signal."""
    found = []
    for seed in range(markets):
        tables = simulate_market(companies, months, seed, signal=False).tables
        panel = build_panel(tables, Settings(), LAST_MONTH)
        outcomes = panel.rows.filter("in_universe")["forward_return"]
        rows = build_features(tables, panel, Settings())[1].with_columns(outcomes)
        rows = rows.filter(pl.col("month") >= FITTED_AT).drop_nulls()
        found += [
            estimate(monthly_ic(rows, one.name)["rank_ic"], SETTINGS.horizon_months) for one in MEASURED
        ]
    return {
        "95% intervals that leave out zero": fmean(not one.low < 0 < one.high for one in found),
        "rank ICs beyond two standard errors": fmean(abs(one.mean) > 2 * one.error for one in found),
    }


def shuffled(companies: int = 1000, months: int = 240, seed: int = 0) -> Figures:
    """A market with a signal, whose outcomes are dealt out afresh in each month."""
    with published(simulate_market(companies, months, seed).tables) as (workspace, data):
        outcome = pl.struct("forward_return", "label").shuffle(seed).over("month")
        data = replace(data, rows=data.rows.with_columns(outcome.struct.unnest()))
        return _estimated("rank IC", monthly_ic(tested(workspace, data), MAIN)["rank_ic"])


def validation_years(tables: Path) -> Figures:
    """The backtest of the years before the test years, and the last model again from another seed."""
    with published(tables, LAST_VALIDATION_MONTH) as (workspace, data):
        found = pipeline.backtest(workspace=workspace, first_year=2012, top=50).tables
        scores = [_scores(workspace, data, data.last_month, seed).rename({MAIN: "score"}) for seed in (0, 1)]
    summary = found["summary"].set_index("model")
    figures = {f"rank IC, {model}": summary["rank_ic"][model] for model in summary.index}
    figures |= {
        f"{name}, {MAIN}": summary[name][MAIN] for name in ("rank_ic_error", "log_loss", "calibration_error")
    }
    return figures | {
        "top 50 kept under another seed, 2014-01": found["seeds"]["top_kept"][0],
        f"top 50 kept under another seed, {LAST_VALIDATION_MONTH}": agreement(*scores, 50)["top_kept"][0],
    }


@contextmanager
def published(
    tables: Path | dict[str, pl.DataFrame], as_of: str | None = None
) -> Iterator[tuple[Workspace, Dataset]]:
    with tempfile.TemporaryDirectory() as folder:
        pipeline.ingest(tables, workspace=folder)
        pipeline.materialize(as_of, folder)
        workspace = Workspace(folder)
        yield workspace, load_dataset(workspace, current_release(workspace))


def _scores(workspace: Workspace, data: Dataset, month: int, seed: int = 0) -> pl.DataFrame:
    with workers() as pool:
        _, graph = train_model(
            pool, data, month, SETTINGS.model_copy(update={"seed": seed}), workspace.searches
        )
    return data.rows.filter(pl.col("month") >= month).hstack(served_scores(data, graph, month))


def tested(workspace: Workspace, data: Dataset, baselines: tuple[str, ...] = ()) -> pl.DataFrame:
    others = {model: learned_score(data, model, FITTED_AT, SETTINGS.horizon_months) for model in baselines}
    return _scores(workspace, data, FITTED_AT).with_columns(**others).drop_nulls("label")


def _estimated(name: str, monthly: pl.Series) -> Figures:
    found = estimate(monthly, SETTINGS.horizon_months)
    return {name: found.mean, f"{name}, standard error": found.error}


if __name__ == "__main__":
    simulated = {run.__name__: run for run in (signal, no_signal, errors, shuffled)}
    for wanted in sys.argv[1:] or simulated:
        results = simulated[wanted]() if wanted in simulated else validation_years(Path(wanted))
        print(f"{wanted} (SIMULATED DATA)" if wanted in simulated else "validation years")
        for label, value in results.items():
            print(f"  {label}: {value:.4f}", flush=True)
