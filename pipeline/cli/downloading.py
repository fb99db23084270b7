"""Commands that fetch free data."""

import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ... import pipeline
from ...core.progress import note
from .common import WorkspaceOption, show

if TYPE_CHECKING:
    from ...ingest.download.transfer import Download

commands = typer.Typer()
_download = typer.Typer(no_args_is_help=True, help="Fetch free data. It has today's survivors only.")
commands.add_typer(_download, name="download")

TickersOption = Annotated[
    str | None, typer.Option(metavar="LIST", help="Such as AAPL,MSFT; or a .txt file of them.")
]
FolderOption = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Default: downloads/ in the workspace.")
]
_CONTACT = "Your name or firm and your email address, which the SEC requires"


@_download.command()
def sec(
    tickers: TickersOption = None,
    largest: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="The first N of the SEC's list.")
    ] = None,
    contact: Annotated[
        str | None, typer.Option(envvar="STEELYARD_SEC_CONTACT", metavar="TEXT", help=f"{_CONTACT}.")
    ] = None,
    to: FolderOption = None,
    workspace: WorkspaceOption = None,
) -> None:
    """Fetch filings from SEC EDGAR. Without --tickers or --largest: the whole market, about 3 GB."""
    if contact is None and sys.stdin.isatty():
        contact = typer.prompt(_CONTACT, err=True)
    _report(pipeline.download_sec(contact or "", tickers, largest, to, workspace), "sec", workspace)


@_download.command()
def yahoo(tickers: TickersOption = None, to: FolderOption = None, workspace: WorkspaceOption = None) -> None:
    """Fetch prices and the S&P 500 from Yahoo Finance. Without --tickers: the workspace's companies."""
    _report(pipeline.download_yahoo(tickers, to, workspace), "yahoo", workspace)


def _report(done: "Download", source: str, workspace: Path | None) -> None:
    if done.missing:
        note(f"No data for {len(done.missing):,} of the tickers: {', '.join(done.missing)}")
    command = ["steelyard", "ingest", str(done.folder), "--source", source]
    command += ["--workspace", str(workspace)] if workspace else []
    show(f"Fetched {len(done.fetched):,} files; {len(done.kept):,} were fresh. Next: {shlex.join(command)}")
