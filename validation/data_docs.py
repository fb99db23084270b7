"""Great Expectations' Data Docs: its own renderer's pages, through a view of ours.

Its stock view loads scripts, styles and a logo from the web, and writes some of users' text as markup.
"""

from collections.abc import Sequence
from pathlib import Path
from string import Template
from typing import Any

from ..core.pages import templates
from .checks import SuiteRun

_STATUS = {"\u2705": "Met", "\u274c": "Not met"}


def page_name(suite: str) -> str:
    return f"suite-{suite}.html"


def data_docs(runs: Sequence[SuiteRun], notice: str | None) -> dict[str, str]:
    """Each page by its file name."""
    template = templates(Path(__file__).parent).get_template("data_docs.html")
    shared = {"notice": notice, "page_name": page_name, "words": _words}
    pages = {page_name(run.suite.name): template.render(shared, run=run) for run in runs}
    return pages | {"index.html": template.render(shared, runs=runs, run=None)}


def _words(text: dict[str, Any]) -> str:
    """One of the renderer's string templates, as plain text."""
    values = text.get("params", {}) | {"html_success_icon": "", "data_asset_name": "in memory"}
    if icon := values.get("markdown_status_icon"):
        return _STATUS.get(icon, icon)
    return Template(str(text["template"])).safe_substitute(values).strip()
