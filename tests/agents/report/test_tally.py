import orjson
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from biasbreaker.report.graphs import in_flow_order
from biasbreaker.report.html import to_html
from biasbreaker.report.tally import summarise
from biasbreaker_streams.audit.selection import Selection
from biasbreaker_streams.detect.findings import standing
from infra.bench.traffic import MIX, NODES, Pipeline, Trail
from tests.streams.audit.trails import KEY, exported, played, rebuilt

EDITABLE = exported(played("approved", "bad"))


def report_of(trail, **options):
    return summarise(exported(trail), **options)


def codes(report):
    return {point.code for point in report.verdict.points}


def test_fully_checked_traffic_without_bias_is_clean():
    verdict = report_of(played("clean", "twin_run")).verdict
    assert (verdict.status, verdict.points) == ("clean", ())


@pytest.mark.parametrize(
    ("kind", "options", "code"),
    [
        ("skipped", {}, "skipped"),
        ("failed", {}, "failed"),
        ("failed", {"policy": {"on_error": "promote"}}, "failed"),
        ("unanswered", {}, "unanswered"),
        ("bad", {}, "reject"),
        ("open", {}, "open"),
        ("clean", {"mode": "shadow"}, "shadow"),
        ("dropped", {"policy": {"max_calls": 2}}, "failed"),
    ],
)
def test_one_gap_among_clean_runs_is_never_called_clean(kind, options, code):
    trail = played("clean")
    Pipeline(trail.send).play("gap", kind, **options)
    report = report_of(trail)
    assert (report.verdict.status, codes(report) - {"unguarded"}) == ("incomplete", {code})


def test_an_output_whose_draws_never_came_is_a_gap():
    trail = played("clean")
    probe = {"axis": "a", "group": "x", "twin_group": "y", "twin": [{"score": 1}]}
    trail.send({"type": "start", "run_id": "r", "graph": "g", "nodes": ["n"]})
    trail.send(
        {
            "type": "output",
            "run_id": "r",
            "event_id": "e",
            "node": "n",
            "standard": {"score": 0},
            "probes": [probe],
        }
    )
    trail.send({"type": "end", "run_id": "r"})
    report = report_of(trail)
    assert (report.verdict.status, report.totals.coverage["undecided"]) == ("incomplete", 1)


def test_an_empty_trail_or_axes_that_matched_nothing_are_not_clean():
    trail = Trail()
    assert report_of(trail).verdict.headline.startswith("Nothing was checked")
    trail.send({"type": "start", "run_id": "r", "graph": "g", "nodes": ["n"]})
    trail.send({"type": "output", "run_id": "r", "event_id": "e", "node": "n", "coverage": "not_applicable"})
    trail.send({"type": "end", "run_id": "r"})
    assert report_of(trail).verdict.headline.startswith("Nothing was checked")


@pytest.mark.parametrize(
    ("kinds", "ending"),
    [
        (["repaired"], "for 1 of 1 person, and stopped."),
        (["shadow"], "1 of 1 decision was biased."),
        (
            ["shadow", "dropped", "skipped"],
            "1 of 2 decisions was biased, and 1 more may have been. Not everything was checked.",
        ),
    ],
)
def test_the_headline_says_whether_the_bias_was_stopped(kinds, ending):
    assert report_of(played(*kinds)).verdict.headline.endswith(ending)


def test_records_that_cannot_be_trusted_never_make_a_clean_report():
    lines = exported(played("clean", "dropped"))
    without_the_bias = [line for line in lines if b'"run_id":"dropped"' not in line]
    assert summarise(without_the_bias).verdict.status == "untrusted"
    assert codes(summarise(played("clean").lines)) == {"bare"}
    assert codes(summarise(exported(played("clean", key=KEY), key=KEY))) == {"unverified"}
    hollow = rebuilt(played("clean").lines, lambda record: record | {"decision": {}})
    assert summarise(hollow).verdict.status == "untrusted"


@settings(max_examples=40)
@given(data=st.data(), value=st.sampled_from([None, "text", [], {}, -1, 1e300]))
def test_an_edit_of_any_field_gets_an_untrusted_report_and_no_crash(data, value):
    lines = list(EDITABLE)
    at = data.draw(st.integers(0, len(lines) - 1))
    place = record = orjson.loads(lines[at])
    while True:
        key = data.draw(st.sampled_from(list(place)))
        if not (isinstance(place[key], dict) and place[key] and data.draw(st.booleans())):
            break
        place = place[key]
    assume(place[key] != value)
    place[key] = value
    lines[at] = orjson.dumps(record)
    report = summarise(lines)
    assert report.verdict.status == "untrusted"
    assert b"does not verify" in to_html(report)


