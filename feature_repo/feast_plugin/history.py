"""Historical features through Feast."""

import warnings

import ibis
import numpy as np
import polars as pl
from feast import FeatureStore

from ...core.errors import SteelyardError
from ...core.workspace import Workspace
from ..releases import REBUILD
from .objects import SERVICE

_VALUES_AT_ONCE = 88_000_000  # bounds the memory of DuckDB's join


def historical_features(workspace: Workspace, entities: pl.DataFrame, names: list[str]) -> np.ndarray:
    """One row of float32 for each row of `entities` (company_id, month, event_timestamp)."""
    keys = entities.select("company_id", "month", "event_timestamp").with_row_index("position")
    keys = keys.sort("event_timestamp")  # so that DuckDB skips the years that a part does not ask for
    values = np.full((keys.height, len(names)), np.nan, np.float32)
    with warnings.catch_warnings(action="ignore"):
        if (engine := ibis.get_backend()).name == "duckdb":  # Feast's, which draws a bar on standard output
            engine.raw_sql("SET enable_progress_bar = false")
        store = FeatureStore(repo_path=str(workspace.root))
        service = store.get_feature_service(SERVICE)
        for part in keys.iter_slices(_VALUES_AT_ONCE // len(names)):
            found = store.get_historical_features(part.to_pandas(), service).to_arrow()
            for batch in found.to_batches(max_chunksize=16_384):  # Feast returns rows in any order
                rows = pl.DataFrame(batch.select(names)).cast(pl.Float32)
                values[batch["position"].to_numpy()] = rows.to_numpy(order="c")
    if np.isnan(values.sum()):
        raise SteelyardError(f"Feast's offline store lacks some of the published features. {REBUILD}")
    return values
