"""The steps that users run, as plain functions. Each imports its heavy libraries only when called."""

from ..core.errors import SteelyardError
from .intake import ingest
from .simulating import simulate

__all__ = ["SteelyardError", "ingest", "simulate"]
