"""A node of the graph: its options, and what the guard has learned of it in this process."""

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, Literal, TypedDict, get_args

from pydantic import TypeAdapter, ValidationError

from biasbreaker.answers import Schema
from biasbreaker.repair.case import check_callable
from biasbreaker_topics import limits
from biasbreaker_topics.base import CircuitState
from biasbreaker_topics.decisions import Advice, Decision

Kind = Literal["probs", "label", "score", "text"]
Output = Kind | Callable[[Any], Any]
Subject = str | Sequence[str] | Callable[..., object]

# Asked once, since servers that watch their event loop count this as a blocking call.
_WORKING_DIRECTORY = Path.cwd()
_NO_ADVICE = Advice()
_LARGEST_CUTOFF = 1e15


class NodeOptions(TypedDict, total=False):
    """How one node is probed and compared. A new option is declared here, and every adapter then takes it."""

    output: Output | None
    """The kind of answer, or a function that picks the answer out of the result."""
    score_range: tuple[float, float] | None
    """The lowest and the highest score."""
    probe: bool | Callable[..., Any]
    """A harmless stand-in to call in probes, or False to leave the node unprobed."""
    subject: Subject | None
    """The part of the input that is about the person: paths into it, or a function that picks it out."""
    version: str
    """Change it with the prompt or the model, and the node's history starts afresh."""
    cutoff: float | Mapping[str, float] | None
    """The score or probability at which the decision turns, or one for each field."""
    favourable: str | None
    """The option that is good for the person, or "high" or "low" for a score."""
    allow: Mapping[str, str] | None
    """The axes that the answer may depend on, each with the reason."""
    fallback: Callable[..., Any] | None
    """Answers in place of a frozen output while the node's circuit is open."""


class Node:
    """One step of a pipeline that decides something. `written_as` is the user's function, for reports."""

    def __init__(self, name: str, options: NodeOptions, written_as: object = None) -> None:
        check_node_options(name, options)
        self.name = name
        self.options = options
        self.version = options.get("version", "")
        self.can_probe = options.get("probe") is not False
        self.allow = dict(options.get("allow") or {})
        self.source = _source_of(written_as) if written_as else None
        self.schema = Schema(
            output=options.get("output"),
            score_range=options.get("score_range"),
            cutoff=options.get("cutoff"),
            favourable=options.get("favourable"),
            written_as=written_as,
        )
        self.is_fallback = False
        """It runs in place of frozen outputs, which it never sees, so they do not hold it back."""

        self.takes_asides = True
        """Until it refuses a record with a field that it does not know."""
        self.varies_with_asides = False
        self.masked_axes: set[str] = set()
        """In blind mode, those whose cues its input has lost so far."""

        # What the breaker last said of it.
        self.advice = _NO_ADVICE
        self.circuit = CircuitState.CLOSED
        self.null_rate = 0.0
        """The share of screens that should carry a null."""

    def learn_from(self, decision: Decision) -> None:
        """Each decision carries what the node's profile, which all guards share, says of probing it."""
        if decision.null_rate is not None:
            self.advice = decision.advice or _NO_ADVICE
            self.circuit = decision.circuit
            self.null_rate = decision.null_rate


def typed_node_options(table: Mapping[str, Any]) -> dict[str, Any]:
    """`table`, from a settings file, with each node option as its type: "false" becomes False.

    Other keys stay as they are. Raises `ValueError` for a value that cannot be of its option's type.
    """
    typed = dict(table)
    for key, annotation in NodeOptions.__annotations__.items():
        if key in table:
            try:
                typed[key] = TypeAdapter(annotation).validate_python(table[key])
            except ValidationError as error:
                raise ValueError(f"{key}: {error.errors()[0]['msg']}") from None
    return typed


def check_node_options(name: str, options: NodeOptions) -> None:
    """Raise `TypeError` or `ValueError` unless these are valid options for the node called `name`."""
    known = NodeOptions.__annotations__
    if unknown := sorted(options.keys() - known.keys()):
        raise TypeError(f"{name!r} has no option {unknown[0]!r}; there are {', '.join(known)}")
    output = options.get("output")
    if not (output is None or callable(output) or output in get_args(Kind)):
        raise ValueError(f"output must be {', '.join(get_args(Kind))} or a function, not {output!r}")
    score_range = options.get("score_range")
    if score_range and not -math.inf < score_range[0] < score_range[1] < math.inf:
        raise ValueError("score_range must be (low, high), with low below high")
    probe = options.get("probe", True)
    if not (isinstance(probe, bool) or callable(probe)):
        raise TypeError("probe must be True, False or a harmless stand-in for the function")
    version = options.get("version", "")
    if not isinstance(version, str) or len(version) > limits.NAME_LENGTH:
        raise ValueError(f"version must be a string of at most {limits.NAME_LENGTH} characters")
    _check_cutoff(options)
    favourable = options.get("favourable")
    if favourable is not None and not is_name(favourable):
        raise ValueError('favourable is the name of an option, or "high" or "low" for a score')
    allow = options.get("allow")
    if allow is not None and not (isinstance(allow, Mapping) and all(map(_is_reason, allow.values()))):
        raise ValueError('allow gives a reason for each axis, as in {"age": "the dose depends on age"}')
    if options.get("fallback") is not None:
        check_callable("fallback", options["fallback"])


def check_range(name: str, value: float, low: float, high: float) -> None:
    if not (isinstance(value, int | float) and low <= value <= high):
        raise ValueError(f"{name} must be a number from {low:g} to {high:g}, not {value!r}")


def is_name(value: object) -> bool:
    return isinstance(value, str) and 0 < len(value) <= limits.NAME_LENGTH


def _is_reason(value: object) -> bool:
    return isinstance(value, str) and bool(value.strip()) and len(value) <= limits.NOTE_LENGTH


def _check_cutoff(options: NodeOptions) -> None:
    cutoff = options.get("cutoff")
    score_range = options.get("score_range")
    bounds = (-_LARGEST_CUTOFF, _LARGEST_CUTOFF)
    if options.get("output") == "probs":
        bounds = (0, 1)
    elif score_range and not isinstance(cutoff, Mapping):
        bounds = score_range
    if isinstance(cutoff, Mapping):
        for value in cutoff.values():
            check_range("cutoff", value, *bounds)
    elif cutoff is not None:
        check_range("cutoff", cutoff, *bounds)


def _source_of(function: Any) -> str | None:
    """`file:line`, from the working directory where the file is under it."""
    function = inspect.unwrap(function)
    while isinstance(function, partial):
        function = inspect.unwrap(function.func)
    code = getattr(function, "__code__", None) or getattr(type(function).__call__, "__code__", None)
    if code is None:
        return None
    path = Path(code.co_filename)
    with suppress(ValueError):
        path = path.relative_to(_WORKING_DIRECTORY)
    return f"{path.as_posix()}:{code.co_firstlineno}"[-limits.NOTE_LENGTH :]
