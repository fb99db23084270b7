"""Prometheus metrics of one server."""

import time
from collections.abc import Iterator
from functools import cache

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily, InfoMetricFamily, Metric
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ...core.errors import SteelyardError
from ..lookups import Lookups, Reader

_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 2.5)


def new_registry(reader: Reader) -> CollectorRegistry:
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    registry.register(_Published(reader))
    return registry


class Timed:
    """Counts and times requests by their route's name, so that no id becomes a label."""

    def __init__(self, app: ASGIApp, registry: CollectorRegistry) -> None:
        seconds = Histogram(
            "steelyard_request_seconds",
            "Time to answer",
            ["route", "code"],
            buckets=_BUCKETS,
            registry=registry,
        )
        self._app, self._seconds = app, cache(seconds.labels)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, code = time.perf_counter(), 500

        async def noting_the_code(message: Message) -> None:
            nonlocal code
            code = message.get("status", code)
            await send(message)

        try:
            return await self._app(scope, receive, noting_the_code)
        finally:
            route = getattr(scope.get("route"), "name", None) or "other"
            self._seconds(route, code).observe(time.perf_counter() - started)


class _Published(Collector):
    def __init__(self, reader: Reader) -> None:
        self._reader = reader

    def collect(self) -> Iterator[Metric]:
        try:
            metrics = self._reader.read(_of_release)
        except SteelyardError:
            metrics = []
        yield GaugeMetricFamily("steelyard_store_up", "Whether the online store answers", bool(metrics))
        yield from metrics


def _of_release(lookups: Lookups) -> list[Metric]:
    head = lookups.head
    about = {name: str(getattr(head, name) or "") for name in ("release", "month", "model")}
    current = bool(head.scores) and lookups.ranking().current
    return [
        InfoMetricFamily(
            "steelyard_published", "In service", about | {"simulated": str(head.simulated).lower()}
        ),
        GaugeMetricFamily("steelyard_scores_current", "Whether the serving model has scored it", current),
    ]
