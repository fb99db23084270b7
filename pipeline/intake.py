"""Bringing data into a workspace."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from ..core.errors import SteelyardError
from ..core.months import LAST_YEAR, first_day, parse_month
from ..core.progress import step
from ..core.table_files import TableFiles
from ..core.tables import LAYOUTS, PRICES, Tables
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
    return add_to_tables(data, source, Workspace(workspace)).to_pandas()


def add_to_tables(data: Data, source: str, workspace: Workspace) -> pl.DataFrame:
    from ..ingest.quotes.layouts import HELD
    from ..ingest.quotes.store import absorb

    with workspace.locked("ingest"):
        state, layouts, is_plain = workspace.state, LAYOUTS | HELD, source == "tables"
        files = replace(workspace.table_files, marks={}) if state.demo else workspace.table_files
        before = {name: files.height(layout) for name, layout in layouts.items()}
        # What comes from a vendor's files is worked out from all that is stored.
        from_vendors = not is_plain or HELD.keys() & files.names
        stored = {name: files.read(layout) for name, layout in layouts.items()} if from_vendors else {}
        with step("Reading"):
            new = _read(data, source, stored)
        published = state.published_through
        with step("Storing"):
            unpublished = first_day(parse_month(published) + 1) if published else None
            if from_vendors:
                merged, first_year = absorb(stored, new, unpublished, typed_ids=is_plain), 0
            else:
                merged, first_year = _merged_by_year(files, new, unpublished)
            if state.demo:
                move_demo_aside(workspace)
            workspace.write_tables(merged, first_year)
        after = {name: workspace.table_files.height(layouts[name]) for name in merged}
    read = {"prices" if name == "quotes" else name: rows.height for name, rows in new.items()}
    counts = [
        (name, read.get(name, 0), height - before[name], height)
        for name, height in after.items()
        if name in read or (name in LAYOUTS and height != before[name])
    ]
    return pl.DataFrame(counts, ["table", "read", "added", "stored"], orient="row")


def _merged_by_year(files: TableFiles, new: Tables, unpublished: date | None) -> tuple[Tables, int]:
    """The tables in `new`, merged into the stored ones from the first year that can change; and that year."""
    from ..ingest.merge import check_ids, merge_tables
    from ..ingest.overlaps import comes_after

    ids = {
        name: files.scan(layout).select("company_id").unique().collect()
        for name, layout in LAYOUTS.items()
        if "company_id" in layout.columns
    }
    check_ids(ids, new, typed_ids=True)
    dated = [(rows, LAYOUTS[name]) for name, rows in new.items() if LAYOUTS[name].dates and rows.height]
    year = min((rows.select(layout.year.min()).item() for rows, layout in dated), default=LAST_YEAR)
    if "prices" in new and not comes_after(files.read(PRICES, year), new["prices"]):
        year = 0  # rows that overlap are fitted to their neighbours, however far back those are
    return merge_tables({name: files.read(LAYOUTS[name], year) for name in new}, new, unpublished), year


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
