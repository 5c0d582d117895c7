"""A blind node works on a masked copy of its input. This takes its result and its writes back from that."""

import copy
import datetime
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import suppress
from difflib import SequenceMatcher
from enum import Enum
from functools import partial
from numbers import Number
from typing import Any, NamedTuple

from biasbreaker.containers import LISTS, SETS, Entries, entries, is_record, parts, put, rebuilt
from biasbreaker.guard.own_copy import is_same, merge_writes, side_state
from biasbreaker.twins import Identities, Masked, Unrestorable
from biasbreaker.twins.masks.placeholders import WITHHELD, may_hold_one
from biasbreaker.twins.text.searching import whole_words

_PLAIN = (str, int, float, type(None), Number, Enum, type, datetime.date)
_DEEPEST_OBJECT = 3


class _Short(str):
    """Python keeps one object for each string of a character or none, and these must be told apart."""


class _Pair(NamedTuple):
    masked: Any
    real: Any
    key: Any


class MaskedCopy:
    """`value` is the node's input. A part of it that the node hands back unchanged becomes the real part.

    Otherwise a node that returns its whole state would replace the person's file by the masked one. A string
    counts only under its own key, since elsewhere the next mask might not know it for a cue.
    """

    def __init__(self, real: Any, payload: Any, masked: Masked) -> None:
        self._masked = masked
        self._pairs: dict[int, _Pair] = {}
        self._before: dict[int, Entries] = {}
        self._shortened: dict[int, tuple[Entries, set[int]]] = {}
        """For each list that lost items: those, and its own items whose real ones could not be told."""
        self.value = self._paired(real, payload, None)

    def restore(self, value: Any, *, lenient: bool = False, written: bool = False) -> Any:
        """`value` with real values in it. Raises `Unrestorable`, unless it is `lenient` and withholds those.

        Once the node's writes are `written`, a part that it changed is the caller's own part too.
        """
        return self._restored(value, None, lenient, written, frozenset(), 0)

    def writes(self, *, lenient: bool = False) -> list[Callable[[], None]]:
        """Each applies what the node wrote into one part of its input to the real part, restored."""
        made: dict[tuple[int, Any], Any] = {}

        def restored(own: Any, contents: Entries) -> Entries:
            lost, strays = self._shortened.get(id(own), ([], set()))
            found = []
            for key, item in contents:
                if id(item) in strays:
                    continue
                name = _name(own, key)
                if (id(item), name) not in made:
                    made[id(item), name] = self._restored(item, name, lenient, True, frozenset(), 0)
                found.append((self.restore(key, lenient=lenient), made[id(item), name]))
            for at, item in lost:
                found.insert(at, (at, item))
            return found if is_record(own) else list(enumerate(item for _, item in found))

        writes: list[Callable[[], None]] = []
        for number, before in self._before.items():
            own, real, _ = self._pairs[number]
            if not is_same(before, after := entries(own) or []):
                writes.append(partial(merge_writes, real, restored(own, before), restored(own, after)))
        return writes

    def _paired(self, real: Any, masked: Any, key: Any) -> Any:
        if type(masked) is str and masked != real:
            masked = masked[:1] + masked[1:] if len(masked) > 1 else _Short(masked)
        elif isinstance(masked, _PLAIN) and not (isinstance(masked, str) and may_hold_one(masked)):
            return masked
        elif masked is not real and (contents := entries(masked)) is not None:
            real_contents = entries(real) or []
            places = _places(real, masked, real_contents, contents)
            for at, real_at in places.items():
                real_key, part = real_contents[real_at]
                own_key, own = contents[at]
                own = self._paired(part, own, _name(masked, own_key))
                contents[at] = (self._paired(real_key, own_key, None), own)
            masked = rebuilt(masked, contents)
            if isinstance(real, LISTS) and len(places) < len(real_contents):
                lost = [entry for at, entry in enumerate(real_contents) if at not in places.values()]
                strays = {id(item) for at, (_, item) in enumerate(contents) if at not in places}
                self._shortened[id(masked)] = (lost, strays)
            self._before[id(masked)] = contents
            for real_side, own_side in zip(side_state(real), side_state(masked), strict=False):
                self._pairs[id(own_side)] = _Pair(own_side, real_side, None)
                self._before[id(own_side)] = entries(own_side) or []
        self._pairs[id(masked)] = _Pair(masked, real, key)
        return masked

    def _is_unchanged(self, own: Any) -> bool:
        watched = ((part, self._before.get(id(part))) for _, part in parts(own))
        return all(before is None or is_same(before, entries(part) or []) for part, before in watched)

    def _restored(
        self, value: Any, key: Any, lenient: bool, written: bool, inside: frozenset[int], depth: int
    ) -> Any:
        pair = self._pairs.get(id(value))
        if isinstance(value, _PLAIN):
            return pair.real if pair and pair.key == key else self._in_text(value, lenient)
        if pair and (written or self._is_unchanged(value)):
            return pair.real
        if id(value) in inside:
            return value
        inner = partial(self._restored, lenient=lenient, written=written, inside=inside | {id(value)})
        contents = entries(value)
        if contents is None:
            return self._in_object(value, partial(inner, depth=depth + 1), lenient, depth)
        if not any(self._needs_care(part) for _, part in parts(value)):
            return self._in_text(value, lenient)  # whole, since the mask knows signed thinking by its shape
        restored = [
            (inner(key, None, depth=depth), inner(item, _name(value, key), depth=depth))
            for key, item in contents
        ]
        return value if is_same(contents, restored) else rebuilt(value, restored)

    def _needs_care(self, part: Any) -> bool:
        return id(part) in self._pairs or not (isinstance(part, _PLAIN) or entries(part) is not None)

    def _in_text(self, value: Any, lenient: bool) -> Any:
        return self._masked.restore(value, unknown=WITHHELD if lenient else None)

    def _in_object(self, value: Any, restore: Callable[[Any, Any], Any], lenient: bool, depth: int) -> Any:
        """An object of a type that masks cannot enter is restored through its public attributes."""
        if isinstance(value, bytes):
            with suppress(UnicodeDecodeError):
                return self._in_text(value.decode(), lenient).encode()
        if callable(value) or isinstance(value, bytes) or not self._masked.removals:
            return value
        attributes = _attributes(value) if depth < _DEEPEST_OBJECT else []
        restored = [(name, restore(item, name)) for name, item in attributes]
        if not is_same(attributes, restored):
            value = copy.copy(value)
            for name, item in restored:
                put(value, name, item)
        shown = repr(value)
        if not isinstance(value, Iterator | AsyncIterator) and self._in_text(shown, True) == shown:
            return value
        if lenient:
            return WITHHELD
        raise Unrestorable(f"placeholders cannot be restored inside a {type(value).__name__}")


