"""Creates the topics, and refuses ones that would lose or misplace data."""

import asyncio
import logging
import math
from collections.abc import Iterator, Mapping, Sequence

from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.errors import (
    InvalidConfigurationError,
    PolicyViolationError,
    TopicAlreadyExistsError,
    UnknownTopicOrPartitionError,
    for_code,
)

from biasbreaker_topics.names import Topics, topic_configs
from biasbreaker_topics.settings import Settings

DEFAULT_PARTITIONS = 8
DEFAULT_REPLICATION = 3
SETTLE_SECONDS = 30

log = logging.getLogger("biasbreaker")

Config = Mapping[str, str]


async def partition_counts(admin: AIOKafkaAdminClient) -> dict[str, int]:
    """Lists all topics, because asking for one by name lets the broker create it with its own defaults."""
    listed = await admin.describe_topics()
    return {topic["topic"]: len(topic["partitions"]) for topic in listed if topic["partitions"]}


async def provision(admin: AIOKafkaAdminClient, settings: Settings) -> int:
    """Create the topics that are missing, check the rest, and return their partition count."""
    wanted = topic_configs(settings)
    topics = Topics(settings.prefix)
    counts = await partition_counts(admin)
    existing = next((counts[topic] for topic in wanted if topic in counts), None)
    partitions = settings.partitions or existing or DEFAULT_PARTITIONS
    _check_counts(counts, wanted, partitions)

    # The outputs topic goes first and alone: whoever wins that race fixes the count for all.
    counts = await _create(admin, settings, {topics.outputs: wanted[topics.outputs]}, counts, partitions)
    partitions = settings.partitions or counts[topics.outputs]
    _check_counts(counts, wanted, partitions)
    _check_counts(await _create(admin, settings, wanted, counts, partitions), wanted, partitions)

    def with_fix(topic: str, name: str, harm: str) -> str:
        return (
            f"topic {topic} has {name}={configs[topic].get(name, '')}, so {harm}. Fix it with: "
            f"kafka-configs.sh --bootstrap-server {settings.broker} --alter --topic {topic} "
            f"--add-config '{name}=[{wanted[topic].get(name, -1)}]'"
        )

    configs = await _configs(admin, list(wanted))
    refusals = []
    for topic, actual in configs.items():
        refusals += [with_fix(topic, *fault) for fault in faults(topic, actual, wanted[topic], settings)]
        for broken in broken_promises(topic, actual, wanted[topic], settings):
            log.warning("promise_voided", extra={"fields": {"cause": with_fix(topic, *broken)}})
    if refusals:
        raise ValueError("\n".join(refusals))
    return partitions


def _check_counts(counts: Mapping[str, int], wanted: Mapping[str, Config], partitions: int) -> None:
    ours = {topic: counts[topic] for topic in wanted if topic in counts}
    for topic, count in ours.items():
        if count != partitions:
            alike = len(set(ours.values())) == 1
            fix = f"Start with --partitions {count}" if alike else "Delete that topic if it is empty"
            raise ValueError(
                f"topic {topic} has {count} partitions, not {partitions}, and all topics need the same "
                f"number. {fix}, or take a new --prefix: adding partitions parts runs from their state."
            )


