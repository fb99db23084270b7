"""The workspace: a folder of settings, tables, releases, models and scores.

Files are written under new names, and `state.json` is then replaced to point at them. A run that
stops early therefore leaves the previous state whole.
"""

import os
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import TypeVar

from filelock import FileLock, Timeout
from pydantic import BaseModel

from .errors import SteelyardError
from .files import file_fingerprint, fingerprint, read_record, write_record, write_text
from .settings import Settings, read_toml
from .table_files import RESTORE, TableFiles
from .tables import LAYOUTS, Tables

FORMAT_VERSION = 1
_SETTINGS_FILE = "steelyard.toml"

Answer = TypeVar("Answer")


class _Format(BaseModel):
    format: int


class State(_Format):
    format: int = FORMAT_VERSION
    tables: dict[str, str] = {}  # such as "index" or "prices-2024" -> fingerprint of its file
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
        self.expectations = self.root / "expectations.toml"
        self.checkpoint = self.root / "checkpoint"
        self._tables = self.root / "tables"
        self._state = self.root / "state.json"

        if self.root.is_file():
            raise SteelyardError(f"The workspace {self.root} is a file. Name a folder.")
        if self._state.exists() and read_record(self._state, _Format, RESTORE).format > FORMAT_VERSION:
            raise SteelyardError(f"{self.root} was written by a newer Steelyard. Upgrade to open it.")
        if not self.settings_file.exists():
            write_text(self.settings_file, Settings().to_toml())
        self.settings = read_toml(self.settings_file, Settings)

    @property
    def state(self) -> State:
        if not self._state.exists() and not any(self._tables.glob("*.parquet")):
            return State()
        return read_record(self._state, State, RESTORE)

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

    @property
    def table_files(self) -> TableFiles:
        return TableFiles(self._tables, self.state.tables)

    def from_tables(self, ask: Callable[[TableFiles], Answer]) -> Answer:
        """Answer from one version of the tables. If an ingest replaces it meanwhile, ask again."""
        while True:
            files = self.table_files
            try:
                return ask(files)
            except (SteelyardError, FileNotFoundError):
                if self.table_files == files:
                    raise

    def read_tables(self, first_year: int = 0) -> Tables:
        """Every plain table; one that was never ingested is empty.

        `first_year` leaves out the earlier files of the tables that are stored by year.
        """
        return self.from_tables(
            lambda files: {name: files.read(layout, first_year) for name, layout in LAYOUTS.items()}
        )

    def company_tables(self, company_id: str) -> Tables:
        """As `read_tables`, with one company's rows alone."""
        return self.from_tables(
            lambda files: {
                name: files.read(layout, company_id=company_id) for name, layout in LAYOUTS.items()
            }
        )

    def write_tables(self, tables: Tables, first_year: int = 0) -> None:
        """Replace what `read_tables` gives for that year."""
        self.update_state()  # so that tables without a state always mean a lost state
        self.update_state(tables=self.table_files.with_tables(tables, first_year).marks)
        self.table_files.prune()

    def data_fingerprint(self) -> str:
        """Of the stored tables and the corrections to them."""
        return fingerprint(str(sorted(self.state.tables.items())), file_fingerprint(self.corrections))


WorkspaceLike = Workspace | Path | str | None


def is_workspace(folder: Path) -> bool:
    return (folder / _SETTINGS_FILE).exists()


def existing_workspace(folder: Path | None) -> Workspace:
    """The workspace that Feast was opened in. A lookup must not turn another folder into one."""
    if folder is None or not is_workspace(Path(folder)):
        raise SteelyardError(f"{folder} holds no data. Open Feast in a workspace: FeatureStore('workspace').")
    return Workspace(folder)
