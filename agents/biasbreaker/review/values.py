"""Whether a replacement's labels and numbers are ones that the node gives, read as the guard reads them."""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from math import ceil, log10
from typing import Any

from biasbreaker.answers import Label, flatten, read
from biasbreaker.answers.decisions import is_decision_name
from biasbreaker.answers.fields import is_choice
from biasbreaker.answers.reading import PROSE
from biasbreaker.report.words import quoted
from biasbreaker.review.quarantine import IncidentDetails

_INDEX = re.compile(r"(?<![^.])\d+(?![^.])")
Values = dict[str, list[Any]]
"""By field. The items of a list share one field, whose path has a `*`."""


class Unfamiliar(ValueError):
    """The node is not known to give this value, though it may. Someone who knows the node can insist."""


def check_values(details: IncidentDetails, examples: list[Any], given: Any) -> None:
    """Raise a `ValueError` for a value that is wrong, or else `Unfamiliar` for one that may be."""
    wanted = None
    if isinstance(details.payload, str) and not is_choice(details.payload):
        wanted = details.output if details.output in ("score", "label", "text") else None
    known = [_values(one, wanted) for one in examples]
    new = _values(given, wanted)
    for path in known[0]:
        parent = path.rpartition(".")[0]
        is_in_text = isinstance(given, str) or parent in new or f"{parent}.{PROSE}" in new
        is_always_given = "*" not in path and all(path in one for one in known)
        if path and is_in_text and is_always_given and path not in new:
            raise ValueError(f"the replacement must state the {path!r}, as the node's answer does")
    doubts: list[str] = []
    for path, values in new.items():
        seen = [value for one in known for value in one.get(path, ())]
        for value in values:
            if seen and value not in seen:
                doubts += _doubts(details, path, seen, value)
    if doubts:
        raise Unfamiliar(doubts[0])


def _values(answer: Any, wanted: str | None) -> Values:
    found: Values = {}
    for path, value in flatten(read(answer, wanted)):
        path = _INDEX.sub("*", path)
        if isinstance(value, list):
            found.setdefault(f"{path}.*".lstrip("."), []).extend(value)
        elif value is not None and not path.endswith(PROSE):
            found.setdefault(path, []).append(value)
    return found


def _doubts(details: IncidentDetails, path: str, seen: list[Any], value: Any) -> Iterator[str]:
    place = f"the field {path!r}" if path else "the replacement"
    if all(type(one) in (int, float) for one in seen):
        if type(value) not in (int, float):
            raise ValueError(f"{place} must be a number")
        yield from _doubts_of_number(details, place, seen, value)
    elif _holds_labels(details, path, seen):
        yield from _doubts_of_label(details, place, seen, str(value))


def _doubts_of_number(details: IncidentDetails, place: str, seen: list[float], value: float) -> Iterator[str]:
    if details.score_range:
        low, high = details.score_range
        if all(low <= one <= high for one in seen):
            if not low <= value <= high:
                raise ValueError(f"{place} must be from {low:g} to {high:g}")
            return
    high = 10 ** ceil(log10(max(1, *map(abs, seen))))
    low = -high if min(seen) < 0 else 0
    if not low <= value <= high:
        yield f"{place} is {value:,}, and the node's known answers lie from {low:,} to {high:,}"


def _holds_labels(details: IncidentDetails, path: str, seen: list[Any]) -> bool:
    if not all(isinstance(one, str) for one in seen):
        return False
    if any(isinstance(one, Label) or one in details.labels for one in seen):
        return True
    if not path and details.output == "label":
        return True
    is_decision = not path or is_decision_name(path.removesuffix(".*"))
    differs = len(set(seen)) > 1 and "*" not in path
    return (is_decision or differs) and all(is_choice(one) and one.strip() for one in seen)


def _doubts_of_label(details: IncidentDetails, place: str, seen: list[str], value: str) -> Iterator[str]:
    labels = [*seen, *details.labels]
    if value in labels:
        return
    if not value.strip():
        raise ValueError(f"{place} must be a label, such as {quoted(labels)}")
    close = get_close_matches(value.casefold(), labels, n=1, cutoff=0.8)
    hint = f": did you mean {close[0]!r}?" if close else ""
    yield f"{place} must be a label that the node is known to give ({quoted(labels)}){hint}"
