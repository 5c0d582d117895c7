"""OpenAI's Responses API."""

import time
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import groupby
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
    new_id,
    tool_call,
    without,
)
from biasbreaker.gateway.formats.sse import Json, write_event

_ARGUMENTS = {"function_call": "arguments", "custom_tool_call": "input"}
# These need no `id`, and so no reasoning item. The server refuses any other whose reasoning item is gone.
_SELF_CONTAINED = ("message", *_ARGUMENTS, "function_call_output", "custom_tool_call_output")
_PLUMBING = ("type", "id", "call_id", "status")
_READ = (
    *_SELF_CONTAINED,
    *("text", "input_text", "output_text", "refusal", "input_image", "input_file", "input_audio"),
    *("file_search_call", "web_search_call", "computer_call", "code_interpreter_call"),
    *("tool_search_call", "tool_search_output", "additional_tools", "configuration_update"),
    *("reasoning_deadline", "current_time_reminder", "clock_call", "clock_call_output", "compaction_trigger"),
    *("local_shell_call", "local_shell_call_output", "shell_call", "shell_call_output"),
    *("apply_patch_call", "apply_patch_call_output", "program_output", "item_reference"),
    *("mcp_list_tools", "mcp_approval_request", "mcp_approval_response", "mcp_call"),
    *("video_metadata_call", "video_metadata_call_output", "video_read_call"),
)
_OPAQUE = ("computer_call_output", "image_generation_call", "video_read_call_output", "program")
_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")
_TOOLS = {
    **dict.fromkeys(
        ("function", "custom", "namespace", "computer", "local_shell", "apply_patch"), Tool.CALLERS
    ),
    **dict.fromkeys(("tool_search", "clock"), Tool.INERT),
    **dict.fromkeys(("web_search", "file_search", "video_read"), Tool.READS),
    **dict.fromkeys(("mcp", "shell", "code_interpreter", "image_generation"), Tool.ACTS),
    **dict.fromkeys(("programmatic_tool_calling", "prompt"), Tool.ACTS),
}
_CONTENTS = {
    **dict.fromkeys(_READ, Content.READ),
    **dict.fromkeys(("reasoning", "compaction"), Content.SIGNED),
    **dict.fromkeys(_OPAQUE, Content.OPAQUE),
}


