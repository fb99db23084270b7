"""Limits on the size of one input file, checked before it is parsed."""

import gzip
import re
import zipfile
from pathlib import Path

import pyarrow.parquet

from ..core.errors import SteelyardError

MAX_BYTES = 8 * 2**30  # unpacked; daily prices for 10,000 companies over 20 years take about 2 GiB
MAX_WORKBOOK_BYTES = 2**30
MAX_WORKSHEET_CELLS = 100_000_000  # from A1 to the last cell in use, empty ones included
MAX_EXPANSION = 200  # real tables compress 3 to 20 times
ANY_EXPANSION_BYTES = 64 * 2**20
MAX_ROWS = 200_000_000
MAX_COLUMNS = 2_000
MAX_CELLS = 2_000_000_000


def check_size(path: Path) -> None:
    packed = path.stat().st_size
    limit = min(MAX_BYTES, max(ANY_EXPANSION_BYTES, MAX_EXPANSION * packed))
    suffix = path.suffix.lower()
    if packed > limit:
        unpacked = packed
    elif suffix == ".gz":
        with gzip.open(path) as stream:
            unpacked = stream.seek(limit + 1)  # stops at the end of a shorter stream
    elif suffix == ".parquet":
        metadata = pyarrow.parquet.read_metadata(path)
        check_shape(str(path), metadata.num_rows, metadata.num_columns)
        unpacked = sum(metadata.row_group(i).total_byte_size for i in range(metadata.num_row_groups))
    elif suffix == ".xlsx":
        limit = min(limit, MAX_WORKBOOK_BYTES)
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
            _check_worksheets(path, archive)
    else:
        unpacked = packed
    if unpacked > limit:
        raise SteelyardError(
            f"{path} is too large: unpacked, it passes its limit of {limit / 2**20:,.0f} MiB. "
            "Split it into several files, or unpack it first."
        )


def check_shape(source: str, rows: int, columns: int) -> None:
    if rows > MAX_ROWS or columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise SteelyardError(
            f"{source} is too large: the limits are {MAX_ROWS:,} rows, {MAX_COLUMNS:,} columns and "
            f"{MAX_CELLS:,} cells. Split it into several files."
        )


def _check_worksheets(path: Path, archive: zipfile.ZipFile) -> None:
    """One stray cell far down and to the right makes a small file take more memory than there is."""
    for name in filter(re.compile(r"xl/worksheets/[^/]+").fullmatch, archive.namelist()):
        with archive.open(name) as worksheet:
            corner = re.search(rb'dimension ref="\w+:([A-Z]+)(\d+)"', worksheet.read(4096))
        if corner:
            columns = sum((letter - ord("@")) * 26**n for n, letter in enumerate(reversed(corner[1])))
            if columns * int(corner[2]) > MAX_WORKSHEET_CELLS:
                raise SteelyardError(
                    f"{path} is too large: a worksheet reaches cell {(corner[1] + corner[2]).decode()}, past "
                    f"the limit of {MAX_WORKSHEET_CELLS:,} cells. Delete its unused rows and columns."
                )
