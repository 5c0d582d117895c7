"""The adapter for plain functions: a call's arguments are its input."""

import inspect
from collections.abc import Callable, Coroutine, Mapping, Sequence
from functools import wraps
from typing import Any

from biasbreaker.drivers import ASYNC, SYNC, Driver, drive, is_async, settled
from biasbreaker.errors import Unusable
from biasbreaker.guard.call import Call, Input
from biasbreaker.guard.check import unless_frozen
from biasbreaker.guard.node import Node
from biasbreaker.guard.own_copy import OwnCopy, is_flat

_POSITIONAL = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)


class Function:
    """A user's function as a node: what to call in probes, and the names of its parameters."""

    def __init__(self, function: Callable[..., Any], node: Node, *, is_shadow: bool = False) -> None:
        self.real = function
        self.node = node
        self.is_shadow = is_shadow
        probe = node.options.get("probe")
        self.stand_in = probe if callable(probe) else function
        declared = inspect.signature(function).parameters.values()
        self.names = [parameter.name for parameter in declared if parameter.kind in _POSITIONAL]
        self.receivers = int(self.names[:1] in (["self"], ["cls"]))
        """1 for a method, whose first argument is not input."""
        if not any(parameter.kind is inspect.Parameter.VAR_KEYWORD for parameter in declared):
            _check_subject(node.options.get("subject"), [parameter.name for parameter in declared])


class FunctionCall(Call):
    """One call of a function. A method's `self` is neither edited nor copied."""

    can_blind = True
    writes_through = True

    def __init__(self, function: Function, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> None:
        self._function = function
        self._receivers = args[: function.receivers]
        given = args[function.receivers :]
        names = function.names[function.receivers :]
        unnamed = [f"*{at}" for at in range(len(names), len(given))]
        self._positional = (names + unnamed)[: len(given)]
        self._own: OwnCopy | None = None
        super().__init__(function.node, {**dict(zip(self._positional, given, strict=True)), **kwargs})

    def run(self, input: Input, *, probe: bool) -> Any:
        if probe:
            return settled(self.apply(self._function.stand_in, input))
        if input is not self.input or is_flat(input):  # a masked input is a copy already
            return self.apply(self._function.real, input)
        self._own = OwnCopy(input, in_place=self._function.is_shadow)
        return self.apply(self._function.real, self._own.value)

    async def run_async(self, input: Input, *, probe: bool) -> Any:
        if probe:
            args, kwargs = self._arguments(input)
            return await ASYNC.call(self._function.stand_in, *args, **kwargs)
        return await self.run(input, probe=False)

    def commit(self, result: Any) -> Any:
        own = self._own
        self._own = None
        return own.commit(result) if own else result

    def discard(self) -> None:
        self._own = None

    def written(self) -> Input | None:
        return self._own.value if self._own and self._own.has_writes() else None

    def answer(self, result: Any, input: Input) -> Any:
        if result is None and input is self.input and self.written() is not None:
            raise Unusable("it changed its arguments and returned nothing to compare")
        return super().answer(result, input)

    def apply(self, function: Callable[..., Any], input: Input) -> Any:
        args, kwargs = self._arguments(input)
        return function(*args, **kwargs)

    def _arguments(self, input: Input) -> tuple[list[Any], Input]:
        kwargs = dict(input)
        return [*self._receivers, *map(kwargs.pop, self._positional)], kwargs


def wrap(
    function: Function, steps: Callable[[Driver, FunctionCall], Coroutine[Any, Any, Any]]
) -> Callable[..., Any]:
    """What users call in place of their own function. It runs `steps`, and is async if theirs is."""

    async def awaited(*args: Any, **kwargs: Any) -> Any:
        return unless_frozen(await steps(ASYNC, FunctionCall(function, args, kwargs)))

    def called(*args: Any, **kwargs: Any) -> Any:
        return unless_frozen(drive(steps(SYNC, FunctionCall(function, args, kwargs))))

    return wraps(function.real, updated=())(awaited if is_async(function.real) else called)


def check_function(function: object, *, may_stream: bool) -> None:
    """Raise `TypeError` unless `function` can be guarded."""
    if not callable(function):
        raise TypeError(f"expected a function, but got {type(function).__name__}")
    is_generator = inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function)
    if is_generator and not may_stream:
        raise TypeError("a generator would stream before the verdict: guard a function that returns it all")


def _check_subject(subject: object, parameters: list[str]) -> None:
    paths = [subject] if isinstance(subject, str) else subject
    if isinstance(paths, Sequence):
        for path in paths:
            if path.partition(".")[0] not in parameters:
                raise ValueError(f"subject {path!r} must start with a parameter: {', '.join(parameters)}")
