"""The readers that `--source` chooses from."""

from collections.abc import Callable, Sequence
from pathlib import Path

from ..core.errors import SteelyardError
from ..core.tables import Tables
from .read import read_tables, sheets_in

# A reader gets the paths and the stored tables. It returns plain tables with one row for each key.
Reader = Callable[[Sequence[Path], Tables], Tables]

SOURCES: dict[str, Reader] = {"tables": lambda paths, stored: read_tables(sheets_in(paths))}


def reader(source: str) -> Reader:
    if source not in SOURCES:
        raise SteelyardError(f"There is no source named {source!r}. Choose from: {', '.join(SOURCES)}.")
    return SOURCES[source]
