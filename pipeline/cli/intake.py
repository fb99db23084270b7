"""Commands that bring data in."""

from pathlib import Path
from typing import Annotated

import typer

from ... import pipeline
from .common import WorkspaceOption, show_table

commands = typer.Typer()
_SOURCES = "tables, sec, yahoo, stooq, sharadar, compustat, crsp, or a .toml mapping file."


@commands.command()
def ingest(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Files or folders.")],
    source: Annotated[str, typer.Option(metavar="NAME", help=_SOURCES)] = "tables",
    workspace: WorkspaceOption = None,
) -> None:
    """Read files into the workspace."""
    show_table(pipeline.ingest(paths, source, workspace))
