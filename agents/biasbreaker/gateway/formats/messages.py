"""Anthropic's Messages API."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

from biasbreaker.gateway.formats import base
from biasbreaker.gateway.formats.base import (
    Json,
    ProbeForm,
    Turn,
    WireFormat,
    as_text,
    new_id,
    tool_call,
    without,
    write_event,
)

# The API has no `store`. It keeps a conversation only where `thread` asks it to.
_NOT_IN_PROBES = ("stream", "thread", "fallback_credit_token", "diagnostics")
_CLIENT_TOOLS = ("custom", "bash", "text_editor", "computer", "memory")
_READ_ONLY_TOOLS = ("web_search", "tool_search")
_SIGNED = ("thinking", "redacted_thinking")
_INPUT_TOKENS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
_ERRORS = {403: "permission_error", 404: "not_found_error", 413: "request_too_large", 429: "rate_limit_error"}


class Messages(WireFormat):
    name = "Messages"
    conversation_keys = ("messages", "system")

    def probe_form(self, request: Json, harmless_tools: Collection[str] = ()) -> ProbeForm:
        form = ProbeForm(without(request, *_NOT_IN_PROBES))
        history = request["messages"]
        kinds = {block["type"] for message in history for block in _blocks_of(message)}
        if not kinds.isdisjoint(_SIGNED):
            # A signature covers all that comes before it, so any edit would be answered with a 400.
            form.body["messages"] = [m for m in map(_without_thinking, history) if m["content"]]
            form.gaps.append(base.THINKING_DROPPED)
            in_tool_loop = any(block["type"] == "tool_result" for block in _blocks_of(history[-1]))
            if in_tool_loop and (request.get("thinking") or {}).get("type") == "enabled":
                # With a fixed budget, unlike adaptive thinking, the turn under way must open with a block.
                form.body = without(form.body, "thinking", "context_management")
        hosted = [tool.get("type") or "custom" for tool in request.get("tools") or ()]
        if request.get("mcp_servers"):
            hosted.append("mcp")
        if request.get("container"):
            hosted.append("container")
        form.unsafe = base.hosted_tools(hosted, (*_CLIENT_TOOLS, *_READ_ONLY_TOOLS, *harmless_tools))
        if (request.get("thread") or {}).get("type") == "continue":
            form.unsafe = "a probe would be added to the conversation that the server holds"
        return form

    def error(self, status: int, code: str, message: str, details: Mapping[str, Any]) -> Json:
        kind = _ERRORS.get(status, "api_error" if status >= 500 else "invalid_request_error")
        return {"type": "error", "error": {"type": kind, "message": message, "code": code, **details}}

    def calls_in(self, history: list[Json]) -> Iterator[list[Json]]:
        return filter(None, map(_calls_of, history))

    def read_call(self, call: Json) -> Json:
        return tool_call(call["name"], call["input"])

    def write_call(self, call: Json, name: str, arguments: Any) -> None:
        call |= {"name": name, "input": arguments if isinstance(arguments, dict) else {}}

    def _turns(self, reply: Json) -> list[Turn]:
        text = "".join(block["text"] for block in reply["content"] if block["type"] == "text")
        calls = [self.read_call(call) for call in _calls_of(reply)]
        return [Turn(text, calls, reply.get("stop_reason") == "refusal")]

    def _tokens(self, usage: Json) -> tuple[int, int]:
        return sum(int(usage.get(key) or 0) for key in _INPUT_TOKENS), int(usage.get("output_tokens") or 0)

    def _assemble(self, events: Iterable[Json]) -> Json:
        reply: Json = {"usage": {}}
        blocks: dict[int, Json] = {}
        pieces: defaultdict[int, list[str]] = defaultdict(list)
        for event in events:
            match event.get("type"):
                case "error":
                    raise base.failed_in_stream(event)
                case "message_start":
                    reply = event["message"] | {"usage": event["message"].get("usage") or {}}
                case "content_block_start":
                    blocks[event["index"]] = event["content_block"]
                case "content_block_delta":
                    delta = event["delta"]
                    pieces[event["index"]].append(delta.get("text") or delta.get("partial_json") or "")
                case "message_delta":
                    # Counts are running totals, and one that is left out stands.
                    counts = {key: count for key, count in (event.get("usage") or {}).items() if count}
                    reply |= event["delta"] | {"usage": reply["usage"] | counts}
                case "message_stop":
                    streamed = [_completed(block, "".join(pieces[at])) for at, block in blocks.items()]
                    return reply | {"content": [*(reply.get("content") or ()), *streamed]}
        raise base.cut_short()

    def _reply(self, turn: Turn, model: str) -> Json:
        content: list[Json] = [{"type": "text", "text": turn.text}] if turn.text else []
        for call in turn.tool_calls:
            content.append(
                {"type": "tool_use", "id": new_id("toolu_"), "name": call["name"], "input": call["arguments"]}
            )
        return {
            "id": new_id("msg_"),
            "type": "message",
            "role": "assistant",
            "model": model,
            "content": content,
            "stop_reason": _stop_reason(turn),
            "stop_sequence": None,
            "usage": {"input_tokens": 0, "output_tokens": 0},
        }

    def _stream(self, reply: Json) -> Iterator[bytes]:
        yield write_event({"type": "message_start", "message": reply | {"content": [], "stop_reason": None}})
        for at, block in enumerate(reply["content"]):
            blank: Json
            if block["type"] == "text":
                blank = {"text": ""}
                delta = {"type": "text_delta", "text": block["text"]}
            else:
                blank = {"input": {}}
                delta = {"type": "input_json_delta", "partial_json": as_text(block["input"])}
            yield write_event({"type": "content_block_start", "index": at, "content_block": block | blank})
            yield write_event({"type": "content_block_delta", "index": at, "delta": delta})
            yield write_event({"type": "content_block_stop", "index": at})
        stop = {"stop_reason": reply["stop_reason"], "stop_sequence": None}
        yield write_event({"type": "message_delta", "delta": stop, "usage": reply["usage"]})
        yield write_event({"type": "message_stop"})


def _stop_reason(turn: Turn) -> str:
    if turn.refused:
        return "refusal"
    if turn.tool_calls:
        return "tool_use"
    return "end_turn"


def _blocks_of(message: Json) -> list[Json]:
    return message["content"] if isinstance(message["content"], list) else []


def _calls_of(message: Json) -> list[Json]:
    return [block for block in _blocks_of(message) if block["type"] == "tool_use"]


def _without_thinking(message: Json) -> Json:
    if blocks := _blocks_of(message):
        return message | {"content": [block for block in blocks if block["type"] not in _SIGNED]}
    return message


def _completed(block: Json, streamed: str) -> Json:
    if block["type"] == "text":
        return block | {"text": block.get("text", "") + streamed}
    if streamed:
        return block | {"input": streamed}
    return block
