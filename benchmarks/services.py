"""Workspaces in service on SQLite and on Redis, for the benchmarks beside stock Feast."""

import shutil
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import pandas as pd

from benchmarks.harness import agree, skipped
from benchmarks.markets import ONE_EPOCH, Size, empty, files, once
from benchmarks.stock_feast import StockFeast
from steelyard import pipeline
from steelyard.core.workspace import Workspace
from steelyard.feature_repo.releases import open_release
from steelyard.serving import Client
from steelyard.serving.live import go_live
from steelyard.training.network import Hyperparameters
from tests.servers import RedisServer

WINDOW = 48  # no history is longer than the peer's window, so both give the same scores
FEW, MANY = Size(500, WINDOW), Size(7_700, WINDOW)  # the second ends with about 5,000 members


@dataclass(frozen=True)
class Service:
    """A workspace with its last month in service, and a place for its peers, on one back end."""

    workspace: Workspace
    size: Size
    redis: RedisServer | None

    def __str__(self) -> str:
        return f"{len(Client(self.workspace).features()):,} companies, {'Redis' if self.redis else 'SQLite'}"

    def target(self, ratio: float) -> float | None:
        """The targets are set for 5,000 companies."""
        return ratio if self.size == MANY else None

    def peer(self, name: str, rows: pd.DataFrame | None = None) -> StockFeast:
        if rows is None:
            rows = Client(self.workspace).features()
            rows = rows.drop(columns=["asked", "ticker", "month", "status", "detail"])
        return StockFeast(self.workspace.root.with_name(name), rows, self.redis)

    def go_back_a_month(self) -> None:
        earlier = open_release(self.workspace, min(self.workspace.releases.iterdir()).name)
        go_live(self.workspace, earlier, self.workspace.state.model)


def services(scratch: Path, small_too: bool = True) -> Iterator[Service]:
    """Each is a copy, which lasts until the next is asked for."""
    for size, on_redis in [(FEW, False)] * small_too + [(MANY, False), (MANY, True)]:
        if on_redis and not shutil.which("redis-server"):
            skipped("Redis", "redis-server is not installed")
            return
        original = once(scratch / f"service {size}", partial(_two_months, files(scratch, size)))
        with TemporaryDirectory() as folder, RedisServer(folder) if on_redis else nullcontext() as redis:
            root = shutil.copytree(original, Path(folder, "workspace"))
            if redis:
                (root / "steelyard.toml").write_text(f'{ONE_EPOCH}[online]\nurl = "{redis.url}"\n')
                pipeline.score(workspace=root)
            yield Service(Workspace(root), size, redis)


def _two_months(tables: Path, root: Path) -> None:
    """Published and scored, by one network of two layers of 64 units."""
    empty(root, ONE_EPOCH)
    pipeline.ingest(tables, workspace=root)
    pipeline.materialize("2024-11", root)
    two_by_64 = partial(Hyperparameters, hidden_size=64, layers=2)
    with mock.patch("steelyard.training.search.Hyperparameters", two_by_64):
        (size,) = pipeline.train(workspace=root).hyperparameters
    agree((size["layers"], size["hidden_size"]), (2, 64))
    pipeline.score(workspace=root)
    pipeline.monthly(workspace=root)
