"""Servers on loopback, and an HTTP client light enough not to hide their times."""

import json
import re
import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from benchmarks.harness import program
from tests.servers import free_port, wait_for_port


class Server(NamedTuple):
    port: int
    pid: int


@contextmanager
def running(name: str, *arguments: object) -> Iterator[Server]:
    """Run a server that takes `--port`."""
    port = free_port()
    command = [program(name), *map(str, arguments), "--port", str(port)]
    server = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        wait_for_port(port, server)
        yield Server(port, server.pid)
    finally:
        server.terminate()
        server.wait()


def request(path: str, body: object = None) -> bytes:
    """A GET, or with a body a POST."""
    if body is None:
        return f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode()
    text = json.dumps(body)
    headers = f"Host: localhost\r\nContent-Type: application/json\r\nContent-Length: {len(text)}"
    return f"POST {path} HTTP/1.1\r\n{headers}\r\n\r\n{text}".encode()


class Connection(socket.socket):
    def __init__(self, port: int) -> None:
        super().__init__()
        self.connect(("127.0.0.1", port))
        self.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def ask(self, request: bytes) -> bytes:
        """The answer's body. Any status but 200 raises."""
        self.sendall(request)
        head, _, body = self.recv(65536).partition(b"\r\n\r\n")
        length = re.search(rb"content-length: (\d+)", head)
        if not (length and head.startswith(b"HTTP/1.1 200")):
            raise RuntimeError(f"The server answered {head + body!r}")
        missing = int(length[1]) - len(body)
        return body + self.recv(missing, socket.MSG_WAITALL) if missing else body
