"""The packed store as a Feast online store, for Feast's SDK and `feast serve`."""

from collections import defaultdict
from contextvars import ContextVar
from datetime import UTC, datetime, time, timedelta
from typing import Any

from feast import FeatureView, RepoConfig
from feast.infra.online_stores.online_store import OnlineStore as FeastOnlineStore
from feast.online_response import OnlineResponse
from feast.protos.feast.types.EntityKey_pb2 import EntityKey
from feast.protos.feast.types.Value_pb2 import Value
from feast.repo_config import FeastConfigBaseModel
from feast.types import Int32

from ...core.errors import SteelyardError
from ...core.months import first_day, parse_month
from ...core.workspace import existing_workspace
from ..online import LATEST, OnlineStore, Snapshot, open_store

Row = tuple[datetime | None, dict[str, Value] | None]

# Feast reads each view on its own. Holding one snapshot for the request keeps them in one release.
_request: ContextVar[Snapshot | None] = ContextVar("snapshot", default=None)


class PackedOnlineStoreConfig(FeastConfigBaseModel):
    type: str = f"{__name__}.PackedOnlineStore"


class PackedOnlineStore(FeastOnlineStore):
    _versioned_read_supported = False  # else Feast imports every store that it knows to find out
    _store: OnlineStore | None = None

    def get_online_features(self, config: RepoConfig, *args: Any, **kwargs: Any) -> OnlineResponse:
        def ask(snapshot: Snapshot) -> OnlineResponse:
            token = _request.set(snapshot)
            try:
                return FeastOnlineStore.get_online_features(self, config, *args, **kwargs)
            finally:
                _request.reset(token)

        return self._open(config).read(ask)

    def online_read(
        self,
        config: RepoConfig,
        table: FeatureView,
        entity_keys: list[EntityKey],
        requested_features: list[str] | None = None,
    ) -> list[Row]:
        def ask(snapshot: Snapshot) -> list[Row]:
            return _read(snapshot, table, entity_keys, requested_features)

        return ask(snapshot) if (snapshot := _request.get()) else self._open(config).read(ask)

    def online_write_batch(self, *args: Any, **kwargs: Any) -> None:
        raise SteelyardError(
            "Only validated features enter this store. Publish with `steelyard materialize`."
        )

    def update(self, *args: Any, **kwargs: Any) -> None:
        """`feast apply` has nothing to create or remove here."""

    def teardown(self, *args: Any, **kwargs: Any) -> None:
        """`feast teardown` leaves the published release in service."""

    def _open(self, config: RepoConfig) -> OnlineStore:
        self._store = self._store or open_store(existing_workspace(config.repo_path))
        return self._store


def _read(snapshot: Snapshot, view: FeatureView, keys: list[EntityKey], names: list[str] | None) -> list[Row]:
    fields = [field for field in view.features if names is None or field.name in names]
    if absent := [field.name for field in fields if field.name not in snapshot.head.feature_names]:
        raise SteelyardError(f"The published release has no feature {absent[0]}.")
    columns = [snapshot.head.feature_names.index(field.name) for field in fields]

    wanted = [_month_and_company(snapshot, key) for key in keys]
    by_month = defaultdict(list)
    for month, company in wanted:
        by_month[month].append(company)
    rows: dict[tuple[str, str], Row] = {}
    for month in by_month.keys() & snapshot.head.features.keys():
        stamp = datetime.combine(first_day(parse_month(month) + 1) - timedelta(days=1), time(), UTC)
        found, values = snapshot.features(month, by_month[month])
        for company, row in zip(found, values[:, columns].tolist(), strict=True):
            rows[month, company] = stamp, {
                field.name: Value(int32_val=int(value)) if field.dtype == Int32 else Value(float_val=value)
                for field, value in zip(fields, row, strict=True)
            }  # fmt: skip
    return [rows.get(key, (None, None)) for key in wanted]


def _month_and_company(snapshot: Snapshot, key: EntityKey) -> tuple[str, str]:
    given = {name: value.string_val for name, value in zip(key.join_keys, key.entity_values, strict=True)}
    if "company_id" not in given:
        raise SteelyardError("A lookup needs company_id.")
    return snapshot.resolve(given.get("month", LATEST)), given["company_id"]
