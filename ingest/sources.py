"""The readers that `--source` chooses from."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from ..core.errors import SteelyardError
from ..core.tables import Tables
from .read import read_tables, sheets_in
from .vendors import compustat, crsp, mapping, sec, sharadar, yahoo

# A reader gets the paths and the stored tables. It returns plain tables with one row for each key; a
# vendor's prices come as `quotes` and `links`, from which the workspace derives rows of `prices`.
Reader = Callable[[Sequence[Path], Tables], Tables]

SOURCES: dict[str, Reader] = {
    "tables": lambda paths, stored: read_tables(sheets_in(paths)),
    "sec": sec.read,
    "yahoo": yahoo.read_yahoo,
    "stooq": yahoo.read_stooq,
    "sharadar": sharadar.read,
    "compustat": compustat.read,
    "crsp": crsp.read,
}


def reader(source: str) -> Reader:
    if source.lower().endswith(".toml"):
        return partial(mapping.read, Path(source).expanduser())
    if source.lower() not in SOURCES:
        raise SteelyardError(
            f"There is no source named {source!r}. Choose from: {', '.join(SOURCES)}, "
            "or a .toml mapping file."
        )
    return SOURCES[source.lower()]
