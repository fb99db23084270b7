"""Listening on an address."""

import socket
from contextlib import suppress

import uvicorn

from ...core.errors import SteelyardError
from ...core.progress import note
from ...core.workspace import Workspace
from .access import check_key
from .app import create_app


def run_server(workspace: Workspace, host: str, port: int, api_key: str | None) -> None:
    check_key(host, api_key)
    app = create_app(workspace, api_key)
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0]
        raise SteelyardError(
            f"Cannot listen on {host} port {port}: {cause}. Try --port or --host."
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    address = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
    note(f"Serving {workspace.root} at {address} (API reference: {address}/docs). Ctrl-C stops it.")
    config = uvicorn.Config(app, log_level="error", access_log=False, ws="none", proxy_headers=False)
    with listener, suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])
