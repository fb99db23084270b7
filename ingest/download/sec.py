"""Company facts and submissions from EDGAR, under the SEC's rules for automated access."""

import json
import os
import re
import time
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import requests

from ...core.errors import SteelyardError
from ...core.files import write_bytes, write_text
from ...core.progress import step
from .transfer import Download, Setback, is_fresh, with_retries

MIRROR = "STEELYARD_SEC_MIRROR"  # an address that stands for both of the SEC's hosts
REQUESTS_A_SECOND = 8  # the SEC allows 10
_TIMEOUT_SECONDS = 60
_CHUNK = 2**16
_BULK = ("xbrl/companyfacts.zip", "bulkdata/submissions.zip")


def download_sec(folder: Path, contact: str, tickers: Sequence[str] | None, largest: int | None) -> Download:
    """The named companies, else the `largest` ones, else the whole market in its two bulk files."""
    with requests.Session() as session:
        edgar = _Edgar(session, contact, Download(folder))
        if tickers is None and largest is None:
            for path in _BULK:
                edgar.fetch_bulk(f"/Archives/edgar/daily-index/{path}", folder / Path(path).name)
            return edgar.done

        listed = _listed(edgar, folder / ".company_tickers.json")
        edgar.done.missing += [ticker for ticker in tickers or () if ticker not in listed]
        ciks: dict[int, str] = {}
        for ticker in filter(listed.__contains__, tickers or listed):
            ciks.setdefault(listed[ticker], ticker)
        order = list(ciks)[:largest]
        with step("Downloading from the SEC", len(order)) as advance:
            for cik in order:
                name = f"CIK{cik:010d}.json"
                if edgar.fetch("data", f"/api/xbrl/companyfacts/{name}", folder / "companyfacts" / name):
                    edgar.fetch("data", f"/submissions/{name}", folder / "submissions" / name)
                else:
                    edgar.done.missing.append(ciks[cik])
                advance()
        return edgar.done


def _listed(edgar: "_Edgar", file: Path) -> dict[str, int]:
    """Each ticker's CIK, in the SEC's order."""
    edgar.fetch("www", "/files/company_tickers.json", file)
    edgar.done.fetched.clear()
    edgar.done.kept.clear()
    try:
        return {row["ticker"]: int(row["cik_str"]) for row in json.loads(file.read_bytes()).values()}
    except (OSError, AttributeError, KeyError, TypeError, ValueError) as error:
        file.unlink(missing_ok=True)
        raise SteelyardError("The SEC's list of tickers is missing, or not in its usual layout.") from error


class _Edgar:
    def __init__(self, session: requests.Session, contact: str, done: Download) -> None:
        if not re.fullmatch(r"[ -~]*[!-~]@[\w.-]+\.\w+[ -~]*", contact, re.ASCII):
            raise SteelyardError(
                "The SEC requires a contact with every request: your name or firm and an email address, in "
                'plain letters, such as --contact "Example Fund research@example.com".'
            )
        session.headers["User-Agent"] = contact.strip()
        self._session, self._next_request, self.done = session, 0.0, done

    def fetch(self, host: str, path: str, file: Path) -> bool:
        """Save a JSON document. False if EDGAR has none."""

        def attempt() -> bytes | None:
            with self._get(host, path) as response:
                if response.status_code == 404:
                    return None
                response.raise_for_status()
                response.json()  # a page of apologies, or half a document, is a setback too
                return response.content

        if is_fresh(file):
            self.done.kept.append(file.name)
        elif (content := with_retries(attempt, path)) is None:
            return False
        else:
            write_bytes(file, content)
            self.done.fetched.append(file.name)
        return True

    def fetch_bulk(self, path: str, file: Path) -> None:
        """Save an archive. Until it is whole its bytes lie in a hidden file, from which it resumes."""
        if is_fresh(file):
            self.done.kept.append(file.name)
            return
        part, version = (file.with_name(f".{file.name}.{ending}") for ending in ("resume", "version"))
        with_retries(lambda: self._continue(path, part, version), path)
        part.replace(file)
        version.unlink()
        self.done.fetched.append(file.name)

    def _continue(self, path: str, part: Path, version: Path) -> None:
        headers = {"Accept-Encoding": "identity"}
        # The SEC rebuilds the archives nightly. If-Range gets the whole file if it has changed.
        if part.exists() and version.exists() and (known := version.read_text("utf-8")):
            headers |= {"Range": f"bytes={part.stat().st_size}-", "If-Range": known}
        with self._get("www", path, headers) as response:
            if response.status_code != 416:  # else there is nothing left to fetch
                response.raise_for_status()
                resumed = response.status_code == 206
                if not resumed:
                    part.unlink(missing_ok=True)
                    write_text(
                        version, response.headers.get("ETag") or response.headers.get("Last-Modified", "")
                    )
                chunks = -(-int(response.headers.get("Content-Length", 0)) // _CHUNK)
                with (
                    step(f"Downloading {Path(path).name}", chunks or None) as advance,
                    part.open("ab") as out,
                ):
                    for chunk in response.iter_content(_CHUNK):
                        out.write(chunk)
                        advance()
        if not zipfile.is_zipfile(part):
            part.unlink()
            version.unlink()
            raise Setback("what came is not a zip archive")

    @contextmanager
    def _get(
        self, host: str, path: str, headers: dict[str, str] | None = None
    ) -> Iterator[requests.Response]:
        time.sleep(max(0.0, self._next_request - time.monotonic()))
        self._next_request = time.monotonic() + 1 / REQUESTS_A_SECOND
        url = (os.environ.get(MIRROR) or f"https://{host}.sec.gov").rstrip("/") + path
        try:
            with self._session.get(url, headers=headers, stream=True, timeout=_TIMEOUT_SECONDS) as response:
                if response.status_code == 403:
                    raise SteelyardError(
                        "The SEC refused the request (403). It does so when the contact is not a real one, "
                        "and for ten minutes after too many requests from your network. Run again to resume."
                    )
                if response.status_code == 429 or response.status_code >= 500:
                    asked = response.headers.get("Retry-After", "")
                    raise Setback(
                        f"HTTP {response.status_code}", min(int(asked), 600) if asked.isdecimal() else 0
                    )
                yield response
        except requests.HTTPError as error:
            raise SteelyardError(f"The download failed: {error}") from error
        except requests.JSONDecodeError as error:
            raise Setback("what came is not JSON") from error
        except requests.RequestException as error:
            raise Setback(f"the connection failed ({type(error).__name__})") from error
