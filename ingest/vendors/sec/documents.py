"""EDGAR's JSON documents, decoded one at a time and only as far as they are needed."""

import gzip
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from ....core.errors import SteelyardError
from .tags import TAGS

ENDINGS = (".json", ".json.gz", ".zip")
MAX_DOCUMENT_BYTES = 256 * 2**20  # the largest filers' documents are under a tenth of this


class Fact(msgspec.Struct, gc=False):
    end: str
    val: float | None
    filed: str
    form: str | None = None
    accn: str = ""
    start: str | None = None


class Units(msgspec.Struct, gc=False):
    """Amounts in other currencies are passed over: there is no exchange rate to turn them into dollars."""

    dollars: list[Fact] = msgspec.field(default=[], name="USD")
    shares: list[Fact] = []
    per_share: list[Fact] = msgspec.field(default=[], name="USD/shares")


class Concept(msgspec.Struct, gc=False):
    units: Units


def _taxonomy(prefix: str) -> tuple[type, list[int]]:
    """A type with a field for each wanted tag, so that the decoder skips the rest; and the tags' numbers."""
    numbers = [number for number, tag in enumerate(TAGS) if tag.rpartition(":")[0] == prefix]
    fields: list[Any] = [(TAGS[number].rpartition(":")[2], Concept | None, None) for number in numbers]
    return msgspec.defstruct("Taxonomy", fields, gc=False), numbers


_TAXONOMIES = {"gaap": _taxonomy(""), "ifrs": _taxonomy("ifrs-full"), "dei": _taxonomy("dei")}
_Facts: Any = msgspec.defstruct(
    "Facts",
    [(name, taxonomy | None, None) for name, (taxonomy, _) in _TAXONOMIES.items()],
    rename={"gaap": "us-gaap", "ifrs": "ifrs-full"},
)


class Page(msgspec.Struct, rename="camel"):
    form: list[str] | None = None
    filing_date: list[date] = []


class Filings(msgspec.Struct):
    recent: Page = msgspec.field(default_factory=Page)


class Address(msgspec.Struct, rename="camel"):
    state_or_country: str | None = None
    state_or_country_description: str | None = None
    country: str | None = None


class Listing(msgspec.Struct):
    cik_str: int
    ticker: str
    title: str | None = None


class Document(Page, rename="camel"):
    """Company facts, a filer's submissions, an overflow page of them, or a list of tickers."""

    cik: int | str | None = None
    entity_name: str | None = None
    facts: _Facts | None = None
    name: str | None = None
    sic: int | str | None = None
    tickers: list[str | None] = []
    exchanges: list[str | None] = []
    addresses: dict[str, Address | None] = {}
    filings: Filings | None = None
    first_listing: Listing | None = msgspec.field(default=None, name="0")  # company_tickers.json
    fields: list[str] = []  # company_tickers_exchange.json
    data: list[tuple[int, str | None, str | None, str | None]] = []

    def tagged_facts(self) -> Iterator[tuple[int, list[Fact]]]:
        """Each reported tag's number in `TAGS`, with its facts."""
        for name, (_, numbers) in _TAXONOMIES.items():
            if (taxonomy := getattr(self.facts, name)) is not None:
                for number, concept in zip(numbers, msgspec.structs.astuple(taxonomy), strict=True):
                    if concept is not None:
                        yield number, concept.units.dollars or concept.units.shares or concept.units.per_share


@dataclass(frozen=True)
class Entry:
    """A JSON file on disk or in an archive."""

    name: str
    open: Callable[[], Any]  # gives a stream of bytes
    archived: bool = False

    @property
    def cik(self) -> int | None:
        match = re.search(r"CIK(\d{10})[^/\\]*$", self.name, re.IGNORECASE)
        return int(match[1]) if match else None

    def decode(self, shape: Any) -> Any:
        try:
            with self.open() as stream:
                content = stream.read(MAX_DOCUMENT_BYTES + 1)
            if len(content) > MAX_DOCUMENT_BYTES:
                raise SteelyardError(f"{self.name} is too large for one of EDGAR's documents.")
            return msgspec.json.decode(content.removeprefix(b"\xef\xbb\xbf"), type=shape, strict=False)
        except msgspec.ValidationError as error:
            raise SteelyardError(f"{self.name} is not in one of EDGAR's layouts: {error}") from error
        except (
            msgspec.DecodeError,
            UnicodeError,
            OSError,
            EOFError,
            zlib.error,
            zipfile.BadZipFile,
        ) as error:
            raise SteelyardError(f"{self.name} cannot be read ({error}). Download it again.") from error


def entries(file: Path, open_archives: ExitStack) -> list[Entry]:
    if file.suffix.lower() != ".zip":
        opener = gzip.GzipFile if file.suffix.lower() == ".gz" else open
        return [Entry(str(file), partial(opener, file, "rb"))]
    try:
        archive = open_archives.enter_context(zipfile.ZipFile(file))
    except zipfile.BadZipFile as error:
        raise SteelyardError(f"{file} cannot be read ({error}). Download it again.") from error
    return [
        Entry(f"{file}/{name}", partial(archive.open, name), archived=True)
        for name in archive.namelist()
        if name.lower().endswith(".json") and not name.rpartition("/")[2].startswith(".")
    ]
