"""Time and memory of each stage as a whole command: as the data grows, and with the default settings."""

import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import psutil

from benchmarks.harness import Measure, Result, skipped, timed
from benchmarks.markets import FULL, ONE_EPOCH, STAGES, Size, empty, files, once, real_data, stage

_COMPANIES = (1_000, 3_000, 10_000, 30_000)


def scale(scratch: Path) -> Iterator[Result]:
    """Each size beside the one before it, scaled up by their companies. `train` fits for one epoch."""
    smaller: tuple[Size, dict[str, Measure]] | None = None
    for size in (Size(companies, FULL.months) for companies in _COMPANIES):
        limit = 8 if size <= FULL else 16
        if psutil.virtual_memory().available < limit * 1e9:
            skipped(str(size), f"it may take {limit} GB, and less memory is free")
            return
        measures = _stages(root := scratch / "scale", files(scratch, size), ONE_EPOCH)
        once(scratch / f"workspace {size}", root.rename)
        for name, ours in measures.items():
            peer = smaller and f"{smaller[0]}, scaled up"
            theirs = smaller and smaller[1][name].times(size.companies / smaller[0].companies)
            yield Result(f"`{name}`, {size}", ours, peer or "", theirs, target=1, memory_limit=limit)
        smaller = size, measures


def with_defaults(scratch: Path) -> Iterator[Result]:
    if not (real := real_data("us_panel")):
        skipped("The real panel", "STEELYARD_TEST_DATA does not name a folder of real data")
    for market, tables in (("real panel", real), (FULL, files(scratch, FULL))):
        if tables:
            for name, ours in _stages(scratch / "defaults", tables, "").items():
                yield Result(f"`{name}`, {market}", ours, memory_limit=8)
    shutil.rmtree(scratch / "defaults")


def _stages(root: Path, tables: Path, settings: str) -> dict[str, Measure]:
    empty(root, settings)
    return {name: timed(partial(stage, name, root, tables), repeats=1) for name in STAGES}
