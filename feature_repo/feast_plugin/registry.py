"""Registering a release's views with Feast."""

import re
import shutil
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from feast import FeatureStore
from feast.protos.feast.core.Registry_pb2 import Registry
from feast.repo_config import load_repo_config
from google.protobuf.message import DecodeError

from ...core.errors import SteelyardError
from ...core.files import replacing
from ...core.workspace import Workspace
from ..releases import Schema
from .objects import OWNER, feast_objects


def register(workspace: Workspace, schema: Schema) -> None:
    """As `feast apply`, but in one step, and keeping whatever else the user has registered."""
    with replacing(workspace.registry) as scratch, plain_errors(workspace):
        config = load_repo_config(workspace.root, workspace.root / "feature_store.yaml")
        scratch.unlink(missing_ok=True)
        if _is_readable(workspace.registry):
            shutil.copyfile(workspace.registry, scratch)
        config.registry.path = str(scratch)
        store = FeatureStore(repo_path=str(workspace.root), config=config)
        store.apply(list(feast_objects(schema).values()))
        for view in store.list_feature_views():
            if view.owner == OWNER and view.name not in schema:
                store.registry.delete_feature_view(view.name, store.project)


@contextmanager
def plain_errors(workspace: Workspace) -> Iterator[None]:
    """No warnings, and one message for whatever Feast or a store's driver makes of the user's YAML."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (SteelyardError, OSError):
        raise
    except Exception as error:
        # Pydantic's and YAML's messages quote their input, which may hold a password.
        cause = re.sub(r" \[type=.*|\n.*errors\.pydantic\.dev.*|\n  in (?s:.*)", "", str(error)).rstrip(".")
        raise SteelyardError(
            f"Feast cannot work with {workspace.root / 'feature_store.yaml'}: {cause}. "
            "Once that is mended, run `steelyard materialize`."
        ) from None


def _is_readable(registry: Path) -> bool:
    with suppress(FileNotFoundError, DecodeError):
        return bool(Registry.FromString(registry.read_bytes()).projects)
    return False
