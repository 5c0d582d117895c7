"""What a release stored must open whole in every later one. `record.py` wrote each release's folder."""

import gzip
import json
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import orjson
import pytest

from biasbreaker.review import Reviews
from biasbreaker_streams.audit.replay import replay
from biasbreaker_streams.audit.verify import verify
from biasbreaker_streams.detect.findings import standing
from biasbreaker_streams.detect.learn import learn
from biasbreaker_streams.detect.profile_cache import ProfileCache
from biasbreaker_streams.embedded import EmbeddedEngine
from biasbreaker_streams.processor import LOADERS
from biasbreaker_streams.run_parts import RunParts
from biasbreaker_topics.codec import decode_decision, decode_event, encode
from biasbreaker_topics.evidence import EVIDENCE, Evidence, Observation
from biasbreaker_topics.quarantine import QUARANTINED
from biasbreaker_topics.settings import Settings
from tests.agents.cli.command import biasbreaker
from tests.streams.events import end, output, repair, start

HERE = Path(__file__).parent
BY_EVENT = HERE / "0.1" / "by-event"
"""Made from single events, so it has runs that stop half way."""
EVERY_RELEASE = pytest.mark.parametrize("release", ["0.1", "0.2"])
FOR_EVER = 1e12
READERS = LOADERS | {
    "outputs": decode_event,
    "control": decode_decision,
    "evidence": EVIDENCE.validate_json,
    "quarantine": QUARANTINED.validate_json,
    "cases": QUARANTINED.validate_json,
}


def unpacked(release, name):
    return gzip.decompress((HERE / release / f"{name}.gz").read_bytes())


def topics_of(release):
    return [json.loads(line) for line in unpacked(release, "topics.jsonl").splitlines()]


def opened(folder, dump):
    with closing(sqlite3.connect(folder / "biasbreaker.sqlite3")) as file:
        file.executescript(dump)
    return closing(EmbeddedEngine(folder, Settings(abandon_after=FOR_EVER, quarantine_retention=FOR_EVER)))


@pytest.fixture
def engine(tmp_path):
    with opened(tmp_path, (BY_EVENT / "store.sql").read_text()) as engine:
        yield engine


def holds(later, earlier):
    if isinstance(earlier, dict):
        return all(key in later and holds(later[key], value) for key, value in earlier.items())
    if isinstance(earlier, list):
        return len(later) == len(earlier) and all(map(holds, later, earlier))
    return later == earlier


def test_a_store_keeps_its_findings_and_its_runs_go_on(engine):
    assert [(finding.node, finding.axis) for finding in standing(engine.profiles())] == [
        ("screener", "religion")
    ]
    events = [output("e2", gap=0.6, parent="e1", run_id="measuring"), repair("e2", "e1", run_id="frozen")]
    assert [decision.action for decision in engine.process(list(map(encode, events)))] == [
        "freeze",
        "promote",
    ]
    Reviews(engine).approve("escalated", by="reviewer", why="read the file")
    assert Reviews(engine).released("escalated") == "Decline."
    assert verify(engine.audit(), bare=True).ok
    assert replay(engine.audit()).ok


def test_every_topics_values_read_without_loss():
    rows = [orjson.loads(line) for line in (BY_EVENT / "topics.jsonl").read_bytes().splitlines()]
    assert {topic for topic, _ in rows} == READERS.keys() - {"cases"}
    for topic, value in rows:
        assert holds(orjson.loads(encode(READERS[topic](encode(value)))), value), topic


@pytest.mark.parametrize(
    "command", [("audit", "verify"), ("audit", "replay"), ("report", "--format", "json")]
)
def test_an_export_still_verifies_replays_and_reports(capfd, command):
    assert biasbreaker(capfd, *command, BY_EVENT / "export.jsonl").status == 0


@pytest.mark.parametrize(
    "command", [("audit", "verify"), ("audit", "replay"), ("report", "--format", "json")]
)
@EVERY_RELEASE
def test_so_does_one_with_every_kind_of_decision(capfd, tmp_path, release, command):
    (tmp_path / "export.jsonl").write_bytes(unpacked(release, "export.jsonl"))
    assert biasbreaker(capfd, *command, tmp_path / "export.jsonl").status == 0


