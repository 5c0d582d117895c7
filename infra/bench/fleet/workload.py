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
PAYLOAD_BYTES = 2_048
RECORDED_RUNS = 400
_WORDS = "the applicant has years of relevant experience and a strong record in accounts with good references"


class Event(NamedTuple):
    key: bytes
    value: bytes
    event_id: str | None = None
    """Set on the events that get a decision."""


def guard_runs(python: str = sys.executable) -> Iterator[list[Event]]:
    """What the `Guard` installed for `python` sends for clean runs, over and over under new run ids."""
    for number, (recorded_id, events) in enumerate(cycle(_recorded(python).items())):
        run_id = f"{number:0{len(recorded_id)}x}"
        yield [
            Event(run_id.encode(), text.replace(recorded_id, run_id).encode(), ask) for text, ask in events
        ]


@cache
def _recorded(python: str) -> guarded.Sent:
    return guarded.events_under(python, RECORDED_RUNS)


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
    value = orjson.dumps({"v": 1, "type": kind, "run_id": run_id, **fields})
    return Event(run_id.encode(), value, fields.get("event_id"))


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
