"""Files to sheets: named columns whose cells are not yet interpreted."""

import csv
import gzip
import re
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl
import pyarrow
from python_calamine import CalamineError, CalamineWorkbook

from ..core.errors import SteelyardError
from ..core.tables import LAYOUTS, Layout
from .delimited import read_cells
from .limits import check_shape, check_size

if TYPE_CHECKING:
    import pandas as pd

ROW = "#row"  # a row's number in its file, as an editor or a spreadsheet shows it
_WORKBOOKS = (".xlsx", ".xls")
_ENDINGS = (".csv", ".csv.gz", ".tsv", ".tsv.gz", ".parquet", *_WORKBOOKS)
_TITLE_ROWS = 30  # how far down the header may be
_UNREADABLE = (
    OSError,
    EOFError,
    csv.Error,
    zlib.error,
    zipfile.BadZipFile,
    CalamineError,
    pyarrow.ArrowException,
    pl.exceptions.PolarsError,
)


@dataclass(frozen=True)
class Sheet:
    source: str
    layout: Layout
    cells: pl.DataFrame
    delimiter: str = ","

    def error(self, row: int, column: str, problem: str) -> SteelyardError:
        return SteelyardError(f"{self.source}, row {row}, column {column}: {problem}")


@dataclass(frozen=True)
class Grid:
    """The cells below a header row, before their columns are named."""

    source: str
    header: Sequence[str]
    cells: pl.DataFrame
    first_row: int
    above: Sequence[str] = ()  # the row before the header
    delimiter: str = ","

    def sheet(self, layout: Layout) -> Sheet:
        cells = _name_columns(self.cells, self.header, self.source, self.first_row)
        return Sheet(self.source, layout, cells, self.delimiter)


# How many of a row's cells are headings that the caller knows.
HeaderScore = Callable[[Sequence[str]], int]


def is_table_file(path: Path) -> bool:
    """Whether a file has a readable ending and is neither hidden nor a spreadsheet's lock file."""
    return path.name.lower().endswith(_ENDINGS) and not path.name.startswith((".", "~$"))


def read_sheets(path: Path) -> list[Sheet]:
    """The plain tables in a file: none if neither it nor a worksheet is named after one."""
    layout = _layout_named(path.name.split(".")[0])
    with _refusing_unreadable(path):
        if path.suffix.lower() in _WORKBOOKS:
            check_size(path)
            return list(_read_workbook(path, layout))
        if layout is None:
            return []
        check_size(path)
        if path.suffix.lower() == ".parquet":
            return [sheet_of(pl.read_parquet(path, glob=False), str(path), layout)]
        numbers = [name for name, dtype in layout.columns.items() if dtype.is_numeric()]
        if (grid := _read_csv(path, partial(_known_names, layout=layout), numbers)) is None:
            raise _no_header(str(path), layout)
        return [grid.sheet(layout)]


def read_grids(path: Path, score: HeaderScore) -> list[Grid]:
    """A vendor's file, whatever its name: a grid for each table in it whose header `score` knows."""
    with _refusing_unreadable(path):
        check_size(path)
        if path.suffix.lower() == ".parquet":
            frame = pl.read_parquet(path, glob=False)
            return [Grid(str(path), frame.columns, frame, first_row=1)] if score(frame.columns) else []
        if path.suffix.lower() not in _WORKBOOKS:
            return [grid] if (grid := _read_csv(path, score)) else []
        workbook = CalamineWorkbook.from_path(path)
        grids = (_read_worksheet(workbook, name, path, score) for name in workbook.sheet_names)
        return [grid for grid in grids if grid]


@contextmanager
def _refusing_unreadable(path: Path) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError as error:
        raise SteelyardError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from error
    except _UNREADABLE as error:
        raise SteelyardError(f"{path} cannot be read: {error}") from error


def sheet_of(frame: "pl.DataFrame | pd.DataFrame", source: str, layout: Layout) -> Sheet:
    try:
        frame = pl.DataFrame(frame)
    except (TypeError, ValueError, *_UNREADABLE) as error:
        raise SteelyardError(f"{source} cannot be read. Give each column one type: {error}") from error
    return Sheet(source, layout, _name_columns(frame, frame.columns, source, first_row=1))


