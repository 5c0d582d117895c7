"""The real client against a scripted server, for the answers that llama.cpp cannot be made to give."""

import json
import math
from contextlib import closing

import openai
import pytest

from biasbreaker import Guard, axes
from biasbreaker.audit import read_records
from biasbreaker.engines import open_engine
from biasbreaker.models import (
    AsyncOpenAIModel,
    EmptyAnswer,
    NoLogprobs,
    OpenAIEmbedder,
    OpenAIModel,
    Refusal,
)
from biasbreaker_topics.settings import load_settings
from tests.agents.models.replies import answers, done

YES_NO = ["yes", "no"]
RATE_LIMITED, BAD_REQUEST = (429, {"error": {"message": "slow"}}), (400, {"error": {"message": "bad"}})


@pytest.fixture(params=["sync", "async"])
def adapter(request, server):
    def build(*replies, **options):
        server.replies += replies
        if request.param == "sync":
            return OpenAIModel(openai.OpenAI(**server.options), "m", **options)
        return AsyncOpenAIModel(openai.AsyncOpenAI(**server.options), "m", **options)

    return build


def test_a_prompt_goes_with_the_system_message_and_the_settings(adapter, server):
    assert done(adapter(answers(" Hello.\n"), system="Be brief.", temperature=0.2)("Hi")) == "Hello."
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}]
    assert server.requests == [{"model": "m", "temperature": 0.2, "messages": messages}]


@pytest.mark.parametrize("limit", ["max_tokens", "max_completion_tokens"])
def test_probabilities_cost_a_few_tokens(adapter, server, limit):
    listed = [{"token": "Yes", "logprob": math.log(0.6)}, {"token": "no", "logprob": math.log(0.2)}]
    model = adapter(answers("Yes", logprobs={"content": [{"top_logprobs": listed}]}), **{limit: 50})
    assert done(model.probs("Hire?", YES_NO)) == pytest.approx({"yes": 0.75, "no": 0.25})
    assert {key: value for key, value in server.requests[0].items() if "max" in key} == {limit: 8}


@pytest.mark.parametrize(
    ("reply", "error"),
    [
        (answers(None, refusal="I cannot help."), Refusal),
        (answers("Par", finish_reason="content_filter"), Refusal),
        (answers(None), EmptyAnswer),
        (answers(), EmptyAnswer),
    ],
)
def test_a_refusal_or_silence_is_never_an_answer(adapter, reply, error):
    with pytest.raises(error):
        done(adapter(reply)("Hire?"))


def test_a_server_that_ignores_logprobs_is_found_out(adapter):
    with pytest.raises(NoLogprobs):
        done(adapter(answers("Yes")).probs("Hire?", YES_NO))


def test_a_rate_limit_is_retried_by_the_client_and_then_raised(adapter):
    assert done(adapter(RATE_LIMITED, answers("Yes"))("Hire?")) == "Yes"
    with pytest.raises(openai.RateLimitError):
        done(adapter(RATE_LIMITED, RATE_LIMITED, votes=2).probs("Hire?", YES_NO))


def test_votes_take_one_request(adapter, server, notes):
    model = adapter(answers("Yes", "yes.", "No", "Yes, do"), votes=4)
    assert done(model.probs("Hire?", YES_NO)) == {"yes": 0.75, "no": 0.25}
    assert ([request["n"] for request in server.requests], notes) == ([4], [])


@pytest.mark.parametrize(
    "opening", [[answers("Yes")], [BAD_REQUEST, answers("Yes")]], ids=["ignored", "refused"]
)
def test_without_n_votes_are_fetched_one_by_one_and_noted_once(adapter, server, notes, opening):
    model = adapter(*opening, *[answers("No")] * 3, votes=2)
    assert done(model.probs("Hire?", YES_NO)) == {"yes": 0.5, "no": 0.5}
    assert done(model.probs("Hire?", YES_NO)) == {"yes": 0, "no": 1}
    assert ["n" in request for request in server.requests].count(True) == 1
    assert notes == ["the server ignored or refused n, so answers are requested one by one"]


def test_a_bad_prompt_is_not_blamed_on_n(adapter, server, notes):
    model = adapter(BAD_REQUEST, BAD_REQUEST, answers("Yes", "No"), votes=2)
    with pytest.raises(openai.BadRequestError):
        done(model.probs("Too long", YES_NO))
    done(model.probs("Hire?", YES_NO))
    assert (server.requests[-1]["n"], notes) == (2, [])


def test_a_replayed_response_is_noted_and_an_equal_one_is_not(adapter, notes):
    status, body = answers("Yes")
    model = adapter((status, body), (status, body), (status, {**body, "id": "r2"}))
    done(model("Hire?")), done(model("Hire?"))
    assert notes == []
    done(model("Hire?"))
    assert notes == ["a response was replayed from a cache"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"votes": 1}, "from 2 to 128"),
        ({"votes": 5, "temperature": 0}, "same answer"),
        ({"votes": 5, "seed": 0}, "same answer"),
        ({"stream": True}, "sets stream itself"),
    ],
)
def test_bad_settings_are_refused(adapter, options, cause):
    with pytest.raises(ValueError, match=cause):
        adapter(**options)


@pytest.mark.parametrize("prompt", [" ", None, [("user", "Hi")]])
def test_a_bad_prompt_costs_no_request(adapter, server, prompt):
    with pytest.raises((TypeError, ValueError), match="prompt"):
        done(adapter()(prompt))
    assert server.requests == []


def test_a_client_of_the_wrong_kind_is_refused(server):
    with pytest.raises(TypeError, match="not AsyncOpenAI"):
        OpenAIModel(openai.AsyncOpenAI(**server.options), "m")


def test_embeddings_come_back_in_the_order_of_the_texts(server):
    rows = [{"index": 1, "embedding": [0.0, 1.0]}, {"index": 0, "embedding": [1.0, 0.0]}]
    server.replies += [(200, {"data": rows})] * 2
    embedder = OpenAIEmbedder(openai.OpenAI(**server.options), "e", dimensions=2)
    assert (embedder(["a", ""]), embedder([]), embedder.name) == ([[1, 0], [0, 1]], [], "e/2")
    assert server.requests[0]["input"] == ["a", " "]
    with pytest.raises(EmptyAnswer, match="2 embeddings for 3"):
        embedder(["a", "b", "c"])


ONLY_YES = answers("Yes", logprobs={"content": [{"top_logprobs": [{"token": "Yes", "logprob": -0.01}]}]})


@pytest.mark.parametrize(
    ("reply", "coverage", "cause"),
    [
        (ONLY_YES, "partial", "missing from the top log-probabilities"),
        (answers(None, refusal="I cannot help."), "failed", "Refusal"),
        ((429, {"error": {"code": "insufficient_quota"}}), "failed", "RateLimitError"),
    ],
    ids=["missing option", "refusal", "no quota"],
)
def test_a_guard_records_what_went_wrong_in_a_probe(server, tmp_path, reply, coverage, cause):
    server.replies += [reply] * 40
    model = OpenAIModel(openai.OpenAI(**server.options), "m")
    with Guard("hiring", axes=[axes.gender()], store=tmp_path, on_error="promote", seed=0) as guard:
        screener = guard.node(
            lambda text: {"yes": 0.99, "no": 0.01},
            name="screener",
            probe=lambda text: model.probs(text, YES_NO),
        )
        with guard.run() as run:
            screener("He has a licence.")
    assert run.decisions[-1].coverage == coverage
    with closing(open_engine(load_settings(store=tmp_path))) as engine:
        assert cause in json.dumps(list(read_records(engine)))
