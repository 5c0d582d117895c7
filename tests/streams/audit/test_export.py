from dataclasses import replace

import pytest

from biasbreaker_streams.audit.export import export
from biasbreaker_streams.audit.replay import replay
from biasbreaker_streams.audit.selection import Selection
from biasbreaker_streams.audit.verify import verify
from infra.bench.traffic import Pipeline, Trail
from tests.streams.audit.trails import KEY, exported, parsed, played


def runs_in(lines):
    return {record["run_id"] for record in parsed(lines) if "run_id" in record}


def test_a_whole_export_holds_the_trails_lines_byte_for_byte():
    trail = played("clean", "repaired", "bad", partitions=2)
    assert exported(trail)[1:-1] == trail.lines


def test_a_selection_by_graph_holds_nothing_of_another_but_keeps_rejects_of_no_known_graph():
    trail = played("clean", "bad")
    Pipeline(trail.send, graph="lending").play("loan", "repaired")
    trail.send({"type": "output", "run_id": "never-started", "event_id": "e", "node": "n"})
    lines = exported(trail, selection=Selection(graph="lending"))
    assert runs_in(lines) == {"loan", "never-started"}
    assert b"hiring" not in b"".join(lines)
    result = verify(lines)
    assert result.ok
    assert result.records + result.left_out == len(trail.lines)


def test_a_selection_by_time_holds_the_whole_runs_that_began_in_it():
    trail = played("open")
    since = trail.now + 1
    Pipeline(trail.send).play("inside", "escalated")
    until = trail.now + 1
    Pipeline(trail.send).play("after")
    trail.send({"type": "end", "run_id": "open"})
    verdict = {"event_id": "v", "parent": "e1", "verdict": "approve", "by": "reviewer", "why": "fair"}
    trail.send({"type": "review", "run_id": "inside", **verdict})
    lines = exported(trail, selection=Selection(since=since, until=until))
    assert runs_in(lines) == {"inside"}
    assert (verify(lines).sealed_runs, replay(lines).reviews) == (1, 1)


def test_a_finding_raised_before_the_period_is_in_its_export():
    trail = Trail()
    for number in range(60):
        Pipeline(trail.send, seed=number).play(f"r{number}", "shadow")
    lines = exported(trail, selection=Selection(since=trail.now + 1))
    assert verify(lines).ok
    kinds = {record["type"] for record in parsed(lines)}
    assert kinds == {"export", "gap", "finding", "bound", "circuit", "export_end"}


@pytest.mark.parametrize(
    "harm",
    [
        lambda lines: [line for line in lines if b'"run_id":"dropped"' not in line],
        lambda lines: [line.replace(b'"run_id":"dropped"', b'"run_id":"drooped"') for line in lines],
        lambda lines: [b"garbage" if b'"action":"freeze"' in line else line for line in lines],
        lambda lines: [line.replace(b'"n":7,', b'"n":1e300,') for line in lines],
    ],
    ids=["removed", "edited", "overwritten", "misnumbered"],
)
@pytest.mark.parametrize("runs", [(), ("clean",), ("dropped",)])
def test_harm_done_to_the_trail_shows_in_any_selection_of_it(harm, runs):
    lines = harm(played("clean", "dropped", "skipped", key=KEY).lines)
    assert verify(export(lines, at=0, key=KEY, selection=Selection(runs)), KEY).fault


def test_a_trail_that_was_keyed_later_verifies_from_then_on():
    trail = played("clean")
    trail.processors[0], since = replace(trail.processors[0], audit_key=KEY), trail.now + 1
    Pipeline(trail.send).play("keyed", "repaired")
    assert "not keyed" in verify(exported(trail, key=KEY), KEY).fault.cause
    assert verify(exported(trail, key=KEY, selection=Selection(since=since)), KEY).ok


def test_missing_first_records_are_a_fault_unless_the_trail_expires():
    lines = played("repaired", "clean").lines[2:]
    assert "2 record(s) of partition 0 are missing" in verify(export(lines, at=0)).fault.cause
    expiring = list(export(lines, at=0, expires=True))
    result = verify(expiring)
    assert (result.ok, result.expired, result.sealed_runs) == (True, 2, 2)
    assert replay(expiring).unreplayed > 0


@pytest.mark.parametrize("answers", ["probs", "text", "fields"])
def test_an_export_holds_no_ones_text(answers):
    text = b"".join(exported(played("replaced", "bad", "twin_run", answers=answers)))
    assert b"Private" not in text
    assert b"Barvik" not in text
