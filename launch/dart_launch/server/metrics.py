"""Prometheus metrics."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily
from prometheus_client.registry import Collector
from starlette.types import Message, Scope, Send

from dart_vtg.runtime.stage_clock import Stage

_CLIENT_LEFT = 499
_BUCKETS = (0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 30, 120, 600)


class Metrics(Collector):
    def __init__(self, stage_seconds: Callable[[], Mapping[Stage, float]]) -> None:
        self._stage_seconds = stage_seconds
        self.waiting = 0
        self.registry = registry = CollectorRegistry()
        self._requests = Counter(
            "dart_vtg_requests", "HTTP requests.", ["path", "status"], registry=registry
        )
        self._seconds = Histogram(
            "dart_vtg_request_seconds", "Their time.", ["path"], registry=registry, buckets=_BUCKETS
        )
        self.queries = Counter(
            "dart_vtg_queries",
            "Queries by route: fast, slow, none or failed.",
            ["route"],
            registry=registry,
        )
        self.features = Counter(
            "dart_vtg_feature_lookups",
            "Where a video's features came from: memory and disk are cache hits, scan is a miss.",
            ["origin"],
            registry=registry,
        )
        depth = Gauge("dart_vtg_queue_depth", "Requests waiting or running.", registry=registry)
        depth.set_function(lambda: self.waiting)
        ProcessCollector(registry=registry)
        registry.register(self)

    def collect(self) -> Iterator[CounterMetricFamily]:
        family = CounterMetricFamily(
            "dart_vtg_stage_seconds", "How long each stage has been busy.", labels=["stage"]
        )
        for stage, seconds in self._stage_seconds().items():
            family.add_metric([stage], seconds)
        yield family

    @contextmanager
    def request(self, scope: Scope, send: Send) -> Iterator[Send]:
        status, start = _CLIENT_LEFT, time.perf_counter()

        async def noting_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            yield noting_status
        finally:
            # The route's pattern, so that clients cannot make labels without end.
            path = getattr(scope.get("route"), "path", "other")
            self._requests.labels(path, status).inc()
            self._seconds.labels(path).observe(time.perf_counter() - start)
