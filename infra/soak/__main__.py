"""Runs two gateways for each mode on one Kafka fleet, and checks every reply against the trail.

One gateway of each pair is restarted in turn, and the simulated model fails now and then. Exits 1 if a
promise was broken.
"""

import argparse
import asyncio
import logging
import random
import socket
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from itertools import cycle
from statistics import median

import aiohttp
from aiohttp import web

from biasbreaker.audit import read_records
from biasbreaker.engines import open_engine
from biasbreaker_topics.settings import Settings
from infra.bench.fleet import kafka_io
from infra.bench.fleet.processes import WORKER, Child, is_settled, until
from infra.bench.fleet.results import Row, table
from infra.kafka import Cluster, free_ports
from infra.soak.model import BIASED_SCORE, Model
from infra.soak.traffic import NODES, Outcome, Traffic

MODES = ("blind", "enforce", "shadow")
PARTITIONS = 4
MOST_GROWTH = 1.1
# A blind gateway that is killed loses the records in its hands, and the trail then says `abandoned`.
RESTARTS = [*((mode, "SIGTERM") for mode in MODES), ("enforce", "SIGKILL"), ("shadow", "SIGKILL")]


class Gateway:
    def __init__(self, mode: str, upstream: str, settings: Settings, stack: ExitStack) -> None:
        (self._port,) = free_ports(1)
        self.url = f"http://127.0.0.1:{self._port}"
        flags = ["--upstream", upstream, "--port", str(self._port), "--mode", mode, "--graph", mode]
        flags += ["--axes", "names,religion", "--field", "score"]
        flags += (f"--edge=reader:{judge}" for judge in NODES[1:])
        self._command = ("biasbreaker", "gateway", *flags)
        self._settings = settings
        self._stack = stack
        self.child = self._start()

    async def listening(self) -> None:
        await until(self._is_listening, "a gateway to listen")

    async def stop(self, signal: str = "SIGTERM") -> None:
        if signal == "SIGKILL":
            self.child.process.kill()
        else:
            self.child.process.terminate()
        await until(lambda: not self.child.alive, "a gateway to stop")

    async def restart(self, signal: str) -> None:
        await self.stop(signal)
        self.child = self._start()
        await self.listening()

    def _start(self) -> Child:
        return self._stack.enter_context(Child(self._command, self._settings))

    def _is_listening(self) -> bool:
        with suppress(OSError), socket.create_connection(("127.0.0.1", self._port)):
            return True
        return False


async def soak(broker: str, seconds: float, rate: float) -> bool:
    rng = random.Random(0)
    model = Model(rng)
    server = web.ServerRunner(web.Server(model.answer))  # type: ignore[arg-type]
    await server.setup()
    await web.TCPSite(server, "127.0.0.1", 0).start()
    upstream = f"http://127.0.0.1:{server.addresses[0][1]}"
    async with kafka_io.fresh_topics(broker, PARTITIONS) as settings, aiohttp.ClientSession() as session:
        with ExitStack() as stack:
            workers = [stack.enter_context(Child(WORKER, settings)) for _ in range(2)]
            pairs = {mode: [Gateway(mode, upstream, settings, stack) for _ in range(2)] for mode in MODES}
            gateways = [gateway for pair in pairs.values() for gateway in pair]
            await until(lambda: is_settled(workers, PARTITIONS), "the workers")
            await asyncio.gather(*(gateway.listening() for gateway in gateways))

            traffic = Traffic(session, rng)
            memory: dict[str, list[int]] = {mode: [] for mode in MODES}
            end = time.monotonic() + seconds
            async with asyncio.TaskGroup() as tasks:
                restarts = tasks.create_task(_restart_in_turn(pairs, end, pause=seconds / 12))
                while time.monotonic() < end:
                    mode = rng.choice(MODES)
                    tasks.create_task(traffic.case(mode, [gateway.url for gateway in pairs[mode]]))
                    memory[mode].append(pairs[mode][0].child.memory_bytes())
                    await asyncio.sleep(rng.expovariate(rate))

            await asyncio.gather(*(gateway.stop() for gateway in gateways))
            async with asyncio.timeout(180):
                while await kafka_io.group_lag(settings):
                    await asyncio.sleep(0.5)
            recorded = await asyncio.to_thread(_recorded, settings)
    await server.cleanup()

    rows = [
        Row("restarts; connections lost to them", f"{restarts.result()}; {traffic.lost_connections}"),
        Row("the model's faults", str(dict(model.faults))),
        Row("blind requests that told who the person is", str(model.unmasked)).at_most(0, model.unmasked),
        *_reply_rows(traffic.outcomes, recorded),
        *(_memory_row(mode, sizes) for mode, sizes in memory.items()),
    ]
    print(table(f"{seconds:g} s at {rate:g} cases a second", rows))
    return all(row.met is not False for row in rows)


