"""Explaining one score. This imports neither torch, Feast nor Great Expectations."""

from typing import TYPE_CHECKING

from ..core.workspace import WorkspaceLike
from ..serving import Client

if TYPE_CHECKING:
    from ..serving.explanation import Explanation


def explain(company: str, workspace: WorkspaceLike = None) -> "Explanation":
    """The latest score of the company with this id or ticker, its drivers and their trails."""
    return Client(workspace).explain(company)
