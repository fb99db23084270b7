"""Bringing data into a workspace."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from ..core.errors import SteelyardError
from ..core.months import first_day, parse_month
from ..core.progress import step
from ..core.tables import LAYOUTS, Tables, empty_tables
from ..core.workspace import Workspace, WorkspaceLike
from .demo_folder import move_demo_aside

if TYPE_CHECKING:
    import pandas as pd

Data = str | Path | Sequence[str | Path] | Mapping[str, "pd.DataFrame | pl.DataFrame"]


def ingest(data: Data, source: str = "tables", workspace: WorkspaceLike = None) -> "pd.DataFrame":
    """Add files, folders, or DataFrames named by their table, to the workspace: all of them or none.

    `source` is `tables`, a vendor's name or the path of a mapping file.
    Returns the rows read, added and now stored for each table.
    """
    from ..ingest.quotes.layouts import HELD
    from ..ingest.quotes.store import absorb

    workspace = Workspace(workspace)
    with workspace.locked("ingest"):
        state = workspace.state
        layouts = LAYOUTS | HELD
        stored = empty_tables(layouts) if state.demo else workspace.read_tables(layouts)
        with step("Reading"):
            new = _read(data, source, stored)
        published = state.published_through
        with step("Storing"):
            unpublished = first_day(parse_month(published) + 1) if published else None
            merged = absorb(stored, new, unpublished, typed_ids=source == "tables")
            if state.demo:
                move_demo_aside(workspace)
            workspace.write_tables(merged)
    read = {"prices" if name == "quotes" else name: rows.height for name, rows in new.items()}
    counts = [
        (name, read.get(name, 0), table.height - stored[name].height, table.height)
        for name, table in merged.items()
        if name in read or (name in LAYOUTS and table.height != stored[name].height)
    ]
    return pl.DataFrame(counts, ["table", "read", "added", "stored"], orient="row").to_pandas()


def _read(data: Data, source: str, stored: Tables) -> Tables:
    from ..ingest.read import read_tables
    from ..ingest.sheets import sheet_of
    from ..ingest.sources import reader

    if not isinstance(data, Mapping):
        paths = [data] if isinstance(data, str | Path) else data
        return reader(source)([Path(path).expanduser() for path in paths], stored)
    if source != "tables":
        raise SteelyardError(f"DataFrames must be plain tables. To use the source {source!r}, name files.")
    if unknown := [name for name in data if name not in LAYOUTS]:
        raise SteelyardError(f"There is no table named {unknown[0]!r}. The tables are: {', '.join(LAYOUTS)}.")
    return read_tables(
        sheet_of(frame, f"The {name} DataFrame", LAYOUTS[name]) for name, frame in data.items()
    )
