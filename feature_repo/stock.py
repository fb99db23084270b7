"""A stock Feast online store, where feature_store.yaml names one. Only then is Feast imported.

The packed store stays, for what Feast's stores cannot hold: the companies, the model's states and the scores.
"""

import yaml

from ..core.errors import SteelyardError
from ..core.workspace import Workspace
from .online import Snapshot, open_store


def publish_to_stock_store(workspace: Workspace) -> None:
    if _uses_stock_store(workspace):
        from .feast_plugin.stock import mirror

        open_store(workspace).read(lambda snapshot: mirror(workspace, snapshot))


def as_feast_serves_it(workspace: Workspace, snapshot: Snapshot) -> Snapshot:
    """The snapshot, with its features read from the stock store if there is one."""
    if not _uses_stock_store(workspace):
        return snapshot
    from .feast_plugin.stock import StockSnapshot

    return StockSnapshot(workspace, snapshot)


def _uses_stock_store(workspace: Workspace) -> bool:
    path = workspace.root / "feature_store.yaml"
    try:
        config = yaml.safe_load(path.read_bytes()) if path.exists() else {"online_store": None}
        store = config.get("online_store", "sqlite")  # Feast's default
    except (yaml.YAMLError, AttributeError):  # the parser's words quote the line, which may hold a password
        raise SteelyardError(f"{path} is not valid YAML. Mend it, or delete it to get the default.") from None
    kind = store.get("type", "sqlite") if isinstance(store, dict) else store
    return bool(kind) and not str(kind).endswith(".PackedOnlineStore")
