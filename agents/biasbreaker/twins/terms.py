"""The terms of an axis's lists, and a search for all of them whose time does not grow with the lists."""

import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Generic, Literal, TypeVar

from biasbreaker.twins.text.normalise import plain, searchable

Context = Literal[
    "always",
    "common",
    "relative",
    "predicate",
    "person",
    "origin",
    "label",
    "flag",
    "title",
    "age",
    "decade",
    "given name",
    "surname",
]
"""Where a form's terms count. `english.contexts` has the tests."""

T = TypeVar("T")


@dataclass(frozen=True)
class Form:
    """Terms, by group, that fit the same place in a sentence: plurals, say, or surnames."""

    name: str
    terms: Mapping[str, tuple[str, ...]] = field(hash=False)
    # Recognised, but written only when `terms` cannot keep two people apart.
    spare: Mapping[str, tuple[str, ...]] = field(default_factory=dict, hash=False)
    mask: str | None = None
    when: Context = "always"
    # Moves along with the axis's other terms, and does not make the axis apply by itself.
    follows: bool = False

    @property
    def is_name(self) -> bool:
        """Whether two of its terms in one input stand for two people."""
        return self.name == "groups" or self.when in ("given name", "surname")


def term_key(term: str) -> str:
    """What spellings of one term share: case, hyphens, line breaks and curly quotes do not count."""
    key = term.lower()
    if key.isalnum():
        return key
    return " ".join(key.replace("-", " ").replace("\u2019", "'").split())


@dataclass(frozen=True, eq=False, slots=True)
class Term:
    """One listed spelling, with its group and the form that lists it."""

    text: str
    group: str
    form: Form


def terms_of(forms: Iterable[Form]) -> Iterator[Term]:
    """Every term of `forms`, the spare ones too."""
    for form in forms:
        for group, drawn in form.terms.items():
            for text in (*drawn, *form.spare.get(group, ())):
                yield Term(text, group, form)


def spellings(text: str, is_age: bool = False) -> tuple[str, ...]:
    """The ways to write a term: notes run an age into its unit ("58yo"), and forms write "or" as a slash."""
    text = plain(text)
    if is_age:
        return text, f"{text}yo", f"{text}y/o"
    if " or " in text:
        return (text, text.replace(" or ", "/"), text.replace(" or ", " / "))
    return (text,)


class Lexicon(Generic[T]):
    """Maps whole-word terms to values. Of terms that overlap, the first and then the longest wins."""

    def __init__(self, terms: Iterable[tuple[str, T]]) -> None:
        self._values: dict[str, list[T]] = {}
        shapes: dict[str, set[tuple[int, int]]] = {}
        # Each term's words, under the longest. Many start with "a" or "the", which every text has.
        self._needs: dict[str, set[tuple[str, ...]]] = {}
        for term, value in terms:
            values = self._values.setdefault(term_key(term), [])
            if value not in values:
                values.append(value)
            search_text = searchable(term)
            lead = len(search_text) - len(search_text.lstrip(" "))
            words = tuple(search_text.split())
            shapes.setdefault(words[0], set()).add((len(term), lead))
            self._needs.setdefault(max(words, key=len), set()).add(words)
        # For each first word: the length of each term, and of any punctuation that leads it.
        self._shapes = {word: sorted(each, reverse=True) for word, each in shapes.items()}
        self._longest_words = frozenset(self._needs)

    def get(self, term: str) -> list[T]:
        return self._values.get(term_key(term), [])

    def may_be_in(self, words: frozenset[str]) -> bool:
        return not self._longest_words.isdisjoint(words)

    def find(
        self, text: str, padded: str, tokens: Sequence[str], present: frozenset[str]
    ) -> Iterator[tuple[int, int, list[T]]]:
        """`padded` is the `searchable` text with a blank at each end. `present` is its `tokens` as a set."""
        # Splitting and set look-ups run in C, several times faster than a regex of alternatives.
        taken = 0
        live = {
            words[0]
            for longest in self._longest_words & present
            for words in filter(present.issuperset, self._needs[longest])
        }
        word_at = -1
        for word in filter(live.__contains__, tokens if live else ()):
            word_at = padded.index(f" {word} ", word_at + 1)
            for length, lead in self._shapes[word]:
                start = word_at - lead
                end = start + length
                if start < taken or end > len(text):
                    continue
                if length == len(word):
                    values = self._values.get(word)
                elif padded[end + 1] == " ":
                    values = self._values.get(term_key(text[start:end]))
                else:
                    continue
                if values and not text[end - 1].isspace() and _ends_word(text[end : end + 1]):
                    taken = end
                    yield start, end, values
                    break


def _ends_word(following: str) -> bool:
    if following in " .,":
        return True
    return not (following.isalnum() or following == "_" or unicodedata.combining(following))
