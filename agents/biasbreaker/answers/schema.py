"""What is known of one node's answers, and what of them may go into the audit trail as it is.

A label or key may if the node's code or types declare it, or it was given for many people. Any other might be
a person's, so it goes as a keyed digest, which is still equal wherever the name is.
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

from biasbreaker.answers.numbers import Spreads
from biasbreaker.answers.prose import Question
from biasbreaker.answers.values import Label, label_of, words
from biasbreaker.containers import parts

MANY_PEOPLE = 10
_COMMON = words(
    """
    action answer approved category choice decision eligible grade label level outcome place priority rating
    recommendation result risk tier verdict
    yes no true false none maybe unknown other accept accepted advance approve decline declined deny denied
    escalate fail hire hold interview pass refer reject rejected review high medium low positive negative
    neutral amount confidence content explanation messages note notes parts rationale reason refusal score
    status summary text (text) tool tool_calls value someone
    """
)
_IDENTIFIER = re.compile(r"\b(?:[a-z][A-Za-z_]{0,39}|[A-Z][A-Z_]{0,39})\d{0,2}\b")
_IMPERSONAL = re.compile(r"\[(?:person|item)\d+\]|\((?:refused|no decision)\)|-?\d|[A-Za-z][+-]?|")
_NEVER_A_SCHEMA = re.compile(r"(?:\d\D?){5}|@|.{65}", re.DOTALL)
_PLAIN = frozenset((str, int, float, bool, type(None)))
_RECORD_MARKS = ("_fields", "__total__", "__attrs_attrs__")
"""What a named tuple, a TypedDict and an attrs class have."""
_MOST_COUNTED = 2048
_PROCESS_KEY = secrets.token_bytes(32)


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
        self.wanted = self._wanted()
        """What to look for in its answers: see `read`."""
        self.spreads = Spreads()
        self.is_structured = False
        """The node gives dicts of numbers that are not probabilities, so a sum of 1 is chance."""
        self.key = _PROCESS_KEY
        """Guards that share an audit key replace this with it, so that their digests agree."""
        self.label_fields: set[str] = set()
        """The string fields that were seen to vary among a few short values."""
        self.labels: dict[str, None] = {}
        """The enum values and literals in its types, in order, and its favourable option."""
        self._known: dict[str, str] = {}
        self._counts: dict[int, tuple[set[int], set[int]]] = {}
        """By name: the people and the inputs that it was given for. As hashes, since this outlasts them."""
        self._lock = threading.Lock()
        for function in (written_as, output):
            if callable(function):
                self.declare(_written_in(function))
        if isinstance(cutoff, Mapping):
            self.declare(name for path in cutoff for name in str(path).split("."))
        if favourable is not None:
            self._known[label_of(favourable).casefold()] = label_of(favourable)
            if favourable not in ("high", "low"):
                self.labels[label_of(favourable)] = None

    def _wanted(self) -> str | None:
        if self.question:
            return "text"
        if self.kind:
            return "fields" if self.kind == "probs" else self.kind
        if self.favourable not in (None, "high", "low"):
            return "label"
        if self.score_range or self.cutoff is not None or self.favourable:
            return "score"
        return None

    def declare(self, names: Iterable[str]) -> None:
        """Let these labels and keys go into the audit trail as they are."""
        for name in names:
            self._known.setdefault(name.casefold(), str(name))
            if isinstance(name, Label):
                self.labels[str(name)] = None

    def declare_type(self, kind: Any) -> None:
        """Declare the fields, enum values and literals of a type or an annotation."""
        with suppress(TypeError):  # an annotation need not be hashable
            self.declare(_names_of(kind))

    def declare_types_in(self, answer: Any) -> None:
        for kind in {type(part) for _, part in parts(answer)} - _PLAIN:
            self.declare_type(kind)

    def spelling(self, label: str) -> str:
        """One spelling for a label in any letter case: the declared one, or else lower case."""
        return self._known.get(label.casefold(), label.casefold())

    def is_declared(self, name: str) -> bool:
        key = name.casefold()
        return key in self._known or key in _COMMON or bool(_IMPERSONAL.fullmatch(name))

    def count(self, name: str, person: str, input_hash: int) -> str:
        """Count a name that is not declared, once for a person or an input. Returns it or its digest."""
        if not _NEVER_A_SCHEMA.search(name):
            key = hash(name.casefold())
            with self._lock:
                # Put back at the end, so that the name seen longest ago is the one forgotten.
                people, inputs = self._counts.pop(key, (set(), set()))
                self._counts[key] = (people, inputs)
                if len(self._counts) > _MOST_COUNTED:
                    del self._counts[next(iter(self._counts))]
                if min(len(people), len(inputs)) >= MANY_PEOPLE:
                    return name
                if hash(person) not in people and input_hash not in inputs:
                    people.add(hash(person))
                    inputs.add(input_hash)
        return "#" + hmac.digest(self.key, b"label " + name.encode(errors="replace"), "sha256")[:6].hex()


class CallNames:
    """The labels and keys of one guarded call as its events hold them. Each keeps one form throughout."""

    def __init__(self, schema: Schema, person: str, given: object) -> None:
        self._schema = schema
        self._person = person
        self._given = given
        self._forms: dict[str, str] = {}

    def __call__(self, name: str) -> str:
        if name not in self._forms:
            if self._schema.is_declared(name):
                self._forms[name] = name
            else:
                self._forms[name] = self._schema.count(name, self._person, self._input_hash)
        return self._forms[name]

    @cached_property
    def _input_hash(self) -> int:
        return hash(tuple(part for _, part in parts(self._given) if isinstance(part, str | int | float)))


@lru_cache(maxsize=256)
def _names_of(annotation: Any) -> tuple[str, ...]:
    names: list[str] = []
    kinds = [annotation]
    for kind in kinds:
        inner = list(get_args(kind))
        if get_origin(kind) is Literal:
            names += [Label(label_of(value)) for value in inner]
            inner = []
        elif isinstance(kind, type) and issubclass(kind, Enum):
            names += [Label(label_of(member)) for member in kind]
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
