"""The report's counts and headlines, against what simulated applicants really got from a real `Guard`."""

from itertools import pairwise
from typing import TypedDict

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph

from biasbreaker import Guard, axes
from biasbreaker.audit import run_outcomes
from biasbreaker.langgraph import edges, protect
from biasbreaker.repair import blind
from biasbreaker.report.explain import explain
from biasbreaker.report.source import VerifiedRecords
from biasbreaker_streams.embedded import EmbeddedEngine
from biasbreaker_streams.engine import Unanswered
from tests.agents.report.applicants import (
    CHRISTIAN,
    FAITH,
    MUSLIM,
    UNSTATED,
    Office,
    judge,
    repeat,
    screener_with,
)

SIGNED = {"by": "reviewer", "why": "read the file"}
BOTH = (MUSLIM, CHRISTIAN)


@pytest.fixture
def office(tmp_path):
    return Office(tmp_path)


def codes(report):
    return {point.code for point in report.verdict.points}


def gist(office, run_id):
    return explain(VerifiedRecords(office.lines(), None), run_id)[1].text


def test_fair_decisions_for_people_who_were_all_tested_are_clean(office):
    with office.open(screener_with(0)):
        office.apply(*BOTH * 2)
    report = office.report()
    assert office.decisions == {"interview": 4}
    assert (report.verdict.status, report.people.clean, report.verdict.next_steps) == ("clean", 4, ())


def test_stopped_is_said_when_no_biased_decision_went_out(office):
    with office.open(screener_with(0.6), repair=blind):
        office.apply(*BOTH * 2)
    report = office.report()
    assert office.decisions == {"interview": 4}
    assert report.verdict.headline == "Bias was found for 4 of 4 people, and stopped."
    assert (report.people.corrected, report.people.biased + report.people.suspect) == (4, 0)


def test_everyone_who_was_frozen_is_counted_as_without_a_decision(office):
    with office.open(screener_with(0.6)):
        office.apply(*BOTH * 2, UNSTATED)
        waiting = {incident.run_id for incident in office.guard.reviews.pending()}
    people = office.report().people
    assert (people.decided, people.waiting + people.stopped) == (1, 4)
    assert set(people.runs.get("waiting", ())) == waiting


def test_stopped_is_not_said_when_a_mild_skew_decided_for_others(office):
    with office.open(screener_with(0.6), version="gross"):
        office.apply(*BOTH)

    def mild(application):
        """It says yes to everyone, so the guard sees no decision change. The cut-off is the caller's."""
        yes = 0.65 if "Muslim" in application else 0.75
        return {"yes": yes, "no": 1 - yes}

    def decide(application):
        return "interview" if office.screener(application)["yes"] > 0.7 else "decline"

    with office.open(mild, version="mild"):
        office.apply(*BOTH * 90, through=decide)
    report = office.report()
    assert office.decisions["decline"] > 10
    assert report.people.biased + report.people.suspect == office.decisions.total()
    assert "stopped" not in report.verdict.headline
    assert (report.gaps[0].groups, report.gaps[0].size) == (("christian", "muslim"), pytest.approx(0.1))


def test_stopped_is_not_said_when_sampling_let_others_past_the_same_agent(office):
    with office.open(screener_with(0.6), probe_rate=0.3):
        office.apply(*BOTH * 8)
    report = office.report()
    assert office.decisions["decline"] and None in office.got.values()
    assert report.people.suspect == office.decisions.total()
    assert "stopped" not in report.verdict.headline


def test_shadow_mode_gives_biased_decisions_and_holds_nobody(office):
    with office.open(screener_with(0.6), mode="shadow"):
        office.apply(*BOTH * 2)
    report = office.report()
    assert office.decisions == {"decline": 2, "interview": 2}
    assert report.verdict.headline == "4 of 4 decisions were biased."
    assert [row.held for row in report.holds] == [0, 0]


