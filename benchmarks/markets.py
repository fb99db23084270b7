"""The benchmarks' inputs: simulated markets and workspaces, each made once in a run."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from benchmarks.harness import command

ONE_EPOCH = "[model]\ntrials = 0\nmax_epochs = 1\nensemble_size = 1\n"
STAGES = ("ingest", "materialize", "train", "score")


class Size(NamedTuple):
    companies: int
    months: int

    def __str__(self) -> str:
        return f"{self.companies:,} x {self.months}"


SMALL, FULL = Size(500, 240), Size(10_000, 540)


def real_data(name: str) -> Path | None:
    folder = os.environ.get("STEELYARD_TEST_DATA")
    return Path(folder, name) if folder else None


def files(scratch: Path, size: Size) -> Path:
    """A folder of CSV tables that end in December 2024."""
    options = "--companies", size.companies, "--months", size.months
    return once(scratch / f"files {size}", lambda folder: command("steelyard", "simulate", folder, *options))


def workspace(scratch: Path, size: Size) -> Path:
    """A scored workspace of all of the market. Copy it before changing it."""
    return once(scratch / f"workspace {size}", lambda root: build(root, files(scratch, size)))


def build(root: Path, tables: Path) -> None:
    empty(root, ONE_EPOCH)
    for name in STAGES:
        stage(name, root, tables)


def stage(name: str, root: Path, tables: Path) -> object:
    return command("steelyard", name, *[tables] * (name == "ingest"), "--workspace", root)


def empty(root: Path, settings: str = "") -> None:
    shutil.rmtree(root, ignore_errors=True)
    root.mkdir()
    (root / "steelyard.toml").write_text(settings)


def once(folder: Path, make: Callable[[Path], object]) -> Path:
    """Benchmarks run in processes of their own, and share what they make through the scratch folder."""
    if not folder.exists():
        make(unfinished := folder.with_name(f"unfinished {folder.name}"))
        unfinished.rename(folder)
    return folder
