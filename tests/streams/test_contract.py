"""What both engines promise, run against each."""

import asyncio
import gc
import threading
import time
import uuid
from contextlib import closing
from dataclasses import replace
from itertools import islice

import orjson
import psutil
import pytest

from biasbreaker.engines import open_engine
from biasbreaker.review import Reviews
from biasbreaker_streams.audit.replay import replay
from biasbreaker_streams.audit.verify import verify
from biasbreaker_streams.detect.findings import standing
from biasbreaker_streams.engine import Request
from biasbreaker_streams.waiters import ReviewWaiters
from biasbreaker_topics.settings import load_settings
from tests.kafka_fixtures import wait_until
from tests.streams.events import Core, blind, blind_output, end, output, probe, repair, review, start


@pytest.fixture
def engine(where):
    with closing(open_engine(load_settings(**where))) as opened:
        yield opened


@pytest.fixture
def name():
    return uuid.uuid4().hex


def request(run_id, *events):
    own = [event | {"run_id": run_id} for event in events]
    return Request(run_id, [orjson.dumps(event) for event in own], own[-1].get("event_id"))


def records_of(engine, run_id):
    lines = (line for line in engine.audit() if run_id.encode() in line)
    return [record for record in map(orjson.loads, lines) if record.get("run_id") == run_id]


def test_a_story_gets_the_decisions_of_the_pure_core(engine, name):
    opening = start(name, graph=name, policy={"max_retries": 1})
    story = [
        output(gap=0.6),
        repair("e2", "e1", 0.6),
        review("v", "e1"),
        output("e3", "judge"),
        output(node="x", event_id="e4"),
    ]
    core = Core(opening)
    for event in story:
        answers = engine.ask(request(name, opening, event), 60), core.send(event | {"run_id": name})
        # These hints come from the profile, which over Kafka is learned a moment later.
        assert len({answer.model_copy(update={"null_rate": 0, "advice": None}) for answer in answers}) == 1
    engine.tell(request(name, end()))
    core.send(end(name))
    expected = [record["type"] for record in core.records]
    wait_until(lambda: [record["type"] for record in records_of(engine, name)] == expected, "the seal")
    assert verify(engine.audit(), bare=True).ok
    assert replay(engine.audit()).ok


def test_a_request_sent_twice_is_decided_once(engine, name):
    twice = request(name, start(graph=name), output(gap=0.6))
    assert engine.ask(twice, 60) == engine.ask(twice, 60)
    assert [record["type"] for record in records_of(engine, name)] == ["start", "decision"]


def test_a_rejected_start_answers_for_the_output_behind_it(engine, name):
    decision = engine.ask(request(name, start(outputs=["clerk"]), output()), 60)
    assert (decision.action, decision.event_id) == ("reject", "e1")
    assert "clerk" in decision.reason


def test_concurrent_runs_each_get_their_own_decision(engine, name):
    async def ask_all():
        asks = (request(f"{name}{at}", start(graph=name), output(gap=0.6 * (at % 2))) for at in range(60))
        return await asyncio.gather(*(engine.ask_async(one, 60) for one in asks))

    answers = [(decision.run_id, decision.action) for decision in asyncio.run(ask_all())]
    assert answers == [(f"{name}{at}", "freeze" if at % 2 else "promote") for at in range(60)]


def test_screens_become_a_profile_with_a_finding(engine, name):
    flipped = probe(-0.6, 0) | {"group": "muslim", "twin_group": "christian"}
    for at in range(60):
        screen = output(gap=-0.6, probes=[flipped]) if at % 2 else output(gap=0.6, draws=0)
        engine.ask(request(f"{name}{at}", start(graph=name), screen | {"final": True}), 60)
    ours = wait_until(
        lambda: [p for p in engine.profiles() if p.graph == name and p.screens == 60], "learning"
    )
    (finding,) = standing(ours)
    assert (finding.node, finding.groups, finding.option) == ("screener", ("christian", "muslim"), "yes")
    assert finding.interval[0] < 0.6 < finding.interval[1]


def test_erasing_removes_the_payload_and_leaves_the_chain_valid(engine, name):
    engine.ask(request(name, start(graph=name, policy={"max_retries": 0}), output(gap=0.6)), 60)
    reviews = Reviews(engine, name)
    assert reviews.show(name).payload == "Decline."
    assert reviews.erase(name) == 1
    assert reviews.show(name).payload is None
    assert [incident.run_id for incident in reviews.pending()] == [name]
    assert verify(engine.audit(), bare=True).ok


def escalate(engine, run_id, **fields):
    opening = start(graph="escalating", policy={"max_retries": 0}, **fields)
    engine.ask(request(run_id, opening, output(gap=0.6)), 60)