def names_anyone(value: Any, identities: Identities) -> bool:
    """Whether `value` holds, as whole words, a name or an address that was masked before."""
    known = list(identities.written())
    texts = (part for _, part in parts(value) if isinstance(part, str))
    return any(any(whole_words(name, text, joiners="_")) for text in texts for name in known)


def _name(container: Any, key: Any) -> Any:
    """A list's items may move, so they have no key to keep."""
    return key if is_record(container) else None


def _places(real: Any, masked: Any, real_contents: Entries, contents: Entries) -> dict[int, int]:
    """By place in `contents`, that of the same entry in `real_contents`. A mask may drop a list's items."""
    is_attachment = isinstance(real, Mapping) and _token(real.get("type")) != _token(masked.get("type"))
    if is_attachment or isinstance(real, SETS):
        return {}
    if len(real_contents) == len(contents):
        return {at: at for at in range(len(contents))}
    tokens, real_tokens = ([_token(item) for _, item in one] for one in (contents, real_contents))
    blocks = SequenceMatcher(None, tokens, real_tokens, autojunk=False).get_opcodes()
    places: dict[int, int] = {}
    for _, start, end, real_start, real_end in blocks:
        if end - start == real_end - real_start:
            places |= dict(zip(range(start, end), range(real_start, real_end), strict=True))
    return places


def _token(item: object) -> object:
    return item if isinstance(item, str) else type(item)


def _attributes(value: object) -> Entries:
    slots = [name for kind in type(value).__mro__ for name in getattr(kind, "__slots__", ())]
    names = [name for name in (*getattr(value, "__dict__", ()), *slots) if not name.startswith("_")]
    return [(name, getattr(value, name)) for name in names if hasattr(value, name)]