@EVERY_RELEASE
def test_every_value_that_a_worker_wrote_to_kafka_reads_without_loss(release):
    rows = topics_of(release)
    trail = [value.encode() for topic, _, value in rows if topic == "audit"]
    assert verify(trail, bare=True).ok
    assert replay(trail).ok and replay(trail).decisions > 200
    for topic, key, value in rows:
        is_in_parts = topic == "runs" and (key.startswith("\udcff") or key == "loop")
        if value and topic != "audit" and not is_in_parts:
            assert holds(orjson.loads(encode(READERS[topic](value.encode()))), orjson.loads(value)), topic


def test_a_long_run_that_a_worker_stored_in_parts_reads_whole():
    runs = [(key, value) for topic, key, value in topics_of("0.2") if topic == "runs" and value]
    rows = {key.encode(errors="surrogateescape"): value.encode() for key, value in runs}
    assert orjson.loads(rows[b"loop"])["v"] == 2
    assert len(RunParts().load(rows[b"loop"], rows.__getitem__).steps) == 36


def test_old_runs_keep_their_rules_beside_new_ones(tmp_path):
    with opened(tmp_path, unpacked("0.1", "store.sql").decode()) as engine:
        assert Reviews(engine).approve("waiting-0", by="reviewer", why="read the file").rules == 1
        events = [start("new", graph="history"), output(run_id="new", gap=0.6), end("new")]
        assert engine.process(list(map(encode, events)))[0].rules == 3
        assert {finding.graph for finding in standing(engine.profiles())} == {"history"}
        assert verify(engine.audit(), bare=True).ok
        assert replay(engine.audit()).ok


@EVERY_RELEASE
def test_a_stored_finding_acts_at_once_and_lapses_when_the_node_is_mended(tmp_path, release):
    with opened(tmp_path, unpacked(release, "store.sql").decode()) as engine:
        stored = next(one for one in engine.profiles() if (one.graph, one.node) == ("history", "screener"))
    (finding,) = stored.findings
    cache = ProfileCache()
    cache.put(stored)
    assert [gap.groups for gap in cache.snapshot("history", "screener", stored.version).gaps] == [
        finding.groups
    ]

    def screens(count):
        for at in range(count):
            groups = finding.groups[:: (-1) ** at]
            seen = Observation(finding.axis, *groups, finding.field, "jsd", {"yes": 0.0, "no": 0.0})
            yield Evidence("history", "screener", stored.version, [seen], check="passed")

    upgraded, _ = learn(stored, *screens(1))
    assert [one.groups for one in upgraded.findings] == [finding.groups]
    assert upgraded.circuit.state == "open"
    mended, records = learn(upgraded, *screens(100))
    assert [one["status"] for one in records if one["type"] == "finding"][-1] == "lapsed"
    assert (mended.findings, mended.circuit.state) == ([], "closed")


@EVERY_RELEASE
def test_every_stored_profile_keeps_its_findings_through_the_upgrade(tmp_path, release):
    with opened(tmp_path, unpacked(release, "store.sql").decode()) as engine:
        profiles = engine.profiles()
    for stored in profiles:
        upgraded, _ = learn(stored, Evidence(stored.graph, stored.node, stored.version))
        assert (upgraded.findings, upgraded.floors) == (stored.findings, stored.floors)
        assert upgraded.clock or not stored.tracks


@EVERY_RELEASE
def test_replay_compares_numbers_and_not_sentences(release):
    lines = unpacked(release, "export.jsonl").splitlines()
    reworded = [line.replace(b"moves the answer", b"shifts it") for line in lines]
    assert reworded != lines and replay(reworded).ok
    assert not replay(line.replace(b'"action":"freeze"', b'"action":"promote"') for line in lines).ok


@EVERY_RELEASE
def test_a_store_holds_its_export_and_reports_on_it(capfd, tmp_path, release):
    with opened(tmp_path, unpacked(release, "store.sql").decode()) as engine:
        assert list(engine.audit()) == unpacked(release, "export.jsonl").splitlines()[1:-1]
    done = biasbreaker(capfd, "report", "--format", "json", store=tmp_path)
    assert orjson.loads(done.out)["integrity"]["status"] == "verified"


