"""Writing to and reading from a stock online store, through Feast's own calls.

Feast cannot delete a row, so one that must no longer be served is overwritten with nulls. A ledger in the
workspace says what each key holds, so that a new month writes that month and `latest` alone.
"""

from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np
import polars as pl
from feast import FeatureStore
from feast.types import Int32

from ...core.errors import SteelyardError
from ...core.files import file_fingerprint, write_table
from ...core.progress import step
from ...core.workspace import Workspace
from ..online import LATEST, Snapshot
from ..releases import REBUILD
from .objects import OWNER, SERVICE
from .registry import plain_errors

_KEY = ["company_id", "month"]
_LEDGER = dict.fromkeys((*_KEY, "content"), pl.String)
_ROWS_AT_ONCE = 10_000


class StockSnapshot(Snapshot):
    """A stock store is not switched in one step, so what it gives is checked against the release."""

    def __init__(self, workspace: Workspace, packed: Snapshot) -> None:
        vars(self).update(vars(packed))
        self._workspace = workspace

    def features(self, month: str = LATEST, ids: Sequence[str] | None = None) -> tuple[list[str], np.ndarray]:
        members, published = super().features(month, ids)
        with plain_errors(self._workspace):
            store = FeatureStore(repo_path=str(self._workspace.root))
            keys = {"company_id": members, "month": [month] * len(members)}
            found = store.get_online_features(store.get_feature_service(SERVICE), keys).to_dict()
        values = np.array(
            [found.get(name, [None] * len(members)) for name in self.head.feature_names], "f4"
        ).T
        if not np.array_equal(values, published):
            raise SteelyardError(f"Feast's online store does not hold release {self.head.release}. {REBUILD}")
        return members, np.ascontiguousarray(values)


def mirror(workspace: Workspace, snapshot: Snapshot) -> None:
    """Bring the stock store into line with the packed one."""
    path, ledger = workspace.root / "stock_store.parquet", pl.DataFrame(schema=_LEDGER)
    with suppress(OSError, pl.exceptions.PolarsError):
        ledger = pl.read_parquet(path, glob=False)
    wanted = _wanted(workspace, snapshot, ledger)
    due = wanted.join(ledger, on=list(_LEDGER), how="anti")
    write_table(path, pl.concat([ledger.join(due, on=_KEY, how="anti"), _unknown(due)]))
    _write(workspace, snapshot, due)
    try:
        StockSnapshot(workspace, snapshot).features()
    except SteelyardError:  # the store has lost what the ledger says it holds
        write_table(path, _unknown(wanted))
        _write(workspace, snapshot, wanted)
        StockSnapshot(workspace, snapshot).features()
    write_table(path, wanted.filter(pl.col("served") | (pl.col("month") == LATEST)).select(list(_LEDGER)))


def _unknown(keys: pl.DataFrame) -> pl.DataFrame:
    """The ledger's entries for keys that are being written, in case the run stops."""
    return keys.select(*_KEY, content=pl.lit(None, pl.String))


def _wanted(workspace: Workspace, snapshot: Snapshot, ledger: pl.DataFrame) -> pl.DataFrame:
    """Each key that is `served` or must be blank, and a name for its `content`."""
    head, config = snapshot.head, file_fingerprint(workspace.root / "feature_store.yaml")
    served = pl.concat(
        pl.DataFrame({"company_id": snapshot.features(month)[0], "month": month, "rows": segment})
        for month, segment in (head.features | {LATEST: head.features[head.month]}).items()
    )
    ever_members = snapshot.companies().drop_nulls("last_member_month")
    keys = pl.concat([served[_KEY], ledger[_KEY], ever_members.select("company_id", month=pl.lit(LATEST))])
    rows = pl.col("rows")
    return (
        keys.unique()
        .join(served, on=_KEY, how="left")
        .select(*_KEY, content=config + rows.fill_null("blank"), served=rows.is_not_null())
    )


def _write(workspace: Workspace, snapshot: Snapshot, keys: pl.DataFrame) -> None:
    def rows_of(month: str) -> pl.DataFrame:
        ids, values = snapshot.features(month)
        rows = pl.DataFrame(values, snapshot.head.feature_names, orient="row")
        return rows.with_columns(company_id=pl.Series(ids, dtype=pl.String), month=pl.lit(month))

    with plain_errors(workspace):
        store = FeatureStore(repo_path=str(workspace.root))
        views = [view for view in store.list_feature_views() if view.owner == OWNER]
        store.provider.update_infra(store.project, [], views, [], store.list_entities(), partial=True)
        if keys.is_empty():
            return
        rows = keys.select(_KEY).join(pl.concat(map(rows_of, keys["month"].unique())), on=_KEY, how="left")
        # Stock Redis skips a row that is no newer than the one it holds, so rows carry the time of writing.
        rows = rows.with_columns(event_timestamp=datetime.now(UTC))
        parts = list(rows.sort("month").iter_slices(_ROWS_AT_ONCE))
        with step("Writing to Feast's online store", len(parts)) as advance:
            for part in parts:
                for view in views:
                    types = (
                        pl.col(f.name).cast(pl.Int32 if f.dtype == Int32 else pl.Float32)
                        for f in view.features
                    )
                    frame = part.select(*_KEY, "event_timestamp", *types)
                    # `write_to_online_store` makes this call too, but skips a frame of nulls.
                    store.provider.ingest_df(view, frame.to_pandas(use_pyarrow_extension_array=True))
                advance()
