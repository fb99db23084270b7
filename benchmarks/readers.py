"""The SEC reader beside edgartools, and the daily price reader beside DuckDB.

    python -m venv .venv-peers && .venv-peers/bin/pip install edgartools
    STEELYARD_TEST_DATA=path/to/data python -m benchmarks.readers

Steelyard's time is a whole `ingest`, from files to stored tables. A peer's is its parsing alone.
Imports are left out on both sides, and each time is the best of three.
"""

import gzip
import json
import math
import os
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import numpy as np
import polars as pl

from steelyard.core.workspace import Workspace
from steelyard.pipeline import ingest

PEER_PYTHON = Path(__file__).parent.parent / ".venv-peers" / "bin" / "python"
REPEATS = 3

_EDGARTOOLS = f"""
import json, pathlib, sys, time
import orjson
from edgar.entity.parser import EntityFactsParser

def parse(file):
    return EntityFactsParser.parse_company_facts(orjson.loads(file.read_bytes()))

files, times = sorted(pathlib.Path(sys.argv[1]).iterdir()), []
for _ in range({REPEATS}):
    started = time.perf_counter()
    for file in files:
        parse(file)
    times.append(time.perf_counter() - started)
assets = [
    (f"{{company.cik:010d}}", str(fact.period_end), str(fact.filing_date), fact.numeric_value)
    for company in map(parse, files)
    for fact in company
    if fact.concept in ("us-gaap:Assets", "ifrs-full:Assets")
    and fact.form_type[:4] in ("10-K", "10-Q", "20-F")
]
print(json.dumps([min(times), assets]))
"""


@dataclass(frozen=True)
class Comparison:
    job: str
    peer: str
    seconds: float
    peer_seconds: float
    target: float  # the least speed, as a multiple of the peer's

    def __str__(self) -> str:
        speed = self.peer_seconds / self.seconds
        return (
            f"{self.job}: Steelyard {self.seconds:.2f} s, {self.peer} {self.peer_seconds:.2f} s; "
            f"{speed:.2f} times its speed (target {self.target:.2f})"
        )


def sec_files(company_facts: Path, copies: int = 25) -> Comparison:
    """Whole companyfacts files, each copied under new CIKs. Both sides must find the same total assets."""
    with TemporaryDirectory() as scratch:
        (folder := Path(scratch, "files")).mkdir()
        documents = [
            json.loads(gzip.decompress(file.read_bytes())) for file in sorted(company_facts.iterdir())
        ]
        for cik, document in enumerate(documents * copies, 1):
            text = json.dumps(document | {"cik": cik}, separators=(",", ":"))
            (folder / f"CIK{cik:010d}.json").write_text(text, "utf-8")
        seconds, workspace = _time_ingest(folder, "sec")
        columns = pl.col("company_id", "period_end", "filed").cast(pl.String), "total_assets"
        ours = workspace.read_tables()["statements"].select(columns).drop_nulls()

        environment = os.environ | {"EDGAR_LOCAL_DATA_DIR": str(Path(scratch, "edgar"))}
        output = subprocess.check_output([PEER_PYTHON, "-c", _EDGARTOOLS, folder], env=environment)
        peer_seconds, theirs = json.loads(output.splitlines()[-1])
        if not theirs or set(ours.iter_rows()) != set(map(tuple, theirs)):
            raise AssertionError("edgartools and Steelyard disagree on total assets")
        job = f"{len(documents) * copies} SEC files, {_megabytes(folder)}"
        return Comparison(job, "edgartools", seconds, peer_seconds, target=5)


def daily_prices(tickers: int = 1000, years: int = 20, one_file: bool = False) -> Comparison:
    """Invented prices in yfinance's layout. Both sides must find the same month-end closes."""
    with TemporaryDirectory() as scratch:
        (folder := Path(scratch, "files")).mkdir()
        histories = {f"T{number}": _history(number, years) for number in range(tickers)}
        if one_file:
            stacked = pl.concat(rows.with_columns(Ticker=pl.lit(name)) for name, rows in histories.items())
            histories = {"all": stacked}
        for name, rows in histories.items():
            rows.write_csv(folder / f"{name}.csv")
        seconds, workspace = _time_ingest(folder, "yahoo")

        database = duckdb.connect().execute("SET enable_progress_bar = false")
        read = "CREATE OR REPLACE TABLE prices AS FROM read_csv(?, filename = true)"
        peer_seconds = _best(lambda: database.execute(read, [f"{folder}/*.csv"]))
        group = "Ticker" if one_file else "filename"
        month_ends = f"SELECT arg_max(Close, Date) AS close FROM prices GROUP BY {group}, last_day(Date)"
        count, total = database.execute(f"SELECT count(*), sum(close) FROM ({month_ends})").fetchall()[0]
        ours = workspace.read_tables()["prices"].group_by("company_id", pl.col("date").dt.month_end()).last()
        if ours.height != count or not math.isclose(ours["close"].sum(), total, rel_tol=1e-9):
            raise AssertionError("DuckDB and Steelyard disagree on the month-end closes")
        job = f"{tickers:,} tickers, {years} years, daily, {len(histories):,} file(s), {_megabytes(folder)}"
        return Comparison(job, "DuckDB", seconds, peer_seconds, target=1 / 3)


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


def _time_ingest(folder: Path, source: str) -> tuple[float, Workspace]:
    workspaces = [Workspace(folder.parent / f"workspace-{number}") for number in range(REPEATS)]
    empty = iter(workspaces)
    return _best(lambda: ingest(folder, source, next(empty))), workspaces[0]


def _best(run: Callable[[], object]) -> float:
    times = []
    for _ in range(REPEATS):
        started = time.perf_counter()
        run()
        times.append(time.perf_counter() - started)
    return min(times)


def _megabytes(folder: Path) -> str:
    return f"{sum(file.stat().st_size for file in folder.iterdir()) / 1e6:,.0f} MB"


if __name__ == "__main__":
    print(daily_prices())
    print(daily_prices(one_file=True))
    if (data := os.environ.get("STEELYARD_TEST_DATA")) and PEER_PYTHON.exists():
        print(sec_files(Path(data, "sec", "companyfacts")))
    else:
        print(f"Skipped the SEC files: they need STEELYARD_TEST_DATA, and edgartools in {PEER_PYTHON}")
