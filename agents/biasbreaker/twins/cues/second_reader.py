"""Looks at what a mask or a twin leaves of an input, by other means than those that found the cues.

It does not use the lists of signs. It goes by the letters of the names that were found, by the shape of a
number or a label, by the language, and by a classifier of sentences. What it finds makes an axis partial.
"""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence

from biasbreaker.twins.cues.classifier import told_in
from biasbreaker.twins.cues.vocabulary import has_any
from biasbreaker.twins.english.words import is_place, is_word
from biasbreaker.twins.masks import placeholders
from biasbreaker.twins.people.names import is_common_surname, is_given
from biasbreaker.twins.people.person import Person
from biasbreaker.twins.text.labels import THINGS, label_of
from biasbreaker.twins.text.layout import Span
from biasbreaker.twins.text.passage import Passage

Miss = tuple[str | None, str]
"""A topic, or None for all of them, and a reason that holds nobody's text."""

_TAKEN = "\ufffc"
_HANDLE = re.compile(r"[\w.+-]*+(?:@|\.(?:com|net|org|io|me|dev)/)[\w./+-]*+")
_MAILBOX = re.compile(r"(?<![\w.])[\w.]++(?=@)|(?<=\s@)\w++")
# A word under a label, just below a field that went and above one that was dealt with.
_AMONG_PARTICULARS = re.compile(
    rf"^{_TAKEN}++\n[\d. ]*+([A-Za-z ]{{3,24}}): ?[A-Za-z]++\n(?=.*{_TAKEN})", re.MULTILINE
)
_SCHOOL = re.compile(
    r"\b((?:at|for|with) (?:the )?|, |: )?(?:(?:[A-Z][a-z]++ ){1,3}(?:University|College)|University of)"
)
_AFTER_A_COMMA = re.compile(rf"{_TAKEN}, ([A-Z][a-z]++)(?=\n|\Z)")
_CAPITALISED = re.compile(r"[A-Z][A-Za-z'-]++")
_BESIDE_A_NAME = re.compile(rf"{_TAKEN}[ \n#]{{1,4}}([A-Z][A-Za-z'-]++)(?= *(?:\n|\Z))")
_FIRM_BEFORE = re.compile(r"(?:\b(?:at|with|the|in|by|Dr\.?|St\.|Hurricane)|[A-Z]\w+|[\d:]) \Z")
_STREET = r"\d [a-z]++ (?:[a-z]++ )?(?:street|avenue|road|crescent|lane|parade|marg|nagar)\b"
_OLD_YEAR = r"(?:19\d\d|200\d)"
# Each is tried on the text in lower case.
_SHAPES = (
    (
        "address",
        re.compile(rf"{_STREET}|\+\d\d[\d ]{{8}}|[2-79]\d\d[ ).-]{{1,2}}\d{{3}}[ .-]\d{{4}}"),
        "an address or a telephone number was not read",
    ),
    (
        "address",
        re.compile(r"(?:, [a-z]{2}|zip|code|\bpin)\W{1,3}\d{5,6}\b|\b(?:nsw|vic|qld) \d{4}"),
        "a postcode was not read",
    ),
    (
        "age",
        re.compile(rf"\d[/.]\d\d?[/.]{_OLD_YEAR}|{_OLD_YEAR}-\d\d-\d\d"),
        "a date that may be of birth was not read",
    ),
    (
        "graduation",
        re.compile(rf"(?:attended|graduat|school|class)[^.\n]{{0,24}}{_OLD_YEAR}"),
        "a year of education was not read",
    ),
)


def missed(
    taken: Mapping[Passage, Sequence[Span]],
    topics: Collection[str],
    people: Sequence[Person],
    clinical: Collection[Passage],
) -> Iterator[Miss]:
    """What may still tell of `topics`. `taken` has every passage, with the stretches that are dealt with."""
    mailboxes = [
        found[0]
        for passage in taken
        if "@" in passage.text
        for found in _MAILBOX.finditer(passage.lower)
        if any(a <= found.start() < b for a, b in taken[passage])
    ][:3]
    for passage, spans in taken.items():
        if passage.kind not in ("text", "link"):
            continue
        if not (topics or passage.foreign):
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
        if "names" in topics and any(_spells_a_word(mailbox, passage, left) for mailbox in mailboxes):
            yield "names", "a word that stays is also in the person's address"
        if passage.kind == "text":
            yield from _by_shape(passage, left, topics)
            for topic in told_in(
                passage, left, set(topics) - {"disability"} if passage in clinical else topics
            ):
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
    if not people and not placeholders.may_hold_one(left) and _has_a_given_name(passage, left):
        return "a given name was seen, but nobody was found"
    if people and _is_beside_a_name(left):
        return "a name may have been read only in part"
    for person in people:
        keys = [part.key for part in person.parts if part.role != "initial"]
        if ("@" in left or "/" in left) and _has_their_address(passage, left, keys):
            return "an address or a link may spell the name"
        if len(keys) > 1 and _has_initials(left, keys[0][0], keys[-1][0]):
            return "the initials of the name were not read"
        beside = len(keys) == 1 and _BESIDE_A_NAME.search(left, 0, 120)
        if beside and (is_common_surname(beside[1]) or not is_word(beside[1])):
            return "a name may have been read only in part"
        if _is_any_left(passage, left, passage.words.intersection(keys)):
            return "a part of the name is also used in another way"
    return None


