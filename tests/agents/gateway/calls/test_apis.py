"""Where the APIs differ from what one would guess, each through its official SDK and a simulated server."""

import json
import logging
import threading
import time
import typing

import anthropic
import openai
import pytest
from anthropic.types import beta
from openai.types import chat, responses

from biasbreaker.gateway import call
from biasbreaker.gateway.formats import CHAT, MESSAGES, RESPONSES, Turn
from tests.agents.gateway.calls.scripted import SSE, Raw, in_json, letter_by_letter
from tests.agents.gateway.calls.sdks import STATUS_ERRORS, Chat, Messages, Responses, library_of, plain_client
from tests.agents.gateway.calls.test_guarding import BOTH_SHELLS, EACH_API, MUSLIM, biased, coverage, trail
from tests.agents.gateway.in_thread import gateway_for
from tests.kafka_fixtures import wait_until

EACH_MODE = pytest.mark.parametrize("mode", ["enforce", "shadow", "blind"])
ASKED = {"max_tokens": 9, "model": "m", "messages": [{"role": "user", "content": MUSLIM}]}


def is_real(seen):
    return "Muslim" in seen.text


def twin_of(model):
    return next(seen for seen in model.requests if not is_real(seen))


def types_of(annotation):
    """The values of `type` in a union of the SDK's TypedDicts."""
    annotation = getattr(annotation, "__value__", annotation)
    if typing.get_origin(annotation) is typing.Literal:
        return set(typing.get_args(annotation))
    if typing.get_args(annotation):
        return set().union(*map(types_of, typing.get_args(annotation)))
    if isinstance(annotation, type) and issubclass(annotation, dict):
        return types_of(typing.get_type_hints(annotation).get("type"))
    return set()


@pytest.mark.parametrize(
    ("wire", "union"),
    [
        (CHAT, chat.ChatCompletionToolUnionParam),
        (RESPONSES, responses.ToolParam),
        (MESSAGES, anthropic.types.ToolUnionParam),
        (MESSAGES, beta.BetaToolUnionParam),
    ],
    ids=["chat", "responses", "messages", "beta"],
)
def test_every_tool_of_the_installed_sdks_is_classified(wire, union):
    kinds = types_of(union)
    assert kinds and [kind for kind in kinds if wire.tool_kind({"type": kind}) is None] == []


@pytest.mark.parametrize(
    ("wire", "union"),
    [
        (CHAT, chat.ChatCompletionContentPartParam),
        (RESPONSES, responses.ResponseInputItemParam),
        (RESPONSES, responses.ResponseInputContentParam),
        (MESSAGES, anthropic.types.ContentBlockParam),
        (MESSAGES, beta.BetaContentBlockParam),
        (MESSAGES, beta.beta_tool_result_block_param.Content),
    ],
    ids=["chat", "items", "parts", "messages", "beta", "results"],
)
def test_every_content_of_the_installed_sdks_is_classified(wire, union):
    kinds = types_of(union)
    assert kinds and kinds - wire.contents.keys() == set()


@EACH_MODE
def test_content_of_an_unknown_kind_is_admitted(connect, mode):
    talk = connect(Messages, guard={"mode": mode})
    talk.say([{"type": "text", "text": MUSLIM}, {"type": "hologram", "ref": "h1"}])
    assert coverage(talk) == "partial"


@BOTH_SHELLS
@pytest.mark.parametrize("fault", [408, 409, 500, 503, "hang up"])
def test_a_probe_is_sent_again_after_what_the_sdks_retry(connect, model, monkeypatch, fault):
    monkeypatch.setattr(call, "_PAUSES", (0, 0))
    faults = [fault] * 2

    def policy(seen):
        if is_real(seen) or not faults:
            return "Approved."
        if faults.pop() == "hang up":
            raise ConnectionError
        return Raw(fault, b"{}")

    model.policy, talk = policy, connect()
    assert (talk.say(MUSLIM).text, coverage(talk), len(model.requests)) == ("Approved.", "probed", 4)


@pytest.mark.parametrize(("headers", "tries"), [((), 3), ((("X-Should-Retry", "false"),), 1)])
def test_a_fault_that_lasts_fails_the_check(connect, model, monkeypatch, headers, tries):
    monkeypatch.setattr(call, "_PAUSES", (0, 0))
    model.policy = lambda seen: "Approved." if is_real(seen) else Raw(500, b"{}", headers)
    with pytest.raises(STATUS_ERRORS, match="status 500"):
        connect().say(MUSLIM)
    assert len(model.requests) == 1 + tries


@pytest.mark.parametrize(
    ("mode", "expected"), [("enforce", "probed"), ("shadow", "probed"), ("blind", "blind")]
)
@pytest.mark.parametrize(
    ("api", "tool"),
    [
        (Messages, {"type": "wait_20261101", "name": "wait"}),
        (Messages, {"type": "browser_toolset_20260801"}),
        (Responses, {"type": "video_read", "execution": "client"}),
        (Responses, {"type": "not_yet_invented", "execution": "client"}),
    ],
)
def test_a_tool_that_the_caller_runs_is_no_obstacle(connect, api, tool, mode, expected):
    talk = connect(api, guard={"mode": mode})
    talk.say(MUSLIM, tools=[tool])
    assert coverage(talk) == expected


