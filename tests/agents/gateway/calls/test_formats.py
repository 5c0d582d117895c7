"""Replies and streams as the APIs' specs give them, and what is written, as the official SDKs read it."""

import copy
import json

import pytest
from anthropic.types import Message, RawMessageStreamEvent
from openai.types.chat import ChatCompletion, ChatCompletionChunk
from openai.types.responses import Response, ResponseStreamEvent
from pydantic import TypeAdapter

from biasbreaker.gateway.formats import CHAT, MESSAGES, RESPONSES, Reply, Turn, UnreadableReply
from biasbreaker.gateway.formats.sse import DONE, Frames, read_events

WIRES = pytest.mark.parametrize("wire", [CHAT, RESPONSES, MESSAGES], ids=lambda wire: wire.name)
PAY = {"name": "pay", "arguments": {"amount": 5}}
PAID = Reply([Turn("Paying.", [PAY])], 12, 7)


def stream(*events, end="\n"):
    return "".join(f": ping{end}data: {json.dumps(event)}{end}{end}" for event in events).encode()


def chunk(finish_reason=None, index=0, **delta):
    return {"choices": [{"index": index, "delta": delta, "finish_reason": finish_reason}]}


def block(index, kind, **fields):
    return {"type": f"content_block_{kind}", "index": index, **fields}


OUTPUT = [
    {"type": "reasoning", "id": "rs_1", "summary": []},
    {"type": "web_search_call", "id": "ws_1", "status": "completed"},
    {"type": "message", "id": "msg_1", "content": [{"type": "output_text", "text": "Paying."}]},
    {"type": "function_call", "id": "fc_1", "call_id": "c", "name": "pay", "arguments": '{"amount": 5}'},
]
STREAMS = {
    CHAT: [
        {"choices": [], "prompt_filter_results": []},
        chunk(role="assistant", content="Pay"),
        chunk(content="ing."),
        chunk(tool_calls=[{"index": 0, "id": "c", "function": {"name": "pay", "arguments": ""}}]),
        chunk(tool_calls=[{"index": 0, "function": {"arguments": '{"amo'}}]),
        chunk(tool_calls=[{"index": 0, "function": {"arguments": 'unt": 5}'}}]),
        chunk("tool_calls") | {"usage": {"prompt_tokens": 12, "completion_tokens": 7}},
    ],
    RESPONSES: [
        {"type": "response.output_text.delta", "delta": "Paying."},
        {
            "type": "response.completed",
            "response": {"output": OUTPUT, "usage": {"input_tokens": 12, "output_tokens": 7}},
        },
    ],
    MESSAGES: [
        {"type": "message_start", "message": {"usage": {"input_tokens": 2, "cache_read_input_tokens": 10}}},
        block(0, "start", content_block={"type": "thinking", "thinking": ""}),
        block(0, "delta", delta={"type": "thinking_delta", "thinking": "Hm."}),
        block(1, "start", content_block={"type": "text", "text": ""}),
        block(1, "delta", delta={"type": "text_delta", "text": "Paying."}),
        block(2, "start", content_block={"type": "tool_use", "id": "c", "name": "pay", "input": {}}),
        block(2, "delta", delta={"type": "input_json_delta", "partial_json": '{"amo'}),
        block(2, "delta", delta={"type": "input_json_delta", "partial_json": 'unt": 5}'}),
        {"type": "message_delta", "delta": {}, "usage": {"input_tokens": None, "output_tokens": 7}},
        {"type": "message_stop"},
    ],
}


@WIRES
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_stream_is_assembled_from_its_pieces(wire, end):
    assert wire.read(stream(*STREAMS[wire], end=end), streamed=True) == PAID


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("size", [1, 2, 7, 1_000])
def test_frames_do_not_depend_on_where_the_network_cut(end, size):
    whole, frames = stream(*STREAMS[CHAT], end=end) + b'data: {"last": 1}', Frames()
    cut = [frame for at in range(0, len(whole) + size, size) for frame in frames.feed(whole[at : at + size])]
    assert b"".join(cut) == whole
    assert [list(read_events(frame)) for frame in cut] == [[event] for event in (*STREAMS[CHAT], {"last": 1})]


