import pytest

from biasbreaker.audit import Selection, read_records
from biasbreaker.report.explain import explain
from biasbreaker.report.histories import run_histories
from biasbreaker.report.source import VerifiedRecords, typed_records
from biasbreaker_topics.quarantine import Held
from infra.bench.traffic import Pipeline, Trail
from tests.streams.audit.trails import exported, played


def history_of(trail):
    (run,) = run_histories(typed_records(trail.lines))
    return run


def told(lines, run, **options):
    return "\n".join(line.text for line in explain(VerifiedRecords(lines, None), run, **options))


@pytest.mark.parametrize(
    ("kind", "cause", "outcome", "results"),
    [
        ("repaired", "breach", "repaired", ["released"]),
        ("approved", "breach", "approved", ["failed"] * 3),
        ("replaced", "breach", "replaced", ["failed"] * 3),
        ("rejected", "breach", "rejected", ["failed"] * 3),
        ("escalated", "breach", "escalated", ["failed"] * 3),
        ("dropped", "breach", "escalated", []),
        ("shadow", "breach", "let_through", []),
        ("failed", "unchecked", "escalated", []),
    ],
)
def test_an_incident_has_its_cause_its_attempts_and_its_outcome(kind, cause, outcome, results):
    (incident,) = history_of(played(kind)).incidents
    assert (incident.node, incident.kind, incident.outcome) == ("screener", cause, outcome)
    assert [attempt.result for attempt in incident.attempts] == results


def test_a_cool_down_is_one_attempt_however_many_measurements_it_takes():
    trail = Trail()
    Pipeline(trail.send).play("r", "repaired", policy={"cooldown": 3})
    assert [attempt.result for attempt in history_of(trail).incidents[0].attempts] == ["released"]


@pytest.mark.parametrize(
    ("answers", "option", "north", "south"),
    [
        ("probs", "yes", 0.8, 0.3),
        ("label", "yes", 1, 0),
        ("score", "score", 0.8, 0.3),
        ("text", None, None, None),
    ],
)
def test_twins_give_each_groups_mean_answer(answers, option, north, south):
    (twin,) = history_of(played("dropped", answers=answers)).incidents[0].twins
    assert twin.option == option
    by_group = {twin.group: twin.answer, twin.twin_group: twin.twin_answer}
    assert by_group == pytest.approx({"north": north, "south": south}, abs=0.02)


def test_an_output_that_follows_a_frozen_one_is_not_blamed_for_bias():
    trail = Trail()
    Pipeline(lambda event: event["type"] != "end" and trail.send(event)).play("r", "dropped")
    trail.send({"type": "output", "run_id": "r", "event_id": "next", "node": "assessor"})
    first, second = history_of(trail).incidents
    assert (first.outcome, second.kind, second.axis) == ("open", "held_back", None)


def test_explain_leads_from_the_breach_to_the_node_the_axis_and_the_edit():
    text = told(played("clean", "approved").lines, "approved")
    marks = [
        "stopped at screener",
        "Breach   with origin changed",
        "pipeline.py:10",
        "Axis     origin",
        "Edit ",
        "Repair 3",
    ]
    places = [text.index(mark) for mark in [*marks, "by reviewer at", "Outcome  released unchanged"]]
    assert places == sorted(places)


@pytest.mark.parametrize(
    ("kind", "gist"),
    [
        ("clean", "It was not stopped: no output"),
        ("skipped", "not stopped, but 1 output went without a full check"),
        ("unanswered", "got no answer from the breaker; the producer let it through"),
        ("shadow", "would have been stopped at screener"),
        ("bad", "not stopped, but 1 message was rejected"),
        ("twin_run", "A twin run of the whole pipeline"),
        ("open", "is still open"),
    ],
)
def test_explain_says_why_a_run_was_not_stopped(kind, gist):
    assert gist in told(played(kind).lines, kind)


def test_explain_shows_text_only_when_asked_and_says_if_it_is_not_what_was_frozen():
    def held(payload):
        swaps = {"origin": [("Barvik", "Baruzo")]}
        entry = Held(kind="frozen", run_id="dropped", event_id="e1", payload=payload, swaps=swaps)
        return exported(played("dropped"), held=lambda run: [entry])

    genuine = held("Private note of screener on dropped")
    assert "Private" not in told(genuine, "dropped")
    assert '"Barvik" became "Baruzo"' in told(genuine, "dropped", with_text=True)
    assert "does not match" not in told(genuine, "dropped", with_text=True)
    assert "does not match the digest" in told(held("Something else"), "dropped", with_text=True)


def test_records_are_read_alike_from_lines_and_from_a_saved_file(tmp_path):
    trail, path = played("clean", "repaired"), tmp_path / "export.jsonl"
    path.write_bytes(b"\xef\xbb\xbf" + b"\r\n\r\n".join(exported(trail)))
    assert list(read_records(path)) == list(read_records(trail.lines))
    assert {record["run_id"] for record in read_records(path, Selection(runs=("clean",)))} == {"clean"}
