"""The panel and the features as tables."""

from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from ..core.files import check_table_path, write_table
from ..core.months import month_text
from ..core.progress import step
from ..core.tables import ITEMS
from ..core.workspace import Workspace, WorkspaceLike
from ..feature_repo.releases import open_release
from ..panel.build import build_panel
from .building import corrected_tables, month_to_build

if TYPE_CHECKING:
    import pandas as pd


def export_panel(out: str | Path | None = None, workspace: WorkspaceLike = None) -> "pd.DataFrame":
    """Every priced company-month, as it was known then, with its label. It needs only `ingest`."""
    workspace = Workspace(workspace)
    if out:
        check_table_path(Path(out))
    tables = corrected_tables(workspace, needed=("prices",))
    with step("Building the panel"):
        rows = build_panel(tables, workspace.settings, month_to_build(tables, None)).rows
    rows = rows.select(
        "company_id", "month", "in_universe", "reason", "market_cap", *ITEMS, "forward_return", "label"
    )
    text = pl.col("company_id", "reason").cast(pl.String)
    return _exported(rows.with_columns(text, month=month_text(pl.col("month"))), out)


def export_features(out: str | Path | None = None, workspace: WorkspaceLike = None) -> "pd.DataFrame":
    """company_id, month and the features of the published release."""
    rows = open_release(Workspace(workspace)).scan("features").drop("event_timestamp")
    return _exported(rows.sort("company_id", "month").collect(), out)


def _exported(rows: pl.DataFrame, out: str | Path | None) -> "pd.DataFrame":
    if out:
        write_table(Path(out), rows)
    return rows.to_pandas()
