"""One piece of an input that an axis reads: a string, a cell, a number, a date or a yes/no field."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Set
from operator import attrgetter
from typing import Literal

from biasbreaker.twins.english.words import FUNCTION_WORDS, is_place, is_word, words
from biasbreaker.twins.lazy import lazy
from biasbreaker.twins.text.labels import (
    Field,
    Label,
    is_of_another,
    label_of,
    labelled_values,
    under_headings,
)
from biasbreaker.twins.text.layout import Layout
from biasbreaker.twins.text.normalise import MappedText, plain, searchable
from biasbreaker.twins.text.protected import Protected

Kind = Literal["text", "number", "date", "flag", "key", "link", "id", "enum", "whole"]
"""A "whole" stands for a container, an enum or a null, which a mask may replace but nothing reads."""

_LONGEST_MATCH = 100
_LONGEST_VALUE = 120
_START = attrgetter("start")
_PAIR = re.compile(r"(?<![a-z])([a-z]++)(?= ([a-z]++))")
_PRONOUN = re.compile(r"\b(?:s?he|his|her|him)\b", re.IGNORECASE)

_FOREIGN = words("foreign_function_words")
_ENGLISH = FUNCTION_WORDS - words("shared_function_words")
_OTHER_SCRIPT = re.compile("[\u0370-\u1dff\u3040-\u9fff\uac00-\ud7af]{2,}")
_CLAUSE = re.compile(r"[^.?!:;,\n\"\u201c\u201d\xab\xbb()|]++")
# The end of "I've" is no Turkish word.
_WORD = re.compile(r"(?<![\w@/-])(?!(?<=')ve\b)[A-Za-z]++(?![\w@/])")
_ACCENT = re.compile("[\xdf-\xf6\xf8-\u024f\u0300-\u036f\u1ea0-\u1ef9]")
# With this share of English function words among its distinct words, only lines with a hint are looked at.
_PLAINLY_ENGLISH = 0.02
_LONG_CLAUSE = 6
_MANY_HINTS = 20


class Passage:
    """`text` is normalised, and `field` is the key or heading that it stands under, at the end of `path`."""

    def __init__(
        self,
        mapped: MappedText,
        kind: Kind = "text",
        path: tuple[str, ...] = (),
        *,
        source: int = 0,
        record: int = 0,
        instructions: bool = False,
        raw: str = "",
        is_keyed: bool = False,
        holder: "Passage | None" = None,
    ) -> None:
        self.mapped = mapped
        self.text = mapped.text
        self.kind = kind
        self.path = path
        self.field = path[-1] if path else ""
        #: Which of the snapshot's strings it is part of, and which record holds it.
        self.source = source
        self.record = record
        #: It is part of a system message.
        self.instructions = instructions
        #: It is part of a system message that holds a file, and is read as one but for its rules.
        self.has_rules = False
        #: It has a key of its own, unlike an item of a list.
        self.is_keyed = is_keyed
        #: The container that it is in.
        self.holder = holder
        #: For a record, or a list of records, the words of its keys.
        self.raw_keys = ""
        self._raw = raw
        #: In lower case, with blanks between words and one at each end, so offsets are one more.
        self.search_text = f" {searchable(self.text)} "
        self.tokens = self.search_text.split()
        self.words = frozenset(self.tokens)

    @property
    def editable(self) -> bool:
        """An id or a path is looked up, and an enum has no member for a new value."""
        return self.kind not in ("id", "enum")

    @lazy
    def lower(self) -> str:
        """The text in lower case, with every offset the same."""
        return self.text.replace("\u0130", "i").lower()

    @lazy
    def layout(self) -> Layout:
        return Layout(self.text, self.path)

    @lazy
    def protected(self) -> Protected:
        return Protected(self.text)

    @lazy
    def fields(self) -> list[Field]:
        """Its labelled values: those of "Label: value" lines, or else the whole of it under its key."""
        found = []
        if self.kind == "text":
            found = labelled_values(self.text)
        if found and "=" in self.text:
            found = [field for field in found if not self._is_assigned_in_code(field)]
        if found and "\n" in self.text:
            return under_headings(self.text, found)
        if not found and self.field and len(self.text) <= _LONGEST_VALUE and self.kind != "key":
            start = len(self.text) - len(self.text.lstrip())
            return [Field(label_of(self.field), start, max(start, len(self.text.rstrip())))]
        return found

    @lazy
    def foreign(self) -> list[int]:
        """The edges of the stretches that are not English, in order."""
        edges: list[int] = []
        if self.kind != "text" or _is_plainly_english(self.words, self._raw):
            return edges
        for start, end in sorted(_foreign_stretches(self.mapped, self.search_text, self.words, self._raw)):
            if edges and start <= edges[-1]:
                edges[-1] = max(end, edges[-1])
            else:
                edges += (start, end)
        return edges

    @lazy
    def word_pairs(self) -> frozenset[tuple[str, str]]:
        """The words, in lower case, that have one blank between them."""
        return frozenset(_PAIR.findall(self.text.lower()))

    @property
    def parent(self) -> Label:
        if len(self.path) > 1:
            return label_of(self.path[-2])
        return ()

    def is_foreign(self, position: int) -> bool:
        return bisect_right(self.foreign, position) % 2 == 1

    def field_at(self, position: int) -> Field | None:
        if not self.fields:
            return None
        at = bisect_right(self.fields, position, key=_START) - 1
        if at >= 0 and position < self.fields[at].end:
            return self.fields[at]
        return None

    def is_of_another(self, position: int) -> bool:
        """In a short value under "Referee" or "spouse". A longer one may be what they wrote."""
        field = self.field_at(position)
        if field is None or not (is_of_another(field.label) or is_of_another(self.parent)):
            return False
        value = self.text[field.start : field.end]
        return value.count(" ") < 8 and not _PRONOUN.search(value)

    def _is_assigned_in_code(self, field: Field) -> bool:
        is_assigned = "=" in self.text[field.label_start : field.start]
        return is_assigned and self.protected.covers(field.start, field.end)

    def places_of_any(self, sought: Iterable[str]) -> list[int]:
        """Where any of these lower-case words starts."""
        return [at for word in self.words.intersection(sought) for at in self.places(word)]

    def places(self, word: str) -> list[int]:
        """Where a lower-case word or phrase starts."""
        if word not in self.words and not self.words.issuperset(word.split()):
            return []
        # `find` looks for the last character first, so it is slow if that is as common as a blank.
        sought = f" {word}"
        text = self.search_text
        found = []
        at = text.find(sought)
        while at >= 0:
            if text.startswith(" ", at + len(sought)):
                found.append(at)
            at = text.find(sought, at + 1)
        return found


def matches_near(
    pattern: re.Pattern[str], text: str, places: Iterable[int], reach: int
) -> Iterator[re.Match[str]]:
    """The matches that start at one of `places`, or at most `reach` before it.

    A few look-ups of words, and a search around each, are several times faster than a search of a whole text.
    """
    done = 0
    for place in sorted(places):
        for match in pattern.finditer(text, max(done, place - reach), place + _LONGEST_MATCH):
            if match.start() > place:
                break
            done = match.end()
            yield match


def _is_plainly_english(vocabulary: Set[str], raw: str) -> bool:
    """A quick yes for most text: no escape, accent or foreign word, and too short or too English to doubt."""
    if not raw.isascii() or "\\" in raw or "&" in raw or not _FOREIGN.isdisjoint(vocabulary):
        return False
    return len(vocabulary) < _LONG_CLAUSE or len(FUNCTION_WORDS & vocabulary) > 2 + len(vocabulary) // 40


def _foreign_stretches(
    mapped: MappedText, search_text: str, vocabulary: Set[str], raw: str
) -> Iterator[tuple[int, int]]:
    """The stretches that are not English, where "son" and "her" mean something else.

    `vocabulary` has the words of `search_text`, and `raw` is the text with its accents.
    """
    text = mapped.text
    if not text.isascii():
        yield from (run.span() for run in _OTHER_SCRIPT.finditer(text))
    if len(vocabulary) < 3:
        return
    hints = set(_FOREIGN & vocabulary)
    if not raw.isascii() and _ACCENT.search(raw):
        accented = (word for word in raw.split() if not word.isascii() and word.islower())
        hints.update(part for word in accented for part in searchable(plain(word)).split())
    if len(_ENGLISH & vocabulary) > _PLAINLY_ENGLISH * min(len(vocabulary), 200) and len(hints) < _MANY_HINTS:
        stretches = _lines_with(hints, text, search_text)
    elif hints or len(vocabulary) >= _LONG_CLAUSE:
        stretches = [(0, len(text))]
    else:
        return
    for clause in (clause for stretch in stretches for clause in _CLAUSE.finditer(text, *stretch)):
        found = clause[0].lower().split()
        english = len(_ENGLISH.intersection(found))
        if len(found) > 2 and english * 6 < len(found) and _is_foreign(mapped, clause, english):
            yield clause.span()


def _lines_with(hints: Set[str], text: str, search_text: str) -> list[tuple[int, int]]:
    lines = set()
    for hint in hints:
        at = search_text.find(f" {hint} ")
        while at >= 0:
            end = at + 1
            if not text[at : at + 2].isupper():  # "Chicago, IL"
                end = text.find("\n", at) % (len(text) + 1)
                lines.add((text.rfind("\n", 0, at) + 1, end))
            at = search_text.find(f" {hint} ", end)
    return sorted(lines)


def _is_known(word: str) -> bool:
    """A chat writes its places in lower case."""
    return is_word(word) or is_place(word)


def _is_foreign(mapped: MappedText, clause: re.Match[str], english: int) -> bool:
    found = _WORD.findall(clause[0])
    # Capitals mark names, which are no evidence: "Los Angeles", "Banco de Chile".
    lower = [word for word in found if word.islower()]
    unknown = [word for word in lower if word not in _FOREIGN and len(word) > 2 and not _is_known(word)]
    hints = sum(word in _FOREIGN for word in (*lower, *(w.lower() for w in found[:1] if w.istitle())))
    if not unknown:
        return hints > english + 2
    written = mapped.written(*clause.span()).split()
    # One word with an accent is a loan: "plays pétanque".
    accented = sum(word.islower() and not word.isascii() for word in written)
    if hints or len(unknown) > 1 or accented > 1:
        hints += accented
    if hints > english:
        return 2 * (len(unknown) + hints) >= len(lower)
    return not english and len(lower) >= _LONG_CLAUSE and len(unknown) >= 0.75 * len(lower)
