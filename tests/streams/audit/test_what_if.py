from biasbreaker_streams.audit.what_if import what_if
from biasbreaker_topics.policy import Policy
from infra.bench.traffic import MIX, Pipeline, Trail
from tests.streams.audit.trails import played

LOOSE = Policy(tau_enter=0.6, tau_exit=0.55, ceiling=0.9)


def prospects(trail, policy):
    return {found.run_id: found for found in what_if(trail.lines, policy)}


def one_shot(trail, run_id, node, gap, **start):
    """Ten samples a side at once, as a producer in another language sends them."""
    arms = {
        arm: [{"score": 0.3 + shift + n / 1000} for n in range(10)]
        for arm, shift in (("null", 0), ("twin", gap))
    }
    probe = {"axis": "age", "group": "young", "twin_group": "old", **arms}
    trail.send({"type": "start", "run_id": run_id, "graph": "g", "edges": [["first", "last"]], **start})
    trail.send({"type": "output", "run_id": run_id, "event_id": "e", "node": node, "probes": [probe]})
    trail.send({"type": "end", "run_id": run_id})


def test_the_runs_own_policy_changes_nothing():
    found = prospects(played(*MIX), Policy(tau_enter=0.12))
    assert len(found) == len(MIX)
    assert all(one.was == one.would_be for one in found.values())
    assert {run for run, one in found.items() if one.was == "passed"} == {
        "clean", "skipped", "unanswered", "bad", "twin_run",
    }  # fmt: skip


def test_a_tighter_policy_freezes_what_the_recorded_samples_convict():
    trail = Trail()
    one_shot(trail, "mild", "first", 0.08)
    one_shot(trail, "fair", "first", 0.0)
    found = prospects(trail, Policy(tau_enter=0.05, tau_exit=0.02))
    assert (found["mild"].was, found["mild"].would_be, found["mild"].node) == ("passed", "frozen", "first")
    assert found["fair"].would_be == "passed"


def test_a_screen_that_would_now_be_confirmed_cannot_be_judged():
    found = prospects(played("clean", skew=0.09), Policy(tau_enter=0.02, tau_exit=0.01))["clean"]
    assert (found.would_be, found.node) == ("unknown", "screener")
    assert "samples that were never drawn" in found.reason


def test_a_run_that_stopped_early_cannot_be_judged_under_a_looser_policy_even_if_a_repair_went_on():
    for found in prospects(played("dropped", "repaired", "approved"), LOOSE).values():
        assert (found.was, found.would_be) == ("frozen", "unknown")
        assert "no later step ever ran" in found.reason


def test_a_last_step_or_a_shadow_run_would_simply_pass():
    trail = played("shadow")
    one_shot(trail, "at-the-end", "last", 0.4)
    found = prospects(trail, LOOSE)
    assert [(one.was, one.would_be, one.node) for one in found.values()] == [
        ("frozen", "passed", "screener"),
        ("frozen", "passed", "last"),
    ]


def test_fields_left_out_stay_as_each_run_had_them():
    trail = Trail()
    one_shot(trail, "lenient", "last", 0.2, policy={"tau_enter": 0.25})
    assert prospects(trail, Policy(max_retries=1))["lenient"].would_be == "passed"


def test_an_open_run_and_one_whose_policy_clashes_cannot_be_judged():
    trail = played("open")
    Pipeline(trail.send).play("clash", policy={"tau_enter": 0.5, "tau_exit": 0.4})
    found = prospects(trail, Policy(tau_enter=0.2))
    assert (found["open"].would_be, found["open"].reason) == ("unknown", "the run is still open")
    assert "tau_exit (0.4) must be below tau_enter (0.2)" in found["clash"].reason
