"""Commands that answer questions from the online store."""

from typing import Annotated

import typer

from ... import pipeline
from ..serving import DEFAULT_HOST, DEFAULT_PORT
from .common import WorkspaceOption, show, show_if_simulated

commands = typer.Typer()


@commands.command()
def serve(
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="N", help="0 takes any free port.")
    ] = DEFAULT_PORT,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Any but loopback needs a key in $STEELYARD_API_KEY.")
    ] = DEFAULT_HOST,
    workspace: WorkspaceOption = None,
) -> None:
    """Serve lookups and the ranking's page over HTTP, read-only."""
    pipeline.serve(port, host, workspace)


@commands.command()
def explain(
    company: Annotated[str, typer.Argument(metavar="ID", help="A company's id or ticker.")],
    top: Annotated[int, typer.Option(min=1, metavar="N", help="How many features to show.")] = 5,
    workspace: WorkspaceOption = None,
) -> None:
    """One company's score, what drove it, and the reported numbers behind that."""
    from ...serving.explanation.text import as_text

    found = pipeline.explain(company, workspace)
    show_if_simulated(found.simulated)
    show(as_text(found, top))