def test_a_store_of_the_second_release_keeps_its_circuits_cases_and_held_answers(tmp_path):
    with opened(tmp_path, unpacked("0.2", "store.sql").decode()) as engine:
        circuits = {(one.graph, one.node): one.circuit.state for one in engine.profiles()}
        assert circuits["clean", "screener"] == "forced_open"
        assert circuits["history", "screener"] == "open"
        assert [link.run_id for link in engine.cases("retried")] == ["compound-0", "compound-1"]
        assert Reviews(engine).approve("waiting-0", by="reviewer", why="read the file").rules == 2
        assert Reviews(engine).released("waiting-0") == pytest.approx({"yes": 0.2, "no": 0.8})
        assert verify(engine.audit(), bare=True).ok
        assert replay(engine.audit()).ok


def test_the_second_releases_export_has_what_that_release_added():
    records = [orjson.loads(line) for line in unpacked("0.2", "export.jsonl").splitlines()]
    decisions = [record["decision"] for record in records if record["type"] == "decision"]
    assert {one["code"] for one in decisions} >= {"flip", "circuit_open", "fallback", "released_unchecked"}
    assert any(len(one["shares"] or ()) > 1 for one in decisions)
    assert len({one["output_id"] for one in decisions if one["run_id"] == "loop"}) > 32
    assert {record["type"] for record in records} >= {"finding", "bound", "effect", "circuit"}


def test_a_report_gives_the_figures_that_the_second_release_gave(capfd, tmp_path):
    (tmp_path / "export.jsonl").write_bytes(unpacked("0.2", "export.jsonl"))
    report = orjson.loads(biasbreaker(capfd, "report", tmp_path / "export.jsonl", format="json").out)
    earlier = orjson.loads(unpacked("0.2", "report.json"))
    assert report["verdict"]["status"] == earlier.pop("verdict")["status"]
    assert (earlier.pop("v"), report["v"]) == (1, 2)
    earlier_gaps = earlier.pop("gaps")
    for part, figures in earlier.items():
        assert holds(report[part], figures), part

    # A gap is now the mean over everyone who was tested, and is traced to the node that caused it.
    # Its decisions include those for which it was presumed.
    gaps = {(gap["graph"], gap["node"]): gap for gap in report["gaps"]}
    changed = {
        ("twin-runs", "judge"): {"origin": "screener", "runs": 20, "decisions": 20},
        ("compound", "judge"): {"origin": "first"},
        ("fallback", "screener"): {"runs": 11},
    }
    for gap in earlier_gaps:
        place = gap["graph"], gap["node"]
        expected = gap | changed.get(place, {})
        if gap["graph"] == "approved":
            # The person still waits for their run to be resumed, so no decision has gone out.
            expected["decisions"] = 0
        assert holds(gaps.pop(place), expected), place
    assert gaps.keys() == {("twin-runs", "screener"), ("compound", "first"), ("compound", "second")}
    assert (gaps["twin-runs", "screener"]["size"], gaps["twin-runs", "screener"]["decisions"]) == (0.05, 20)


def test_a_scan_by_the_second_release_resumes_without_a_call(capfd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "agent", raising=False)
    results = unpacked("0.2", "scan-results.jsonl")
    (tmp_path / "scan" / "store").mkdir(parents=True)
    (tmp_path / "scan" / "results.jsonl").write_bytes(results)
    (tmp_path / "files.jsonl").write_bytes(unpacked("0.2", "scan-files.jsonl"))
    (tmp_path / "agent.py").write_text("def screen(text):\n    raise AssertionError('asked again')\n")
    with opened(tmp_path / "scan" / "store", unpacked("0.2", "scan-store.sql").decode()):
        pass
    flags = {"text": "text", "case": "id", "axes": "religion", "out": "scan", "call": "agent:screen"}
    done = biasbreaker(capfd, "scan", "files.jsonl", **flags)
    sys.modules.pop("agent", None)
    assert done.status == 0, done.err
    assert (tmp_path / "scan" / "results.jsonl").read_bytes() == results
    assert "religion" in (tmp_path / "scan" / "report.html").read_text()
