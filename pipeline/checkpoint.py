"""The checkpoint: the years that are closed, and what a build needs from them to go on without their rows.

It holds only while all that those years were made from is unchanged. Otherwise all of history is built.
"""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from io import BytesIO
from pathlib import Path
from zipfile import ZipFile, ZipInfo

import holidays
import numpy as np
import polars as pl

from ..core.errors import SteelyardError
from ..core.files import file_fingerprint, fingerprint, parquet_bytes, write_bytes
from ..core.settings import Settings
from ..core.tables import LAYOUTS, Tables
from ..core.workspace import Workspace
from ..feature_repo.catalogue import MOMENTUM_MONTHS
from ..feature_repo.extras import CATEGORY_MONTHS
from ..feature_repo.releases import Release
from ..panel.build import Panel, month_known
from ..panel.memory import Memory
from ..panel.prices import LONGEST_HALT
from ..panel.set_aside import vouched
from ..validation.price_faults import SPLIT_WINDOW
from .building import NEEDED, corrected_tables, month_to_build

OPEN_MONTHS = 6  # a year is closed by the first build that is more than this many months past it
_CODE_OF_A_RELEASE = ("core", "panel", "feature_repo", "validation", "pipeline")
_BY_YEAR = [name for name, layout in LAYOUTS.items() if layout.dates]
_PRICED = "priced before the open years"


@dataclass(frozen=True)
class Plan:
    """What to build."""

    tables: Tables  # prices and statements from the memory's start
    last_month: int
    memory: Memory


def whole_history(workspace: Workspace, as_of: str | None) -> Plan:
    tables = corrected_tables(workspace, NEEDED)
    return Plan(tables, month_to_build(tables, as_of), Memory())


def least_work(workspace: Workspace, as_of: str | None, previous: Release | None) -> Plan:
    """Go on from the checkpoint if it holds, and keep what the next one needs if another year closes."""
    if workspace.expectations.exists():  # they see every row
        return whole_history(workspace, as_of)
    plan = (previous and _resumed(workspace, as_of, previous)) or whole_history(workspace, as_of)
    start = _start(plan.last_month, workspace.settings)
    next_start = start if start > plan.memory.start else None
    memory = replace(plan.memory, next_start=next_start, warm_up=warm_up(workspace.settings))
    return replace(plan, memory=memory)


def checkpoint_content(panel: Panel) -> bytes | None:
    """None if the checkpoint is to stay as it is."""
    if not panel.memory.next_start:
        return None
    with ZipFile(content := BytesIO(), "w") as archive:
        for name, rows in (panel.memory.kept | {_PRICED: _priced(panel)}).items():
            archive.writestr(ZipInfo(name), parquet_bytes(rows))
    return content.getvalue()


def save_checkpoint(
    workspace: Workspace, content: bytes, tables: Tables, panel: Panel, release: Release
) -> None:
    start = panel.memory.next_start or 0
    key = _key(workspace, tables, start, _priced(panel), release)
    write_bytes(path := workspace.checkpoint / f"{start}-{key}-{fingerprint(content)}.zip", content)
    for replaced in set(workspace.checkpoint.glob("*.zip*")) - {path}:
        replaced.unlink()


@cache
def code_fingerprint() -> str:
    """Steelyard's own code and the libraries that do its sums and dates, so that an upgrade builds afresh."""
    package = Path(__file__).parents[1]
    files = sorted(file for folder in _CODE_OF_A_RELEASE for file in (package / folder).rglob("*.py"))
    return fingerprint(
        pl.__version__, np.__version__, holidays.__version__, *(file.read_bytes() for file in files)
    )


def warm_up(settings: Settings) -> int:
    """The months, in whole years, that features and the gate look back and that labels look ahead."""
    features = max(MOMENTUM_MONTHS) + settings.data.carry_months
    labels = max(settings.model.horizon_months, LONGEST_HALT) + LONGEST_HALT
    return -(-max(features, labels, SPLIT_WINDOW) // 12) * 12


def _start(last_month: int, settings: Settings) -> int:
    return (last_month - OPEN_MONTHS) // 12 * 12 - warm_up(settings)


def _priced(panel: Panel) -> pl.DataFrame:
    """The companies with a price before the next build's open years."""
    closed = panel.outline.filter(panel.memory.is_old(-panel.memory.warm_up))
    return closed.select(pl.col("company_id").unique().sort().cast(pl.String))


def _resumed(workspace: Workspace, as_of: str | None, previous: Release) -> Plan | None:
    path = max(workspace.checkpoint.glob(f"{'[0-9]' * 5}-*-*.zip"), default=None)
    if not (path and path.stem.endswith(f"-{file_fingerprint(path)}")):
        return None
    with ZipFile(path) as archive:
        earlier = {name: pl.read_parquet(archive.read(name)) for name in archive.namelist()}
    start, settings = int(path.stem[:5]), workspace.settings
    first_year = (start - settings.data.filing_lag_months) // 12
    tables = corrected_tables(workspace, needed=(), first_year=first_year)
    if f"-{_key(workspace, tables, start, earlier[_PRICED], previous)}-" not in path.stem:
        return None
    tables |= {name: tables[name].filter(month_known(name, settings) >= start) for name in _BY_YEAR}
    with suppress(SteelyardError):  # the whole tables give the right reason
        if _start(last_month := month_to_build(tables, as_of), settings) >= start:
            return Plan(tables, last_month, Memory(earlier, start))
    return None


def _key(workspace: Workspace, tables: Tables, start: int, priced: pl.DataFrame, release: Release) -> str:
    """A fingerprint of all that the closed years were made from, and of what was made."""
    settings = workspace.settings
    first_open = start + warm_up(settings)
    companies, index, extras = (month_known(name, settings) for name in ("companies", "index", "extras"))
    names_a_category = extras < extras.min() + CATEGORY_MONTHS
    was_priced = pl.col("company_id").is_in(priced["company_id"].implode())
    rows = (
        tables["companies"].filter(companies < first_open, was_priced).drop("ticker", "name"),
        tables["index"].filter(index < first_open),
        tables["extras"].filter(settings.features.extras, (extras < first_open) | names_a_category),
        tables["statements"].filter(vouched(tables["statements"], "filed")),  # these may belong to any year
    )
    given = code_fingerprint(), settings.of_release(), file_fingerprint(workspace.corrections)
    made = release.record.marks_before("features", first_open), release.record.marks_before("labels", start)
    stored = workspace.table_files.before(first_open // 12)
    return fingerprint(str((given, stored, made)), *(parquet_bytes(table.rechunk()) for table in rows))
