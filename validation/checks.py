"""Checks, the suites that hold them, and what came of them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import polars as pl

from ..panel.corrections import Waiver


class Expectation(NamedTuple):
    """One of Great Expectations' types and its arguments. Only `engine` imports that library."""

    type: str
    arguments: dict[str, Any]


def expect(type: str, **arguments: Any) -> Expectation:
    return Expectation(f"expect_{type}", arguments)


@dataclass(frozen=True)
class Fault:
    detail: str
    column: str | None = None
    month: str | None = None


@dataclass(frozen=True)
class Check:
    """One rule, under the name that users waive it by."""

    name: str
    rule: str  # what must hold, as a clause
    remedy: str  # what to do if it does not, as a clause
    expectations: Sequence[Expectation]
    blocking: bool = True
    # Every month over a statistic's limit. Waivers need them all, and Great Expectations gives a sample.
    faults: Sequence[Fault] = ()


@dataclass(frozen=True)
class Suite:
    name: str
    description: str
    rows: pl.DataFrame  # what Great Expectations is shown
    key: tuple[str, ...]  # the columns that name a row
    checks: Sequence[Check]
    is_whole: bool = True  # false if `rows` are only the witnesses of a table


@dataclass(frozen=True)
class Outcome:
    check: Check
    suite: str
    faults: list[Fault]
    waived: list[Fault] = field(default_factory=list)

    @property
    def status(self) -> Literal["passed", "waived", "warning", "failed"]:
        if self.faults:
            return "failed" if self.check.blocking else "warning"
        return "waived" if self.waived else "passed"

    @property
    def finding(self) -> str:
        """Where the check first failed, and how much further the fault reaches."""
        first, *others = faults = self.faults or self.waived
        text = " ".join(filter(None, (first.detail, first.month and f"in {first.month}")))
        text += f" ({first.column})" if first.column else ""
        months = sorted({fault.month for fault in faults if fault.month})
        columns = {fault.column for fault in others} - {first.column, None}
        further = [
            _counted(len(columns), "other column"),
            months[1:] and f"{_counted(len(months) - 1, 'other month')} up to {months[-1]}",
        ]
        reach = " and ".join(part for part in further if part)
        return f"{text}, and also in {reach}" if reach else text

    @property
    def sentence(self) -> str:
        return (
            f"{self.check.name}: {self.check.rule}, but that fails for {self.finding}; {self.check.remedy}, "
            "or waive the check in corrections.toml."
        )

    def after(self, waivers: Sequence[Waiver]) -> "Outcome":
        own = [waiver for waiver in waivers if waiver.check == self.check.name]
        standing: list[Fault] = []
        waived: list[Fault] = []
        for fault in self.faults:
            covered = any(waiver.covers(fault.month, fault.column) for waiver in own)
            (waived if covered else standing).append(fault)
        return Outcome(self.check, self.suite, standing, waived)


@dataclass(frozen=True)
class SuiteRun:
    suite: Suite  # without its rows
    outcomes: list[Outcome]
    met: int  # expectations
    evaluated: int
    sections: list[dict[str, Any]]  # its page of the Data Docs, as the library's renderer describes it


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count > 1)}" if count else ""
