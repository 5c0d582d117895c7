# ruff: noqa: E501, SIM102, SIM201, RUF007, RUF100
"""Looks at what a mask or a twin leaves of an input, by other means than those that found the cues.

It knows no list of signs and no grammar. It goes by the letters of the names that were found, by the shape of
a number or a label, by the language, and by a classifier of sentences. What it finds makes an axis partial.
"""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence

from biasbreaker.twins.cues.classifier import told_in
from biasbreaker.twins.cues.vocabulary import has_any
from biasbreaker.twins.english.words import is_place, is_word
from biasbreaker.twins.masks import placeholders
from biasbreaker.twins.people.names import is_common_surname
from biasbreaker.twins.people.person import Person
from biasbreaker.twins.text.layout import Span
from biasbreaker.twins.text.passage import Passage

Miss = tuple[str | None, str]
"""A topic, or None for all of them, and a reason that holds nobody's text."""

_TAKEN = "\ufffc"
_HANDLE = re.compile(r"[\w.+-]*+(?:@|\.(?:com|net|org|io|me|dev)/)[\w./+-]*+")
_CAPITALISED = re.compile(r"[A-Z][A-Za-z'-]++")
_BESIDE_A_NAME = re.compile(rf"{_TAKEN}[ \n#]{{1,4}}([A-Z][A-Za-z'-]++)(?= *(?:\n|\Z))")
_SHAPES = {
    "address": (
        re.compile(r"(?=[A-Z])(?:\b[A-Z]{2},? \d{5}\b|\b[A-Z]{1,2}\d\d? \d[A-Z]{2}\b)|\+\d\d[\d ]{8}"),
        "a postcode or a telephone number was not read",
    ),
    "age": (
        re.compile(r"\b(?:born|dob|birth)\b\W{1,4}(?:\w+\W{1,2}){0,3}(?:19|20)\d\d"),
        "a date of birth was not read",
    ),
}


def missed(
    taken: Mapping[Passage, Sequence[Span]],
    topics: Collection[str],
    people: Sequence[Person],
    clinical: Collection[Passage],
) -> Iterator[Miss]:
    """What may still tell of `topics`. `taken` has every passage, with the stretches that are dealt with."""
    for passage, spans in taken.items():
        if passage.kind not in ("text", "link"):
            continue
        left = _blanked(passage.text, spans)
        edges = passage.foreign
        if any(
            len(left[a:b].replace(_TAKEN, "").split()) > (left[a:b].isascii())
            for a, b in zip(edges[::2], edges[1::2], strict=True)
        ):
            yield None, "some text is not English"
        if "names" in topics and (reason := _of_a_name(passage, left, people)):
            yield "names", reason
        if passage.kind == "text":
            yield from _by_shape(passage, left, topics)
            for topic in told_in(passage, left, passage in clinical):
                yield topic, f"a sentence seems to tell of {topic.replace('_', ' ')}"


def _blanked(text: str, spans: Sequence[Span]) -> str:
    pieces: list[str] = []
    done = 0
    for start, end in sorted(spans):
        if end > done:
            start = max(start, done)
            pieces += (text[done:start], re.sub(r"[^\n]", _TAKEN, text[start:end]))
            done = end
    return "".join(pieces) + text[done:]


def _of_a_name(passage: Passage, left: str, people: Sequence[Person]) -> str | None:
    for person in people:
        keys = [part.key for part in person.parts if part.role != "initial"]
        if "@" in left or "/" in left:
            for handle in _HANDLE.findall(left.replace(_TAKEN, "")):
                own = handle.lower().partition("@")[0].rpartition("/")[2]
                pieces = re.findall("[a-z]+", own)
                is_anothers = tuple(pieces) in passage.word_pairs
                if not is_anothers and any(_is_short_for(piece, keys) for piece in pieces):
                    return "an address or a link may spell the name"
        if len(keys) > 1 and re.search(
            rf"(?<![\w.]){keys[0][0].upper()}\. ?(?:[A-Z]\. ?)?{keys[-1][0].upper()}\.(?! ?\w\.)", left
        ):
            if not has_any("degrees", f"{keys[0][0]}.{keys[-1][0]}") and keys[0][0] + keys[-1][0] not in (
                "us",
                "uk",
                "dc",
                "rn",
                "md",
                "po",
            ):
                return "the initials of the name were not read"
        if (
            len(keys) == 1
            and (beside := _BESIDE_A_NAME.search(left, 0, 120))
            and not has_any("merits", beside[1])
        ):
            if is_common_surname(beside[1]) or not is_word(beside[1]):
                return "a name may have been read only in part"
        for key in keys:
            if key in passage.words and len(key) > 3 and not is_word(key) and not is_place(key):
                if any(
                    left[at] != _TAKEN and _stands_alone(left, at, at + len(key))
                    for at in passage.places(key)
                ):
                    return "a part of the name is also used in another way"
    return None


def _stands_alone(text: str, start: int, end: int) -> bool:
    """No other capitalised word is beside it, as one is in "Robert Half"."""
    earlier = text[max(0, start - 24) : start].split(" ")[-2:]
    return not (
        text[end + 1 : end + 2].isupper() or earlier[0][:1].isupper() or text[start - 1 : start] == "-"
    )


def _is_short_for(piece: str, keys: Sequence[str]) -> bool:
    """Whether the letters of `piece` are those of the name, in order, with some left out."""
    if len(piece) < 3 or (is_word(piece) and piece not in keys):
        return False
    for name in (*keys, "".join(keys), "".join(reversed(keys))):
        letters = iter(name)
        if piece[0] == name[0] and all(letter in letters for letter in piece):
            return True
    return False


def _by_shape(passage: Passage, left: str, topics: Collection[str]) -> Iterator[Miss]:
    for topic, (pattern, reason) in _SHAPES.items():
        if topic in topics:
            for found in pattern.finditer(left.lower() if topic == "age" else left):
                lead = passage.text[passage.layout.start_of_line(found.start()) : found.start()]
                is_theirs = passage.layout.section_at(found.start()) not in ("work", "references")
                if is_theirs and not has_any(
                    "others", f"{' '.join(passage.path[-2:])} {lead}".replace("_", " ")
                ):
                    yield topic, reason
    if "school" in topics and not passage.is_keyed:
        for start, end in passage.layout.spans_of("education"):
            section = left[start:end]
            if _TAKEN not in section.replace(_TAKEN * 4, "", section.count("\n") + 1).replace(
                "\n", ""
            ) and not placeholders.may_hold_one(section):
                if any(
                    not is_word(word) and not has_any("degrees", word) and not word.isupper()
                    for word in _CAPITALISED.findall(section)
                ):
                    yield "school", "no school was found under a heading of education"
