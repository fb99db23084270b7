"""Online store and model bundle to scores, lookups and pages. Nothing here imports torch or Feast."""

from .client import Client

__all__ = ["Client"]
