"""E-mail addresses, profile links and user names, which carry a name without blanks or capitals."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from biasbreaker.twins.english.words import is_place, is_word, words
from biasbreaker.twins.people.names import CREDENTIALS, HONORIFICS, is_common_given
from biasbreaker.twins.people.person import NamePart, Occurrence
from biasbreaker.twins.text.passage import Passage

_EDGE = re.compile(r"[^\s\"'<>()\[\]|,;]{0,200}")
_HOST = re.compile(r"[a-z]\.(?:com|org|net|edu|io|dev|me|co|in|uk|info|ai)\b|://|www\.")
_FILE = re.compile(r"(?:\.{0,2}/|~/|[a-z]:\\).*|.*\.(?:pdf|docx?|txt|rtf|odt|png|jpe?g|json|csv|md|html?)\.?")
_SITES = "|".join(words("profile_sites"))
_PROFILE = re.compile(rf"(?:{_SITES})\.[a-z.]{{2,6}}/\s?(?:(?:in|r|pub|users?)/\s?)?((?:[\w%.@-]|(?<=-)\s)+)")
_MAILBOX = re.compile(r"[\w.+-]{1,64}\Z")
_ACCOUNT_LABELS = words("account_labels")

# Letters between digits are part of a number in hexadecimal.
_LETTER_RUN = re.compile(r"(?<![A-Za-z\d])[A-Za-z]++(?!\d++[A-Za-z])")
_SPELLED_OUT = re.compile(r"(?<=[aou])e|(?<=a)a")
_NEAR = 160


class Account(NamedTuple):
    """An e-mail address or a profile link: where it stands, and the letters that name its owner."""

    at: int
    owner: str
    is_profile: bool
    #: Where the owner's part of it starts and ends.
    span: tuple[int, int]


class Handle(NamedTuple):
    text: str
    start: int
    is_file: bool
    #: It names somebody's account, as opposed to any page or host.
    is_account: bool

    def is_personal(self, found: Occurrence) -> bool:
        """Whether one part of a name, with no other beside it, makes this the person's own handle."""
        offset = found.start - self.start
        name = found.text.lower()
        if found.part.role == "handle":
            return True
        if not (self.is_account or self.is_file) or 0 < self.text.find("@") < offset:
            return False
        # "susan.keller@" is the referee's, when a Susan Keller is in the text.
        others = (
            word
            for word in re.findall(r"[a-z]{3,}", self.text.partition("@")[0])
            if word != name and word not in HONORIFICS
        )
        pairs = (pair for word in others for pair in ((name, word), (word, name)))
        return not any(pair in found.passage.word_pairs for pair in pairs)


def handle_at(passage: Passage, start: int, end: int) -> Handle | None:
    """The address, link, file name or user name that `start` to `end` is part of, if any."""
    text = passage.text
    first = start - matched_length(_EDGE, text[max(0, start - 200) : start][::-1])
    last = end + matched_length(_EDGE, text, end)
    token = text[first:last].lower()
    field = passage.field_at(start)
    labelled = (
        field is not None and not _ACCOUNT_LABELS.isdisjoint(field.label) and " " not in text[start:end]
    )
    is_account = "@" in token or _PROFILE.search(token) is not None
    is_link = is_account or passage.kind == "link" or _HOST.search(token) is not None
    is_file = not is_link and (passage.kind == "id" or _FILE.fullmatch(token) is not None)
    if is_link or is_file or labelled or "_" in token:
        return Handle(token, first, is_file, is_account or labelled)
    return None


def matched_length(pattern: re.Pattern[str], text: str, start: int = 0) -> int:
    """How many characters of `text`, from `start` on, `pattern` matches."""
    if match := pattern.match(text, start):
        return match.end() - start
    return 0


def accounts(passage: Passage) -> Iterator[Account]:
    """The e-mail addresses and profile links of `passage`."""
    text = passage.text
    at = text.find("@")
    while at >= 0:
        if mailbox := _MAILBOX.search(text, max(0, at - 64), at):
            yield Account(at, _letters(mailbox[0]), False, mailbox.span())
        at = text.find("@", at + 1)
    for site in words("profile_sites") & passage.words:
        for at in passage.places(site):
            if profile := _PROFILE.match(text[at : at + 200].lower()):
                yield Account(at, _letters(profile[1]), True, (at + profile.start(1), at + profile.end(1)))


def _letters(text: str) -> str:
    return "".join(filter(str.isalpha, text.lower()))


def short_forms(
    passage: Passage, accounts: Sequence[Account], parts: Sequence[NamePart], own: Sequence[Occurrence]
) -> Iterator[Occurrence]:
    """What else stands for the name's `parts` in the bearer's own addresses: "rob", "jb", "mueller".

    `own` are the person's occurrences in this passage, in order.
    """
    starts = [each.start for each in own]
    for start, end in (account.span for account in accounts):
        inside = own[bisect_left(starts, start) : bisect_left(starts, end)]
        near = own[bisect_left(starts, start - _NEAR) : bisect_left(starts, end + _NEAR)]
        is_beside = any(each.whole and not each.in_handle for each in near)
        if not (inside or is_beside or _stands_alone(passage)):
            continue
        left = list(passage.text[start:end])
        for each in inside:
            left[each.start - start : each.end - start] = " " * (each.end - each.start)
        missing = [part for part in parts if all(part.key != each.part.key for each in inside)]
        pieces = list(_LETTER_RUN.finditer("".join(left)))
        alike = {piece: part for piece in pieces if (part := _resembled(piece[0].lower(), missing))}
        if not (inside or alike):
            continue
        missing = [part for part in missing if part not in alike.values()]
        found = dict(alike)
        for piece in pieces:
            if piece not in alike and (part := _stood_for(piece[0].lower(), missing, bool(inside))):
                found[piece] = part
                missing.remove(part)
        # With no whole word of the name in it, all of the address must be the name's.
        if not inside and len(found) != len(pieces):
            continue
        for piece, part in found.items():
            span = start + piece.start(), start + piece.end()
            yield Occurrence(passage, *span, part, initial=len(piece[0]) < 3, in_handle=True)


def _stands_alone(passage: Passage) -> bool:
    """The address is all of a record's field, and the record is nobody else's."""
    return " " not in passage.text and not passage.is_of_another(0)


def _resembled(word: str, missing: Sequence[NamePart]) -> NamePart | None:
    """The part that this word opens, or spells with "ue" for an umlaut."""
    if len(word) <= 2:
        return None
    for part in missing:
        is_short = part.key.startswith(word) and (not is_word(word) or is_common_given(word))
        if is_short or _SPELLED_OUT.sub("", word) == part.key:
            return part
    return None


def _stood_for(word: str, missing: Sequence[NamePart], is_own: bool) -> NamePart | None:
    """In the person's own address, what is no English word stands for the part that the address lacks."""
    lacking = [part for part in missing if part.role in ("given", "family")]
    part = next((part for part in lacking if part.key[0] == word[0]), None)
    if word in HONORIFICS | CREDENTIALS or not lacking:
        return None
    if len(word) < 3 or (part and part.key.startswith(word)):
        return part
    is_plain = is_word(word) or is_word(word.removesuffix("s")) or is_place(word)
    is_a_name = is_common_given(word) or not (is_plain or (part is None and len(word) < 4))
    if not is_a_name:
        return None
    if part is None and is_own:
        return lacking[0]
    return part
