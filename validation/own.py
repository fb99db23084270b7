"""Users' own expectations, from the workspace's `expectations.toml`. They see every row."""

from collections.abc import Mapping
from datetime import date, datetime, time
from pathlib import Path
from typing import Any

import polars as pl
from pydantic import ConfigDict, Field

from ..core.errors import SteelyardError
from ..core.settings import Section, read_toml
from .checks import Check, Expectation, Suite
from .worker import in_worker

Subject = tuple[pl.LazyFrame, tuple[str, ...]]  # rows, and the columns that name a row


class _Entry(Section):
    model_config = ConfigDict(extra="allow")  # the other keys are the expectation's arguments

    name: str = Field(pattern=r"^[\w-]+$")
    on: str
    type: str
    blocking: bool = True


class _File(Section):
    expectation: list[_Entry] = Field([])


def own_suites(path: Path, subjects: Mapping[str, Subject]) -> list[Suite]:
    entries = read_toml(path, _File).expectation if path.exists() else []
    checks: dict[str, list[Check]] = {}
    for number, entry in enumerate(entries):
        try:
            if entry.name in (earlier.name for earlier in entries[:number]):
                raise SteelyardError("an earlier expectation has this name.")
            checks.setdefault(entry.on, []).append(_check(entry, subjects))
        except SteelyardError as error:
            raise SteelyardError(f"{path}, expectation {entry.name}: {error}") from error
    return [
        Suite(f"own_{on}", f"Your own expectations of {on}", subjects[on][0].collect(), subjects[on][1], own)
        for on, own in checks.items()
    ]


def _check(entry: _Entry, subjects: Mapping[str, Subject]) -> Check:
    if entry.on not in subjects:
        raise SteelyardError(f"`on` must be one of {', '.join(subjects)}.")
    arguments = entry.model_extra or {}
    expectation = Expectation(entry.type, {key: _comparable(value) for key, value in arguments.items()})
    in_worker("check_expectation", *expectation)
    columns = subjects[entry.on][0].collect_schema().names()
    if "column" in arguments and arguments["column"] not in columns:
        raise SteelyardError(
            f"{entry.on} has no column {arguments['column']!r}. It has: {', '.join(columns)}."
        )
    settings = ", ".join(f"{key} = {value}" for key, value in arguments.items())
    rule = arguments.get("description") or f"{entry.on} should meet {entry.type} ({settings})"
    remedy = "correct the data or change expectations.toml"
    return Check(f"own.{entry.name}", rule.rstrip("."), remedy, [expectation], entry.blocking)


def _comparable(value: Any) -> Any:
    """pandas holds dates as timestamps, and compares them only with datetimes."""
    if isinstance(value, list):
        return list(map(_comparable, value))
    return datetime.combine(value, time()) if type(value) is date else value
