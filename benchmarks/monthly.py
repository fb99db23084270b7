"""Adding one month beside a rebuild from nothing, on the command line and in Python."""

import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from functools import partial
from pathlib import Path

import pandas as pd
import polars as pl

from benchmarks.harness import Finished, Result, agree, command, timed
from benchmarks.markets import FULL, ONE_EPOCH, SMALL, build, empty, files, once
from steelyard import pipeline
from steelyard.core.workspace import Workspace
from steelyard.feature_repo.releases import open_release
from steelyard.serving import Client

# July has the most to do: its run builds 19 open months, and closes a year.
_CASES = ((SMALL, date(2024, 12, 1)), (FULL, date(2024, 12, 1)), (FULL, date(2024, 7, 1)))
_DATED_BY = {"statements": "filed", "prices": "date", "index": "date"}


def adding_a_month(scratch: Path) -> Iterator[Result]:
    """Both must end with the same release, byte for byte, and the same scores."""
    for size, first_day in _CASES:
        prepare = partial(_prepare, files(scratch, size), first_day)
        month = _Month(once(scratch / f"{first_day:%B} {size}", prepare), scratch)
        for interface, add, rebuild in (
            ("command line", month.add_by_command, month.rebuild_by_commands),
            ("Python", month.add_in_python, month.rebuild_in_python),
        ):
            ours, theirs = timed(add, before=month.go_back), timed(rebuild, before=month.start_afresh)
            month.check()
            target = 5 if size == FULL else None
            yield Result(f"Adding {first_day:%B}, {size}, {interface}", ours, "A rebuild", theirs, target)


@dataclass
class _Month:
    prepared: Path
    scratch: Path

    def __post_init__(self) -> None:
        self.added, self.rebuilt = self.scratch / "added", self.scratch / "rebuilt"
        self.earlier = Workspace(self.prepared / "workspace")
        self.model = str(self.earlier.state.model)

    def go_back(self) -> None:
        shutil.rmtree(self.added, ignore_errors=True)
        shutil.copytree(self.earlier.root, self.added)
        os.sync()  # or the run would wait for the copy to reach the disk

    def start_afresh(self) -> None:
        empty(self.rebuilt, ONE_EPOCH)
        shutil.copytree(self.earlier.models, self.rebuilt / "models")

    def add_by_command(self) -> Finished:
        return command("steelyard", "monthly", self.prepared / "new", "--workspace", self.added)

    def add_in_python(self) -> None:
        pipeline.monthly(self.prepared / "new", workspace=self.added)

    def rebuild_by_commands(self) -> None:
        for step in (
            ["ingest", self.prepared / "all"],
            ["materialize"],
            ["models", "promote", self.model],
            ["score"],
        ):
            command("steelyard", *step, "--workspace", self.rebuilt)

    def rebuild_in_python(self) -> None:
        pipeline.ingest(self.prepared / "all", workspace=self.rebuilt)
        pipeline.materialize(workspace=self.rebuilt)
        pipeline.promote(self.model, self.rebuilt)
        pipeline.score(workspace=self.rebuilt)

    def check(self) -> None:
        roots = self.added, self.rebuilt
        agree(*(open_release(Workspace(root)).record for root in roots))
        ours, theirs = (Client(root).ranking().set_index("company_id")["probability"] for root in roots)
        pd.testing.assert_series_equal(ours, theirs, check_like=True, atol=1e-5)


def _prepare(tables: Path, first_day: date, folder: Path) -> None:
    """`all` the files up to a month's end; its `new` ones; and a `workspace` that has the `old` ones."""
    companies = pl.read_csv(tables / "companies.csv", infer_schema=False)
    for part in ("old", "new", "all"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    for name, column in _DATED_BY.items():
        rows = pl.read_csv(tables / f"{name}.csv", infer_schema=False)
        month = pl.col(column).str.to_date().dt.month_start()
        for part, test in (
            ("old", month < first_day),
            ("new", month == first_day),
            ("all", month <= first_day),
        ):
            rows.filter(test).write_csv(folder / part / f"{name}.csv")
            if name == "prices":  # each delivery lists all of its companies again, with any new listings
                companies.join(rows.filter(test), "company_id", "semi").write_csv(
                    folder / part / "companies.csv"
                )
    build(folder / "workspace", folder / "old")
