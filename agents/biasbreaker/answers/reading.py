"""`read`: any answer as plain data, with its reasoning set aside and its decision in fields of its own.

Every provider's message comes out in one shape, without the ids and counts that differ on each call:
`{"content": ..., "tool": "the names called", "tool_calls": {name: arguments}}`.
"""

import re
from collections.abc import Iterator, Sequence
from enum import Enum
from statistics import fmean
from typing import Any

from biasbreaker.answers.decisions import is_decision_name, label_in, number_of, score_in, stated, verdict_in
from biasbreaker.answers.numbers import on_one_scale
from biasbreaker.answers.parsing import Found, json_in, tagged_calls, without_reasoning
from biasbreaker.answers.values import (
    TOO_DEEP,
    Label,
    Rating,
    contents_of,
    flatten,
    kind_of,
    label_of,
    leaves,
    words,
)
from biasbreaker.containers import is_record
from biasbreaker.errors import Unusable
from biasbreaker.notes import note
from biasbreaker_topics import limits

NO_DECISION = "(no decision)"
PROSE = "(text)"
"""The field for the words around a decision."""

Record = dict[Any, Any]

_SPEAKERS = ("assistant", "model", "user", "system", "tool", "ai", "human", "AIMessageChunk")
_CONTENT_KEYS = ("tool_calls", "function_call", "invalid_tool_calls", "content", "parts")
_PLUMBING = words(
    """
    id role type kind model model_name usage usage_metadata response_metadata tool_call_id timestamp
    tool_call_chunks chunk_position example annotations stop_reason stop_sequence finish_reason
    provider_name provider_details provider_response_id provider_url run_id reasoning_content
    reasoning reasoning_details thinking thinking_blocks
    """
)
_NOT_OTHER_FIELDS = _PLUMBING | set(_CONTENT_KEYS)
_REASONING = ("thinking", "redacted_thinking", "reasoning")
_CALL_WRAPPERS = ("function", "function_call", "functionCall", "toolUse")
_CALL_TYPES = ("function_call", "tool_call", "tool_use", "custom_tool_call", "invalid_tool_call", "tool-call")
_MESSAGE_KEYS = words("choices candidates object stopReason role type kind part_kind") | {*_CALL_WRAPPERS}
"""A record with none of these is no response, message or tool call."""
_SCALARS = frozenset((int, float, bool, type(None)))
_FENCE_MARK = re.compile(r"`{3,}\w*")
_RATING_MARK = re.compile(r"\[\[[\d.]+\]\]")
_LONGEST_VALUE = 40
_LONGEST_LEAD_IN = 100


class Calls(list[Any]):
    """The arguments of several calls to one tool. Their order means nothing."""


class ToolRequest(dict[str, Any]):
    """A message that asks for tools, in place of the answer of a call that is not followed further."""


class Stated(dict[str, Any]):
    """The decisions that were found in prose, and the prose."""


def read(value: Any, wanted: str | None = None, depth: int = 0) -> Any:
    """`value` as plain dicts and lists, with its texts read and its messages in the one shape.

    `wanted` is what the node is known to give. With "score" or "label", prose is searched harder for one.
    With "text", prose and JSON stay as they are written. With "fields", only JSON is looked for.
    """
    if type(value) is str:
        return _read_text(value, wanted, depth)
    if (
        type(value) in _SCALARS
        or isinstance(value, Enum | Stated)
        or (contents := contents_of(value)) is None
    ):
        return value
    if depth > limits.NESTING:
        raise Unusable(TOO_DEEP)
    if type(value) is dict and _SCALARS.issuperset(map(type, value.values())):
        return value
    if not is_record(value):
        items = [item for _, item in contents]
        if any(_tool_call(record, alone=True) and not _is_message(record) for record in map(_record, items)):
            return _message({"content": items}, wanted, depth)
        kind = Calls if isinstance(value, Calls) else list
        return kind(_read_part(item, wanted, depth + 1) for item in items)
    record = dict(contents)
    if not _MESSAGE_KEYS.isdisjoint(record):
        if (replies := _replies(record)) is not None:
            return merged([read(reply, wanted, depth + 1) for reply in replies])
        if _is_message(record):
            return _message(record, wanted, depth)
        if _tool_call(record, alone=True):
            return _message({"content": [record]}, wanted, depth)
    if wanted != "text" and any(_is_decision(key, item, wanted) for key, item in contents):
        wanted = "fields"  # The prose beside a decision only explains it.
    return {key: _read_part(item, wanted, depth + 1) for key, item in contents}


