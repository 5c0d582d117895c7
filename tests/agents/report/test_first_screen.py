"""What the report says first, of simulated agents under a real `Guard`, and that its commands run."""

import html
import re
import shlex
import time
from contextlib import suppress

import pytest
from typer.main import get_command

from biasbreaker import Frozen, Guard, axes, cli
from biasbreaker.audit import Selection, run_outcomes
from biasbreaker.report import summarise, to_html
from tests.agents.cli.command import biasbreaker
from tests.agents.report.applicants import CHRISTIAN, FAITH, MUSLIM, UNSTATED, Office, repeat, screener_with

BOTH = (MUSLIM, CHRISTIAN)


@pytest.fixture
def office(tmp_path):
    return Office(tmp_path / "the store")


def words_of(report):
    return html.unescape(re.sub(r"<style.*?</style>|<[^>]+>", " ", to_html(report).decode(), flags=re.S))


def scorer(text):
    return 70 + 10 * ("Christian" in text) - 20 * ("Muslim" in text)


def test_blind_decisions_are_called_blind_and_never_tested_or_clean(office):
    with office.open(screener_with(0.6), mode="blind"):
        office.apply(*BOTH * 2)
    report = office.report()
    assert (report.verdict.status, report.verdict.headline) == ("blind", "4 of 4 decisions were made blind.")
    assert report.verdict.sentences == (
        "Of 4 people, 4 got a decision. Of those with a decision, 4 were blind.",
    )
    assert (report.people.blind, report.people.clean) == (4, 0)


