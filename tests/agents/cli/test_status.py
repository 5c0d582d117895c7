import json
from contextlib import closing

import pytest
from typer.testing import CliRunner

from biasbreaker import Guard
from biasbreaker.cli import app
from biasbreaker.engines import open_engine
from biasbreaker.testing import ORIGIN, SimulatedNode, applications
from biasbreaker_streams.embedded import EmbeddedEngine
from biasbreaker_streams.engine import Request
from biasbreaker_topics import limits
from biasbreaker_topics.codec import encode
from biasbreaker_topics.settings import Settings
from tests.kafka_fixtures import wait_until
from tests.streams.client.wire import PATIENCE, bare_topics, event, first_output
from tests.streams.events import end, output, start


def status(*flags):
    return (
        CliRunner()
        .invoke(app, ["status", *map(str, flags)], env={"COLUMNS": "40"}, catch_exceptions=False)
        .stdout
    )


def show_a_small_bias(**where):
    with Guard("loans", [("scorer", "judge")], axes=[ORIGIN], mode="shadow", seed=0, **where) as guard:
        scorer = guard.node(SimulatedNode(gap=0.4, name="scorer"))
        for number, text in enumerate(applications(1_000, spread=0.2)):
            with guard.run():
                scorer(text)
            if number % 20 == 0 and guard.findings():
                return


def test_a_store_shows_its_findings_and_open_incidents(tmp_path):
    show_a_small_bias(store=tmp_path)
    with closing(open_engine(Settings(store=tmp_path))) as engine:
        engine.ask(first_output("[red]r1\x1b[2J", biased=True, payload="frozen-words"), PATIENCE)
        engine.ask(first_output("ended", biased=True), PATIENCE)
        engine.tell(Request("ended", [event("end", "ended")]))
    text, data = status("--store", tmp_path), json.loads(status("--store", tmp_path, "--json"))
    (finding,) = data["findings"]
    assert (finding["node"], finding["axis"], data["fleet"]) == ("scorer", "origin", None)
    assert [incident["run_id"] for incident in data["incidents"]] == ["[red]r1\x1b[2J", "ended"]
    assert "Findings: 1" in text
    assert f"{finding['disparity']:.3f} ({finding['interval'][0]:.3f} to" in text
    assert "[red]r1\\x1b[2J" in text
    assert "frozen-words" not in text + json.dumps(data)


def test_coverage_by_axis_calls_bounds_and_circuits_are_shown(tmp_path):
    cost = {"real_calls": 1, "probe_calls": 2, "real_tokens": 50, "probe_tokens": 110}
    extra = {"cost": cost, "coverage_by_axis": {"age": "not_applicable"}}
    with closing(EmbeddedEngine(tmp_path, Settings())) as engine:
        for number in range(20):
            for graph, gap in (("fair", 0), ("unfair", 0.6)):
                run_id = f"{graph}{number}"
                events = start(run_id, graph=graph), output(run_id=run_id, gap=gap, **extra), end(run_id)
                engine.process(list(map(encode, events)))
    text, data = status("--store", tmp_path), json.loads(status("--store", tmp_path, "--json"))
    assert data["recent"]["fair"]["coverage_by_axis"] == {
        "age": {"not_applicable": 20},
        "religion": {"probed": 20},
    }
    assert "age: 20 nothing to swap" in text
    assert (
        "calls: 20 real, 40 for checks, 0 for repairs (2.0 extra for each real one); tokens: 1,000 real"
        in text
    )
    assert [(one["graph"], one["state"]) for one in data["circuits"]] == [("unfair", "open")]
    fair, unfair = (one["upper"] for one in data["bounds"])
    assert fair < unfair >= 0.6
    assert "Warning" not in text
    assert json.loads(status("--store", tmp_path, "--json", "--last", 6))["recent"]["unfair"]["outputs"] == 1


def test_a_node_that_found_no_room_for_its_profile_is_warned_of(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "PROFILES_PER_PARTITION", 1)
    with closing(EmbeddedEngine(tmp_path, Settings())) as engine:
        for graph in ("first", "second"):
            engine.process([encode(start(graph, graph=graph)), encode(output(run_id=graph))])
    warnings = [line for line in status("--store", tmp_path).splitlines() if line.startswith("Warning")]
    assert len(warnings) == 1
    assert "second / screener" in warnings[0] and "untested across runs" in warnings[0]


def test_a_store_that_does_not_exist_is_not_shown_as_clean(tmp_path):
    with pytest.raises((OSError, ValueError), match="mistyped"):
        status("--store", tmp_path / "mistyped")


@pytest.mark.kafka
def test_a_fleet_shows_its_workers_and_findings(fleet):
    show_a_small_bias(broker=fleet.broker, prefix=fleet.prefix)

    def caught_up():
        data = json.loads(status(*fleet.flags, "--json"))
        return not any(data["fleet"]["lag"]) and data

    data = wait_until(caught_up, "the lag to clear")
    workers = data["fleet"]["workers"]
    assert {int(worker["name"].rpartition("-")[2]) for worker in workers} == {
        w.process.pid for w in fleet.workers
    }
    assert sorted(n for worker in workers for n in worker["partitions"]) == list(range(fleet.partitions))
    assert ("loans", "scorer") in {(finding["graph"], finding["node"]) for finding in data["findings"]}
    assert "Workers: 2" in status(*fleet.flags)


@pytest.mark.kafka
def test_partitions_without_a_worker_are_named_with_what_waits(broker):
    settings = bare_topics(broker)
    with closing(open_engine(settings)) as engine:
        engine.tell(first_output())
    text = status("--broker", broker, "--prefix", settings.prefix)
    assert "2 events waiting" in text
    assert "No worker has partitions 0, 1" in text
