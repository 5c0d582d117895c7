"""OpenAI's Chat Completions, which most other servers speak too."""

import time
from collections.abc import Iterable, Iterator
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
    new_id,
    tool_call,
    without,
)
from biasbreaker.gateway.formats.sse import DONE, DONE_EVENT, Json, write_event

# A seed makes draws into copies, a prediction holds the real person, and `metadata` needs `store`.
_NOT_IN_PROBES = ("seed", "prediction", "metadata")
# Where LiteLLM and OpenRouter carry other providers' signed thinking.
_SIGNED = ("thinking_blocks", "reasoning_details")
_TEXTS = ("content", "refusal", "reasoning_content", "reasoning")
_TOOLS = dict.fromkeys(("function", "custom"), Tool.CALLERS) | {"web_search": Tool.READS}
_CONTENTS = {
    **dict.fromkeys(("text", "refusal", "image_url", "input_audio", "file"), Content.READ),
    **dict.fromkeys(("thinking", "redacted_thinking"), Content.SIGNED),
    **dict.fromkeys(("reasoning.text", "reasoning.summary", "reasoning.encrypted"), Content.SIGNED),
}


class ChatCompletions(WireFormat):
    name = "Chat Completions"
    conversation_keys = ("messages",)
    answer_key = "choices"
    tools = _TOOLS
    contents = _CONTENTS

    def has_history_on_server(self, request: Json) -> bool:
        return any(message.get("audio") for message in request["messages"])

    def without_thinking(self, request: Json) -> Json:
        history = request["messages"]
        if not any(message.get(key) for message in history for key in _SIGNED):
            return request
        return request | {"messages": [without(message, *_SIGNED) for message in history]}

    def pieces(self, event: Json) -> Iterator[Piece]:
        for choice in event.get("choices") or ():
            at = choice.get("index") or 0
            delta = choice.get("delta") or {}
            for key in _TEXTS:
                if isinstance(delta.get(key), str):
                    yield Piece((at, "text", key), delta, key, False, partial(_text_chunk, event, at, key))
            for part in base.blocks_of(delta):
                if part.get("type") == "text":
                    with_text = partial(_text_chunk, event, at, "content")
                    yield Piece((at, "text", "content"), part, "text", False, with_text)
            for call in _calls_of(delta):
                holder, key = _arguments_of(call)
                if isinstance(holder.get(key), str):
                    with_text = partial(_call_chunk, event, at, call)
                    yield Piece((at, "call", call.get("index")), holder, key, key == "arguments", with_text)

    def ended_lanes(self, event: Json) -> Iterator[Lane]:
        for choice in event.get("choices") or ():
            at = choice.get("index") or 0
            if choice.get("finish_reason"):
                yield (at,)
            elif _calls_of(choice.get("delta") or {}):
                yield (at, "text")  # The SDKs take a tool call for the end of the text.

    def is_last(self, event: Json) -> bool:
        return event is DONE_EVENT

    def calls_in(self, history: list[Json]) -> Iterator[list[Json]]:
        return filter(None, map(_calls_of, history))

    def read_call(self, call: Json) -> Json:
        holder, key = _arguments_of(call)
        if key == "input":
            return {"name": holder["name"], "arguments": holder.get(key) or ""}
        return tool_call(holder["name"], holder.get(key))

    def write_call(self, call: Json, name: str, arguments: Any) -> None:
        holder, key = _arguments_of(call)
        holder |= {"name": name, key: as_text(arguments)}

    def _probe_form(self, request: Json) -> ProbeForm:
        unsigned = self.without_thinking(request)
        form = ProbeForm(without(unsigned, *_NOT_IN_PROBES) | {"store": False})
        if unsigned is not request:
            form.gaps.append(base.THINKING_DROPPED)
        if self.has_history_on_server(request):
            form.gaps.append(base.HISTORY_ON_SERVER)
        # Gemini refuses a tool call that comes back without its signature.
        if any(call.get("extra_content") for calls in self.calls_in(request["messages"]) for call in calls):
            form.gaps.append("probes kept the real call's thought signatures")
        return form

    def _tools_in(self, request: Json) -> Iterator[Json]:
        for tool in request.get("tools") or ():
            yield {"type": "function"} | tool
        if request.get("web_search_options") is not None:
            yield {"type": "web_search"}

    def _contents_in(self, request: Json) -> Iterator[str]:
        for message in request["messages"]:
            yield from base.types_in(base.blocks_of(message))

    def _turns(self, reply: Json) -> list[Turn]:
        return [self._turn(choice) for choice in reply["choices"]]

    def _turn(self, choice: Json) -> Turn:
        filtered = choice.get("finish_reason") == "content_filter"
        # Azure leaves the message out of a choice that it filtered.
        message = (choice.get("message") or {}) if filtered else choice["message"]
        text = _text_of(message.get("content")) or (message.get("audio") or {}).get("transcript")
        return Turn(
            text or message.get("refusal") or "",
            [self.read_call(call) for call in _calls_of(message)],
            filtered or bool(message.get("refusal")),
            (choice.get("logprobs") or {}).get("content"),
            cut=choice.get("finish_reason") == "length",
        )

    def _tokens(self, usage: Json) -> tuple[int, int]:
        return int(usage.get("prompt_tokens") or 0), int(usage.get("completion_tokens") or 0)

    def _assemble(self, events: Iterable[Json]) -> Json:
        choices: dict[int, _StreamedChoice] = {}
        usage = None
        is_done = False
        for chunk in events:
            if chunk.get("error"):
                raise base.failed_in_stream(chunk)
            is_done |= chunk is DONE_EVENT
            usage = chunk.get("usage") or usage
            for part in chunk.get("choices") or ():
                choices.setdefault(part.get("index") or 0, _StreamedChoice()).add(part)
        if not choices or not (is_done or all(choice.finish_reason for choice in choices.values())):
            raise base.cut_short()
        return {"choices": [choices[index].whole() for index in sorted(choices)], "usage": usage}

    def _reply(self, turn: Turn, request: Json) -> Json:
        custom = {tool["custom"]["name"] for tool in self._tools_in(request) if tool["type"] == "custom"}
        message: Json = {"role": "assistant", "content": turn.text or (None if turn.tool_calls else "")}
        if turn.refused:
            message |= {"content": None, "refusal": turn.text or "Refused."}
        for call in turn.tool_calls:
            kind, key = ("custom", "input") if call["name"] in custom else ("function", "arguments")
            written = {
                "id": new_id("call_"),
                "type": kind,
                kind: {"name": call["name"], key: as_text(call["arguments"])},
            }
            message.setdefault("tool_calls", []).append(written)
        reason = "tool_calls" if turn.tool_calls else "stop"
        return {
            "id": new_id("chatcmpl-"),
            "object": "chat.completion",
            "created": int(time.time()),
            "model": request.get("model", ""),
            "choices": [{"index": 0, "message": message, "finish_reason": reason}],
            "usage": {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0},
        }

    def _stream(self, reply: Json) -> Iterator[bytes]:
        head = without(reply, "usage") | {"object": "chat.completion.chunk"}
        (choice,) = reply["choices"]
        delta = dict(choice["message"])
        if "tool_calls" in delta:
            delta["tool_calls"] = [{"index": at, **call} for at, call in enumerate(delta["tool_calls"])]
        for part, reason in ((delta, None), ({}, choice["finish_reason"])):
            yield write_event(head | {"choices": [{"index": 0, "delta": part, "finish_reason": reason}]})
        yield DONE