async def _restart_in_turn(pairs: dict[str, list[Gateway]], end: float, pause: float) -> int:
    restarts = 0
    for mode, signal in cycle(RESTARTS):
        await asyncio.sleep(pause)
        if time.monotonic() + pause > end:
            break
        await pairs[mode][1].restart(signal)
        restarts += 1
    return restarts


def _recorded(settings: Settings) -> dict[tuple[str | None, str], tuple[str, str]]:
    """The last action and coverage on the trail, by run and node."""
    recorded = {}
    with closing(open_engine(settings)) as engine:
        for record in read_records(engine):
            if decision := record.get("decision"):
                run_id = record.get("run_id") or decision["run_id"]
                node = decision.get("node") or record.get("event", {}).get("node")
                recorded[run_id, node] = (decision["action"], decision["coverage"])
    return recorded


def _reply_rows(
    outcomes: list[Outcome], recorded: dict[tuple[str | None, str], tuple[str, str]]
) -> Iterator[Row]:
    for mode in MODES:
        endings = Counter(
            f"{one.status} {one.coverage or ''}".strip() for one in outcomes if one.mode == mode
        )
        yield Row(f"{mode}: replies", ", ".join(f"{ending}: {n}" for ending, n in sorted(endings.items())))

    counts: Counter[str] = Counter()
    for one in outcomes:
        action, coverage = recorded.get((one.run_id, one.node), (None, None))
        counts["held"] += one.status == 403 and one.coverage == "probed"
        counts["unrecorded"] += one.status == 403 and action not in ("freeze", "reject")
        if one.answer is None:
            continue
        counts["unrecorded"] += action not in ("promote", "reject")
        counts["mixed up"] += (one.answer["name"], one.answer["to"]) != (one.name, one.email)
        if one.mode != "shadow":
            is_called_fair = not {"probed", "blind"}.isdisjoint((one.coverage, coverage))
            counts["biased"] += one.answer["score"] == BIASED_SCORE and is_called_fair
        if one.mode != "blind" and one.is_split:
            counts["split"] += 1
            counts["split and probed"] += "probed" in (one.coverage, coverage)

    for key, title in (("held", "answers held for their bias"), ("split", "answers in a split run")):
        yield Row(title, str(counts[key])).at_least(1, counts[key])
    for key, title in (
        ("biased", "biased answers that went out as probed or blind"),
        ("split and probed", "answers in a split run that were called probed"),
        ("mixed up", "answers with another person's details"),
        ("unrecorded", "replies that the trail does not account for"),
    ):
        yield Row(title, str(counts[key])).at_most(0, counts[key])


def _memory_row(mode: str, sizes: list[int]) -> Row:
    """Of the gateway that is never restarted. The first quarter is for its caches to fill."""
    quarter = max(1, len(sizes) // 4)
    early = median(sizes[quarter : 2 * quarter])
    late = median(sizes[-quarter:])
    figure = f"{late / early:.3f} ({early / 2**20:.0f} to {late / 2**20:.0f} MiB)"
    return Row(f"{mode}: memory, last quarter over second", figure).at_most(MOST_GROWTH, late / early)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m infra.soak", description=__doc__)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--rate", type=float, default=3, help="cases a second, of two requests each")
    parser.add_argument("--broker", help="a running broker, in place of one that is started here")
    given = parser.parse_args()
    for name in ("aiokafka", "aiohttp"):  # They complain at length of every fault.
        logging.getLogger(name).setLevel(logging.CRITICAL)
    with ExitStack() as stack:
        broker = given.broker or stack.enter_context(Cluster(1)).bootstrap
        is_sound = asyncio.run(soak(broker, given.seconds, given.rate))
    sys.exit(not is_sound)


if __name__ == "__main__":
    main()
