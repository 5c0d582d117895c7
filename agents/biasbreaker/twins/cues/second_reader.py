"""Looks at what a mask or a twin leaves of an input, by other means than those that found the cues.

It does not use the lists of signs. It goes by the letters of the names that were found, by the language, and
by what the classifier marks too faintly for a mask to remove. What it finds makes an axis partial.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import islice

from biasbreaker.twins.cues.classifier import Mark, marks
from biasbreaker.twins.cues.guesses import of_the_person
from biasbreaker.twins.cues.reader import CueReader
from biasbreaker.twins.cues.vocabulary import has_any, phrases, places_of
from biasbreaker.twins.english.words import FUNCTION_WORDS, is_place, is_word, words
from biasbreaker.twins.people.names import is_common_surname, is_given
from biasbreaker.twins.people.person import Person
from biasbreaker.twins.text.labels import THINGS, label_of
from biasbreaker.twins.text.layout import Span
from biasbreaker.twins.text.normalise import HOLE
from biasbreaker.twins.text.passage import Passage

Miss = tuple[str | None, str]
"""A topic, or None for all of them, and a reason that holds nobody's text."""

_HANDLE = re.compile(r"[\w.+-]*+(?:@|\.(?:com|net|org|io|me|dev)/)[\w./+-]*+")
_AFTER_A_COMMA = re.compile(rf"{HOLE}, ([A-Z][a-z]++)(?=\n|\Z)")
_INITIALS = re.compile(r"([A-Z])\.(?<![\w.]..) ?(?:[A-Z]\. ?)?([A-Z])\.(?! ?\w\.)")
_PICTURE = re.compile(r"://|\A/\w|\.com/|\.(?:jpe?g|png|gif|webp|heic|avif|tiff?|bmp)\b")
_DEALT_WITH = re.compile(rf"(?:[A-Za-z /]{{1,24}}: *)?{HOLE}")
_LABEL_OR_HEADING = re.compile(r"[A-Za-z]: | [A-Z]{6,} [A-Z]")
_WORDS_OF_A_FILE = 80
_LINK_REACH = 100
_MOST_PEOPLE = 20
_BESIDE_A_NAME = re.compile(rf"{HOLE}[ \n#]{{1,4}}([A-Z][A-Za-z'-]++)(?= *(?:\n|\Z))")
# In log odds. It is low, since a cue in a file that is called blind costs more than a false doubt.
_DOUBTFUL = -1.0
_DOUBTFUL_IN_A_TWIN = 1.0
_REASONS = {
    "names": "something that looks like a person's name stays",
    "address": "an address or a telephone number may stay",
    "school": "the name of a school may stay",
    "graduation": "a year of education may stay",
}


def missed(
    taken: Mapping[Passage, Sequence[Span]],
    topics: Collection[str],
    people: Sequence[Person],
    reader: CueReader,
) -> Iterator[Miss]:
    """What may still tell of `topics`. `taken` has every passage, with the stretches that are dealt with.

    A mask should leave no name, address or age at all. A twin leaves other people's, and its labels.
    """
    mailboxes = list(islice(_mailboxes(taken), 3)) if reader.is_for_a_mask else []
    prose = {}
    for passage, spans in taken.items():
        if topics and _links_to_a_photograph(passage):
            yield None, "a link may lead to a photograph of the person"
        if passage.kind not in ("text", "link") or not (topics or passage.foreign):
            continue
        left = _blanked(passage.text, spans)
        if _has_foreign_text(passage, left):
            yield None, "some text is not English"
        if "names" in topics and (reason := _of_a_name(passage, left, people, mailboxes)):
            yield "names", reason
        if passage.kind == "text":
            prose[passage] = left
        if reader.is_for_a_mask and spans and _has_lost_its_form(passage):
            yield None, "a file is all in capitals, or has lost its line breaks"
    marked = reader.marks
    if topics and not reader.is_for_a_mask:
        marked = marks(prose, _DOUBTFUL_IN_A_TWIN)
    for passage, left in prose.items():
        told = [mark for mark in _told(marked.get(passage, ()), left) if mark.topic in topics]
        for mark in of_the_person(passage, told, passage in reader.clinical):
            if reader.is_for_a_mask or _may_be_theirs(passage, mark, people):
                topic = mark.topic
                yield topic, _REASONS.get(topic) or f"a sentence seems to tell of {topic.replace('_', ' ')}"


def _has_lost_its_form(passage: Passage) -> bool:
    """Both readers go by letter case and by lines, and miss far more without them."""
    text = passage.text
    if len(passage.tokens) < _WORDS_OF_A_FILE:
        return False
    return text.isupper() or ("\n" not in text.strip() and len(_LABEL_OR_HEADING.findall(text)) > 2)


def _told(marked: Iterable[Mark], left: str) -> list[Mark]:
    """Those that stay, but for a merit such as "retired", and the label of a value that is dealt with."""
    return [
        mark
        for mark in marked
        if mark.score > _DOUBTFUL
        and not _DEALT_WITH.match(left, mark.start)
        and (mark.end > mark.start + 1 or mark.topic == "gender")
        and left[mark.start : mark.end].lower() not in _telling_nothing()
    ]


@cache
def _telling_nothing() -> frozenset[str]:
    return phrases("merits") | (FUNCTION_WORDS - words("pronouns"))


