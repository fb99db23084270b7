"""Commands that score, and say what is published."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ... import pipeline
from ...core.errors import SteelyardError
from ...serving.changes import TOP
from ..overview import Status
from .common import OutOption, WorkspaceOption, show, show_if_simulated, show_table
from .publishing import show_published

if TYPE_CHECKING:
    import pandas as pd

commands = typer.Typer()


@commands.command()
def score(out: OutOption = None, workspace: WorkspaceOption = None) -> None:
    """Score the published month and print the top of the ranking."""
    ranking = pipeline.score(out, workspace)
    show_if_simulated(ranking.attrs["simulated"])
    show_ranking(ranking, out)


@commands.command()
def monthly(
    paths: Annotated[
        list[Path] | None, typer.Argument(metavar="[PATH]...", help="New files or folders.")
    ] = None,
    source: Annotated[str, typer.Option(metavar="NAME", help="Whose files these are.")] = "tables",
    workspace: WorkspaceOption = None,
) -> None:
    """Ingest, validate, publish and score. Safe to repeat."""
    run = pipeline.monthly(paths, source, workspace)
    show_published(run.published)
    if run.caught_up:
        show(f"Also scored the skipped months: {', '.join(run.caught_up)}.")
    show_ranking(run.ranking)
    titles = (f"Entries to the top {TOP}", f"Exits from the top {TOP}", "Biggest movers")
    for title, rows in zip(titles, run.changes or (), strict=False):
        show(f"\n{title} since {run.previous_month}:{'' if rows.height else ' none.'}")
        if rows.height:
            show_table(rows.to_pandas().astype({"previous_rank": "Int64", "rank": "Int64"}))
    show("")
    _show_ages(run.status)
    _refuse_if_damaged(run.status)


@commands.command()
def status(workspace: WorkspaceOption = None) -> None:
    """What is published, whether it is whole, and how past rankings turned out."""
    found = pipeline.status(workspace)
    show_if_simulated(found.simulated)
    show(f"Workspace: {found.workspace}")
    show(f"Tables: {', '.join(found.tables) or 'none. Next: steelyard ingest PATH, or steelyard demo'}")
    members = "" if found.companies is None else f", {found.companies:,} companies"
    show(
        f"Release: {found.release}{members}"
        if found.release
        else "Release: none. Next: steelyard materialize"
    )
    show(f"Model: {found.model or 'none. Next: steelyard train'}")
    if found.model:
        current = "up to date" if found.scored else "not up to date. Next: steelyard score"
        show(f"Scores: {current}\nRankings on record: {found.rankings}")
    _show_ages(found)
    if found.grades is not None:
        show("\nHow each month's first ranking turned out. These are published rankings, not the backtest.")
        show_table(found.grades)
    _refuse_if_damaged(found)


def show_ranking(ranking: "pd.DataFrame", out: Path | None = None) -> None:
    about = ranking.attrs
    show(f"\nTop of {len(ranking):,} companies in {ranking['month'][0]}, by model {about['model']}:")
    show_table(
        ranking.head(TOP)[["rank", "company_id", "ticker", "name", "probability", "expected_excess_return"]]
    )
    show(f"All scores: {out or about['file']}")


def _show_ages(found: Status) -> None:
    if found.data_age is not None:
        behind = (
            f"{_months(found.data_age)} behind the calendar"
            if found.data_age > 0
            else "the latest complete month"
        )
        show(f"Data's age: it ends in {found.month}, {behind}.")
    if found.model_age is not None and found.model_age >= 0:
        advice = " Consider `steelyard train`." if found.model_age >= 12 else ""
        show(f"Model's age: {_months(found.model_age)} of data since it was trained.{advice}")


def _months(count: int) -> str:
    return f"{count} month{'' if count == 1 else 's'}"


def _refuse_if_damaged(found: Status) -> None:
    if found.problems:
        raise SteelyardError("\n".join(found.problems))