def _layout_named(name: str) -> Layout | None:
    """`prices`, `Prices` and `prices_2024` all name the prices table."""
    match = re.fullmatch(r"([a-z]+)[^a-z]*", name.strip().lower())
    return LAYOUTS.get(match[1]) if match else None


def _read_csv(path: Path, score: HeaderScore, numbers: Collection[str] = ()) -> Grid | None:
    """Cells are text, except that the columns named in `numbers` may come as floats."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    with opener(path, "rt", encoding="utf-8-sig") as text:
        lines = text.read(2**17).split("\n")[:_TITLE_ROWS]
    splits = {mark: [next(csv.reader([line], delimiter=mark)) for line in lines] for mark in ",;\t|"}
    delimiter = max(splits, key=lambda mark: max(map(score, splits[mark])))
    if (header_at := _find_header(splits[delimiter], score)) is None:
        return None
    header = splits[delimiter][header_at]
    check_shape(str(path), 0, len(header))
    # Between semicolons, 1.234 may well be a thousand.
    is_number = [delimiter != ";" and _column_name(heading) in numbers for heading in header]
    cells = read_cells(path, header_at, delimiter, is_number)
    above = splits[delimiter][header_at - 1] if header_at else ()
    return Grid(str(path), header, cells, header_at + 2, above, delimiter)


def _read_workbook(path: Path, file_layout: Layout | None) -> Iterator[Sheet]:
    """Worksheets named after a table, and any other that has the header of the file's own table."""
    workbook = CalamineWorkbook.from_path(path)
    found = False
    for name in workbook.sheet_names:
        if (layout := _layout_named(name) or file_layout) is None:
            continue
        score = partial(_known_names, layout=layout)
        grid = _read_worksheet(workbook, name, path, score)
        if grid and (_layout_named(name) or score(grid.header) > 1):
            found = True
            yield grid.sheet(layout)
        elif _layout_named(name):
            raise _no_header(f"{path} [{name}]", layout)
    if file_layout and not found:
        raise _no_header(str(path), file_layout)


def _read_worksheet(workbook: CalamineWorkbook, name: str, path: Path, score: HeaderScore) -> Grid | None:
    values = workbook.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
    rows = [[_cell_text(value) for value in row] for row in values]
    if (header_at := _find_header(rows, score)) is None:
        return None
    schema = {str(position): pl.String for position in range(len(rows[header_at]))}
    frame = pl.DataFrame(rows[header_at + 1 :], schema, orient="row")
    above = rows[header_at - 1] if header_at else ()
    return Grid(f"{path} [{name}]", rows[header_at], frame, header_at + 2, above)


def _cell_text(value: object) -> str:
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) < 1e15  # more digits are lost
    return f"{value:.0f}" if is_whole else str(value)


def _column_name(heading: str) -> str:
    """`Company ID`, `company-id` and `CompanyId` are all `company_id`."""
    name = re.sub(r"[\W_]+", "_", heading.lower()).strip("_")
    known = (column for layout in LAYOUTS.values() for column in layout.columns)
    return next((column for column in known if column.replace("_", "") == name.replace("_", "")), name)


def _known_names(row: Iterable[str], layout: Layout) -> int:
    return sum(_column_name(cell) in layout.columns for cell in row)


def _find_header(rows: Iterable[Sequence[str]], score: HeaderScore) -> int | None:
    known = [score(row) for row in islice(rows, _TITLE_ROWS)]
    return known.index(max(known)) if any(known) else None


def _no_header(source: str, layout: Layout) -> SteelyardError:
    return SteelyardError(f"{source} has no header row. It needs the columns {', '.join(layout.required)}.")


def _name_columns(frame: pl.DataFrame, header: Sequence[str], source: str, first_row: int) -> pl.DataFrame:
    """Name the columns by the header, drop those without a name, and number the rows."""
    check_shape(source, frame.height, frame.width)
    named: dict[str, pl.Series] = {}
    for name, column in zip(map(_column_name, header), frame, strict=True):
        if name in named:
            raise SteelyardError(f"{source} has two columns named {name}. Remove one.")
        if name:
            named[name] = column
    return pl.DataFrame(named).with_row_index(ROW, first_row)