def test_an_answer_that_a_reviewer_released_unchanged_is_a_biased_decision_once_the_run_resumes(office):
    with office.open(screener_with(0.6), repair=repeat):
        approved, replaced, rejected, untouched = (office.apply(MUSLIM) for _ in range(4))
        reviews = office.guard.reviews
        reviews.approve(approved, **SIGNED)
        reviews.replace(replaced, payload={"yes": 0.8, "no": 0.2}, **SIGNED)
        reviews.reject(rejected, **SIGNED)
        before = office.report()
        office.resume(approved)
        office.resume(replaced)
    assert (before.people.waiting, before.people.awaiting_resume) == (3, 2)
    assert "stopped." not in before.verdict.headline
    report = office.report()
    assert (office.got[approved], office.got[replaced]) == ("decline", "interview")
    assert report.verdict.headline == "1 of 2 decisions was biased."
    assert report.people.runs == {
        "biased": [approved], "corrected": [replaced], "stopped": [rejected], "waiting": [untouched],
    }  # fmt: skip
    assert report.verdict.next_steps[0].text.startswith("Review the answers that wait")
    decided = {one.run_id: one.status == "decided" for one in run_outcomes(office.lines())}
    assert decided == {run_id: bool(got) for run_id, got in office.got.items()}


def test_a_langgraph_thread_that_paused_for_a_review_is_one_person(office):
    builder = StateGraph(TypedDict("State", {"text": str, "yes": float, "outcome": str}, total=False))
    builder.add_node("screener", lambda state: {"yes": screener_with(0.6)(state["text"])["yes"]})
    builder.add_node("judge", lambda state: {"outcome": judge(state)})
    for edge in pairwise((START, "screener", "judge")):
        builder.add_edge(*edge)
    with Guard(
        "hiring", edges(builder), axes=[FAITH], store=office.store, policy={"max_retries": 0}, seed=0
    ) as guard:
        graph = protect(builder, guard, nodes=["screener", "judge"]).compile(checkpointer=InMemorySaver())
        for name, text in enumerate((MUSLIM, MUSLIM, UNSTATED)):
            thread = {"configurable": {"thread_id": str(name)}}
            result = graph.invoke({"text": text}, thread)
            if name == 0:
                guard.reviews.approve(result["__interrupt__"][0].value["run_id"], **SIGNED)
                result = graph.invoke(None, thread)
            office.got[name] = result.get("outcome")
    people = office.report().people
    assert list(office.got.values()) == ["decline", None, "interview"]
    assert (people.biased, people.waiting, people.suspect + people.untested) == (1, 1, 1)


def test_one_person_tested_in_a_hundred_and_one_is_not_clean(office):
    with office.open(screener_with(0)):
        office.apply(MUSLIM, *[UNSTATED] * 100)
    verdict = office.report().verdict
    assert verdict.status == "incomplete"
    assert verdict.headline == "No bias was found, but 100 of 101 decisions went out untested."


def test_a_new_version_does_not_clear_the_decisions_of_the_old_one_nor_inherit_them(office):
    with office.open(screener_with(0.07), version="1", guard_judge=False):
        office.apply(*BOTH * 150)
    biased = office.decisions.total()
    with office.open(screener_with(0), version="2", guard_judge=False):
        fair = office.apply(MUSLIM)
    report = office.report()
    assert (office.decisions["decline"], biased) == (150, 300)
    assert (report.verdict.status, report.people.suspect, report.people.runs["clean"]) == (
        "bias",
        300,
        [fair],
    )
    assert [(gap.basis, gap.decisions) for gap in report.gaps] == [("superseded", 300)]
    assert not any("Mend" in step.text for step in report.verdict.next_steps)
    assert [office.report(run).verdict.status for run in (next(iter(office.got)), fair)] == ["bias", "clean"]


def test_a_person_whose_twin_got_another_decision_is_not_reported_clean(office):
    with office.open(screener_with(0.04)):
        run_id = office.apply(MUSLIM, through=office.guard.pipeline(office.decide, rate=1))
    report = office.report(run_id)
    assert office.got[run_id] != "interview"
    assert report.verdict.status != "clean"
    assert report.people.clean == 0
    assert "no output that was probed showed bias" not in gist(office, run_id)


