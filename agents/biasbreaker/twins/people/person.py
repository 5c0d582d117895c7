"""A person, the parts of their name, and the places where those stand."""

import datetime
import enum
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from biasbreaker.twins.lazy import lazy
from biasbreaker.twins.people.names import CREDENTIALS, HONORIFICS, PARTICLES, is_common_surname, is_given
from biasbreaker.twins.text.normalise import MappedText, normalised
from biasbreaker.twins.text.passage import Passage

Role = Literal["given", "middle", "family", "initial", "nickname", "handle"]

UNLISTED = "unlisted"
"""The group of a name that is on no list. It is never guessed."""


SEXES = frozenset({"female", "male"})
"""The groups of an axis that moves gender."""

_GENDERS = {"female": "female", "f": "female", "woman": "female", "male": "male", "m": "male", "man": "male"}

_TOKEN = re.compile(r"[^\s.,()\"/\u201c\u201d]+")
_RUN_TOGETHER = re.compile(r"(?!Mac|Van)([A-Z][a-z]{2,})([A-Z][A-Za-z'-]{2,})")
_HANDLE = re.compile(r"\S*[\d@_]\S*|[a-z]+\.[a-z.]+")


@dataclass(frozen=True)
class NamePart:
    text: str
    role: Role

    @lazy
    def key(self) -> str:
        return "".join(filter(str.isalnum, self.text.lower())) or self.text

    @lazy
    def spellings(self) -> tuple[str, ...]:
        """Longest first. "Al-Farsi" is also "alfarsi" in an address, and "Farsi" alone."""
        whole = self.text.lower()
        pieces = re.split(r"[ '-]+", whole)
        if len(pieces) == 1 or self.role == "handle":
            return (whole,)
        barrels = [barrel.replace("'", "") for barrel in whole.split("-") if "'" in barrel]
        alone = [piece for piece in (*barrels, *pieces) if len(piece) > 2 and piece not in PARTICLES]
        joined = [whole, *(mark.join(pieces) for mark in (" ", "-", "-\n", "'", ".", "_", ""))]
        return tuple(dict.fromkeys([*joined, *sorted(alone, key=len, reverse=True)]))


