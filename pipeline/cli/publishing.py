"""Commands that build, check and export features."""

from pathlib import Path
from typing import Annotated

import typer

from ... import pipeline
from ...core.errors import SteelyardError
from ...core.months import format_month, parse_month
from ..publishing import Published, refusal
from .common import WorkspaceOption, show, show_if_simulated

commands = typer.Typer()
export = typer.Typer(no_args_is_help=True, help="Write the panel or the features to a file.")
commands.add_typer(export, name="export")


def _month(text: str | None) -> str | None:
    try:
        return text and format_month(parse_month(text))
    except SteelyardError as error:
        raise typer.BadParameter(str(error)) from error


AsOfOption = Annotated[
    str | None, typer.Option(metavar="YYYY-MM", callback=_month, help="Default: the last complete month.")
]
RequiredOut = Annotated[Path, typer.Option(metavar="FILE", help="A .csv or .parquet file.")]


@commands.command()
def materialize(as_of: AsOfOption = None, workspace: WorkspaceOption = None) -> None:
    """Build features, validate them, and publish them offline and online."""
    show_published(pipeline.materialize(as_of, workspace))


@commands.command()
def validate(as_of: AsOfOption = None, workspace: WorkspaceOption = None) -> None:
    """Run the suites and write the validation report, without publishing."""
    verdict = pipeline.validate(as_of, workspace)
    if not verdict.passed:
        raise SteelyardError(refusal(verdict))
    show(f"Validation passed. {verdict.changes}\nReport: {verdict.report}")


@export.command()
def panel(out: RequiredOut, workspace: WorkspaceOption = None) -> None:
    """Every priced company-month as it was known then, with its label."""
    show(f"Wrote {len(pipeline.export_panel(out, workspace)):,} rows to {out}.")


@export.command()
def features(out: RequiredOut, workspace: WorkspaceOption = None) -> None:
    """The published features."""
    show(f"Wrote {len(pipeline.export_features(out, workspace)):,} rows to {out}.")


def show_published(published: Published) -> None:
    show_if_simulated(published.simulated)
    show(f"Published {published.month}: {published.companies:,} companies, {published.rows:,} rows in all.")
    show(f"{published.changes}\nValidation report: {published.report}")
