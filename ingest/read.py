"""Paths or DataFrames to plain tables with one row for each key."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import polars as pl

from ..core.errors import SteelyardError
from ..core.progress import note
from ..core.tables import LAYOUTS, Layout, Tables
from .parse import parse_sheet
from .sheets import ROW, Sheet, is_table_file, read_sheets

_SOURCE = "#source"
_NAMES = f"Name each file after its table ({', '.join(LAYOUTS)}), ending in .csv, .csv.gz, .parquet or .xlsx."


def sheets_in(paths: Iterable[Path]) -> Iterator[Sheet]:
    for path in paths:
        if not path.exists():
            raise SteelyardError(f"{path} does not exist.")
        found = False
        for file in filter(is_table_file, sorted(path.iterdir()) if path.is_dir() else [path]):
            sheets = read_sheets(file)
            if not sheets and path.is_dir():
                note(f"Skipping {file}: it is not named after a table")
            found |= bool(sheets)
            yield from sheets
        if not found:
            raise SteelyardError(f"Found no table in {path}. {_NAMES}")


def read_tables(sheets: Iterable[Sheet]) -> Tables:
    parts = defaultdict(list)
    for sheet in sheets:
        parts[sheet.layout.name].append((sheet.source, parse_sheet(sheet)))
    return {name: one_table(parsed, LAYOUTS[name]) for name, parsed in parts.items()}


def one_table(parsed: Iterable[tuple[str, pl.DataFrame]], layout: Layout) -> pl.DataFrame:
    """Parsed sheets, each with its source, as one table with one row for each key."""
    frames = [rows.with_columns(pl.lit(source).alias(_SOURCE)) for source, rows in parsed]
    return _one_row_per_key(stack(frames), layout)


def stack(frames: list[pl.DataFrame]) -> pl.DataFrame:
    """Concatenate frames by column name. A user's own column must keep one type."""
    types: dict[str, pl.DataType] = {}
    for column in (column for frame in frames for column in frame if column.count()):
        if types.setdefault(column.name, column.dtype) != column.dtype:
            raise SteelyardError(f"The column {column.name} holds numbers in one file and text in another.")
    return pl.concat(
        [frame.cast({name: types[name] for name in types if name in frame}) for frame in frames],
        how="diagonal_relaxed",
    )


def last_filled(rows: pl.DataFrame, key: tuple[str, ...]) -> pl.DataFrame:
    """One row for each key, in key order; each column takes its last value that is not blank."""
    rows = rows.sort(key, maintain_order=True)
    repeated = is_repeated(rows, key)
    merged = rows.filter(repeated).group_by(key).agg(pl.all().last(ignore_nulls=True))
    return (
        pl.concat([rows.filter(~repeated), merged.select(rows.columns)]).sort(key) if merged.height else rows
    )


def is_repeated(sorted_rows: pl.DataFrame, key: tuple[str, ...]) -> pl.Series:
    same_as_previous = pl.all_horizontal(pl.col(key).eq_missing(pl.col(key).shift()))
    return sorted_rows.select(same_as_previous | same_as_previous.shift(-1, fill_value=False)).to_series()


def _one_row_per_key(rows: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    """Rows may share a key if they agree wherever both have a value."""
    rows = rows.sort(layout.key, maintain_order=True)
    repeats = rows.filter(is_repeated(rows, layout.key))
    if repeats.is_empty():
        return rows.drop(ROW, _SOURCE)
    for column in rows.drop(*layout.key, ROW, _SOURCE).columns:
        values = repeats.drop_nulls(column).unique([*layout.key, column], keep="first", maintain_order=True)
        if (clash := values.filter(is_repeated(values, layout.key))).height:
            first, second = clash.head(2).to_dicts()
            key = ", ".join(f"{name} {first[name]}" for name in layout.key if first[name] is not None)
            raise SteelyardError(
                f"{first[_SOURCE]}, row {first[ROW]} and {second[_SOURCE]}, row {second[ROW]} are duplicates "
                f"({key}) that disagree in column {column}: {first[column]} and {second[column]}. Keep one."
            )
    return last_filled(rows.drop(ROW, _SOURCE), layout.key)
