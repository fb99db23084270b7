"""The online store in one SQLite file. Its write-ahead log lets readers go on during a write."""

import os
import sqlite3
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from .backend import DamagedStoreError, UnreachableStoreError

# A power cut can undo the last writes, in order, which is no worse than a run that stopped before them.
_SET_UP = """
PRAGMA page_size = 16384; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA secure_delete = OFF;
CREATE TABLE IF NOT EXISTS rows (segment TEXT, key TEXT, value BLOB, UNIQUE (segment, key));
"""
_READ = "SELECT key, value FROM rows WHERE segment = ?"
_MANY_KEYS = 999  # more than one query is sure to take; the whole segment is read for them


class SqliteBackend:
    def __init__(self, path: Path) -> None:
        self.location = str(path)
        self._path = path
        self._thread = threading.local()

    def read(self, segment: str, keys: Sequence[str] | None = None) -> dict[str, bytes]:
        if not self._path.exists():
            return {}
        with self._connected() as database:
            if keys is not None and len(keys) < _MANY_KEYS:
                query = f"{_READ} AND key IN ({','.join('?' * len(keys))})"
                return dict(database.execute(query, [segment, *keys]))
            rows = dict(database.execute(_READ, [segment]))
        return rows if keys is None else {key: rows[key] for key in keys if key in rows}

    def write(self, segment: str, rows: Mapping[str, bytes]) -> None:
        with self._connected() as database, database:
            database.execute("DELETE FROM rows WHERE segment = ?", [segment])
            database.executemany(
                "INSERT INTO rows VALUES (?, ?, ?)", ((segment, *row) for row in rows.items())
            )

    def segments(self) -> set[str]:
        with self._connected() as database:
            return {segment for (segment,) in database.execute("SELECT DISTINCT segment FROM rows")}

    def repair(self) -> None:
        try:
            with self._connected() as database:
                if database.execute("PRAGMA integrity_check(1)").fetchone() == ("ok",):
                    return
        except DamagedStoreError:
            pass
        self._disconnect()
        for ending in ("-wal", "-shm", ""):
            Path(f"{self._path}{ending}").unlink(missing_ok=True)

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        """This thread's connection. A fork, or a file that was rebuilt, gets a new one."""
        try:
            if getattr(self._thread, "opened", None) != self._identity():
                self._disconnect()
                self._thread.database = database = sqlite3.connect(self._path, timeout=30)
                database.executescript(_SET_UP)
                self._thread.opened = self._identity()
            yield self._thread.database
        except sqlite3.DatabaseError as error:
            self._disconnect()
            trouble = getattr(error, "sqlite_errorname", "SQLITE_CORRUPT")
            if trouble.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR")):
                raise DamagedStoreError(self.location) from error
            raise UnreachableStoreError(self.location, error) from error

    def _identity(self) -> tuple[int, int | None]:
        return os.getpid(), self._path.stat().st_ino if self._path.exists() else None

    def _disconnect(self) -> None:
        if database := vars(self._thread).get("database"):
            database.close()
        vars(self._thread).clear()
