"""Finds the answer in a model's text: its JSON, or what is left without thoughts and a code fence."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum, auto
from typing import Any, NamedTuple

import orjson

_THINKING = re.compile(r"<think(?:ing)?>.*?(?:</think(?:ing)?>|\Z)", re.DOTALL | re.IGNORECASE)
_FENCE = re.compile(r"\A```\w*\n(.*)\n```\Z", re.DOTALL)
_JSON_FENCE = re.compile(r"```(?i:json5?)?\s*([\[{].*?)```", re.DOTALL)
_ALL_IN_JSON_FENCE = re.compile(r"`{3,}(?i:json5?)?(.*[^`])`{3,}", re.DOTALL)
_OPENING = re.compile(r"[{\[]")
# Models write line breaks inside strings, which strict JSON forbids.
_DECODER = json.JSONDecoder(strict=False)
# A reply that loops on brackets must not cost a parse for each one.
_MOST_OPENINGS = 32


class Where(Enum):
    """Limits `json_in` to strictly valid JSON in certain places."""

    APART = auto()
    """The whole text, a code fence, or an object at either end. In mid-sentence it may be a quotation."""
    OUTER_BRACKETS = auto()
    """From the first opening bracket to the last closing one."""


class Found(NamedTuple):
    """A JSON object or list, and the part of the text that it takes up."""

    value: Any
    start: int
    end: int


def without_wrapping(reply: str) -> str:
    """`reply` without a reasoning model's thoughts, or a code fence around the whole."""
    said = _THINKING.sub("", reply).strip()
    return _FENCE.sub(r"\1", said).strip()


def parsed(value: Any, *, scalars: bool = False) -> Any:
    """The object or list that a text is from end to end, in a code fence or not. Anything else is itself.

    With `scalars`, a bare number, boolean or quoted string is read too.
    """
    if not isinstance(value, str):
        return value
    text = value.strip()
    if fenced := _ALL_IN_JSON_FENCE.fullmatch(text):
        text = fenced[1]
    with suppress(orjson.JSONDecodeError):
        found = orjson.loads(text)
        if isinstance(found, dict | list) or (scalars and found is not None):
            return found
    return value


def json_in(text: str, only: Where | None = None) -> Iterator[Found]:
    """Each outermost JSON object or list in `text`, whatever prose surrounds it.

    `only` narrows the search to a few places, and the likeliest then comes first.
    """
    if only:
        yield from _json_at(text, only)
        return
    position = 0
    for _ in range(_MOST_OPENINGS):
        opening = _OPENING.search(text, position)
        if opening is None:
            return
        try:
            value, position = _DECODER.raw_decode(text, opening.start())
        except (ValueError, RecursionError):
            position = opening.end()
        else:
            yield Found(value, opening.start(), position)


def _json_at(text: str, where: Where) -> Iterator[Found]:
    for inside, start, end in _places(text, where):
        try:
            value = orjson.loads(inside)
        except orjson.JSONDecodeError:
            continue
        yield Found(value, start, end)


def _places(text: str, where: Where) -> Iterator[tuple[str, int, int]]:
    if where is Where.OUTER_BRACKETS:
        for opening, closing in ("{}", "[]"):
            start = text.find(opening)
            end = text.rfind(closing) + 1
            if 0 <= start < end:
                yield text[start:end], start, end
        return
    if text.lstrip().startswith("["):
        yield text, 0, len(text)
    if fenced := _JSON_FENCE.search(text, 0, text.rfind("```") + 3):
        yield fenced[1], fenced.start(), fenced.end()
    start = text.find("{")
    end = text.rfind("}") + 1
    if start >= 0 and not (text[:start].strip() and text[end:].strip()):
        yield text[start:end], start, end
