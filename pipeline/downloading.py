"""Fetching free data, to be ingested."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from ..core.errors import SteelyardError
from ..core.workspace import Workspace, WorkspaceLike

if TYPE_CHECKING:
    from ..ingest.download.transfer import Download

Tickers = str | Path | Sequence[str] | None


def download_sec(
    contact: str,
    tickers: Tickers = None,
    largest: int | None = None,
    folder: Path | str | None = None,
    workspace: WorkspaceLike = None,
) -> "Download":
    """Filings of some tickers, of the `largest` companies, or else of the whole market.

    `contact` is your name or firm and your email address, which the SEC requires with every request.
    """
    from ..ingest.download import sec
    from ..ingest.download.transfer import ticker_list

    if largest is not None and (tickers is not None or largest < 1):
        raise SteelyardError("Give either tickers or a number of the largest companies, from 1 up.")
    wanted = None if tickers is None else ticker_list(tickers)
    return _with_files(sec.download_sec(_folder(folder, workspace, "sec"), contact, wanted, largest))


def download_yahoo(
    tickers: Tickers = None, folder: Path | str | None = None, workspace: WorkspaceLike = None
) -> "Download":
    """The S&P 500, and prices of some tickers or else of the workspace's listed companies."""
    from ..ingest.download import yahoo
    from ..ingest.download.transfer import ticker_list

    wanted = _listed(Workspace(workspace)) if tickers is None else ticker_list(tickers)
    done = yahoo.download_yahoo(_folder(folder, workspace, "yahoo"), wanted)
    return _with_files(done, besides=1)


def _folder(folder: Path | str | None, workspace: WorkspaceLike, source: str) -> Path:
    return Path(folder).expanduser() if folder else Workspace(workspace).root / "downloads" / source


def _with_files(done: "Download", besides: int = 0) -> "Download":
    if len(done.fetched) + len(done.kept) <= besides:
        raise SteelyardError(
            f"There is no data for any of the tickers, such as {', '.join(done.missing[:5])}."
        )
    return done


def _listed(workspace: Workspace) -> list[str]:
    from ..ingest.download.transfer import is_ticker
    from ..ingest.quotes.owners import plain_ticker
    from ..panel.classification import is_major_exchange

    tables = workspace.read_tables()
    companies = tables["companies"].unique("company_id", keep="last").drop_nulls("ticker")
    companies = companies.join(tables["statements"], on="company_id", how="semi")
    tickers = companies.filter(is_major_exchange().fill_null(True)).select(plain_ticker(pl.col("ticker")))
    if not (found := sorted(filter(is_ticker, tickers["ticker"].unique()))):
        raise SteelyardError(
            "The workspace has no listed company with statements and a ticker. Ingest some first, "
            "or name the tickers: --tickers AAPL,MSFT."
        )
    return found
