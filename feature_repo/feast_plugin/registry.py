"""Registering a release's views with Feast."""

import shutil
import warnings
from contextlib import suppress
from pathlib import Path

from feast import FeatureStore
from feast.protos.feast.core.Registry_pb2 import Registry
from feast.repo_config import load_repo_config
from google.protobuf.message import DecodeError

from ...core.files import replacing
from ...core.workspace import Workspace
from ..releases import Schema
from .objects import OWNER, feast_objects


def register(workspace: Workspace, schema: Schema) -> None:
    """As `feast apply`, but in one step, and keeping whatever else the user has registered."""
    config = load_repo_config(workspace.root, workspace.root / "feature_store.yaml")
    with replacing(workspace.registry) as scratch, warnings.catch_warnings(action="ignore"):
        scratch.unlink(missing_ok=True)
        if _is_readable(workspace.registry):
            shutil.copyfile(workspace.registry, scratch)
        config.registry.path = str(scratch)
        store = FeatureStore(repo_path=str(workspace.root), config=config)
        store.apply(list(feast_objects(schema).values()))
        for view in store.list_feature_views():
            if view.owner == OWNER and view.name not in schema:
                store.registry.delete_feature_view(view.name, store.project)


def _is_readable(registry: Path) -> bool:
    with suppress(FileNotFoundError, DecodeError):
        return bool(Registry.FromString(registry.read_bytes()).projects)
    return False
