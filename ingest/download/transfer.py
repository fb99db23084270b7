"""What both downloads share: retries, resuming, and the list of tickers."""

import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from tenacity import RetryCallState, Retrying, retry_if_exception_type, stop_after_attempt

from ...core.errors import SteelyardError

ATTEMPTS = 5
FIRST_WAIT_SECONDS = 2.0  # doubles with each attempt
FRESH_HOURS = 12  # a file this young is not fetched again, so a run that stopped picks up where it was

Result = TypeVar("Result")


@dataclass
class Download:
    """What a download did: the files by name, and the tickers that the service does not have."""

    folder: Path
    fetched: list[str] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)


class Setback(Exception):
    """A failure that may pass. `wait` is how many seconds the service wants to be left alone."""

    def __init__(self, cause: object, wait: float = 0) -> None:
        super().__init__(str(cause))
        self.wait = wait


def with_retries(attempt: Callable[[], Result], what: str) -> Result:
    def wait(state: RetryCallState) -> float:
        asked = getattr(state.outcome and state.outcome.exception(), "wait", 0)
        return max(asked, FIRST_WAIT_SECONDS * 2 ** (state.attempt_number - 1))

    try:
        setbacks = retry_if_exception_type(Setback)
        return Retrying(stop=stop_after_attempt(ATTEMPTS), wait=wait, retry=setbacks, reraise=True)(attempt)
    except Setback as error:
        raise SteelyardError(
            f"Could not download {what} in {ATTEMPTS} attempts: {error}. "
            "What was fetched is kept; run the command again to resume."
        ) from error


def is_fresh(file: Path) -> bool:
    return file.is_file() and time.time() - file.stat().st_mtime < FRESH_HOURS * 3600


def ticker_list(tickers: str | Path | Sequence[str]) -> list[str]:
    """From a list, text such as "AAPL, BRK.B", or a file of such text. Spelt as Yahoo and EDGAR do."""
    text = str(tickers) if isinstance(tickers, str | Path) else ",".join(tickers)
    if isinstance(tickers, Path) or re.search(r"(?i)[/\\]|\.(txt|csv)$", text):
        try:
            text = Path(text).expanduser().read_text("utf-8-sig")
        except (OSError, UnicodeDecodeError) as error:
            raise SteelyardError(f"Cannot read the tickers in {text}: {error}") from error
    words = [word.upper().replace(".", "-") for word in re.findall(r"[^\s,;\"']+", text)]
    words = [word for word in words if word not in ("TICKER", "TICKERS", "SYMBOL")]  # a heading
    if odd := [word for word in words if not is_ticker(word)]:
        raise SteelyardError(f"{odd[0]!r} is not a ticker. Separate tickers by commas, spaces or lines.")
    if not words:
        raise SteelyardError("The list of tickers is empty.")
    return list(dict.fromkeys(words))


def is_ticker(text: str) -> bool:
    return bool(re.fullmatch(r"[A-Z0-9]{1,6}(-[A-Z]{1,3}){0,2}", text))
