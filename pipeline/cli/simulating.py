"""Commands that work on a simulated market."""

from pathlib import Path
from typing import Annotated

import typer

from ... import pipeline
from ...core.tables import SIMULATED_NOTICE
from .common import WorkspaceOption, show
from .scoring import show_ranking

commands = typer.Typer()


@commands.command()
def demo(workspace: WorkspaceOption = None) -> None:
    """Simulate a small market and run everything on it."""
    ranking = pipeline.demo(workspace)
    show(SIMULATED_NOTICE)
    show_ranking(ranking)
    show(f"The demo is in {ranking.attrs['workspace']}. Next: steelyard status, or ingest your own data.")


@commands.command()
def simulate(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    companies: Annotated[int, typer.Option(min=1)] = 500,
    months: Annotated[int, typer.Option(min=1)] = 240,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    signal: Annotated[bool, typer.Option(help="Plant a signal in the returns.")] = True,
    workspace: WorkspaceOption = None,
) -> None:
    """Write plain tables for a simulated market."""
    best = pipeline.simulate(folder, companies, months, seed, signal)["best_rank_ic"]
    show(SIMULATED_NOTICE)
    show(f"Wrote {companies:,} companies over {months:,} months to {folder}.")
    if best is not None:
        show(f"The best possible score has a mean rank IC of {best:.3f}.")
