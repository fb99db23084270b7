"""The online store in Redis, for several serving machines: one hash for each segment."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from ...core.errors import SteelyardError
from .backend import DamagedStoreError, UnreachableStoreError

_PREFIX = "steelyard:"  # other keys in the database are left alone
_READ_SECONDS, _WRITE_SECONDS = 1, 60


class RedisBackend:
    def __init__(self, url: str) -> None:
        scheme, address = url.split("://", 1)
        self.location = f"{scheme}://{address.partition('?')[0].rpartition('@')[2]}"  # with no password
        try:
            self._reader, self._writer = _client(url, _READ_SECONDS), _client(url, _WRITE_SECONDS)
        except (TypeError, ValueError, redis.RedisError):
            raise SteelyardError(
                f"online.url ({self.location}) has a port or an option that the Redis client does not take."
            ) from None

    def read(self, segment: str, keys: Sequence[str] | None = None) -> dict[str, bytes]:
        with self._explained():
            if keys is None:
                return {key.decode(): row for key, row in self._reader.hgetall(_PREFIX + segment).items()}
            rows = self._reader.hmget(_PREFIX + segment, keys) if keys else []
            return {key: row for key, row in zip(keys, rows, strict=True) if row is not None}

    def write(self, segment: str, rows: Mapping[str, bytes]) -> None:
        with self._explained(), self._writer.pipeline(transaction=True) as step:
            step.unlink(_PREFIX + segment)
            if rows:
                step.hset(_PREFIX + segment, mapping=rows)
            step.execute()

    def segments(self) -> set[str]:
        with self._explained():
            names = self._writer.scan_iter(f"{_PREFIX}*", count=10_000)
            return {name.decode().removeprefix(_PREFIX) for name in names}

    def repair(self) -> None:
        """Redis looks after its own files, and a damaged segment is simply written again."""

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except UnicodeDecodeError as error:
            raise DamagedStoreError(self.location) from error
        except redis.RedisError as error:
            if str(error).startswith("WRONGTYPE"):
                raise DamagedStoreError(self.location) from error
            # The client's words for a failed transaction quote the rows that were sent.
            cause = str(error).rpartition("caused error: ")[2]
            raise UnreachableStoreError(self.location, cause) from error


def _client(url: str, seconds: float) -> Any:
    """One more try, at once, replaces a connection that a restart of the server has broken."""
    client = redis.Redis.from_url(
        url,
        socket_connect_timeout=_READ_SECONDS,
        socket_timeout=seconds,
        retry=Retry(NoBackoff(), 1, supported_errors=(redis.ConnectionError,)),
    )
    client.connection_pool.make_connection()  # opens nothing, but checks the URL's options
    return client
