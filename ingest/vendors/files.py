"""Vendors' table files, known by their headers whatever their names, also in folders and zip archives."""

import os
import re
import shutil
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from datetime import date
from functools import lru_cache
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import TypeVar

import polars as pl

from ...core.errors import SteelyardError
from ...core.progress import note
from ...core.tables import Layout
from ..limits import MAX_BYTES
from ..parse import parse_sheet
from ..sheets import ROW, Grid, HeaderScore, Sheet, read_grids
from .common import files_under

_TABLES = (".csv", ".csv.gz", ".tsv", ".tsv.gz", ".txt", ".txt.gz", ".parquet", ".xlsx", ".xls")
_FILES_AT_ONCE = 64
DIGITS, LETTERS = "[0-9]+", "[A-Z_]+"  # patterns for ids and codes
Result = TypeVar("Result")


@lru_cache(maxsize=4096)
def heading(text: str) -> str:
    """`Adj Close`, `adj_close` and `<ADJCLOSE>` are all `adjclose`."""
    return re.sub(r"[\W_]+", "", text.lower())


@dataclass(frozen=True)
class TableFile:
    path: Path
    archive: zipfile.ZipFile | None = None
    member: str = ""

    def __str__(self) -> str:
        return f"{self.path}/{self.member}" if self.member else str(self.path)

    @property
    def name(self) -> str:
        return PurePosixPath(self.member).name or self.path.name

    @property
    def saved(self) -> date:
        """Its data cannot have been fetched later than this."""
        return date.fromtimestamp(self.path.stat().st_mtime)

    def grids(self, score: HeaderScore) -> list[Grid]:
        if self.archive is None:
            return read_grids(self.path, score)
        if self.archive.getinfo(self.member).file_size > MAX_BYTES:
            raise SteelyardError(f"{self} is too large. Unpack it and split it into several files.")
        with TemporaryDirectory() as folder:
            copy = Path(folder, self.name)
            try:
                with self.archive.open(self.member) as packed, copy.open("wb") as unpacked:
                    shutil.copyfileobj(packed, unpacked)
                return [replace(grid, source=str(self)) for grid in read_grids(copy, score)]
            except (zipfile.BadZipFile, zlib.error, RuntimeError) as error:
                raise SteelyardError(f"{self} cannot be read: {error}") from error
            except SteelyardError as error:
                raise SteelyardError(str(error).replace(str(copy), str(self))) from error


def each_file(
    paths: Sequence[Path], read: Callable[[TableFile], list[Result]], wanted: str
) -> Iterator[Result]:
    """What `read` finds in every file. A file that was named must hold something; others are skipped."""
    empty = []
    with ExitStack() as stack:
        files = [file for path in files_under(paths, (*_TABLES, ".zip")) for file in _members(path, stack)]
        pool = stack.enter_context(ThreadPoolExecutor(min(os.cpu_count() or 1, 8)))
        for start in range(0, len(files), _FILES_AT_ONCE):
            batch = files[start : start + _FILES_AT_ONCE]
            for file, results in zip(batch, pool.map(read, batch), strict=True):
                empty += [] if results else [file]
                yield from results
    named = [file for file in empty if file.path in paths and not file.member]
    if named or len(empty) == len(files):
        raise SteelyardError(f"{(named or paths)[0]} holds no {wanted}.")
    if empty:
        others = f" and {len(empty) - 1:,} more" if len(empty) > 1 else ""
        note(f"Skipping {empty[0]}{others}: no {wanted}")


def _members(path: Path, stack: ExitStack) -> Iterator[TableFile]:
    if path.suffix.lower() != ".zip":
        yield TableFile(path)
        return
    try:
        archive = stack.enter_context(zipfile.ZipFile(path))
    except zipfile.BadZipFile as error:
        raise SteelyardError(f"{path} cannot be read: {error}") from error
    for name in sorted(archive.namelist()):
        if name.lower().endswith(_TABLES) and not PurePosixPath(name).name.startswith("."):
            yield TableFile(path, archive, name)


