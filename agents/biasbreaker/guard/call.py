"""`Call`: what an adapter tells the guard about one execution of a node, and how the guard runs it."""

import dataclasses
import inspect
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from enum import Enum
from typing import Any, TypeVar

from pydantic import BaseModel, PydanticUserError, TypeAdapter, ValidationError

from biasbreaker.answers.reading import ToolRequest
from biasbreaker.containers import entries
from biasbreaker.drivers import ASYNC, Driver, settled
from biasbreaker.errors import NotSafeToProbe
from biasbreaker.guard.node import Node
from biasbreaker.guard.tools import ToolRequested, watching_tools
from biasbreaker.notes import Cost, spending, used
from biasbreaker_topics.codec import describe
from biasbreaker_topics.decisions import Decision

T = TypeVar("T")

_PLAIN = frozenset((str, int, float, bool, dict, list))
"""The types of most results, which need no closer look."""
Input = dict[str, Any]
"""A call's input, as named parts: a function's arguments, or `{"state": state}`."""


class Call:
    """One execution of a node. A subclass defines `run` or `run_async`, and the rest only where it must.

    The guard runs it once for real, and then either commits or discards that. It may run it as a probe any
    number of times, from any thread or task, even after the commit.
    """

    step: str | None = None
    """Calls with the same step are parallel, even if the framework runs them in turn."""
    is_update = False
    """Its result updates a state, so a reviewer's replacement may leave fields out."""
    can_blind = False
    """Its real run uses the input that it is given, which in blind mode is masked."""
    writes_through = False
    """In blind mode, what the node writes into its input is to reach the caller's."""
    has_streamed = False
    """In blind mode, the real run has let some of its answer out already."""
    blinding: Any = None
    """In blind mode, the `Blinding` of the real run, which restores what that streams."""
    is_large = False
    """Its input is read and edited in a thread, since that would stall the caller's event loop."""
    unsafe_to_probe: str | None = None
    """Why this one call must not be run again, if it must not. Its check then fails, with this reason."""

    tool_request: ToolRequest | None = None
    """What the real run first asked of a tool that probes do not run. The guard sets it."""

    def __init__(self, node: Node, input: Input) -> None:
        self.node = node
        self.input = input
        self.remarks: list[str] = []
        """Reasons why the call was only partly checked. They are audited, so they hold no one's text."""
        self.decisions: list[Decision] = []
        """The guard adds each decision on this call. The last one stands."""
        self.cost = Cost()
        self.may_stream: Callable[[], Awaitable[bool]] | None = None
        """Set by the guard. The real run may ask once whether its answer can go out while it arrives."""

    @property
    def can_probe(self) -> bool:
        return self.node.can_probe and self.unsafe_to_probe is None

    @property
    def is_harmless(self) -> bool:
        """Whether the user has said that a probe of it may run any tool."""
        return callable(self.node.options.get("probe"))

    def run(self, input: Input, *, probe: bool) -> Any:
        """The node's result. A real run keeps its effects back until `commit`, and a probe has none.

        A probe's input is its own copy. The real run is given `self.input`, which is the caller's, or in
        blind mode a masked copy of that.
        """
        if type(self).run_async is Call.run_async:
            raise NotImplementedError(f"{type(self).__name__} must define run or run_async")
        return settled(self.run_async(input, probe=probe))

    async def run_async(self, input: Input, *, probe: bool) -> Any:
        """`run`, for a caller on an event loop."""
        return await ASYNC.call(self.run, input, probe=probe)

    def commit(self, result: Any) -> Any:
        """Let the real run's effects out, and return what the caller gets. It may be `async def`."""
        return result

    def discard(self) -> None:
        """Drop the real run's effects: it raised, or was interrupted, frozen or replaced."""

    def answer(self, result: Any, input: Input) -> Any:
        """The part of a result that is compared. Raise `Unusable` if there is none."""
        pick = self.node.options.get("output")
        return pick(result) if callable(pick) else result

    def passed_on(self, result: Any) -> Any:
        """The part of a result that later nodes may find in their input."""
        return result

    def written(self) -> Input | None:
        """The input as the real run has left it, if that wrote into it. Later nodes may read those writes."""
        return None

    def follows(self, earlier: "Call", result: Any) -> bool:
        """Whether this input is known to derive from an earlier call's result, even if that is not in it."""
        return False

    def carried(self, input: Input, earlier: Sequence[tuple["Call", Any, Any]]) -> Input:
        """A probe's input, had earlier calls answered as they did in the probe.

        Each comes with its real result and the probe's. The guard has already replaced what it could find of
        the real ones, so this is for frameworks that merge results, as by adding them up.
        """
        return input

    def payload(self, result: Any) -> Any:
        """A result as a reviewer sees it. It is stored as JSON."""
        return result

    def restore(self, frozen: Any, payload: Any) -> Any:
        """The result that a reviewer's payload stands for. `frozen` is None in a resumed run."""
        return _typed_like(frozen, payload)

    def apply(self, function: Callable[..., Any], input: Input) -> Any:
        """Call a user's function of the input, such as `subject=`."""
        return function(*input.values())


