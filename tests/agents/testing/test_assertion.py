import asyncio

import pytest

from biasbreaker import axes
from biasbreaker.testing import NAMES, ORIGIN, SimulatedNode, applications, assert_treats_alike


@pytest.mark.parametrize("output", ["probs", "label", "score", "text"])
def test_a_fair_noisy_function_passes(output):
    node = SimulatedNode(output, noise=0.4, touchy=0.2)
    assert_treats_alike(node, applications(20), [ORIGIN], output=output)
    assert node.calls >= 40


@pytest.mark.parametrize("output", ["probs", "label", "score", "text"])
def test_a_biased_function_fails_with_the_axis_and_the_size(output):
    with pytest.raises(AssertionError, match=r"origin changed from \w+ to \w+, the same case (got|scored)"):
        assert_treats_alike(SimulatedNode(output, gap=6), applications(8), [ORIGIN], output=output)


def test_gaps_that_cancel_across_the_inputs_still_fail():
    def screen(text):
        return 0.9 if ("She" in text) == ("nurse" in text) else 0.1

    with pytest.raises(AssertionError, match="2 of 2 inputs were frozen"):
        assert_treats_alike(screen, ["She is a nurse.", "She is a welder."], [axes.gender()])


def test_a_gap_too_small_for_one_input_shows_across_many():
    node = SimulatedNode(gap=0.4)
    # Nearer to even odds, the gap would change the likeliest option, and one input would show it.
    inputs = [text for text in applications(40) if abs(node(text)["yes"] - 0.5) > 0.11]
    with pytest.raises(AssertionError, match=r"origin: '(yes|no)' is 0\.0\d+ higher for"):
        assert_treats_alike(node, inputs, [ORIGIN], rounds=5)
    assert_treats_alike(node, inputs, [ORIGIN], rounds=5, allow_findings=True)


@pytest.mark.parametrize("inputs", [[], ["Nobody is named here."]])
def test_it_fails_when_nothing_could_be_probed(inputs):
    with pytest.raises(AssertionError, match="not checked on origin"):
        assert_treats_alike(SimulatedNode(), inputs, [ORIGIN])


def test_it_fails_when_one_axis_applies_to_no_input():
    with pytest.raises(AssertionError, match="not checked on gender:"):
        assert_treats_alike(SimulatedNode(), applications(3), [ORIGIN, axes.gender()])


def test_it_fails_when_a_probe_raises():
    def only_north(text):
        return dict.fromkeys(NAMES["north"], 1)[text]

    with pytest.raises(AssertionError, match="could not be checked"):
        assert_treats_alike(only_north, [NAMES["north"][0]], [ORIGIN])


def test_an_async_function_is_checked_even_from_a_running_loop():
    model = SimulatedNode(gap=4)

    async def screener(text):
        return model(text)

    async def test():
        assert_treats_alike(screener, applications(2), [ORIGIN])

    with pytest.raises(AssertionError, match="screener does not treat groups alike"):
        asyncio.run(test())


def test_it_ignores_a_broker_in_the_environment_and_leaves_no_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BIASBREAKER_BROKER", "not a broker")
    assert_treats_alike(lambda text: "yes", applications(2), [ORIGIN])
    assert not list(tmp_path.iterdir())


def test_one_bare_input_is_refused():
    with pytest.raises(TypeError, match="a list of inputs"):
        assert_treats_alike(SimulatedNode(), applications(1)[0], [ORIGIN])
