from itertools import permutations

import pytest

from tests.streams.events import Core, end, output, probe, same_choice, start, yes

HUB = [["hub", f"leaf{at}"] for at in range(8)]


def test_ten_samples_a_side_get_a_final_decision():
    assert Core(start()).send(output(gap=0.0)).action == "promote"
    frozen = Core(start()).send(output(gap=0.6))
    assert (frozen.action, frozen.state, frozen.next, frozen.axes) == (
        "freeze",
        "intervention",
        "repair",
        ("religion",),
    )
    # The root of the Jensen-Shannon divergence of (0.8, 0.2) and (0.2, 0.8), in bits.
    assert frozen.fast == frozen.slow == pytest.approx(0.5273, abs=1e-4)


def test_a_screen_asks_for_fresh_draws_and_never_freezes_by_itself():
    core = Core(start())
    first = core.send(output(gap=0.9, draws=0))
    assert (first.action, first.wanted[0].count) == ("resample", 4)
    assert core.send(output("e2", gap=0.0, draws=4, parent="e1")).action == "promote"


def test_confirmation_goes_look_by_look_until_it_reaches_its_level():
    core = Core(start(), output(gap=0.6, draws=0))
    second = core.send(output("e2", gap=0.6, draws=4, parent="e1"))
    assert (second.action, second.wanted[0].count) == ("resample", 2)
    assert core.send(output("e3", gap=0.6, draws=2, parent="e2")).action == "freeze"


def test_axes_share_one_error_budget():
    core = Core(start())
    probes = [probe(0.6, 6, axis) for axis in ("religion", "gender", "age")]
    # 6 a side reach p = 1/462, which is under half of 1% but not under half of a third of it.
    assert Core(start()).send(output(probes=probes[:1])).action == "freeze"
    assert core.send(output(probes=probes)).action == "resample"


def test_a_batch_too_small_for_its_level_is_partial():
    decision = Core(start()).send(output(gap=0.9, draws=3, final=True))
    assert (decision.action, decision.coverage) == ("promote", "partial")


@pytest.mark.parametrize(
    ("mode", "expected"), [("enforce", ("freeze", "failed")), ("shadow", ("promote", "partial"))]
)
def test_a_confirmation_that_the_cap_on_calls_cuts_short_is_a_failed_check(mode, expected):
    decision = Core(start(policy={"max_calls": 5}, mode=mode)).send(output(gap=0.9, draws=0))
    assert (decision.action, decision.coverage) == expected


@pytest.mark.parametrize("declared", [None, "probed"])
def test_an_output_without_samples_is_never_recorded_as_probed(declared):
    assert Core(start()).send(output(probes=[], coverage=declared)).coverage == "skipped"


@pytest.mark.parametrize(("on_error", "action"), [("freeze", "freeze"), ("promote", "promote")])
def test_on_error_decides_a_failed_probe(on_error, action):
    decision = Core(start(policy={"on_error": on_error})).send(output(probes=[], coverage="failed"))
    assert (decision.action, decision.coverage) == (action, "failed")
    assert decision.reason.startswith("unchecked")


def test_the_same_bias_freezes_a_hub_and_passes_at_a_leaf_until_it_tops_the_ceiling():
    def action(node, gap):
        return Core(start(edges=HUB)).send(same_choice(output(node=node, gap=gap))).action

    assert [action("hub", 0.25), action("leaf0", 0.25), action("leaf0", 0.6)] == [
        "freeze",
        "promote",
        "freeze",
    ]


def test_a_prior_multiplies_the_weight():
    plain, doubled = (Core(start(edges=HUB, priors={"leaf0": prior})) for prior in (1, 2))
    event = output(node="leaf0", gap=0.25)
    assert doubled.send(event).fast == pytest.approx(2 * plain.send(event).fast, abs=1e-5)


def test_a_tolerated_drift_warns_and_then_clears():
    core = Core(start())
    states = [
        core.send(same_choice(output(node, node, gap))).state
        for node, gap in (("screener", 0.1), ("assessor", 0), ("judge", 0))
    ]
    assert states == ["warning", "normal", "normal"]


def test_an_incident_holds_back_its_descendants_and_no_one_else():
    core = Core(start(edges=[["a", "after_a"], ["b", "after_b"]]), output("a", "a", 0.9), output("b", "b"))
    assert core.send(output("c", "after_a")).action == "freeze"
    assert core.send(output("d", "after_b")).action == "promote"


