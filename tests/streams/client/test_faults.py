import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from biasbreaker_streams.client import KafkaEngine
from biasbreaker_streams.engine import Request, Unanswered
from biasbreaker_streams.worker.upkeep import keep_compacting
from biasbreaker_topics.quarantine import quarantine_key
from tests.kafka_fixtures import Fleet, wait_until
from tests.streams.client.wire import PATIENCE, bare_topics, first_output, output, start, write

pytestmark = pytest.mark.kafka


def test_a_waiting_caller_rides_out_the_loss_of_its_broker_and_its_worker(own_cluster):
    with (
        Fleet(own_cluster.bootstrap, workers=1, partitions=1, session_timeout=2) as fleet,
        closing(KafkaEngine(fleet.settings)) as engine,
        ThreadPoolExecutor() as pool,
    ):
        assert engine.ask(first_output("before", biased=True), PATIENCE).action == "freeze"
        assert len(engine.incidents()) == 1
        fleet.workers[0].kill()
        own_cluster.kill()
        with pytest.raises(Unanswered, match="does not answer"):
            engine.ask(first_output(), 0.2)
        engine.tell(Request("during", [start("during")]))
        asked = pool.submit(
            engine.ask, Request("during", [output("during", biased=True)], "e1"), 2 * PATIENCE
        )
        own_cluster.restart()
        fleet.add()
        assert asked.result().action == "freeze"
        assert [incident.run_id for incident in engine.incidents()] == ["before", "during"]


def test_an_erased_payload_leaves_the_disk_of_a_quiet_partition(own_cluster):
    settings = bare_topics(own_cluster.bootstrap, partitions=1, erase_delay=1)
    keys = {"quarantine": quarantine_key("r1", "e1", "frozen"), "runs": b"r1"}
    for topic, key in keys.items():
        records = [(0, key, b"erase-me"), (0, b"other", b"keep-me"), (0, key, None)]
        write(settings.broker, f"{settings.prefix}.{topic}", records)

    def copies(text):
        try:
            files = own_cluster.folder.glob(f"data-0/{settings.prefix}.*/*.log*")
            return sum(path.read_bytes().count(text) for path in files)
        except FileNotFoundError:  # The cleaner is swapping segments.
            return None

    async def compact():
        ticking = asyncio.create_task(keep_compacting(settings, 1))
        await asyncio.to_thread(wait_until, lambda: (copies(b"erase-me"), copies(b"keep-me")) == (0, 2))
        ticking.cancel()

    assert copies(b"erase-me") == 2
    asyncio.run(compact())
