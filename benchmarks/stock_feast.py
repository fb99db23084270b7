"""The peer of the serving benchmarks: Feast as it ships, set up to be as fast as it can be.

All the features are in one view keyed by company alone, which Feast reads and writes faster than five.
"""

from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from feast import Entity, FeatureService, FeatureStore, FeatureView, Field, FileSource, ValueType
from feast.types import Bytes, Float32

from tests.servers import RedisServer

STAMP = pd.Timestamp("2024-12-31", tz="UTC")
# No log line for each request, no stall to replace the worker or reload the registry, and less collecting.
SERVE_OPTIONS = ["--no-access-log", "--max-requests", "0", "--registry_ttl_sec", "3600", "--gc-freeze"]


class StockFeast:
    """`rows` has company_id and the features. It goes on Redis if given a server, and else on SQLite."""

    def __init__(self, folder: Path, rows: pd.DataFrame, redis: RedisServer | None) -> None:
        self.folder, self.names = folder, list(rows.columns.drop("company_id"))
        self.references = [f"features:{name}" for name in self.names]
        # On Redis alone, Feast can keep each company's whole answer as one value.
        self.services = ["plain", "precomputed"] if redis else ["plain"]
        folder.mkdir()
        rows.assign(event_timestamp=STAMP).to_parquet(path := folder / "rows.parquet")
        online = {"type": "sqlite", "path": "online.db"}
        if redis:
            online = {
                "type": "redis",
                "connection_string": f"127.0.0.1:{redis.port},password={redis.PASSWORD}",
            }
        config = {"project": folder.name, "provider": "local", "entity_key_serialization_version": 3}
        config |= {"registry": {"path": "registry.db", "cache_ttl_seconds": 0}}
        config |= {"offline_store": {"type": "duckdb"}, "online_store": online}
        (folder / "feature_store.yaml").write_text(yaml.dump(config))

        company = Entity(name="company", join_keys=["company_id"], value_type=ValueType.STRING)
        schema = [
            Field(name=name, dtype=Bytes if rows[name].dtype == object else Float32) for name in self.names
        ]
        source = FileSource(path=str(path), timestamp_field="event_timestamp")
        self._view = FeatureView(name="features", entities=[company], schema=schema, source=source)
        self.store = FeatureStore(str(folder))
        self.store.apply([company, self._view])

    def materialize(self) -> "StockFeast":
        self.store.materialize(datetime(2024, 12, 1, tzinfo=UTC), datetime(2025, 1, 1, tzinfo=UTC))
        return self

    def add_services(self) -> "StockFeast":
        self.store.apply(
            [
                FeatureService(name=name, features=[self._view], precompute_online=name == "precomputed")
                for name in self.services
            ]
        )
        self.store.precompute_feature_service()
        self.store.refresh_registry()
        return self

    def read(self, ids: list[str], service: str | None = None) -> np.ndarray:
        features = self.store.get_feature_service(service, allow_cache=True) if service else self.references
        return self.store.get_online_features(features, {"company_id": ids}).to_df()[self.names].to_numpy()