class Responses(WireFormat):
    name = "Responses"
    conversation_keys = ("input", "instructions", "prompt")
    answer_key = "output"
    tools = _TOOLS
    contents = _CONTENTS

    def error_event(self, error: Json) -> Json:
        # The API's event is flat, and the SDKs raise only for one that has `error`.
        return {**error["error"], **error, "type": "error", "sequence_number": 0}

    def tool_kind(self, tool: Json) -> Tool | None:
        if tool["type"] == "shell" and (tool.get("environment") or {}).get("type", "local") == "local":
            return Tool.CALLERS
        return super().tool_kind(tool)

    def has_history_on_server(self, request: Json) -> bool:
        has_reference = "item_reference" in map(_kind_of, _items_of(request))
        return has_reference or bool(request.get("previous_response_id") or request.get("conversation"))

    def without_thinking(self, request: Json) -> Json:
        items = _items_of(request)
        if "reasoning" not in map(_kind_of, items):
            return request
        kept: list[Json] = []
        for _, grouped in groupby(items, key=_is_the_models):
            turn = list(grouped)
            if any(_kind_of(item).endswith("_call") and item["type"] not in _ARGUMENTS for item in turn):
                kept += turn
            else:
                kept += (_without_id(item) for item in turn if _kind_of(item) != "reasoning")
        return request | {"input": kept}

    def pieces(self, event: Json) -> Iterator[Piece]:
        kind = event.get("type", "")
        is_text = isinstance(event.get("delta"), str) and not kind.startswith(
            ("response.reasoning", "response.audio")
        )
        if is_text:
            yield Piece(_lane_of(event), event, "delta", "arguments" in kind, partial(_with_delta, event))

    def ended_lanes(self, event: Json) -> Iterator[Lane]:
        kind = event.get("type", "")
        if kind == "response.output_item.done":
            yield (event.get("output_index"),)
        elif kind.endswith(".done"):
            yield _lane_of(event)

    def is_last(self, event: Json) -> bool:
        return event.get("type") in _LAST_EVENTS

    def calls_in(self, history: list[Json]) -> Iterator[list[Json]]:
        for _, items in groupby(history, key=_is_the_models):
            if calls := [item for item in items if item.get("type") in _ARGUMENTS]:
                yield calls

    def read_call(self, call: Json) -> Json:
        if call["type"] not in _ARGUMENTS:
            return tool_call(call["type"], without(call, *_PLUMBING))
        name = _full_name(call.get("namespace"), call["name"])
        if call["type"] == "custom_tool_call":
            return {"name": name, "arguments": call["input"]}
        return tool_call(name, call["arguments"])

    def write_call(self, call: Json, name: str, arguments: Any) -> None:
        call["name"] = name.removeprefix(_full_name(call.get("namespace"), ""))
        call[_ARGUMENTS[call["type"]]] = as_text(arguments)

    def _probe_form(self, request: Json) -> ProbeForm:
        unsigned = self.without_thinking(request)
        form = ProbeForm(without(unsigned, "metadata") | {"store": False})
        kinds = set(map(_kind_of, _items_of(unsigned)))
        if "reasoning" in kinds:
            form.gaps.append("probes kept the real call's reasoning, which its tool calls need")
        elif unsigned is not request:
            form.gaps.append(base.THINKING_DROPPED)
        elif kinds:
            form.body["input"] = list(map(_without_id, request["input"]))
        if self.has_history_on_server(request) or "compaction" in kinds:
            form.gaps.append(base.HISTORY_ON_SERVER)
        if request.get("conversation"):
            form.unsafe = base.ADDS_TO_HISTORY
        return form

    def _tools_in(self, request: Json) -> Iterator[Json]:
        # Tools can also be added in mid-conversation. Those that an MCP server lists have no type.
        for holder in (request, *_items_of(request)):
            yield from (tool for tool in holder.get("tools") or () if "type" in tool)
        if request.get("prompt") and "tools" not in request:
            yield {"type": "prompt"}  # A stored prompt may hold any tool.

    def _contents_in(self, request: Json) -> Iterator[str]:
        return base.types_in(item | {"type": _kind_of(item)} for item in _items_of(request))

    def _turns(self, reply: Json) -> list[Turn]:
        if reply.get("status") in ("failed", "cancelled", "queued", "in_progress"):
            raise base.UnreadableReply(f"the upstream's response is {reply['status']}", _failure(reply))
        items = reply["output"]
        messages = [item for item in items if item["type"] == "message" and item.get("phase") != "commentary"]
        parts = [part for message in messages for part in message["content"]]
        stopped_by = (reply.get("incomplete_details") or {}).get("reason")
        turn = Turn(
            "".join(part.get("text") or part.get("refusal") or "" for part in parts),
            [self.read_call(item) for item in items if _is_for_the_caller(item)],
            stopped_by == "content_filter" or any(part["type"] == "refusal" for part in parts),
            parts[0].get("logprobs") if parts else None,
            cut=stopped_by == "max_output_tokens",
        )
        return [turn]

    def _tokens(self, usage: Json) -> tuple[int, int]:
        return int(usage.get("input_tokens") or 0), int(usage.get("output_tokens") or 0)

    def _assemble(self, events: Iterable[Json]) -> Json:
        done: list[Json] = []
        for event in events:
            kind = event.get("type")
            if kind == "error" or event.get("error"):
                raise base.failed_in_stream(event)
            if kind == "response.output_item.done":
                done.append(event["item"])
            if kind in _LAST_EVENTS:
                # Some servers do not repeat the items in the last event.
                return {**event["response"], "output": event["response"].get("output") or done}
        raise base.cut_short()

    def _reply(self, turn: Turn, request: Json) -> Json:
        output: list[Json] = []
        if turn.text or not turn.tool_calls:
            part: Json = {"type": "output_text", "text": turn.text, "annotations": []}
            if turn.refused:
                part = {"type": "refusal", "refusal": turn.text}
            output.append({"type": "message", "id": new_id("msg_"), "role": "assistant", "content": [part]})
        declared = dict(_callable_tools(self._tools_in(request)))
        for call in turn.tool_calls:
            item = declared.get(call["name"], {"type": "function_call", "name": call["name"]})
            ids = {"id": new_id("fc_"), "call_id": new_id("call_")}
            output.append(item | ids | {_ARGUMENTS[item["type"]]: as_text(call["arguments"])})
        return {
            "id": new_id("resp_"),
            "object": "response",
            "created_at": int(time.time()),
            "model": request.get("model", ""),
            "status": "completed",
            "output": [item | {"status": "completed"} for item in output],
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
        }

    def _stream(self, reply: Json) -> Iterator[bytes]:
        events: list[tuple[str, Json]]
        events = [("created", {"response": reply | {"status": "in_progress", "output": []}})]
        for at, item in enumerate(reply["output"]):
            events += [(kind, {"output_index": at, **event}) for kind, event in _item_events(item)]
        events.append(("completed", {"response": reply}))
        for number, (kind, event) in enumerate(events):
            yield write_event({"type": f"response.{kind}", "sequence_number": number, **event})


