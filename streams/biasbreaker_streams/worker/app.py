"""The Faust app, with two agents and five tables, and the process that runs it until it exits."""

import asyncio
import gc
import logging
import multiprocessing
import os
import signal
import tempfile
from collections.abc import Callable
from typing import Any, NoReturn, cast

import faust
from aiokafka.errors import KafkaError
from faust.app import BootStrategy
from faust.types import StreamT
from mode.utils.queues import FlowControlEvent

from biasbreaker_streams.connection import ensure_topics
from biasbreaker_streams.processor import Processor, Tables
from biasbreaker_streams.worker import logs
from biasbreaker_streams.worker.assignment import Assignment, Stalled, Transport
from biasbreaker_streams.worker.metrics import Metrics, serve_status
from biasbreaker_streams.worker.partition import InputBatch, WorkerContext
from biasbreaker_streams.worker.restore import ProfileTail, UnreadableState
from biasbreaker_streams.worker.settings import FAILED, MISCONFIGURED, WorkerSettings
from biasbreaker_streams.worker.steps import Steps
from biasbreaker_streams.worker.tables import ShardedTable
from biasbreaker_topics.names import Topics

TABLE_HELP = {
    "runs": "Each run's averages, breaker and audit chain head, by run id.",
    "weights": "Katz weights, by the graph's digest.",
    "profiles": "Noise floors and findings, by graph, node and version.",
    "ledger": "The partition's own audit chain.",
    "offsets": "The next record to read from each input topic.",
}

STOP_SECONDS = 8.0
# Tables hold many small objects and no cycles; at Python's default the collector keeps rescanning them.
YOUNG_OBJECTS = 50_000


class _SteadyFlow(FlowControlEvent):
    """At a rebalance Faust would halt the agents and empty their queues, which loses what was in them."""

    def suspend(self) -> None: ...

    def clear(self) -> None: ...


class _Boot(BootStrategy):
    # Every write goes through a partition's own transactional producer.
    enable_kafka_producer = False


class _App(faust.App):
    BootStrategy = _Boot

    def _create_directories(self) -> None:
        """A worker keeps nothing on disk."""


def build_app(
    settings: WorkerSettings, partitions: int, processor: Callable[..., Processor] = Processor
) -> faust.App:
    """Call inside the event loop, once the topics exist with this many `partitions` each."""
    topics = Topics(settings.prefix)
    app = _App(
        settings.prefix,
        Table=ShardedTable,
        TableManager=Assignment,
        table_standby_replicas=0,
        topic_allow_declare=False,
        topic_disable_leader=True,
        web_enabled=settings.web_port != 0,
        datadir=tempfile.gettempdir(),
    )
    app.finalize()
    transport = Transport(app.conf.broker, app)
    transport.settings = settings
    app.transport = transport
    app.flow_control = _SteadyFlow(initially_suspended=False)

    tables = {
        name: app.Table(
            name, help=text, partitions=partitions, changelog_topic=app.topic(topics.changelog(name))
        )
        for name, text in TABLE_HELP.items()
    }
    # An agent starts before the worker joins the group, and so before there is anything to deliver.
    inboxes: dict[str, Any] = {}

    @app.agent(app.topic(topics.outputs, acks=False))
    async def decide(batches: StreamT[InputBatch]) -> None:
        inboxes[topics.outputs] = batches.channel
        async for batch in batches:
            batch.apply(Steps.decide)

    @app.agent(app.topic(topics.evidence, acks=False))
    async def learn(batches: StreamT[InputBatch]) -> None:
        inboxes[topics.evidence] = batches.channel
        async for batch in batches:
            batch.apply(Steps.learn)

    assignment = cast(Assignment, app.tables)
    tail = ProfileTail(settings, partitions)
    assignment.tail = tail
    assignment.add_dependency(tail)
    metrics = Metrics(assignment)

    def new_processor(partition: int, rows: Tables) -> Processor:
        return processor(partition, rows, tail.profile_cache, settings.policy, settings.audit_secret)

    assignment.worker = WorkerContext(
        settings=settings,
        partitions=partitions,
        tables=cast(dict[str, ShardedTable], tables),
        new_processor=new_processor,
        # A plain value, not a Faust event: a stream drops the events that a rebalance overtakes.
        deliver=lambda batch: inboxes[batch.partition.topic].put(batch),
        on_commit=metrics.count,
    )
    if settings.web_port != 0:
        serve_status(app, settings, assignment, metrics)
    return app


def run_worker(settings: WorkerSettings, processor: Callable[..., Processor] = Processor) -> NoReturn:
    """Serve until SIGTERM or SIGINT, and exit 0; or exit with `FAILED` or `MISCONFIGURED`.

    `processor` makes each partition's core, and takes the arguments of `Processor`.
    """
    logs.configure(settings.log_level)
    gc.freeze()
    gc.set_threshold(YOUNG_OBJECTS)
    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    try:
        loop.run_until_complete(_serve(settings, processor))
        code = 0
    except (ValueError, PermissionError, UnreadableState) as error:
        logs.error("refused", cause=str(error))
        code = MISCONFIGURED
    except (Stalled, KafkaError, OSError) as error:
        logs.error("failed", cause=str(error))
        code = FAILED
    except Exception:
        logging.exception("the worker crashed")
        code = FAILED
    logs.info("stopped", code=code)
    # Faust's consumer thread would keep the process alive for as long as the broker is away.
    os._exit(code)


async def _serve(settings: WorkerSettings, processor: Callable[..., Processor]) -> None:
    stop = _stop_requests()
    checking = asyncio.create_task(ensure_topics(settings))
    await asyncio.wait([checking, stop], return_when=asyncio.FIRST_COMPLETED)
    if stop.done():
        return
    app = build_app(settings, checking.result(), processor)

    async def serve() -> None:
        await app.start()
        await app.wait_until_stopped()

    serving = asyncio.create_task(serve())
    await asyncio.wait([serving, stop], return_when=asyncio.FIRST_COMPLETED)
    logs.info("stopping")
    await asyncio.wait([asyncio.create_task(app.stop())], timeout=STOP_SECONDS)
    if not stop.done():
        serving.result()
        raise app.crash_reason or Stalled("the app stopped by itself")


def _stop_requests() -> asyncio.Task[bool]:
    loop = asyncio.get_running_loop()
    requested = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, requested.set)
    if supervisor := multiprocessing.parent_process():
        # A supervisor that is killed outright must leave no workers behind.
        def orphaned() -> None:
            loop.remove_reader(supervisor.sentinel)
            requested.set()

        loop.add_reader(supervisor.sentinel, orphaned)
    return asyncio.create_task(requested.wait())
