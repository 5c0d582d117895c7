"""Anthropic's Messages API."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import Any

from biasbreaker.gateway.formats import base
from biasbreaker.gateway.formats.base import (
    Content,
    Lane,
    Piece,
    ProbeForm,
    Tool,
    Turn,
    WireFormat,
    as_text,
    blocks_of,
    new_id,
    tool_call,
    without,
)
from biasbreaker.gateway.formats.sse import Json, write_event

# The API has no `store`: it keeps a conversation only where `thread` asks it to.
# With `billing_policy`, the caller's own customer would pay for the probes.
_NOT_IN_PROBES = ("thread", "fallback_credit_token", "diagnostics", "billing_policy")
_THINKING = ("thinking", "redacted_thinking")
_READ = (
    *("text", "image", "document", "search_result", "browser_state", "fallback"),
    *("tool_use", "tool_result", "tool_reference", "tool_addition", "tool_removal", "server_tool_use"),
    *(
        "mcp_tool_use",
        "mcp_tool_result",
        "mcp_tool_listing",
        "web_fetch_tool_result",
        "tool_search_tool_result",
    ),
    *("bash_code_execution_tool_result", "text_editor_code_execution_tool_result"),
)
# Each is a file that the server holds, or may be encrypted.
_OPAQUE = ("container_upload", "web_search_tool_result", "advisor_tool_result", "code_execution_tool_result")
_DELTAS = {"text_delta": "text", "input_json_delta": "partial_json"}
_INPUT_TOKENS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
_ERRORS = {403: "permission_error", 404: "not_found_error", 413: "request_too_large", 429: "rate_limit_error"}
_TOOLS = {
    **dict.fromkeys(("custom", "bash", "text_editor", "computer", "memory", "wait", "browser"), Tool.CALLERS),
    **dict.fromkeys(("tool_search", "advisor"), Tool.INERT),
    "web_search": Tool.READS,
    **dict.fromkeys(("web_fetch", "code_execution", "mcp", "container"), Tool.ACTS),
}
_CONTENTS = {
    **dict.fromkeys(_READ, Content.READ),
    **dict.fromkeys((*_THINKING, "compaction"), Content.SIGNED),
    **dict.fromkeys(_OPAQUE, Content.OPAQUE),
}


class Messages(WireFormat):
    name = "Messages"
    conversation_keys = ("messages", "system")
    answer_key = "content"
    tools = _TOOLS
    contents = _CONTENTS

    def has_history_on_server(self, request: Json) -> bool:
        is_resumed = bool((request.get("resumption") or {}).get("token"))
        return is_resumed or (request.get("thread") or {}).get("type") == "continue"

    def without_thinking(self, request: Json) -> Json:
        history = request["messages"]
        if not any(block["type"] in _THINKING for message in history for block in blocks_of(message)):
            return request
        unsigned = request | {"messages": [m for m in map(_without_thinking, history) if m["content"]]}
        in_tool_loop = any(block["type"] == "tool_result" for block in blocks_of(history[-1]))
        if in_tool_loop and (request.get("thinking") or {}).get("type") == "enabled":
            # With a fixed budget, unlike adaptive thinking, the turn under way must open with a block.
            return without(unsigned, "thinking", "context_management")
        return unsigned

    def pieces(self, event: Json) -> Iterator[Piece]:
        holder = event.get("delta") or event.get("content_block") or {}
        kind = "text_delta" if holder.get("type") == "text" else holder.get("type")
        if kind in _DELTAS:
            key = _DELTAS[kind]
            yield Piece(
                (event["index"],), holder, key, key == "partial_json", partial(_delta, event["index"], kind)
            )

    def ended_lanes(self, event: Json) -> Iterator[Lane]:
        if event.get("type") == "content_block_stop":
            yield (event["index"],)

    def is_last(self, event: Json) -> bool:
        return event.get("type") == "message_stop"

    def error(self, status: int, code: str, message: str, details: Mapping[str, Any]) -> Json:
        kind = _ERRORS.get(status, "api_error" if status >= 500 else "invalid_request_error")
        return {"type": "error", "error": {"type": kind, "message": message, "code": code, **details}}

    def calls_in(self, history: list[Json]) -> Iterator[list[Json]]:
        return filter(None, map(_calls_of, history))

    def read_call(self, call: Json) -> Json:
        return tool_call(call["name"], call["input"])

    def write_call(self, call: Json, name: str, arguments: Any) -> None:
        call |= {"name": name, "input": arguments if isinstance(arguments, dict) else {}}

    def _probe_form(self, request: Json) -> ProbeForm:
        # A signature covers all that comes before it, so any edit would be answered with a 400.
        unsigned = self.without_thinking(request)
        form = ProbeForm(without(unsigned, *_NOT_IN_PROBES))
        if unsigned is not request:
            form.gaps.append(base.THINKING_DROPPED)
        if "compaction" in self._contents_in(request):
            form.body["messages"] = _with_summary_as_text(unsigned["messages"])
            form.gaps.append("probes had a compaction's summary as plain text")
        if self.has_history_on_server(request):
            form.gaps.append(base.HISTORY_ON_SERVER)
            form.unsafe = base.ADDS_TO_HISTORY
        return form

    def _tools_in(self, request: Json) -> Iterator[Json]:
        tools = list(request.get("tools") or ())
        for block in (block for message in request["messages"] for block in blocks_of(message)):
            for change in (block, *(block.get("tool_changes") or ())):
                if change["type"] == "tool_addition" and "definition" in change["tool"]:
                    tools.append(change["tool"]["definition"])
        for tool in tools:
            yield {"type": tool.get("type") or "custom"}
        if request.get("mcp_servers"):
            yield {"type": "mcp"}
        if request.get("container"):
            yield {"type": "container"}

    def _contents_in(self, request: Json) -> Iterator[str]:
        for message in request["messages"]:
            yield from base.types_in(blocks_of(message))

    def _turns(self, reply: Json) -> list[Turn]:
        blocks = reply["content"]
        # A summary is all that later turns will know of the person.
        texts = [block.get("content") for block in blocks if block["type"] == "compaction"]
        texts.append("".join(block["text"] for block in blocks if block["type"] == "text"))
        calls = [self.read_call(call) for call in _calls_of(reply)]
        stop = reply.get("stop_reason")
        is_cut = stop in ("max_tokens", "model_context_window_exceeded", "server_timeout")
        return [Turn("\n\n".join(filter(None, texts)), calls, stop == "refusal", cut=is_cut)]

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
                    if delta.get("type") == "compaction_delta":
                        blocks[event["index"]]["content"] = delta.get("content")
                case "message_delta":
                    # Counts are running totals, and one that is left out stands.
                    counts = {key: count for key, count in (event.get("usage") or {}).items() if count}
                    reply |= event["delta"] | {"usage": reply["usage"] | counts}
                case "message_stop":
                    streamed = [_completed(block, "".join(pieces[at])) for at, block in blocks.items()]
                    return reply | {"content": [*(reply.get("content") or ()), *streamed]}
        raise base.cut_short()

    def _reply(self, turn: Turn, request: Json) -> Json:
        content: list[Json] = [{"type": "text", "text": turn.text}] if turn.text else []
        for call in turn.tool_calls:
            content.append(
                {"type": "tool_use", "id": new_id("toolu_"), "name": call["name"], "input": call["arguments"]}
            )
        return {
            "id": new_id("msg_"),
            "type": "message",
            "role": "assistant",
            "model": request.get("model", ""),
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


def _delta(index: int, kind: str, text: str) -> Json:
    return {"type": "content_block_delta", "index": index, "delta": {"type": kind, _DELTAS[kind]: text}}


def _calls_of(message: Json) -> list[Json]:
    return [block for block in blocks_of(message) if block["type"] == "tool_use"]


def _without_thinking(message: Json) -> Json:
    if blocks := blocks_of(message):
        return message | {"content": [block for block in blocks if block["type"] not in _THINKING]}
    return message


def _with_summary_as_text(history: list[Json]) -> list[Json]:
    """The history as the model reads it: the latest summary in place of all that came before."""
    kept: list[Json] = []
    for message in history:
        blocks = blocks_of(message)
        summaries = [
            at for at, block in enumerate(blocks) if block["type"] == "compaction" and block.get("content")
        ]
        if summaries:
            kept = [{"role": "user", "content": blocks[summaries[-1]]["content"]}]
            blocks = blocks[summaries[-1] :]
        if not blocks:
            kept.append(message)
        elif others := [block for block in blocks if block["type"] != "compaction"]:
            kept.append(message | {"content": others})
    return kept


def _completed(block: Json, streamed: str) -> Json:
    if block["type"] == "text":
        return block | {"text": block.get("text", "") + streamed}
    if streamed:
        return block | {"input": streamed}
    return block
