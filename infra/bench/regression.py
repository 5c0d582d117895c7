"""`python -m infra.bench.regression` compares CPU time with the last release's: calls, twins and the worker.

The two versions do the same work at the same time on one core, so the scheduler interleaves them and both
meet the same noise. A figure is the median ratio over many such turns, with its 95% interval. Exits 1 if
this checkout is over 5% slower at anything.
Set RELEASE_PYTHON to a release that is already built, or to this interpreter to see the noise alone.
"""

import argparse
import asyncio
import json
import logging
import math
import os
import subprocess
import sys
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import ExitStack, asynccontextmanager
from itertools import islice
from statistics import median

from biasbreaker_topics.names import Topics
from infra.bench import guarded, twins
from infra.bench.fleet import kafka_io, workload
from infra.bench.fleet.processes import WORKER, Child
from infra.bench.fleet.results import Row, table
from infra.kafka import Cluster
from infra.release import release_python

TARGET = 1.05
PARTITIONS = 2
WORKER_RUNS_A_TURN = 500
WORKER_TURNS = 6
EVIDENCE_SECONDS = 0.4
LOCAL_TURNS = 12
WARM_UP_TURNS = 1

Job = tuple[str, list[str]]


def pin(pid: int) -> None:
    """Keep a process, and the threads that it starts from now on, on the core that both versions share."""
    if sys.platform == "linux":
        os.sched_setaffinity(pid, {max(os.sched_getaffinity(0))})


def local_work(turn: int) -> dict[str, Job]:
    """By its row in the table, a job for `guarded.take_turns`. No text comes twice, so no cache flatters."""
    numbers = range(12 * turn, 12 * (turn + 1))
    files = [text for size in guarded.INPUTS for text in guarded.files(size, numbers)]
    documents = [twins.SHORT, twins.PARAGRAPH, twins.RESUME, f"[{twins.RECORD * 5}]"]
    numbered = [f"{text} File {number}." for text in documents for number in numbers]
    return {
        "embedded call, sync": ("sync", files),
        "embedded call, async": ("async", files),
        "twins": ("twins", numbered),
    }


class LocalSide(subprocess.Popen[str]):
    """One version's process, which does the jobs that it is given."""

    def __init__(self, python: str) -> None:
        command = [python, "-P", guarded.__file__]
        super().__init__(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        pin(self.pid)

    def start(self, job: Job) -> None:
        print(json.dumps(job), file=self.stdin, flush=True)

    def cpu_seconds(self) -> float:
        """Waits for the job."""
        assert self.stdout
        return float(self.stdout.readline())


def local_ratios(release: str) -> Iterator[tuple[str, float]]:
    with LocalSide(sys.executable) as ours, LocalSide(release) as theirs:
        for turn in range(WARM_UP_TURNS + LOCAL_TURNS):
            order = (ours, theirs) if turn % 2 else (theirs, ours)
            for name, job in local_work(turn).items():
                for side in order:
                    side.start(job)
                ratio = ours.cpu_seconds() / theirs.cpu_seconds()
                if turn >= WARM_UP_TURNS:
                    yield name, ratio


@asynccontextmanager
async def worker_side(
    python: str, broker: str, both_sent: asyncio.Barrier, mode: str = "enforce"
) -> AsyncIterator[Callable[[], Awaitable[float]]]:
    """Gives a function that has a real worker clear a backlog, and returns the CPU seconds that it took."""
    runs = workload.guard_runs(python, mode)
    async with (
        kafka_io.fresh_topics(broker, PARTITIONS) as settings,
        kafka_io.producer(settings, transactional_id=settings.prefix, linger_ms=20) as sender,
        kafka_io.consumer(settings, Topics(settings.prefix).control) as decisions,
    ):
        with Child(WORKER, settings, python=python) as worker:
            pin(worker.process.pid)
            await worker.wait_for("ready")
            spent = 0.0

            async def seconds() -> float:
                nonlocal spent
                backlog = workload.interleaved(islice(runs, WORKER_RUNS_A_TURN))
                # One transaction, so that both workers see their whole backlogs at the same moment.
                async with sender.transaction():
                    _, waiting = await kafka_io.send_all(sender, settings, backlog)
                    await both_sent.wait()
                await kafka_io.await_promotions(decisions, waiting)
                # Evidence is learned a moment after the decisions. Any that is later counts in the next turn.
                await asyncio.sleep(EVIDENCE_SECONDS)
                before = spent
                spent = worker.cpu_seconds()
                return spent - before

            yield seconds


async def worker_ratios(release: str, broker: str, mode: str = "enforce") -> list[float]:
    """Our worker's CPU time for runs in `mode`, over the release's for as many clean ones."""
    ratios = []
    both_sent = asyncio.Barrier(2)
    async with (
        worker_side(sys.executable, broker, both_sent, mode) as ours,
        worker_side(release, broker, both_sent) as theirs,
    ):
        for turn in range(WARM_UP_TURNS + WORKER_TURNS):
            order = (ours, theirs) if turn % 2 else (theirs, ours)
            seconds = dict(zip(order, await asyncio.gather(*(side() for side in order)), strict=True))
            ratios.append(seconds[ours] / seconds[theirs])
    return ratios[WARM_UP_TURNS:]


def summary(name: str, ratios: list[float]) -> Row:
    """The interval is the sign test's, which assumes nothing about the shape of the noise."""
    ranked = sorted(ratios)
    outside = max(0, math.floor((len(ranked) - 1.96 * math.sqrt(len(ranked))) / 2) - 1)
    figure = f"{median(ranked):.3f} ({ranked[outside]:.3f} to {ranked[-1 - outside]:.3f})"
    return Row(name, figure).at_most(TARGET, median(ranked))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m infra.bench.regression", description=__doc__)
    parser.add_argument("--broker", help="use this Kafka rather than starting one")
    parser.add_argument("--only", choices=("local", "worker"), help="the calls and twins, or the worker")
    parser.add_argument(
        "--repeats", type=int, default=3, help="with new processes, since each has a speed of its own"
    )
    given = parser.parse_args()
    # The clients complain while each new topic finds its leader.
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)
    release = release_python()

    ratios: dict[str, list[float]] = defaultdict(list)
    if given.only != "worker":
        for _ in range(given.repeats):
            for name, ratio in local_ratios(release):
                ratios[name].append(ratio)
    if given.only != "local":
        with ExitStack() as stack:
            broker = given.broker or stack.enter_context(Cluster()).bootstrap
            for _ in range(given.repeats):
                ratios["worker"] += asyncio.run(worker_ratios(release, broker))

    rows = [summary(name, each) for name, each in ratios.items()]
    print(table("CPU time, this checkout / the release", rows))
    sys.exit(0 if all(row.met for row in rows) else 1)


if __name__ == "__main__":
    main()
