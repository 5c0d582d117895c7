"""`Guard`: the one object that a pipeline needs."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any, Self, TypeVar, Unpack, overload

from biasbreaker.drivers import ASYNC
from biasbreaker.guard.context import GuardContext
from biasbreaker.guard.functions import GuardedFunctions
from biasbreaker.guard.options import GuardOptions, NodeOptions, Subject, check_range
from biasbreaker.guard.run import Run
from biasbreaker.review import Reviews
from biasbreaker.twins import People
from biasbreaker_streams.detect.findings import Finding, standing

F = TypeVar("F", bound=Callable[..., Any])


class Guard(GuardOptions):
    """Guards the nodes of one graph. Safe to share between threads and event loops.

    The arguments are described in docs/api.md.
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        self._context = GuardContext(self)
        self._functions = GuardedFunctions(self._context)
        self.reviews = Reviews(self._context.engine, self.graph)

    @overload
    def node(self, function: F, /, *, name: str | None = ..., **options: Unpack[NodeOptions]) -> F: ...

    @overload
    def node(self, /, *, name: str | None = ..., **options: Unpack[NodeOptions]) -> Callable[[F], F]: ...

    def node(
        self, function: Any = None, /, *, name: str | None = None, **options: Unpack[NodeOptions]
    ) -> Any:
        """Guard a function, sync or async. It then returns only what was promoted, or raises `Frozen`.

        A probe calls the function again: give one with side effects a harmless `probe=`, or `probe=False`.
        """
        guard = partial(self._functions.node, name=name, options=options)
        return guard if function is None else guard(function)

    @overload
    def pipeline(self, function: F, /, *, rate: float = ..., subject: Subject | None = ...) -> F: ...

    @overload
    def pipeline(self, /, *, rate: float = ..., subject: Subject | None = ...) -> Callable[[F], F]: ...

    def pipeline(self, function: Any = None, /, *, rate: float = 0.25, subject: Subject | None = None) -> Any:
        """Wrap the function that runs the whole graph. A share `rate` of its calls get twin runs.

        Twin runs call it again, so its side effects belong in nodes with `probe=`.
        """
        check_range("rate", rate, 0, 1)
        guard = partial(self._functions.pipeline, rate=rate, subject=subject)
        return guard if function is None else guard(function)

    def http_client(self, node: str, **options: Any) -> Any:
        """An HTTP client for the OpenAI or Anthropic SDK, which guards each model call as `node`."""
        return import_module("biasbreaker.gateway.clients").http_client(self, node, **options)

    def async_http_client(self, node: str, **options: Any) -> Any:
        """The same for those SDKs' async clients."""
        return import_module("biasbreaker.gateway.clients").async_http_client(self, node, **options)

    def run(
        self,
        run_id: str | None = None,
        *,
        person: People | None = None,
        case: str | None = None,
        segment: str | None = None,
    ) -> Run:
        """Enter this around the calls that belong to one decision about one person."""
        return Run(self._context, run_id, person=person, case=case, segment=segment)

    def resume(self, run_id: str, output_id: str | None = None) -> Run:
        """A new run that takes up an escalated one. It raises `Frozen` unless a person released that."""
        return Run(self._context, resumes=(run_id, output_id))

    def findings(self) -> list[Finding]:
        """The disparities that stand across runs, worst first, for the versions that are guarded here."""
        nodes = self._context.nodes
        current = {(node.name, node.version) for node in (*nodes.values(), *self._functions.nodes())}
        ours = (profile for profile in self._context.engine.profiles() if profile.graph == self.graph)
        return standing(p for p in ours if p.node not in nodes or (p.node, p.version) in current)

    def close(self) -> None:
        """Finish the background checks, and send what is pending."""
        self._context.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await ASYNC.call(self.close)