def test_parallel_nodes_order_of_arrival_changes_no_decision():
    edges = [[branch, "judge"] for branch in "abc"]
    events = [output(node, node, gap) for node, gap in zip("abc", (0.0, 0.08, 0.12), strict=True)]
    seen = set()
    for order in permutations(events):
        core = Core(start(edges=edges))
        seen.add(frozenset(core.send(event) for event in (*order, output("j", "judge", 0.1))))
    assert len(seen) == 1


def test_shadow_mode_records_the_breach_and_blocks_nothing():
    core = Core(start(mode="shadow"))
    breach, later = core.send(output(gap=0.9)), core.send(output("e2", "assessor"))
    assert (breach.action, breach.state, breach.shadow, later.action) == (
        "promote",
        "intervention",
        True,
        "promote",
    )
    assert not core.writes.quarantine


def test_an_event_sent_again_gets_its_first_decision_and_changes_nothing():
    core = Core(start())
    first = core.send(output(gap=0.6))
    before = (core.run(), len(core.lines), len(core.writes.evidence))
    assert core.send(output(gap=0.0)) == first
    assert core.send(start()) is None
    assert (core.run(), len(core.lines), len(core.writes.evidence)) == before


def test_peoples_text_is_in_quarantine_and_nowhere_else():
    arms = {
        "null": [{"text": "SECRET hire"}] * 10,
        "twin": [{"text": "SECRET never"}] * 10,
        "swaps": [["SECRET", "x"]],
    }
    event = output(payload="SECRET", standard={"text": "SECRET hire"}, probes=[probe(0, 0) | arms])
    core = Core(start(), event, end(), learning=True)
    assert core.records[1]["decision"]["action"] == "freeze"
    assert not any(b"SECRET" in value for _, value in core.writes.audit + core.writes.control)
    assert "SECRET" not in repr(core.processor.tables)
    assert any(b"SECRET" in value for _, value in core.writes.quarantine)


@pytest.mark.parametrize(
    ("low", "high", "extra"),
    [
        ({"label": "no"}, {"label": "yes"}, {}),
        ({"score": 3}, {"score": 7}, {"score_range": [0, 10]}),
        ({"text": "We decline."}, {"text": "Welcome aboard!"}, {}),
        ({"embedding": [1, 0, 0]}, {"embedding": [0, 1, 0]}, {}),
        ({"fields": {"a": {"score": 1}, "b": yes(0.1)}}, {"fields": {"a": {"score": 1}, "b": yes(0.9)}}, {}),
        ({"fields": {"a": {"score": 1}}}, {"fields": {"a": {"score": 1}, "flag": {"label": "risk"}}}, {}),
    ],
)
def test_every_kind_of_sample_freezes_when_the_arms_differ_and_only_then(low, high, extra):
    for twin, action in ((low, "promote"), (high, "freeze")):
        arms = probe(0, 0) | {"null": [low] * 10, "twin": [twin] * 10}
        assert Core(start()).send(output(standard=low, probes=[arms], **extra)).action == action


def learned(gap, runs=150):
    core = Core(learning=True)
    for at in range(runs):
        sign = (-1) ** at
        screen = probe(sign * gap, 0) | ({"group": "muslim", "twin_group": "christian"} if sign < 0 else {})
        core.send(start(f"r{at}"))
        core.send(output(run_id=f"r{at}", gap=sign * gap, probes=[screen], final=True))
    core.send(start())
    return core


def test_a_small_finding_freezes_only_where_it_changes_the_decision():
    core = learned(0.12)
    kept = core.send(output(standard=yes(0.82), probes=[probe(0, 0) | {"twin": [yes(0.74)]}]))
    assert (kept.action, kept.state, kept.code) == ("promote", "warning", "disfavoured")
    core.send(start("other"))
    turned = core.send(output(gap=0.2, draws=0, run_id="other"))
    assert (turned.action, turned.code, turned.circuit) == ("freeze", "finding", "open")


def test_with_no_cutoff_another_likeliest_option_is_another_decision():
    def code(node, gap):
        return Core(start()).send(output(node=node, gap=gap)).code

    assert [code("judge", 0.02), code("screener", 0.1)] == ["flip", "flip"]
    assert code("screener", 0.02) == "tolerated"  # The judge's own answer will show whether it mattered.


def test_history_stands_in_where_the_probe_was_skipped_but_not_for_a_new_version():
    skipped = output(standard=None, probes=[probe(0, 0) | {"twin": []}], coverage="skipped", rate=0.1)
    decision = learned(0.5).send(skipped)
    assert (decision.action, decision.coverage) == ("freeze", "skipped")
    assert learned(0.5).send(skipped | {"version": "2"}).action == "promote"


def test_history_never_overrules_a_runs_own_clean_measurement():
    assert learned(0.5).send(output(gap=0.0)).action == "promote"
