"""Lookups, scoring and publishing beside stock Feast, on SQLite and on Redis, for about 5,000 companies.

python -m benchmarks.serving [http] [client] [scoring] [publishing] [load]
"""

import io
import json
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, redirect_stdout
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from threading import Event
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
import polars as pl

from benchmarks.loopback import Connection, program, request, running
from benchmarks.stock_feast import SERVE_OPTIONS, StockFeast
from steelyard import pipeline
from steelyard.core.workspace import Workspace
from steelyard.feature_repo.online import open_store
from steelyard.feature_repo.releases import open_release
from steelyard.ingest.simulation import simulate_market
from steelyard.serving import Client
from steelyard.serving.live import go_live
from steelyard.serving.scoring import fit_model, score_month
from steelyard.training.network import Hyperparameters
from tests.servers import RedisServer

COMPANIES, WINDOW = 7_700, 48  # no history is longer than the peer's window, so both give the same scores
BEFORE = "2024-11"
_SETTINGS = "[model]\ntrials = 0\nmax_epochs = 1\nensemble_size = 1\n"

Figures = dict[str, float]


@dataclass(frozen=True)
class Setting:
    """A workspace with its last month in service, and a place for its peers, on one back end."""

    workspace: Workspace
    earlier_release: str
    redis: RedisServer | None

    def peer(self, name: str, rows: pd.DataFrame | None = None) -> StockFeast:
        if rows is None:
            rows = (
                Client(self.workspace)
                .features()
                .drop(columns=["asked", "ticker", "month", "status", "detail"])
            )
        return StockFeast(self.workspace.root.with_name(name), rows, self.redis)

    def go_back_a_month(self) -> None:
        go_live(
            self.workspace, open_release(self.workspace, self.earlier_release), self.workspace.state.model
        )


def compare_http(setting: Setting, lookups: int = 3_000) -> Figures:
    """One company's features. The peer's figure is the best of its ways of asking, for each statistic."""
    peer, expected = setting.peer("http").materialize().add_services(), Client(setting.workspace).features()
    ids, expected = expected["company_id"], expected[peer.names].to_numpy()
    ways = [{"features": peer.references}, *({"feature_service": name} for name in peer.services)]

    def percentiles(port: int, ask: Callable[[str], bytes], parse: Callable[[dict], dict]) -> np.ndarray:
        rows, seconds, answers = np.random.default_rng(0).integers(len(ids), size=lookups + 200), [], []
        with Connection(port) as connection:
            for message in [ask(ids[row]) for row in rows]:
                started = time.perf_counter()
                answers.append(connection.ask(message))
                seconds.append(time.perf_counter() - started)
        values = [[found[name] for name in peer.names] for found in map(parse, map(json.loads, answers))]
        np.testing.assert_array_equal(np.float32(values), expected[rows])
        return np.percentile(seconds[200:], [50, 99]) * 1e3

    def of_feast(answer: dict) -> dict:
        values = (result["values"][0] for result in answer["results"])
        return dict(zip(answer["metadata"]["feature_names"], values, strict=True))

    def to_feast(way: dict, company: str) -> bytes:
        return request("/get-online-features", way | {"entities": {"company_id": [company]}})

    with running("feast", "-c", peer.folder, "serve", *SERVE_OPTIONS) as port:
        theirs = np.min([percentiles(port, partial(to_feast, way), of_feast) for way in ways], axis=0)
    with running("steelyard", "serve", "--workspace", setting.workspace.root) as port:
        ours = percentiles(
            port, lambda id: request(f"/v1/companies/{id}/features"), lambda it: it["features"]
        )
    return _beside("median, ms", ours[0], theirs[0]) | _beside("p99, ms", ours[1], theirs[1])


def compare_client(setting: Setting) -> Figures:
    """Every member's features, by id, as a DataFrame."""
    peer, client = setting.peer("client").materialize().add_services(), Client(setting.workspace)
    ids = client.features()["company_id"].sample(frac=1, random_state=0).tolist()
    ours, found = _timed(lambda: client.features(ids), 9)
    figures: Figures = {"companies": len(ids)}
    for service in peer.services:
        theirs, values = _timed(partial(peer.read, ids, service), 3)
        np.testing.assert_array_equal(np.float32(values), found[peer.names])
        figures |= _beside(f"{service}, s", ours, theirs)
    return figures