@pytest.mark.parametrize("index", [{}, {"index": None}])
def test_calls_that_have_no_number_begin_with_their_name(index):
    begun = index | {"id": "c", "function": {"name": "pay", "arguments": '{"amo'}}
    rest = index | {"id": None, "function": {"name": None, "arguments": 'unt": 5}'}}
    events = [chunk(tool_calls=[call]) for call in (begun, rest, begun, rest)]
    assert CHAT.read(stream(*events, chunk("stop")), streamed=True).turns == [Turn("", [PAY, PAY])]


@pytest.mark.parametrize(
    ("wire", "reply"),
    [
        (CHAT, {"choices": [{"message": {"content": ""}, "finish_reason": "length"}]}),
        (RESPONSES, {"output": [], "incomplete_details": {"reason": "max_output_tokens"}}),
        (MESSAGES, {"content": [], "stop_reason": "max_tokens"}),
    ],
)
def test_a_reply_that_met_its_limit_is_marked(wire, reply):
    (turn,) = wire.read(json.dumps(reply).encode(), streamed=False).turns
    assert Turn.from_json(turn.as_json()).cut


@WIRES
def test_no_part_of_a_stream_is_taken_for_a_reply(wire):
    for length in range(len(STREAMS[wire])):
        with pytest.raises(UnreadableReply, match="ended before"):
            wire.read(stream(*STREAMS[wire][:length]), streamed=True)


@WIRES
def test_an_error_in_mid_stream_is_kept_without_the_text_before_it(wire):
    error = {"type": "error", "error": {"message": "Overloaded"}}
    with pytest.raises(UnreadableReply) as raised:
        wire.read(stream(*STREAMS[wire][:-1], error), streamed=True)
    assert raised.value.error_event == error


@WIRES
@pytest.mark.parametrize(
    "body", [b"", b"<html>", b"[]", b"{}", b'{"choices": [{}], "output": 1, "content": 1}']
)
def test_what_is_not_a_reply_is_not_read_as_an_empty_one(wire, body):
    with pytest.raises(UnreadableReply, match=wire.name):
        wire.read(body, streamed=False)


@WIRES
@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize(
    "turn", [Turn("Sí\u2028"), Turn("", [PAY, PAY]), Turn("Paying.", [PAY]), Turn("No.", refused=True)]
)
def test_a_written_reply_fits_the_sdks_types_and_reads_back(wire, streamed, turn):
    whole, event = {
        CHAT: (ChatCompletion, ChatCompletionChunk),
        RESPONSES: (Response, ResponseStreamEvent),
        MESSAGES: (Message, RawMessageStreamEvent),
    }[wire]
    body = wire.write(turn, {"model": "m"}, streamed=streamed)
    for part in read_events(body.removesuffix(DONE)) if streamed else [json.loads(body)]:
        adapter_for(event if streamed else whole).validate_python(part)
    assert wire.read(body, streamed=streamed).turns == [turn]


def adapter_for(kind, made={}):  # noqa: B006
    return made.get(id(kind)) or made.setdefault(id(kind), TypeAdapter(kind))


def test_a_chat_stream_may_end_with_done_and_no_finish_reason():
    assert CHAT.read(stream(chunk(content="Yes")) + DONE, streamed=True).turns == [Turn("Yes")]


def test_interleaved_choices_and_unnumbered_calls_are_kept_apart():
    whole = {"id": "", "function": {"name": "pay", "arguments": '{"amount": 5}'}}
    events = [chunk(index=1, content="No"), chunk(tool_calls=[whole, whole]), chunk("stop", 1), chunk("stop")]
    assert CHAT.read(stream(*events), streamed=True).turns == [Turn("", [PAY, PAY]), Turn("No")]


@pytest.mark.parametrize(
    ("choice", "turn"),
    [
        ({"finish_reason": "content_filter"}, Turn(refused=True)),
        ({"message": {"function_call": {"name": "pay", "arguments": '{"amount":5}'}}}, Turn("", [PAY])),
        ({"message": {"content": [{"type": "thinking"}, {"type": "text", "text": "Yes"}]}}, Turn("Yes")),
        ({"message": {"audio": {"data": "AAAA", "transcript": "Yes"}}}, Turn("Yes")),
        (
            {"message": {"tool_calls": [{"type": "custom", "custom": {"name": "sql", "input": "DROP"}}]}},
            Turn("", [{"name": "sql", "arguments": "DROP"}]),
        ),
    ],
)
def test_each_form_of_a_chat_choice_is_read(choice, turn):
    assert CHAT.read(json.dumps({"choices": [choice]}).encode(), streamed=False).turns == [turn]


