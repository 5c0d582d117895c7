"""The gateway's Prometheus metrics. Their labels are nodes' names and fixed words, never a caller's text."""

from collections.abc import Callable

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from biasbreaker.gateway.http import HttpReply

_SECONDS = (0.005, 0.025, 0.1, 0.5, 1, 2.5, 5, 10, 30, 120, 600)


class Metrics:
    """`in_flight` and `open_runs` give those numbers when they are asked for."""

    def __init__(self, in_flight: Callable[[], int], open_runs: Callable[[], int]) -> None:
        registry = CollectorRegistry()
        self.registry = registry
        ProcessCollector(registry=registry)
        self._replies = Counter(
            "biasbreaker_gateway_replies",
            "Replies to callers.",
            ["node", "status", "coverage"],
            registry=registry,
        )
        self._seconds = Histogram(
            "biasbreaker_gateway_reply_seconds",
            "The time until a reply began, the model's own included.",
            ["node"],
            buckets=_SECONDS,
            registry=registry,
        )
        Gauge("biasbreaker_gateway_requests", "Requests under way.", registry=registry).set_function(
            in_flight
        )
        Gauge("biasbreaker_gateway_open_runs", "Runs held in memory.", registry=registry).set_function(
            open_runs
        )

    def count(self, node: str, reply: HttpReply, seconds: float) -> None:
        """`node` is empty for a request that reached none."""
        self._replies.labels(node, reply.status, reply.header("x-biasbreaker-coverage") or "none").inc()
        self._seconds.labels(node).observe(seconds)