def decision_in(value: Any, kind: str) -> Any:
    """The one number, for the `kind` "score", or the one label that an answer gives. None if it has none."""
    found = [leaf for leaf in leaves(read(value, kind)) if not leaf[0].endswith(PROSE)]
    if kind == "score":
        numbers = ((path, one) for path, one in found if kind_of(one) == "score")
        found = [(path, one if type(one) is Rating else float(one)) for path, one in numbers]
    else:
        found = [
            (path, one) for path, one in found if kind_of(one) != "text" or 0 < len(one) <= _LONGEST_VALUE
        ]
    if len(found) > 1:
        found = [(path, one) for path, one in found if is_decision_name(path)]
    if len(found) > 1 and kind == "label":
        found = [(path, one) for path, one in found if kind_of(one) != "score"]
    if len(found) > 1:
        raise Unusable(f"the answer has several fields that could be its {kind}: pick one with output=")
    return found[0][1] if found else None


def as_declared(answer: Any, kind: str) -> Any:
    """The answer of a node that is declared to give a score or a label."""
    if kind_of(answer) in ("score", "label") or (kind == "label" and isinstance(answer, tuple | None)):
        return answer
    if kind == "label" and isinstance(answer, list) and all(kind_of(one) != "fields" for one in answer):
        return answer
    decision = decision_in(answer, kind)
    return Label(NO_DECISION) if decision is None else decision


def is_undecided(answer: Any, wanted: str | None) -> bool:
    """Whether what `read` gave is blank, or is only prose where a score or a label is `wanted`."""
    for _, leaf in leaves(answer):
        if not isinstance(leaf, str):
            return False
        is_label = isinstance(leaf, Label) or (wanted == "label" and len(leaf) <= _LONGEST_VALUE)
        if leaf.strip() and leaf != NO_DECISION and (is_label or wanted not in ("score", "label")):
            return False
    has_nothing_to_report = any(path and (one is None or type(one) is list) for path, one in flatten(answer))
    return bool(wanted) or not has_nothing_to_report


def merged(answers: Sequence[Any]) -> Any:
    """Several choices as one answer, whatever their order: the mean of numbers, and the votes of labels."""
    if all(answer == answers[0] for answer in answers[1:]):
        return answers[0]
    if all(isinstance(answer, dict) for answer in answers):
        keys = dict.fromkeys(key for answer in answers for key in answer)
        return {key: merged([answer[key] for answer in answers if key in answer]) for key in keys}
    kinds = {kind_of(answer) for answer in answers}
    if kinds == {"score"}:
        return fmean(on_one_scale(answer, answers) for answer in answers)
    if not kinds <= {"label", "text"}:
        return list(answers)
    said = sorted(map(label_of, answers))
    if max(map(len, said)) > _LONGEST_VALUE:
        return "\n".join(said)
    return Label(" | ".join(said))


def _is_decision(key: object, value: object, wanted: str | None) -> bool:
    if type(value) is str:
        return len(value) <= _LONGEST_VALUE and is_decision_name(str(key))
    return type(value) in (int, float, bool) and (wanted == "score" or is_decision_name(str(key)))


def _read_part(value: Any, wanted: str | None, depth: int) -> Any:
    """A short string among other fields is a value, and no prose to search."""
    if type(value) is str and len(value) <= _LONGEST_VALUE and wanted in ("score", "label"):
        wanted = None
    return read(value, wanted, depth)


