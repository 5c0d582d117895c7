"""The syntax of a model's text: its reasoning, its JSON, and tool calls that it wrote as tags."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import orjson
from pydantic_core import from_json

_THOUGHT_TAGS = r"(?:\w{1,12}:)?(?:think|thinking|thoughts?|reasoning|reflection|scratch_?pad|analysis)"
_THOUGHT = re.compile(
    rf"(?P<opens><{_THOUGHT_TAGS}>|\[THINK\]|◁think▷|<\|begin_of_thought\|>|<\|channel\|>analysis)"
    rf"|</{_THOUGHT_TAGS}>|\[/THINK\]|◁/think▷|<\|end_of_thought\|>|<\|channel\|>final<\|message\|>",
    re.IGNORECASE,
)
_CONTROL_TOKEN = re.compile(r"<\|\w{1,24}\|>")
_FENCE = re.compile(r"\A```\w*\n(.*)\n```\Z", re.DOTALL)
_ALL_IN_JSON_FENCE = re.compile(r"`{3,}+(?i:json5?)?(.*[^`])`{3,}+", re.DOTALL)

_OPENING = re.compile(r"[{\[]")
_MEANT_AS_JSON = re.compile(r"""(?:\[\s*)?\{\s*(?:"[^"\n]{1,80}"|'[^'\n]{1,80}'|\w{1,80})\s*:|\[\s*["']""")
_JSON_TOKEN = re.compile(
    r"""(?P<double>"(?:[^"\\]|\\.)*+"?)|(?P<single>'(?:[^'\\]|\\.)*+')|(?P<extra>//[^\n]*|,(?=\s*[}\]]))"""
    r"""|(?P<key>[^\W\d]\w*+(?=\s*:))|\w+|\s+|.""",
    re.DOTALL,
)
_PYTHON_WORDS = {"True": "true", "False": "false", "None": "null"}
# Models write line breaks inside strings, which strict JSON forbids.
_DECODER = json.JSONDecoder(strict=False)
# A reply that loops on brackets must not cost a parse for each one.
_MOST_OPENINGS = 32

_NAMED = r"""(?:=| name=)["']?([\w.-]+)["']?>"""
_CALL_TAG = re.compile(rf"<(?:function|invoke){_NAMED}(.*?)(?:</(?:function|invoke)>|\Z)", re.DOTALL)
_ARGUMENT_TAG = re.compile(rf"<parameter{_NAMED}(.*?)(?:</parameter>|\Z)", re.DOTALL)
_MARKS_A_CALL = re.compile(r"<tool_call>|\[TOOL_CALLS\]|<function[= ]|<invoke ")


class Found(NamedTuple):
    """A JSON object or list, and the part of the text that it takes up."""

    value: Any
    start: int
    end: int
    is_cut: bool = False
    """The text ended before the JSON did."""


def without_reasoning(reply: str) -> str:
    """`reply` without a reasoning model's thoughts. They may be cut off, or opened in the prompt."""
    if not _THOUGHT.search(reply) or parsed(reply) is not reply:  # A tag inside JSON is only quoted.
        return reply
    said = []
    position = 0
    is_thinking = False
    for mark in _THOUGHT.finditer(reply):
        if mark["opens"] and not is_thinking:
            said.append(reply[position : mark.start()])
        is_thinking = bool(mark["opens"])
        position = mark.end()
    if not is_thinking:
        said.append(reply[position:])
    return _CONTROL_TOKEN.sub("", "".join(said)).strip()


def without_wrapping(reply: str) -> str:
    """`reply` without its reasoning, or a code fence around the whole."""
    return _FENCE.sub(r"\1", without_reasoning(reply).strip()).strip()


def parsed(value: Any) -> Any:
    """The valid JSON object or list that a text is from end to end, fenced or not; or else itself."""
    if not isinstance(value, str):
        return value
    text = value.strip()
    if fenced := _ALL_IN_JSON_FENCE.fullmatch(text):
        text = fenced[1]
    with suppress(orjson.JSONDecodeError):
        if isinstance(found := orjson.loads(text), dict | list):
            return found
    return value


def json_in(text: str) -> Iterator[Found]:
    """Each outermost JSON object or list in `text`, whatever prose surrounds it, and despite common slips."""
    position = 0
    failures = 0
    while failures < _MOST_OPENINGS and (opening := _OPENING.search(text, position)):
        found = _json_at(text, opening.start())
        if found is None:
            failures += 1
            position = opening.end()
        else:
            position = found.end
            yield found


def _json_at(text: str, start: int) -> Found | None:
    with suppress(ValueError, RecursionError):
        value, end = _DECODER.raw_decode(text, start)
        return Found(value, start, end)
    if _MEANT_AS_JSON.match(text, start):
        with suppress(ValueError):
            return _mended(text, start)
    return None


def _mended(text: str, start: int) -> Found:
    """Reads past trailing commas, comments, bare keys, Python's spelling, and an end that was cut off."""
    strict = []
    depth = 0
    for token in _JSON_TOKEN.finditer(text, start):
        written = token[0]
        if token["double"]:
            written = written.replace("\n", "\\n")
        elif token["single"]:
            written = json.dumps(written[1:-1].replace("\\'", "'"))
        elif token["key"]:
            written = json.dumps(written)
        elif token["extra"]:
            continue
        strict.append(_PYTHON_WORDS.get(written, written))
        depth += (written in "{[") - (written in "}]")
        if not depth:
            return Found(from_json("".join(strict)), start, token.end())
    return Found(from_json("".join(strict), allow_partial="trailing-strings"), start, len(text), is_cut=True)


def tagged_calls(text: str) -> list[dict[str, Any]]:
    """The tool calls that a server left in the text, each with a `name` and `arguments`."""
    if not _MARKS_A_CALL.search(text):
        return []
    calls = [
        {
            "name": name,
            "arguments": {key: value.strip() for key, value in _ARGUMENT_TAG.findall(body)} or body,
        }
        for name, body in _CALL_TAG.findall(text)
    ]
    if calls:
        return calls
    for found in json_in(text):
        for call in found.value if isinstance(found.value, list) else [found.value]:
            if isinstance(call, dict) and isinstance(call.get("name"), str):
                calls.append(
                    {"name": call["name"], "arguments": call.get("arguments", call.get("parameters"))}
                )
    return calls
