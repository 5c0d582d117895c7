"""The adapter for plain functions: a call's arguments are its input."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from biasbreaker.drivers import ASYNC, settled
from biasbreaker.errors import Unusable
from biasbreaker.guard.call import Call, Input
from biasbreaker.guard.node import Node
from biasbreaker.guard.own_copy import OwnCopy, is_flat

_POSITIONAL = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)


class Function:
    """A user's function as a node: what to call in probes, and the names of its parameters."""

    def __init__(self, function: Callable[..., Any], node: Node, *, is_shadow: bool = False) -> None:
        self.real, self.node, self.is_shadow = function, node, is_shadow
        probe, subject = node.options.get("probe"), node.options.get("subject")
        self.stand_in = probe if callable(probe) else function
        declared = inspect.signature(function).parameters.values()
        self.names = [parameter.name for parameter in declared if parameter.kind in _POSITIONAL]
        self.receivers = int(self.names[:1] in (["self"], ["cls"]))
        known = [parameter.name for parameter in declared]
        open_ended = any(parameter.kind is inspect.Parameter.VAR_KEYWORD for parameter in declared)
        paths = [subject] if isinstance(subject, str) else subject
        for path in paths if isinstance(paths, Sequence) and not open_ended else ():
            if path.partition(".")[0] not in known:
                raise ValueError(f"subject {path!r} must start with a parameter: {', '.join(known)}")


class FunctionCall(Call):
    """One call of a function. A method's `self` is neither edited nor copied."""

    def __init__(self, function: Function, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> None:
        self._function, self._receivers = function, args[: function.receivers]
        given, names = args[function.receivers :], function.names[function.receivers :]
        self._positional = [*names, *(f"*{at}" for at in range(len(names), len(given)))][: len(given)]
        self._own: OwnCopy | None = None
        super().__init__(function.node, {**dict(zip(self._positional, given, strict=True)), **kwargs})

    def run(self, input: Input, *, probe: bool) -> Any:
        if probe:
            return settled(self.apply(self._function.stand_in, input))
        if is_flat(input):
            return self.apply(self._function.real, input)
        self._own = OwnCopy(input, in_place=self._function.is_shadow)
        return self.apply(self._function.real, self._own.value)

    async def run_async(self, input: Input, *, probe: bool) -> Any:
        if probe:
            args, kwargs = self._arguments(input)
            return await ASYNC.call(self._function.stand_in, *args, **kwargs)
        return await self.run(input, probe=False)

    def commit(self, result: Any) -> Any:
        own, self._own = self._own, None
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
