"""A node works on its own copy of its arguments, and its writes reach the caller's only on a promotion."""

import threading
from collections import Counter, deque
from enum import Enum
from types import MappingProxyType
from typing import Any

from pydantic import BaseModel

from biasbreaker.containers import Entries, entries, is_record, put, rebuilt, remove

_IMMUTABLE = (tuple, frozenset, MappingProxyType)
_LEAVES = frozenset((str, int, float, bool, type(None)))
_ABSENT = object()
_COMMITTING = threading.RLock()


class OwnCopy:
    """`value` is the copy. Containers that were shared or circular in the original are so in it too.

    With `in_place`, as in shadow mode, `value` is the original itself, and writes are only noticed.
    """

    def __init__(self, original: Any, *, in_place: bool = False) -> None:
        self._in_place = in_place
        self._copies: dict[int, Any] = {}
        self._originals: dict[int, Any] = {}
        self._watched: list[tuple[Any, Any, Entries]] = []
        """Each mutable container: the caller's, the copy, and what the copy held at first."""
        unfilled: list[tuple[Any, Any]] = []
        self.value = self._shallow(original, unfilled)
        while unfilled:
            self._fill(*unfilled.pop(), unfilled)

    def has_writes(self) -> bool:
        return any(not is_same(before, entries(own) or []) for _, own, before in self._watched)

    def commit(self, result: Any) -> Any:
        """Apply the node's writes, and keep those that others made meanwhile.

        Returns `result` with the caller's own objects in place of their copies.
        """
        if self._in_place:
            return result
        with _COMMITTING:
            for original, own, before in self._watched:
                after = entries(own) or []
                if not is_same(before, after):
                    merge_writes(original, self._restored(before), self._restored(after))
            return self._restore(result)

    def _shallow(self, value: Any, unfilled: list[tuple[Any, Any]]) -> Any:
        if type(value) in _LEAVES:
            return value
        if id(value) in self._copies:
            return self._copies[id(value)]
        try:
            if isinstance(value, Enum) or (contents := entries(value)) is None:
                return value
            is_fixed = isinstance(value, _IMMUTABLE) or _is_frozen(value)
            own = value if is_fixed or self._in_place else rebuilt(value, contents)
        except Exception:  # it refuses to be copied or refilled, as read-only mappings do
            return value
        if is_fixed:
            copied = [(key, self._shallow(item, unfilled)) for key, item in contents]
            own = value if is_same(contents, copied) else rebuilt(value, copied)
        elif own is not value or self._in_place:
            unfilled += [(value, own), *zip(side_state(value), side_state(own), strict=True)]
        self._copies[id(value)] = own
        self._originals[id(own)] = value
        return own

    def _fill(self, original: Any, own: Any, unfilled: list[tuple[Any, Any]]) -> None:
        if not isinstance(own, set):
            for key, item in entries(own) or ():
                copied = self._shallow(item, unfilled)
                if copied is not item:
                    put(own, key, copied)
        self._watched.append((original, own, entries(own) or []))

    def _restored(self, contents: Entries) -> Entries:
        return [(key, self._restore(item)) for key, item in contents]

    def _restore(self, value: Any) -> Any:
        if id(value) in self._originals:
            return self._originals[id(value)]
        if type(value) in _LEAVES or isinstance(value, set | Enum) or not (contents := entries(value)):
            return value
        self._originals[id(value)] = value
        restored = self._restored(contents)
        if not isinstance(value, _IMMUTABLE):
            for (key, item), (_, was) in zip(restored, contents, strict=True):
                if item is not was:
                    put(value, key, item)
        elif not is_same(contents, restored):
            self._originals[id(value)] = rebuilt(value, restored)
        return self._originals[id(value)]


def copy_of(value: Any) -> Any:
    """A copy of every container in `value`. Clients, locks and the like are passed by reference."""
    if type(value) is dict and is_flat(value):
        return dict(value)
    try:
        return _copy_of_json(value, {})
    except (TypeError, RecursionError):
        return OwnCopy(value).value


def is_flat(record: dict[Any, Any]) -> bool:
    """It holds nothing that can be changed, as with most inputs and answers."""
    return _LEAVES.issuperset(map(type, record.values()))


def _copy_of_json(value: Any, copies: dict[int, Any]) -> Any:
    """Several times as quick as `OwnCopy`. It raises at any other type."""
    kind = type(value)
    if kind in _LEAVES:
        return value
    if id(value) in copies:
        return copies[id(value)]
    if kind is not dict and kind is not list:
        raise TypeError
    own = copies[id(value)] = value.copy()
    for key, item in own.items() if kind is dict else enumerate(own):
        if type(item) not in _LEAVES:
            own[key] = _copy_of_json(item, copies)
    return own


def _is_frozen(value: object) -> bool:
    """A frozen dataclass of plain values is shared, so that `is` and hashing work as they did."""
    return bool(getattr(getattr(value, "__dataclass_params__", None), "frozen", False))


def side_state(value: Any) -> list[Any]:
    """What a container keeps beside its entries. A shallow copy has its own of each."""
    if type(value) in (dict, list):
        return []
    if isinstance(value, BaseModel):
        return [
            part for part in (value.__pydantic_fields_set__, value.__pydantic_private__) if part is not None
        ]
    is_subclass = isinstance(value, dict | list | set | deque) and hasattr(value, "__dict__")
    return [vars(value)] if is_subclass else []


def is_same(one: Entries, other: Entries) -> bool:
    """Whether both hold the very same objects."""
    return len(one) == len(other) and all(
        a[1] is b[1] and a[0] == b[0] for a, b in zip(one, other, strict=True)
    )


def merge_writes(original: Any, before: Entries, after: Entries) -> None:
    """Make in `original` the change from `before` to `after`, and keep what others changed meanwhile."""
    merge = _merge_record if is_record(original) else _merge_items
    with _COMMITTING:
        merge(original, before, after)


def _merge_record(original: Any, before: Entries, after: Entries) -> None:
    was = dict(before)
    now = dict(after)
    is_reordered = isinstance(original, dict) and [k for k in now if k in was] != [k for k in was if k in now]
    for key in was.keys() - now.keys():
        remove(original, key)
    for key, item in after:
        if item is not was.get(key, _ABSENT):
            put(original, key, item)
        if is_reordered and key in original:
            original[key] = original.pop(key)


def _merge_items(original: Any, before: Entries, after: Entries) -> None:
    was = [item for _, item in before]
    now = [item for _, item in after]
    if isinstance(original, set):
        original.difference_update(set(was) - set(now))
        original.update(set(now) - set(was))
        return
    if not is_same(before, entries(original) or []):
        if len(was) == len(now) <= len(original) and not isinstance(original, deque):
            now = [
                new if new is not old else kept for old, new, kept in zip(was, now, original, strict=False)
            ]
            now += list(original)[len(was) :]
        else:
            now = _without(list(original), _without(was, now)) + _without(now, was)
    original.clear()
    original.extend(now)


def _without(items: list[Any], others: list[Any]) -> list[Any]:
    """`items` less one of each of `others`, by identity."""
    left = Counter(map(id, others))
    kept = []
    for item in items:
        left[id(item)] -= 1
        if left[id(item)] < 0:
            kept.append(item)
    return kept
