"""Writing files whole or not at all, and fingerprints of their content."""

import hashlib
import io
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import accumulate, pairwise
from pathlib import Path
from typing import TypeVar

import polars as pl
from pydantic import BaseModel, ValidationError

from .errors import SteelyardError, describe

Record = TypeVar("Record", bound=BaseModel)

_file_fingerprints: dict[tuple[object, ...], str] = {}  # by a file's version, which its hard links share


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` in one step if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.partial")
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    except (OSError, pl.exceptions.ComputeError) as error:
        raise SteelyardError(f"Cannot write {path}: {getattr(error, 'strerror', None) or error}") from error
    finally:
        scratch.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def share(source: Path, path: Path) -> None:
    """Give a file a second name, or a copy where the file system cannot."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        path.hardlink_to(source)
    except OSError:
        write_bytes(path, source.read_bytes())


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def write_record(path: Path, record: BaseModel) -> None:
    write_text(path, record.model_dump_json(indent=2) + "\n")


def read_record(path: Path, model: type[Record], remedy: str) -> Record:
    try:
        return model.model_validate_json(path.read_bytes())
    except FileNotFoundError as error:
        raise SteelyardError(f"{path} is missing. {remedy}") from error
    except ValidationError as error:
        raise SteelyardError(f"{path} is damaged ({describe(error)}). {remedy}") from error


def check_table_path(path: Path) -> None:
    if not path.name.lower().endswith((".csv", ".parquet")):
        raise SteelyardError(f"Cannot write {path}: its name must end in .csv or .parquet.")


def write_table(path: Path, table: pl.DataFrame) -> None:
    """Write CSV or Parquet by the ending. In CSV, text that a spreadsheet would run gets a leading `'`."""
    check_table_path(path)
    with replacing(path) as scratch:
        if path.suffix.lower() == ".parquet":
            scratch.write_bytes(parquet_bytes(table))
        else:
            without_formulas(table).write_csv(scratch)


def without_formulas(table: pl.DataFrame) -> pl.DataFrame:
    return table.with_columns(pl.col(pl.String).str.replace(r"^([=+\-@\t\r])", "'$1"))


def parquet_bytes(table: pl.DataFrame) -> bytes:
    table.write_parquet(buffer := io.BytesIO(), compression="lz4", row_group_size=100_000)
    return buffer.getvalue()


def file_fingerprint(path: Path) -> str:
    """The `fingerprint` of a file's bytes; empty if there is no such file."""
    if not path.is_file():
        return ""
    stat = path.stat()
    version = path.name, stat.st_dev, stat.st_ino, stat.st_size, stat.st_mtime_ns
    if version not in _file_fingerprints:
        with path.open("rb") as file:
            _file_fingerprints[version] = hashlib.file_digest(file, "sha256").hexdigest()[:16]
    return _file_fingerprints[version]


def whole_files(marks: Mapping[Path, str], remedy: str) -> list[Path]:
    """The files, once each is known to have its fingerprint."""
    for path, mark in marks.items():
        if file_fingerprint(path) != mark:
            raise SteelyardError(f"{path} is missing or damaged. {remedy}")
    return list(marks)


def fingerprint(*parts: pl.DataFrame | str | bytes) -> str:
    """Sixteen hex digits that depend on the values alone, not on how a library lays them out."""
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, pl.DataFrame):
            (part,) = slice_fingerprints(part, [part.height])
        digest.update(part.encode() if isinstance(part, str) else part)
    return digest.hexdigest()[:16]


def slice_fingerprints(table: pl.DataFrame, lengths: Sequence[int]) -> list[str]:
    """A fingerprint for each of the consecutive slices of these lengths."""
    digests = [hashlib.sha256() for _ in lengths]
    for column in table:
        name = column.name.encode()
        for digest, values in zip(digests, _slice_bytes(column, lengths), strict=True):
            digest.update(name)
            digest.update(values)
    return [digest.hexdigest()[:16] for digest in digests]


def _slice_bytes(column: pl.Series, lengths: Sequence[int]) -> list[bytes | memoryview]:
    bounds = pairwise(accumulate(lengths, initial=0))
    if column.dtype in (pl.String, pl.Enum):
        text = column.cast(pl.String).fill_null("\0")
        return [text[start:stop].str.join("\x1f").item().encode() for start, stop in bounds]
    values = column.to_physical().to_numpy().data
    return [values[start:stop] for start, stop in bounds]
