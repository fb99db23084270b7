"""The walk-forward test of the published release."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from ..core.errors import SteelyardError
from ..core.files import check_table_path, write_table
from ..core.months import format_month, month_text
from ..core.progress import step
from ..core.workspace import Workspace, WorkspaceLike
from ..feature_repo.releases import Release
from ..training.backtest.names import MODELS
from .modelling import current_release, model_settings

if TYPE_CHECKING:
    import pandas as pd

COST_BPS = 20.0
MOST_COST_BPS = 1000
_FEW_ENDED = 0.005  # of the companies, a year


@dataclass(frozen=True)
class Backtest:
    simulated: bool
    headline: str
    findings: list[str]
    scores: "pd.DataFrame"  # company_id, month, forward_return, label and each model's score
    tables: dict[str, "pd.DataFrame"]  # those written as CSV beside the report
    report: Path


def backtest(
    trials: int | None = None,
    out: str | Path | None = None,
    workspace: WorkspaceLike = None,
    *,
    first_year: int | None = None,
    top: int | None = None,
    cost_bps: float = COST_BPS,
    scheduler: str | None = None,
) -> Backtest:
    """Refit the LSTM and its baselines each January, score the year, and write the report.

    It goes on from the years and trials that an earlier run finished. `top` and `cost_bps` shape the
    portfolio alone. With the address of a Dask `scheduler`, the fits run on its workers.
    """
    workspace = Workspace(workspace)
    settings = model_settings(workspace, trials)
    if out is not None:
        check_table_path(out := Path(out).expanduser())
    if (top is not None and top < 1) or not 0 <= cost_bps <= MOST_COST_BPS:
        raise SteelyardError(
            f"A portfolio needs 1 or more companies, and a cost of 0 to {MOST_COST_BPS} basis points."
        )
    with workspace.locked("backtest"):
        release, horizon = current_release(workspace), settings.horizon_months
        from ..training.backtest.portfolio import Trading, usual_top
        from ..training.backtest.report import Setup, write_report
        from ..training.backtest.statistics import tables_of
        from ..training.backtest.verdict import verdict_of
        from ..training.backtest.walk import walk_forward, years_to_test
        from ..training.dataset import load_dataset
        from ..training.workers import workers

        with workers(scheduler) as pool:
            with step("Reading features through Feast"):
                data = load_dataset(workspace, release)
            years = years_to_test(data, horizon, first_year)
            walk = walk_forward(pool, data, years, settings, workspace.backtests, workspace.searches)

        with step("Writing the report"):
            trading = Trading(top or usual_top(walk.scores), cost_bps)
            tables = tables_of(walk, horizon, trading)
            setup = Setup(
                simulated=release.record.simulated,
                release=release.record.id,
                first_month=format_month(walk.scores["month"][0]),
                last_month=format_month(walk.scores["month"][-1]),
                companies=walk.scores["company_id"].n_unique(),
                rows=walk.scores["label"].count(),
                horizon_months=horizon,
                trials=settings.trials,
                trading=trading,
                cautions=_cautions(release, walk.scores),
            )
            verdict = verdict_of(tables, trading)
            report = write_report(workspace.reports / "backtest", setup, verdict, tables)
            month = month_text(pl.col("month")).alias("month")
            scores = walk.scores.select("company_id", month, "forward_return", "label", *MODELS)
            if out is not None:
                write_table(out, scores)
    frames = {name: table.to_pandas() for name, table in tables.items()}
    return Backtest(
        setup.simulated,
        verdict.headline,
        verdict.findings + setup.cautions,
        scores.to_pandas(),
        frames,
        report,
    )


def _cautions(release: Release, scores: pl.DataFrame) -> list[str]:
    tested = release.scan("companies").filter(
        pl.col("company_id").is_in(scores["company_id"].unique().implode())
    )
    ended, companies = tested.select((pl.col("reason") == "no_price").sum(), pl.len()).collect().row(0)
    cautions = []
    if ended < _FEW_ENDED * companies * scores["month"].n_unique() / 12:
        cautions.append(
            f"Prices have ended for {ended:,} of the {companies:,} companies tested. If the data holds only "
            "survivors, every return here is too high and the rankings are flattered or distorted."
        )
    if unknown := scores["label"].null_count():
        cautions.append(
            f"{unknown:,} company-months have no usable forward return. They are scored and can be held in "
            "the portfolios, but are left out of the other figures."
        )
    return cautions
