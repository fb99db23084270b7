"""The steps that users run, as plain functions. Each imports its heavy libraries only when called."""

from ..core.errors import SteelyardError
from .auditing import audit
from .intake import ingest
from .simulating import simulate

__all__ = ["SteelyardError", "audit", "ingest", "simulate"]
