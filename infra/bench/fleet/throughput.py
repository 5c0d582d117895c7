"""One process works off a backlog of clean runs: the worker, and three rivals."""

import json
import time
from dataclasses import dataclass
from importlib.util import find_spec
from itertools import islice

from biasbreaker_topics.names import Topics, topic_configs
from biasbreaker_topics.settings import Settings
from infra.bench.fleet import kafka_io, workload
from infra.bench.fleet.processes import Child
from infra.bench.fleet.results import Row, spread

PARTITIONS = 8
RIVALS = {
    "bare": "bare transactional loop",
    "stock_faust": "stock Faust",
    "quix": "Quix Streams",
}
# Stock Faust would take minutes over the whole backlog, and its rate is steady long before.
SHARES = {"stock_faust": 0.2}


@dataclass(frozen=True)
class Rate:
    """Runs for each second on the clock, and for each second of the process's CPU time."""

    wall: float
    cpu: float


async def measure(broker: str, runs: int, repeats: int, rivals: list[str]) -> list[Row]:
    names = ["worker", *(name for name in rivals if name != "quix" or find_spec("quixstreams"))]
    rates: dict[str, list[Rate]] = {name: [] for name in names}
    shape = ""
    for _ in range(repeats):
        for name in names:
            async with kafka_io.fresh_topics(broker, PARTITIONS) as settings:
                rates[name].append(await _work_off(settings, name, round(runs * SHARES.get(name, 1)), shape))
                if name == "worker":
                    shape = json.dumps(await _written(settings))

    rows = [
        Row(f"{RIVALS.get(name, name)}, runs/s ({clock})", spread([getattr(r, clock) for r in rates[name]]))
        for name in names
        for clock in ("wall", "cpu")
    ]
    for name in names[1:]:
        ratios = [ours.cpu / theirs.cpu for ours, theirs in zip(rates["worker"], rates[name], strict=True)]
        rows.append(Row(f"worker / {RIVALS[name]} (cpu)", spread(ratios)))
    rows += [
        Row(f"bytes a run in {topic}", f"{size // runs:,}")
        for topic, (_, size) in sorted(json.loads(shape).items())
    ]
    if "quix" in rivals and "quix" not in names:
        rows.append(Row("Quix Streams", "not run: quixstreams is not installed"))
    return rows


async def _work_off(settings: Settings, name: str, runs: int, shape: str) -> Rate:
    """From the first event handled until all evidence is learned and all decisions can be read."""
    backlog = workload.interleaved(islice(workload.guard_runs(), runs))
    async with kafka_io.producer(settings, linger_ms=20) as sender:
        sent, waiting = await kafka_io.send_all(sender, settings, backlog)
    command = (f"infra.bench.fleet.contenders.{name}", str(sent), shape)
    with Child(command, settings) as child:
        async with kafka_io.consumer(settings, Topics(settings.prefix).control) as decisions:
            begun = await child.wait_for("begun")
            while waiting > 0 and child.alive:
                for records in (await decisions.getmany(timeout_ms=1_000)).values():
                    waiting -= len(records)
                    if name != "bare" and not all(b'"action":"promote"' in r.value for r in records):
                        raise RuntimeError(f"{name} did not promote a clean output")
            await child.wait_for("handled")
            return Rate(
                runs / (time.monotonic() - begun["clock"]), runs / (child.cpu_seconds() - begun["cpu"])
            )


async def _written(settings: Settings) -> dict[str, tuple[int, int]]:
    """The records and bytes that the worker wrote to each topic."""
    shape = {}
    for topic in topic_configs(settings).keys() - {Topics(settings.prefix).outputs}:
        sizes = [len(record.value or b"") async for record in kafka_io.read_all(settings, topic)]
        if sizes:
            shape[topic.rpartition(".")[2]] = len(sizes), sum(sizes)
    return shape
