"""Who the workers are and how far behind, from their consumer group."""

import asyncio
from dataclasses import dataclass

from aiokafka import TopicPartition
from aiokafka.coordinator.protocol import ConsumerProtocolMemberAssignment
from aiokafka.errors import GroupAuthorizationFailedError, GroupCoordinatorNotAvailableError, for_code

from biasbreaker_streams.client.clients import Clients
from biasbreaker_streams.connection import admin_client


@dataclass(frozen=True)
class Worker:
    name: str
    """Its host name and process id."""
    host: str
    partitions: list[int]


@dataclass(frozen=True)
class FleetStatus:
    state: str
    """The consumer group's, such as `Stable`, `PreparingRebalance` or `Empty`."""
    workers: list[Worker]
    lag: list[int]
    """By partition, the events that wait for a worker."""


async def fleet_status(clients: Clients) -> FleetStatus:
    outputs = clients.topics.outputs
    group = clients.settings.prefix
    partitions = await clients.partitions(outputs)
    state = "Empty"
    members = []
    committed = {}
    async with admin_client(clients.settings) as admin:
        try:
            (described,) = await admin.describe_consumer_groups([group])
            code, _, state, _, _, members, *_ = described.groups[0]
            if code:
                raise for_code(code)(group)
            committed = await admin.list_consumer_group_offsets(group, partitions=partitions)
        except GroupCoordinatorNotAvailableError:
            pass  # A cluster has no coordinator until its first group forms.
    consumer = await clients.consumer()
    try:
        starts = await consumer.beginning_offsets(partitions)
        ends = await consumer.end_offsets(partitions)
    finally:
        await clients.stop(consumer)

    def lag(partition: TopicPartition) -> int:
        done = committed[partition].offset if partition in committed else 0
        return max(0, int(ends[partition] - max(done, starts[partition])))

    workers = [
        Worker(name, host.lstrip("/"), _owned(assignment, outputs))
        for _, name, host, _, assignment in members
    ]
    workers.sort(key=lambda worker: worker.partitions)
    return FleetStatus(state, workers, [lag(partition) for partition in partitions])


async def why_unready(clients: Clients, timeout: float) -> str | None:
    """A user who may not describe the workers' group learns only whether Kafka and the topics are there."""
    try:
        status = await asyncio.wait_for(fleet_status(clients), timeout)
    except TimeoutError:
        return f"Kafka at {clients.settings.broker} does not answer"
    except GroupAuthorizationFailedError:
        return None
    return None if status.workers else f"no worker is running for the prefix {clients.settings.prefix}"


def _owned(assignment: bytes, topic: str) -> list[int]:
    if not assignment:  # The group is rebalancing.
        return []
    return sorted(dict(ConsumerProtocolMemberAssignment.decode(assignment).assignment).get(topic, ()))
