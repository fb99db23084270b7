"""EDGAR's documents to the companies and statements tables."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import polars as pl

from ....core.errors import SteelyardError
from ....core.progress import note
from ....core.tables import STATEMENTS, Tables
from ...read import last_filled
from ..common import files_under, snapshot
from .documents import ENDINGS, Address, Document, Entry, Listing, entries
from .statements import PERIODIC, FactBatch, statements

BATCH_FACTS = 400_000  # keeps memory flat however many files there are

# When documents disagree, the one that is last here is believed.
_FACTS, _TICKER_LIST, _SUBMISSIONS = range(3)
_DETAILS = dict.fromkeys(("ticker", "name", "exchange", "country", "sic"), pl.String)
_RECORD = {"cik": pl.Int64, "trust": pl.Int8} | _DETAILS | {"first_report": pl.Date, "as_of": pl.Date}
_FOREIGN = "Foreign"


def read(paths: Sequence[Path], stored: Tables) -> Tables:
    files = sorted(files_under(paths, ENDINGS), key=lambda file: "submissions" in file.name.lower())
    reading = _Reading()
    for file in files:
        with ExitStack() as archives:
            # The bulk submissions cover every filer, people too. Only those with facts are wanted.
            wanted = set(reading.with_facts) if "submissions" in file.name.lower() else None
            for entry in entries(file, archives):
                if not (entry.archived and wanted) or entry.cik in wanted:
                    reading.add(entry)
    reading.flush()
    if not reading.records:
        raise SteelyardError(f"Found no company facts, submissions or ticker list in {paths[0]}.")

    tables = {"companies": _companies(reading, stored["companies"])}
    if reading.statements:
        tables["statements"] = last_filled(pl.concat(reading.statements), STATEMENTS.key)
    reporting = tables["statements"]["company_id"].n_unique() if reading.statements else 0
    if empty := len(reading.with_facts) - reporting:
        note(f"{empty:,} of {len(reading.with_facts):,} filers have no periodic report in US dollars")
    return tables


class _Reading:
    def __init__(self) -> None:
        self.records: list[dict[str, Any]] = []
        self.statements: list[pl.DataFrame] = []
        self.reports: list[pl.DataFrame] = []
        self.with_facts: set[int] = set()
        self._batch = FactBatch()

    def add(self, entry: Entry) -> None:
        document = entry.decode(Document)
        cik = int(document.cik) if str(document.cik).isdecimal() else entry.cik
        if document.first_listing or "ticker" in document.fields:
            self.records += reversed(_listings(entry, document))  # a company's main class is listed first
        elif document.facts is None and not document.filings and not document.name and not document.form:
            if entry.cik is None:  # the bulk file holds empty documents
                note(f"Skipping {entry.name}: it is not one of EDGAR's documents")
        elif cik is None:
            raise SteelyardError(f"{entry.name} has no CIK. Keep EDGAR's name for it, CIK##########.json.")
        elif document.facts is not None:
            if cik in self.with_facts or len(self._batch.facts) > BATCH_FACTS:
                self.flush()
            self._batch.add(cik, document)
            self.with_facts.add(cik)
            self.records.append({"cik": cik, "trust": _FACTS, "name": document.entity_name})
        elif (record := _filer(document))["first_report"] or record["ticker"] or not entry.archived:
            self.records.append(record | {"cik": cik})

    def flush(self) -> None:
        if not self._batch.facts:
            return
        facts, self._batch = self._batch.periodic_facts(), FactBatch()
        self.statements.append(statements(facts))
        foreign = ~pl.col("form").str.starts_with("10-").any()
        self.reports.append(
            facts.group_by("cik").agg(
                trust=pl.lit(_FACTS, pl.Int8),
                country=pl.when(foreign).then(pl.lit(_FOREIGN)),
                first_report=pl.col("filed").min(),
                as_of=pl.col("filed").max(),
            )
        )


def _listings(entry: Entry, document: Document) -> list[dict[str, Any]]:
    if document.first_listing:
        listings = entry.decode(dict[str, Listing]).values()
        return [
            {"cik": row.cik_str, "trust": _TICKER_LIST, "ticker": row.ticker, "name": row.title}
            for row in listings
        ]
    return [
        {"cik": cik, "trust": _TICKER_LIST, "name": name, "ticker": ticker, "exchange": exchange}
        for cik, name, ticker, exchange in document.data
    ]


def _filer(document: Document) -> dict[str, Any]:
    page = document.filings.recent if document.filings else document
    reports = [day for form, day in zip(page.form or (), page.filing_date, strict=False) if form in PERIODIC]
    return {
        "trust": _SUBMISSIONS,
        "ticker": next(iter(document.tickers), None),
        "name": document.name,
        "exchange": next(iter(document.exchanges), None),
        "country": _country(document.addresses.get("business"))
        or _country(document.addresses.get("mailing")),
        "sic": str(document.sic or ""),
        "first_report": min(reports, default=None),
        "as_of": max(page.filing_date, default=None),
    }


def _country(address: Address | None) -> str | None:
    """EDGAR's codes for US states are two letters. Those for other places hold a digit."""
    if address is None:
        return None
    if not (code := address.state_or_country):
        return address.country
    return "US" if code.isalpha() or code == "X1" else address.state_or_country_description or _FOREIGN


def _companies(reading: _Reading, stored: pl.DataFrame) -> pl.DataFrame:
    records = pl.concat([pl.DataFrame(reading.records, _RECORD), *reading.reports], how="diagonal")
    records = records.with_columns(
        pl.col(*_DETAILS).replace("", None),
        company_id=pl.col("cik").cast(pl.String).str.zfill(10),
    ).with_columns(pl.col("sic").cast(pl.Int32, strict=False).replace(0, None))
    if "first_report" in stored:
        known = stored.join(records, on="company_id", how="semi").select("company_id", "first_report")
        records = pl.concat([records, known], how="diagonal")
    companies = (
        records.sort("trust", maintain_order=True)
        .group_by("company_id")
        .agg(pl.col(*_DETAILS).last(ignore_nulls=True), pl.col("first_report").min())
    )
    return snapshot(companies, stored, records.select(pl.col("as_of").max()).item())
