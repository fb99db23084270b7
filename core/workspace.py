"""The workspace: a folder of settings, tables, releases, models and scores.

Files are written under new names, and `state.json` is then replaced to point at them. A run that
stops early therefore leaves the previous state whole.
"""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

import polars as pl
from filelock import FileLock, Timeout
from pydantic import BaseModel

from .errors import SteelyardError
from .files import (
    file_fingerprint,
    fingerprint,
    parquet_bytes,
    read_record,
    write_bytes,
    write_record,
    write_text,
)
from .settings import Settings, read_toml
from .tables import LAYOUTS, Layout, Tables, empty_tables

FORMAT_VERSION = 1
_SETTINGS_FILE = "steelyard.toml"
_RESTORE = "Restore it from a backup, or run `steelyard ingest` on your files in a new workspace."


class _Format(BaseModel):
    format: int


class State(_Format):
    format: int = FORMAT_VERSION
    tables: dict[str, str] = {}  # table name -> fingerprint of its file
    release: str | None = None
    built_from: str | None = None  # the `data_fingerprint` that the release was last built from
    published_through: str | None = None  # the latest month ever published
    registry: str | None = None  # fingerprint of Feast's registry and the views put in it
    model: str | None = None
    earlier_models: list[str] = []  # those that served before, for rolling back
    demo: bool = False  # whether all that it holds is the demo's


class Workspace:
    """`root`, else the folder in `STEELYARD_WORKSPACE`, else `./workspace`. It is made on first use."""

    def __init__(self, root: "WorkspaceLike" = None) -> None:
        if isinstance(root, Workspace):
            root = root.root
        root = root or os.environ.get("STEELYARD_WORKSPACE") or "workspace"
        self.root: Path = Path(root).expanduser().resolve()
        self.settings_file = self.root / _SETTINGS_FILE
        self.releases = self.root / "releases"
        self.models = self.root / "models"
        self.searches = self.root / "searches"
        self.backtests = self.root / "backtests"
        self.scores = self.root / "scores"
        self.reports = self.root / "reports"
        self.online_store = self.root / "online.db"
        self.registry = self.root / "registry.db"
        self.corrections = self.root / "corrections.toml"
        self._tables = self.root / "tables"
        self._state = self.root / "state.json"

        if self.root.is_file():
            raise SteelyardError(f"The workspace {self.root} is a file. Name a folder.")
        if self._state.exists() and read_record(self._state, _Format, _RESTORE).format > FORMAT_VERSION:
            raise SteelyardError(f"{self.root} was written by a newer Steelyard. Upgrade to open it.")
        if not self.settings_file.exists():
            write_text(self.settings_file, Settings().to_toml())
        self.settings = read_toml(self.settings_file, Settings)

    @property
    def state(self) -> State:
        if not self._state.exists() and not any(self._tables.glob("*.parquet")):
            return State()
        return read_record(self._state, State, _RESTORE)

    def update_state(self, **changes: object) -> None:
        write_record(self._state, self.state.model_copy(update=changes))

    @contextmanager
    def locked(self, job: str) -> Iterator[None]:
        """Keep other writers out until the block or the process ends. Readers never take the lock."""
        lock, holder = FileLock(self.root / ".lock", timeout=0, is_singleton=True), self.root / ".holder"
        try:
            lock.acquire()
        except Timeout as error:
            who = holder.read_text("utf-8") if holder.exists() else "another run"
            raise SteelyardError(f"{self.root} is in use by {who}. Try again when it ends.") from error
        try:
            if lock.lock_counter == 1:
                since = f"since {datetime.now():%Y-%m-%d %H:%M:%S}"
                write_text(holder, f"`{job}` (process {os.getpid()} on {socket.gethostname()}, {since})")
            yield
        finally:
            lock.release()

    def read_tables(self, layouts: dict[str, Layout] = LAYOUTS) -> Tables:
        """Every plain table, or those of other layouts; one that was never ingested is empty."""
        return empty_tables(layouts) | {
            name: pl.read_parquet(content) for name, content in self.table_files(layouts).items()
        }

    def company_tables(self, company_id: str) -> Tables:
        """As `read_tables`, with one company's rows alone."""
        tables = empty_tables()
        for name, mark in self.state.tables.items():
            if name in tables:
                if file_fingerprint(path := self._table_file(name, mark)) != mark:
                    raise SteelyardError(f"{path} is missing or damaged. {_RESTORE}")
                own = pl.col("company_id") == company_id if "company_id" in tables[name] else True
                tables[name] = pl.scan_parquet(path, glob=False).filter(own).collect()
        return tables

    def data_fingerprint(self) -> str:
        """Of the stored tables and the corrections to them."""
        return fingerprint(str(sorted(self.state.tables.items())), file_fingerprint(self.corrections))

    def table_files(self, layouts: dict[str, Layout] = LAYOUTS) -> dict[str, bytes]:
        """The stored tables' files, checked for damage."""
        while True:
            marks = self.state.tables
            try:
                return {name: self._table_content(name, marks[name]) for name in marks if name in layouts}
            except SteelyardError:
                if self.state.tables == marks:  # else an ingest has replaced them meanwhile
                    raise

    def write_tables(self, tables: Tables) -> None:
        self.update_state()  # so that tables without a state always mean a lost state
        marks = dict(self.state.tables)
        for name, table in tables.items():
            content = parquet_bytes(table.rechunk())
            if (mark := fingerprint(content)) != marks.get(name):
                write_bytes(self._table_file(name, mark), content)
                marks[name] = mark
        self.update_state(tables=marks)
        current = {self._table_file(name, mark) for name, mark in marks.items()}
        for name in marks:
            for replaced in set(self._tables.glob(f"*{name}-{'?' * 16}.parquet*")) - current:
                replaced.unlink()

    def _table_content(self, name: str, mark: str) -> bytes:
        path = self._table_file(name, mark)
        try:
            if fingerprint(content := path.read_bytes()) == mark:
                return content
        except FileNotFoundError:
            pass
        raise SteelyardError(f"{path} is missing or damaged. {_RESTORE}")

    def _table_file(self, name: str, mark: str) -> Path:
        return self._tables / f"{name}-{mark}.parquet"


WorkspaceLike = Workspace | Path | str | None


def is_workspace(folder: Path) -> bool:
    return (folder / _SETTINGS_FILE).exists()


def existing_workspace(folder: Path | None) -> Workspace:
    """The workspace that Feast was opened in. A lookup must not turn another folder into one."""
    if folder is None or not is_workspace(Path(folder)):
        raise SteelyardError(f"{folder} holds no data. Open Feast in a workspace: FeatureStore('workspace').")
    return Workspace(folder)
