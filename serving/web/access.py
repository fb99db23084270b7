"""Who may ask: with no API key only this machine, and with one whoever gives it."""

import base64
import hmac
import re
from contextlib import suppress
from functools import lru_cache
from ipaddress import ip_address

from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from ...core.errors import SteelyardError

KEY_VARIABLE = "STEELYARD_API_KEY"
OPEN_PATHS = ("/healthz", "/readyz")  # for load balancers; they give no data

_NO_KEY = JSONResponse(
    {
        "status": "unauthorized",
        "detail": "Give the API key: `Authorization: Bearer KEY`, or as the password.",
    },
    401,
    {"WWW-Authenticate": 'Basic realm="Steelyard"'},  # makes a browser ask for it
)
_OTHER_HOST = JSONResponse(
    {"status": "forbidden", "detail": f"Use localhost. To answer to other names, set {KEY_VARIABLE}."}, 403
)


def check_key(host: str, api_key: str | None) -> None:
    if api_key is None and not _is_loopback(host):
        raise SteelyardError(
            f"Other machines can reach {host!r}, so serving there needs an API key. Set {KEY_VARIABLE}."
        )
    if api_key is not None and not re.fullmatch("[!-~]{16,}", api_key):
        raise SteelyardError(f"{KEY_VARIABLE} must be 16 or more ASCII characters, with no spaces.")


class Guard:
    """Without a key the Host header must be loopback too: a web site can point its own name at 127.0.0.1."""

    def __init__(self, app: ASGIApp, api_key: str | None) -> None:
        self._app, self._key = app, api_key and api_key.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if scope["type"] == "http" and scope["path"] not in OPEN_PATHS:
            headers = dict(scope["headers"])
            if self._key:
                app = app if hmac.compare_digest(_given_key(headers), self._key) else _NO_KEY
            elif not _names_loopback(headers.get(b"host", b"localhost")):
                app = _OTHER_HOST
        await app(scope, receive, send)


def _given_key(headers: dict[bytes, bytes]) -> bytes:
    scheme, _, value = headers.get(b"authorization", b"").partition(b" ")
    if scheme.lower() == b"basic":
        with suppress(ValueError):
            return base64.b64decode(value).partition(b":")[2]
    return value if scheme.lower() == b"bearer" else b""


@lru_cache(maxsize=16)
def _names_loopback(header: bytes) -> bool:
    return _is_loopback(re.sub(r":\d*$", "", header.decode("latin-1")).strip("[]"))


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host.lower() == "localhost"
