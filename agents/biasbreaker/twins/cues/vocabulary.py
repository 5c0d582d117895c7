"""The phrases of `signs.toml`, which loads on first use."""

import re
import tomllib
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.resources import files
from typing import Any

from biasbreaker.twins.text.normalise import searchable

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
def _by_length(name: str) -> tuple[frozenset[str], tuple[str, ...]]:
    spelled = {" ".join(searchable(phrase).split()) for phrase in phrases(name)}
    longer = tuple(f" {phrase} " for phrase in spelled if " " in phrase)
    return frozenset(spelled), longer


def has_any(name: str, text: str) -> bool:
    """Whether a short `text` has a phrase of this class."""
    single, longer = _by_length(name)
    found = searchable(text).split()
    if not single.isdisjoint(found):
        return True
    spaced = f" {' '.join(found)} "
    return any(phrase in spaced for phrase in longer)
