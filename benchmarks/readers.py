"""The SEC reader beside edgartools, and the daily price reader beside DuckDB.

Steelyard's time is a whole `ingest`, from files to stored tables. A peer's is its parsing alone.
"""

import gzip
import json
import math
from collections.abc import Iterator
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import numpy as np
import polars as pl

from benchmarks.harness import Measure, Result, agree, has_peers, skipped, timed, timed_by_peer
from benchmarks.markets import empty, real_data
from steelyard.core.tables import Tables
from steelyard.core.workspace import Workspace
from steelyard.pipeline import ingest

_YEARS = 20


def readers(scratch: Path) -> Iterator[Result]:
    for tickers, one_file in ((50, False), (1000, False), (1000, True)):
        yield _daily_prices(tickers, one_file)
    if not (company_facts := real_data("sec/companyfacts")):
        skipped("SEC files", "STEELYARD_TEST_DATA does not name a folder of real data")
    elif has_peers("SEC files"):
        yield from (_sec_files(company_facts, copies) for copies in (1, 25))


def _sec_files(company_facts: Path, copies: int) -> Result:
    """Whole companyfacts files, each copied under new CIKs. Both sides must find the same total assets."""
    with TemporaryDirectory() as scratch:
        (folder := Path(scratch, "files")).mkdir()
        documents = [
            json.loads(gzip.decompress(file.read_bytes())) for file in sorted(company_facts.iterdir())
        ]
        for cik, document in enumerate(documents * copies, 1):
            text = json.dumps(document | {"cik": cik}, separators=(",", ":"))
            (folder / f"CIK{cik:010d}.json").write_text(text, "utf-8")
        ours, tables = _time_ingest(folder, "sec")
        columns = pl.col("company_id", "period_end", "filed").cast(pl.String), "total_assets"
        assets = set(tables["statements"].select(columns).drop_nulls().iter_rows())
        theirs = timed_by_peer("edgartools", folder)
        agree(assets or None, set(map(tuple, theirs.answer)))
        job = f"{len(documents) * copies} SEC files, {_megabytes(folder)}"
        return Result(job, ours, "edgartools", theirs, target=5 if copies > 1 else None)


def _daily_prices(tickers: int, one_file: bool) -> Result:
    """Invented prices in yfinance's layout. Both sides must find the same month-end closes."""
    with TemporaryDirectory() as scratch:
        (folder := Path(scratch, "files")).mkdir()
        histories = {f"T{number}": _history(number, _YEARS) for number in range(tickers)}
        if one_file:
            stacked = pl.concat(rows.with_columns(Ticker=pl.lit(name)) for name, rows in histories.items())
            histories = {"all": stacked}
        for name, rows in histories.items():
            rows.write_csv(folder / f"{name}.csv")
        ours, tables = _time_ingest(folder, "yahoo")

        database = duckdb.connect().execute("SET enable_progress_bar = false")
        read = "CREATE OR REPLACE TABLE prices AS FROM read_csv(?, filename = true)"
        theirs = timed(lambda: database.execute(read, [f"{folder}/*.csv"]))
        group = "Ticker" if one_file else "filename"
        month_ends = f"SELECT arg_max(Close, Date) AS close FROM prices GROUP BY {group}, last_day(Date)"
        count, total = database.execute(f"SELECT count(*), sum(close) FROM ({month_ends})").fetchall()[0]
        closes = tables["prices"].group_by("company_id", pl.col("date").dt.month_end()).last()["close"]
        agree((len(closes), math.isclose(closes.sum(), total, rel_tol=1e-9)), (count, True))
        where = "one file" if one_file else "a file each"
        job = f"Daily prices, {tickers:,} tickers, {where}, {_megabytes(folder)}"
        return Result(job, ours, "DuckDB's reading", theirs, target=1 / 3)


def _history(seed: int, years: int) -> pl.DataFrame:
    days = pl.date_range(date(2025 - years, 1, 1), date(2024, 12, 31), eager=True)
    days = days.filter(days.dt.weekday() < 6)
    random = np.random.default_rng(seed)
    close = (
        (50 * np.exp(random.normal(0, 0.01, len(days)).cumsum())).round(2).astype(np.float32).astype(float)
    )
    pays = np.arange(len(days)) % 63 == 62
    return pl.DataFrame(
        {
            "Date": days,
            "Open": close * 0.999,
            "High": close * 1.01,
            "Low": close * 0.99,
            "Close": close,
            "Adj Close": close * 0.995 ** (pays.sum() - pays.cumsum()),
            "Volume": random.integers(10**4, 10**7, len(days)),
            "Dividends": (pays * close * 0.005).round(2),
            "Stock Splits": 0.0,
        }
    )


def _time_ingest(folder: Path, source: str) -> tuple[Measure, Tables]:
    root = folder.with_name("workspace")
    return timed(lambda: ingest(folder, source, root), before=lambda: empty(root)), Workspace(
        root
    ).read_tables()


def _megabytes(folder: Path) -> str:
    return f"{sum(file.stat().st_size for file in folder.iterdir()) / 1e6:,.0f} MB"
