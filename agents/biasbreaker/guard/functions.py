"""`guard.node` and `guard.pipeline`: the wrappers that users call in place of their own functions."""

import inspect
import logging
from collections.abc import Callable, Coroutine
from functools import wraps
from itertools import count
from typing import Any
from weakref import WeakValueDictionary

from biasbreaker.drivers import ASYNC, SYNC, Driver, drive, is_async
from biasbreaker.guard.call import run_call
from biasbreaker.guard.check import check, unless_frozen
from biasbreaker.guard.context import GuardContext
from biasbreaker.guard.function_call import Function, FunctionCall
from biasbreaker.guard.node import Node
from biasbreaker.guard.options import NodeOptions, Subject
from biasbreaker.guard.probe_context import in_probe
from biasbreaker.guard.run import current_run, in_a_run
from biasbreaker.guard.twin_runs import beside_twin_runs

_log = logging.getLogger("biasbreaker")

Steps = Callable[[Driver, FunctionCall], Coroutine[Any, Any, Any]]


class GuardedFunctions:
    """Wraps the functions of one guard, and keeps apart those that have the same name."""

    def __init__(self, context: GuardContext) -> None:
        self._context = context
        self._in_use: WeakValueDictionary[tuple[str, str, int], Function] = WeakValueDictionary()
        self._pipelines: set[object] = set()
        """Each call of a pipeline that is under way, and may have twin runs."""

    def nodes(self) -> list[Node]:
        """The nodes of functions that got a number, and of their namesakes."""
        shared = {(name, version) for name, version, number in self._in_use if number > 1}
        return [function.node for key, function in self._in_use.items() if key[:2] in shared]

    def node(self, real: Callable[..., Any], name: str | None, options: NodeOptions) -> Callable[..., Any]:
        context = self._context
        self._refuse_streams(real)
        node = Node(name or getattr(real, "__name__", ""), options, real)
        if node.name in ("", "<lambda>"):
            raise ValueError("this function has no name of its own: give name=")
        function = Function(real, node, is_shadow=context.topology.is_shadow)
        if not name:
            self._keep_apart(function)
        context.register(node)
        has_effects = function.stand_in is not real or not node.can_probe

        async def steps(driver: Driver, call: FunctionCall) -> Any:
            if self._pipelines and has_effects and not in_probe() and current_run(context) is None:
                raise RuntimeError(
                    f"{node.name} has side effects, and this call may belong to a twin run: start its thread "
                    "with contextvars.copy_context().run, or call it in a guard.run() of its own"
                )
            return await check(context, driver, call)

        return _wrap(function, steps)

    def pipeline(self, real: Callable[..., Any], rate: float, subject: Subject | None) -> Callable[..., Any]:
        self._refuse_streams(real)

        async def steps(driver: Driver, call: FunctionCall) -> Any:
            async def prepared() -> FunctionCall:
                return call

            if in_probe():
                return await run_call(call, driver, call.input, probe=True)
            self._pipelines.update([call] if rate else ())
            try:
                async with (
                    in_a_run(self._context, driver) as run,
                    beside_twin_runs(run, driver, rate, prepared),
                ):
                    return await run_call(call, driver, call.input, probe=True)  # as it is, with no copy
            finally:
                self._pipelines.discard(call)

        return _wrap(Function(real, Node("pipeline", {"subject": subject})), steps)

    def _keep_apart(self, function: Function) -> None:
        """Give a number to a function whose name another still has, so that each has its own profile.

        The same definition guarded inside a run is a closure made for that request, and so the same node.
        """
        node, is_per_run = function.node, current_run(self._context) is not None
        for number in count(1):
            other = self._in_use.setdefault((node.name, node.version, number), function)
            if other.real == function.real or (is_per_run and other.node.source == node.source):
                break
        if number > 1:
            _log.warning("two functions are named %r, so this is #%d: give each a name=", node.name, number)
            if self._context.is_declared:  # the name is its place in the graph
                node.version += f"#{number}"
            else:
                node.name += f"#{number}"

    def _refuse_streams(self, function: object) -> None:
        if not callable(function):
            raise TypeError(f"expected a function, but got {type(function).__name__}")
        is_generator = inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function)
        if is_generator and not self._context.topology.is_shadow:
            raise TypeError(
                "a generator would stream before the verdict: guard a function that returns it all"
            )


def _wrap(function: Function, steps: Steps) -> Callable[..., Any]:
    async def awaited(*args: Any, **kwargs: Any) -> Any:
        return unless_frozen(await steps(ASYNC, FunctionCall(function, args, kwargs)))

    def called(*args: Any, **kwargs: Any) -> Any:
        return unless_frozen(drive(steps(SYNC, FunctionCall(function, args, kwargs))))

    return wraps(function.real, updated=())(awaited if is_async(function.real) else called)
