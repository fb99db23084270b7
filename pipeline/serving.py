"""Serving lookups and the page over HTTP."""

import os

from ..core.workspace import Workspace, WorkspaceLike

DEFAULT_HOST, DEFAULT_PORT = "127.0.0.1", 8000


def serve(port: int = DEFAULT_PORT, host: str = DEFAULT_HOST, workspace: WorkspaceLike = None) -> None:
    """Serve until interrupted. Any address but loopback needs a key in `STEELYARD_API_KEY`."""
    from ..serving.web.access import KEY_VARIABLE
    from ..serving.web.server import run_server

    run_server(Workspace(workspace), host, port, os.environ.get(KEY_VARIABLE) or None)
