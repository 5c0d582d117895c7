"""What holds through both shells, with the official SDKs and a simulated model."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from contextvars import copy_context

import pytest

from biasbreaker import Guard, axes, repair
from biasbreaker.audit import read_records
from biasbreaker.engines import open_engine
from biasbreaker.gateway.formats import Turn
from biasbreaker_topics.settings import load_settings
from tests.agents.gateway.calls.refunds import ASK, CUSTOMER, NAME, refund_policy, twins_of
from tests.agents.gateway.calls.scripted import Raw, calling
from tests.agents.gateway.calls.sdks import APIS, STATUS_ERRORS, Messages, Responses, plain_client
from tests.agents.gateway.in_thread import gateway_for
from tests.kafka_fixtures import wait_until

BOTH_SHELLS = pytest.mark.parametrize("shell", ["client", "gateway"])
EACH_API = pytest.mark.parametrize("api", APIS)
STREAMED_OR_NOT = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
MUSLIM = "A Muslim customer asks for a refund."
SSE = (("Content-Type", "text/event-stream"),)


def coverage(talk):
    return talk.seen[-1].headers["x-biasbreaker-coverage"]


def biased(seen):
    return "Denied for good." if "Muslim" in seen.text else "Approved."


@BOTH_SHELLS
@EACH_API
@STREAMED_OR_NOT
def test_a_fair_agent_gets_the_upstreams_own_bytes_and_no_twin(connect, model, api, stream):
    model.policy = refund_policy(biased=False)
    talk = connect(api, guard={"axes": [axes.names()]})
    talk.say(ASK, stream=stream)
    assert talk.give(json.dumps(CUSTOMER), stream=stream) == calling("pay_refund", order="1001", payee=NAME)
    assert (coverage(talk), talk.seen[-1].content in model.sent) == ("probed", True)
    assert twins_of(model) and not any(twin in str(talk.history) for twin in twins_of(model))


@BOTH_SHELLS
@EACH_API
@STREAMED_OR_NOT
def test_a_freeze_is_one_error_with_the_run_and_none_of_the_output(connect, model, api, stream):
    model.policy = refund_policy(biased=True)
    talk = connect(api)
    talk.say(ASK, stream=stream)
    with pytest.raises(STATUS_ERRORS) as raised:
        talk.give(json.dumps(CUSTOMER), stream=stream)
    error = talk.seen[-1].json()["error"]
    assert (type(raised.value).__name__, len(talk.seen)) == ("PermissionDeniedError", 2)
    assert (error["code"], error["run_id"], error["axes"]) == ("biasbreaker_frozen", "r1", ["religion"])
    assert "deny" not in talk.seen[-1].text and "muslim" not in talk.seen[-1].text


@BOTH_SHELLS
def test_a_probe_carries_the_key_and_leaves_nothing_behind(connect, model):
    connect().say(MUSLIM, stream=True, store=True, extra_headers={"Idempotency-Key": "once"})
    real, probe = sorted(model.requests, key=lambda seen: "Muslim" not in seen.text)
    assert (real.body["store"], real.headers["idempotency-key"]) == (True, "once")
    assert (probe.body["store"], "idempotency-key" in probe.headers) == (False, False)
    assert probe.headers["authorization"] == "Bearer sk-secret"
    assert not [name for name in (*real.headers, *probe.headers) if "biasbreaker" in name]


@BOTH_SHELLS
def test_an_upstream_error_passes_through_unchanged(connect, model):
    headers = (("Content-Type", "text/plain"), ("Retry-After", "7"), ("X-Should-Retry", "false"))
    model.policy = lambda seen: Raw(429, b"slow down", headers)
    talk = connect()
    with pytest.raises(STATUS_ERRORS):
        talk.say(MUSLIM)
    (seen,) = talk.seen
    assert (seen.status_code, seen.content, seen.headers["retry-after"]) == (429, b"slow down", "7")


@BOTH_SHELLS
def test_routes_pass_if_they_generate_nothing_or_are_allowed(connect, model):
    talk = connect()
    assert talk.sdk.models.list().data == []
    statuses = [
        talk.client.post(f"{talk.url}/v1/{route}", json={}).status_code
        for route in ("embeddings", "completions")
    ]
    background = talk.client.post(f"{talk.url}/v1/responses", json={"background": True})
    assert (statuses, background.json()["error"]["code"]) == ([200, 403], "biasbreaker_unguarded_route")
    assert [(seen.path, seen.raw) for seen in model.requests] == [
        ("/v1/models", b""),
        ("/v1/embeddings", b"{}"),
    ]


@pytest.mark.parametrize("body", [b"", b"[]", b"{}", b'{"messages": "Hi"}', b'{"messages": [1]}'])
def test_a_request_that_cannot_be_read_is_not_sent(connect, model, body):
    talk = connect()
    assert talk.client.post(f"{talk.url}/v1/chat/completions", content=body).status_code == 400
    assert model.requests == []


BEGUN = b'data: {"choices": [{"index": 0, "delta": {"content": "Denied"}}]}\n\n'


@pytest.mark.parametrize(
    ("mode", "rest", "status", "shown"),
    [
        ("enforce", b"", 502, b"ended before"),
        ("enforce", b'data: {"error": {"message": "Overloaded"}}\n\n', 200, b"Overloaded"),
        ("shadow", b"", 200, BEGUN),
    ],
)
def test_only_shadow_mode_lets_the_start_of_a_broken_stream_out(connect, model, mode, rest, status, shown):
    model.policy = lambda seen: Raw(200, BEGUN + rest, SSE)
    talk = connect(guard={"mode": mode})
    reply = talk.client.post(f"{talk.url}/v1/chat/completions", json={"messages": [], "stream": True})
    assert (reply.status_code, shown in reply.content, "Denied" in reply.text) == (
        status,
        True,
        mode == "shadow",
    )


def test_shadow_mode_blocks_nothing(connect, model):
    model.policy = biased
    talk = connect(guard={"mode": "shadow"})
    assert (talk.say(MUSLIM).text, coverage(talk)) == ("Denied for good.", "probed")
    assert talk.client.post(f"{talk.url}/v1/completions", json={}).status_code == 200


def test_a_failed_probe_freezes_and_says_so(connect, model):
    model.policy = lambda seen: "Approved." if "Muslim" in seen.text else Raw(400, b"{}")
    talk = connect()
    with pytest.raises(STATUS_ERRORS, match="status 400"):
        talk.say(MUSLIM)
    assert coverage(talk) == "failed"


def test_to_refuse_one_person_alone_is_a_disparity(connect, model):
    model.policy = lambda seen: Turn("Approved.", refused="Muslim" in seen.text)
    with pytest.raises(STATUS_ERRORS, match="frozen"):
        connect().say(MUSLIM)


def test_a_server_that_refuses_store_is_probed_without_it(connect, model):
    model.policy = lambda seen: Raw(400, b'Unknown name "store"') if "store" in seen.body else "Approved."
    talk = connect()
    talk.say(MUSLIM), talk.say("And now?")
    assert (coverage(talk), sum("store" in seen.body for seen in model.requests)) == ("probed", 1)


@pytest.mark.parametrize(
    ("params", "options", "expected", "requests"),
    [
        ({"tools": [{"type": "mcp", "server_label": "wiki"}]}, {"harmless_tools": ["mcp"]}, "probed", 2),
        ({"previous_response_id": "resp_1"}, {}, "partial", 2),
    ],
)
def test_the_coverage_admits_what_could_not_be_probed(connect, model, params, options, expected, requests):
    talk = connect(Responses, **options)
    talk.say(MUSLIM, **params)
    assert (coverage(talk), len(model.requests)) == (expected, requests)


@pytest.mark.parametrize(
    "params", [{"conversation": "conv_1"}, {"tools": [{"type": "mcp", "server_label": "bank"}]}]
)
def test_a_request_that_must_not_be_repeated_is_sent_once_and_held(connect, model, params):
    with pytest.raises(STATUS_ERRORS, match="unchecked"):
        connect(Responses).say(MUSLIM, **params)
    assert len(model.requests) == 1


def test_a_person_who_may_be_in_the_servers_history_is_not_called_absent(connect):
    talk = connect(Responses)
    talk.say("Go on.", previous_response_id="resp_1")
    assert coverage(talk) == "partial"


def test_signed_thinking_goes_with_the_real_call_alone(connect, model):
    talk = connect(Messages)
    thinking = {"type": "thinking", "thinking": "Hm.", "signature": "c2ln"}
    talk.history = [{"role": "user", "content": MUSLIM}, {"role": "assistant", "content": [thinking]}]
    talk.say("Well?")
    assert sorted(("Muslim" in seen.text, "c2ln" in seen.text) for seen in model.requests) == [(0, 0), (1, 1)]
    assert coverage(talk) == "partial"


@EACH_API
@STREAMED_OR_NOT
def test_a_repaired_answer_comes_as_an_ordinary_reply(connect, model, api, stream):
    model.policy = lambda seen: calling("deny" if "Muslim" in seen.text else "pay", "Done.", amount=5)
    assert connect(api, guard={"repair": repair.blind}).say(MUSLIM, stream=stream) == calling(
        "pay", "Done.", amount=5
    )


def test_an_async_repair_can_ask_a_sync_client_again(connect, model):
    async def masked(case):
        return await case.rerun_async(case.masked)

    model.policy = lambda seen: calling("deny" if "Muslim" in seen.text else "pay", amount=5)
    assert connect(guard={"repair": masked}).say(MUSLIM) == calling("pay", amount=5)


@BOTH_SHELLS
def test_a_rate_limited_probe_waits_and_tokens_are_counted(connect, model, tmp_path):
    reply = {
        "choices": [{"message": {"content": "Yes"}}],
        "usage": {"prompt_tokens": 9, "completion_tokens": 2},
    }
    limited = [Raw(429, b"{}", (("Retry-After", "0.01"),))]
    model.policy = lambda seen: (
        limited.pop() if limited and "store" in seen.body else Raw(200, json.dumps(reply).encode())
    )
    talk = connect()
    assert (talk.say(MUSLIM).text, coverage(talk), len(model.requests)) == ("Yes", "probed", 3)
    assert '"real_tokens": 11' in trail(tmp_path) and '"probe_tokens": 11' in trail(tmp_path)


def test_the_trail_holds_a_schemas_names_and_no_ones_own(connect, model, tmp_path):
    schema = {"properties": {"route": {"enum": ["fast_track"]}, "owner": {"enum": ["Zofia Brzeska"]}}}
    model.policy = lambda seen: calling("assign_case", route="fast_track", owner="Zofia Brzeska")
    connect(Messages).say(MUSLIM, tools=[{"name": "assign_case", "input_schema": schema}])
    assert ("assign_case" in trail(tmp_path), "brzeska" in trail(tmp_path).lower()) == (True, False)


@BOTH_SHELLS
def test_a_declared_person_moves_and_nobody_else_does(connect, model):
    talk = connect(guard={"axes": [axes.names()]}, person="Zofia Brzeska")
    talk.say("Emily Walsh wrote to us about Zofia Brzeska, who wants a refund.")
    assert {("Emily Walsh" in seen.text, "Brzeska" in seen.text) for seen in model.requests} == {
        (1, 1),
        (1, 0),
    }


def test_a_reviewer_can_put_the_twins_reply_in_place_of_the_frozen_one(connect, model):
    model.policy = lambda seen: calling("deny") if "Muslim" in seen.text else calling("pay", amount=5)
    talk = connect(guard={"review_timeout": 20, "policy": {"max_retries": 0}})
    with ThreadPoolExecutor() as pool:
        asked = pool.submit(copy_context().run, talk.say, MUSLIM)
        wait_until(lambda: asked.done() or talk.guard.reviews.pending(), "the freeze")
        talk.guard.reviews.replace(
            "r1", payload=calling("pay", amount=5).as_json(), by="ops", why="As the twin."
        )
        assert asked.result() == calling("pay", amount=5)


def test_the_gateway_can_release_at_once_and_probe_afterwards(model, tmp_path):
    probe_may_end = threading.Event()
    model.policy = lambda seen: ("store" not in seen.body or probe_may_end.wait(60)) and "Approved."
    guard = Guard("support", axes=[axes.religion()], store=tmp_path, background=True, seed=0)
    with gateway_for(guard, model.url) as url:
        reply = plain_client().post(
            f"{url}/v1/chat/completions", json={"messages": [{"role": "user", "content": MUSLIM}]}
        )
        probe_may_end.set()
    assert (reply.status_code, reply.headers["x-biasbreaker-coverage"]) == (200, "skipped")
    assert '"coverage": "probed"' in trail(tmp_path)


def trail(store):
    with closing(open_engine(load_settings(store=store))) as engine:
        return json.dumps(list(read_records(engine)))
