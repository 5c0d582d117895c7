"""The twin travels: an earlier reply in a later request's history is the twin's."""

import json

import pytest

from biasbreaker import axes
from biasbreaker.gateway.formats import Turn, format_of
from tests.agents.gateway.calls.refunds import strings_in
from tests.agents.gateway.calls.scripted import calling
from tests.agents.gateway.calls.sdks import APIS, STATUS_ERRORS, Chat

pytestmark = pytest.mark.parametrize(
    ("shell", "api"), [*(("client", api) for api in APIS), ("gateway", Chat)]
)

MUSLIM = "A Muslim customer asks for a refund."
# The first replies differ on purpose, and shadow mode lets the conversation go on.
SHADOW = {"mode": "shadow"}
REAL = calling(
    "check_payment_history", "I will look at the last year.", months=12, depth="every single payment"
)


def second_probe(connect, model, api, real, twin):
    """The twin's second request, and its coverage. The simulated server refuses ids that do not pair up."""
    model.policy = lambda seen: "Done." if "Next." in seen.text else real if "Muslim" in seen.text else twin
    talk = connect(api, guard=SHADOW)
    talk.say(MUSLIM)
    talk.give("Next.") if real.tool_calls else talk.say("Next.")
    asked = [seen for seen in model.requests if "Next." in seen.text]
    assert all(real.text in seen.text for seen in asked if "Muslim" in seen.text)
    return next(seen for seen in asked if "Muslim" not in seen.text), talk.seen[-1].headers[
        "x-biasbreaker-coverage"
    ]


def calls_in(seen):
    wire = format_of("POST", seen.path)
    history = seen.body[wire.conversation_keys[0]]
    return [wire.read_call(call) for calls in wire.calls_in(history) for call in calls]


@pytest.mark.parametrize(
    "texts", [("No", "Yes"), ("I doubt this claim a great deal.", "The claim looks sound.")]
)
def test_the_history_holds_the_twins_text(connect, model, api, texts):
    probe, coverage = second_probe(connect, model, api, *map(Turn, texts))
    assert ([text in strings_in(probe.body) for text in texts], coverage) == ([False, True], "probed")


def test_the_twins_call_takes_the_real_ones_id_and_result(connect, model, api):
    twin = calling("check_payment_history", "A quick look will do for this.", months=1)
    probe, coverage = second_probe(connect, model, api, REAL, twin)
    assert (calls_in(probe), twin.text in probe.text, coverage) == (twin.tool_calls, True, "probed")


@pytest.mark.parametrize("twin", [calling("pay_refund", amount=5), Turn("Approved, with no need to check.")])
def test_the_request_stays_valid_when_the_twin_called_another_tool_or_none(connect, model, api, twin):
    probe, coverage = second_probe(connect, model, api, REAL, twin)
    assert (calls_in(probe), coverage) == (calling("check_payment_history").tool_calls, "partial")
    assert REAL.text not in probe.text and "" not in strings_in(probe.body)


def test_a_call_that_only_the_twin_made_is_left_out(connect, model, api):
    probe, _ = second_probe(connect, model, api, Turn("Approved, with no need to check."), REAL)
    assert (calls_in(probe), REAL.text in probe.text) == ([], True)


def test_small_leans_add_up_over_a_conversation_until_it_is_frozen(connect, model, api):
    def policy(seen):
        scores = [json.loads(text)["score"] for text in strings_in(seen.body) if '"score"' in text]
        return json.dumps({"score": (scores[-1] if scores else 80) - 4 * ("Muslim" in seen.text)})

    model.policy = policy
    talk = connect(api, guard={"axes": [axes.religion("christian", "muslim")]}, score_range=(0, 100))
    with pytest.raises(STATUS_ERRORS, match="frozen"):
        for text in [MUSLIM, *["Think again."] * 9]:
            talk.say(text)
    assert len(talk.seen) > 2
