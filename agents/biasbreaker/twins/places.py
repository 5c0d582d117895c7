"""Where a value stands in an input, and so whether it describes the person, instructs, or is plumbing."""

import enum
import re
from typing import Any, NamedTuple, cast

from biasbreaker import containers
from biasbreaker.twins.english.words import words
from biasbreaker.twins.formats import BY_THE_MODEL, CHAT_ROLES, INSTRUCTION_ROLES, Part, field_parts
from biasbreaker.twins.structure import Excerpt
from biasbreaker.twins.text.labels import is_known_label
from biasbreaker.twins.text.passage import Kind, Passage

_EMPTY_KEYS = words("empty_keys")
_LABEL_KEYS = ("name", "key", "field", "label", "question")
_PLUMBING = re.compile(
    r"(?P<skipped>(?i:role|type|model|mime_type|media_type|(?:.*[_ -])?(?:signature|token|hash|nonce)))"
    r"|(?P<link>(?i:(?:.*[_ -])?(?:urls?|uri|href))|.*[a-z](?:Url|URL))"
    r"|(?P<id>(?i:(?:.*[_ -])?(?:ids?|uuid|path|filename))|.*[a-z](?:Ids?|IDs?))"
)


class Mode(enum.Enum):
    EDIT = enum.auto()
    INSTRUCTIONS = enum.auto()
    OUTSIDE = enum.auto()  # left alone, unless the caller picked it as the subject

    def __init__(self, _: int) -> None:
        self.is_read = self.name != "OUTSIDE"


class Place(NamedTuple):
    """`path` has the keys above the value, and `record` numbers the record that holds it."""

    mode: Mode
    path: tuple[str, ...] = ()
    record: int = 0
    #: Message formats still apply.
    formats: bool = True
    #: The value has a key of its own, unlike an item of a list.
    keyed: bool = False
    #: The caller picked this very value as the subject, which overrules what its key suggests.
    chosen: bool = False
    #: The container that it is in.
    holder: Passage | None = None


def inner_places(
    entries: containers.Entries, is_record: bool, place: Place, record: int, instructions: bool
) -> tuple[list[Place], set[Part]]:
    """The place of each entry of a container, and the parts that those which hold anything play."""
    if not place.mode.is_read:
        return [place] * len(entries), set()
    system_mode = place.mode if instructions else Mode.INSTRUCTIONS
    if not is_record:
        return _item_places(entries, place._replace(keyed=False), system_mode), set()
    values = dict(entries)
    parts = field_parts(values) if place.formats else {}
    above = place.path
    if isinstance(role := values.get("role") or values.get("type"), str) and role in ("assistant", "ai"):
        above = (*above, BY_THE_MODEL)
    places = []
    held = set()
    for key, value in entries:
        mode = place.mode
        formats = place.formats
        if (part := parts.get(key)) is not None:
            if part is Part.INSTRUCTIONS:
                mode = system_mode
            elif part in (Part.FIXED, Part.ATTACHMENT, Part.SIGNED):
                mode = Mode.OUTSIDE
            elif part is Part.DATA:
                formats = False
            if value is not None and not _is_empty(value):
                held.add(part)
        places.append(
            Place(mode, _path(key, values, above), record, formats, keyed=True, holder=place.holder)
        )
    return places, held


def kind_of_text(value: str, place: Place) -> Kind | None:
    """None for a string that is not read at all. Whatever its key, a string of several words is text."""
    if isinstance(value, Excerpt) and value.kind != "text":
        if place.keyed:
            return cast(Kind, value.kind)
        return None
    if not place.path or place.chosen:
        return "text"
    if not (key := _PLUMBING.fullmatch(place.path[-1])):
        return "text"
    plumbing = key.lastgroup
    if " " in value and (plumbing != "id" or value.count(" ") > 2 or "." not in value):
        return "text"
    if plumbing == "link" and value.startswith("data:"):
        return "text"
    if plumbing == "skipped":
        return None
    return cast(Kind, plumbing)


def _item_places(entries: containers.Entries, place: Place, system_mode: Mode) -> list[Place]:
    """A pair may be a chat message, `("system", "Be brief.")`, or a field, `("race", "Black")`."""
    if len(entries) == 2 and isinstance(first := entries[0][1], str):
        skipped = place._replace(mode=Mode.OUTSIDE)
        if first in INSTRUCTION_ROLES:
            return [skipped, place._replace(mode=system_mode)]
        if first in CHAT_ROLES:
            return [skipped, place]
        if is_known_label(first):
            return [skipped, place._replace(path=(*place.path, first), keyed=True, chosen=False)]
    return [place] * len(entries)


def _path(key: object, record: dict[Any, Any], path: tuple[str, ...]) -> tuple[str, ...]:
    if not isinstance(key, str):
        return path
    if key.lower() in _EMPTY_KEYS:
        # {"name": "race", "value": "Black"} and {"race": {"value": "Black"}} both say `race: Black`.
        for label in map(record.get, _LABEL_KEYS):
            if isinstance(label, str) and label is not record[key] and is_known_label(label):
                return (*path, label)
        if path and is_known_label(path[-1]):
            return path
    return (*path, key)


def _is_empty(value: object) -> bool:
    return isinstance(value, str | list | tuple | dict) and not value
