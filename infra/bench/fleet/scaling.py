"""What a run costs in CPU as the same backlog is shared among more workers."""

import asyncio
from contextlib import ExitStack
from itertools import islice
from statistics import median

from biasbreaker_topics.settings import Settings
from infra.bench.fleet import kafka_io, workload
from infra.bench.fleet.processes import WORKER, Child, is_settled, until
from infra.bench.fleet.results import Row, spread

PARTITIONS = 8
FLEETS = (1, 2, 4)
TARGET = 1.2


async def measure(broker: str, runs: int, repeats: int) -> list[Row]:
    costs: dict[int, list[float]] = {size: [] for size in FLEETS}
    for _ in range(repeats):
        for size in FLEETS:
            async with kafka_io.fresh_topics(broker, PARTITIONS) as settings:
                costs[size].append(await _microseconds_a_run(settings, size, runs))
    ratios = [many / one for one, many in zip(costs[FLEETS[0]], costs[FLEETS[-1]], strict=True)]
    return [
        *(Row(f"CPU µs a run, fleet of {size}", spread(costs[size])) for size in FLEETS),
        Row(f"{FLEETS[-1]} workers / {FLEETS[0]}", spread(ratios)).at_most(TARGET, median(ratios)),
    ]


async def _microseconds_a_run(settings: Settings, size: int, runs: int) -> float:
    with ExitStack() as stack:
        workers = [stack.enter_context(Child(WORKER, settings)) for _ in range(size)]
        await until(lambda: is_settled(workers, PARTITIONS), "the fleet to settle")
        # The backlog is one transaction, so that all of it appears at once, to a fleet that is ready.
        async with (
            kafka_io.producer(settings, transactional_id=settings.prefix, linger_ms=20) as sender,
            sender.transaction(),
        ):
            backlog = islice(workload.guard_runs(), runs)
            await kafka_io.send_all(sender, settings, workload.interleaved(backlog))
            before = sum(worker.cpu_seconds() for worker in workers)
        while await kafka_io.group_lag(settings):
            await asyncio.sleep(0.3)
        return 1e6 * (sum(worker.cpu_seconds() for worker in workers) - before) / runs
