"""Daily prices with their splits and dividends, and the S&P 500, from Yahoo Finance through yfinance."""

from collections.abc import Sequence
from datetime import datetime
from functools import partial
from pathlib import Path
from zoneinfo import ZoneInfo

import pandas as pd
import yfinance
from yfinance.exceptions import YFRateLimitError, YFTickerMissingError

from ...core.errors import SteelyardError
from ...core.files import write_text
from ...core.progress import step
from .transfer import Download, Setback, is_fresh, with_retries

SP500 = "^GSPC"
RATE_LIMIT_WAIT_SECONDS = 60
_FAILURES_IN_A_ROW = 3
_COLUMNS = ["Close", "Adj Close", "Dividends", "Stock Splits"]


def download_yahoo(folder: Path, tickers: Sequence[str]) -> Download:
    """A file for each ticker, with its whole history: a split or a dividend changes every earlier close."""
    done, in_a_row = Download(folder), 0
    failures: list[SteelyardError] = []
    hidden = yfinance.config.debug.hide_exceptions
    yfinance.config.debug.hide_exceptions = False  # else a failure looks like a ticker without prices
    try:
        with step("Downloading from Yahoo Finance", len(tickers) + 1) as advance:
            for ticker in (SP500, *tickers):
                try:
                    _fetch(ticker, done)
                    in_a_row = 0
                except SteelyardError as error:  # one ticker that always fails must not hold up the rest
                    failures.append(error)
                    if ticker == SP500 or (in_a_row := in_a_row + 1) == _FAILURES_IN_A_ROW:
                        raise
                advance()
    finally:
        yfinance.config.debug.hide_exceptions = hidden
    if failures:
        raise SteelyardError(f"{len(failures):,} of {len(tickers):,} tickers failed. {failures[0]}")
    return done


def _fetch(ticker: str, done: Download) -> None:
    file = done.folder / f"prices_{ticker.lstrip('^')}.csv"  # Windows reserves bare names such as CON
    if is_fresh(file):
        done.kept.append(file.name)
    elif (history := with_retries(partial(_history, ticker), f"the prices of {ticker}")).empty:
        done.missing.append(ticker)
    else:
        write_text(file, history.to_csv(index=False, lineterminator="\n"))
        done.fetched.append(file.name)


def _history(ticker: str) -> pd.DataFrame:
    try:
        history = yfinance.Ticker(ticker).history(
            period="max", interval="1d", auto_adjust=False, actions=True
        )
    except YFTickerMissingError as error:
        # The index always has prices, so its absence means that the service is at fault.
        if ticker == SP500:
            raise Setback("Yahoo Finance does not answer") from error
        return pd.DataFrame()
    except YFRateLimitError as error:
        raise Setback("Yahoo Finance is limiting requests", RATE_LIMIT_WAIT_SECONDS) from error
    except Exception as error:  # it lets its HTTP client's and its parser's errors through
        if ticker != SP500 and getattr(getattr(error, "response", None), "status_code", None) == 404:
            return pd.DataFrame()
        raise Setback(f"{type(error).__name__}: {error}") from error
    if history.empty:
        return history
    if absent := [name for name in _COLUMNS if name not in history]:
        raise SteelyardError(f"yfinance gave no {absent[0]} column for {ticker}. Upgrade yfinance.")

    rows = history[_COLUMNS].copy()
    rows.insert(0, "Ticker", ticker)
    rows.insert(0, "Date", history.index.strftime("%Y-%m-%d"))
    # Today's row is not a close yet, but a split in it has already adjusted the others.
    today = rows["Date"] >= f"{datetime.now(ZoneInfo('America/New_York')):%Y-%m-%d}"
    rows.loc[today, ["Close", "Adj Close"]] = float("nan")
    return rows
