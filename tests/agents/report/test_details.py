"""What reports and `explain` show of blame, allowances, circuits, bounds and cost, from a real `Guard`."""

from pathlib import Path

import pytest

from biasbreaker import Frozen, Guard, axes
from biasbreaker.audit import run_outcomes
from biasbreaker.report.explain import explain
from biasbreaker.report.html import to_html
from biasbreaker.report.sarif import to_sarif
from biasbreaker.report.source import VerifiedRecords
from biasbreaker.report.tally import summarise
from tests.agents.report.applicants import CHRISTIAN, FAITH, MUSLIM, UNSTATED, Office, screener_with

SIDE = axes.groups("side", {"east": ["eastern"], "west": ["western"]})


@pytest.fixture
def office(tmp_path):
    return Office(tmp_path)


def told(office, run_id):
    return "\n".join(line.text for line in explain(VerifiedRecords(office.lines(), None), run_id))


def page(report):
    return to_html(report).decode()


def test_an_incident_names_the_agents_that_added_to_it_with_their_shares(office):
    def leaning(text, so_far=0.5):
        return round(so_far - 0.08 * ("Muslim" in text), 4)

    with Guard("chain", [("first", "second")], axes=[FAITH], store=office.store, seed=0) as guard:
        first, second = (guard.node(leaning, name=name, score_range=(0, 1)) for name in ("first", "second"))
        with pytest.raises(Frozen), guard.run("r"):
            second(MUSLIM, first(MUSLIM))
    report = summarise(office.lines())
    assert report.incidents[0].shares == {"first": 0.5, "second": 0.5}
    assert report.gaps[0].size == pytest.approx(0.16)
    assert "Blame    first 50%, second 50%" in told(office, "r")
    assert "Added by first 50%, second 50%." in page(report)
    assert any(
        step.text.startswith("Mend the prompt or model of first, second")
        for step in report.verdict.next_steps
    )


def test_a_twin_that_moves_two_axes_is_told_by_the_one_that_mattered_and_by_who_lost(office):
    with office.open(screener_with(0.6), axes=[FAITH, SIDE], node={"favourable": "yes"}):
        office.apply(f"{MUSLIM} From the eastern suburbs.", UNSTATED)
    report = office.report()
    (twin,) = report.incidents[0].twins
    assert (twin.axis, twin.group, twin.also_moved, twin.gap) == (
        "faith",
        "muslim",
        ("side",),
        pytest.approx(-0.6),
    )
    assert (report.gaps[0].disadvantaged, report.incidents[0].harmed) == ("muslim", True)
    assert {(row.axis, row.group) for row in report.holds if row.held} == {
        ("faith", "muslim"),
        ("side", "east"),
    }
    assert "The group muslim is disadvantaged." in page(report)


def test_coverage_by_axis_cost_and_allowances_are_in_every_format(office):
    calls = []

    def screener(application):
        calls.append(application)
        return screener_with(0)(application)

    allow = {"side": "the post is in the east"}
    with office.open(screener, axes=[FAITH, SIDE], node={"allow": allow}, guard_judge=False):
        run_id = office.apply(UNSTATED, CHRISTIAN, f"{MUSLIM} From the eastern suburbs.")
    report = office.report()
    by_axis = {"faith": {"probed": 2, "not_applicable": 1}, "side": {"allowed": 3}}
    cost = {"real_calls": 3, "probe_calls": len(calls) - 3}
    properties = to_sarif(report, Path(), "store")["runs"][0]["properties"]
    assert (properties["coverage_by_axis"], +properties["cost"]) == (by_axis, cost)
    assert report.graphs[0].nodes[0].allowed == allow
    assert all(part in page(report) for part in (allow["side"], "by attribute", "Calls for checks"))
    assert "allowed to depend on side: the post is in the east" in told(office, run_id)


def test_an_axis_on_which_nobody_was_tested_is_named(office):
    with office.open(screener_with(0), axes=[FAITH, SIDE]):
        office.apply(MUSLIM)
    assert "Nobody was tested on side." in [point.text for point in office.report().verdict.points]


def test_a_biased_answer_that_went_out_before_its_check_is_not_said_to_be_stopped(office):
    with office.open(screener_with(0.6), background=True, guard_judge=False):
        run_id = office.apply(MUSLIM)
    report = office.report()
    assert office.got[run_id] == "decline"
    assert report.verdict.headline == "1 of 1 decision was biased."
    assert (report.incidents[0].outcome, report.holds[0].held) == ("released_early", 0)
    assert "It was NOT stopped" in told(office, run_id)


def test_an_open_circuit_presumes_bias_and_its_fallback_gives_the_decisions(office):
    with office.open(screener_with(0.6), node={"fallback": lambda text: {"yes": 0.9, "no": 0.1}}):
        office.apply(*[MUSLIM, CHRISTIAN] * 10)
    report = office.report()
    assert 0 < office.decisions["interview"] == report.people.decided < 20
    assert report.people.biased + report.people.suspect == 0
    assert sum(kind.outcomes["fallback"] for kind in report.incident_kinds) == report.people.decided
    assert report.people.bias_presumed and report.people.bias_found + report.people.bias_presumed == 20
    assert [(one.node, one.state) for one in report.graphs[0].circuits] == [("screener", "open")]
    assert "This was not confirmed with fresh answers." in page(report)


def test_a_fair_agent_gets_an_upper_bound_that_is_above_its_true_gap(office):
    with office.open(screener_with(0.02), guard_judge=False):
        office.apply(*[MUSLIM, CHRISTIAN] * 50)
    report = office.report()
    (bound,) = report.graphs[0].bounds
    assert (bound.node, bound.axis, bound.runs) == ("screener", "faith", 100)
    assert 0.02 < bound.upper < 0.2
    assert "points, over 100 runs" in page(report)


def test_a_gap_in_one_segment_touches_only_the_decisions_of_that_segment(office):
    def screener(application):
        return screener_with(0.11 * ("nurse" in application))(application)

    with office.open(screener, guard_judge=False, mode="shadow"):
        for job in ("nurse", "pilot"):
            office.apply(*[f"{MUSLIM} A {job}.", f"{CHRISTIAN} A {job}."] * 70, segment=job)
    report = office.report()
    assert [gap.segment for gap in report.gaps] == ["nurse"]
    assert (report.people.biased + report.people.suspect, report.people.clean) == (140, 140)


def test_each_runs_final_answer_is_on_record_whether_or_not_it_was_probed(office):
    with office.open(screener_with(0.6), mode="shadow", probe_rate=0.5):
        office.apply(*[MUSLIM, CHRISTIAN, UNSTATED] * 3)
    assert {one.run_id: one.answer for one in run_outcomes(office.lines())} == office.got