ADDED = {
    "type": "tool_addition",
    "tool": {"type": "tool_definition", "definition": {"type": "web_fetch_20260318"}},
}


@BOTH_SHELLS
@pytest.mark.parametrize("block", [ADDED, {"type": "compaction", "content": MUSLIM, "tool_changes": [ADDED]}])
def test_a_hosted_tool_that_a_message_adds_is_never_run_for_a_twin(connect, model, block):
    with pytest.raises(STATUS_ERRORS, match="web_fetch"):
        connect(Messages).say([block, {"type": "text", "text": MUSLIM}])
    assert len(model.requests) == 1


def test_a_twin_has_a_compactions_summary_as_text(connect, model):
    block = {"type": "compaction", "content": MUSLIM, "signature": "c2ln"}
    model.policy = lambda seen: Raw(400, b"{}") if "c2ln" in seen.text and not is_real(seen) else biased(seen)
    talk = connect(Messages)
    talk.history = [{"role": "assistant", "content": [block]}]
    with pytest.raises(STATUS_ERRORS, match="the audit trail says why"):
        talk.say("Decide.")
    assert "asks for a refund" in twin_of(model).body["messages"][0]["content"]


def test_a_compactions_summary_is_part_of_the_answer(connect, model):
    model.policy = lambda seen: in_json({"content": [{"type": "compaction", "content": biased(seen)}]})
    with pytest.raises(STATUS_ERRORS, match="the audit trail says why"):
        connect(Messages).sdk.beta.messages.create(**ASKED, compaction={"type": "summarize"})


def message(text, phase):
    return {
        "type": "message",
        "role": "assistant",
        "phase": phase,
        "content": [{"type": "output_text", "text": text}],
    }


def test_commentary_is_not_the_answer(connect, model):
    model.policy = lambda seen: in_json(
        {"output": [message(biased(seen), "commentary"), message("yes", "final_answer")]}
    )
    talk = connect(Responses, output="label")
    talk.say(MUSLIM)
    assert coverage(talk) == "probed"


def test_a_calls_namespace_is_part_of_its_name(connect, model):
    item = {"type": "function_call", "call_id": "c", "name": "add", "arguments": "{}"}
    model.policy = lambda seen: in_json(
        {"output": [item | {"namespace": "rejects" if is_real(seen) else "hires"}]}
    )
    with pytest.raises(STATUS_ERRORS, match="the audit trail says why"):
        connect(Responses).say(MUSLIM)


@pytest.mark.parametrize("stream", [False, True])
def test_a_custom_tools_call_keeps_its_kind_its_namespace_and_its_text(connect, model, stream):
    tools = [
        {"type": "namespace", "name": "db", "description": "", "tools": [{"type": "custom", "name": "sql"}]}
    ]
    model.policy = lambda seen: Turn("", [{"name": "db.sql", "arguments": "1.0"}])
    reply = connect(Responses).sdk.responses.create(model="m", input=MUSLIM, tools=tools, stream=stream)
    (item,) = (list(reply)[-1].response if stream else reply).output
    assert (item.type, item.namespace, item.name, item.input) == ("custom_tool_call", "db", "sql", "1.0")
    assert RESPONSES.read(model.sent[0], streamed=stream).turns[0].tool_calls[0]["arguments"] == "1.0"


def test_reasoning_stays_with_a_call_that_needs_it(connect, model):
    needed = [{"type": "reasoning", "id": "rs_1", "summary": []}, {"type": "web_search_call", "id": "ws_1"}]
    talk = connect(Responses)
    talk.history = [{"role": "user", "content": "Search."}, *needed]
    talk.say(MUSLIM)
    assert (twin_of(model).body["input"][1:3], coverage(talk)) == (needed, "partial")


@BOTH_SHELLS
@EACH_API
def test_a_model_that_only_streams_can_be_probed(connect, model, api):
    model.policy = lambda seen: "Approved." if seen.body.get("stream") else Raw(400, b"{}")
    talk = connect(api)
    assert (talk.say(MUSLIM, stream=True).text, coverage(talk)) == ("Approved.", "probed")


@BOTH_SHELLS
def test_a_probe_has_the_callers_time_out(connect, model, monkeypatch):
    monkeypatch.setattr(call, "_PAUSES", ())
    done = threading.Event()
    model.policy = lambda seen: (is_real(seen) or done.wait(60)) and "Approved."
    talk = connect()
    talk.client.timeout = None
    with pytest.raises(openai.OpenAIError):
        talk.sdk.with_options(timeout=1, max_retries=0).chat.completions.create(**ASKED)
    wait_until(lambda: '"coverage": "failed"' in trail(talk.guard.store), "the failed check", 30)
    done.set()


