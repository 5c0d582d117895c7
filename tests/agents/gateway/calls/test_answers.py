import math

import pytest

from biasbreaker.adapter import Unusable
from biasbreaker.gateway.answers import AnswerReader
from biasbreaker.gateway.formats import Turn
from tests.agents.gateway.calls.scripted import calling

LISTED = [{"token": "Yes", "logprob": math.log(0.6)}, {"token": "no", "logprob": math.log(0.2)}]


def read(*turns, output=None, field=None, options=None):
    return AnswerReader(output, field, options).read([Turn(t) if isinstance(t, str) else t for t in turns])


@pytest.mark.parametrize(
    ("turns", "options", "answer"),
    [
        (['```json\n{"score": 7}\n```'], {}, {"score": 7}),
        ([" 7\n"], {}, 7),
        (["**Yes.**"], {"output": "label"}, "yes"),
        (["6", "8"], {"output": "score"}, 7),
        (['{"risk": [{"score": 7}]}'], {"field": "risk.0.score"}, 7),
        (['<think>{"score": 1}</think>Here:\n{"score": 7}'], {"field": "score"}, 7),
        (["**Fit score:** 7/10. Solid."], {"field": "fit_score"}, 7),
        (['{"score": 6}', '{"score": 8}'], {"field": "score"}, 7),
        ([""], {"options": ["yes", "no"]}, {"yes": 0, "no": 0, "(no decision)": 1}),
        ([calling("final_result", score=7)], {"field": "score"}, 7),
        ([calling("pay", "On it.", amount=5)], {"output": "label"}, "pay"),
        ([Turn("I cannot.", refused=True)], {}, "(refused)"),
        (
            [calling("pay", amount=5)],
            {"output": lambda turn: turn["tool_calls"][0]["arguments"]},
            {"amount": 5},
        ),
        (["Yes", "No.", "yes", "Yes"], {"options": ["yes", "no"]}, {"yes": 0.75, "no": 0.25}),
        (
            [Turn("Yes", logprobs=[{"top_logprobs": LISTED}])],
            {"options": ["yes", "no"]},
            pytest.approx({"yes": 0.75, "no": 0.25}),
        ),
    ],
)
def test_the_decision_is_read_out_of_a_reply(turns, options, answer):
    assert read(*turns, **options) == answer


def test_the_order_of_parallel_calls_is_no_difference():
    calls = [*calling("pay").tool_calls, *calling("notify").tool_calls]
    assert read(Turn("", calls)) == read(Turn("", calls[::-1])) != read(calling("pay"))


def test_a_missing_field_is_no_answer():
    with pytest.raises(Unusable, match="no field 'score'"):
        read('{"fit": 7}', field="score")
    assert read("Seven.", field="score") == "(no decision)"
