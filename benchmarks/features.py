"""Plain tables to the 88 features, beside pyarrow doing only the reading and the writing."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl
import pyarrow.csv
import pyarrow.parquet

from benchmarks.harness import Result, agree, timed
from benchmarks.markets import FULL, SMALL, Size, files
from steelyard.core.files import write_table
from steelyard.core.settings import Settings
from steelyard.core.tables import empty_tables
from steelyard.feature_repo.views import build_features
from steelyard.ingest.read import read_tables, sheets_in
from steelyard.panel.build import build_panel
from steelyard.panel.prices import last_finished_month


def tables_to_features(scratch: Path) -> Iterator[Result]:
    for size in (SMALL, FULL):
        yield _compare(scratch, size)


def _compare(scratch: Path, size: Size) -> Result:
    """CSV files in and Parquet out. Both sides must read as many rows, and write the same table."""
    inputs, settings = sorted(files(scratch, size).glob("*.csv")), Settings()
    our_file, their_file = scratch / "ours.parquet", scratch / "theirs.parquet"

    def build() -> int:
        tables = empty_tables() | read_tables(sheets_in(inputs))
        panel = build_panel(tables, settings, last_finished_month(tables["prices"]))
        write_table(our_file, build_features(tables, panel, settings)[1])
        return sum(map(len, tables.values()))

    def only_read_and_write() -> int:
        rows = sum(len(pyarrow.csv.read_csv(file)) for file in inputs)
        pyarrow.parquet.write_table(features, their_file)
        return rows

    ours = timed(build, 5)
    features = pyarrow.parquet.read_table(our_file)
    theirs = timed(only_read_and_write, 5)
    agree(ours.answer, theirs.answer)
    agree(pl.read_parquet(our_file).equals(pl.read_parquet(their_file)), True)
    return Result(f"Tables to features, {size}", ours, "pyarrow's reading and writing", theirs, target=1 / 5)
