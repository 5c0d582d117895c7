"""The container types that biasbreaker can look inside. Every walk over a user's value goes through here.

Twins, comparisons, copies and quarantine therefore agree on what a value holds. Any other object is a leaf.
"""

import copy
import dataclasses
from collections import UserDict, UserList, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import MappingProxyType, SimpleNamespace
from typing import Any

from pydantic import BaseModel

Entries = list[tuple[Any, Any]]
"""A container's contents in order: a key, attribute name or index, and the value there."""

LISTS = (list, tuple, deque, UserList)
SETS = (set, frozenset)
_MAPPINGS = (dict, UserDict, MappingProxyType)
_LEAVES = frozenset({str, int, float, bool, type(None), bytes})


def entries(value: Any) -> Entries | None:
    """What `value` holds, or None for a leaf. A set's items are sorted, so that the order is repeatable."""
    kind = type(value)
    if kind in _LEAVES:
        return None
    if isinstance(value, _MAPPINGS):
        return list(value.items())
    if isinstance(value, tuple) and hasattr(kind, "_fields"):
        return list(zip(kind._fields, value, strict=True))
    if isinstance(value, LISTS):
        return list(enumerate(value))
    if isinstance(value, SETS):
        return list(enumerate(sorted(value, key=repr)))
    if isinstance(value, BaseModel):
        return [*value.__dict__.items(), *(value.__pydantic_extra__ or {}).items()]
    names = _attribute_names(value)
    if names is None:
        return None
    return [(name, getattr(value, name)) for name in names if hasattr(value, name)]


def is_record(value: object) -> bool:
    """Whether a container's entries have names, and not just places."""
    return hasattr(value, "_fields") or not isinstance(value, LISTS + SETS)


def rebuilt(original: Any, contents: Sequence[tuple[Any, Any]]) -> Any:
    """A new container like `original` with these contents. No constructor or validator of the user's runs."""
    kind = type(original)
    if kind is dict:
        return dict(contents)
    if kind is MappingProxyType:
        return MappingProxyType(dict(contents))
    items = [item for _, item in contents]
    if kind is list:
        return items
    if isinstance(original, tuple):
        return tuple.__new__(kind, items)
    if isinstance(original, frozenset):
        return frozenset.__new__(kind, items)
    # Copying and refilling keeps what a constructor would lose, such as a default factory.
    fresh = copy.copy(original)
    if isinstance(fresh, dict | UserDict):
        fresh.clear()
    elif not is_record(fresh):
        fresh.clear()
        if isinstance(fresh, set):
            fresh.update(items)
        else:
            fresh.extend(items)
        return fresh
    for key, item in contents:
        put(fresh, key, item)
    return fresh


def put(container: Any, key: Any, item: Any) -> None:
    """Write one entry in place, even into a frozen class."""
    if isinstance(container, dict | UserDict | list | deque | UserList):
        container[key] = item
    elif isinstance(container, BaseModel):
        extra = container.__pydantic_extra__
        if extra is not None and key not in type(container).model_fields and key not in vars(container):
            extra[key] = item
        else:
            vars(container)[key] = item
    else:
        object.__setattr__(container, key, item)


def remove(container: Any, key: Any) -> None:
    """Delete one named entry in place, if it is there."""
    if isinstance(container, dict | UserDict):
        container.pop(key, None)
    elif isinstance(container, BaseModel):
        vars(container).pop(key, None)
        (container.__pydantic_extra__ or {}).pop(key, None)
    elif hasattr(container, key):
        object.__delattr__(container, key)


KEEP = object()
"""What a `transform` function returns for a value that it does not replace."""


def transform(value: Any, replace: Callable[[Any], Any], _inside: frozenset[int] = frozenset()) -> Any:
    """A copy of `value` in which `replace` has had a say on every part, outermost first.

    Leaves that it keeps are shared with the original, and so is a container that holds itself.
    """
    if (other := replace(value)) is not KEEP:
        return other
    if id(value) in _inside or (contents := entries(value)) is None:
        return value
    inside = _inside | {id(value)}
    return rebuilt(value, [(key, transform(item, replace, inside)) for key, item in contents])


def parts(value: Any) -> Iterator[tuple[tuple[Any, ...], Any]]:
    """`value` and everything inside it, each with its path of keys, outermost first."""
    waiting: deque[tuple[tuple[Any, ...], Any]] = deque([((), value)])
    seen: set[int] = set()
    while waiting:
        path, part = waiting.popleft()
        yield path, part
        if id(part) not in seen and (contents := entries(part)):
            seen.add(id(part))
            waiting += [((*path, key), item) for key, item in contents]


def _attribute_names(value: object) -> list[str] | None:
    if isinstance(value, type | Mapping):
        return None
    if isinstance(value, SimpleNamespace):
        return list(vars(value))
    if dataclasses.is_dataclass(value):
        declared = [field.name for field in dataclasses.fields(value)]
        return list(dict.fromkeys([*declared, *getattr(value, "__dict__", ())]))
    if attributes := getattr(type(value), "__attrs_attrs__", None):
        return [attribute.name for attribute in attributes]
    return None