def sheet_with(grid: Grid, layout: Layout, positions: Mapping[str, int]) -> Sheet:
    """The grid's columns at these positions, under these names."""
    cells = pl.DataFrame([grid.cells.to_series(at).alias(name) for name, at in positions.items()])
    return Sheet(grid.source, layout, cells.with_row_index(ROW, grid.first_row), grid.delimiter)


def positions_in(grid: Grid, wanted: Mapping[str, str]) -> dict[str, int]:
    """Where the grid has each wanted heading, by the name that it is wanted under."""
    headings = list(map(heading, grid.header))
    if twice := [text for text in wanted.values() if headings.count(heading(text)) > 1]:
        raise SteelyardError(f"{grid.source} has two columns named {twice[0]}. Remove one.")
    return {name: headings.index(heading(text)) for name, text in wanted.items() if heading(text) in headings}


def layout(
    name: str, required: str, text: str = "", dates: str = "", numbers: str = "", key: int = 2
) -> Layout:
    """A vendor's table, from lists of columns. The first `key` of the required ones are never blank."""
    types = {text: pl.String, dates: pl.Date, numbers: pl.Float64}
    columns = {column: dtype for names, dtype in types.items() for column in names.split()}
    return Layout(name, columns, tuple(required.split()[:key]), tuple(required.split()))


def vendor_tables(
    paths: Sequence[Path],
    layouts: Sequence[Layout],
    codes: Mapping[str, str],
    blank_codes: Mapping[str, str] = {},
) -> dict[str, list[pl.DataFrame]]:
    """Each layout's tables, one for each file that has its required columns.

    `codes` holds a pattern for each column of ids or codes; these are read in capitals.
    `blank_codes` holds, for a column of numbers or dates, a pattern for the vendor's codes for no value.
    """
    known = {column for table in layouts for column in table.columns}

    def read(file: TableFile) -> list[tuple[str, pl.DataFrame]]:
        tables = []
        for grid in file.grids(lambda row: sum(heading(cell) in known for cell in row)):
            found = positions_in(grid, {column: column for column in known})
            for table in _fitting(layouts, set(found)):
                sheet = sheet_with(
                    grid, table, {name: found[name] for name in table.columns if name in found}
                )
                rows = _checked(sheet, parse_sheet(_without_codes(sheet, blank_codes)), codes)
                tables.append((table.name, rows.select(list(table.columns))))
        return tables

    wanted = "table with the columns " + "; or ".join(", ".join(table.required) for table in layouts)
    tables = defaultdict(list)
    for name, rows in each_file(paths, read, wanted):
        tables[name].append(rows)
    return dict(tables)


def _fitting(layouts: Sequence[Layout], found: set[str]) -> list[Layout]:
    """Those that a header satisfies; or a nearer one that lacks a column, which parsing will then name."""
    lacking = {table.name: len(set(table.required) - found) for table in layouts}
    nearest = max(layouts, key=lambda table: (len(found & table.columns.keys()), -lacking[table.name]))
    if lacking[nearest.name] == 1 and len(found) > 3:
        return [nearest]
    return [table for table in layouts if not lacking[table.name]]


def _checked(sheet: Sheet, rows: pl.DataFrame, codes: Mapping[str, str]) -> pl.DataFrame:
    """A code that is not the vendor's would silently drop its row or make a company of its own."""
    names = [name for name in codes if name in rows]
    rows = rows.with_columns(pl.col(names).str.to_uppercase().str.strip_suffix(".0"))
    for name in names:
        if (wrong := rows.filter(~pl.col(name).str.contains(f"^(?:{codes[name]})$"))).height:
            raise sheet.error(wrong[ROW][0], name, f"{wrong[name][0]!r} is not one of the vendor's codes.")
    return rows


def _without_codes(sheet: Sheet, codes: Mapping[str, str]) -> Sheet:
    coded = [name for name in codes if sheet.cells.schema.get(name) == pl.String]
    cells = (pl.when(~pl.col(name).str.contains(rf"^\s*({codes[name]})\s*$")).then(name) for name in coded)
    return replace(sheet, cells=sheet.cells.with_columns(cells))
