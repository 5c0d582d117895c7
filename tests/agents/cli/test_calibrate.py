import orjson
import pytest

from biasbreaker_topics.settings import load_policy
from tests.agents.cli.command import biasbreaker
from tests.streams.events import Core, end, output, same_choice, start


@pytest.fixture
def calibrate(capfd, tmp_path):
    def run(gaps, mode="shadow", **flags):
        runs = (
            [start(f"r{at}", mode=mode), output(run_id=f"r{at}", gap=gap), end(f"r{at}")]
            for at, gap in enumerate(gaps)
        )
        (tmp_path / "events").write_bytes(
            b"\n".join(orjson.dumps(event) for events in runs for event in events)
        )
        biasbreaker(capfd, "run", tmp_path / "events", store=tmp_path)
        return biasbreaker(capfd, "calibrate", store=tmp_path, **flags)

    return run


def test_the_policy_file_passes_runs_like_the_shadow_ones_and_freezes_worse(calibrate, tmp_path):
    assert calibrate([0.0, 0.2] * 30, rate=0.05, out=tmp_path / "policy.toml").status == 0
    policy = load_policy(tmp_path / "policy.toml").model_dump()
    events = [same_choice(output(gap=gap)) for gap in (0.2, 0.22)]
    assert [Core(start(policy=policy)).send(event).action for event in events] == ["promote", "freeze"]


def test_thresholds_that_let_a_confirmed_gap_through_say_so_in_the_file_too(calibrate):
    done = calibrate([0.0, 0.2] * 30, rate=0.05)
    for text in (done.out, done.err):
        assert "warning: these thresholds let through the bias found in 30 shadow runs" in text
        assert "at screener on religion" in text


def test_a_gross_gap_is_refused_unless_it_is_accepted(calibrate, capfd, tmp_path):
    policy = tmp_path / "policy.toml"
    done = calibrate([0.0] * 58 + [0.55] * 2, rate=0.05, out=policy)
    assert (done.status, policy.exists(), "--accept-bias" in done.err) == (2, False, True)
    assert "78%" in done.err and "22%" in done.err
    accepted = biasbreaker(capfd, "calibrate", "--accept-bias", store=tmp_path, rate=0.05, out=policy)
    assert (accepted.status, "warning" in accepted.err, load_policy(policy).tau_enter > 0.4) == (
        0,
        True,
        True,
    )


def test_fair_shadow_runs_give_no_warning(calibrate):
    done = calibrate([0.0] * 60, rate=0.05)
    assert (done.status, "warning" in done.out + done.err) == (0, False)


def test_too_few_runs_say_how_many_more_the_rate_needs(calibrate):
    done = calibrate([0.0] * 20, rate=0.05)
    assert (done.status, done.out, "39 more" in done.err) == (2, "", True)


def test_enforced_runs_do_not_count(calibrate):
    assert "there are 0" in calibrate([0.0] * 60, mode="enforce", rate=0.05).err