@pytest.mark.parametrize("on_partial", ["promote", "freeze"])
def test_what_the_mask_could_not_read_is_partly_blind(office, on_partial):
    picture = [{"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}]
    with office.open(screener_with(0), mode="blind", on_partial=on_partial):
        office.apply(MUSLIM, [{"role": "user", "content": picture}])
    report = office.report()
    assert (report.verdict.status, report.people.blind) == ("incomplete", 1)
    if on_partial == "promote":
        assert "1 was blind and 1 was partly blind" in report.verdict.sentences[0]
    else:
        assert (report.people.waiting, report.incidents[0].kind) == (1, "unmasked")


def test_an_audited_sample_shows_the_hidden_bias_and_how_far_the_mask_moves_the_answer(office):
    options = {"axes": [axes.religion("christian", "muslim")], "store": office.store, "seed": 0}
    with Guard("hiring", [("scorer", "judge")], mode="blind", probe_rate=1, **options) as guard:
        node = guard.node(scorer, score_range=(0, 100))
        judge = guard.node(lambda score: "hire" if score > 60 else "decline", name="judge", output="label")
        for text in BOTH * 40:
            with guard.run():
                assert judge(node(text)) == "hire"
    report = summarise(office.lines())
    assert (report.verdict.status, report.people.blind, report.people.suspect) == ("blind", 80, 0)
    hidden, shift, _ = report.verdict.sentences[1:]
    assert [(gap.node, gap.origin) for gap in report.gaps] == [("scorer", "scorer"), ("judge", "scorer")]
    assert hidden.startswith(
        "Bias that the mask hides: scorer scores christian above muslim (religion), by 30"
    )
    assert shift.startswith("Masking raises scorer's average score by 5.0 points out of 100")


@pytest.mark.parametrize("mode", ["enforce", "shadow"])
def test_a_judge_that_only_applies_a_cutoff_is_not_the_cause(office, mode):
    with Guard("g", [("first", "last")], axes=[FAITH], store=office.store, mode=mode, seed=0) as guard:
        first = guard.node(
            lambda text, merit: merit - 5 * ("Muslim" in text), name="first", score_range=(0, 100)
        )
        last = guard.node(lambda score: "hire" if score >= 60 else "decline", name="last", output="label")
        for merit in (50, 62, 63, 70, 80):
            with suppress(Frozen), guard.run():
                last(first(MUSLIM, merit))
    report = summarise(office.lines())
    assert report.verdict.sentences[1].startswith("2 people were treated unequally")
    assert report.verdict.sentences[-1] == (
        "Cause: first scores christian above muslim (faith), by 5.0 points out of 100."
    )
    assert report.people.final_differed == (2 if mode == "shadow" else 0)
    assert "100 points out" not in words_of(report)


def test_a_gap_against_the_rest_is_measured_and_whom_it_favours_is_not_called_clean(office):
    faiths = axes.groups("faith", {"muslim": ["Muslim"], "christian": ["Christian"], "hindu": ["Hindu"]})
    options = {"axes": [faiths], "policy": {"hold": "harmed"}, "node": {"favourable": "yes"}}
    with office.open(screener_with(0.6), guard_judge=False, **options):
        office.apply(*[*BOTH, "The applicant is Hindu."] * 40)
    report = office.report()
    assert office.decisions == {"interview": 80}
    assert (report.people.biased + report.people.suspect, report.totals.tolerated) == (80, 0)
    assert {outcome for kind in report.incident_kinds for outcome in kind.outcomes} >= {"favoured"}
    assert any("the rest" in gap.groups for gap in report.gaps)
    assert "than for muslim (faith), by 60 points" in report.verdict.sentences[-1]


def test_a_number_that_the_trail_holds_only_as_a_difference_is_told_as_one(office):
    with Guard("g", axes=[FAITH], store=office.store, mode="shadow", seed=0) as guard:
        guard.node(lambda text: {"salary": 50_000 - 20_000 * ("Muslim" in text)}, name="offer")(CHRISTIAN)
    text = words_of(summarise(office.lines()))
    assert "offer scores christian above muslim in salary (faith), by 20,000." in text
    assert "the score in salary is 20,000 higher for christian than for muslim" in text
    assert [outcome.answer for outcome in run_outcomes(office.lines())] == [None]


def test_in_shadow_mode_the_page_never_says_that_anyone_was_held(office):
    with office.open(screener_with(0.6), mode="shadow"):
        office.apply(*BOTH * 12)
    text = words_of(office.report())
    assert "the guard would have held 24 people" in text
    assert re.findall(r".{30}(?<!would have )\bheld\b.{20}", text, flags=re.S | re.I) == []


def test_a_run_that_crashed_is_no_decision(office):
    with office.open(screener_with(0)), pytest.raises(KeyError), office.guard.run():
        raise KeyError(office.decide(MUSLIM))
    assert summarise(office.lines()).verdict.sentences[0] == (
        "Of 1 person, 0 got a decision and 1 got no decision. For 1 of those with none, the run crashed."
    )


def test_under_since_a_gap_is_measured_in_that_period_alone(office):
    lean = [0.1]
    with office.open(lambda text: screener_with(lean[0])(text), guard_judge=False, mode="shadow"):
        office.apply(*BOTH * 90)
        since = time.time()
        lean[0] = 0.04
        office.apply(*BOTH * 5)
    whole, recent, empty = (
        summarise(office.lines(), selection=Selection(since=at)) for at in (None, since, time.time())
    )
    assert whole.gaps[0].size > 0.08 and whole.gaps[0].runs > 10
    assert [(gap.size, gap.runs, gap.decisions) for gap in recent.gaps] == [(0.04, 10, 10)]
    assert (recent.people.total, recent.graphs[0].bounds) == (10, [])
    assert (empty.gaps, empty.findings, empty.graphs) == ([], [], [])


@pytest.mark.parametrize("source", ["store", "export"])
def test_every_link_leads_somewhere_and_every_command_runs_as_printed(office, capfd, monkeypatch, source):
    folder = office.store.parent
    monkeypatch.chdir(folder)
    with office.open(screener_with(0.6), repair=repeat):
        office.apply(MUSLIM, run_id="-it's waiting")
        office.guard.reviews.reject(office.apply(MUSLIM), by="reviewer", why="unfit")
        office.apply(UNSTATED)
    with (
        Guard(
            "pair", [("a", "c"), ("b", "c")], axes=[FAITH], store=office.store, repair=repeat, seed=0
        ) as guard,
        guard.run("both"),
    ):
        for name in "ab":
            with suppress(Frozen):
                guard.node(screener_with(0.6), name=name, output="probs")(MUSLIM)
        assert len(guard.reviews.pending(graph="pair")) == 2
    with office.open(screener_with(0.6), mode="shadow", node={"probe": lambda text: 1 / 0}):
        office.apply(MUSLIM)
    with office.open(screener_with(0.6), mode="blind", node={"probe": False}):
        office.apply(MUSLIM)
    biasbreaker(
        capfd, "circuit", "open", "hiring", "screener", by="operator", why="a complaint", store="the store"
    )
    biasbreaker(capfd, "audit", "export", store="the store", out="an export.jsonl")
    given = ["--store", "the store"] if source == "store" else ["an export.jsonl"]
    page = biasbreaker(capfd, "report", *given).out
    assert {*re.findall(r'href="#([^"]*)"', page)} <= {*re.findall(r' id="([^"]*)"', page)}

    monkeypatch.chdir(folder.parent)
    lines = {html.unescape(line) for line in re.findall(r">(biasbreaker [^<]*)<", page)}
    commands = [shlex.split(line)[1:] for line in lines]
    expected = {"audit", "console", "review", "status", "circuit"} if source == "store" else {"audit"}
    assert {words[0] for words in commands} == expected
    for name, *arguments in commands:
        if name == "console":
            # It would serve until it is stopped.
            parsed = get_command(cli.app).commands[name].make_context(name, arguments)
            assert str(parsed.params["store"]) == str(office.store)
        else:
            done = biasbreaker(capfd, name, *arguments)
            assert done.status == 0, (name, arguments, done.err)