def compare_scoring(setting: Setting, sample: int = 50) -> Figures:
    """The store to probabilities, warm. The peer runs the same model over each company's window."""
    workspace = setting.workspace
    release, store = open_release(workspace), open_store(workspace)
    names, (_, model) = (
        release.record.feature_names,
        fit_model(workspace, workspace.state.model, release.record),
    )
    ours, scores = _timed(lambda: store.read(lambda snapshot: score_month(snapshot, model)), 9)
    ids, expected = scores["company_id"].to_list(), scores["probability"].to_numpy()

    history = release.scan("features").filter(pl.col("company_id").is_in(ids)).collect()
    company = history["company_id"].replace_strict(ids, range(len(ids))).to_numpy()
    step = history.select(pl.int_range(pl.len()).over("company_id")).to_series().to_numpy()
    windows, last = np.zeros((len(ids), WINDOW, len(names)), np.float32), np.bincount(company) - 1
    windows[company, step] = history.select(names).cast(pl.Float32).to_numpy()

    def scored(read: Callable[[], np.ndarray], repeats: int) -> float:
        def run() -> np.ndarray:
            values = read().reshape(-1, WINDOW, len(names))
            probability = model.run(values, model.initial_state(len(values))).probability
            return probability[np.arange(len(values)), last[: len(values)]]

        seconds, found = _timed(run, repeats)
        np.testing.assert_allclose(found, expected[: len(found)], atol=1e-5)
        return seconds

    packed = pd.DataFrame({"company_id": ids, "window": [window.tobytes() for window in windows]})
    peer = setting.peer("windows", packed).materialize()
    best = scored(lambda: np.frombuffer(b"".join(peer.read(ids)[:, 0]), np.float32), 3)

    keys = [f"{company} {month}" for company in ids[:sample] for month in range(WINDOW)]
    rows = pd.DataFrame(windows[:sample].reshape(len(keys), -1), columns=names).assign(company_id=keys)
    scalars = setting.peer("scalars", rows).materialize()
    usual = scored(lambda: np.float32(scalars.read(keys)), 1) * len(ids) / sample
    return (
        {"companies": len(ids)}
        | _beside("s", ours, best)
        | _beside("the usual way, scaled up, s", ours, usual)
    )


def compare_publishing(setting: Setting, repeats: int = 3) -> Figures:
    """A new month, from Parquet. Ours includes the model's states and checks the older months."""
    workspace, release, ours, theirs = setting.workspace, open_release(setting.workspace), [], []
    for turn in range(repeats):
        setting.go_back_a_month()
        ours.append(_timed(lambda: go_live(workspace, release, workspace.state.model), 1)[0])
        peer = setting.peer(f"publishing{turn}")
        their_bytes = _growth(
            setting, peer.folder, lambda peer=peer: theirs.append(_timed(peer.materialize, 1)[0])
        )
    found = Client(workspace).features()
    np.testing.assert_array_equal(np.float32(peer.read(found["company_id"].tolist())), found[peer.names])

    store = open_store(workspace)
    rows = store.backend.read(store.head().features[release.record.month])
    scratch = store if setting.redis else open_store(Workspace(workspace.root.with_name("one month")))
    our_bytes = _growth(
        setting, workspace.root.with_name("one month"), lambda: scratch.backend.write("0" * 16, rows)
    )
    return _beside("s", np.median(ours), np.median(theirs)) | _beside(
        "a month, MB", our_bytes / 1e6, their_bytes / 1e6
    )


def hold_load(setting: Setting, clients: int = 32, seconds: float = 60) -> Figures:
    """Lookups without a pause while `steelyard monthly` publishes. An error or a mixed answer raises."""
    workspace, expected, done = setting.workspace, {}, Event()
    for change in (lambda: None, setting.go_back_a_month):
        change()
        features, ranking = Client(workspace).features(), Client(workspace).ranking()
        values = features.set_index("company_id").iloc[:, 5:]
        expected[features.attrs["release"], features.attrs["month"]] = (
            dict(zip(values.index, values.to_numpy().tolist(), strict=True)),
            dict(zip(ranking["company_id"], ranking["probability"].tolist(), strict=True)),
        )
    ids = sorted(set.intersection(*(set(features) for features, _ in expected.values())))

    def keep_asking(port: int, seed: int) -> list[tuple[str, float]]:
        random, answers = np.random.default_rng(seed), []
        with Connection(port) as connection:
            while not done.is_set():
                asked, kind = [ids[row] for row in random.integers(len(ids), size=20)], random.integers(10)
                route = "score" if kind < 3 else "features"
                message = (
                    request(f"/v1/companies/{asked[0]}/{route}")
                    if kind
                    else request("/v1/features", {"companies": asked})
                )
                started = time.perf_counter()
                answer = json.loads(connection.ask(message))
                answers.append((answer["release"], time.perf_counter() - started))
                features, scores = expected[answer["release"], answer["month"]]
                if not kind:
                    right = [row["values"] for row in answer["companies"]] == [features[id] for id in asked]
                elif route == "score":
                    right = answer["probability"] == scores[asked[0]]
                else:
                    right = [*answer["features"].values()] == features[asked[0]]
                if not right:
                    raise RuntimeError(f"A mixed answer: {answer}")
        return answers

    with (
        running("steelyard", "serve", "--workspace", workspace.root) as port,
        ThreadPoolExecutor(clients) as pool,
    ):
        started, askers = (
            time.perf_counter(),
            [pool.submit(keep_asking, port, seed) for seed in range(clients)],
        )
        try:
            time.sleep(seconds / 6)
            subprocess.run(
                [program("steelyard"), "monthly", "--workspace", workspace.root],
                check=True,
                capture_output=True,
            )
            time.sleep(max(seconds / 6, started + seconds - time.perf_counter()))
        finally:
            done.set()
        answers = pd.DataFrame(
            [answer for asker in askers for answer in asker.result()], columns=["release", "s"]
        )
    if answers["release"].nunique() != 2:
        raise RuntimeError("The publish did not show.")
    return {
        "seconds": time.perf_counter() - started,
        "answers, all checked": len(answers),
        "of them from the new release": (answers["release"] != setting.earlier_release).sum(),
        "median, ms": answers["s"].median() * 1e3,
        "p99, ms": answers["s"].quantile(0.99) * 1e3,
    }


