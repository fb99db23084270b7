"""Making a workspace a Feast repo, without importing Feast when it already is one."""

from pathlib import Path

from ..core.files import file_fingerprint, fingerprint, write_text
from ..core.workspace import Workspace
from .releases import Schema

_IGNORED = "# The demo is a workspace of its own.\ndemo/\n"


def ensure_repo(workspace: Workspace, schema: Schema) -> None:
    for name in ("feature_store.yaml", "definitions.py"):
        if not (workspace.root / name).exists():
            write_text(workspace.root / name, Path(__file__).with_name(name).read_text("utf-8"))
    if not (workspace.root / ".feastignore").exists():
        write_text(workspace.root / ".feastignore", _IGNORED)

    def registered() -> str:
        return fingerprint(str(schema), file_fingerprint(workspace.registry))

    if workspace.state.registry != registered():
        from .feast_plugin.registry import register

        register(workspace, schema)
        workspace.update_state(registry=registered())
