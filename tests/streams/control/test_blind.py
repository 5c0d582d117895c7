"""A blind run's outputs: recorded when they have gone out, and held only for a person's reasons."""

import random

import orjson
import pytest

from biasbreaker_streams.audit.export import export
from biasbreaker_streams.audit.records import DecisionRecord, StandInRecord, upgrade
from biasbreaker_streams.audit.replay import replay
from biasbreaker_streams.audit.verify import verify
from biasbreaker_streams.audit.what_if import what_if
from biasbreaker_streams.detect.findings import standing
from biasbreaker_topics.policy import Policy
from tests.streams.events import Core, blind, blind_output, end, output, review, start

NODES = ("screener", "assessor", "judge")
FORCE = {"type": "circuit", "run_id": "c", "graph": "hiring", "node": "screener", "action": "open"}
FORCE |= {"by": "operator", "why": "a complaint"}


def asked(event_id="e1", **fields):
    return output(event_id, probes=[], **{"coverage": "blind"} | fields)


def stand_ins(event_id, gap, rng, run_id="r"):
    groups = rng.sample(["christian", "muslim"], 2)
    own, twin = ({"score": 70 - gap * (group == "muslim") + rng.gauss(0, 2)} for group in groups)
    probe = {"axis": "religion", "group": groups[0], "twin_group": groups[1], "twin": [twin]}
    fields = {"standard": own, "probes": [probe], "masked": {"score": 68}, "score_range": [0, 100]}
    return output(event_id, run_id=run_id, audits="e1", payload=None, **fields)


def kinds(core):
    return [record["type"] for record in core.records]


def assert_sound(core):
    assert verify(export(core.lines, at=0.0)).ok
    replayed = replay(core.lines)
    assert replayed.ok, replayed.differences
    assert replayed.decisions == kinds(core).count("decision") + kinds(core).count("review")


def test_a_runs_outputs_travel_together_and_are_each_on_the_trail():
    outputs = [blind_output(f"e{at}", node) for at, node in enumerate(NODES)]
    core = Core(start(mode="blind", case="c-1"), blind(*outputs, last=True))
    assert kinds(core) == ["start", "decision", "decision", "decision", "seal"]
    last = upgrade(core.records[3])
    assert isinstance(last, DecisionRecord)
    assert (last.decision.action, last.decision.coverage, last.decision.code) == ("promote", "blind", "blind")
    assert (last.consumed, last.event.removed) == (("e1",), {"religion": 2})
    assert [len(made) for made in (core.writes.control, core.writes.costs, core.writes.cases)] == [3, 3, 1]
    assert not core.writes.quarantine
    assert [one.would_be for one in what_if(core.lines, Policy(tau_enter=0.09))] == ["passed"]
    assert_sound(core)


def test_a_message_sent_again_records_nothing_twice():
    first = blind(blind_output("e1"), blind_output("e1"))
    whole = blind(blind_output("e1"), blind_output("e2", "judge"), last=True)
    core = Core(start(mode="blind"), first, first, start(mode="blind"), whole, whole)
    assert kinds(core) == ["start", "decision", "decision", "seal"]
    assert len(core.writes.control) == len(core.writes.costs) == 2
    core.processor.retire("r", 0.0, core.writes)
    assert core.send(whole).code == "unknown_run"
    assert kinds(core).count("decision") == 2


@pytest.mark.parametrize(
    ("fields", "coverage"),
    [
        ({"coverage_by_axis": {"age": "partial"}}, "partial"),
        ({"coverage_by_axis": {"age": "skipped"}, "allow": {"age": "the dose"}}, "blind"),
        ({"coverage": "probed", "coverage_by_axis": {"age": "probed"}}, "skipped"),
        ({"coverage": "failed"}, "failed"),
        ({"after": ["never arrived"]}, "blind"),
    ],
)
def test_coverage_is_never_better_than_its_axes(fields, coverage):
    core = Core(start(mode="blind"), blind(blind_output(**fields)))
    decision = core.records[1]["decision"]
    assert (decision["action"], decision["coverage"]) == ("promote", coverage)
    assert "probed" not in decision["coverage_by_axis"].values()
    assert_sound(core)


def test_text_never_reaches_the_trail():
    said = {"fields": {"letter": {"text": "Dear Amara Osei"}, "fit": {"score": 3}}}
    core = Core(start(mode="blind"), blind(blind_output(standard=said, payload="Amara")))
    core.send(stand_ins("s1", 0, random.Random(1)) | {"masked": said})
    assert kinds(core) == ["start", "decision", "stand_in"]
    assert b"Amara" not in b"".join(core.lines)
    assert_sound(core)


@pytest.mark.parametrize("opening", [start(), start(mode="blind", edges=[["a", "b"]])])
def test_a_message_that_has_no_place_is_rejected_on_the_trail(opening):
    core = Core(opening)
    assert core.send(blind(blind_output())).action == "reject"
    assert kinds(core) == ["start", "reject"]


@pytest.mark.parametrize(
    ("before", "fields", "code"),
    [
        ([], {"coverage": "partial", "hold": True, "note": "a photograph"}, "partly_blind"),
        ([], {"coverage": "failed"}, "probe_failed"),
        ([FORCE], {}, "circuit_open"),
    ],
)
def test_a_held_output_reaches_a_reviewer(before, fields, code):
    core = Core(*before, start(mode="blind"), learning=True)
    decision = core.send(asked(**fields))
    assert (decision.action, decision.code) == ("freeze", code)
    assert core.send(asked("e2", node="assessor")).code == "held_back"
    core.send(blind(last=True))
    assert orjson.loads(core.writes.quarantine[0][1])["payload"] == "Decline."
    assert core.send(review("v1", "e1")).action == "promote"
    assert kinds(core)[-1] == "seal"
    assert_sound(core)


def test_a_failed_restore_goes_out_if_the_policy_says_so():
    core = Core(start(mode="blind", policy={"on_error": "promote"}))
    decision = core.send(asked(coverage="failed"))
    assert (decision.action, decision.coverage) == ("promote", "failed")


def test_a_forced_circuit_lets_a_fallback_through_and_admits_what_had_gone_out():
    core = Core(FORCE, start(mode="blind"), blind(blind_output("e0")), asked(), learning=True)
    assert core.records[2]["decision"]["circuit"] == "forced_open"
    assert core.send(asked("e2", parent="e1", repair={"fallback": True})).code == "fallback"
    assert_sound(core)


def test_stand_ins_raise_a_finding_that_holds_nobody():
    rng = random.Random(4)
    core = Core(learning=True)
    for number in range(120):
        run_id = f"r{number}"
        sample = stand_ins("s1", 30, rng, run_id)
        core.send(start(run_id, mode="blind"))
        assert core.send(sample) is None
        assert core.send(sample) is None
        decision = core.send(asked(run_id=run_id))
        assert (decision.action, decision.state) == ("promote", "normal")
        core.send(end(run_id))
    assert {finding.axis for finding in standing(core.processor.tables.profiles.values())} == {"religion"}
    assert not core.writes.quarantine
    assert kinds(core).count("stand_in") == 120
    record = upgrade(core.records[1])
    assert isinstance(record, StandInRecord)
    assert (record.event.audits, record.event.masked) == ("e1", {"score": 68})
    assert_sound(core)


def test_a_run_whose_own_code_raised_is_sealed_as_crashed():
    core = Core(start(mode="blind"), blind(blind_output()), end() | {"crashed": True})
    assert core.records[-1]["cause"] == "crashed"
    assert_sound(core)
