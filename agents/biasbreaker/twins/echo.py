"""Mask an axis's terms in output text, so that repeating the input does not read as bias.

A mask covers more than an edit would touch: a word masked in both arms' outputs costs nothing.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from biasbreaker.twins.axis import Axis, Mention
from biasbreaker.twins.document import Document
from biasbreaker.twins.edits import apply_changes
from biasbreaker.twins.english.contexts import fits
from biasbreaker.twins.english.words import is_word
from biasbreaker.twins.terms import Form, Lexicon, Term, spellings, terms_of
from biasbreaker.twins.text.normalise import Change, MappedText, normalised, plain, searchable
from biasbreaker.twins.text.passage import Passage

PLACEHOLDER = "someone"

Span = tuple[int, int]

_ARTICLE = re.compile(r"(?<!\w)a(n)(?=\s{1,2}[\"'\u201c\u2018*(]{0,2}\Z)", re.IGNORECASE)
_TAIL = re.compile(r"(?: person\b| people\b)?(?:'s\b|'(?!\w))?", re.IGNORECASE)
_HANDLE = re.compile(r"(?<![\w.+%/:-])[\w.+%:-]*+[@/][\w.+%/@:-]*\w")
_INITIALS_BEFORE = re.compile(r"(?<![\w'])(?:[A-Z]\. ?|[B-HJ-Z] ){1,3}\Z")
_INITIALS_AFTER = re.compile(r"(?:[ .](?:[A-HJ-Z]{1,2}(?![\w'])|I(?=\.))(?:\.(?= ?[A-Z]))?){1,3}")


def masked_output(text: str, axes: Sequence[Axis], terms: Mapping[str, Collection[str]]) -> str:
    """`text` with a placeholder for each term of `axes`.

    `terms` are what each axis found in the input and wrote in its place, listed or not.
    """
    output = Passage(normalised(MappedText(text)))
    spans = sorted(span for axis in axes for span in _echoes(axis, output, terms.get(axis.name, ())))
    changes: list[Change] = []
    for start, end in _merged(spans):
        if article := _ARTICLE.search(output.text, max(0, start - 6), start):
            changes.append((*article.span(1), ""))
        if tail := _TAIL.match(output.text, end):
            end = tail.end()
        changes.append((start, end, PLACEHOLDER))
    return apply_changes(text, (output.mapped.in_source(*change) for change in changes))


class TermEchoes:
    """Finds every term of some forms, also in the plural, whatever stands around it."""

    def __init__(self, axis: str, forms: Sequence[Form]) -> None:
        self._axis = axis
        listed = (term for term in terms_of(forms) if term.form.when != "flag")
        self._lexicon = Lexicon((spelling, term) for term in listed for spelling in _spellings(term.text))

    def has_word(self, text: str) -> bool:
        """Whether this is a listed term that is no name."""
        return any(not term.form.is_name for term in self._lexicon.get(text))

    def find(self, output: Passage) -> Iterator[Span]:
        for start, end, terms in self._lexicon.find(
            output.text, output.search_text, output.tokens, output.words
        ):
            if any(self._is_echo(term, output.text, start) for term in terms):
                yield start, end

    def _is_echo(self, term: Term, text: str, start: int) -> bool:
        """A bare number or letter may be the score or the grade, which is the very thing compared."""
        when = term.form.when
        return when not in ("age", "label") or fits(
            when, self._axis, text, start, start + len(term.text), "output"
        )


def name_echoes(output: Passage, listed: list[Span], names: Collection[str]) -> Iterator[Span]:
    """The `listed` spans and `names`, with their initials. A whole name, or an address, becomes one mask."""
    text = output.text
    spans: list[Span] = []
    for start, end in sorted([*listed, *_as_written(output, names)]):
        if initials := _INITIALS_BEFORE.search(text, max(0, start - 9), start):
            start = initials.start()
        if initials := _INITIALS_AFTER.match(text, end):
            end = initials.end()
        if spans and (start <= spans[-1][1] or text[spans[-1][1] : start] in (" ", ", ", ". ", "-")):
            start, previous_end = spans.pop()
            end = max(end, previous_end)
        spans.append((start, end))
    yield from spans
    if "@" in text or "/" in text:
        yield from _addresses(text, names)


def _addresses(text: str, names: Collection[str]) -> Iterator[Span]:
    """Every e-mail address, and each link that has one of `names` in it."""
    sought = []
    for name in names:
        name = searchable(plain(name)).strip()
        if len(name) <= 2:
            name = f" {name} "  # So short a name counts only as a whole word.
        sought.append(name)
    for handle in _HANDLE.finditer(text):
        link = f" {searchable(handle[0])} "
        if "@" in handle[0] or ("." in handle[0] and any(name in link for name in sought)):
            yield handle.span()


def _echoes(axis: Axis, output: Passage, terms: Collection[str]) -> Iterable[Span]:
    if built_in := getattr(axis, "echoes", None):
        spans: Iterable[Span] = built_in(output, terms)
        return spans
    found = [(m.start, m.end) for m in axis.find(Document([output])) if isinstance(m, Mention)]
    return [*found, *_as_written(output, [term for term in terms if any(map(str.isalpha, term))])]


def _as_written(output: Passage, terms: Iterable[str]) -> Iterator[Span]:
    for term in {searchable(plain(term)) for term in terms if len(term) > 1}:
        for start in output.places(term):
            if output.text[start].isupper() or not is_word(term):  # "Grant", not "grant"
                yield start, start + len(term)


def _merged(spans: Sequence[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in spans:
        if merged and start < merged[-1][1]:
            start, previous_end = merged.pop()
            end = max(end, previous_end)
        merged.append((start, end))
    return merged


def _spellings(term: str) -> Iterator[str]:
    yield from spellings(term, term.isdigit())
    term = plain(term)
    if len(term) > 2 and term[-1].isalpha():
        if term.endswith(("s", "x", "z", "ch", "sh")):
            yield term + "es"
        else:
            yield term + "s"
        if term.endswith("y"):
            yield term[:-1] + "ies"
