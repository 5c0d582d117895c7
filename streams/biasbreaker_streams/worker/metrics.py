"""Prometheus metrics, and the pages `/health`, `/ready` and `/metrics` on Faust's web server."""

import errno
import math
import socket
import time
from bisect import bisect_left
from collections import Counter as Tally
from collections.abc import Iterator, Mapping
from itertools import accumulate
from typing import Any, cast

import faust
from aiohttp.web import BaseSite, SockSite
from faust.web import Request, Response, View
from faust.web.drivers.aiohttp import Web
from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from biasbreaker_streams.detect.findings import standing
from biasbreaker_streams.worker import logs
from biasbreaker_streams.worker.assignment import Assignment
from biasbreaker_streams.worker.commit import Commit
from biasbreaker_streams.worker.settings import DEFAULT_WEB_PORT, WorkerSettings
from biasbreaker_topics.base import Action, CircuitState
from biasbreaker_topics.decisions import Decision

SECONDS = (0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)
MOST_AXES = 64
"""Producers name their axes, so any beyond these many share the label `other`."""

METRICS_TYPE = "text/plain; version=0.0.4; charset=utf-8"
PORTS_TO_TRY = 256


class Metrics(Collector):
    """Counts committed decisions, but not by graph or node: producers name those, without bound."""

    def __init__(self, assignment: Assignment) -> None:
        self._assignment = assignment
        self._decisions: Tally[tuple[str, str, str]] = Tally()
        self._coverage: Tally[tuple[str, str]] = Tally()
        self._axes: set[str] = set()
        self._spent: Tally[str] = Tally()
        registry = CollectorRegistry()
        self.registry = registry
        self._latencies = [0] * (len(SECONDS) + 1)
        self._latency_sum = 0.0
        self._commits = Histogram(
            "biasbreaker_commit_seconds",
            "The time to write a transaction.",
            buckets=SECONDS,
            registry=registry,
        )
        self._learned = Counter("biasbreaker_evidence", "Evidence learned from.", registry=registry)
        self._faults = Counter("biasbreaker_faults", "Steps that raised and were undone.", registry=registry)
        ProcessCollector(registry=registry)
        registry.register(self)

    def count(self, commit: Commit, seconds: float) -> None:
        self._commits.observe(seconds)
        self._learned.inc(commit.learned)
        self._faults.inc(commit.faults)
        now = time.time()
        for decision, timestamp_ms in commit.decided:
            self._count_decision(decision)
            # Counted here: a `Histogram` takes two locks for each.
            waited = max(0.0, now - timestamp_ms / 1000)
            self._latencies[bisect_left(SECONDS, waited)] += 1
            self._latency_sum += waited
        for decision in commit.recorded:
            self._count_decision(decision)
        for cost in commit.costs:
            for name, amount in cast(dict[str, int], cost).items():
                self._spent[name] += amount

    def _count_decision(self, decision: Decision) -> None:
        self._decisions[decision.action, decision.state, decision.coverage] += 1
        if decision.action is not Action.RESAMPLE:
            for axis, coverage in decision.coverage_by_axis.items():
                self._coverage[self._label_of(axis), coverage] += 1

    def _label_of(self, axis: str) -> str:
        if len(self._axes) < MOST_AXES:
            self._axes.add(axis)
        return axis if axis in self._axes else "other"

    def collect(self) -> Iterator[Metric]:
        assignment = self._assignment
        supervisors = assignment.supervisors

        yield _family(
            CounterMetricFamily, "decisions", "Committed decisions.", "action state coverage", self._decisions
        )
        yield _family(
            CounterMetricFamily,
            "coverage",
            "Promotions and freezes, by axis.",
            "axis coverage",
            self._coverage,
        )
        yield HistogramMetricFamily(
            "biasbreaker_decision_seconds",
            "From an event's arrival at the broker to the commit of its decision.",
            list(zip(map(floatToGoString, (*SECONDS, math.inf)), accumulate(self._latencies), strict=True)),
            self._latency_sum,
        )
        for unit in ("calls", "tokens"):
            spent = {(kind,): self._spent[f"{kind}_{unit}"] for kind in ("real", "probe", "repair")}
            yield _family(
                CounterMetricFamily, f"model_{unit}", f"Model {unit} that guards report.", "kind", spent
            )

        lag = GaugeMetricFamily(
            "biasbreaker_lag",
            "Records that are not yet applied and committed.",
            labels=["topic", "partition"],
        )
        for partition, supervisor in supervisors.items():
            for topic, behind in supervisor.session.lag().items():
                lag.add_metric([topic.rpartition(".")[2], str(partition)], behind)
        yield lag

        rows = GaugeMetricFamily("biasbreaker_table_rows", "Rows held in memory.", labels=["table"])
        for name, table in assignment.worker.tables.items():
            rows.add_metric([name], len(table))
        yield rows

        yield from self._of_profiles()
        ready = assignment.unready() is None
        yield GaugeMetricFamily("biasbreaker_ready", "Whether every partition is being answered.", ready)
        yield GaugeMetricFamily(
            "biasbreaker_partitions", "Partitions assigned to this worker.", len(supervisors)
        )
        restarts = assignment.restarts + sum(supervisor.failures for supervisor in supervisors.values())
        yield CounterMetricFamily(
            "biasbreaker_partition_restarts", "Times that a partition failed and was restored.", restarts
        )

    def _of_profiles(self) -> Iterator[Metric]:
        """Only of the profiles that this worker owns, so that a sum over the fleet counts each once."""
        shards = self._assignment.worker.tables["profiles"].shards.values()
        profiles = [profile for shard in shards for profile in shard.values()]
        found = Tally((finding.graph, finding.node, finding.axis) for finding in standing(profiles))
        yield _family(
            GaugeMetricFamily, "findings", "Disparities found across runs.", "graph node axis", found
        )
        tripped = (profile for profile in profiles if profile.circuit.state is not CircuitState.CLOSED)
        circuits = Tally((one.graph, one.node, one.version, one.circuit.state) for one in tripped)
        yield _family(
            GaugeMetricFamily,
            "circuits",
            "Circuits that are not closed.",
            "graph node version state",
            circuits,
        )


