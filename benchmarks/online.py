"""Reading, scoring from and publishing to the online store in Python, beside stock Feast."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

from benchmarks.harness import Measure, Result, timed
from benchmarks.services import WINDOW, Service, services
from steelyard.core.workspace import Workspace
from steelyard.feature_repo.online import open_store
from steelyard.feature_repo.releases import open_release
from steelyard.serving import Client
from steelyard.serving.live import go_live
from steelyard.serving.scoring import fit_model, score_month

_SAMPLE = 50  # companies that are scored the usual way


def client(scratch: Path) -> Iterator[Result]:
    """Every member's features, by id, as a DataFrame."""
    for service in services(scratch):
        peer, reader = service.peer("client").materialize().add_services(), Client(service.workspace)
        ids = reader.features()["company_id"].sample(frac=1, random_state=0).tolist()
        ours = timed(partial(reader.features, ids), 9)
        for name in peer.services:
            theirs = timed(partial(peer.read, ids, name))
            np.testing.assert_array_equal(np.float32(theirs.answer), ours.answer[peer.names])
            yield Result(f"`Client.features`, {service}", ours, f"Feast, {name}", theirs, service.target(50))


def scoring(scratch: Path) -> Iterator[Result]:
    for service in services(scratch):
        yield from _scoring(service)


def publishing(scratch: Path) -> Iterator[Result]:
    for service in services(scratch):
        yield from _publishing(service)


def _scoring(service: Service) -> Iterator[Result]:
    """The store to probabilities, warm. The peer runs the same model over each company's window."""
    workspace = service.workspace
    release, store = open_release(workspace), open_store(workspace)
    names = release.record.feature_names
    _, model = fit_model(workspace, workspace.state.model, release.record)
    ours = timed(lambda: store.read(lambda snapshot: score_month(snapshot, model)), 9)
    ids, expected = ours.answer["company_id"].to_list(), ours.answer["probability"].to_numpy()

    history = release.scan("features").filter(pl.col("company_id").is_in(ids)).collect()
    company = history["company_id"].replace_strict(ids, range(len(ids))).to_numpy()
    step = history.select(pl.int_range(pl.len()).over("company_id")).to_series().to_numpy()
    windows, last = np.zeros((len(ids), WINDOW, len(names)), np.float32), np.bincount(company) - 1
    windows[company, step] = history.select(names).cast(pl.Float32).to_numpy()

    def scored(read: Callable[[], np.ndarray]) -> Measure:
        def run() -> np.ndarray:
            values = read().reshape(-1, WINDOW, len(names))
            probability = model.run(values, model.initial_state(len(values))).probability
            return probability[np.arange(len(values)), last[: len(values)]]

        theirs = timed(run)
        np.testing.assert_allclose(theirs.answer, expected[: len(theirs.answer)], atol=1e-5)
        return theirs

    packed = pd.DataFrame({"company_id": ids, "window": [window.tobytes() for window in windows]})
    peer = service.peer("windows", packed).materialize()
    best = scored(lambda: np.frombuffer(b"".join(peer.read(ids)[:, 0]), np.float32))
    yield Result(f"Scoring, {service}", ours, "Feast, windows as bytes", best, service.target(10))

    keys = [f"{company} {month}" for company in ids[:_SAMPLE] for month in range(WINDOW)]
    rows = pd.DataFrame(windows[:_SAMPLE].reshape(len(keys), -1), columns=names).assign(company_id=keys)
    scalars = service.peer("scalars", rows).materialize()
    usual = scored(lambda: np.float32(scalars.read(keys))).times(len(ids) / _SAMPLE)
    yield Result(f"Scoring, {service}", ours, f"Feast, scalars, scaled up from {_SAMPLE}", usual)


def _publishing(service: Service) -> Iterator[Result]:
    """A new month, from Parquet. Ours includes the model's states and checks the older months."""
    workspace, release, peers = service.workspace, open_release(service.workspace), []
    ours = timed(lambda: go_live(workspace, release, workspace.state.model), 5, service.go_back_a_month)

    def new_peer() -> None:
        peers.append(peer := service.peer(f"publishing{len(peers)}"))
        before.append(_bytes_used(service, peer.folder))

    before: list[int] = []
    theirs = timed(lambda: peers[-1].materialize(), before=new_peer)
    peer, found = peers[-1], Client(workspace).features()
    their_bytes = _bytes_used(service, peer.folder) - before[-1]
    np.testing.assert_array_equal(np.float32(peer.read(found["company_id"].tolist())), found[peer.names])
    target = service.target(10 if service.redis else 20)
    yield Result(f"Publishing a month, {service}", ours, "Feast's `materialize`", theirs, target)

    store, spare = open_store(workspace), Workspace(workspace.root.with_name("one month"))
    rows = store.backend.read(store.head().features[release.record.month])
    our_bytes = -_bytes_used(service, spare.root)
    (store if service.redis else open_store(spare)).backend.write("0" * 16, rows)
    our_bytes += _bytes_used(service, spare.root)
    ours, theirs = (Measure([size / 1e6], "MB") for size in (our_bytes, their_bytes))
    yield Result(f"A month's size, {service}", ours, "Feast", theirs, None if service.redis else target)


def _bytes_used(service: Service, folder: Path) -> int:
    """Redis's memory, or the pages of the folder's SQLite database."""
    if service.redis:
        return service.redis.client.info("memory")["used_memory_dataset"]
    with closing(sqlite3.connect(folder / "online.db")) as database:
        query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        return database.execute(query).fetchone()[0]