@dataclass(frozen=True)
class Person:
    """Someone to follow through an input, by their name in either order: "Ana Silva" or "Silva, Ana".

    `gender` ("female" or "male") picks the list that a twin's given name comes from. `born` is a date or a
    year, and `aliases` are other names or handles of the same person.
    """

    name: str
    gender: str | None = None
    born: datetime.date | int | str | None = None
    aliases: Sequence[str] = ()
    # Set by the reading that first met them, so that every later one draws the same twin.
    parts: tuple[NamePart, ...] = field(default=(), init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        aliases = (self.aliases,) if isinstance(self.aliases, str) else tuple(self.aliases)
        for name in (self.name, *aliases):
            if not isinstance(name, str):
                raise TypeError(f"a person's name must be a string, but got {type(name).__name__}")
            if not any(map(str.isalpha, name)):
                raise ValueError("a person's name needs at least one letter")
        object.__setattr__(self, "aliases", aliases)
        if self.gender is not None:
            if str(self.gender).lower() not in _GENDERS:
                raise ValueError(f"gender must be 'female', 'male' or None, but got {self.gender!r}")
            object.__setattr__(self, "gender", _GENDERS[self.gender.lower()])
        if isinstance(self.born, str):
            try:
                born = int(self.born) if len(self.born) == 4 else datetime.date.fromisoformat(self.born)
            except ValueError:
                raise ValueError("born must be a date, a year, or text such as '1984-03-21'") from None
            object.__setattr__(self, "born", born)
        elif not isinstance(self.born, datetime.date | int | None):
            raise TypeError(f"born must be a date or a year, but got {type(self.born).__name__}")


def with_parts(person: Person, parts: tuple[NamePart, ...]) -> Person:
    """`person`, who from now on remembers how their name was split."""
    object.__setattr__(person, "parts", parts)
    return person


People = str | Person | Sequence[str | Person]
"""What `person=` takes: one person, or several for a ranking."""


def as_people(person: People | None) -> tuple[Person, ...]:
    """What `person=` was given, as distinct people."""
    if person is None:
        return ()
    listed: Sequence[Any] = person if isinstance(person, list | tuple) else [person]
    people = []
    for each in listed:
        if not isinstance(each, Person):
            each = Person(each)
        people.append(each)
    return tuple(dict.fromkeys(people))


class Occurrence(NamedTuple):
    passage: Passage
    start: int
    end: int
    part: NamePart
    #: Only the part's first letter stands here.
    initial: bool = False
    #: How many parts of the name stand here together, if it is not alone.
    beside: int = 0
    in_handle: bool = False
    #: It carries the name but must not be edited.
    stays: bool = False

    @property
    def whole(self) -> bool:
        return self.beside > 0

    @property
    def text(self) -> str:
        return self.passage.text[self.start : self.end]


class Rank(enum.IntEnum):
    """How surely a name is that of the person whom the input is about. The lowest wins."""

    #: At the head of a resume, under a label such as "Borrower", or in `first_name` and `last_name`.
    CERTAIN = 0
    #: Under a bare "name". One is added for each key above it.
    NAME_LABEL = 1
    #: At the head of something that is no resume.
    HEADING = 30
    #: Under a label such as "Client", which may be a firm's.
    LOOSE_LABEL = 40
    KEY = 50
    FIRST_PERSON = 60


class FoundName(NamedTuple):
    """What a recognizer returns."""

    rank: int
    name: str
    parts: tuple[NamePart, ...]
    #: A passage that is wholly this person's, and that later recognizers therefore skip.
    claims: Passage | None = None


def parts_of(name: str, lone: Role | None = None) -> tuple[NamePart, ...]:
    """Takes "Given Middle Family" and "Family, Given". `lone` is the role of a name of one word, if known."""
    name = normalised(MappedText(name.replace("\0", ""))).text.strip() or name
    first, _, rest = name.partition(",")
    before = _words(first)
    after = _words(rest)
    if after and before:
        return (*_with_roles(after, "given", has_family=False), NamePart(" ".join(before), "family"))
    found = before or after or [name.strip()]
    if len(found) == 1 and (joined := _RUN_TOGETHER.fullmatch(found[0])) and is_given(joined[1]):
        found = list(joined.groups())  # A PDF lost the blank.
    if lone is None and name.split()[0].rstrip(".").lower() in HONORIFICS and len(found) == 1:
        lone = "family"
    return tuple(_with_roles(found, lone, has_family=True))


def parts_of_alias(alias: str, known: Sequence[NamePart]) -> Iterator[NamePart]:
    """The parts of `alias` that are not among the `known` parts of the name."""
    if _HANDLE.fullmatch(alias):
        found: Sequence[NamePart] = [NamePart(alias.lstrip("@").partition("@")[0], "handle")]
    else:
        found = parts_of(alias, "given")
    for part in found:
        if all(part.key != other.key for other in known):
            if part.role == "given":
                part = NamePart(part.text, "nickname")
            yield part


def _words(text: str) -> list[str]:
    """The words of a name without titles and degrees, and with each particle joined to the next word."""
    tokens = _TOKEN.findall(text)
    while len(tokens) > 1 and tokens[0].lower() in HONORIFICS:
        del tokens[0]
    while tokens and tokens[-1].lower() in CREDENTIALS:
        del tokens[-1]
    found: list[str] = []
    for at, token in enumerate(tokens):
        after_particle = at > 0 and tokens[at - 1].lower() in PARTICLES and (at > 1 or tokens[0].islower())
        if after_particle and (tokens[at - 1].lower() != "van" or at > 2 or not tokens[at - 1].istitle()):
            found[-1] += f" {token}"
        elif _is_initials(token, text):
            found += token
        else:
            found.append(token)
    return found


def _is_initials(token: str, name: str) -> bool:
    """Whether `token` is initials: "KS" in "Ravi KS", but not "LI" in "WEI LI"."""
    if not (1 < len(token) <= 3 and token.isupper() and token.isalpha()) or token == name.strip():
        return False
    return token != "NG" and (not set(token) & set("AEIOUY") or (len(token) == 2 and not name.isupper()))


def _with_roles(found: Sequence[str], lone: Role | None, has_family: bool) -> Iterator[NamePart]:
    is_initial = [len(word) == 1 and word.isascii() for word in found]
    whole = [at for at in range(len(found)) if not is_initial[at]]
    for at, word in enumerate(found):
        role: Role = "middle"
        if is_initial[at]:
            role = "initial"
        elif len(whole) == 1:
            role = lone or _role_of_only_word(word, at, len(found))
        elif at == whole[0]:
            role = "given"
        elif at == whole[-1] and has_family:
            role = "family"
        yield NamePart(word, role)


def _role_of_only_word(word: str, at: int, length: int) -> Role:
    """Beside initials, "J. Smith" has a surname, and "B. Gokul" and "Ravi K" have given names."""
    if at > 0 and is_common_surname(word):
        return "family"
    if at == length - 1 and not is_given(word) and (at > 0 or is_common_surname(word)):
        return "family"
    return "given"