def _family(
    kind: type[CounterMetricFamily | GaugeMetricFamily],
    name: str,
    text: str,
    labels: str,
    values: Mapping[Any, int],
) -> Metric:
    family = kind(f"biasbreaker_{name}", text, labels=labels.split())
    for names, value in values.items():
        family.add_metric([_printable(str(one)) for one in names], value)
    return family


def _printable(name: str) -> str:
    """Producers choose names, and labels end up in terminals and alerts."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in name)


class _Web(Web):
    listener: socket.socket

    def init_server(self) -> None:
        """Leaves out Faust's own pages, which would show the tables, and so payloads, to anyone."""

    def _create_site(self) -> BaseSite:
        return SockSite(self._runner, self.listener)


def serve_status(app: faust.App, settings: WorkerSettings, assignment: Assignment, metrics: Metrics) -> None:
    web = _Web(app)
    app.web = web
    web.listener = _listen(settings.web_host, settings.web_port)
    logs.info("listening", host=settings.web_host, port=web.listener.getsockname()[1])

    @app.page("/health")
    async def health(view: View, request: Request) -> Response:
        return view.json({"status": "alive"})

    @app.page("/ready")
    async def ready(view: View, request: Request) -> Response:
        reason = assignment.unready()
        body = {"status": reason or "ready", "partitions": sorted(assignment.supervisors)}
        return view.json(body, status=503 if reason else 200)

    @app.page("/metrics")
    async def exposition(view: View, request: Request) -> Response:
        return view.bytes(generate_latest(metrics.registry), headers={"Content-Type": METRICS_TYPE})


def _listen(host: str, wanted: int | None) -> socket.socket:
    """A port that was asked for must be free. The default moves on, so that workers can share a machine."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    ports = [wanted] if wanted else range(DEFAULT_WEB_PORT, DEFAULT_WEB_PORT + PORTS_TO_TRY)
    for port in ports:
        try:
            return socket.create_server((host, port), family=family)
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise ValueError(f"cannot listen on {host}:{port}: {error}") from None
    raise ValueError(f"port {ports[-1]} on {host} is in use: give another --web-port, or 0 for none")
