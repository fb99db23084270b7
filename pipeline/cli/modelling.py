"""Commands that train models and choose among them."""

from typing import Annotated

import typer

from ... import pipeline
from ...core.workspace import Workspace
from .common import SchedulerOption, TrialsOption, WorkspaceOption, show, show_if_simulated, show_table

commands = typer.Typer()
models = typer.Typer(help="List, compare, promote and roll back models.")
commands.add_typer(models, name="models")

ModelArgument = Annotated[str, typer.Argument(metavar="ID", help="As `steelyard models` lists it.")]


@commands.command()
def train(
    trials: TrialsOption = None, scheduler: SchedulerOption = None, workspace: WorkspaceOption = None
) -> None:
    """Tune, fit, export and register a model. Only the first one goes into service unasked."""
    manifest = pipeline.train(trials, workspace, scheduler)
    figures = (
        f"{name.replace('_', ' ')} {value:.4f}"
        for name, value in manifest.metrics.items()
        if value is not None
    )
    show_if_simulated(manifest.simulated)
    show(f"Registered model {manifest.id}.")
    months = "{validation_start} to {validation_end}".format(**manifest.split)
    show(f"Validation months {months}: {', '.join(figures)}.")
    show("These months chose the model, so its figures there are optimistic.")
    if (serving := Workspace(workspace).state.model) == manifest.id:
        show("It is in service. Next: steelyard score")
    else:
        show(f"Model {serving} stays in service. To replace it: steelyard models promote {manifest.id}")


@models.callback(invoke_without_command=True)
def _models(context: typer.Context, workspace: WorkspaceOption = None) -> None:
    if context.invoked_subcommand is None:
        list_models(workspace)


@models.command("list")
def list_models(workspace: WorkspaceOption = None) -> None:
    """The registered models."""
    if (table := pipeline.models(workspace)).empty:
        show("There is no model yet. Run `steelyard train`.")
    else:
        show_if_simulated(table.pop("simulated").any())
        show_table(table.assign(serving=table["serving"].map({True: "yes", False: ""})))


@models.command()
def compare(model: ModelArgument, workspace: WorkspaceOption = None) -> None:
    """Compare a candidate with the serving model, on months that neither was trained on."""
    found = pipeline.compare(model, workspace)
    show_if_simulated(found.simulated)
    if months := found.unseen_months:
        show(f"Months whose outcome neither model has seen: {months[0]} to {months[-1]}.")
        show_table(found.results)
        show("Neighbouring months share most of their outcome, so a year of them is about one observation.")
    else:
        show(
            "There are no months with an outcome that neither model has seen, so neither can be shown better."
        )
    show(f"In {found.month} they share {found.shared_top[0]} of their top {found.shared_top[1]}.")
    if found.rank_correlation is not None:
        show(f"Their ranks have a correlation of {found.rank_correlation:.2f}.")


@models.command()
def promote(model: ModelArgument, workspace: WorkspaceOption = None) -> None:
    """Put a model into service."""
    pipeline.promote(model, workspace)
    show(f"Model {model} is in service. Next: steelyard score")


@models.command()
def rollback(workspace: WorkspaceOption = None) -> None:
    """Put the previous model back into service."""
    show(f"Model {pipeline.roll_back(workspace)} is back in service. Next: steelyard score")
