"""SEC EDGAR: company facts, submissions and ticker lists."""

from .reader import read

__all__ = ["read"]
