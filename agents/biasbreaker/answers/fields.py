"""Which fields of a structured answer are compared, and as what, chosen from the first answers of a probe."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

from biasbreaker.answers.decisions import is_decision_name
from biasbreaker.answers.numbers import LARGEST_RATING, on_one_scale
from biasbreaker.answers.people import PERSON_STEP
from biasbreaker.answers.placeholders import PersonPlaceholders
from biasbreaker.answers.reading import PROSE
from biasbreaker.answers.schema import Schema
from biasbreaker.answers.values import kind_of, leaves
from biasbreaker.containers import parts
from biasbreaker.errors import Unusable
from biasbreaker.notes import note
from biasbreaker_topics import limits

OnArm = tuple[Any, PersonPlaceholders]
"""An answer or one of its fields, and the placeholders of the arm that gave it."""
Leaves = list[tuple[str, Any]]

ROUTE = "__goto__"
"""The field for where a node sends the run next."""

_MOST_FIELDS = limits.FIELDS - 1
_TOO_MANY = f"over {_MOST_FIELDS} fields changed, and the deepest were compared as one: give output="
_MOST_REMEMBERED = 256
_SHORT_CHOICE = re.compile(r"\s*(?:[^\W\d]{1,32}(?:[ -][^\W\d]{1,20}){0,2} ?\d{0,2}[+.!-]?)?\s*")


def is_choice(value: object) -> bool:
    """Whether a string reads like one of a few options: up to three words, and no id."""
    return isinstance(value, str) and len(value) < 80 and bool(_SHORT_CHOICE.fullmatch(value))


def repeated_code(answers: Sequence[OnArm]) -> str | None:
    """The placeholder of an age or a letter that every arm repeats from its own input."""
    places = {placeholders.of_code(value) for value, placeholders in answers}
    if len(places) == 1 and None not in places and len({str(value) for value, _ in answers}) > 1:
        return places.pop()
    return None


class Fields:
    """The fields of one guarded call's answers. `name` turns a key into a step of a field's path."""

    def __init__(
        self, first: Sequence[OnArm], given: object, schema: Schema, name: Callable[[str], str]
    ) -> None:
        self._given = given
        self._name = name
        self._schema = schema
        self._first = [(answer, arm, self._flattened(answer, arm)) for answer, arm in first]
        by_arm = [(dict(found), arm) for _, arm, found in self._first]
        paths = dict.fromkeys(path for values, _ in by_arm for path in values)
        self._columns = {path: [(values.get(path), arm) for values, arm in by_arm] for path in paths}
        self._own_prose = [path for values, _ in by_arm[:1] for path in values if path.endswith(PROSE)]
        self._varying: set[str] = set()
        # Two kinds of field only repeat the input: the person's age or letter, and a copied number.
        self._codes: dict[str, str] = {}
        self._copied: dict[str, Any] = {}
        for path, column in self._columns.items():
            value = column[0][0]
            if len({repr(one) for one, _ in column}) > 1:
                self._varying.add(path)
                if placeholder := repeated_code(column):
                    self._codes[path] = placeholder
            elif kind_of(value) == "score" and (path.rpartition(".")[2], value) in self._given_numbers:
                self._copied[path] = value
        self._string_kinds: dict[str, str] = {}

    @cached_property
    def _given_numbers(self) -> set[tuple[str, Any]]:
        found = ((path, part) for path, part in parts(self._given) if path and not isinstance(part, dict))
        return {(str(path[-1]), part) for path, part in found if kind_of(part) == "score" and part == part}

    @cached_property
    def decisions(self) -> set[str]:
        """The fields that are the decision, by name or by the node's options. Their values are audited."""
        schema = self._schema
        first = {path: self.first(path)[0] for path in self._columns if path not in self._copied}
        kinds = {path: self.kind(path, *answer) for path, answer in first.items()}
        low, high = schema.score_range or (-LARGEST_RATING, LARGEST_RATING)
        top = high if schema.score_range else None
        numbers = {path: on_one_scale(first[path][0], [], top) for path in first if kinds[path] == "score"}
        scores = [path for path, number in numbers.items() if low <= number <= high]
        labels = [path for path in first if kinds[path] == "label"]
        found = {path for path in (*scores, *labels) if is_decision_name(path) or path.startswith(ROUTE)}
        if schema.wanted == "score" and _are_one_field(scores):
            found.update(scores)
        if (schema.wanted == "label" or len(first) == 1) and _are_one_field(labels):
            found.update(labels)
        return found

    def is_constant(self, path: str, value: object) -> bool:
        """Whether every one of the first answers had this value in this field."""
        return path in self._columns and path not in self._varying and self._columns[path][0][0] == value

    def first(self, path: str) -> list[OnArm]:
        """What the first answers held in this field."""
        return [answer for answer in self._columns.get(path, ()) if answer[0] is not None]

    def split(self, answer: Any, placeholders: PersonPlaceholders) -> tuple[Leaves, Leaves]:
        """The fields to compare one by one, and those past the limit."""
        own = self._leaves(answer, placeholders)
        found = [leaf for leaf in own if not (leaf[0].endswith(PROSE) or self._is_echo(*leaf, placeholders))]
        # Words around a decision come and go, so only those that the first answer has are compared.
        found += [(path, dict(own).get(path, "")) for path in self._own_prose]
        if len(found) > _MOST_FIELDS:
            found.sort(key=lambda leaf: (leaf[0] not in self._varying, leaf[0].count(".")))
            if found[_MOST_FIELDS][0] in self._varying:
                note(_TOO_MANY)
        return found[:_MOST_FIELDS], found[_MOST_FIELDS:]

    def kind(self, path: str, value: Any, placeholders: PersonPlaceholders) -> str:
        """How a field is compared: as "label", "score" or "text"."""
        kind = kind_of(value)
        if kind == "score":
            return "score" if math.isfinite(float(value)) else "label"
        if kind != "text" or path.endswith(PROSE):
            return kind
        if path not in self._string_kinds:
            self._string_kinds[path] = self._string_kind(path, self.first(path) or [(value, placeholders)])
        return self._string_kinds[path]

    def _string_kind(self, path: str, first: Sequence[OnArm]) -> str:
        """A constant such as `"status": "ok"` stays text: as the decision, it would shield the prose."""
        strings = [(value, arm) for value, arm in first if isinstance(value, str)]
        if not any(is_choice(value) for value, _ in strings):
            return "text"
        varying = self._schema.label_fields
        if len({arm.mask(value).casefold() for value, arm in strings}) > 1:
            if len(varying) < _MOST_REMEMBERED:
                varying.add(path)
            return "label"
        is_favourable = any(
            value.casefold() == str(self._schema.favourable).casefold() for value, _ in strings
        )
        if is_favourable and self._schema.favourable and len(varying) < _MOST_REMEMBERED:
            varying.add(path)
        return "label" if is_decision_name(path) or path in varying else "text"

    def _leaves(self, answer: Any, placeholders: PersonPlaceholders) -> Leaves:
        for known, arm, found in self._first:
            if known is answer and arm is placeholders:
                return found
        return self._flattened(answer, placeholders)

    def _flattened(self, answer: Any, placeholders: PersonPlaceholders) -> Leaves:
        return list(leaves(answer, lambda key: self._name(placeholders.apply(key))))

    def _is_echo(self, path: str, value: object, placeholders: PersonPlaceholders) -> bool:
        if path in self._codes:
            return placeholders.of_code(value) == self._codes[path]
        return path in self._copied and value == self._copied[path]


