"""The `steelyard` command. Results go to standard output, progress and errors to standard error."""

import atexit
import gc
import sys

import typer

from ...core.errors import SteelyardError
from ...core.progress import note
from . import auditing, backtesting, downloading, intake, modelling, publishing, scoring, serving, simulating
from .common import WorkspaceOption

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for module in (
    simulating,
    downloading,
    intake,
    publishing,
    modelling,
    backtesting,
    scoring,
    serving,
    auditing,
):
    app.add_typer(module.commands)


@app.callback()
def _steelyard(workspace: WorkspaceOption = None) -> None:
    """Long-term stock selection from point-in-time financial statements and prices."""


def main(arguments: list[str] | None = None) -> None:
    gc.set_threshold(100_000)  # collecting as often as usual slows the heavy imports by a third
    atexit.register(gc.freeze)  # and a last collection would only delay the exit
    try:
        app(arguments, prog_name="steelyard")
    except (SteelyardError, OSError) as error:
        note(f"Error: {error}")
        sys.exit(1)
