"""A node of the graph: its options, and what the guard has learned of it in this process."""

import inspect
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from biasbreaker.answers import Schema
from biasbreaker.guard.options import NodeOptions, check_node_options
from biasbreaker_topics import limits
from biasbreaker_topics.base import CircuitState
from biasbreaker_topics.decisions import Advice, Decision

# Asked once, since servers that watch their event loop count this as a blocking call.
_WORKING_DIRECTORY = Path.cwd()
_NO_ADVICE = Advice()


class Node:
    """One step of a pipeline that decides something. `written_as` is the user's function, for reports."""

    def __init__(self, name: str, options: NodeOptions, written_as: object = None) -> None:
        check_node_options(name, options)
        self.name, self.options = name, options
        self.score_range, self.version = options.get("score_range"), options.get("version", "")
        self.can_probe = options.get("probe") is not False
        self.source = _source_of(written_as) if written_as else None
        self.schema = Schema(
            output=options.get("output"),
            score_range=self.score_range,
            cutoff=options.get("cutoff"),
            favourable=options.get("favourable"),
            written_as=written_as,
        )
        self.allow = dict(options.get("allow") or {})
        self.has_history, self.advice, self.circuit = False, _NO_ADVICE, CircuitState.CLOSED
        self.null_rate = 0.0
        """How often the breaker last said that screens should carry a null."""
        self.is_fallback = False
        """It runs in place of frozen outputs, which it never sees, so they do not hold it back."""

    kind = property(fset=lambda self, kind: setattr(self.schema, "kind", kind))
    is_structured = property(fset=lambda self, value: setattr(self.schema, "is_structured", value))

    def learn_from(self, decision: Decision) -> None:
        """Each decision carries what the node's profile, which all guards share, says of probing it."""
        if decision.null_rate is not None:
            self.null_rate, self.circuit = decision.null_rate, decision.circuit
            self.has_history, self.advice = decision.rules > 1, decision.advice or _NO_ADVICE


def _source_of(function: Any) -> str | None:
    """`file:line`, from the working directory where the file is under it."""
    while isinstance(function := inspect.unwrap(function), partial):
        function = function.func
    code = getattr(function, "__code__", None) or getattr(type(function).__call__, "__code__", None)
    if code is None:
        return None
    path = Path(code.co_filename)
    with suppress(ValueError):
        path = path.relative_to(_WORKING_DIRECTORY)
    return f"{path.as_posix()}:{code.co_firstlineno}"[-limits.NOTE_LENGTH :]