def test_an_action_that_the_caller_is_to_take_counts_as_a_tool_call():
    item = {"type": "shell_call", "id": "s", "call_id": "c", "action": {"commands": ["pay"]}}
    (turn,) = RESPONSES.read(json.dumps({"output": [item]}).encode(), streamed=False).turns
    assert turn.tool_calls == [{"name": "shell_call", "arguments": {"action": {"commands": ["pay"]}}}]


USER = {"role": "user", "content": "Refund?"}


def form_of(wire, *harmless, **request):
    request.setdefault(wire.conversation_keys[0], [USER])
    before = copy.deepcopy(request)
    form = wire.probe_form(request, harmless)
    assert request == before
    return form


def test_a_probe_is_not_stored_or_seeded_and_streams_if_the_caller_does():
    kept = {"stream": True, "stream_options": {}, "top_p": 0.5}
    asked = kept | {"store": True, "metadata": {"a": "b"}}
    assert form_of(CHAT, seed=1, **asked).body == kept | {"messages": [USER], "store": False}
    assert form_of(RESPONSES, **asked).body == kept | {"input": [USER], "store": False}
    assert form_of(MESSAGES, stream=True, thread={"type": "create"}).body == {
        "messages": [USER],
        "stream": True,
    }


@pytest.mark.parametrize(
    ("wire", "request_", "cause"),
    [
        (RESPONSES, {"conversation": "conv_1"}, "conversation"),
        (RESPONSES, {"prompt": {"id": "pmpt_1"}}, ": prompt"),
        (RESPONSES, {"tools": [{"type": "function"}, {"type": "mcp"}]}, ": mcp"),
        (RESPONSES, {"tools": [{"type": "shell", "environment": {"type": "container_auto"}}]}, "shell"),
        (RESPONSES, {"input": [{"type": "additional_tools", "tools": [{"type": "mcp"}]}]}, "mcp"),
        (RESPONSES, {"tools": [{"type": "not_yet_invented"}]}, "not_yet_invented"),
        (CHAT, {"tools": [{"type": "mcp"}]}, "mcp"),
        (MESSAGES, {"mcp_servers": [{"name": "bank"}]}, "mcp"),
        (MESSAGES, {"tools": [{"type": "code_execution_20250825"}]}, "code_execution"),
        (MESSAGES, {"thread": {"type": "continue"}}, "conversation"),
    ],
)
def test_a_request_that_changes_something_on_the_server_is_not_to_be_probed(wire, request_, cause):
    assert cause in form_of(wire, **request_).unsafe


def test_tools_that_only_read_or_that_the_caller_runs_are_safe():
    tools = [{"type": "web_search_preview"}, {"type": "shell"}, {"type": "function"}, {"type": "mcp"}]
    assert form_of(RESPONSES, "mcp", tools=tools).unsafe is None
    assert form_of(MESSAGES, tools=[{"name": "pay"}, {"type": "bash_20250124"}]).unsafe is None


@pytest.mark.parametrize("request_", [{"previous_response_id": "resp_1"}, {"input": [{"id": "msg_1"}]}])
def test_history_on_the_server_is_kept_and_admitted(request_):
    form = form_of(RESPONSES, **request_)
    assert request_.items() <= form.body.items()
    assert (form.unsafe, ["held by the server" in gap for gap in form.gaps]) == (None, [True])


def test_reasoning_is_dropped_with_the_ids_that_lead_back_to_it():
    form = form_of(RESPONSES, input=[USER, OUTPUT[0], OUTPUT[3]])
    assert form.body["input"] == [USER, {key: v for key, v in OUTPUT[3].items() if key != "id"}]
    assert "signed thinking" in form.gaps[0]


@pytest.mark.parametrize(("mode", "kept"), [("adaptive", True), ("enabled", False)])
def test_signed_thinking_is_dropped_and_admitted(mode, kept):
    use = {"type": "tool_use", "id": "c", "name": "pay", "input": {}}
    thought = {"role": "assistant", "content": [{"type": "thinking", "signature": "He+"}, use]}
    result = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c"}]}
    form = form_of(MESSAGES, messages=[USER, thought, result], thinking={"type": mode})
    assert form.body["messages"] == [USER, {"role": "assistant", "content": [use]}, result]
    assert ("thinking" in form.body, "signed thinking" in form.gaps[0]) == (kept, True)
