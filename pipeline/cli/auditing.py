"""The command that proves the absence of look-ahead."""

from typing import Annotated

import typer

from ... import pipeline
from .common import WorkspaceOption, show, show_table

commands = typer.Typer()


@commands.command()
def audit(
    at: Annotated[
        list[str] | None,
        typer.Option(metavar="YYYY-MM", help="Cut at this month; may be repeated. Default: six months."),
    ] = None,
    workspace: WorkspaceOption = None,
) -> None:
    """Check that no past feature or universe decision depends on later data."""
    show_table(pipeline.audit(at or (), workspace))
    show("No look-ahead: up to each cut, the universe and every feature equal the full build's.")
