"""The packed online store. Importing this does not import Feast."""

from .store import LATEST, Head, OnlineStore, Snapshot, open_for_writing, open_store

__all__ = ["LATEST", "Head", "OnlineStore", "Snapshot", "open_for_writing", "open_store"]
