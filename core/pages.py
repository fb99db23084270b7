"""HTML pages that stand alone: users' text is escaped, the style is inlined and nothing is requested."""

from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

# Holds even if markup were to slip into a page: no script runs and nothing is fetched.
CONTENT_SECURITY_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'"


@cache
def templates(folder: Path) -> Environment:
    """The templates in `folder`. Each extends `page.html`, filling its `title`, `body` and maybe `style`."""
    environment = Environment(
        loader=FileSystemLoader([folder, Path(__file__).parent]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["content_security_policy"] = CONTENT_SECURITY_POLICY
    environment.filters["thousands"] = "{:,}".format
    return environment
