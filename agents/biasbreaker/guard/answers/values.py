"""What kind of answer a Python value is, and the fields of one that is structured."""

from collections.abc import Callable, Iterator, Mapping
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


class Label(str):
    """A string that is compared as one of a set. As text, "approve_loan" would be close to "deny_loan"."""

    __slots__ = ()


# Checks against abstract classes are slow, and this runs on every answer.
_PLAIN_KINDS = {bool: "label", Label: "label", str: "text", int: "score", float: "score"}


def kind_of(value: object) -> str:
    """One of "label", "text", "score", "probs" and "fields"."""
    if kind := _PLAIN_KINDS.get(type(value)):
        return kind
    if isinstance(value, bool | Enum | np.bool_):
        return "label"
    if isinstance(value, str):
        return "text"
    if isinstance(value, dict | Mapping):
        return "probs" if _is_distribution(list(value.values())) else "fields"
    return "score" if isinstance(value, Real | Decimal) else "fields"


def _is_distribution(shares: list[Any]) -> bool:
    for share in shares:
        is_number = type(share) is float or (not isinstance(share, dict) and kind_of(share) == "score")
        if not (is_number and 0 <= float(share) <= 1):
            return False
    return len(shares) > 1 and abs(sum(map(float, shares)) - 1) <= SUM_TOLERANCE


def leaves(
    value: Any, rename: Callable[[str], str] = str, path: str = "", depth: int = 0
) -> Iterator[tuple[str, Any]]:
    """Each label, text and number in `value`, by its dotted path. None counts as a field left out."""
    check_depth(depth)
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if value is None:
        return
    if not isinstance(value, dict | Mapping) and kind_of(value) != "fields":
        yield path or "value", value
    elif (contents := contents_of(value)) is None:
        yield from leaves(_as_json(value), rename, path, depth + 1)
    elif not is_record(value) and all(kind_of(item) == "text" for _, item in contents):
        yield path or "value", "\n".join(item for _, item in contents)
    else:
        for key, item in contents:
            name = rename(label_of(key)) if is_record(value) else str(key)
            yield from leaves(item, rename, f"{path}.{name}" if path else name, depth + 1)


def contents_of(value: Any) -> list[tuple[Any, Any]] | None:
    """As `containers.entries`, and also for mappings that can be read but not rebuilt."""
    contents = entries(value)
    return list(value.items()) if contents is None and isinstance(value, Mapping) else contents


def check_depth(depth: int) -> None:
    if depth > limits.NESTING:
        raise Unusable(f"the output is nested deeper than {limits.NESTING} levels")


def label_of(value: object) -> str:
    return str(value.value if isinstance(value, Enum) else value).strip().encode(errors="replace").decode()


def words(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


def text_of(value: object) -> str:
    return value if isinstance(value, str) else "\n".join(label_of(leaf) for _, leaf in leaves(value))


def _as_json(value: object) -> object:
    """Dates, ids and the like. An iterator would be used up."""
    try:
        if not isinstance(value, Iterator):
            return to_jsonable_python(value, bytes_mode="base64")
    except PydanticSerializationError:
        pass
    raise Unusable(f"a {type(value).__name__} cannot be compared: pick the answer out of it with output=")
