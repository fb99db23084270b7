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

_LAST_MONTH = date(2024, 12, 1)
_DATED_BY = {"statements": "filed", "prices": "date", "index": "date"}


def adding_a_month(scratch: Path) -> Iterator[Result]:
    """Both must end with the same release, byte for byte, and the same scores."""
    for size in (SMALL, FULL):
        tables = files(scratch, size)
        month = _Month(tables, once(scratch / f"month {size}", partial(_prepare, tables)), scratch)
        for interface, add, rebuild in (
            ("command line", month.add_by_command, month.rebuild_by_commands),
            ("Python", month.add_in_python, month.rebuild_in_python),
        ):
            ours, theirs = timed(add, before=month.go_back), timed(rebuild, before=month.start_afresh)
            month.check()
            target = 5 if size == FULL else None
            yield Result(f"Adding a month, {size}, {interface}", ours, "A rebuild", theirs, target)


@dataclass
class _Month:
    tables: Path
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
        for step in (["ingest", self.tables], ["materialize"], ["models", "promote", self.model], ["score"]):
            command("steelyard", *step, "--workspace", self.rebuilt)

    def rebuild_in_python(self) -> None:
        pipeline.ingest(self.tables, workspace=self.rebuilt)
        pipeline.materialize(workspace=self.rebuilt)
        pipeline.promote(self.model, self.rebuilt)
        pipeline.score(workspace=self.rebuilt)

    def check(self) -> None:
        roots = self.added, self.rebuilt
        agree(*(open_release(Workspace(root)).record for root in roots))
        ours, theirs = (Client(root).ranking().set_index("company_id")["probability"] for root in roots)
        pd.testing.assert_series_equal(ours, theirs, check_like=True, atol=1e-5)


def _prepare(tables: Path, folder: Path) -> None:
    """`workspace`, which has all but the last month, and the `new` files."""
    for part in ("old", "new"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    shutil.copy(tables / "companies.csv", folder / "new")  # the whole list again, with the month's listings
    for name, column in _DATED_BY.items():
        rows = pl.read_csv(tables / f"{name}.csv", infer_schema=False)
        is_new = pl.col(column).str.to_date() >= _LAST_MONTH
        rows.remove(is_new).write_csv(folder / "old" / f"{name}.csv")
        rows.filter(is_new).write_csv(folder / "new" / f"{name}.csv")
    companies, prices = (
        pl.read_csv(path, infer_schema=False)
        for path in (tables / "companies.csv", folder / "old" / "prices.csv")
    )
    companies.join(prices, on="company_id", how="semi").write_csv(folder / "old" / "companies.csv")
    build(folder / "workspace", folder / "old")
