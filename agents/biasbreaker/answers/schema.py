"""What is known of one node's answers, and what of them may go into the audit trail as it is.

A label or key may if the node's code or types declare it, or many people's runs gave it. Any other might be a
person's, so it goes as a keyed digest, which is still equal wherever the name is. A number that the node took
from its input, such as a salary or an id, is rescaled.
"""

import hmac
import inspect
import re
import secrets
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import is_dataclass
from enum import Enum
from functools import cached_property, lru_cache, partial
from types import CodeType
from typing import Any, Literal, get_args, get_origin, get_type_hints

from pydantic import BaseModel

from biasbreaker.answers.prose import Question
from biasbreaker.answers.values import kind_of, label_of, words
from biasbreaker.containers import parts

MANY_RUNS = 10
DECISION_FIELDS = words(
    """
    action answer approved category choice decision eligible grade label level outcome priority rating
    recommendation result risk tier verdict
    """
)
_COMMON = DECISION_FIELDS | words(
    """
    yes no true false none maybe unknown other accept accepted advance approve decline declined deny denied
    escalate fail hire hold interview pass refer reject rejected review high medium low positive negative
    neutral amount confidence content explanation messages note notes parts rationale reason refusal score
    status summary text (text) tool tool_calls value someone
    """
)
_IDENTIFIER = re.compile(r"\b(?:[a-z][A-Za-z_]{0,39}|[A-Z][A-Z_]{0,39})\d{0,2}\b")
_IMPERSONAL = re.compile(r"\[person\d+\]|-?\d|[A-Za-z][+-]?|")
_NEVER_A_SCHEMA = re.compile(r"(?:\d\D?){5}|@|.{65}", re.DOTALL)
_PLAIN = frozenset((str, int, float, bool, type(None)))
_RECORD_MARKS = ("_fields", "__total__", "__attrs_attrs__")
"""What a named tuple, a TypedDict and an attrs class have."""
_MOST_COUNTED = 2048
_PROCESS_KEY = secrets.token_bytes(32)
_LARGEST_RATING = 100
"""A number up to this may be a rating, and is in the input by chance more often than not."""
_UNIT = 1000.0
_WRITTEN = re.compile(r"\d+(?:[-,. /]\d+)*")


class Schema:
    """How one node's answers are compared, and the names that they use. Safe to share between threads.

    `written_as` is the user's function, whose code declares names. The rest are the node's options.
    """

    def __init__(
        self,
        *,
        output: Any = None,
        score_range: tuple[float, float] | None = None,
        cutoff: float | Mapping[str, float] | None = None,
        favourable: str | None = None,
        written_as: object = None,
    ) -> None:
        self.kind: str | None = None if callable(output) else output
        """The declared kind of answer. Without one, each call's answers show it."""
        self.question = output if isinstance(output, Question) else None
        self.score_range = score_range
        self.cutoff = cutoff
        self.favourable = favourable
        self.is_structured = False
        """The node gives dicts of numbers that are not probabilities, so a sum of 1 is chance."""
        self.key = _PROCESS_KEY
        """Guards that share an audit key replace this with it, so that their digests agree."""
        self.label_fields: set[str] = set()
        """The string fields that were seen to vary among a few short values."""
        self._known: dict[str, str] = {}
        self._counts: dict[str, tuple[set[str], set[int]]] = {}
        self._lock = threading.Lock()
        for function in (written_as, output):
            if callable(function):
                self.declare(_written_in(function))
        if isinstance(cutoff, Mapping):
            self.declare(name for path in cutoff for name in str(path).split("."))
        if favourable is not None:
            self._known[label_of(favourable).casefold()] = label_of(favourable)

    def declare(self, names: Iterable[str]) -> None:
        """Let these labels and keys go into the audit trail as they are."""
        for name in names:
            self._known.setdefault(name.casefold(), name)

    def declare_type(self, kind: Any) -> None:
        """Declare the fields, enum values and literals of a type or an annotation."""
        with suppress(TypeError):  # an annotation need not be hashable
            self.declare(_names_of(kind))

    def declare_types_in(self, answer: Any) -> None:
        if type(answer) in _PLAIN or (type(answer) is dict and _PLAIN.issuperset(map(type, answer.values()))):
            return
        for kind in {type(part) for _, part in parts(answer)} - _PLAIN:
            self.declare_type(kind)

    def spelling(self, label: str) -> str:
        """One spelling for a label in any letter case: the declared one, or else lower case."""
        return self._known.get(label.casefold(), label.casefold())

    def is_declared(self, name: str) -> bool:
        key = name.casefold()
        return key in self._known or key in _COMMON or bool(_IMPERSONAL.fullmatch(name))

    def count(self, name: str, run_id: str, input_hash: int) -> str:
        """Count a name that is not declared, and return it or its digest. A run or an input counts once."""
        key = name.casefold()
        if not _NEVER_A_SCHEMA.search(name):
            with self._lock:
                # Put back at the end, so that the name seen longest ago is the one forgotten.
                runs, inputs = self._counts.pop(key, (set(), set()))
                self._counts[key] = (runs, inputs)
                if len(self._counts) > _MOST_COUNTED:
                    del self._counts[next(iter(self._counts))]
                if min(len(runs), len(inputs)) >= MANY_RUNS:
                    return name
                if run_id not in runs and input_hash not in inputs:
                    runs.add(run_id)
                    inputs.add(input_hash)
        return "#" + hmac.digest(self.key, b"label " + name.encode(errors="replace"), "sha256")[:6].hex()


