import asyncio
from contextlib import suppress
from dataclasses import replace

import orjson
import pytest
from aiokafka.admin import NewTopic
from aiokafka.record.memory_records import MemoryRecords

from biasbreaker_streams.connection import admin_client, ensure_topics
from biasbreaker_streams.worker.restore import restore
from biasbreaker_topics.names import topic_configs
from biasbreaker_topics.settings import Settings
from infra.bench.fleet.kafka_io import producer
from infra.chaos import trial
from infra.chaos.checker import check
from tests.kafka_fixtures import Fleet, local_cluster, unique_prefix

pytestmark = pytest.mark.kafka


@pytest.fixture(scope="module")
def cluster():
    with local_cluster(properties={"log.cleaner.backoff.ms": 200}) as running:
        yield running


@pytest.fixture(scope="module")
def transcript(cluster):
    return asyncio.run(trial.run(trial.SHORT, cluster)).transcript


def breaches(transcript):
    return {name for name, count in check(transcript).items() if count}


def edited(records, old, new):
    """The first record that holds `old`, with `new` in its place."""
    at = next(at for at, (_, value) in enumerate(records) if old in value)
    return [*records[:at], (records[at][0], records[at][1].replace(old, new)), *records[at + 1 :]]


def miscounted(profiles, by):
    key, value = profiles[-1]
    profile = orjson.loads(value)
    return [*profiles, (key, orjson.dumps(profile | {"screens": profile["screens"] + by}))]


def without_the_last_decision(records):
    last = max(at for at, (_, line) in enumerate(records) if "decision" in orjson.loads(line))
    return records[:last] + records[last + 1 :]


def blind(records):
    return [record for record in records if b'"code":"blind"' in record[1]]


@pytest.mark.timeout(600)
def test_a_fleet_under_every_fault_loses_repeats_and_forks_nothing(transcript):
    assert len(transcript.outputs) >= trial.SHORT.events
    assert len(blind(transcript.audit)) > 100
    assert breaches(transcript) == set()


@pytest.mark.parametrize(
    ("topic", "damage", "breach"),
    [
        ("control", lambda records: records[1:], "decisions lost"),
        ("control", lambda records: records + records[:1], "decisions repeated"),
        ("control", lambda records: edited(records, b'"freeze"', b'"promote"'), "decisions contradicted"),
        ("control", lambda records: edited(records, b'"promote"', b'"reject"'), "good events rejected"),
        ("audit", without_the_last_decision, "audit records lost"),
        ("audit", lambda records: records + records[:1], "audit records repeated"),
        ("audit", lambda records: [*filter(blind(records)[0].__ne__, records)], "audit records lost"),
        ("audit", lambda records: records + blind(records)[:1], "audit records repeated"),
        ("audit", lambda records: [records[1], records[0], *records[2:]], "audit chains broken"),
        ("audit", lambda records: edited(records, b'"at":', b'"at":1'), "audit chains broken"),
        (
            "audit",
            lambda records: edited(records, b'"fast":0.0,', b'"fast":0.1,'),
            "runs that replay differently",
        ),
        ("profiles", lambda records: miscounted(records, -1), "evidence lost"),
        ("profiles", lambda records: miscounted(records, 1), "evidence counted twice"),
    ],
)
def test_the_checker_sees_one_damaged_record(transcript, topic, damage, breach):
    assert breach in breaches(replace(transcript, **{topic: damage(getattr(transcript, topic))}))


def test_the_checker_fails_a_write_path_that_commits_in_two_steps(cluster):
    broken = asyncio.run(trial.run(trial.BROKEN, cluster)).transcript
    assert breaches(broken) >= {"decisions repeated", "audit chains broken", "evidence counted twice"}


def test_a_partition_restores_after_compaction_has_emptied_a_dead_workers_abort_marker(cluster):
    settings = Settings(broker=cluster.bootstrap, prefix=unique_prefix(), partitions=1)
    topic = f"{settings.prefix}.offsets"
    hasty = {"segment.ms": "1", "delete.retention.ms": "1", "min.cleanable.dirty.ratio": "0"}

    def has_an_empty_marker():
        with suppress(FileNotFoundError):  # The cleaner is swapping segments.
            records = MemoryRecords(min(cluster.folder.glob(f"data-0/{topic}-0/*.log")).read_bytes())
            return any(batch.is_control_batch and not list(batch) for batch in iter(records.next_batch, None))

    async def die_compact_and_restore():
        async with admin_client(settings) as admin:
            config = topic_configs(settings)[topic] | hasty
            await admin.create_topics([NewTopic(topic, 1, 1, topic_configs=config)])
        await ensure_topics(settings)
        async with producer(settings, transactional_id=topic) as dead:
            await dead.begin_transaction()
            await dead.send_and_wait(topic, b'{"v":1,"next":99}', b"evidence")
            async with producer(settings, transactional_id=topic):
                pass
        async with asyncio.timeout(90), producer(settings) as other:
            while not has_an_empty_marker():
                await other.send_and_wait(topic, b'{"v":1,"next":7}', b"outputs")
                await asyncio.sleep(0.1)
        return await restore(settings, 0, lambda: None)

    assert asyncio.run(die_compact_and_restore())["offsets"] == {"outputs": {"v": 1, "next": 7}}


def test_a_worker_that_loses_its_broker_for_good_exits_for_its_supervisor(cluster):
    """Last, because it leaves the cluster dead."""
    with Fleet(cluster.bootstrap, workers=1, partitions=1, give_up_after=5) as fleet:
        cluster.kill()
        (worker,) = fleet.workers
        assert worker.process.wait(90) == 1
        assert "for 5 s" in worker.events("failed")[0]["cause"]
