"""Options and printing that the commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich import box
from rich.console import Console
from rich.table import Table

from ...core.tables import SIMULATED_NOTICE

if TYPE_CHECKING:
    import pandas as pd

_console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)


def _given_before_or_after(context: typer.Context, value: Path | None) -> Path | None:
    return (
        value
        or (context.parent.params.get("workspace") if context.parent else None)
        or context.find_root().params.get("workspace")
    )


WorkspaceOption = Annotated[
    Path | None,
    typer.Option(
        callback=_given_before_or_after,
        metavar="DIR",
        help="The workspace. Default: $STEELYARD_WORKSPACE, else ./workspace.",
    ),
]
OutOption = Annotated[Path | None, typer.Option(metavar="FILE", help="Write a .csv or .parquet file.")]
SchedulerOption = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run the fits on the workers of this Dask scheduler.")
]
TrialsOption = Annotated[
    int | None, typer.Option(min=0, metavar="N", help="Optuna trials; 0 takes the default hyperparameters.")
]


def show_if_simulated(simulated: bool) -> None:
    if simulated:
        show(SIMULATED_NOTICE)


def show(message: str) -> None:
    """Print a result on standard output."""
    _console.print(_printable(message))


def show_table(frame: "pd.DataFrame") -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name in frame:
        table.add_column(name, justify="right" if frame[name].dtype.kind in "iuf" else "left", no_wrap=True)
    for row in frame.astype(object).where(frame.notna(), "").itertuples(index=False):
        table.add_row(*map(_cell, row))
    Console(markup=False, highlight=False, emoji=False, width=500).print(table)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.4f}" if abs(value) < 1000 else f"{value:,.0f}"
    return f"{value:,}" if type(value) is int else _printable(str(value)).replace("\n", " ")


def _printable(text: str) -> str:
    """Users' text without the control characters that a terminal would obey."""
    return "".join(char if char.isprintable() or char == "\n" else " " for char in text)
