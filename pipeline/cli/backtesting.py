"""The walk-forward test's command."""

from typing import Annotated

import typer

from ... import pipeline
from ..backtesting import COST_BPS, MOST_COST_BPS
from .common import (
    OutOption,
    SchedulerOption,
    TrialsOption,
    WorkspaceOption,
    show,
    show_if_simulated,
    show_table,
)

commands = typer.Typer()

FirstYear = Annotated[
    int | None,
    typer.Option(
        metavar="YYYY", help="The first year to test. Default: the first after four years of labels."
    ),
]
Top = Annotated[
    int | None,
    typer.Option(
        min=1, metavar="N", help="Companies in the portfolio. Default: 50, or a fifth of a small universe."
    ),
]
Cost = Annotated[
    float, typer.Option(min=0, max=MOST_COST_BPS, metavar="BPS", help="The cost of each purchase and sale.")
]


@commands.command()
def backtest(
    trials: TrialsOption = None,
    out: OutOption = None,
    first_year: FirstYear = None,
    top: Top = None,
    cost_bps: Cost = COST_BPS,
    scheduler: SchedulerOption = None,
    workspace: WorkspaceOption = None,
) -> None:
    """Test the model walk-forward beside its baselines, and write the report. It resumes if interrupted."""
    found = pipeline.backtest(
        trials, out, workspace, first_year=first_year, top=top, cost_bps=cost_bps, scheduler=scheduler
    )
    show_if_simulated(found.simulated)
    show("\n  ".join([found.headline, *found.findings]) + "\n")
    columns = ["model", "rank_ic", "rank_ic_error", "hit_rate", "auc", "log_loss", "decile_spread"]
    show_table(found.tables["summary"][columns])
    show(f"\nReport: {found.report}")