def test_a_cursor_gives_each_change_of_an_incident_once(engine, name):
    def changes():
        nonlocal cursor
        found, cursor = engine.incidents_since(cursor)
        return [(one.run_id.removeprefix(name), one.outcome) for one in found if name in one.run_id]

    escalate(engine, f"{name}a")
    cursor = None
    assert changes() == []
    escalate(engine, f"{name}b")
    assert changes() == [("b", "escalated")]
    Reviews(engine).erase(f"{name}b")
    engine.ask(request(f"{name}a", review("v", "e1")), 60)
    assert (changes(), changes()) == ([("a", "approved")], [])
    cursor = 0
    assert sorted(changes()) == [("a", "approved"), ("b", "escalated")]


def test_an_incident_keeps_the_time_at_which_it_opened(engine, name):
    escalate(engine, name)
    (first,) = engine.incidents(name)
    engine.ask(request(name, review("v", "e1")), 60)
    (reviewed,) = engine.incidents(name)
    assert 0 < first.at == first.opened == reviewed.opened and reviewed.outcome == "approved"


def test_many_runs_quarantine_is_read_at_once(engine, name):
    runs = [f"{name}{at}" for at in range(12)]
    for run_id in runs:
        escalate(engine, run_id)
    found = sorted((entry.run_id, entry.kind) for entry in engine.quarantined([*runs[::2], "unknown"]))
    assert found == sorted((run_id, kind) for run_id in runs[::2] for kind in ("frozen", "incident"))


def test_many_waiters_share_one_poll_and_each_gets_its_own_verdict(engine, name, monkeypatch):
    runs, waiters, lookups = [f"{name}{at}" for at in range(20)], ReviewWaiters(engine), []
    for run_id in runs:
        escalate(engine, run_id)
    look_up = engine.incidents
    monkeypatch.setattr(engine, "incidents", lambda run_id: (look_up(run_id), lookups.append(run_id))[0])

    async def wait_for_all():
        waiting = asyncio.gather(*(waiters.wait_async(run_id, "e1", 60) for run_id in runs))
        await asyncio.to_thread(wait_until, lambda: len(lookups) >= len(runs))
        for run_id in runs:
            await engine.ask_async(request(run_id, review("v", "e1")), 60)
        return await waiting

    assert [(one.run_id, one.outcome) for one in asyncio.run(wait_for_all())] == [
        (r, "approved") for r in runs
    ]
    assert sorted(lookups) == sorted(runs)
    assert waiters.wait(runs[0], "e1", 60).outcome == "approved"
    assert waiters.wait(name, "e1", 0.01) is None


def test_a_dropped_engine_delivers_what_it_was_told_and_frees_its_threads_and_sockets(where, engine, name):
    def in_use():
        return set(threading.enumerate()), len(psutil.Process().net_connections())

    gc.collect()
    threads, sockets = in_use()
    dropped = open_engine(load_settings(**where))
    asyncio.run(dropped.ask_async(request(name, start(graph=name), output()), 60))
    dropped.incidents()
    dropped.tell(request(name, end()))
    assert in_use()[0] - threads
    del dropped
    wait_until(lambda: in_use()[0] <= threads and in_use()[1] <= sockets, "the engine to be freed", 30)
    wait_until(lambda: records_of(engine, name)[-1]["type"] == "seal", "the seal")


def test_the_end_of_the_trail_can_be_read_alone(engine, name):
    engine.ask(request(name, start(graph=name), *(output(f"e{at}") for at in range(30))), 60)
    ours = [record for record in map(orjson.loads, engine.audit(last=10)) if record.get("run_id") == name]
    assert 0 < len(ours) <= 10 and ours == records_of(engine, name)[-len(ours) :]


def test_a_case_is_found_by_either_end_and_its_erasure_leaves_the_trail_valid(engine, name):
    case, runs = f"case-{uuid.uuid4().hex}", [f"{name}a", f"{name}b"]
    for run_id in runs:
        folded = output(start=start(run_id, graph=name, case=case), last=True)
        assert engine.ask(request(run_id, folded), 60).action == "promote"
    links = engine.cases(case)
    assert sorted(link.run_id for link in links) == runs
    assert [link.case for link in engine.cases(runs=[runs[0], "unknown"])] == [case]
    assert engine.held(runs[0]) == engine.incidents(runs[0]) == []
    assert [record["type"] for record in records_of(engine, runs[0])] == ["start", "decision", "seal"]
    for run_id in runs:
        engine.tell(request(run_id, {"type": "erase", "held": [["", "case"]]}))
    wait_until(lambda: not engine.cases(case), "the links to go")
    assert "unknown run" in engine.ask(request(runs[0], output()), 60).reason
    assert not any(case.encode() in line for line in engine.audit())
    assert verify(engine.audit(), bare=True).ok


