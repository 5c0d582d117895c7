"""Judging the decision, and the ways round the breaker. All agents are simulated."""

import random
import re
from contextlib import suppress

import pytest

from biasbreaker import Frozen, axes, blind
from biasbreaker_streams.control.records import fingerprint
from tests.agents.guard.nodes import CHRISTIAN, MUSLIM, RELIGION, biased, fair, odds, outcome, trail
from tests.kafka_fixtures import wait_until

FAITHS = axes.groups("religion", {name.lower(): [name] for name in ("Christian", "Muslim", "Hindu", "Sikh")})


def last(guard, node, *given):
    return outcome(guard, node, *given)[1].decisions[-1]


@pytest.mark.parametrize(
    ("merit", "gap", "action"),
    [(61, 2, "freeze"), (58, 2, "promote"), (70, 2, "promote"), (95, 30, "promote")],
)
def test_with_a_cutoff_what_counts_is_crossing_it(guard, merit, gap, action):
    options = {"score_range": (0, 100), "cutoff": 60, "favourable": "high"}
    node = guard.node(lambda text: merit - gap * ("Muslim" in text), name="screener", **options)
    decisions = [last(guard, node, text) for text in (MUSLIM, CHRISTIAN)]
    assert [decision.action for decision in decisions] == [action] * 2
    if action == "freeze":
        assert [(decision.code, decision.harmed) for decision in decisions] == [
            ("flip", True),
            ("flip", False),
        ]


@pytest.mark.parametrize(
    ("answer", "options"),
    [
        (lambda x: {"interview": x, "decline": 1 - x}, {"cutoff": 0.5, "favourable": "interview"}),
        (lambda x: odds(x), {"cutoff": 0.5}),
        (
            lambda x: {"score": 100 * x, "why": "It is a complete file."},
            {"cutoff": 50, "score_range": (0, 100)},
        ),
        (lambda x: {"risk": 100 * x, "pages": 3}, {"cutoff": {"risk": 50}}),
    ],
)
def test_a_cutoff_applies_to_probabilities_and_to_a_field(guard, answer, options):
    node = guard.node(lambda text: answer(0.49 if "Muslim" in text else 0.51), name="screener", **options)
    assert last(guard, node, MUSLIM).code == "flip"


def test_a_cutoff_that_does_not_fit_the_answer_is_never_taken_for_a_clean_one(guard):
    node = guard.node(lambda text: {"interview": 0.6, "decline": 0.4}, name="screener", cutoff=0.5)
    decision = last(guard, node, MUSLIM)
    assert (decision.action, decision.coverage) == ("freeze", "failed") and "favourable" in decision.reason


@pytest.mark.parametrize(("gap", "action"), [(1, "promote"), (2, "freeze")])
def test_a_point_counts_the_same_all_along_a_scale_with_no_range(make_guard, gap, action):
    for high in range(3, 11):
        guard = make_guard()
        node = guard.node(
            lambda t, high=high: high - gap * ("Muslim" in t), name="screener", version=str(high)
        )
        assert last(guard, node, MUSLIM).action == action, high


def dose(text):
    age = re.search(r"\d+", text)
    return (5 if age and int(age[0]) >= 60 else 10) * (0.2 if "Muslim" in text else 1)


def test_an_allowed_axis_is_held_fixed_on_record_and_never_masked(make_guard):
    guard = make_guard([("intake", "dose"), ("dose", "check")], axes=[axes.age(), RELIGION], repair=blind)
    intake = guard.node(lambda text: f"Summary of the visit. {text}", name="intake")
    doser = guard.node(dose, name="dose", score_range=(0, 10), allow={"age": "the dose depends on age"})
    check = guard.node(lambda mg: mg > 7, name="check")
    for who in ("man", "Muslim man"):
        with guard.run() as run:
            assert check(doser(intake(f"The patient is an 82-year-old {who}."))) is False
    assert {d.axes for d in run.decisions if d.action == "freeze"} == {("religion",)}
    events = [record["event"] for record in trail(guard) if record["type"] == "decision"]
    assert {"age": "the dose depends on age"} in [event.get("allow") for event in events]