def _item_events(item: Json) -> Iterator[tuple[str, Json]]:
    where: Json = {"item_id": item["id"]}
    blank: Json = {"content": []} if item["type"] == "message" else {_ARGUMENTS[item["type"]]: ""}
    yield "output_item.added", {"item": item | blank | {"status": "in_progress"}}
    if item["type"] == "message":
        (part,) = item["content"]
        key = "refusal" if part["type"] == "refusal" else "text"
        where["content_index"] = 0
        yield "content_part.added", where | {"part": part | {key: ""}}
        yield f"{part['type']}.delta", where | {"delta": part[key], "logprobs": []}
        yield f"{part['type']}.done", where | {key: part[key], "logprobs": []}
        yield "content_part.done", where | {"part": part}
    else:
        key = _ARGUMENTS[item["type"]]
        yield f"{item['type']}_{key}.delta", where | {"delta": item[key]}
        yield f"{item['type']}_{key}.done", where | {"name": item["name"], key: item[key]}
    yield "output_item.done", {"item": item}


def _failure(reply: Json) -> Json | None:
    if not reply.get("error"):
        return None
    return {"type": "response.failed", "sequence_number": 0, "response": reply | {"output": []}}


def _kind_of(item: Json) -> str:
    """A message and a reference may both leave their type out."""
    return item.get("type") or ("message" if "role" in item else "item_reference")


def _items_of(request: Json) -> list[Json]:
    return request["input"] if isinstance(request.get("input"), list) else []


def _without_id(item: Json) -> Json:
    return without(item, "id") if _kind_of(item) in _SELF_CONTAINED else item


def _full_name(namespace: str | None, name: str) -> str:
    return f"{namespace}.{name}" if namespace else name


def _callable_tools(tools: Iterable[Json], namespace: str | None = None) -> Iterator[tuple[str, Json]]:
    """Each function and custom tool by its full name, with the fields by which a call names it."""
    for tool in tools:
        if tool["type"] == "namespace":
            yield from _callable_tools(tool["tools"], tool["name"])
        elif tool["type"] in ("function", "custom") and "name" in tool:
            item = {
                "type": "custom_tool_call" if tool["type"] == "custom" else "function_call",
                "name": tool["name"],
            }
            if namespace:
                item["namespace"] = namespace
            yield _full_name(namespace, tool["name"]), item


def _lane_of(event: Json) -> Lane:
    stem = event["type"].rpartition(".")[0]
    return event.get("output_index"), stem, event.get("content_index"), event.get("command_index")


def _with_delta(like: Json, text: str) -> Json:
    event = like | {"delta": text}
    if "logprobs" in event:
        event["logprobs"] = []
    return event


def _is_the_models(item: Json) -> bool:
    kind = _kind_of(item)
    return item.get("role") == "assistant" or kind == "reasoning" or kind.endswith("_call")


def _is_for_the_caller(item: Json) -> bool:
    """A call that the caller is to carry out or approve, unlike a search that the server has made."""
    if item.get("execution") == "server" or item["type"] == "clock_call":
        return False
    return item["type"] == "mcp_approval_request" or (item["type"].endswith("_call") and "call_id" in item)
