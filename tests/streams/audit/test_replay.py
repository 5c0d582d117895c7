from dataclasses import replace

import pytest

from biasbreaker_streams.audit.replay import replay
from biasbreaker_streams.audit.verify import verify
from biasbreaker_streams.processor import Writes
from infra.bench.traffic import MIX, Pipeline, Trail
from tests.streams.audit.trails import exported, parsed, played, rebuilt
from tests.streams.events import Core, output, start


@pytest.mark.parametrize("answers", ["probs", "label", "score", "text", "fields"])
def test_every_path_through_the_breaker_replays_without_a_difference(answers):
    trail = played(*MIX, "open", partitions=2, answers=answers)
    Pipeline(trail.send, answers=answers).play(
        "cooling", "repaired", policy={"cooldown": 2}, priors={"judge": 2}
    )
    records, result = parsed(trail.lines), replay(exported(trail))
    assert (result.ok, result.differences) == (True, [])
    assert result.decisions == sum(record["type"] in ("decision", "review") for record in records)
    assert (result.runs, result.reviews, result.rejects) == (len(MIX) + 2, 3, 1)
    assert result.repairs == 14


def test_decisions_that_leaned_on_findings_and_gains_replay_from_the_recorded_profile():
    trail = Trail()
    player = Pipeline(trail.send, skew=0.12)
    for number in range(150):
        player.play(f"r{number}", "twin_run", mode="shadow")
    player.play("sampled-out", "skipped")
    assert any(b"shown a gap" in line and b'"gains":{"' in line for line in trail.lines)
    assert replay(trail.lines).ok


def test_an_abandoned_run_and_a_review_after_the_end_replay():
    trail, writes = played("open", "escalated"), Writes()
    trail.processors[0].retire("open", trail.now, writes)
    trail.written[0] += [line for _, line in writes.audit]
    verdict = {"event_id": "v", "parent": "e1", "verdict": "reject", "by": "reviewer", "why": "unfair"}
    trail.send({"type": "review", "run_id": "escalated", **verdict})
    assert [record["cause"] for record in parsed(trail.lines)[-3:] if "cause" in record] == [
        "abandoned",
        "reviewed",
    ]
    assert replay(trail.lines).ok


def forge(*path, value):
    def change(record):
        place = record
        for name in path[:-1]:
            place = place.get(name, {})
        if record["run_id"] == "dropped" and place.get(path[-1]) not in (None, "resample", []):
            place[path[-1]] = value
        return record

    return change


@pytest.mark.parametrize(
    ("change", "field"),
    [
        (forge("decision", "action", value="promote"), "decision.action"),
        (forge("decision", "fast", value=0.01), "decision.fast"),
        (forge("event", "policy", "tau_enter", value=0.9), "decision.code"),
        (forge("weights", "scaled", "assessor", value=0.1), "weights.scaled.assessor"),
        (forge("event", "node", value="nobody"), "event"),
        (forge("state", value="normal"), "state"),
    ],
)
def test_a_forgery_that_verifies_is_found_by_replay(change, field):
    forged = rebuilt(played("clean", "dropped").lines, change)
    assert verify(forged, bare=True).ok
    result = replay(forged)
    assert not result.ok
    assert [(found.run_id, found.field) for found in result.differences] == [("dropped", field)]


def test_a_rounding_step_from_another_machine_is_no_difference():
    def nudge(record):
        if "decision" in record:
            record["decision"]["fast"] += 1e-6
        return record

    assert replay(rebuilt(played("dropped").lines, nudge)).ok


def test_decisions_of_a_run_with_no_start_are_counted_and_not_passed():
    result = replay(played("clean").lines[1:])
    assert (result.ok, result.decisions, result.unreplayed) == (False, 0, 3)


def test_a_line_that_is_no_record_is_named():
    with pytest.raises(ValueError, match="line 3 is not an audit record"):
        replay([*played("clean").lines[:1], b"", b"{"])


def test_a_run_that_a_worker_of_0_2_takes_over_goes_on_under_its_rules_and_replays():
    core = Core(start())
    assert core.send(output()).rules == 3
    # That worker knows no `later_rules`, and no rules above 2.
    core.processor.tables.runs["r"] = replace(core.run(), later_rules=None)
    assert core.send(output("e2", "assessor")).rules == 2
    assert replay(core.lines).ok
