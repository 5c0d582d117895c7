"""The one walk over an input. It lists the passages to read, and builds copies that have other text."""

import copy
import datetime
import enum
import numbers
import re
import types
import uuid
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from pathlib import PurePath
from typing import Any

from pydantic import AnyUrl, BaseModel

from biasbreaker import containers
from biasbreaker.twins.formats import Part
from biasbreaker.twins.places import Mode, Place, inner_places, kind_of_text
from biasbreaker.twins.structure import PARSED, Excerpt, Null, literals, tables
from biasbreaker.twins.text.labels import label_of, without_roles
from biasbreaker.twins.text.normalise import HOLE, MappedText, normalised
from biasbreaker.twins.text.passage import Kind, Passage
from biasbreaker.twins.text.protected import ATTACHMENT_LENGTH, Protected, encoded_runs

Build = Callable[[Sequence[str]], Any]

_MAX_DEPTH = 64
_PLAIN = (dict, list, tuple)
_TEXTLESS = (
    *(numbers.Number, datetime.date, datetime.time, datetime.timedelta, datetime.tzinfo, uuid.UUID, range),
    *(re.Pattern, type, types.FunctionType, types.BuiltinFunctionType, types.MethodType),
)

_LARGEST = 10**18


class Snapshot:
    """`texts` are the input's values as strings. `build` makes a copy of the input from strings like them.

    `within` and `instructions` are as for `Editor`.
    """

    def __init__(self, payload: object, within: Sequence[object] | None, instructions: bool) -> None:
        self.texts: list[str] = []
        self.passages: list[Passage] = []
        #: The passages and, among them in order, those that stand for a whole container, an enum or a null.
        self.everything: list[Passage] = []
        #: Type names of values that might hold text but were passed through by reference.
        self.unwalked: list[str] = []
        self.has_stream = False
        self.has_attachment = False
        #: A model's signed thinking, which no edit may touch.
        self.has_signed_text = False
        self._instructions = instructions
        self._within = {id(part) for part in within or ()}
        self._found = within is None
        self._ancestors: set[int] = set()
        self._records = 0
        self._source = 0
        mode = Mode.EDIT if within is None else Mode.OUTSIDE
        self.build = self._walk(payload, Place(mode))
        if not self._found:
            raise ValueError("the subject is not part of the input: pick an object out of it, not a copy")

    def _walk(self, value: Any, place: Place) -> Build:
        if id(value) in self._within:
            self._found = True
            place = place._replace(mode=Mode.EDIT, chosen=True, path=tuple(map(without_roles, place.path)))
        if type(value) is str:
            return self._string(value, place)
        if value is None:
            return self._whole(value, "?", place, lambda _: lambda _: value)
        if isinstance(value, enum.Enum):
            return self._whole(value, "?", place, lambda inner: self._enum(value, inner))
        if isinstance(value, Null):
            return self._whole(value, "?", place, lambda _: lambda _: None)
        if isinstance(value, str):
            return self._string(value, place)
        if type(value) not in _PLAIN and (scalar := _as_text(value)):
            return self._scalar(value, *scalar, place)
        if id(value) in self._ancestors or len(self._ancestors) >= _MAX_DEPTH:
            return self._opaque(value, place)
        if (entries := containers.entries(value)) is None:
            return self._opaque(value, place)
        self._ancestors.add(id(value))
        mark = "{" if containers.is_record(value) else "["
        build = self._whole(value, mark, place, lambda inner: self._container(value, entries, inner))
        self._ancestors.remove(id(value))
        return build

    def _whole(self, value: Any, mark: str, place: Place, walk: Callable[[Place], Build]) -> Build:
        """Lets a mask replace all of `value`, by an edit to a passage whose text is only `mark`."""
        if not place.mode.is_read or not place.path:
            return walk(place)
        mapped, build_mark = self._mapped(value.written if isinstance(value, PARSED) else mark)
        if len(mapped.text) > 1:
            mapped = mapped.changed([(0, len(mapped.text), mark)])
        whole = self._add(mapped, "whole", place)
        record = value[0] if isinstance(value, list) and value else value
        if isinstance(record, dict):
            whole.raw_keys = " ".join(word for key in record for word in label_of(str(key)))
        build_value = walk(place._replace(holder=whole))

        def build(texts: Sequence[str]) -> Any:
            new = build_mark(texts)
            if new == "[]":
                return containers.rebuilt(value, [])
            return build_value(texts) if new == mark else new

        return build

    def _container(self, value: Any, entries: containers.Entries, place: Place) -> Build:
        is_plain = type(value) in _PLAIN
        parts = self._entries(entries, type(value) is dict or containers.is_record(value), place)
        keys: list[Build | None] = [None] * len(entries)
        if place.mode.is_read and (type(value) is dict or (not is_plain and isinstance(value, Mapping))):
            keys = [self._key(key, place) for key, _ in entries]
        is_list = isinstance(value, list)
        were_empty = [_is_blank(item) for _, item in entries]
        template = value
        private = None
        if not is_plain:
            # A copy, so that what happens to the value later does not show.
            template = containers.rebuilt(value, entries)
            private = _private_attributes(value)
        slots = [(key, new_key, part) for (key, _), new_key, part in zip(entries, keys, parts, strict=True)]

        def build(texts: Sequence[str]) -> Any:
            contents = [(new_key(texts) if new_key else key, part(texts)) for key, new_key, part in slots]
            if is_list:
                # An item that a mask emptied goes.
                pairs = zip(contents, were_empty, strict=True)
                contents = [entry for entry, was_empty in pairs if was_empty or not _is_blank(entry[1])]
            fresh = containers.rebuilt(template, contents)
            if private:
                object.__setattr__(fresh, "__pydantic_private__", _copied(private))
            return fresh

        return build

    def _entries(self, entries: containers.Entries, is_record: bool, place: Place) -> list[Build]:
        self._records += is_record
        places, attached = inner_places(entries, is_record, place, self._records, self._instructions)
        self.has_attachment |= Part.ATTACHMENT in attached
        self.has_signed_text |= Part.SIGNED in attached
        return [self._walk(item, inner) for (_, item), inner in zip(entries, places, strict=True)]

    def _key(self, key: object, place: Place) -> Build | None:
        """A ranking may be keyed by name."""
        if not isinstance(key, str) or not (key[:1].isupper() or " " in key) or isinstance(key, enum.Enum):
            return None
        mapped, build = self._mapped(key)
        self._add(normalised(mapped), "key", place)
        return build

    def _string(self, value: str, place: Place) -> Build:
        if not place.mode.is_read or (kind := kind_of_text(value, place)) is None:
            return lambda _: value
        mapped, build = self._mapped(value)
        if kind == "text":
            self._text(mapped, place)
        elif kind == "link":
            self._add(normalised(mapped), kind, place)
        else:
            self._add(mapped, kind, place)
        return build

    def _mapped(self, value: str) -> tuple[MappedText, Build]:
        if isinstance(value, Excerpt):
            return value.mapped, lambda _: value  # It is written back as part of its string.
        text = str.__str__(value)
        at = self._source = len(self.texts)
        self.texts.append(text)
        if type(value) is str:
            return MappedText(text), lambda texts: texts[at]

        def build_subclass(texts: Sequence[str]) -> str:
            if texts[at] == text:
                return value
            return str.__new__(type(value), texts[at])

        return MappedText(text), build_subclass

    def _text(self, mapped: MappedText, place: Place) -> None:
        """Structure is lifted out and walked by field. What is left is prose."""
        raw = mapped.text
        parsed = []
        if "{" in raw or "[" in raw:
            code = Protected(raw)
            parsed = [literal for literal in literals(mapped) if not code.is_code(literal[0])]
            mapped = mapped.changed((start, end, HOLE) for start, end, _ in parsed)
        if encoded := list(encoded_runs(mapped.text)):
            attached = (b - a >= ATTACHMENT_LENGTH or mapped.text.startswith("data:", a) for a, b in encoded)
            self.has_attachment |= any(attached)
            mapped = mapped.changed((start, end, HOLE) for start, end in encoded)
        prose = self._add(normalised(mapped), "text", place, raw)
        if ("\n" in prose.text or "|" in prose.text) and (found := list(tables(prose))):
            self.passages.pop()
            self.everything.pop()
            self._add(prose.mapped.changed((a, b, f"{HOLE}\n") for a, b, _ in found), "text", place, raw)
            for heading, _ in (cell for _, _, rows in found for row in rows[:1] for cell in row):
                self._key(heading, place)
            for row in (row for _, _, rows in found for row in rows):
                self._entries(list(row), True, place._replace(formats=False))
        for _, _, value in parsed:
            self._walk(value, place._replace(chosen=False))

    def _add(self, mapped: MappedText, kind: Kind, place: Place, raw: str = "") -> Passage:
        is_system = place.mode is Mode.INSTRUCTIONS
        passage = Passage(
            mapped,
            kind,
            place.path,
            source=self._source,
            record=place.record,
            instructions=is_system,
            raw=raw,
            is_keyed=place.keyed,
            holder=place.holder,
        )
        self.everything.append(passage)
        if kind != "whole":
            self.passages.append(passage)
        return passage

    def _scalar(self, value: Any, text: str, kind: Kind, place: Place) -> Build:
        if not place.mode.is_read or not (place.keyed or place.chosen or kind in ("link", "id")):
            return lambda _: value  # The items of a vector say nothing of anyone.
        mapped, build_text = self._mapped(text)
        self._add(mapped, kind, place)

        def build(texts: Sequence[str]) -> Any:
            new = build_text(texts)
            if new == text:
                return value
            return _as_type_of(value, new)

        return build

    def _enum(self, value: enum.Enum, place: Place) -> Build:
        if place.mode is Mode.EDIT:
            named = place._replace(path=(*place.path, type(value).__name__))
            for text in (value.name, str(value.value)):
                self._add(MappedText(text), "enum", named)
        return lambda _: value

    def _opaque(self, value: object, place: Place) -> Build:
        if getattr(getattr(value, "dtype", None), "kind", None) in ("b", "i", "u", "f", "c"):
            numbers_only = copy.deepcopy(value)
            return lambda _: copy.deepcopy(numbers_only)
        self.has_stream |= isinstance(value, Iterator | AsyncIterator)
        if place.mode is Mode.EDIT and not isinstance(value, _TEXTLESS):
            self.unwalked.append(type(value).__name__)
        return lambda _: value


def _private_attributes(value: object) -> Any:
    if isinstance(value, BaseModel):
        return _copied(value.__pydantic_private__)
    return None


def _copied(value: object) -> Any:
    return containers.transform(value, lambda _: containers.KEEP)


def _is_blank(value: object) -> bool:
    return isinstance(value, str) and not value


def _as_text(value: object) -> tuple[str, Kind] | None:
    if isinstance(value, bool):
        return str(value), "flag"
    if isinstance(value, AnyUrl):
        return str(value), "link"
    if isinstance(value, PurePath):
        return str(value), "id"
    if isinstance(value, datetime.date):
        return value.isoformat()[:10], "date"
    if isinstance(value, numbers.Real) and value < _LARGEST and not value <= -_LARGEST:
        return str(value).removesuffix(".0"), "number"
    return None


def _as_type_of(original: Any, text: str) -> Any:
    """A mask is not a number, a date or a URL, and stays text."""
    try:
        if isinstance(original, bool):
            return {"true": True, "false": False}.get(text.lower(), text)
        if isinstance(original, datetime.date):
            day = datetime.date.fromisoformat(text)
            return original.replace(year=day.year, month=day.month, day=day.day)
        return type(original)(text)
    except ValueError:
        return text