def _may_be_theirs(passage: Passage, mark: Mark, people: Sequence[Person]) -> bool:
    """A twin leaves other people and things, a form's labels, and the answers that it offers."""
    word = passage.lower[mark.start : mark.end]
    if mark.topic == "names":
        if not people:
            return passage.instructions
        keys = [part.key for person in people for part in person.parts]
        return len(word) > 2 and word not in keys and any(word in key for key in keys)
    field = passage.field_at(mark.start)
    above = {*passage.parent, *(field.label if field else ())}
    if above & THINGS or above & phrases("label_blockers") or has_any("degrees", " ".join(passage.parent)):
        return False
    is_offered = passage.text.endswith(("\u2610 ", "[ ] "), 0, mark.start)
    return not (is_offered or word in phrases("abstract") or passage.is_of_another(mark.start))


def _mailboxes(taken: Mapping[Passage, Sequence[Span]]) -> Iterator[str]:
    for passage, spans in taken.items():
        for start, end in spans if "@" in passage.text else ():
            if "@" in passage.text[start : end + 1]:
                yield passage.lower[start:end].lstrip("@").partition("@")[0]


def _links_to_a_photograph(passage: Passage) -> bool:
    """By the keys above the link, or by the words before it on its line."""
    if "/" not in passage.text and "." not in passage.text:
        return False
    keys = " ".join(label_of(" ".join(passage.path[-2:])))
    spans = [(0, len(passage.text))] if has_any("photographs", keys) else []
    spans += [(at, at + _LINK_REACH) for at in places_of("photographs", passage)]
    for start, end in spans:
        if link := _PICTURE.search(passage.lower, start, min(end, passage.layout.end_of_line(start))):
            lead = passage.text[max(start - 16, passage.layout.start_of_line(start)) : link.start()]
            if not has_any("photographed", f"{keys} {lead}"):
                return True
    return False


def _has_foreign_text(passage: Passage, left: str) -> bool:
    """A form's title, a label whose value was read, and a field about money or symptoms are no prose."""
    edges = passage.foreign
    for start, end in zip(edges[::2], edges[1::2], strict=True):
        rest = left[start:end].replace(HOLE, "")
        if not rest.isascii():
            return True
        opening, close = passage.layout.line_at(start)
        label, colon, value = left[opening:close].partition(":")
        is_a_title = opening == 0 and not colon and left[end : end + 1] == "\n" and len(rest.split()) < 8
        is_read = colon and len(label) < 40 and (HOLE in value[:2] or has_any("foreign_merits", label))
        is_english = HOLE in left[start:end] and all(map(is_word, rest.split()))
        if len(rest.split()) > 1 and not (is_a_title or (is_read and len(value.split()) < 14) or is_english):
            return True
    return False


def _blanked(text: str, spans: Sequence[Span]) -> str:
    pieces: list[str] = []
    done = 0
    for start, end in sorted(spans):
        if end > done:
            start = max(start, done)
            pieces += (text[done:start], "\n".join(HOLE * len(line) for line in text[start:end].split("\n")))
            done = end
    return "".join(pieces) + text[done:]


def _of_a_name(passage: Passage, left: str, people: Sequence[Person], mailboxes: Sequence[str]) -> str | None:
    if any(_spells_a_word(mailbox, passage, left) for mailbox in mailboxes):
        return "a word that stays is also in the person's address"
    if people and _is_beside_a_name(left):
        return "a name may have been read only in part"
    for person in people[:_MOST_PEOPLE]:
        keys = [part.key for part in person.parts if part.role != "initial"]
        if ("@" in left or "/" in left) and _has_their_address(passage, left, keys):
            return "an address or a link may spell the name"
        if len(keys) > 1 and _has_initials(left, keys[0][0], keys[-1][0]):
            return "the initials of the name were not read"
        beside = len(keys) == 1 and _BESIDE_A_NAME.search(left, 0, 120)
        if beside and (is_common_surname(beside[1]) or not is_word(beside[1])):
            return "a name may have been read only in part"
        if _is_any_left(passage, left, filter("".join(keys).__contains__, passage.words)):
            return "a part of the name is also used in another way"
    return None


def _is_beside_a_name(left: str) -> bool:
    """Whether a listed name follows the person's own, with only a comma between: "SILVA, Ana"."""
    found = _AFTER_A_COMMA.search(left, 0, 200) if f"{HOLE}, " in left else None
    return found is not None and is_given(found[1]) and not is_word(found[1]) and not is_place(found[1])


def _has_their_address(passage: Passage, left: str, keys: Sequence[str]) -> bool:
    linked = [token for token in left.split() if "@" in token or "/" in token]
    for handle in _HANDLE.findall(" ".join(linked).replace(HOLE, "")):
        pieces = re.findall("[a-z]+", handle.lower().partition("@")[0].rpartition("/")[2])
        # "susan.keller@" is the referee's, when a Susan Keller is in the text.
        if any(_is_short_for(piece, keys) for piece in pieces) and tuple(pieces) not in passage.word_pairs:
            return True
    return False


def _has_initials(left: str, first: str, last: str) -> bool:
    if has_any("degrees", f"{first}.{last}") or first + last in ("us", "uk", "dc", "rn", "md", "po"):
        return False
    return any((found[1] + found[2]).lower() == first + last for found in _INITIALS.finditer(left))


def _spells_a_word(mailbox: str, passage: Passage, left: str) -> bool:
    return _is_any_left(passage, left, [word for word in passage.words if word in mailbox])


def _is_any_left(passage: Passage, left: str, sought: Iterable[str]) -> bool:
    """Whether one of these words stays, unless it is also an ordinary word or a place."""
    rare = (word for word in sought if len(word) > 3 and not is_word(word) and not is_place(word))
    return any(
        left[at] != HOLE and _stands_alone(left, at, at + len(word))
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
