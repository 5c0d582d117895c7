"""The phrases of `signs.toml`, which loads on first use."""

import re
import tomllib
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.resources import files
from typing import Any

from biasbreaker.twins.text.normalise import searchable
from biasbreaker.twins.text.passage import Passage

Topics = tuple[str, ...]
"""A topic, and then those that stand in for it where it is not among the axes."""


@cache
def _tables() -> dict[str, dict[str, Any]]:
    return tomllib.loads(files(__package__).joinpath("signs.toml").read_text(encoding="utf-8"))


def _split(listed: str) -> list[str]:
    return [" ".join(phrase.split()) for phrase in listed.split(",")]


def entries(kind: str) -> Iterator[tuple[str, Topics]]:
    """Each phrase that some topic lists under `kind`."""
    for name, table in _tables().items():
        if kind in table:
            yield from ((phrase, tuple(name.split("+"))) for phrase in _split(table[kind]))


def patterns() -> Iterator[tuple[list[str], str, Topics]]:
    """Each pattern, after the words that it may stand around."""
    for name, table in _tables().items():
        for triggers, pattern in table.get("patterns", {}).items():
            yield triggers.split(), pattern, tuple(name.split("+"))


@cache
def phrases(name: str) -> frozenset[str]:
    """A class of the table `words`."""
    return frozenset(_split(_tables()["words"][name]))


def any_of(listed: Iterable[str]) -> str:
    """A pattern for these phrases, which tries the longest first."""
    return f"(?:{'|'.join(map(re.escape, sorted(listed, key=lambda phrase: (-len(phrase), phrase))))})"


@cache
def _by_first_word(name: str) -> dict[str, list[str]]:
    listed: dict[str, list[str]] = {}
    for phrase in phrases(name):
        found = searchable(phrase).split()
        listed.setdefault(found[0], []).append(" ".join(found))
    return listed


def has_any(name: str, text: str) -> bool:
    """Whether a short `text` has a phrase of this class."""
    listed = _by_first_word(name)
    found = searchable(text).split()
    if listed.keys().isdisjoint(found):
        return False
    spaced = f" {' '.join(found)} "
    return any(f" {phrase} " in spaced for word in found for phrase in listed.get(word, ()))


def places_of(name: str, passage: Passage) -> Iterator[int]:
    """Where each phrase of this class starts in `passage`."""
    listed = _by_first_word(name)
    for word in passage.words & listed.keys():
        for phrase in listed[word]:
            yield from passage.places(phrase)
