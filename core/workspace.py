"""The workspace: a folder of settings, tables, releases and models.

Files are written under new names, and `state.json` is then replaced to point at them. A run that
stops early therefore leaves the previous state whole.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import BaseModel

from .errors import SteelyardError
from .files import fingerprint, read_parquet, read_record, write_record, write_table, write_text
from .settings import Settings, read_toml
from .tables import LAYOUTS, Tables

FORMAT_VERSION = 1


class State(BaseModel):
    format: int = FORMAT_VERSION
    tables: dict[str, str] = {}  # table name -> fingerprint
    release: str | None = None
    published_through: str | None = None  # the latest month ever published
    model: str | None = None
    demo: bool = False


class Workspace:
    """`root`, else the folder in `STEELYARD_WORKSPACE`, else `./workspace`. It is made on first use."""

    def __init__(self, root: "WorkspaceLike" = None) -> None:
        if isinstance(root, Workspace):
            root = root.root
        self.root: Path = (
            Path(root or os.environ.get("STEELYARD_WORKSPACE") or "workspace").expanduser().resolve()
        )
        self.releases = self.root / "releases"
        self.models = self.root / "models"
        self.scores = self.root / "scores"
        self.reports = self.root / "reports"
        self.online_store = self.root / "online.db"
        self.corrections = self.root / "corrections.toml"
        self._tables = self.root / "tables"
        self._state = self.root / "state.json"

        if self.root.is_file():
            raise SteelyardError(f"The workspace {self.root} is a file. Name a folder.")
        settings_file = self.root / "steelyard.toml"
        if not settings_file.exists():
            write_text(settings_file, Settings().to_toml())
        self.settings = read_toml(settings_file, Settings)
        if self.state.format > FORMAT_VERSION:
            raise SteelyardError(f"{self.root} was written by a newer Steelyard. Upgrade to open it.")

    @property
    def state(self) -> State:
        if not self._state.exists():
            return State()
        return read_record(self._state, State, "Restore it from a backup.")

    def update_state(self, **changes: object) -> None:
        write_record(self._state, self.state.model_copy(update=changes))

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other writers out. Readers never take the lock."""
        lock = FileLock(self.root / ".lock", timeout=0, is_singleton=True)
        try:
            lock.acquire()
        except Timeout as error:
            raise SteelyardError(f"Another run is writing to {self.root}. Try again when it ends.") from error
        try:
            yield
        finally:
            lock.release()

    def read_tables(self) -> Tables:
        """Every plain table; one that was never ingested is empty."""
        remedy = "Restore it from a backup, or ingest your files into a new workspace."
        stored = {
            name: read_parquet(self._table_file(name, mark), remedy)
            for name, mark in self.state.tables.items()
        }
        return {name: layout.empty() for name, layout in LAYOUTS.items()} | stored

    def write_tables(self, tables: Tables) -> None:
        marks = {name: fingerprint(table) for name, table in tables.items()}
        for name, table in tables.items():
            if marks[name] != self.state.tables.get(name):
                write_table(self._table_file(name, marks[name]), table)
        self.update_state(tables=self.state.tables | marks)
        current = {self._table_file(name, mark) for name, mark in self.state.tables.items()}
        for name in LAYOUTS:
            for replaced in set(self._tables.glob(f"{name}-{'?' * 16}.parquet")) - current:
                replaced.unlink()

    def _table_file(self, name: str, mark: str) -> Path:
        return self._tables / f"{name}-{mark}.parquet"


WorkspaceLike = Workspace | Path | str | None
