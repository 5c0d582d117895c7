import numpy as np
import pytest

from biasbreaker import Policy, calibrate_thresholds
from tests.streams.events import Core, output, same_choice, start


def test_too_few_runs_say_how_many_more_are_needed():
    with pytest.raises(ValueError, match=r"takes 299 shadow runs.*199 more"):
        calibrate_thresholds([0.0] * 100, 0.01)


@pytest.mark.filterwarnings("error")
def test_quiet_runs_leave_the_policy_as_it_was():
    assert calibrate_thresholds([0.0] * 299) == Policy()


@pytest.mark.filterwarnings("ignore:tau_enter rises")
def test_the_target_rate_holds_on_new_runs_as_often_as_stated():
    rng = np.random.default_rng(0)
    # Peaks are uniform on (0, 0.5), so a threshold's true halt rate is known.
    rates = [1 - calibrate_thresholds(rng.uniform(0, 0.5, 400), 0.05).tau_enter / 0.5 for _ in range(400)]
    assert np.mean(np.array(rates) > 0.05) <= 0.05
    assert np.median(rates) > 0.025


def test_the_calibrated_policy_passes_runs_that_the_ceiling_halted():
    edges, event = [["hub", f"leaf{at}"] for at in range(8)], same_choice(output(node="leaf0", gap=0.6))
    shadow = Core(start(edges=edges, mode="shadow")).send(event)
    with pytest.warns(UserWarning, match="lets through the difference between groups that 299 of 299"):
        policy = calibrate_thresholds([[shadow]] * 299)
    assert (shadow.state, shadow.fast < 0.12) == ("intervention", True)
    assert Core(start(edges=edges, policy=policy.model_dump())).send(event).action == "promote"


@pytest.mark.parametrize("peaks", [[float("nan")] * 299, [-1.0] * 299, [1.0] * 299])
def test_peaks_that_no_threshold_fits_are_refused(peaks):
    with pytest.raises(ValueError, match=r"peak|no threshold"):
        calibrate_thresholds(peaks)