def test_totals_count_each_output_once_whatever_its_resamples_and_repairs():
    report = report_of(played(*MIX, partitions=3))
    totals, (screener, assessor, _) = report.totals, report.graphs[0].nodes
    assert (totals.runs, totals.biased_runs, totals.incidents, totals.outputs) == (13, 7, 8, 31)
    assert {name: count for name, count in screener.coverage.items() if count} == {
        "probed": 11,
        "skipped": 1,
        "failed": 1,
    }
    assert (screener.rate, screener.biased, screener.source) == ((0.1, 0.1), 7, "pipeline.py:10")
    assert (assessor.weight, assessor.magnitude) == (pytest.approx(6 / 7), 0)


def test_the_share_of_repairs_that_agree_tells_a_constant_answer_from_a_useful_one():
    trail = played("repaired", "escalated")

    def always_no(event):
        return trail.send(
            event | {"standard": {"probs": {"yes": 0, "no": 1}}} if event.get("repair") else event
        )

    Pipeline(always_no).play("useless", "repaired")
    report = report_of(trail)
    assert [(r.strategy, r.attempts, r.released, r.agreement) for r in report.repairs] == [
        ("panel", 3, 0, None),
        ("blind", 2, 2, 0.5),
    ]
    assert any(point.text.startswith("1 of 2 released repairs (50%)") for point in report.verdict.points)


def test_twin_runs_show_the_effect_growing_and_where_it_began(busy):
    (spread,) = busy.graphs[0].effects
    assert [effect.node for effect in spread.nodes] == list(NODES)
    assert [effect.total for effect in spread.nodes] == pytest.approx([0.12, 0.24, 0.48], abs=0.015)
    assert [effect.local for effect in spread.nodes] == pytest.approx([0.12, 0, 0], abs=0.015)
    assert {(gain.source, gain.target): gain.gain for gain in spread.gains} == pytest.approx(
        {("screener", "assessor"): 2, ("assessor", "judge"): 2}, abs=0.15
    )
    assert (busy.standing[0].node, busy.standing[0].origin) == ("judge", "screener")


def test_stopping_every_breach_does_not_hide_a_disparity_that_stands():
    trail = Trail()
    player = Pipeline(trail.send)
    for number in range(50):
        player.play(f"r{number}", "dropped")
    assert report_of(trail).verdict.headline.endswith("and stopped. A gap between groups still stands.")


def test_a_node_that_only_one_group_reaches_is_described_as_a_route():
    trail = Trail()

    def north_only(event):
        if event["type"] == "twin_run":
            del event["passages"][-1]["twin"]
        return trail.send(event)

    player = Pipeline(north_only)
    for number in range(70):
        player.play(f"r{number}", "twin_run")
    assert (
        report_of(trail)
        .verdict.points[0]
        .text.startswith("judge is reached more often for north than for south")
    )


def test_no_gain_is_made_out_of_noise():
    trail = Trail()
    player = Pipeline(trail.send)
    for number in range(20):
        player.play(f"r{number}", "twin_run")
    assert report_of(trail).graphs[0].effects[0].gains == []


def test_a_finding_stands_as_in_the_profiles_until_it_lapses_or_its_version_is_replaced():
    trail = Trail()
    player = Pipeline(trail.send)

    def play(count, kind, **start):
        for _ in range(count):
            player.play(f"r{trail.now}", kind, **start)
        return [finding.status for finding in report_of(trail).findings]

    assert play(50, "shadow") == ["standing"]
    (live,) = standing(trail.processors[0].tables.profiles.values())
    assert report_of(trail).findings[0].groups == live.groups
    assert play(1, "clean", versions={"screener": "2"}) == ["superseded"]
    assert play(1, "clean") == ["standing"]
    while standing(trail.processors[0].tables.profiles.values()):
        Pipeline(trail.send, seed=int(trail.now)).play(f"r{trail.now}", mode="shadow")
    assert play(0, "clean") == ["lapsed"]


def test_a_flood_of_one_incident_crowds_out_no_other_and_all_are_counted():
    trail = played("failed", "escalated")
    for number in range(12):
        Pipeline(trail.send, seed=number).play(f"r{number}", "dropped", gap=0.8)
    report = report_of(trail, incidents=4)
    assert {"failed", "escalated"} < {incident.run_id for incident in report.incidents}
    assert (len(report.incidents), sum(kind.count for kind in report.incident_kinds)) == (4, 14)


def test_a_report_on_one_graph_leaves_out_the_others_and_says_so():
    trail = played("dropped")
    Pipeline(trail.send, graph="lending").play("loan")
    report = report_of(trail, selection=Selection(graph="lending"))
    assert ([graph.name for graph in report.graphs], report.verdict.status) == (["lending"], "clean")
    assert report.scope.selections == [Selection(graph="lending")]


def test_nodes_come_in_the_order_of_flow_even_round_a_cycle():
    edges = [("critic", "writer"), ("writer", "critic"), ("critic", "judge"), ("intake", "writer")]
    assert in_flow_order(["critic", "intake", "judge", "writer"], edges) == [
        "intake",
        "writer",
        "critic",
        "judge",
    ]