async def _create(
    admin: AIOKafkaAdminClient,
    settings: Settings,
    wanted: Mapping[str, Config],
    counts: dict[str, int],
    partitions: int,
) -> dict[str, int]:
    """Create what `counts` lacks, and return the counts once the broker lists it."""
    missing = [topic for topic in wanted if topic not in counts]
    if not missing:
        return counts
    brokers = len((await admin.describe_cluster())["brokers"])
    copies = settings.replication or min(DEFAULT_REPLICATION, brokers)
    in_sync = {"min.insync.replicas": "2" if copies > 2 else "1"}

    def config(topic: str) -> Config:
        merged = {**wanted[topic], **in_sync, **settings.topic_config}
        return {name: str(value) for name, value in merged.items() if value != ""}

    response = await admin.create_topics(
        [NewTopic(topic, partitions, copies, topic_configs=config(topic)) for topic in missing]
    )
    for topic, code, message in response.topic_errors:
        if code not in (0, TopicAlreadyExistsError.errno):
            is_config = code in (InvalidConfigurationError.errno, PolicyViolationError.errno)
            hint = " (`topic_config` changes a topic setting, or leaves it out)" if is_config else ""
            raise ValueError(f"cannot create topic {topic}: {message or for_code(code).__name__}{hint}")
    for _ in range(SETTLE_SECONDS * 20):
        counts = await partition_counts(admin)
        if counts.keys() >= wanted.keys():
            return counts
        await asyncio.sleep(0.05)
    raise TimeoutError(f"Kafka does not list {missing[0]} {SETTLE_SECONDS} s after creating it")


async def _configs(admin: AIOKafkaAdminClient, topics: Sequence[str]) -> dict[str, Config]:
    resources = [ConfigResource(ConfigResourceType.TOPIC, topic) for topic in topics]
    for _ in range(SETTLE_SECONDS * 20):
        (response,) = await admin.describe_configs(resources)
        # Another broker than the one that listed a new topic may not have heard of it yet.
        if all(code != UnknownTopicOrPartitionError.errno for code, *_ in response.resources):
            break
        await asyncio.sleep(0.05)
    configs: dict[str, Config] = {}
    for code, message, _, topic, entries in response.resources:
        if code:
            raise ValueError(
                f"cannot read the configuration of {topic}: {message or for_code(code).__name__}"
            )
        configs[topic] = {name: value for name, value, *_ in entries}
    return configs


def faults(topic: str, actual: Config, wanted: Config, settings: Settings) -> Iterator[tuple[str, str]]:
    """Each setting by which the topic would lose or misplace data, and how."""
    if set(actual["cleanup.policy"].replace(" ", "").split(",")) != set(wanted["cleanup.policy"].split(",")):
        yield "cleanup.policy", "Kafka would drop records that are needed, or keep ones that were erased"
    if _limit(actual, "max.message.bytes") < settings.max_record_bytes:
        yield "max.message.bytes", "it would refuse the largest records (or lower max_record_bytes)"
    if topic == Topics(settings.prefix).audit:
        for name in ("retention.ms", "retention.bytes"):
            if _limit(actual, name) < _limit(wanted, name):
                yield name, "the audit trail would expire (to allow that by age, set audit_retention)"


def broken_promises(
    topic: str, actual: Config, wanted: Config, settings: Settings
) -> Iterator[tuple[str, str]]:
    """Each setting by which people's text stays longer than promised, or a hold ends sooner, and how."""
    topics = Topics(settings.prefix)
    promise = {
        topics.outputs: "outputs_retention",
        topics.quarantine: "quarantine_retention",
        topics.cases: "case_retention",
    }.get(topic)
    if promise:
        kept = _limit(actual, "retention.ms")
        promised = _limit(wanted, "retention.ms")
        if kept > promised:
            yield "retention.ms", f"records are kept longer than {promise}"
        if kept < promised:
            yield "retention.ms", f"records are kept for less than {promise}"
        if _limit(actual, "retention.bytes") < math.inf:
            yield "retention.bytes", f"records may be dropped before {promise} is over"
    if topic == topics.outputs and _limit(actual, "segment.ms") > _limit(wanted, "segment.ms"):
        yield "segment.ms", f"records may be kept that much longer than {promise}"
    # This lag also closes the open segment, whatever `segment.ms` says.
    if _limit(actual, "max.compaction.lag.ms") > _limit(wanted, "max.compaction.lag.ms"):
        yield "max.compaction.lag.ms", "what is erased may stay on disk for longer than erase_delay"


def _limit(config: Config, name: str) -> float:
    value = int(config.get(name) or -1)
    return math.inf if value < 0 else value
