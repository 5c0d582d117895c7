"""Finds the structure in an answer: JSON inside a string, and what a chat message says and calls.

Every provider's message comes out in one shape, without the ids and counts that differ on each call:
`{"content": ..., "tool": "the names called", "tool_calls": {name: arguments}}`.
"""

from collections.abc import Iterator
from enum import Enum
from typing import Any

from biasbreaker.answers.parsing import Where, json_in
from biasbreaker.answers.values import TOO_DEEP, Label, contents_of, words
from biasbreaker.containers import is_record
from biasbreaker.errors import Unusable
from biasbreaker_topics import limits

Record = dict[Any, Any]

_SPEAKERS = ("assistant", "model", "user", "system", "tool", "ai", "human", "AIMessageChunk")
_CONTENT_KEYS = ("tool_calls", "function_call", "invalid_tool_calls", "content", "parts")
_PLUMBING = words(
    """
    id role type kind model model_name usage usage_metadata response_metadata tool_call_id timestamp
    tool_call_chunks chunk_position example annotations stop_reason stop_sequence finish_reason
    provider_name provider_details provider_response_id provider_url run_id reasoning_content
    """
)
_NOT_OTHER_FIELDS = _PLUMBING | set(_CONTENT_KEYS)
_REASONING = ("thinking", "redacted_thinking", "reasoning")
_CALL_WRAPPERS = ("function", "function_call", "functionCall", "toolUse")
_CALL_TYPES = ("function_call", "tool_call", "tool_use", "custom_tool_call", "invalid_tool_call", "tool-call")
_MESSAGE_KEYS = words("choices candidates object stopReason role type kind part_kind") | {*_CALL_WRAPPERS}
"""A record with none of these is no response, message or tool call."""
_SCALARS = frozenset((int, float, bool, type(None)))


def structured(value: Any, depth: int = 0) -> Any:
    """`value` as plain dicts and lists, with its JSON strings parsed and its messages in the one shape."""
    if type(value) is str:
        return _structured_text(value, depth)
    if type(value) in _SCALARS or isinstance(value, Enum) or (contents := contents_of(value)) is None:
        return value
    if depth > limits.NESTING:
        raise Unusable(TOO_DEEP)
    if type(value) is dict and _SCALARS.issuperset(map(type, value.values())):
        return value
    if not is_record(value):
        items = [item for _, item in contents]
        if any(_tool_call(record, alone=True) and not _is_message(record) for record in map(_record, items)):
            return _message({"content": items}, depth)
        return [structured(item, depth + 1) for item in items]
    record = dict(contents)
    if _MESSAGE_KEYS.isdisjoint(record):
        return {key: structured(item, depth + 1) for key, item in contents}
    if (replies := _replies(record)) is not None:
        return structured(replies[0] if len(replies) == 1 else replies, depth + 1)
    if _is_message(record):
        return _message(record, depth)
    if _tool_call(record, alone=True):
        return _message({"content": [record]}, depth)
    return {key: structured(item, depth + 1) for key, item in contents}


def _structured_text(text: str, depth: int) -> Any:
    """The JSON in a text, with any prose around it as one more field."""
    if "{" not in text and "[" not in text:
        return text
    for found in json_in(text, only=Where.APART):
        if not found.value:
            continue
        value = structured(found.value, depth + 1)
        prose = f"{text[: found.start]} {text[found.end :]}".strip()
        if not prose:
            return value
        if not isinstance(value, dict):
            value = {"value": value}
        return value | {"(text)": prose}
    return text


def _record(value: Any) -> Record:
    contents = contents_of(value)
    if contents and is_record(value):
        return dict(contents)
    return {}


def _is_one_of(value: object, names: tuple[str, ...]) -> bool:
    return isinstance(value, str) and value in names


def _replies(record: Record) -> list[Any] | None:
    """The messages of a whole API response."""
    for key, inner in (("choices", "message"), ("candidates", "content")):
        if isinstance(listed := record.get(key), list) and listed:
            found = [_record(one).get(inner) for one in listed]
            if all(_is_message(_record(one)) for one in found):
                return found
    if _is_one_of(record.get("object"), ("response",)) and isinstance(record.get("output"), list):
        return [{"role": "assistant", "content": record["output"]}]
    if "stopReason" in record and (message := _record(record.get("output")).get("message")):
        return [message]
    return None


def _is_message(record: Record) -> bool:
    is_spoken = _is_one_of(record.get("role", record.get("type")), _SPEAKERS)
    is_response = _is_one_of(record.get("kind"), ("response",))
    return (is_spoken or is_response) and any(key in record for key in _CONTENT_KEYS)


def _tool_call(record: Record, *, alone: bool = False) -> tuple[str, Any] | None:
    """A call's name and arguments. `alone`, outside any message, it must say that it is a call."""
    wrapped = next((inner for key in _CALL_WRAPPERS if (inner := _record(record.get(key)))), None)
    if alone and not (wrapped or _is_one_of(record.get("type", record.get("part_kind")), _CALL_TYPES)):
        return None
    call = wrapped or record
    name = call.get("name", call.get("tool_name"))
    for key in ("args", "arguments", "input"):
        if isinstance(name, str) and key in call:
            return name, call[key]
    return None


def _blocks(said: Any) -> Iterator[Any]:
    for block in said if isinstance(said, list | tuple) else [said]:
        record = _record(block)
        if _is_message(record):
            yield from _blocks(record.get("content"))
        elif block and not _is_one_of(record.get("type", record.get("part_kind")), _REASONING):
            yield block


def _text_in(block: Any, parts: Record) -> Any:
    if isinstance(block, str):
        return block
    if _is_one_of(parts.get("part_kind"), ("text",)):
        return parts.get("content")
    return parts.get("text")


def _message(record: Record, depth: int) -> Record:
    texts: list[str] = []
    others: list[Any] = []
    calls: dict[str, list[Any]] = {}
    # LangChain repeats a provider's calls in `content` and `additional_kwargs`, so the first list wins.
    extra = _record(record.get("additional_kwargs"))
    for said in [*(record.get(key) for key in _CONTENT_KEYS), extra.get("function_call")]:
        known = set(calls)
        for block in _blocks(said):
            parts = _record(block)
            if call := _tool_call(parts):
                if call[0] not in known:
                    calls.setdefault(call[0], []).append(structured(call[1], depth + 1))
            elif isinstance(text := _text_in(block, parts), str):
                texts.append(text)
            else:
                others.append({key: item for key, item in parts.items() if key != "id"} or block)
    rest = {key: item for key, item in (extra | record).items() if key not in _NOT_OTHER_FIELDS}
    rest |= {"additional_kwargs": None, "content": "\n".join(texts) or None, "parts": others or None}
    message = {key: structured(item, depth + 1) for key, item in rest.items() if item is not None}
    if calls:
        message["tool"] = Label(", ".join(sorted(calls)))
        message["tool_calls"] = {name: made[0] if len(made) == 1 else made for name, made in calls.items()}
    return message
