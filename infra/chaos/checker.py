"""Judges a fleet by its topics alone. It shares no state with the workers or with the sender."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from hashlib import sha256
from typing import Any, Self

import orjson

from biasbreaker_streams.audit.replay import replay
from biasbreaker_topics.settings import Settings
from infra.bench.fleet.kafka_io import read_all

Keyed = list[tuple[bytes, bytes]]
_HASHED_FROM = len('{"hash":"",') + 64


@dataclass
class Transcript:
    """The committed keys and values of each topic, every partition in its order."""

    outputs: Keyed
    control: Keyed
    audit: Keyed
    profiles: Keyed

    @classmethod
    async def read(cls, settings: Settings) -> Self:
        async def topic(name: str) -> Keyed:
            return [(r.key, r.value) async for r in read_all(settings, f"{settings.prefix}.{name}")]

        return cls(*[await topic(name) for name in ("outputs", "control", "audit", "profiles")])


def check(transcript: Transcript) -> dict[str, int]:
    """How many times each promise was broken."""
    lines = [line for _, line in transcript.audit]
    records = [orjson.loads(line) for line in lines]
    owed, lifecycle = _owed(transcript.outputs)
    answers: dict[tuple[str, str | None], list[Any]] = defaultdict(list)
    for key, value in transcript.control:
        decision = orjson.loads(value)
        answers[key.decode(), decision["event_id"]].append(decision)
    given = Counter({event: len(its) for event, its in answers.items()})

    decided = [record for record in records if "decision" in record]
    recorded = {(r["run_id"], r["decision"]["event_id"]): r["decision"] for r in decided}
    due = Counter(owed.keys()) + lifecycle
    written = Counter((r["run_id"], r["decision"]["event_id"]) for r in decided)
    # A run that waits for a reviewer gets an `end` in place of its seal.
    stages = {"start": "start", "seal": "end", "end": "end"}
    written += Counter((r["run_id"], stages[r["type"]]) for r in records if r["type"] in stages)
    audits = [record for record in records if record["type"] == "stand_in"]
    written += Counter((r["run_id"], r["event"]["event_id"]) for r in audits)

    screens = {(r["run_id"], r["event"]["event_id"]): r for r in decided + audits if "screens" in r}
    screened = Counter((r["graph"], r["event"]["node"]) for r in screens.values())
    profiles = map(orjson.loads, dict(transcript.profiles).values())
    learned = Counter({(profile["graph"], profile["node"]): profile["screens"] for profile in profiles})
    replayed = replay(lines)
    return {
        "decisions lost": (owed - given).total(),
        "decisions repeated": (given - owed).total(),
        "decisions contradicted": sum(
            any(answer != recorded.get(event, its[0]) for answer in its) for event, its in answers.items()
        ),
        "good events rejected": sum(
            event_id is not None and its[0]["action"] == "reject" for (_, event_id), its in answers.items()
        ),
        "audit records lost": (due - written).total(),
        "audit records repeated": (written - due).total(),
        "audit chains broken": _broken_chains(lines, records),
        "evidence lost": (screened - learned).total(),
        "evidence counted twice": (learned - screened).total(),
        "runs that replay differently": replayed.differing_runs or replayed.unreplayed,
    }


def _owed(outputs: Keyed) -> tuple[Counter[Any], Counter[Any]]:
    """The decisions that the input calls for, a resend included, and the records that hold none."""
    decisions: Counter[Any] = Counter()
    lifecycle: Counter[Any] = Counter()
    for key, value in outputs:
        try:
            event = orjson.loads(value)
        except orjson.JSONDecodeError:
            event = {"type": "output", "event_id": None}
        if event["type"] == "blind":
            # However often it is sent, a blind output gets one decision.
            for output in event["outputs"]:
                decisions[key.decode(), output["event_id"]] = 1
            if event.get("last"):
                lifecycle[key.decode(), "end"] = 1
        elif "audits" in event:
            lifecycle[key.decode(), event["event_id"]] = 1
        elif event["type"] == "output":
            decisions[key.decode(), event["event_id"]] += 1
        else:
            lifecycle[key.decode(), event["type"]] = 1
    return decisions, lifecycle


def _broken_chains(lines: list[bytes], records: list[Any]) -> int:
    """Each record must carry its own hash and follow the last one of its partition, and of its run."""
    heads: dict[Any, tuple[int, str]] = {}
    broken = set()
    for line, record in zip(lines, records, strict=True):
        links = {record["partition"]: (record["n"], record["link"])}
        if "seq" in record:
            links[record.get("run_id") or record["profile"]] = record["seq"], record["prev"]
        intact = sha256(line[_HASHED_FROM:]).hexdigest() == record["hash"]
        for chain, link in links.items():
            if not intact or link != heads.get(chain, (0, "")):
                broken.add(chain)
            heads[chain] = link[0] + 1, record["hash"]
    return len(broken)
