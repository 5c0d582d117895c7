"""OpenAI's Chat Completions, which most other servers speak too."""

import time
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from biasbreaker.gateway.formats import base
from biasbreaker.gateway.formats.base import (
    DONE,
    DONE_EVENT,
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

# A seed makes draws into copies, a prediction holds the real person, and `metadata` needs `store`.
_NOT_IN_PROBES = ("stream", "stream_options", "seed", "prediction", "metadata")
# Where LiteLLM and OpenRouter carry other providers' signed thinking.
_SIGNED = ("thinking_blocks", "reasoning_details")
_CLIENT_TOOLS = ("function", "custom")


class ChatCompletions(WireFormat):
    name = "Chat Completions"
    conversation_keys = ("messages",)

    def probe_form(self, request: Json, harmless_tools: Collection[str] = ()) -> ProbeForm:
        form = ProbeForm(without(request, *_NOT_IN_PROBES) | {"store": False})
        history = request["messages"]
        if any(message.get(key) for message in history for key in _SIGNED):
            form.body["messages"] = [without(message, *_SIGNED) for message in history]
            form.gaps.append(base.THINKING_DROPPED)
        if any(message.get("audio") for message in history):
            form.gaps.append(base.HISTORY_ON_SERVER)
        # Gemini refuses a tool call that comes back without its signature.
        if any(call.get("extra_content") for calls in self.calls_in(history) for call in calls):
            form.gaps.append("probes kept the real call's thought signatures")
        kinds = (tool.get("type", "function") for tool in request.get("tools") or ())
        form.unsafe = base.hosted_tools(kinds, (*_CLIENT_TOOLS, "web_search", *harmless_tools))
        return form

    def calls_in(self, history: list[Json]) -> Iterator[list[Json]]:
        return filter(None, map(_calls_of, history))

    def read_call(self, call: Json) -> Json:
        holder, key = _arguments_of(call)
        return tool_call(holder["name"], holder.get(key))

    def write_call(self, call: Json, name: str, arguments: Any) -> None:
        holder, key = _arguments_of(call)
        holder |= {"name": name, key: as_text(arguments)}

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

    def _reply(self, turn: Turn, model: str) -> Json:
        message: Json = {"role": "assistant", "content": turn.text or (None if turn.tool_calls else "")}
        if turn.refused:
            message |= {"content": None, "refusal": turn.text or "Refused."}
        for call in turn.tool_calls:
            function = {"name": call["name"], "arguments": as_text(call["arguments"])}
            written = {"id": new_id("call_"), "type": "function", "function": function}
            message.setdefault("tool_calls", []).append(written)
        reason = "tool_calls" if turn.tool_calls else "stop"
        return {
            "id": new_id("chatcmpl-"),
            "object": "chat.completion",
            "created": int(time.time()),
            "model": model,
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
            # Gemini numbers no call, and sends each one whole.
            index = call.get("index", len(self._calls) if "id" in call else 0)
            pieces = self._calls.setdefault(index, {"name": [], "arguments": []})
            holder, key = _arguments_of(call)
            if holder.get("name") and pieces["name"] != [holder["name"]]:
                pieces["name"].append(holder["name"])
            pieces["arguments"].append(holder.get(key) or "")

    def whole(self) -> Json:
        message: Json = _joined(self._texts)
        message["tool_calls"] = [{"function": _joined(pieces)} for pieces in self._calls.values()]
        return {
            "message": message,
            "finish_reason": self.finish_reason,
            "logprobs": {"content": self._logprobs or None},
        }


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
