"""Feast's DuckDB offline store, pointed at the published release of the workspace that it is opened in.

Feast alone reads a relative path from the working directory, and an absolute one would send a copied
workspace to the original's files.
"""

from copy import copy
from typing import Any

from feast import FeatureView, FileSource, RepoConfig
from feast.data_source import DataSource
from feast.infra.offline_stores.duckdb import DuckDBOfflineStore, DuckDBOfflineStoreConfig
from feast.infra.offline_stores.offline_store import RetrievalJob

from ...core.workspace import existing_workspace
from ..releases import FEATURE_FILES, open_release
from .objects import SOURCE


class ReleaseOfflineStoreConfig(DuckDBOfflineStoreConfig):
    type: str = f"{__name__}.ReleaseOfflineStore"


class ReleaseOfflineStore(DuckDBOfflineStore):
    @staticmethod
    def get_historical_features(
        config: RepoConfig, feature_views: list[FeatureView], *args: Any, **kwargs: Any
    ) -> RetrievalJob:
        views, published = list(map(copy, feature_views)), _published(config)
        for view, original in zip(views, feature_views, strict=True):
            vars(view).update(vars(original))  # Feast's copy leaves some fields behind
            if view.batch_source and view.batch_source.name == SOURCE:
                view.batch_source = published
        return DuckDBOfflineStore.get_historical_features(config, views, *args, **kwargs)

    @staticmethod
    def pull_latest_from_table_or_query(
        config: RepoConfig, data_source: DataSource, *args: Any, **kwargs: Any
    ) -> RetrievalJob:
        source = _published(config) if data_source.name == SOURCE else data_source
        return DuckDBOfflineStore.pull_latest_from_table_or_query(config, source, *args, **kwargs)

    @staticmethod
    def pull_all_from_table_or_query(
        config: RepoConfig, data_source: DataSource, *args: Any, **kwargs: Any
    ) -> RetrievalJob:
        source = _published(config) if data_source.name == SOURCE else data_source
        return DuckDBOfflineStore.pull_all_from_table_or_query(config, source, *args, **kwargs)


def _published(config: RepoConfig) -> FileSource:
    folder = open_release(existing_workspace(config.repo_path)).paths("features")[0].parent
    # DuckDB takes the path for a pattern, in which a bracket quotes one character.
    quoted = "".join(f"[{char}]" if char in "*?[" else char for char in str(folder))
    return FileSource(name=SOURCE, path=f"{quoted}/{FEATURE_FILES}", timestamp_field="event_timestamp")
