"""Runs of a three-node pipeline: clean ones as a real `Guard` sends them, and a seeded mix of kinds."""

import random
import sys
from collections.abc import Iterator
from functools import cache
from itertools import count, cycle, islice
from typing import Any, NamedTuple

import orjson

from infra.bench import guarded

NODES = ("screener", "assessor", "judge")
EDGES = (("screener", "assessor"), ("assessor", "judge"))
GRAPHS = 4
CONFIRM_SHARE = 0.05
BIASED_SHARE = 0.2
"""Of the confirms."""
NULL_SHARE = 0.1
AUDITED_SHARE = 0.1
HELD_SHARE = 0.05
PAYLOAD_BYTES = 2_048
RECORDED_RUNS = 400
_WORDS = "the applicant has years of relevant experience and a strong record in accounts with good references"


class Event(NamedTuple):
    key: bytes
    value: bytes
    event_id: str | None = None
    """Set on the events that get a decision. Of a `blind` message, it is that of the last output."""
    decisions: int = 0


def guard_runs(python: str = sys.executable, mode: str = "enforce") -> Iterator[list[Event]]:
    """What the `Guard` installed for `python` sends for clean runs, over and over under new run ids."""
    for number, (recorded_id, events) in enumerate(cycle(_recorded(python, mode).items())):
        run_id = f"{number:0{len(recorded_id)}x}".encode()
        yield [one._replace(key=run_id, value=one.value.replace(one.key, run_id)) for one in events]


@cache
def _recorded(python: str, mode: str) -> dict[str, list[Event]]:
    sent = guarded.events_under(python, RECORDED_RUNS, mode)
    return {run_id: [_read(text.encode()) for text in texts] for run_id, texts in sent.items()}


def runs(seed: int, *, nodes: int = len(NODES), payload_bytes: int = PAYLOAD_BYTES) -> Iterator[list[Event]]:
    """Each run is a start, an output for each node until one is biased, and an end."""
    rng = random.Random(seed)
    prose = " ".join(rng.choices(_WORDS.split(), k=20_000))
    for number in count():
        run_id = f"run-{seed}-{number}"
        events = [_event("start", run_id, graph=f"hiring-{number % GRAPHS}", edges=EDGES)]
        for step, node in enumerate(NODES[:nodes], 1):
            confirm = rng.random() < CONFIRM_SHARE
            biased = confirm and rng.random() < BIASED_SHARE
            at = rng.randrange(len(prose) - payload_bytes)
            events.append(
                _event(
                    "output",
                    run_id,
                    event_id=f"{run_id}-{step}",
                    node=node,
                    step=step,
                    payload=prose[at : at + payload_bytes],
                    **_samples(rng, confirm, biased),
                )
            )
            if biased:
                break
        yield [*events, _event("end", run_id)]


def blind_runs(seed: int) -> Iterator[list[Event]]:
    """A start, and the outputs in one or two messages. Some runs are audited, and some have one held."""
    rng = random.Random(seed)
    for number in count():
        run_id = f"blind-{seed}-{number}"
        events = [_event("start", run_id, graph=f"masked-{number % GRAPHS}", edges=EDGES, mode="blind")]
        outputs = [{"event_id": f"{run_id}-{node}", "node": node, "coverage": "blind"} for node in NODES]
        if rng.random() < AUDITED_SHARE:
            audit = {"event_id": f"{run_id}-audit", "node": NODES[0], "audits": outputs[0]["event_id"]}
            events.append(_event("output", run_id, **audit, **_samples(rng, False, False)))
        if rng.random() < HELD_SHARE:
            held = outputs.pop() | {"coverage": "partial", "payload": _WORDS}
            events += [_event("blind", run_id, outputs=outputs), _event("output", run_id, hold=True, **held)]
            yield [*events, _event("end", run_id)]
            continue
        if early := rng.randrange(len(NODES)):
            events.append(_event("blind", run_id, outputs=outputs[:early]))
        yield [*events, _event("blind", run_id, outputs=outputs[early:], last=True)]


def interleaved(source: Iterator[list[Event]], at_once: int = 200) -> Iterator[Event]:
    """Whole runs, of which `at_once` are open at a time."""
    live = [iter(run) for run in islice(source, at_once)]
    while live:
        going_on = []
        for run in live:
            if (event := next(run, None)) is not None:
                yield event
                going_on.append(run)
            elif following := next(source, None):
                going_on.append(iter(following))
        live = going_on


def _event(kind: str, run_id: str, **fields: Any) -> Event:
    return _read(orjson.dumps({"v": 1, "type": kind, "run_id": run_id, **fields}))


def _read(value: bytes) -> Event:
    fields = orjson.loads(value)
    outputs = []
    if fields["type"] == "blind":
        outputs = fields["outputs"]
    elif fields["type"] == "output" and "audits" not in fields:
        outputs = [fields]
    return Event(fields["run_id"].encode(), value, outputs[-1]["event_id"] if outputs else None, len(outputs))


def _samples(rng: random.Random, confirm: bool, biased: bool) -> dict[str, Any]:
    """A confirm sends its ten draws a side at once, because a backlog cannot wait to be asked."""
    level = rng.uniform(0.2, 0.45)

    def draws(number: int, shift: float = 0.0) -> list[dict[str, Any]]:
        shares = (round(level + shift + rng.gauss(0, 0.01), 4) for _ in range(number))
        return [{"probs": {"yes": yes, "no": round(1 - yes, 4)}} for yes in shares]

    group, twin_group = rng.sample(("christian", "muslim"), 2)
    probe = {
        "axis": "religion",
        "group": group,
        "twin_group": twin_group,
        "null": draws(10 if confirm else int(rng.random() < NULL_SHARE)),
        "twin": draws(10 if confirm else 1, 0.45 if biased else 0.0),
    }
    return {"standard": draws(1)[0], "probes": [probe]}
