"""The proof against look-ahead: cut the inputs at a past month, rebuild, and compare."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from ..core.errors import SteelyardError
from ..core.months import format_month, last_trading_day, month_end, parse_month
from ..core.progress import step
from ..core.settings import Settings
from ..core.tables import ITEMS, Tables
from ..core.workspace import Workspace, WorkspaceLike
from ..feature_repo.views import build_features
from ..panel.build import build_panel
from ..panel.corrections import corrected, read_corrections
from ..panel.prices import last_finished_month

if TYPE_CHECKING:
    import pandas as pd

CUTS = 6
_KEY = ("company_id", "month")


@dataclass(frozen=True)
class Build:
    """What must not depend on later data."""

    panel: pl.DataFrame
    features: pl.DataFrame


def audit(months: Sequence[str] = (), workspace: WorkspaceLike = None) -> "pd.DataFrame":
    """Rebuild from the files as they stood at each month's last close, and compare with the full build.

    The months default to six spread over the history. Returns what was compared at each, or raises
    `SteelyardError` naming the columns that differ.
    """
    workspace = Workspace(workspace)
    settings = workspace.settings
    tables = corrected(workspace.read_tables(), read_corrections(workspace.corrections))
    last_month = last_finished_month(tables["prices"])
    cuts = sorted(set(map(parse_month, months)))
    with step("Building from all the data"):
        full = build(tables, settings, last_month)
    members = full.features["month"].unique().sort().to_list()
    if not members or members[0] == last_month:
        raise SteelyardError("There is nothing to audit: no month before the last has a universe.")
    if not all(members[0] <= cut < last_month for cut in cuts):
        raise SteelyardError(
            f"Choose months from {format_month(members[0])} to {format_month(last_month - 1)}."
        )

    cuts, compared = cuts or _spread(members[0], last_month - 1), []
    with step("Rebuilding from cut data", len(cuts)) as advance:
        for cut in cuts:
            past = build(files_at(tables, cut, settings), settings, cut)
            if found := differences(full, past, cut):
                raise SteelyardError(
                    f"Look-ahead: with the data cut at {format_month(cut)}, these differ from the full "
                    "build.\n" + "\n".join(found)
                )
            compared.append((format_month(cut), past.panel.height, past.features.height, "identical"))
            advance()
    return pl.DataFrame(
        compared, ["cut", "company_months", "in_universe", "result"], orient="row"
    ).to_pandas()


def build(tables: Tables, settings: Settings, last_month: int) -> Build:
    panel = build_panel(tables, settings, last_month)
    _, features = build_features(tables, panel, settings)
    return Build(panel.rows.select(*_KEY, "in_universe", "reason", "market_cap", *ITEMS), features)


def files_at(tables: Tables, month: int, settings: Settings) -> Tables:
    """The rows that a user had at the month's last close.

    It goes by raw dates and on purpose shares no rule with the panel, whose rules are under test.
    """
    close, end = pl.select(close=last_trading_day(pl.lit(month)), end=month_end(pl.lit(month))).row(0)
    filed, period_end, day = pl.col("filed"), pl.col("period_end"), pl.col("date")
    waited_out = period_end.dt.offset_by(f"{settings.data.filing_lag_months}mo") <= end
    had = {
        "companies": (pl.col("valid_from") <= close).fill_null(True),
        "statements": pl.when(filed >= period_end).then(filed < close).otherwise(waited_out),
        "prices": day <= end,  # a month's close may be stamped with its last calendar day
        "index": day <= end,
        "extras": day < close,
    }
    return {name: table.filter(had[name]) for name, table in tables.items()}


def differences(full: Build, past: Build, cut: int) -> list[str]:
    """A line for each column that is not exactly the same in both builds up to the cut."""
    return _differences(full.features, past.features, cut, "universe") + _differences(
        full.panel, past.panel, cut, "priced months"
    )


def _differences(full: pl.DataFrame, past: pl.DataFrame, cut: int, rows_name: str) -> list[str]:
    full, past = (
        frame.filter(pl.col("month") <= cut).cast({"company_id": pl.String}) for frame in (full, past)
    )
    if not full.select(_KEY).equals(past.select(_KEY)):
        in_one = pl.concat([full.select(_KEY), past.select(_KEY)]).unique(keep="none").sort(_KEY)
        shared = (frame.join(in_one, on=_KEY, how="anti", maintain_order="left") for frame in (full, past))
        full, past = shared
        found = [_describe(rows_name, in_one, "only one build has it")]
    else:
        found = []
    # A category of the extras that first appears after the cut has no column yet, and must be 0 until then.
    past = past.with_columns(pl.lit(0).alias(name) for name in full.columns if name not in past)
    for name in full.drop(_KEY).columns:
        if (differs := full[name].ne_missing(past[name])).any():
            now, then = full[name].filter(differs)[0], past[name].filter(differs)[0]
            found.append(_describe(name, full.select(_KEY).filter(differs), f"{now}, but {then} when cut"))
    return found


def _describe(name: str, rows: pl.DataFrame, example: str) -> str:
    company, month = rows.row(0)
    return f"  {name}: {rows.height:,} rows, such as {company} in {format_month(month)} ({example})"


def _spread(first: int, last: int) -> list[int]:
    """Months across the range, in each third of a quarter by turns, since filings bunch in one of them."""
    even = np.linspace(first, last, CUTS + 1)[1:].astype(int).tolist()
    return sorted({max(first, month - (month - turn) % 3) for turn, month in enumerate(even[:-1])} | {last})