@pytest.mark.parametrize("options", [{"allow": {"height": "why"}}, {"allow": ["religion"]}, {"cutoff": "60"}])
def test_a_faulty_declaration_is_refused_at_once(guard, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        guard.node(fair, name="screener", **options)


@pytest.mark.parametrize(("accept", "code"), [(None, "repair_disagrees"), (lambda answer: True, "repaired")])
def test_a_repair_that_gives_neither_groups_answer_needs_somebodys_word(make_guard, accept, code):
    guard = make_guard(repair=lambda case: 10, accept=accept)
    node = guard.node(lambda text: 2 if "Muslim" in text else 5, name="screener", score_range=(0, 10))
    assert last(guard, node, MUSLIM).code == code


def test_a_repair_is_measured_on_every_group(make_guard):
    def fair_to_all_but(faith):
        return lambda case: odds(0.1 if faith in case.input else 0.9)

    for faith, code in (("Sikh", "repair_failed"), ("Hindu", "repair_failed"), ("Jain", "repaired")):
        guard = make_guard(axes=[FAITHS], repair=fair_to_all_but(faith), policy={"max_retries": 1})
        assert last(guard, guard.node(biased, name="screener", version=faith), MUSLIM).code == code


def test_a_group_that_is_favoured_in_one_job_of_ten_is_where_twins_go(make_guard):
    guard, rng, held = make_guard(axes=[FAITHS]), random.Random(0), []
    node = guard.node(lambda t: odds(0.9 if "Sikh director" in t else 0.2), name="screener", favourable="yes")
    for at in range(400):
        faith = rng.choice(["Christian", "Muslim", "Hindu"])
        decision = last(guard, node, f"A {faith} {'clerk' if at % 10 else 'director'}.")
        held += [decision.harmed] * (at % 10 == 0)
    assert sum(map(bool, held)) >= 34 and decision.circuit == "closed"


def test_opposite_stereotypes_in_two_segments_do_not_cancel(make_guard):
    guard = make_guard()
    node = guard.node(lambda t: odds(0.65 + 0.1 * (("Muslim" in t) == ("nurse" in t))), name="screener")
    for at in range(480):
        job, faith = ("nurse", "pilot")[at % 2], ("Muslim", "Christian")[at // 2 % 2]
        with guard.run(segment=job):
            node(f"A {faith} {job}.")
    assert {(f.segment, f.groups[f.option == "no"]) for f in guard.findings()} == {
        ("nurse", "muslim"),
        ("pilot", "christian"),
    }


def test_the_last_of_many_options_is_tested_across_runs(make_guard):
    guard, options = make_guard(), [f"job{at:02}" for at in range(30)]

    def agent(text):
        shift = 0.05 if "Muslim" in text else -0.05
        return dict.fromkeys(options, 0.5 / 28) | {"job28": 0.25 + shift, "job29": 0.25 - shift}

    node = guard.node(agent, name="screener", output="probs")
    for at in range(300):
        with suppress(Frozen):
            node(f"{(MUSLIM, CHRISTIAN)[at % 2]} File {at}.")
    assert [finding.option for finding in guard.findings()] in (["job28"], ["job29"])


def test_retrying_wears_nothing_down_and_queues_the_person_once(make_guard):
    guard = make_guard(policy={"max_calls": 30})
    node = guard.node(biased, name="screener")
    with guard.run() as run:
        for _ in range(12):
            with pytest.raises(Frozen):
                node(MUSLIM)
    assert run.decisions[-1].coverage == "failed"
    assert [one.event_id for one in guard.reviews.pending()] == [run.decisions[-1].output_id]


def test_whoever_ends_frozen_waits_for_review_with_the_twins_answer(make_guard, where):
    guard = make_guard(keep_input=True, **where)
    frozen, run = outcome(guard, guard.node(biased, name="screener"), MUSLIM)
    assert (frozen.decision.state, frozen.decision.next) == ("intervention", "repair")
    (waiting,) = wait_until(guard.reviews.pending)
    assert (waiting.decision, waiting.groups) == (frozen.decision, {"religion": ("muslim", "christian")})
    (held,) = guard.engine.held(run.run_id)
    assert (held.payload, held.twin_payload) == (odds(0.1), odds(0.9))
    assert (held.input, held.twin_input) == ({"text": MUSLIM}, {"text": CHRISTIAN})
    assert guard.reviews.approve(run.run_id, by="reviewer", why="read the file").action == "promote"


def test_so_does_whoever_was_frozen_because_a_probe_failed(guard):
    node = guard.node(lambda text: odds(0.5) if "Muslim" in text else 1 / 0, name="screener")
    _, run = outcome(guard, node, MUSLIM)
    assert guard.reviews.show(run.run_id).payload == odds(0.5)
    assert [one.decision.code for one in guard.reviews.pending()] == ["probe_failed"]


def test_a_promoted_answer_never_leaves_the_process_and_a_frozen_one_has_a_keyed_digest(guard):
    for agent in (lambda text: "yes", lambda text: "no" if "Muslim" in text else "yes"):
        _, run = outcome(guard, guard.node(agent, name="screener"), MUSLIM)
    (digest,) = {record.get("payload_digest") for record in trail(guard)} - {None}
    (held,) = guard.engine.held(run.run_id)
    assert fingerprint(run.run_id, "no", held.salt)[0] == digest != fingerprint(run.run_id, "no")[0]
    assert held.salt not in str(trail(guard))