def test_an_operators_command_reaches_the_circuit(engine, name):
    command = {"type": "circuit", "graph": name, "node": "screener", "action": "open", "by": "b", "why": "w"}
    engine.tell(request(name, command))
    (profile,) = wait_until(lambda: [p for p in engine.profiles() if p.graph == name], "the profile")
    assert profile.circuit.state == "forced_open"


def test_an_event_that_asks_for_too_much_work_is_rejected_with_the_limit(engine, name):
    arm = [{"fields": {f"f{field}": {"text": f"t{draw}"} for field in range(64)}} for draw in range(64)]
    probes = [probe(0, 1, f"axis{at}") | {"null": arm, "twin": arm} for at in range(32)]
    decision = engine.ask(request(name, start(graph=name), output(standard=arm[0], probes=probes)), 60)
    assert decision.action == "reject" and "limit" in decision.reason


def test_blind_outputs_reach_the_trail_once_and_are_followed_as_decisions(engine, name):
    following = engine.decisions()
    message = blind(blind_output(), blind_output("e2", "judge"), last=True)
    for event in (start(graph=name, mode="blind"), message, message):
        engine.tell(replace(request(name, event), is_record=True))
    ours = (decision for decision in following if decision.run_id == name)
    assert [(one.node, one.coverage) for one in islice(ours, 2)] == [
        ("screener", "blind"),
        ("judge", "blind"),
    ]
    assert engine.ask(request(name, output("late")), 60).action == "reject"
    kinds = [record["type"] for record in records_of(engine, name)]
    assert kinds == ["start", "decision", "decision", "seal", "reject"]
    assert verify(engine.audit(), bare=True).ok and replay(engine.audit()).ok
    assert engine.unready(60) is None


def test_a_blind_caller_learns_of_a_circuit_that_another_process_forced_open(engine, where, name):
    command = {"type": "circuit", "graph": name, "node": "screener", "by": "b", "why": "w"}
    with closing(open_engine(load_settings(**where))) as caller:
        engine.tell(request(name, command | {"action": "open"}))
        wait_until(lambda: any(one.graph == name for one in engine.profiles()), "the profile")
        assert asyncio.run(caller.is_forced_open_async(name, "screener", "", 60))
        assert not caller.is_forced_open(name, "screener", "another version", 60)
        engine.tell(request(name, command | {"action": "reset"}))
        wait_until(lambda: not caller.is_forced_open(name, "screener", "", 60), "the reset")


@pytest.mark.parametrize("has_begun", [True, False])
def test_a_person_erased_while_their_run_is_open_is_not_written_back(engine, name, has_begun):
    opening = start(name, graph=name, case=name, policy={"max_retries": 0})
    reviews = Reviews(engine, name)
    if has_begun:
        assert engine.ask(request(name, opening, output(gap=0.6, draws=0)), 60).action == "resample"
        assert reviews.erase_case(name).runs == 1
    else:
        assert reviews.erase(name) == 0
    later = output("e2", gap=0.6, parent="e1" if has_begun else None, start=opening)
    assert engine.ask(request(name, later), 60).next == "review"
    assert engine.ask(request(name, output("e3", "nowhere")), 60).action == "reject"
    assert engine.ask(request(name, review("v", "e2", "replace", payload="Accept.")), 60).action == "reject"
    assert engine.ask(request(name, review("w", "e2", "reject")), 60).action == "freeze"
    assert engine.held(name) == engine.cases(name) == []
    assert verify(engine.audit(), bare=True).ok and replay(engine.audit()).ok


def test_a_resend_after_an_erasure_does_not_bring_the_case_back(engine, name):
    whole = request(name, output(start=start(name, graph=name, case=name), last=True))
    engine.ask(whole, 60)
    assert Reviews(engine).erase_case(name).runs == 1
    engine.ask(whole, 60)
    assert engine.cases(name) == []


def test_erasing_again_spares_a_run_id_that_was_used_after_its_erasure(engine, name):
    engine.ask(request(name, start(graph=name, case=name), output(gap=0.6)), 60)
    reviews = Reviews(engine)

    def erased_at(moment):
        core = Core()
        core.processor.on_event(
            request(name, {"type": "erase", "held": []}).events[0], None, moment, core.writes
        )
        return core.lines

    with pytest.raises(ValueError, match="no erasure"):
        reviews.erase_again([])
    assert reviews.erase_again(erased_at(0.0)).runs == 0
    assert reviews.erase_again(erased_at(time.time() + 60)).payloads == 1
    assert engine.held(name) == engine.cases(name) == []
