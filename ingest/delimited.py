"""The rows of a CSV file, read by Arrow."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import polars as pl
import pyarrow
import pyarrow.csv

from ..core.errors import SteelyardError


def read_cells(path: Path, header_at: int, delimiter: str, is_number: Sequence[bool]) -> pl.DataFrame:
    """The rows below the header, with columns named by position.

    A regular file with plain numbers is read on every core. Any other is read as text, on one.
    """
    ragged: list[pyarrow.csv.InvalidRow] = []

    def on_ragged_row(row: pyarrow.csv.InvalidRow) -> str:
        ragged.append(row)
        return "error" if row.text.strip(f" \t{delimiter}") else "skip"

    with suppress(pyarrow.ArrowInvalid):
        return _read(path, header_at + 1, delimiter, is_number)
    try:
        cells = _read(path, header_at, delimiter, [False] * len(is_number), on_ragged_row).slice(1)
    except pyarrow.ArrowInvalid as error:
        if "UTF8" in str(error):
            raise SteelyardError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from error
        if not ragged:
            raise
        raise SteelyardError(
            f"{path}, row {ragged[-1].number}: {ragged[-1].actual_columns} cells, but the header has "
            f"{len(is_number)}. Is the file cut short, or does that row hold a note or a stray {delimiter!r}?"
        ) from error
    # Put back the blank rows that were skipped, so that later rows keep their numbers.
    rows = pl.int_range(cells.height + len(ragged), eager=True) + header_at + 2
    was_read = ~rows.is_in([row.number for row in ragged])
    return cells.select(pl.all().gather(pl.when(was_read).then(was_read.cum_sum().cast(int) - 1)))


def _read(
    path: Path,
    skip_rows: int,
    delimiter: str,
    is_number: Sequence[bool],
    on_ragged_row: Callable[[pyarrow.csv.InvalidRow], str] | None = None,
) -> pl.DataFrame:
    types = {str(n): pyarrow.float64() if number else pyarrow.string() for n, number in enumerate(is_number)}
    with pyarrow.input_stream(path, "gzip" if path.suffix.lower() == ".gz" else None) as stream:
        table = pyarrow.csv.read_csv(
            stream,
            pyarrow.csv.ReadOptions(
                column_names=list(types),
                skip_rows=skip_rows,
                use_threads=on_ragged_row is None,  # Arrow knows a row's number only on one thread
            ),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=on_ragged_row,
            ),
            pyarrow.csv.ConvertOptions(column_types=types, null_values=[""]),
        )
    return pl.DataFrame(table)
