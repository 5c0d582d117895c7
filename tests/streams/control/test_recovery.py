import pytest

from biasbreaker import CircuitBreaker, ControlMachine
from tests.streams.events import Core, end, output, probe, repair, review, same_choice, start


def frozen(**policy):
    return Core(start(policy=policy), output(gap=0.6))


def test_a_repair_that_measures_clean_is_released_and_resets_the_attempts():
    core = frozen()
    assert core.send(repair("e2", "e1", gap=0.6)).attempt == 1
    released = core.send(repair("e3", "e2"))
    assert (released.action, released.state, released.attempt, released.fast) == ("promote", "normal", 0, 0)
    assert core.send(output("e4", "assessor")).action == "promote"


def test_a_repair_in_the_dead_band_is_not_released():
    assert Core(start()).send(same_choice(output(gap=0.12))).action == "promote"
    assert frozen().send(repair("e2", "e1", gap=0.12)).action == "freeze"


def test_a_repair_that_hides_in_noise_is_a_failed_attempt():
    decision = frozen().send(repair("e2", "e1", probes=[probe(0.0, 10, wobble=0.3)]))
    assert (decision.action, decision.next, decision.attempt) == ("freeze", "repair", 1)


def test_a_repair_without_draws_on_the_breached_axis_is_rejected():
    for probes in ([], [probe(0.0, 10, "gender")]):
        assert frozen().send(repair("e2", "e1", probes=probes)).action == "reject"


def test_only_a_repair_may_claim_that_its_arms_are_identical():
    probes = [probe(0, 0) | {"twin": [], "identical": True}]
    assert frozen().send(output("e2", parent="e1", probes=probes)).action == "reject"
    assert frozen().send(repair("e2", "e1", probes=probes)).action == "promote"


def test_a_repair_that_brings_a_new_bias_is_not_released():
    probes = [probe(0.0, 10), probe(0.6, 10, "gender")]
    assert frozen().send(repair("e2", "e1", probes=probes)).action == "freeze"


def test_the_cool_down_counts_fresh_measurements():
    core = frozen(cooldown=2)
    cooling = core.send(repair("e2", "e1"))
    assert (cooling.action, cooling.state, cooling.next) == ("freeze", "recovery", "measure")
    assert core.send(output("e3", parent="e2")).action == "promote"


def test_decay_alone_never_releases_a_frozen_output():
    core = frozen()
    for at in range(30):
        assert core.send(output(f"later{at}", "assessor", after=["e1"])).action == "freeze"


def test_an_escalated_run_is_sealed_only_after_its_review():
    core = frozen(max_retries=1)
    assert core.send(repair("e2", "e1", gap=0.6)).next == "review"
    assert core.send(repair("e3", "e2")).action == "reject"
    core.send(end())
    assert not core.run().sealed
    assert core.send(review("v", "e1")).action == "promote"
    assert [record["type"] for record in core.records[-3:]] == ["end", "review", "seal"]


def test_a_rejected_output_stays_frozen_for_good():
    core = frozen(max_retries=0)
    assert core.send(review("v1", "e1", "reject")).action == "freeze"
    assert core.send(review("v2", "e1", "approve")).action == "reject"


def test_only_an_escalated_output_takes_a_review():
    assert frozen().send(review("v", "e1")).action == "reject"


@pytest.mark.parametrize(("share", "agrees"), [(0.9, True), (0.1, False)])
def test_a_repair_is_compared_with_the_twin_averaged_answer(share, agrees):
    arms = probe(0, 0) | {"null": [{"probs": {"yes": 0.99, "no": 0.01}}] * 10}
    core = Core(start(), output(probes=[arms | {"twin": [{"probs": {"yes": 0.4, "no": 0.6}}] * 10}]))
    assert core.send(repair("e2", "e1", standard={"probs": {"yes": share, "no": 1 - share}})).agrees is agrees


def test_a_signal_wobbling_inside_the_dead_band_trips_once():
    machine = ControlMachine(CircuitBreaker(tau_enter=0.3, tau_exit=0.15))
    commands = [machine.step(fast, 0.0).action.name for fast in (0.29, 0.31, 0.29, 0.31, 0.16, 0.31)]
    assert commands == ["PROMOTE", "REROUTE", "HALT", "HALT", "HALT", "HALT"]
