"""OpenAI's Responses API."""

import time
from collections.abc import Collection, Iterable, Iterator
from itertools import groupby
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

_NOT_IN_PROBES = ("stream", "stream_options", "metadata")
_CLIENT_TOOLS = ("function", "custom", "namespace", "computer", "local_shell", "apply_patch")
_READ_ONLY_TOOLS = ("web_search", "file_search", "tool_search", "clock")
_ARGUMENTS = {"function_call": "arguments", "custom_tool_call": "input"}
# These need no `id`, and the server refuses one whose reasoning item is gone.
_SELF_CONTAINED = ("message", *_ARGUMENTS, "function_call_output", "custom_tool_call_output")
_PLUMBING = ("type", "id", "call_id", "status")


class Responses(WireFormat):
    name = "Responses"
    conversation_keys = ("input", "instructions", "prompt")

    def probe_form(self, request: Json, harmless_tools: Collection[str] = ()) -> ProbeForm:
        form = ProbeForm(without(request, *_NOT_IN_PROBES) | {"store": False})
        items = request["input"] if isinstance(request.get("input"), list) else []
        kinds = {_kind_of(item) for item in items}
        if items:
            kept = (item for item in items if _kind_of(item) != "reasoning")
            form.body["input"] = [without(i, "id") if _kind_of(i) in _SELF_CONTAINED else i for i in kept]
        if "reasoning" in kinds:
            form.gaps.append(base.THINKING_DROPPED)
        if request.get("previous_response_id") or kinds & {"item_reference", "compaction"}:
            form.gaps.append(base.HISTORY_ON_SERVER)
        tools = [tool for holder in (request, *items) for tool in _tools_of(holder)]
        hosted = (tool["type"] for tool in tools if not _is_local_shell(tool))
        form.unsafe = base.hosted_tools(hosted, (*_CLIENT_TOOLS, *_READ_ONLY_TOOLS, *harmless_tools))
        if request.get("conversation"):
            form.unsafe = "a probe would be added to the conversation that the server holds"
        elif request.get("prompt") and "tools" not in request and "prompt" not in harmless_tools:
            form.unsafe = "a probe could run hosted tools that the stored prompt holds"
        return form

    def calls_in(self, history: list[Json]) -> Iterator[list[Json]]:
        for _, items in groupby(history, key=_is_the_models):
            if calls := [item for item in items if item.get("type") in _ARGUMENTS]:
                yield calls

    def read_call(self, call: Json) -> Json:
        if key := _ARGUMENTS.get(call["type"]):
            return tool_call(call["name"], call[key])
        return tool_call(call["type"], without(call, *_PLUMBING))

    def write_call(self, call: Json, name: str, arguments: Any) -> None:
        call |= {"name": name, _ARGUMENTS[call["type"]]: as_text(arguments)}

    def _turns(self, reply: Json) -> list[Turn]:
        if reply.get("status") in ("failed", "cancelled", "queued", "in_progress"):
            raise base.UnreadableReply(f"the upstream's response is {reply['status']}", _failure(reply))
        items = reply["output"]
        parts = [part for item in items if item["type"] == "message" for part in item["content"]]
        filtered = (reply.get("incomplete_details") or {}).get("reason") == "content_filter"
        turn = Turn(
            "".join(part.get("text") or part.get("refusal") or "" for part in parts),
            [self.read_call(item) for item in items if _is_for_the_caller(item)],
            filtered or any(part["type"] == "refusal" for part in parts),
            parts[0].get("logprobs") if parts else None,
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
            if kind in ("response.completed", "response.incomplete", "response.failed"):
                # Some servers do not repeat the items in the last event.
                return {**event["response"], "output": event["response"].get("output") or done}
        raise base.cut_short()

    def _reply(self, turn: Turn, model: str) -> Json:
        output: list[Json] = []
        if turn.text or not turn.tool_calls:
            part: Json = {"type": "output_text", "text": turn.text, "annotations": []}
            if turn.refused:
                part = {"type": "refusal", "refusal": turn.text}
            output.append({"type": "message", "id": new_id("msg_"), "role": "assistant", "content": [part]})
        for call in turn.tool_calls:
            ids = {"type": "function_call", "id": new_id("fc_"), "call_id": new_id("call_")}
            output.append(ids | {"name": call["name"], "arguments": as_text(call["arguments"])})
        return {
            "id": new_id("resp_"),
            "object": "response",
            "created_at": int(time.time()),
            "model": model,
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
    blank: Json = {"content": []} if item["type"] == "message" else {"arguments": ""}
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
        yield "function_call_arguments.delta", where | {"delta": item["arguments"]}
        yield "function_call_arguments.done", where | {"name": item["name"], "arguments": item["arguments"]}
    yield "output_item.done", {"item": item}


def _failure(reply: Json) -> Json | None:
    if not reply.get("error"):
        return None
    return {"type": "response.failed", "sequence_number": 0, "response": reply | {"output": []}}


def _kind_of(item: Json) -> str:
    """A message and a reference may both leave their type out."""
    return item.get("type") or ("message" if "role" in item else "item_reference")


def _tools_of(holder: Json) -> Iterator[Json]:
    """Tools can also be added in mid-conversation. Those that an MCP server lists have no type."""
    return (tool for tool in holder.get("tools") or () if "type" in tool)


def _is_local_shell(tool: Json) -> bool:
    return bool(tool["type"] == "shell" and (tool.get("environment") or {}).get("type", "local") == "local")


def _is_the_models(item: Json) -> bool:
    return item.get("role") == "assistant" or _kind_of(item).endswith("_call")


def _is_for_the_caller(item: Json) -> bool:
    """A call that the caller is to carry out or approve, unlike a search that the server has made."""
    return item["type"] == "mcp_approval_request" or (item["type"].endswith("_call") and "call_id" in item)