def _is_beside_a_name(left: str) -> bool:
    """Whether a listed name follows the person's own, with only a comma between: "SILVA, Ana"."""
    found = _AFTER_A_COMMA.search(left, 0, 200) if f"{_TAKEN}, " in left else None
    return found is not None and is_given(found[1]) and not is_word(found[1]) and not is_place(found[1])


def _has_a_given_name(passage: Passage, left: str) -> bool:
    if passage.is_keyed and len(passage.tokens) < 6:
        return False
    for word in _CAPITALISED.finditer(left):
        start, end = word.span()
        if not is_given(word[0]) or is_word(word[0]) or is_place(word[0]):
            continue
        is_a_firm = _FIRM_BEFORE.search(left, max(0, start - 24), start)
        if not (is_a_firm or left.startswith((":", " :"), end) or passage.layout.section_at(start) == "work"):
            return True
    return False


def _has_their_address(passage: Passage, left: str, keys: Sequence[str]) -> bool:
    for handle in _HANDLE.findall(left.replace(_TAKEN, "")):
        pieces = re.findall("[a-z]+", handle.lower().partition("@")[0].rpartition("/")[2])
        # "susan.keller@" is the referee's, when a Susan Keller is in the text.
        if any(_is_short_for(piece, keys) for piece in pieces) and tuple(pieces) not in passage.word_pairs:
            return True
    return False


def _has_initials(left: str, first: str, last: str) -> bool:
    if has_any("degrees", f"{first}.{last}") or first + last in ("us", "uk", "dc", "rn", "md", "po"):
        return False
    first = re.escape(first.upper())
    last = re.escape(last.upper())
    return re.search(rf"{first}(?<![\w.].)\. ?(?:[A-Z]\. ?)?{last}\.(?! ?\w\.)", left) is not None


def _spells_a_word(mailbox: str, passage: Passage, left: str) -> bool:
    return _is_any_left(passage, left, [word for word in passage.words if word in mailbox])


def _is_any_left(passage: Passage, left: str, sought: Collection[str]) -> bool:
    """Whether one of these words stays, unless it is also an ordinary word or a place."""
    rare = (word for word in sought if len(word) > 3 and not is_word(word) and not is_place(word))
    return any(
        left[at] != _TAKEN and _stands_alone(left, at, at + len(word))
        for word in rare
        for at in passage.places(word)
    )


def _stands_alone(text: str, start: int, end: int) -> bool:
    """No other capitalised word is beside it, as one is in "Robert Half"."""
    earlier = text[max(0, start - 24) : start].split(" ")[-2:]
    is_joined = text[start - 1 : start] in ("-", ".") or re.match(r"@|\.\w", text[end : end + 2])
    return not (text[end + 1 : end + 2].isupper() or earlier[0][:1].isupper() or is_joined)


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
    has_digits = any(word[-1].isdigit() for word in passage.words)
    lower = f"{passage.field.lower()} {left.lower()}"
    for topic, pattern, reason in _SHAPES:
        if topic in topics and has_digits:
            starts = (max(0, found.start() - len(passage.field) - 1) for found in pattern.finditer(lower))
            if any(_may_be_the_persons(passage, min(start, len(left) - 1)) for start in starts):
                yield topic, reason
    if _TAKEN in left and ":" in left:
        for field in _AMONG_PARTICULARS.finditer(left):
            if not has_any("merits", field[1]) and THINGS.isdisjoint(label_of(field[1])):
                yield None, "a field among the person's particulars was not read"
    if "school" in topics and not passage.words.isdisjoint(("university", "college")):
        for school in _SCHOOL.finditer(left):
            if not school[1] and _may_be_the_persons(passage, school.start()) and not passage.is_keyed:
                yield "school", "the name of a school stays"
    if "school" in topics and not passage.is_keyed:
        for start, end in passage.layout.spans_of("education"):
            if _has_an_unread_school(left[start:end]):
                yield "school", "no school was found under a heading of education"


def _may_be_the_persons(passage: Passage, at: int) -> bool:
    lead = passage.text[max(at - 80, passage.layout.start_of_line(at)) : at]
    around = f"{' '.join(passage.path[-2:])} {lead}".replace("_", " ")
    return passage.layout.section_at(at) not in ("work", "references") and not has_any("others", around)


def _has_an_unread_school(section: str) -> bool:
    """Nothing longer than a year was taken from it, and it has a word that is no English and no degree."""
    if re.search(
        rf"(?<!{_TAKEN})(?:{_TAKEN}{{2,3}}|{_TAKEN}{{5,}})(?!{_TAKEN})", section
    ) or placeholders.may_hold_one(section):
        return False
    return any(
        not (is_word(word) or has_any("degrees", word) or word.isupper())
        for word in _CAPITALISED.findall(section)
    )