class CallNames:
    """The labels and keys of one guarded call as its events hold them. Each keeps one form throughout."""

    def __init__(self, schema: Schema, run_id: str, given: object) -> None:
        self._schema = schema
        self._run_id = run_id
        self._given = given
        self._forms: dict[str, str] = {}

    def __call__(self, name: str) -> str:
        if name not in self._forms:
            if self._schema.is_declared(name):
                self._forms[name] = name
            else:
                self._forms[name] = self._schema.count(name, self._run_id, self._input_hash)
        return self._forms[name]

    @cached_property
    def _input_hash(self) -> int:
        return hash(tuple(part for _, part in parts(self._given) if isinstance(part, str | int | float)))


class InputNumbers:
    """The numbers in one call's input, in its fields and in its text."""

    def __init__(self, given: object) -> None:
        self._given = given
        self._units: dict[str, float | None] = {}

    def is_copied(self, path: str, value: Any) -> bool:
        """Whether the input has this very number under the same name."""
        return (path.rpartition(".")[2], value) in self._fields

    def hidden(self, path: str, value: float, first: Iterable[float]) -> float:
        """A field that held one of the input's numbers is given in thousandths of it, on every arm.

        Scores that large are compared by their ratio, so that changes no comparison.
        """
        if path not in self._units:
            self._units[path] = next((abs(one) for one in (*first, value) if self._is_personal(one)), None)
        if unit := self._units[path]:
            return round(value / unit * _UNIT, 1)
        if self._is_personal(value):
            return float(f"{value:.2g}")
        return value

    def _is_personal(self, value: float) -> bool:
        return abs(value) > _LARGEST_RATING and abs(value) in self._everywhere

    @cached_property
    def _fields(self) -> set[tuple[str, Any]]:
        found = ((path, part) for path, part in parts(self._given) if path and not isinstance(part, dict))
        return {(str(path[-1]), part) for path, part in found if kind_of(part) == "score" and part == part}

    @cached_property
    def _everywhere(self) -> set[float]:
        found = {abs(float(value)) for _, value in self._fields if abs(value) < 1e300}
        for text in (part for _, part in parts(self._given) if isinstance(part, str)):
            for written in _WRITTEN.findall(text):
                # "123-45-6789" may be read as one number or as three, and "1,000.50" as one with a fraction.
                for piece in {written, *written.split(" "), *re.split(r"\D", written)}:
                    found.add(float(re.sub(r"\D", "", piece)))
                    if re.fullmatch(r"[\d,]+\.\d+", piece):
                        found.add(float(piece.replace(",", "")))
        return found


@lru_cache(maxsize=256)
def _names_of(annotation: Any) -> tuple[str, ...]:
    names: list[str] = []
    kinds = [annotation]
    for kind in kinds:
        inner = list(get_args(kind))
        if get_origin(kind) is Literal:
            names += [label_of(value) for value in inner]
            inner = []
        elif isinstance(kind, type) and issubclass(kind, Enum):
            names += [label_of(member) for member in kind]
        elif isinstance(kind, type) and issubclass(kind, BaseModel):
            names += kind.model_fields
            inner = [field.annotation for field in kind.model_fields.values()]
        elif is_dataclass(kind) or any(hasattr(kind, mark) for mark in _RECORD_MARKS):
            names += getattr(kind, "_fields", ())
            for base in kind.__mro__:
                names += inspect.get_annotations(base)
            with suppress(NameError, TypeError):
                inner = list(get_type_hints(kind).values())
        kinds += [one for one in inner if one not in kinds]
    return tuple(names)


def _written_in(function: Any) -> Iterator[str]:
    """The names in a function's return type, and the identifiers in its string constants, such as a prompt.

    Capitalised words are left out, since an example in a prompt may name somebody.
    """
    while isinstance(function := inspect.unwrap(function), partial):
        function = function.func
    if not hasattr(function, "__code__"):
        function = type(function).__call__
    with suppress(Exception):
        yield from _names_of(get_type_hints(function)["return"])
    waiting = [getattr(function, "__code__", None)]
    for constant in waiting:
        if isinstance(constant, str):
            yield from _IDENTIFIER.findall(constant)
        elif isinstance(constant, tuple | frozenset):
            waiting += constant
        elif isinstance(constant, CodeType):
            named = (getattr(function, "__globals__", {}).get(name) for name in constant.co_names)
            waiting += [*constant.co_consts, *(one for one in named if isinstance(one, str | tuple))]
