"""Segments that never change, and one head that names those in service.

A publish writes its segments, replaces the head, and then removes what the head no longer names. A
reader takes the head once and follows it, so it sees the old release or the new one, never a mix.
"""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

import numpy as np
import polars as pl
from pydantic import BaseModel

from ...core.errors import SteelyardError
from ...core.workspace import Workspace, is_workspace
from ..releases import REBUILD
from .backend import Backend, DamagedStoreError
from .codec import is_intact, sealed, unpack_rows, unpack_table, unsealed
from .sqlite import SqliteBackend

LATEST = "latest"
_HEAD, _OWNER = "head", "owner"
_COUNT = ""  # no company has this id; its row holds the segment's size and shows that the segment exists

Answer = TypeVar("Answer")


class Head(BaseModel, frozen=True):
    release: str
    month: str
    simulated: bool
    feature_names: list[str]
    history: str  # fingerprint of the feature rows before `month`
    model: str | None
    # The names of segments:
    companies: str
    features: dict[str, str]  # by month
    scores: dict[str, str]  # by month
    states: str | None  # the model's state entering `month`; None if it cannot score this release

    def segments(self) -> set[str]:
        return {self.companies, *self.features.values(), *self.scores.values(), *filter(None, [self.states])}


class OnlineStore:
    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self.table = lru_cache(maxsize=32)(lambda segment: unpack_table(self.rows(segment)))

    def head(self) -> Head | None:
        rows = unsealed(self._checked(_HEAD))
        return _parse_head(rows[_HEAD]) if rows else None

    def read(self, ask: Callable[["Snapshot"], Answer]) -> Answer:
        """Answer from one release. If a publish removes it meanwhile, ask again of the new one."""
        while True:
            if (head := self.head()) is None:
                raise NothingPublishedError(self.backend.location)
            try:
                return ask(Snapshot(self, head))
            except DamagedStoreError:
                if self.head() == head:
                    raise

    def rows(self, segment: str, keys: Sequence[str] | None = None) -> dict[str, bytes]:
        return unsealed(self._whole(segment, keys))

    def holds(self, segment: str) -> bool:
        """Whether the segment is there and whole."""
        try:
            self._whole(segment)
        except DamagedStoreError:
            return False
        return True

    def add(self, segment: str, make_rows: Callable[[], Mapping[str, bytes]]) -> str:
        """Write a segment unless it is there already. Its name must tell its content."""
        if not self.holds(segment):
            rows = make_rows()
            self.backend.write(segment, sealed({_COUNT: b"%d" % len(rows), **rows}))
        return segment

    def switch(self, head: Head) -> None:
        self.backend.write(_HEAD, sealed({_HEAD: head.model_dump_json().encode()}))
        for segment in self.backend.segments() - head.segments() - {_HEAD, _OWNER}:
            self.backend.write(segment, {})

    def _whole(self, segment: str, keys: Sequence[str] | None = None) -> dict[str, bytes]:
        rows = self._checked(segment, None if keys is None else [_COUNT, *keys])
        count = rows.pop(_COUNT, None)
        if count is None or (keys is None and int(count[:-4]) != len(rows)):
            raise DamagedStoreError(self.backend.location)
        return rows

    def _checked(self, segment: str, keys: Sequence[str] | None = None) -> dict[str, bytes]:
        if not is_intact(rows := self.backend.read(segment, keys)):
            raise DamagedStoreError(self.backend.location)
        return rows


class NothingPublishedError(SteelyardError):
    def __init__(self, location: str) -> None:
        super().__init__(f"The online store {location} is empty. {REBUILD.replace('rebuild', 'fill')}")


class Snapshot:
    """The store as one head describes it."""

    def __init__(self, store: OnlineStore, head: Head) -> None:
        self._store, self.head = store, head

    def resolve(self, month: str) -> str:
        return self.head.month if month == LATEST else month

    def features(self, month: str = LATEST, ids: Sequence[str] | None = None) -> tuple[list[str], np.ndarray]:
        """The month's members among `ids` (default: all) in order of id, and their feature rows."""
        segment = self.head.features.get(self.resolve(month))
        rows = self._store.rows(segment, ids) if segment else {}
        found = sorted(rows)
        return found, unpack_rows(map(rows.__getitem__, found), len(self.head.feature_names))

    def companies(self) -> pl.DataFrame:
        """Every known company as of the published month, and why it is out of the universe if it is."""
        return self._store.table(self.head.companies)

    def scores(self, month: str = LATEST) -> pl.DataFrame | None:
        segment = self.head.scores.get(self.resolve(month))
        return self._store.table(segment) if segment else None

    def states(self) -> pl.DataFrame | None:
        """company_id and state, for the published month's members in order of id."""
        return unpack_table(self._store.rows(self.head.states)) if self.head.states else None


def open_store(workspace: Workspace) -> OnlineStore:
    if url := workspace.settings.online.url:
        from .redis import RedisBackend

        return OnlineStore(RedisBackend(url))
    return OnlineStore(SqliteBackend(workspace.online_store))


def open_for_writing(workspace: Workspace) -> OnlineStore:
    """A copy of a workspace has the original's `online.url`, and must not publish over the original."""
    store = open_store(workspace)
    if workspace.settings.online.url:
        owner = Path(os.fsdecode(store.backend.read(_OWNER).get(_OWNER, bytes(workspace.root))))
        location = store.backend.location
        if (
            owner != workspace.root
            and is_workspace(owner)
            and open_store(Workspace(owner)).backend.location == location
        ):
            raise SteelyardError(
                f"The workspace {owner} publishes to {location}. "
                f"Give online.url another database in {workspace.settings_file}, or empty it."
            )
        store.backend.write(_OWNER, {_OWNER: bytes(workspace.root)})
    return store


@lru_cache(maxsize=4)
def _parse_head(text: bytes) -> Head:
    return Head.model_validate_json(text)