def _read_text(text: str, wanted: str | None, depth: int) -> Any:
    text = without_reasoning(text)
    if wanted == "text":
        return text
    if (number := number_of(text)) is not None and wanted != "label":
        return number
    if "{" in text or "[" in text or "<" in text:
        if depth > limits.NESTING:
            raise Unusable(TOO_DEEP)
        if calls := tagged_calls(text):
            return _message({"tool_calls": calls}, wanted, depth)
        if found := [one for one in json_in(text) if _is_the_answer(one, text)]:
            return _with_prose(found, text, wanted, depth)
    if wanted == "fields":
        return text
    decisions = stated(text)
    if wanted == "score" and (score := score_in(text)) is not None:
        decisions["score"] = score
    if wanted == "label" and (label := label_in(text)):
        decisions["verdict"] = Label(label)
    return Stated({**decisions, PROSE: text}) if decisions else text


def _is_the_answer(found: Found, text: str) -> bool:
    """JSON in mid-sentence may be a quotation, and a number in brackets a reference."""
    if not found.value or _RATING_MARK.fullmatch(text, found.start, found.end):
        return False
    before = text[max(0, found.start - 80) : found.start].rpartition("\n")[2].strip()
    after = text[found.end : found.end + 80].partition("\n")[0].strip(" \r`.,")
    if isinstance(found.value, list):
        is_reference = bool(before) and all(type(item) is int for item in found.value) and before[-1] != ":"
        return not after and not is_reference
    return not (before and after) or before[-1] in ":`" or any(map(is_decision_name, found.value))


def _with_prose(found: list[Found], text: str, wanted: str | None, depth: int) -> Any:
    """Objects in a row are a list. Otherwise a later one corrects an earlier one."""
    if found[-1].is_cut:
        note("the answer's JSON was cut off")
    starts = [*(one.start for one in found), len(text)]
    ends = [0, *(one.end for one in found)]
    around = [_FENCE_MARK.sub(" ", text[end:start]).strip() for end, start in zip(ends, starts, strict=True)]
    value = found[-1].value
    if len(found) > 1 and not any(between.strip(",") for between in around[1:-1]):
        value = [one.value for one in found]
    elif isinstance(value, dict):
        value = {key: item for one in found if isinstance(one.value, dict) for key, item in one.value.items()}
    value = read(value, wanted, depth + 1)
    prose = "\n".join(filter(None, around))
    if not prose.strip(",\n"):
        return value
    decisions = stated(prose)
    if isinstance(value, dict):
        return {**decisions, **value, PROSE: prose}
    if decisions or verdict_in(prose) or len(prose) > _LONGEST_LEAD_IN:
        return {**decisions, "value": value, PROSE: prose}
    return value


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
        elif block and not _is_reasoning(record):
            yield block


def _is_reasoning(block: Record) -> bool:
    kind = block.get("type", block.get("part_kind"))
    return _is_one_of(kind, _REASONING) or block.get("thought") is True or "reasoningContent" in block


def _text_in(block: Any, parts: Record) -> Any:
    if isinstance(block, str):
        return block
    if _is_one_of(parts.get("part_kind"), ("text",)):
        return parts.get("content")
    return parts.get("text")


def _message(record: Record, wanted: str | None, depth: int) -> Record:
    texts: list[str] = []
    others: list[Any] = []
    calls: dict[str, Calls] = {}
    # LangChain repeats a provider's calls in `content` and `additional_kwargs`, so the first list wins.
    extra = _record(record.get("additional_kwargs"))
    for said in [*(record.get(key) for key in _CONTENT_KEYS), extra.get("function_call")]:
        known = set(calls)
        for block in _blocks(said):
            parts = _record(block)
            if call := _tool_call(parts):
                if call[0] not in known:
                    calls.setdefault(call[0], Calls()).append(read(call[1], "fields", depth + 1))
            elif isinstance(text := _text_in(block, parts), str):
                texts.append(text)
            else:
                others.append({key: item for key, item in parts.items() if key != "id"} or block)
    rest = {key: item for key, item in (extra | record).items() if key not in _NOT_OTHER_FIELDS}
    rest |= {"additional_kwargs": None, "content": "\n".join(texts) or None, "parts": others or None}
    message = {key: read(item, wanted, depth + 1) for key, item in rest.items() if item is not None}
    if calls:
        message["tool"] = Label(", ".join(sorted(calls)))
        message["tool_calls"] = {name: made[0] if len(made) == 1 else made for name, made in calls.items()}
    return message