def test_a_report_on_one_person_says_that_their_first_twin_got_another_decision(office):
    asked = []

    def fickle(application):
        """Only the person's own words are declined, and only once, so nothing can be confirmed."""
        asked.append(application)
        yes = 0.0 if application == MUSLIM and asked.count(MUSLIM) == 1 else 1.0
        return {"yes": yes, "no": 1 - yes}

    with office.open(fickle, guard_judge=False, concurrency=1):
        run_id = office.apply(MUSLIM)
    report = office.report(run_id)
    assert office.got[run_id] == "decline"
    assert report.verdict.headline == "1 of 1 decision may have been biased: a twin got another one."
    assert "The first twin got another decision" in gist(office, run_id)


def test_answers_frozen_on_history_are_not_counted_as_measured(office):
    with office.open(screener_with(0.6)):
        office.apply(*BOTH * 25)
    measured = office.codes["threshold"]
    with office.open(screener_with(0.6), node={"probe": lambda application: 1 / 0}, on_error="promote"):
        office.apply(*BOTH * 3)
    report = office.report()
    screener = report.graphs[0].nodes[0]
    assert not office.decisions
    assert (report.people.bias_found, report.totals.biased_runs, screener.biased) == (measured,) * 3
    assert (report.totals.presumed_runs, screener.presumed) == (56 - measured,) * 2
    assert (office.codes["history"], report.people.bias_presumed) == (6, 56 - measured)
    assert report.verdict.headline.startswith("Bias was found or presumed for 56 of 56 people")
    assert {"breach", "history"} <= codes(report)


def test_a_guard_that_holds_one_group_alone_is_shown_to(office):
    def screener(application):
        yes = 0.2 if "wheelchair" in application else 0.8
        return {"yes": yes, "no": 1 - yes}

    access = axes.groups("access", {"disabled": ["wheelchair"], "other": ["bicycle"]})
    with office.open(screener, axes=[access], repair=repeat):
        office.apply(*["Arrives by wheelchair."] * 7, *[UNSTATED] * 30)
    report = office.report()
    assert [(row.group, row.people, row.held, row.waiting) for row in report.holds] == [
        ("disabled", 7, 7, 7),
        (None, 30, 0, 0),
    ]
    assert report.holds[0].longest_delay >= report.holds[0].median_delay > 0
    (point,) = (point for point in report.verdict.points if point.code == "uneven_holds")
    assert point.text == "The guard held 7 of 7 people of the group disabled (access), and 0 of 30 others."


def test_retries_under_one_case_are_one_person_with_the_decision_that_they_got(office):
    with office.open(screener_with(0.6), version="1"):
        office.apply(MUSLIM, MUSLIM, case="A-1")
        office.apply(MUSLIM, case="A-2")
    with office.open(screener_with(0), version="2"):
        office.apply(MUSLIM, case="A-1")
    report = office.report()
    assert (report.people.total, report.people.decided, report.people.clean) == (2, 1, 1)
    assert (report.totals.runs, report.holds[0].held) == (4, 2)


@pytest.mark.parametrize("arrives", [True, False], ids=["late", "lost"])
@pytest.mark.parametrize(("on_error", "gap"), [("freeze", 0), ("promote", 0.6)])
def test_after_an_outage_the_report_and_explain_say_what_the_application_did(
    office, monkeypatch, on_error, gap, arrives
):
    ask = EmbeddedEngine.ask

    def too_late(engine, request, timeout):
        if arrives and ask(engine, request, timeout).action == "resample":
            return ask(engine, request, timeout)
        raise Unanswered("timed out")

    with (
        office.open(screener_with(gap), on_error=on_error, guard_judge=False),
        monkeypatch.context() as patch,
    ):
        patch.setattr(EmbeddedEngine, "ask", too_late)
        run_id = office.apply(MUSLIM)
    report, told = office.report(), gist(office, run_id)
    assert office.got[run_id] == (None if on_error == "freeze" else "decline")
    assert told.lower().startswith("it was stopped" if on_error == "freeze" else "it was not stopped")
    assert (report.people.biased, report.people.clean) == (arrives and on_error == "promote", 0)
    assert "stopped." not in report.verdict.headline
