"""What the online store needs from a database: named segments of binary rows."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from ...core.errors import SteelyardError
from ..releases import REBUILD


class DamagedStoreError(SteelyardError):
    def __init__(self, location: str) -> None:
        super().__init__(f"The online store {location} is damaged. {REBUILD}")


class UnreachableStoreError(SteelyardError):
    def __init__(self, location: str, cause: object) -> None:
        super().__init__(f"Cannot use the online store {location}: {str(cause).rstrip('.')}.")


class Backend(Protocol):
    location: str

    def read(self, segment: str, keys: Sequence[str] | None = None) -> dict[str, bytes]:
        """The rows that exist of those named, or all rows, as of one moment."""

    def write(self, segment: str, rows: Mapping[str, bytes]) -> None:
        """Replace the whole segment in one step. No rows removes it."""

    def segments(self) -> set[str]: ...

    def repair(self) -> None:
        """Start empty if the database itself is damaged."""