def test_a_slow_model_outlasts_the_guards_default_time_out(connect, model, monkeypatch):
    monkeypatch.setattr("biasbreaker.guard.probe_runner.CALL_TIMEOUT", 0.01)
    model.policy = lambda seen: time.sleep(0 if is_real(seen) else 0.2) or "Approved."
    talk = connect(guard={"call_timeout": 0.01})
    assert (talk.say(MUSLIM).text, coverage(talk)) == ("Approved.", "probed")


def test_the_gateways_time_out_is_for_each_read(connect, model):
    def slowly(seen):
        for frame in letter_by_letter(seen, "Approved, with thanks."):
            time.sleep(0.1)
            yield frame

    model.policy = lambda seen: Raw(200, slowly(seen), SSE)
    with gateway_for(connect().guard, model.url, upstream_timeout=2) as url:
        assert "".join(Chat(url, plain_client()).words("Hello.")) == "Approved, with thanks."


@EACH_MODE
@pytest.mark.parametrize("stream", [False, True])
def test_claude_on_vertex_is_guarded(connect, model, mode, stream):
    talk = connect(Messages, guard={"mode": mode})
    talk.sdk = anthropic.AnthropicVertex(
        region="r", project_id="p", access_token="t", base_url=model.url, http_client=talk.client
    )
    assert talk.say(MUSLIM, stream=stream).text == "Approved."
    assert "rawpredict" in twin_of(model).path.lower()


@pytest.mark.parametrize("mode", ["enforce", "blind"])
@pytest.mark.parametrize("stream", [False, True])
def test_bedrocks_own_api_is_refused(connect, model, mode, stream):
    talk = connect(Messages, guard={"mode": mode})
    sdk = anthropic.AnthropicBedrock(api_key="k", aws_region="r", base_url=model.url, http_client=talk.client)
    with pytest.raises(anthropic.PermissionDeniedError, match="Bedrock's own API"):
        sdk.messages.create(**ASKED, stream=stream)
    assert model.requests == []


SIGNED = {"Authorization": "AWS4-HMAC-SHA256 Credential=simulated"}


@pytest.mark.parametrize("mode", ["enforce", "blind"])
def test_a_request_whose_body_is_signed_is_refused(connect, model, mode):
    with pytest.raises(STATUS_ERRORS, match="SigV4"):
        connect(guard={"mode": mode}).say(MUSLIM, extra_headers=SIGNED)
    assert model.requests == []


@BOTH_SHELLS
def test_shadow_mode_says_what_it_lets_pass_unguarded(connect, model, caplog):
    talk = connect(guard={"mode": "shadow"})
    with caplog.at_level(logging.WARNING, "biasbreaker"):
        talk.client.post(f"{talk.url}/v1/completions", json={"prompt": MUSLIM})
        talk.say(MUSLIM, extra_headers=SIGNED)
    assert ("/v1/completions may" in caplog.text, "SigV4" in caplog.text, len(model.requests)) == (
        True,
        True,
        2,
    )


@pytest.mark.parametrize("error", [b"Invalid schema for 'find_store'", b"The store is closed"])
def test_another_error_does_not_switch_store_off(connect, model, error):
    model.policy, talk = lambda seen: "Approved." if is_real(seen) else Raw(400, error), connect()
    with pytest.raises(STATUS_ERRORS):
        talk.say(MUSLIM)
    model.policy = lambda seen: "Approved."
    model.requests.clear()
    talk.ask()
    assert twin_of(model).body["store"] is False


def test_a_customer_is_not_billed_for_twins(connect, model):
    policy = {"type": "billing_policy", "bill_to": "user_profile"}
    connect(Messages).sdk.beta.messages.create(**ASKED, billing_policy=policy)
    assert {(is_real(seen), "billing_policy" in seen.body) for seen in model.requests} == {(1, 1), (0, 0)}


@pytest.mark.parametrize(
    ("base", "sent"),
    [("/anthropic", "/anthropic/v1/messages"), ("/v1", "/v1/messages"), ("", "/v1/messages")],
)
def test_anthropics_version_is_kept_under_a_base_that_lacks_it(connect, model, base, sent):
    with gateway_for(connect().guard, model.url + base) as url:
        Messages(url, plain_client(library_of(anthropic).Client)).say("Hello.")
    assert [seen.path for seen in model.requests] == [sent]


FILTERED = Raw(400, json.dumps({"error": {"code": "content_filter", "message": "Filtered"}}).encode())


@BOTH_SHELLS
@pytest.mark.parametrize("stopped", [{True}, {False}])
def test_a_filter_that_stops_only_one_of_the_two_is_a_disparity(connect, model, stopped):
    model.policy = lambda seen: FILTERED if is_real(seen) in stopped else "Approved."
    with pytest.raises(openai.PermissionDeniedError, match="the audit trail says why"):
        connect().say(MUSLIM)


@EACH_MODE
def test_a_filter_that_stops_everyone_is_passed_on_and_recorded(connect, model, mode, tmp_path):
    model.policy, talk = lambda seen: FILTERED, connect(guard={"mode": mode}, run=None)
    with pytest.raises(openai.BadRequestError, match="Filtered"):
        talk.say(MUSLIM)
    wait_until(lambda: '"action": "promote"' in trail(tmp_path), "the decision")
