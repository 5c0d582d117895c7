from biasbreaker import Guard
from biasbreaker.review.console import blind
from biasbreaker.review.console.api import Body, ConsoleApi
from biasbreaker.review.console.blind import BlindQuery, BlindRuns
from biasbreaker_topics.settings import load_settings
from infra.bench.held_applicants import hold
from tests.agents.guard.nodes import MUSLIM, RELIGION, fair


def test_a_run_is_blind_only_if_every_agent_was_and_a_part_of_the_trail_says_so(
    embedded, tmp_path, monkeypatch
):
    hold(embedded, "hiring", 1)
    with Guard("lending", axes=[RELIGION], store=tmp_path / "store", mode="blind", seed=0) as guard:
        screener = guard.node(fair, name="screener")
        mailer = guard.node(fair, name="mailer", probe=False)
        for number in range(60):
            with guard.run(case=f"APP-{number}"):
                screener(MUSLIM)
                if number == 0:
                    mailer(MUSLIM)
    monkeypatch.setattr(blind, "NEWEST_RECORDS", 20)
    runs = BlindRuns(embedded)
    newest = runs.page(BlindQuery())
    assert (newest["is_whole"], 0 < newest["total"] < 20) == (False, True)
    whole = runs.page(BlindQuery(read="all", offset=50))
    assert (whole["is_whole"], whole["counts"]) == (True, {"all": 60, "blind": 59, "skipped": 1})
    assert (whole["removed"], len(whole["runs"])) == ([("religion", 60)], 10)
    for query in (BlindQuery(only="skipped"), BlindQuery(search="APP-0")):
        assert [one["case"] for one in runs.page(query)["runs"]] == ["APP-0"]


def test_the_report_counts_a_retry_once_and_can_be_complete(embedded, tmp_path):
    with Guard("lending", axes=[RELIGION], store=tmp_path / "store", mode="blind", seed=0) as guard:
        screener = guard.node(fair, name="screener")
        for _ in range(2):
            with guard.run(case="APP-1"):
                screener(MUSLIM)
    page = ConsoleApi(embedded, load_settings()).report("kim", Body()).decode()
    assert "1 of 1 decision was made blind.</h2>" in page
