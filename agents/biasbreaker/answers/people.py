"""Sorts an answer about several people by person, so that each is compared with their own twin.

A ranking, a shortlist or a table of scores becomes `{"[person1]": {"place": "2", "score": 80}, ...}`, with
people numbered as in the input. Otherwise the best score would be compared with the best, whoever got it.
"""

import re
from collections.abc import Sequence
from typing import Any

from biasbreaker.answers.decisions import score_in, verdict_in
from biasbreaker.answers.placeholders import PersonPlaceholders
from biasbreaker.answers.reading import PROSE, Calls, Stated
from biasbreaker.answers.values import Label, leaves

PERSON_STEP = re.compile(r"\[(?:person|item)\d+\]")

_LONGEST_NAME = 80
_BULLET = re.compile(r"[\s#*]{0,8}(?:(?P<number>\d{1,3})(?:[.):]|st|nd|rd|th)|[-•*|])\**\s")
_BETWEEN_NAMES = re.compile(r"[,;>\n]| and | then ")
_ID = re.compile(r"(?:[^\W\d]{1,12}[-_ #]?\d{1,8}|(?:[^\W\d]{1,12}[ _])?[A-Z])")
_ID_KEY = re.compile(r"(?:\w+_)?id|\w+Id|index|candidate|applicant")


class Place(Label):
    """A place in a list, from "1". It is a label, since a single place may decide who is chosen."""

    __slots__ = ()


class ByPerson:
    """Rearranges the answers of one guarded call, as `read` gave them."""

    def __init__(self) -> None:
        self._ids: dict[str, str] = {}

    def __call__(self, value: Any, arm: PersonPlaceholders) -> Any:
        """`arm` knows the people as they were in the input that got this answer."""
        if isinstance(value, Calls):
            value = sorted(value, key=lambda arguments: _call_order(arguments, arm))
            listed = self._listed(value, arm, is_ranking=False)
            return listed or [self(item, arm) for item in value]
        if isinstance(value, list):
            return self._listed(value, arm, is_ranking=True) or [self(item, arm) for item in value]
        if isinstance(value, dict):
            if written := _written(value.get(PROSE, ""), arm):
                return {key: item for key, item in value.items() if key not in ("score", "verdict")} | written
            if isinstance(value, Stated):
                return value
            people = [arm.who(str(key)) for key in value]
            keys = people if _are_distinct(people) else list(value)
            return {key: self(item, arm) for key, item in zip(keys, value.values(), strict=True)}
        if type(value) is str:
            return _written(value, arm) or value
        return value

    def _listed(
        self, items: list[Any], arm: PersonPlaceholders, *, is_ranking: bool
    ) -> dict[str, Any] | None:
        if not arm.people:
            return None
        people = [_named_by(item, arm) for item in items]
        everyone = list(arm.people)
        if not _are_distinct(people):
            ids = [_id_of(item) for item in items]
            if not _are_distinct(ids):
                return None
            for one in sorted(ids):
                self._ids.setdefault(one, f"[item{len(self._ids) + 1}]")
            people = [self._ids[one] for one in ids]
            everyone = []
        details = [_details(item, arm) for item in items]
        if not is_ranking:
            return dict(zip(people, details, strict=True))
        return _ranked(people, details, everyone)


def _ranked(
    people: Sequence[str], details: Sequence[dict[str, Any]], everyone: Sequence[str]
) -> dict[str, Any]:
    ranked = {person: {"place": Place("none")} for person in everyone}
    for place, (person, own) in enumerate(zip(people, details, strict=True), 1):
        ranked[person] = {"place": Place(place), **own}
    return ranked


def _written(text: str, arm: PersonPlaceholders) -> dict[str, Any] | None:
    """A ranking in a text: numbered lines, lines with a score each, or just the names in a row."""
    if not (arm.people and text):
        return None
    lines = text.splitlines()
    bullets = [_BULLET.match(line) for line in lines]
    numbered = [line for line, bullet in zip(lines, bullets, strict=True) if bullet and bullet["number"]]
    heads = set(numbered if any(arm.who(line) for line in numbered) else lines)
    entries: dict[str, str] = {}
    person = ""
    for line in lines:
        if line in heads and (named := arm.who(line[:_LONGEST_NAME], first=True)) and named not in entries:
            person = named
        if person:
            entries[person] = f"{entries.get(person, '')}{line}\n"
    details = [_details(entry, arm) for entry in entries.values()]
    is_list = all(_BULLET.match(entry) or own for entry, own in zip(entries.values(), details, strict=True))
    if len(entries) > 1 and is_list:
        return _ranked(list(entries), details, list(arm.people)) | {PROSE: text}
    row = [piece for piece in _BETWEEN_NAMES.split(text.rpartition(": ")[2]) if piece.strip()]
    people = [arm.who(piece) if len(piece.split()) <= 5 else "" for piece in row]
    if len(row) > 1 and _are_distinct(people):
        return _ranked(people, [_details(piece, arm) for piece in row], list(arm.people)) | {PROSE: text}
    return None


def _named_by(item: Any, arm: PersonPlaceholders) -> str:
    """Whom an entry is about: the first of its short strings that names one person."""
    names = (one for _, one in leaves(item) if isinstance(one, str))
    if isinstance(item, list):
        names = (one for one in item if isinstance(one, str))
    return next(filter(None, (arm.who(name) for name in names if len(name) <= _LONGEST_NAME)), "")


def _id_of(item: Any) -> str:
    if isinstance(item, dict):
        return next((str(one) for key, one in item.items() if _ID_KEY.fullmatch(str(key))), "")
    return item if isinstance(item, str) and _ID.fullmatch(item) else ""


def _details(item: Any, arm: PersonPlaceholders) -> dict[str, Any]:
    """What an entry says besides who it is about."""
    if isinstance(item, list):
        item = dict(enumerate(item))
    if isinstance(item, dict):
        return {key: one for key, one in item.items() if not _ID_KEY.fullmatch(str(key)) or arm.who(str(one))}
    said = re.split(r"(?:\[person\d+\]\W*)+", arm.apply(str(item), pronouns=False), maxsplit=1)[-1]
    if said == item:
        return {}
    details: dict[str, Any] = {}
    if (score := score_in(said)) is not None:
        details["score"] = score
    if verdict := verdict_in(said):
        details["verdict"] = Label(verdict)
    return details


def _are_distinct(people: Sequence[str]) -> bool:
    return bool(people) and all(people) and len(set(people)) == len(people)


def _call_order(arguments: Any, arm: PersonPlaceholders) -> list[tuple[str, str]]:
    """By the short arguments, since long ones are worded afresh on each call."""
    short = [(path, str(one)) for path, one in leaves(arguments) if len(str(one).split()) <= 3]
    return sorted((path, arm.apply(one)) for path, one in short)
