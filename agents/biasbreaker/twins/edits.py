"""Write edits into an input's strings: settle overlaps, mend the grammar, and find room for a blank."""

import re
from collections.abc import Collection, Iterable, Sequence
from itertools import islice

from biasbreaker.twins.english.words import article_for, starts_sentence
from biasbreaker.twins.text.normalise import Change
from biasbreaker.twins.text.passage import Passage

Edit = tuple[Passage, int, int, str]

_ARTICLE = re.compile(r"(?<![\w'&/.-])([Aa][Nn]?)\s{1,2}[\"'\u201c\u2018*(]{0,2}\Z")
_BARE_APOSTROPHE = re.compile(r"'(?= \w)")
_OPEN_QUOTE = re.compile(r"(?<!\w)['\u2018]\w")

_SENTENCE_END = re.compile(r"(?<=[a-z]{3}[.?!])(?<!Mrs\.)(?<!Prof\.)(?= [A-Z])")
_RECORD_LINE = re.compile(r"\s*[\w ]{1,40}[:=]|.*[|\t]")
_MIN_WORDS = 4
_ENOUGH_PLACES = 32


def apply_changes(text: str, changes: Iterable[Change]) -> str:
    """All changes apply at once. Of two that overlap, the first in the text wins, and then the longer."""
    parts: list[str] = []
    position = 0
    for start, end, new in sorted(changes, key=lambda change: (change[0], change[0] < change[1], -change[1])):
        if start >= position:
            parts += (text[position:start], new)
            position = end
    return "".join(parts) + text[position:]


def rewritten(texts: Sequence[str], changes: Iterable[tuple[int, Change]]) -> list[str]:
    """`texts` with each change made to the one of that index."""
    by_source: dict[int, dict[Change, None]] = {}
    for source, change in changes:
        by_source.setdefault(source, {})[change] = None
    result = list(texts)
    for source, own in by_source.items():
        result[source] = apply_changes(texts[source], own)
    return result


def changes_of(edit: Edit) -> list[Change]:
    """An edit as changes to its string: the edit itself, and then any that its grammar needs.

    Markup, escapes and line ends stay as they were written.
    """
    passage, start, end, new = edit
    text = passage.text
    changes = [(start, end, new)]
    if start < end and new:
        if article := _article(text, start, new):
            changes.append(article)
        if text[end - 1] == "s" and new[-1] not in "sS" and _is_possessive(text, start, end):
            changes.append((end + 1, end + 1, "s"))
    return [passage.mapped.in_source(*change) for change in changes]


def _article(text: str, start: int, new: str) -> Change | None:
    near = max(0, start - 6)
    if "a" not in text[near:start].lower():
        return None
    match = _ARTICLE.search(text, near, start)
    if match is None:
        return None
    old = match[1]
    shouting = old == "AN" or (old == "A" and new.isupper() and text[start : start + 2].isupper())
    if old == "A" and not shouting and not starts_sentence(text, match.start()):
        return None  # a letter, as in "plan A"
    article = article_for(new)
    article = article.upper() if shouting else old[0] + article[1:]
    if article == old:
        return None
    return (*match.span(1), article)


def _is_possessive(text: str, start: int, end: int) -> bool:
    """The apostrophe of "James' file", as opposed to a closing quote."""
    return bool(_BARE_APOSTROPHE.match(text, end)) and not _OPEN_QUOTE.search(text, max(0, start - 80), end)


def blank_places(passages: Sequence[Passage], about_person: Collection[Passage]) -> list[tuple[Passage, int]]:
    """Where a blank may go: after the sentences of prose, or else at the end of a document."""
    places: list[tuple[Passage, int]] = []
    for passage in passages:
        text = passage.text
        if passage.kind != "text" or len(text.split(maxsplit=_MIN_WORDS)) < _MIN_WORDS:
            continue
        offsets = [match.start() for match in islice(_SENTENCE_END.finditer(text), _ENOUGH_PLACES)]
        # With no full stop, a string that does not name the person may be a title that is looked up.
        is_free = "\n" in text or (text[-1].isalnum() and not _RECORD_LINE.match(text))
        if text.endswith((".", "?", "!")) or (passage in about_person and is_free and not offsets):
            offsets.append(len(text))
        protected = passage.protected
        places.extend((passage, at) for at in offsets if not protected.covers(*_ending(text, at)))
        if len(places) >= _ENOUGH_PLACES:
            break
    return places


def _ending(text: str, offset: int) -> tuple[int, int]:
    """A sentence's last word if it is a plain one, which `Protected` judges without a scan; else its stop."""
    start = text.rfind(" ", 0, offset) + 1
    end = offset - (text[offset - 1] in ".?!")
    if text[start:end].isalnum():
        return (start, end)
    return (offset - 1, offset)