COMPARISONS = {
    "http": compare_http,
    "client": compare_client,
    "scoring": compare_scoring,
    "publishing": compare_publishing,
    "load": hold_load,
}


def run(names: list[str]) -> Iterator[tuple[str, str, Figures]]:
    """Each named comparison on each back end."""
    with tempfile.TemporaryDirectory() as folder:
        original, earlier_release = _workspace(Path(folder))
        for name in names:
            for backend in ("SQLite", "Redis") if shutil.which("redis-server") else ("SQLite",):
                with _setting(original, earlier_release, backend) as setting:
                    figures = COMPARISONS[name](setting)
                yield name, backend, figures


def _workspace(folder: Path) -> tuple[Path, str]:
    """Two months published and scored, by one network of two layers of 64 units."""
    (folder / "steelyard.toml").write_text(_SETTINGS)
    pipeline.ingest(simulate_market(COMPANIES, WINDOW).tables, workspace=folder)
    earlier = pipeline.materialize(BEFORE, folder)
    with mock.patch(
        "steelyard.training.search.Hyperparameters", partial(Hyperparameters, hidden_size=64, layers=2)
    ):
        (size,) = pipeline.train(workspace=folder).hyperparameters
    if (size["layers"], size["hidden_size"]) != (2, 64):
        raise RuntimeError(f"The model is not of the size meant: {size}")
    pipeline.score(workspace=folder)
    pipeline.monthly(workspace=folder)
    return folder, earlier.release


@contextmanager
def _setting(original: Path, earlier_release: str, backend: str) -> Iterator[Setting]:
    with (
        tempfile.TemporaryDirectory() as folder,
        warnings.catch_warnings(action="ignore"),
        redirect_stdout(io.StringIO()),
    ):
        root = shutil.copytree(original, Path(folder, "workspace"))
        if backend == "SQLite":
            yield Setting(Workspace(root), earlier_release, None)
            return
        with RedisServer(folder) as redis:
            (root / "steelyard.toml").write_text(f'{_SETTINGS}[online]\nurl = "{redis.url}"\n')
            pipeline.score(workspace=root)
            yield Setting(Workspace(root), earlier_release, redis)


def _growth(setting: Setting, folder: Path, write: Callable[[], object]) -> int:
    """The bytes that a write adds: to Redis's memory, or to the pages of the folder's SQLite database."""

    def size() -> int:
        if setting.redis:
            return setting.redis.client.info("memory")["used_memory_dataset"]
        with closing(sqlite3.connect(folder / "online.db")) as database:
            return database.execute(
                "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
            ).fetchone()[0]

    before = size()
    write()
    return size() - before


def _timed(run: Callable[[], Any], repeats: int) -> tuple[float, Any]:
    """The median seconds, and the last result."""
    seconds = []
    for _ in range(repeats):
        started = time.perf_counter()
        result = run()
        seconds.append(time.perf_counter() - started)
    return float(np.median(seconds)), result


def _beside(what: str, ours: float, theirs: float) -> Figures:
    return {f"{what}: Steelyard": ours, f"{what}: Feast": theirs, f"{what}: ratio": theirs / ours}


if __name__ == "__main__":
    for name, backend, figures in run(sys.argv[1:] or list(COMPARISONS)):
        print(
            f"{name} on {backend}",
            *(f"  {label}: {value:,.6g}" for label, value in figures.items()),
            sep="\n",
            flush=True,
        )