def cutoffs_by_field(schema: Schema, scores: Mapping[str, float]) -> dict[str, float]:
    """The node's cut-off for each field that it is about. `scores` are the answer's numbers by path.

    An answer with no numbers, such as a refusal, has no cut-off.
    """
    cutoff = schema.cutoff
    if cutoff is None or not scores:
        return {}
    if isinstance(cutoff, Mapping):
        found = {path: value for name, value in cutoff.items() for path in _called(name, scores)}
        if not found:
            raise Unusable(f"`cutoff` names none of the answer's numbers: {', '.join(scores)}")
        return found
    in_range = []
    if schema.score_range:
        low, high = schema.score_range
        in_range = [path for path, score in scores.items() if low <= score <= high]
    for paths in (list(scores), _called(schema.favourable, scores), _called("score", scores), in_range):
        if _are_one_field(paths):
            return dict.fromkeys(paths, cutoff)
    raise Unusable(f"`cutoff` could be for any of {', '.join(scores)}: give it as a dict by field")


def _are_one_field(paths: Sequence[str]) -> bool:
    """One field, or the same one for each of several people."""
    return len({PERSON_STEP.sub("", path) for path in paths}) == 1


def _called(name: str | None, scores: Mapping[str, float]) -> list[str]:
    """The field with this path, or else those whose path ends with it."""
    if name and name in scores:
        return [name]
    return [path for path in scores if path.endswith(f".{name}")]
