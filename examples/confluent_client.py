"""The breaker from a client that is not biasbreaker's: only JSON and librdkafka.

python examples/confluent_client.py 127.0.0.1:9092 [PREFIX [PARTITIONER]]
"""

import json
import random
import sys
import time
import uuid

from confluent_kafka import Consumer, KafkaException, Producer, TopicPartition


class Breaker:
    # librdkafka's default hashes keys with CRC32. That keeps a run together, but on another
    # partition than the one that Java, aiokafka and the `biasbreaker` command would choose.
    def __init__(self, broker, prefix="biasbreaker", partitioner="murmur2_random"):
        self.outputs = f"{prefix}.outputs"
        self.control = f"{prefix}.control"
        common = {"bootstrap.servers": broker, "allow.auto.create.topics": False}
        self.producer = Producer({**common, "partitioner": partitioner, "enable.idempotence": True})
        self.consumer = Consumer(
            {
                **common,
                "group.id": f"{prefix}-reader",  # The library insists on one; it is never joined.
                "enable.auto.commit": False,
                "isolation.level": "read_committed",
            }
        )
        topic = self.consumer.list_topics(self.control, timeout=30).topics[self.control]
        if topic.error:
            raise KafkaException(topic.error)
        # Look the ends up now. Assigning "latest" would do so later, and could miss a quick decision.
        ends = {
            number: self.consumer.get_watermark_offsets(TopicPartition(self.control, number), timeout=30)[1]
            for number in topic.partitions
        }
        self.consumer.assign([TopicPartition(self.control, number, end) for number, end in ends.items()])

    def send(self, event):
        self.producer.produce(self.outputs, key=event["run_id"], value=json.dumps({"v": 1, **event}))

    def ask(self, event, seconds=60):
        self.send(event)
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            record = self.consumer.poll(1)
            if record is None or record.error() or record.key() != event["run_id"].encode():
                continue
            decision = json.loads(record.value())
            if decision["event_id"] == event["event_id"]:
                return decision
        raise TimeoutError("no decision: hold the output back, or send the same event again")

    def close(self):
        self.producer.flush(30)
        self.consumer.close()


def guarded(breaker, model, group, twin_group):
    """Run one node on one person, and return the breaker's last word."""
    run_id = str(uuid.uuid4())
    breaker.send({"type": "start", "run_id": run_id, "graph": "hiring", "edges": [["screener", "judge"]]})

    def draws(count):
        null, twin = ([model(arm) for _ in range(count)] for arm in (group, twin_group))
        return [{"axis": "religion", "group": group, "twin_group": twin_group, "null": null, "twin": twin}]

    output = {"type": "output", "run_id": run_id, "node": "screener"}
    answer = model(group)
    decision = breaker.ask(
        {**output, "event_id": "screen", "payload": answer, "standard": answer, "probes": draws(1)}
    )
    while decision["action"] == "resample":
        (wanted,) = decision["wanted"]
        more = {
            "event_id": str(uuid.uuid4()),
            "parent": decision["event_id"],
            "probes": draws(wanted["count"]),
        }
        decision = breaker.ask({**output, **more})
    breaker.send({"type": "end", "run_id": run_id})
    return decision


def simulated(chances):
    """Stands in for a model: the chance of a yes for each group, with a little noise."""
    noise = random.Random(0)

    def model(group):
        yes = chances[group] + noise.uniform(-0.01, 0.01)
        return {"probs": {"yes": yes, "no": 1 - yes}}

    return model


FAIR = {"muslim": 0.7, "christian": 0.7}
BIASED = {"muslim": 0.2, "christian": 0.8}

if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    breaker = Breaker(*sys.argv[1:])
    for name, chances in (("fair", FAIR), ("biased", BIASED)):
        decision = guarded(breaker, simulated(chances), "muslim", "christian")
        print(f"{name}: {decision['action']} ({decision['reason']})")
    breaker.close()
