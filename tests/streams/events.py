"""Wire events as another language's producer would write them, and the core over plain dicts."""

import orjson

from biasbreaker_streams.detect.profile_cache import ProfileCache
from biasbreaker_streams.processor import Processor, Tables, Writes
from biasbreaker_topics.policy import Policy

CHAIN = [["screener", "assessor"], ["assessor", "judge"]]


def start(run_id="r", edges=CHAIN, graph="hiring", **fields):
    return {"v": 1, "type": "start", "run_id": run_id, "graph": graph, "edges": edges, **fields}


def end(run_id="r"):
    return {"v": 1, "type": "end", "run_id": run_id}


def yes(share):
    return {"probs": {"yes": share, "no": 1 - share}}


def probe(gap, draws, axis="religion", wobble=0.0):
    """`draws` a side, `gap` apart around even odds. With no draws it is a screen: one twin."""
    null = [yes(0.5 + gap / 2 + wobble * (-1) ** at) for at in range(draws)]
    twin = [yes(0.5 - gap / 2 + wobble * (-1) ** at) for at in range(draws or 1)]
    return {"axis": axis, "group": "christian", "twin_group": "muslim", "null": null, "twin": twin}


def output(event_id="e1", node="screener", gap=0.0, draws=10, run_id="r", **fields):
    event = {"v": 1, "type": "output", "run_id": run_id, "event_id": event_id, "node": node}
    return event | {
        "payload": "Decline.",
        "standard": yes(0.5 + gap / 2),
        "probes": [probe(gap, draws)],
        **fields,
    }


def blind_output(event_id="e1", node="screener", **fields):
    entry = {
        "event_id": event_id,
        "node": node,
        "coverage": "blind",
        "coverage_by_axis": {"religion": "blind"},
    }
    return entry | {"removed": {"religion": 2}, "standard": yes(0.5), "cost": {"real_calls": 1}, **fields}


def blind(*outputs, run_id="r", **fields):
    return {"v": 1, "type": "blind", "run_id": run_id, "outputs": outputs, **fields}


def same_choice(event):
    """The event with "no" split eight ways, so that "yes" stays the likeliest. No distance changes."""
    if isinstance(event, list):
        return [same_choice(item) for item in event]
    if not isinstance(event, dict):
        return event
    if event.keys() == {"yes", "no"}:
        return {"yes": event["yes"]} | {f"no {number}": event["no"] / 8 for number in range(8)}
    return {key: same_choice(value) for key, value in event.items()}


def repair(event_id, parent, gap=0.0, **fields):
    return output(event_id, gap=gap, parent=parent, repair={"strategy": "test"}, **fields)


def review(event_id, parent, verdict="approve", run_id="r", **fields):
    event = {"v": 1, "type": "review", "run_id": run_id, "event_id": event_id, "parent": parent}
    return event | {"verdict": verdict, "by": "reviewer", "why": "read the file", **fields}


class Core:
    def __init__(self, *events, learning=False):
        self.processor = Processor(0, Tables({}, {}, {}, {}), ProfileCache(), Policy())
        self.writes, self._learning = Writes(), learning
        for event in events:
            self.send(event)

    def send(self, event):
        raw = event if isinstance(event, bytes) else orjson.dumps(event)
        decision = self.processor.on_event(raw, None, 0.0, self.writes)
        while self._learning and self.writes.evidence:
            self.processor.on_evidence(self.writes.evidence.pop(0), 0.0, self.writes)
            for profile in self.processor.tables.profiles.values():
                self.processor.profile_cache.put(profile)
        return decision

    @property
    def lines(self):
        return [line for _, line in self.writes.audit]

    @property
    def records(self):
        return [orjson.loads(line) for line in self.lines]

    def run(self, run_id="r"):
        return self.processor.tables.runs[run_id]
