import asyncio
import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest
from aiokafka.errors import KafkaError

from biasbreaker import Frozen, Guard
from biasbreaker.testing import ORIGIN, SimulatedNode, applications
from biasbreaker_streams.connection import ensure_topics
from biasbreaker_streams.worker.commit import Commit, Writer
from biasbreaker_topics.names import topic_configs
from biasbreaker_topics.settings import Settings
from tests.kafka_fixtures import Fleet, Worker, environment, unique_prefix, wait_until
from tests.streams.worker.events import committed, output, send, start

pytestmark = pytest.mark.kafka


def share(worker):
    return set(worker.events("assigned")[-1]["partitions"])


def test_a_rebalance_restores_only_what_moved_and_a_waiting_guard_rides_out_a_kill(broker):
    with Fleet(broker, workers=1, partitions=4, session_timeout=3) as fleet:
        (first,) = fleet.workers
        (second,) = fleet.add()
        wait_until(lambda: len(share(first)) == 2, "the partitions to be shared")
        moved = share(second)
        assert sorted(entry["partition"] for entry in first.events("restored")) == [0, 1, 2, 3]
        assert {entry["partition"] for entry in second.events("restored")} == moved

        with Guard("hiring", axes=[ORIGIN], broker=broker, prefix=fleet.prefix, timeout=90, seed=0) as guard:
            nodes = [guard.node(SimulatedNode(gap=gap, name=f"gap{gap}")) for gap in (0, 6)]

            def outcome(number, text):
                try:
                    with guard.run():
                        nodes[number % 2](text)
                except Frozen as frozen:
                    return "freeze", frozen.decision.coverage
                return "promote", "probed"

            second.kill()
            with ThreadPoolExecutor(24) as pool:
                outcomes = list(pool.map(outcome, range(24), applications(24, spread=0)))
        assert outcomes == [("promote", "probed"), ("freeze", "probed")] * 12
        assert moved & {record.partition for record in committed(fleet.settings, "control")}
        assert sorted(entry["partition"] for entry in first.events("restored")[4:]) == sorted(moved)


def test_a_fenced_worker_comes_back_by_itself_and_answers_once(broker):
    async def fence(settings):
        intruder = Writer(settings, 0)
        await intruder.fence()
        await intruder.close()

    with Fleet(broker, workers=1, partitions=1) as fleet:
        send(fleet.settings, "outputs", "r", start("r"), output("r", "e1"))
        wait_until(lambda: committed(fleet.settings, "control"), "a decision")
        asyncio.run(fence(fleet.settings))
        send(fleet.settings, "outputs", "r", output("r", "e2"))
        wait_until(lambda: len(committed(fleet.settings, "control")) > 1, "a decision after the fence")
        (worker,) = fleet.workers
        assert worker.events("partition_failed")
        assert [json.loads(record.value)["seq"] for record in committed(fleet.settings, "audit")] == [0, 1, 2]
        worker.process.terminate()
        assert worker.process.wait(60) == 0


def test_the_supervisor_replaces_a_dead_worker_and_leaves_none_behind(broker, tmp_path):
    own = environment(broker=broker, prefix=unique_prefix(), partitions=1, web_port=0, session_timeout=2)
    supervisor = Worker(["--processes", "2"], own, tmp_path / "supervisor.log")

    def ready():
        return list(dict.fromkeys(entry["pid"] for entry in supervisor.events("ready")))

    def lives(pid):
        with suppress(psutil.NoSuchProcess):
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
        return False

    try:
        # With one partition, one of the two is a spare, and is ready all the same.
        wait_until(lambda: len(ready()) == 2, "two workers")
        os.kill(ready()[0], signal.SIGKILL)
        wait_until(lambda: len(ready()) == 3, "a replacement")
        assert [entry["code"] for entry in supervisor.events("worker_exited")] == [-signal.SIGKILL]
    finally:
        supervisor.kill()
    wait_until(lambda: not any(map(lives, ready())), "the orphans to stop")


def test_a_fenced_writer_fails_only_with_errors_that_restart_its_partition(broker):
    settings = Settings(broker=broker, prefix=unique_prefix(), partitions=1)
    commit = Commit({(topic, 0): [(b"key", b"{}")] for topic in topic_configs(settings)}, {})

    async def write_while_fenced():
        await ensure_topics(settings)
        fenced, successor = Writer(settings, 0), Writer(settings, 0)
        await fenced.fence()
        await successor.fence()
        await successor.close()
        # The producer dies in the first write, and is already dead in the second.
        for _ in range(2):
            with pytest.raises(KafkaError):
                await fenced.begin()
                await fenced.send(commit)
                await fenced.commit()
        with suppress(KafkaError):
            await fenced.close()

    asyncio.run(write_while_fenced())
