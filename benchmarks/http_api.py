"""`steelyard serve` beside `feast serve`, and under load through a publish."""

import json
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from threading import Event

import numpy as np

from benchmarks.harness import Measure, Result, agree, command, timed
from benchmarks.loopback import Connection, Server, request, running
from benchmarks.services import Service, services
from benchmarks.stock_feast import SERVE_OPTIONS
from steelyard.serving import Client

_WARM_UP, _LOOKUPS = 200, 2_000
_CLIENTS, _SECONDS = 32, 60


def lookups(scratch: Path) -> Iterator[Result]:
    for service in services(scratch):
        yield from _lookups(service)


def load(scratch: Path) -> Iterator[Result]:
    for service in services(scratch, small_too=False):
        yield from _load(service)


def _lookups(service: Service) -> Iterator[Result]:
    """One company's features. The peer's figure is the best of its ways of asking, for each statistic."""
    peer, expected = service.peer("http").materialize().add_services(), Client(service.workspace).features()
    expected = expected.sample(_WARM_UP + _LOOKUPS, replace=True, random_state=0)
    ways = [{"features": peer.references}, *({"feature_service": name} for name in peer.services)]

    def measure(server: Server, ask: Callable[[str], bytes], parse: Callable[[dict], dict]) -> Measure:
        messages = iter([*map(ask, expected["company_id"])])
        with Connection(server.port) as connection:
            found = timed(lambda: connection.ask(next(messages)), len(expected), server=server.pid)
        values = [[row[name] for name in peer.names] for row in map(parse, map(json.loads, found.answers))]
        np.testing.assert_array_equal(np.float32(values), expected[peer.names])
        return replace(found, values=found.values[_WARM_UP:])

    def of_feast(answer: dict) -> dict:
        values = (result["values"][0] for result in answer["results"])
        return dict(zip(answer["metadata"]["feature_names"], values, strict=True))

    def to_feast(way: dict, company: str) -> bytes:
        return request("/get-online-features", way | {"entities": {"company_id": [company]}})

    with running("feast", "-c", peer.folder, "serve", *SERVE_OPTIONS) as server:
        theirs = [measure(server, partial(to_feast, way), of_feast) for way in ways]
    with running("steelyard", "serve", "--workspace", service.workspace.root) as server:
        ours = measure(server, lambda id: request(f"/v1/companies/{id}/features"), lambda it: it["features"])
    for name, statistic in (("median", lambda found: found), ("p99", _p99)):
        best = min(map(statistic, theirs), key=lambda found: found.median)
        yield Result(f"One lookup, {name}, {service}", statistic(ours), "`feast serve`", best, target=3)


def _load(service: Service) -> Iterator[Result]:
    """Lookups without a pause while `steelyard monthly` publishes. An error or a mixed answer raises."""
    workspace, expected, done = service.workspace, {}, Event()
    for change in (lambda: None, service.go_back_a_month):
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
                    agree([row["values"] for row in answer["companies"]], [features[id] for id in asked])
                elif route == "score":
                    agree(answer["probability"], scores[asked[0]])
                else:
                    agree([*answer["features"].values()], features[asked[0]])
        return answers

    def publish_midway() -> None:
        end = time.monotonic() + _SECONDS
        time.sleep(_SECONDS / 6)
        command("steelyard", "monthly", "--workspace", workspace.root)
        time.sleep(max(_SECONDS / 6, end - time.monotonic()))

    with (
        running("steelyard", "serve", "--workspace", workspace.root) as server,
        ThreadPoolExecutor(_CLIENTS) as pool,
    ):
        askers = [pool.submit(keep_asking, server.port, seed) for seed in range(_CLIENTS)]
        try:
            whole = timed(publish_midway, repeats=1, server=server.pid)
        finally:
            done.set()
        releases, seconds = zip(*(answer for asker in askers for answer in asker.result()), strict=True)
    agree(len(set(releases)), 2)  # the publish showed
    job, waits = f"{_CLIENTS} clients, {service}", replace(whole, values=seconds)
    yield Result(f"{job}: median of {len(seconds):,} checked answers in {whole}", waits)
    yield Result(f"{job}: p99", _p99(waits))


def _p99(times: Measure) -> Measure:
    return replace(times, values=[np.percentile(times.values, 99)])
