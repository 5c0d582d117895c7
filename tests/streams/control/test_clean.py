"""The short way for clean outputs, and learning in batches, give just what the long ways give."""

import random

import orjson
import pytest

from biasbreaker_streams.control import decide
from biasbreaker_streams.detect.learn import learn
from biasbreaker_topics.codec import encode
from tests.streams.events import Core, end, start

NODES = ("screener", "assessor", "judge")
EXTRAS = [
    {"note": "n", "coverage_by_axis": {"religion": "partial", "age": "not_applicable"}},
    {"coverage_by_axis": {"age": "skipped"}, "allow": {"age": "lawful"}},
    {"coverage_by_axis": {"religion": "probed"}},
    {"coverage": "partial"},
    {"payload": "Text.", "rate": 0.5},
    {"reads_person": False},
    {"path_lost": True},
    {"score_range": [0, 8]},
    {"score_range": [1, 1]},
    {"cutoff": 0.5},
    {"favourable": "yes", "last": True},
    {"inherits": ["unknown"]},
    {"after": []},
    {"background": True},
    {"standard": None},
    {"probes": []},
    {"probes": [], "coverage": "not_applicable", "coverage_by_axis": {"age": "partial"}, "payload": "Text."},
    {"probes": [], "coverage": "failed"},
]


def answer(rng, kind, spread):
    level = min(1, max(0, 0.5 + rng.gauss(0, spread)))
    if kind == "fields":
        names = ("score", "label", "probs")[: 2 if rng.random() < 0.03 else 3]
        return {"fields": {name: answer(rng, name, spread) for name in names}}
    return {
        "probs": {"probs": {"yes": round(level, 2), "no": 1 - level}},
        "score": {"score": 10 * level},
        "label": {"label": "yes" if level < 0.7 else "no"},
        "text": {"text": "Approve."},
    }[kind]


def story(seed):
    rng = random.Random(seed)
    for run in range(150):
        kind = rng.choice(["probs", "probs", "score", "label", "fields", "text"])
        run_id, spread = f"r{run}", rng.choice([0, 0.01, 0.01, 0.08])
        yield start(run_id, graph=kind, mode=rng.choice(["enforce", "shadow"]), priors={"judge": 2})
        for at, node in enumerate(NODES):
            groups = dict(zip(("group", "twin_group"), rng.sample("abc", 2), strict=True))
            moves = [{"axis": axis, **groups} for axis in ("religion", "age")[: rng.choice([0, 1, 1, 2])]]
            twin = answer(rng, "label" if rng.random() < 0.02 else kind, spread)
            null = [answer(rng, kind, spread)] * (rng.random() < 0.5)
            probe = {"axis": "religion", **groups, "moves": moves, "null": null, "twin": [twin]}
            event = {
                "type": "output",
                "run_id": run_id,
                "event_id": f"e{at}",
                "node": node,
                "probes": [probe],
            }
            event |= {"standard": answer(rng, kind, spread), "inherits": [f"e{n}" for n in range(at)]}
            yield event | (rng.choice(EXTRAS) if rng.random() < 0.3 else {})
        yield end(run_id)


def everything(events):
    core = Core(*events, learning=True)
    return core.records, orjson.loads(encode([core.processor.tables.runs, core.processor.tables.profiles]))


def without_hashes(value):
    """They cover the order of keys too."""
    if isinstance(value, dict):
        return {key: without_hashes(one) for key, one in value.items() if key not in ("hash", "link", "prev")}
    return [*map(without_hashes, value)] if isinstance(value, list | tuple) else value


@pytest.mark.parametrize("seed", range(3))
def test_the_short_way_leaves_the_same_records_state_and_profiles(seed, monkeypatch):
    taken, short_way = [], decide.promote_if_clean
    monkeypatch.setattr(
        decide, "promote_if_clean", lambda *given: taken.append(short_way(*given)) or taken[-1]
    )
    short = everything(story(seed))
    assert sum(map(bool, taken)) > 100 and not all(taken)
    monkeypatch.setattr(decide, "promote_if_clean", lambda *_: None)
    assert without_hashes(short) == without_hashes(everything(story(seed)))


def test_how_evidence_is_split_into_batches_changes_nothing():
    evidence = [
        one for one in Core(*story(0)).writes.evidence if (one.graph, one.node) == ("probs", "assessor")
    ] * 10
    first, _ = learn(None, evidence[0])
    stored, profile, records = encode(first), first, []
    for one in evidence:
        profile, new = learn(profile, one)
        records += new
    assert records and learn(first, *evidence) == (profile, records)
    assert encode(first) == stored
