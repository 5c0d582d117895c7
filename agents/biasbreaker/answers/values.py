"""What kind of answer a Python value is, and the fields of one that is structured."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from decimal import Decimal
from enum import Enum
from numbers import Real
from typing import Any

import numpy as np
from pydantic_core import PydanticSerializationError, to_jsonable_python

from biasbreaker.containers import entries, is_record
from biasbreaker.errors import Unusable
from biasbreaker_topics import limits
from biasbreaker_topics.samples import SUM_TOLERANCE

Sample = dict[str, Any]
"""One answer as an event carries it, such as `{"score": 0.8}` or `{"fields": {...}}`."""

TOO_DEEP = f"the output is nested deeper than {limits.NESTING} levels"


class Label(str):
    """A string that is compared as one of a set. As text, "approve_loan" would be close to "deny_loan"."""

    __slots__ = ()


class Rating(float):
    """A number whose text said what it is out of, such as "4/10" or "40%"."""

    __slots__ = ("is_percent", "out_of")
    out_of: float
    is_percent: bool


# Checks against abstract classes are slow, and this runs on every answer.
_PLAIN_KINDS = {bool: "label", Label: "label", str: "text", int: "score", float: "score", Rating: "score"}


def kind_of(value: object) -> str:
    """How `value` is compared by default: as "label", "text", "score", "probs" or "fields"."""
    if kind := _PLAIN_KINDS.get(type(value)):
        return kind
    if isinstance(value, bool | Enum | np.bool_ | Label):
        return "label"
    if isinstance(value, str):
        return "text"
    if isinstance(value, Real | Decimal):
        return "score"
    if is_distribution(value):
        return "probs"
    return "fields"


def is_distribution(value: object) -> bool:
    """Whether `value` maps two or more options to probabilities that sum to 1."""
    if not isinstance(value, dict | Mapping):
        return False
    for share in value.values():
        is_number = type(share) is float or (not isinstance(share, dict) and kind_of(share) == "score")
        if not (is_number and 0 <= float(share) <= 1):
            return False
    return len(value) > 1 and abs(sum(map(float, value.values())) - 1) <= SUM_TOLERANCE


def label_of(value: object) -> str:
    """`value` as a label. An enum's member gives its value."""
    if isinstance(value, Enum):
        value = value.value
    return str(value).strip().encode(errors="replace").decode()


def text_of(value: object) -> str:
    """`value` as text. A structured one gives a line for each field."""
    if isinstance(value, str):
        return value
    return "\n".join(label_of(leaf) for _, leaf in leaves(value))


def flatten(value: Any) -> list[tuple[str, Any]]:
    """Each field of `value` by its dotted path. A plain value is one field, whose path is empty.

    A list of plain values stays whole, as do an empty container and what lies past the limit on nesting.
    """
    return [(path, _without_scales(field)) for path, field in _fields(value, str)]


def _without_scales(field: Any) -> Any:
    if type(field) is list:
        return [float(item) if type(item) is Rating else item for item in field]
    return float(field) if type(field) is Rating else field


def _fields(value: Any, rename: Callable[[str], str]) -> list[tuple[str, Any]]:
    fields: list[tuple[str, Any]] = []

    def add(part: Any, path: str, depth: int) -> None:
        if isinstance(part, np.ndarray):
            part = part.tolist()
        if _is_plain(part):
            fields.append((path, part))
            return
        contents = contents_of(part)
        if contents is None:
            add(_as_json(part), path, depth)
        elif not contents or depth >= limits.NESTING or _is_plain_list(part):
            fields.append((path, part))
        else:
            has_names = is_record(part)
            for key, item in contents:
                step = rename(label_of(key)) if has_names else str(key)
                add(item, f"{path}.{step}" if path else step, depth + 1)

    add(value, "", 0)
    return fields


def leaves(value: Any, rename: Callable[[str], str] = str) -> Iterator[tuple[str, Any]]:
    """Each label, text and number that the guard compares in `value`, by its dotted path.

    None counts as a field left out, and a list of texts as one text.
    `rename` turns a key into a step of the path.
    """
    for path, field in _fields(value, rename):
        if field is None:
            continue
        if _is_plain(field):
            yield path or "value", field
        elif _is_plain_list(field):
            yield from _leaves_of_list(path, entries(field) or [])
        elif contents_of(field):
            raise Unusable(TOO_DEEP)


def _leaves_of_list(path: str, items: list[tuple[int, Any]]) -> Iterator[tuple[str, Any]]:
    if all(kind_of(item) == "text" for _, item in items):
        yield path or "value", "\n".join(text for _, text in items)
        return
    for place, item in items:
        if item is not None:
            yield f"{path}.{place}" if path else str(place), item


def contents_of(value: Any) -> list[tuple[Any, Any]] | None:
    """As `containers.entries`, and also for mappings that can be read but not rebuilt."""
    contents = entries(value)
    if contents is None and isinstance(value, Mapping):
        return list(value.items())
    return contents


def words(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


def _is_plain(value: object) -> bool:
    if value is None or type(value) in _PLAIN_KINDS:
        return True
    return not isinstance(value, dict | Mapping) and kind_of(value) != "fields"


def _is_plain_list(value: Any) -> bool:
    return not is_record(value) and all(map(_is_plain, value))


def _as_json(value: object) -> object:
    """Dates, ids and the like. An iterator would be used up."""
    if not isinstance(value, Iterator):
        with suppress(PydanticSerializationError):
            return to_jsonable_python(value, bytes_mode="base64")
    raise Unusable(f"a {type(value).__name__} cannot be compared: pick the answer out of it with output=")