class _StreamedChoice:
    def __init__(self) -> None:
        self.finish_reason: str | None = None
        self._texts: dict[str, list[str]] = {"content": [], "refusal": []}
        self._calls: dict[object, dict[str, list[str]]] = {}
        self._logprobs: list[Json] = []

    def add(self, part: Json) -> None:
        self.finish_reason = part.get("finish_reason") or self.finish_reason
        self._logprobs += (part.get("logprobs") or {}).get("content") or ()
        delta = part.get("delta") or {}
        spoken = (delta.get("audio") or {}).get("transcript")
        self._texts["content"].append(_text_of(delta.get("content")) or spoken or "")
        self._texts["refusal"].append(delta.get("refusal") or "")
        for call in _calls_of(delta):
            holder, key = _arguments_of(call)
            index = call.get("index")
            if index is None:  # Some servers number no call. There a name begins the next.
                index = len(self._calls) if holder.get("name") else len(self._calls) - 1
            pieces = self._calls.setdefault(index, {"name": [], key: []})
            if holder.get("name") and pieces["name"] != [holder["name"]]:
                pieces["name"].append(holder["name"])
            pieces[key].append(holder.get(key) or "")

    def whole(self) -> Json:
        message: Json = _joined(self._texts)
        calls = map(_joined, self._calls.values())
        message["tool_calls"] = [{"custom" if "input" in call else "function": call} for call in calls]
        return {
            "message": message,
            "finish_reason": self.finish_reason,
            "logprobs": {"content": self._logprobs or None},
        }


def _text_chunk(like: Json, choice: int, key: str, text: object) -> Json:
    return without(like, "usage") | {
        "choices": [{"index": choice, "delta": {key: text}, "finish_reason": None}]
    }


def _call_chunk(like: Json, choice: int, call: Json, text: str) -> Json:
    holder, key = _arguments_of(call)
    if holder is call:
        return _text_chunk(like, choice, "function_call", {key: text})
    kind = "custom" if key == "input" else "function"
    return _text_chunk(like, choice, "tool_calls", [{"index": call.get("index"), kind: {key: text}}])


def _joined(pieces: dict[str, list[str]]) -> Json:
    return {key: "".join(parts) for key, parts in pieces.items()}


def _calls_of(message: Json) -> list[Json]:
    """`function_call` is the form from before there could be several."""
    if calls := message.get("tool_calls"):
        return list(calls)
    if call := message.get("function_call"):
        return [call]
    return []


def _arguments_of(call: Json) -> tuple[Json, str]:
    """The object that holds a call's name and arguments, and the key of the arguments."""
    if call.get("custom"):
        return call["custom"], "input"
    return call.get("function") or call, "arguments"


def _text_of(content: Any) -> Any:
    """Some servers give a list of parts where OpenAI gives a string."""
    if isinstance(content, list):
        return "".join(part["text"] for part in content if part.get("type") == "text")
    return content
