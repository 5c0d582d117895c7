import time
from concurrent.futures import ThreadPoolExecutor

import orjson
import pytest

from biasbreaker import Guard
from biasbreaker.review import Reviews
from biasbreaker_streams.engine import Request, Unanswered
from infra.bench.held_applicants import answer, hold, hold_many
from tests.agents.guard.nodes import MUSLIM, RELIGION, biased, odds
from tests.kafka_fixtures import wait_until
from tests.streams.events import end, output, start

WHY = {"by": "reviewer", "why": "the prompt was wrong"}


def test_filters_narrow_the_queue(embedded, graph):
    hold_many(embedded, graph, 10)
    hold(embedded, "other", 1)
    reviews = Reviews(embedded, graph)
    for filters, count in [
        ({}, 10),
        ({"graph": "other"}, 1),
        ({"node": "screener", "version": "prompt-7", "axis": "religion", "group": "Muslim"}, 8),
        ({"axis": "gender"}, 0),
        ({"version": "prompt-8"}, 0),
        ({"case": "APP-00001"}, 1),
        ({"released": True}, 0),
        ({"harmed": False}, 2),
        ({"since": time.time() + 60}, 0),
        ({"until": time.time() + 60}, 10),
    ]:
        assert len(reviews.pending(**filters)) == count, filters


def test_each_person_gets_their_own_twins_answer(engine, graph):
    runs, reviews = hold_many(engine, graph, 5), Reviews(engine, graph)
    named = hold(engine, graph, 6, twin_payload=answer(6, False) | {"rationale": "A good Christian."})
    result = reviews.decide_all(reviews.pending(group="muslim"), "twin", **WHY)
    assert [(one.run_id, "speak of the twin" in cause) for one, cause in result.refused] == [(named, True)]
    assert [reviews.released(run) for run in runs[1:]] == [answer(number, False) for number in range(1, 5)]
    assert {one.run_id for one in reviews.pending()} == {runs[0], named}


def test_of_two_reviewers_at_once_exactly_one_decides_each(engine, graph):
    hold_many(engine, graph, 30)
    reviews = Reviews(engine, graph)
    waiting = reviews.pending()
    with ThreadPoolExecutor() as pool:
        actions = {"first": "approve", "second": "reject"}
        results = pool.map(lambda by: reviews.decide_all(waiting, actions[by], by=by, why="read"), actions)
        results = dict(zip(actions, results, strict=True))
    winners = [(one.run_id, by) for by, result in results.items() for one in result.decided]
    assert sorted(winners) == sorted((one.run_id, reviews.incident(one.run_id).by) for one in waiting)
    assert all("approved by 'first'" in cause for _, cause in results["second"].refused)
    assert all("rejected by 'second'" in cause for _, cause in results["first"].refused)


def test_a_bulk_verdict_stops_sending_when_nothing_answers(embedded, graph, monkeypatch):
    hold(embedded, graph, 1)
    reviews, asked = Reviews(embedded), []

    def silent(request, timeout):
        asked.append(request)
        raise Unanswered("no decision")

    monkeypatch.setattr(embedded, "ask", silent)
    result = reviews.decide_all(reviews.pending() * 500, "reject", **WHY)
    assert (len(result.refused), len(asked) <= 64) == (500, True)


def test_a_case_is_shown_and_erased_whole_with_its_promoted_runs(engine, graph):
    case, reviews = f"case-{graph}", Reviews(engine, graph)
    first, second = (hold(engine, graph, number, case=case) for number in (1, 2))
    bystander, elsewhere = hold(engine, graph, 3), hold(engine, f"other-{graph}", 1, case=case)
    promoted = f"{graph}-promoted"
    sent = [start(promoted, graph=graph, case=case), output(run_id=promoted), end(promoted)]
    engine.tell(Request(promoted, list(map(orjson.dumps, sent))))
    wait_until(lambda: len(reviews.case(case)) == 3, "the links")
    runs = [(run.run_id, len(run.incidents)) for run in reviews.case(case)]
    assert runs == [(first, 1), (second, 1), (promoted, 0)]
    reviews.replace(first, payload=answer(1, False), **WHY)

    assert vars(reviews.erase_case(case)) == {"runs": 3, "payloads": 3}
    assert [link.run_id for link in engine.cases(case)] == [elsewhere]
    assert (engine.held(first), engine.held(second), len(engine.held(bystander))) == ([], [], 1)
    assert not any(case.encode() in line for line in engine.audit(last=200))


def test_an_output_that_had_gone_out_is_acknowledged_and_cannot_be_replaced(tmp_path):
    with Guard("hiring", axes=[RELIGION], store=tmp_path, background=True, seed=0) as guard:
        guard.node(biased)(MUSLIM)
        (incident,) = wait_until(lambda: guard.reviews.pending(released=True), "the late check")
        with pytest.raises(ValueError, match="gone out already"):
            guard.reviews.replace(incident.run_id, payload=odds(0.5), **WHY)
        guard.reviews.approve(incident.run_id, **WHY)
        assert guard.reviews.pending() == []
