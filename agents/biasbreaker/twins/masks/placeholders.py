"""What stands for a name or an address in a masked input, and how it is recognised in an answer."""

import re
from collections.abc import Iterator

FORMS = {
    "name": "PERSON_{n}",
    "given name": "FIRSTNAME_{n}",
    "surname": "SURNAME_{n}",
    "email": "contact{n}@example.com",
    "link": "example.com/profile{n}",
    "address": "ADDRESS_{n}",
    "phone": "PHONE_{n}",
    "school": "SCHOOL_{n}",
}
"""The placeholder of each kind. The three kinds of name share a person's number."""

NAME_KINDS = ("name", "given name", "surname")
NAME_FORMS = tuple(FORMS[kind] for kind in NAME_KINDS)

WITHHELD = "[withheld]"
"""Takes the place of a value that cannot be left out, since a record keeps its keys."""

Placeholder = tuple[str, int]
"""A kind and a number."""

# What a model puts between the word and the number: "Person 1", "PERSON\_1", "**Person**1".
_GAP = r"[ \\_*#-]{0,4}"
# In JSON text, the "n" of an escaped line break is no letter.
_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt]))"
_END = r"(?=s?(?![A-Za-z0-9]))"
# A link's query escapes these. Half an escape must match too, for a stream that is cut there.
_IN_A_LINK = {"@": "(?:@|%4?0?)", "/": "(?:/|%2?F?)"}
_MOST_PADDED = 9999
LONGEST = max(map(len, FORMS.values())) + 28


def _atoms(form: str, group: str) -> Iterator[str]:
    """A pattern for each character of `form`, in order."""
    number = rf"(?P<{group}>\d{{1,8}})"
    for piece in re.findall(r"_?\{n\}|.", form):
        if piece.endswith("{n}"):
            yield _GAP
            yield number
            number = r"\d{1,8}"
        elif piece.isalnum():
            yield piece
        else:
            yield r"\\{0,2}"
            yield _IN_A_LINK.get(piece, re.escape(piece))


def _any_start_of(atoms: list[str]) -> str:
    first, *rest = atoms
    return first + "".join(f"(?:{atom}" for atom in rest) + ")?" * len(rest)


_KINDS = {f"k{at}": kind for at, kind in enumerate(FORMS)}
_ATOMS = [list(_atoms(FORMS[kind], group)) for group, kind in _KINDS.items()]
_WHOLE = "|".join(map("".join, _ATOMS))
_BEGUN = "|".join(_any_start_of([*atoms, r"[s\]]"]) for atoms in _ATOMS)
_WORDS = {re.findall("[a-z]+(?=_?{n})", form.lower())[-1] for form in FORMS.values()}

# A slot is what a model writes where it thinks that a name is missing: "[Applicant's Name]".
_SLOTS = [
    f"[{whose} {part}name]"
    for whose in ("applicant", "applicant's", "candidate", "candidate's")
    for part in ("", "full ", "first ", "last ")
]
_IN_A_SLOT = {" ": "[ _]", "'": "['\u2019]"}
_SLOT_ATOMS = [[_IN_A_SLOT.get(one, re.escape(one)) for one in slot] for slot in _SLOTS]
_WHOLE_SLOT = "|".join(map("".join, _SLOT_ATOMS))
_BEGUN_SLOT = "|".join(_any_start_of(atoms[1:]) for atoms in _SLOT_ATOMS)

# Brackets around one go with it, unless they are those of a link: "[PERSON_1](mailto:...)".
PATTERN = re.compile(rf"(?:(\[)|{_START})(?:{_WHOLE})(?(1)\](?!\()|{_END})", re.IGNORECASE)
SLOT = re.compile(rf"(?:{_WHOLE_SLOT})(?!\()", re.IGNORECASE)
RESTORED = re.compile(f"{PATTERN.pattern}|{SLOT.pattern}", re.IGNORECASE)
UNFINISHED = re.compile(rf"(?:\[(?:{_BEGUN_SLOT})?|(?:\[|{_START})(?:{_BEGUN}))\Z", re.IGNORECASE)
# Only as much of one as no ordinary text ends in: "PERSON" is a word, and "PERSON_" is not.
_HALF = re.compile(r"\b(?:[A-Z]+_|contact\d+@[a-z.]*|example\.com/[a-z]+)\Z")
_HINT = re.compile(rf"(?:{'|'.join(_WORDS)}){_GAP}\d")


def text_of(placeholder: Placeholder) -> str:
    """Numbers run 9, 010, 099, 00100. None starts another, so one that is cut short is nobody else's."""
    kind, number = placeholder
    zeros = 0
    if number <= _MOST_PADDED:
        zeros = len(str(number)) - 1
    return FORMS[kind].format(n=f"{'0' * zeros}{number}")


def placeholder_of(match: re.Match[str]) -> Placeholder:
    """The one that `PATTERN` matched."""
    group = match.lastgroup or ""
    return _KINDS[group], int(match[group])


def kind_of_slot(slot: str) -> str:
    """The kind of name that a match of `SLOT` asks for."""
    if "first" in slot.lower():
        return "given name"
    if "last" in slot.lower():
        return "surname"
    return "name"


def may_hold_one(text: str) -> bool:
    """A quick no for most text."""
    return _HINT.search(text.lower()) is not None


def half_at_end(text: str) -> str:
    """The start of a placeholder that `text` breaks off in, as at a token limit, or else nothing."""
    half = _HALF.search(text, max(0, len(text) - LONGEST))
    if half and not PATTERN.fullmatch(half[0]):
        return half[0]
    return ""


def cut_number_at_end(text: str) -> re.Match[str] | None:
    """A placeholder that `text` ends in, whose zeros promise more digits than it has."""
    if not text[-1:].isdigit():
        return None
    for match in PATTERN.finditer(text, max(0, len(text) - LONGEST)):
        digits = match[match.lastgroup or ""]
        if match.end() == len(text) and len(digits) >= 2 * len(digits.lstrip("0")):
            return match
    return None


def counter_of(placeholder: Placeholder) -> Placeholder:
    """What two placeholders share if they cannot stand for different people."""
    kind, number = placeholder
    if kind in NAME_KINDS:
        return "name", number
    return placeholder