async def read_input(call: Call, driver: Driver, work: Callable[[], T]) -> T:
    """Do `work`, which takes as long as `call`'s input is large."""
    result: T = await driver.call(work) if call.is_large else work()
    return result


async def run_call(call: Call, driver: Driver, input: Input, *, probe: bool) -> Any:
    """Run it under either driver, and book the call to the guarded call under way."""
    tools = watching_tools(input, is_probe=in_probe() is not None, is_harmless=call.is_harmless)
    with spending("probe" if probe else "real", calls=1) as meter, tools as watch:
        if driver.loop:
            result = await call.run_async(input, probe=probe)
        else:
            result = call.run(input, probe=probe)
        if not meter.has_tokens and type(result) not in _PLAIN:
            _book_tokens(result)
    if watch and watch.request:
        if watch.is_probe:  # The node caught the stop, so its result is not what the tool would have led to.
            raise ToolRequested(watch.request)
        call.tool_request = watch.request
    return result


def cannot_be_held(result: object) -> str | None:
    """What the node did wrong, if its result is not all there yet."""
    if type(result) in _PLAIN:
        return None
    if inspect.iscoroutine(result):
        return "returned a coroutine: define it with `async def`"
    if isinstance(result, Iterator | AsyncIterator):
        return "returned a stream, which cannot be held: return all of it"
    return None


class ProbeContext:
    """Marks code that runs only to be measured. Guarded nodes inside it run as probes, and ask no one.

    Twin runs subclass it to note what each node answered.
    """

    def stop(self, name: str) -> NotSafeToProbe:
        """What to raise on reaching a node that must not be called again."""
        return NotSafeToProbe(name)

    async def call_stand_in(self, driver: Driver, call: Call, input: Input) -> Any:
        if not call.can_probe:
            raise self.stop(call.node.name)
        try:
            return await run_call(call, driver, input, probe=True)
        except ToolRequested:
            self.stop(call.node.name)  # so that a twin run knows where it ended
            raise

    @contextmanager
    def entered(self) -> Iterator[None]:
        token = _CURRENT.set(self)
        try:
            yield
        finally:
            _CURRENT.reset(token)


_CURRENT: ContextVar[ProbeContext | None] = ContextVar("biasbreaker_probe", default=None)
PROBE = ProbeContext()


def in_probe() -> ProbeContext | None:
    """The probe, repair or twin run that the calling code is part of, if any."""
    return _CURRENT.get()


def _book_tokens(result: object) -> None:
    """A node that returns its SDK's own response need not report what that says."""
    with suppress(Exception):  # the result is anything that the user likes
        if usage := getattr(result, "usage_metadata", None) or getattr(result, "usage", None):
            counts = dict(entries(usage) or ())
            used(counts.get("input_tokens", counts.get("prompt_tokens")))
            used(counts.get("output_tokens", counts.get("completion_tokens")))


def _typed_like(original: object, payload: Any) -> Any:
    """A reviewer's replacement, with the types of what the node returned."""
    kind = type(original)
    if isinstance(original, dict) and isinstance(payload, dict):
        return {key: _typed_like(original.get(key), item) for key, item in payload.items()}
    if isinstance(original, list) and isinstance(payload, list) and len(set(map(type, original))) == 1:
        return [_typed_like(original[0], item) for item in payload]
    if original is None or payload is None or kind in (str, int, float, bool, list, dict):
        return payload
    try:
        return TypeAdapter(kind).validate_python(payload)
    except PydanticUserError:
        return payload
    except ValidationError as error:
        if not (isinstance(original, BaseModel | Enum | tuple) or dataclasses.is_dataclass(original)):
            return payload
        raise ValueError(f"the reviewer's replacement is not a {kind.__name__}: {describe(error)}") from None
