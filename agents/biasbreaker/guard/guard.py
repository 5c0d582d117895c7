"""`Guard`: the one object that a pipeline needs."""

import atexit
import logging
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from functools import partial
from importlib import import_module
from itertools import count
from typing import Any, Self, TypeVar, Unpack, overload
from weakref import WeakValueDictionary

from biasbreaker.drivers import ASYNC, Driver
from biasbreaker.guard.base import GuardBase
from biasbreaker.guard.blind.check import Relay, check_in_mode, relayed
from biasbreaker.guard.call import in_probe, run_call
from biasbreaker.guard.exchange import send_kept_records
from biasbreaker.guard.functions import Function, FunctionCall, check_function, wrap
from biasbreaker.guard.node import Node, NodeOptions, Subject, check_range
from biasbreaker.guard.run import Run, current_run, in_a_run
from biasbreaker.guard.twin_runs import beside_twin_runs
from biasbreaker.twins import People
from biasbreaker_streams.detect.findings import Finding, standing

F = TypeVar("F", bound=Callable[..., Any])

_log = logging.getLogger("biasbreaker")


class Guard(GuardBase):
    """Guards the nodes of one graph. Safe to share between threads and event loops.

    `graph` is the pipeline's name, `edges` say who hands work to whom, and `axes` are the attributes to
    probe. docs/reference.md describes every argument.
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        self._functions: WeakValueDictionary[tuple[str, str, int], Function] = WeakValueDictionary()
        """The functions that go by their own name: by name, version and number among their namesakes."""
        self._pipeline_calls: set[FunctionCall] = set()
        """Each call of a pipeline that is under way, and may have twin runs."""
        if self.is_blind:
            # Anew, so that it runs before the exit handler of the engine that has just been opened.
            atexit.unregister(send_kept_records)
            atexit.register(send_kept_records)

    @overload
    def node(self, function: F, /, *, name: str | None = ..., **options: Unpack[NodeOptions]) -> F: ...

    @overload
    def node(self, /, *, name: str | None = ..., **options: Unpack[NodeOptions]) -> Callable[[F], F]: ...

    def node(
        self, function: Any = None, /, *, name: str | None = None, **options: Unpack[NodeOptions]
    ) -> Any:
        """Guard a function, sync or async. It then returns only what was promoted, or raises `Frozen`.

        `name` is its name in the graph, by default the function's own. `options` are the `NodeOptions`.
        A probe calls the function again: give one with side effects a harmless `probe=`, or `probe=False`.
        """
        decorate = partial(self._guard_node, name=name, options=options)
        return decorate if function is None else decorate(function)

    @overload
    def pipeline(self, function: F, /, *, rate: float = ..., subject: Subject | None = ...) -> F: ...

    @overload
    def pipeline(self, /, *, rate: float = ..., subject: Subject | None = ...) -> Callable[[F], F]: ...

    def pipeline(self, function: Any = None, /, *, rate: float = 0.25, subject: Subject | None = None) -> Any:
        """Wrap the function that runs the whole graph. A share `rate` of its calls get twin runs.

        `subject` is the part of its input that is about the person. Twin runs call the function again, so
        its side effects belong in nodes with `probe=`.
        """
        check_range("rate", rate, 0, 1)
        decorate = partial(self._guard_pipeline, rate=rate, subject=subject)
        return decorate if function is None else decorate(function)

    def http_client(self, node: str, **options: Any) -> Any:
        """An HTTP client for the OpenAI or Anthropic SDK, which guards each model call as `node`.

        `options` are the `NodeOptions`, and those for model calls in docs/gateway.md.
        """
        return import_module("biasbreaker.gateway.clients").http_client(self, node, **options)

    def async_http_client(self, node: str, **options: Any) -> Any:
        """As `http_client`, for those SDKs' async clients."""
        return import_module("biasbreaker.gateway.clients").async_http_client(self, node, **options)

    def run(
        self,
        run_id: str | None = None,
        *,
        person: People | None = None,
        case: str | None = None,
        segment: str | None = None,
    ) -> Run:
        """Enter this around the calls that belong to one decision about one person.

        `run_id` can be used once, and is audited. `person` is whom the run is about, by default the first
        whom an input names. `case` is your own id for their case, which is not audited and can be erased.
        `segment` splits the tests across runs, as by job.
        """
        return Run(self, run_id, person=person, case=case, segment=segment)

    def resume(self, run_id: str, output_id: str | None = None) -> Run:
        """A new run that takes up the escalated `run_id`. It raises `Frozen` unless a person released that.

        `output_id` is needed only when that run has several incidents.
        """
        return Run(self, takes_up=(run_id, output_id))

    def findings(self) -> list[Finding]:
        """The disparities that stand across runs, worst first, for the versions that are guarded here."""
        current = {(node.name, node.version) for node in (*self.known_nodes.values(), *self._namesakes())}
        return standing(
            profile
            for profile in self.engine.profiles()
            if profile.graph == self.graph
            and (profile.node not in self.known_nodes or (profile.node, profile.version) in current)
        )

    def close(self) -> None:
        """Finish the background checks, and send what is pending.

        In blind mode it raises `Unanswered` if records of outputs that went out could not be delivered.
        """
        self.background_checks.drain()
        send_kept_records(self)
        if self.announcer:
            self.announcer.close()
        self.engine.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await ASYNC.call(self.close)

    def _guard_node(self, real: Any, name: str | None, options: NodeOptions) -> Callable[..., Any]:
        check_function(real, may_stream=self.mode != "enforce")
        node = Node(name or getattr(real, "__name__", ""), options, real)
        if node.name in ("", "<lambda>"):
            raise ValueError("this function has no name of its own: give name=")
        function = Function(real, node, is_shadow=self.is_shadow)
        if not name:
            self._number_if_namesake(function)
        self.register(node)
        has_effects = function.stand_in is not real or not node.can_probe

        def steps(driver: Driver, call: FunctionCall) -> Coroutine[Any, Any, Any]:
            if self._pipeline_calls and has_effects and not in_probe() and current_run(self) is None:
                raise RuntimeError(
                    f"{node.name} has side effects, and this call may belong to a twin run: start its thread "
                    "with contextvars.copy_context().run, or call it in a guard.run() of its own"
                )
            return check_in_mode(self, driver, call)

        return wrap(function, steps)

    def _guard_pipeline(self, real: Any, rate: float, subject: Subject | None) -> Callable[..., Any]:
        check_function(real, may_stream=self.mode != "enforce")

        async def steps(driver: Driver, call: FunctionCall) -> Any:
            async def prepare() -> FunctionCall:
                return call

            # A pipeline always runs as a probe does: on the arguments as they are, with no copy.
            if in_probe():
                return await run_call(call, driver, call.input, probe=True)
            if rate and not self.is_blind:
                self._pipeline_calls.add(call)
            try:
                async with in_a_run(self, driver) as run, beside_twin_runs(run, driver, rate, prepare):
                    result = await run_call(call, driver, call.input, probe=True)
                    if self.is_blind and isinstance(result, Iterator | AsyncIterator):
                        return relayed(Relay(run, result))
                    return result
            finally:
                self._pipeline_calls.discard(call)

        return wrap(Function(real, Node("pipeline", {"subject": subject})), steps)

    def _number_if_namesake(self, function: Function) -> None:
        """Give a number to a function whose name another still has, so that each has its own profile.

        The same definition guarded inside a run is a closure made for that request, and so the same node.
        """
        node = function.node
        is_per_run = current_run(self) is not None
        for number in count(1):
            other = self._functions.setdefault((node.name, node.version, number), function)
            if other.real == function.real or (is_per_run and other.node.source == node.source):
                break
        if number == 1:
            return
        _log.warning("two functions are named %r, so this is #%d: give each a name=", node.name, number)
        if self.is_declared:  # the name is its place in the graph
            node.version += f"#{number}"
        else:
            node.name += f"#{number}"

    def _namesakes(self) -> list[Node]:
        """The nodes of all functions that share a name."""
        shared = {(name, version) for name, version, number in self._functions if number > 1}
        return [function.node for key, function in self._functions.items() if key[:2] in shared]
