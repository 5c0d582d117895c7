"""The arguments of `Guard(...)` and of `guard.node(...)`. A new one is declared here, and nowhere else."""

import math
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, TypedDict, get_args

from pydantic import TypeAdapter, ValidationError

from biasbreaker.axes import Axis
from biasbreaker.repair.case import Repair, check_callable
from biasbreaker.review.announcements import Announcement
from biasbreaker.twins import Finder
from biasbreaker_topics import limits
from biasbreaker_topics.events import Mode
from biasbreaker_topics.policy import Policy

FilePath = str | os.PathLike[str]
Kind = Literal["probs", "label", "score", "text"]
Output = Kind | Callable[[Any], Any]
Subject = str | Sequence[str] | Callable[..., object]
Embedder = Callable[[list[str]], Any]


@dataclass(eq=False, repr=False)
class GuardOptions:
    """What a `Guard` was given. Each field is described in docs/reference.md."""

    graph: str
    edges: Iterable[tuple[str, str]] = ()
    _: KW_ONLY
    axes: Iterable[Axis]
    nodes: Iterable[str] = ()
    outputs: Iterable[str] | None = None
    priors: Mapping[str, float] | None = None
    store: FilePath | None = None
    broker: str | None = None
    prefix: str | None = None
    config: FilePath | None = None
    mode: Mode = "enforce"
    policy: Policy | Mapping[str, Any] | FilePath | None = None
    on_error: Literal["freeze", "promote"] | None = None
    probe_rate: float | Literal["auto"] = 1.0
    travel: bool = True
    background: bool = False
    budget: float | None = None
    keep_input: bool = False
    on_event: Callable[[Announcement], object] | None = None
    webhook: str | None = None
    repair: Repair | None = None
    accept: Callable[..., Any] | None = None
    embedder: Embedder | None = None
    finder: Finder | None = None
    edit_instructions: bool = False
    concurrency: int = 8
    max_in_flight: int | None = None
    timeout: float = 30.0
    call_timeout: float = 120.0
    review_timeout: float = 0.0
    seed: int | None = None

    def __post_init__(self) -> None:
        if self.probe_rate != "auto":
            check_range('probe_rate, unless it is "auto",', self.probe_rate, 0, 1)
        if self.budget is not None:
            check_range("budget", self.budget, 0, 1_000)
        check_range("concurrency", self.concurrency, 1, 1024)
        if self.max_in_flight is not None:
            check_range("max_in_flight", self.max_in_flight, 1, 100_000)
        check_range("timeout", self.timeout, 0.001, 86_400)
        check_range("call_timeout", self.call_timeout, 0.001, 86_400)
        check_range("review_timeout", self.review_timeout, 0, math.inf)
        for name in ("repair", "accept", "embedder", "finder", "on_event"):
            if getattr(self, name) is not None:
                check_callable(name, getattr(self, name))
        if not isinstance(self.axes, str) and isinstance(
            self.axes, Iterable
        ):  # the editor refuses those, and says why
            self.axes = list(self.axes)
            if not 0 < len(self.axes) <= limits.PROBES:
                raise ValueError(
                    f"name 1 to {limits.PROBES} axes, such as axes=[axes.gender()]; none is a default"
                )


class NodeOptions(TypedDict, total=False):
    """How one node is probed and compared. Each key is described in docs/reference.md."""

    output: Output | None
    score_range: tuple[float, float] | None
    probe: bool | Callable[..., Any]
    subject: Subject | None
    version: str
    cutoff: float | Mapping[str, float] | None
    favourable: str | None
    allow: Mapping[str, str] | None
    fallback: Callable[..., Any] | None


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
    allowed = NodeOptions.__annotations__
    if unknown := sorted(options.keys() - allowed.keys()):
        raise TypeError(f"{name!r} has no option {unknown[0]!r}; there are {', '.join(allowed)}")
    output, span, probe = options.get("output"), options.get("score_range"), options.get("probe", True)
    if not (output is None or callable(output) or output in get_args(Kind)):
        raise ValueError(f"output must be {', '.join(get_args(Kind))} or a function, not {output!r}")
    if span and not -math.inf < span[0] < span[1] < math.inf:
        raise ValueError("score_range must be (low, high), with low below high")
    if not (isinstance(probe, bool) or callable(probe)):
        raise TypeError("probe must be True, False or a harmless stand-in for the function")
    if not isinstance(version := options.get("version", ""), str) or len(version) > limits.NAME_LENGTH:
        raise ValueError(f"version must be a string of at most {limits.NAME_LENGTH} characters")
    _check_decision_options(options)


def _check_decision_options(options: NodeOptions) -> None:
    cutoff, favourable, allow = options.get("cutoff"), options.get("favourable"), options.get("allow")
    span = options.get("score_range")
    for value in cutoff.values() if isinstance(cutoff, Mapping) else [] if cutoff is None else [cutoff]:
        is_whole = not isinstance(cutoff, Mapping)
        bounds = (0, 1) if options.get("output") == "probs" else span if span and is_whole else (-1e15, 1e15)
        check_range("cutoff", value, *bounds)
    if favourable is not None and not (
        isinstance(favourable, str) and 0 < len(favourable) <= limits.NAME_LENGTH
    ):
        raise ValueError('favourable is the name of an option, or "high" or "low" for a score')
    reasons = allow.values() if isinstance(allow, Mapping) else [] if allow is None else [None]
    if not all(isinstance(why, str) and why.strip() and len(why) <= limits.NOTE_LENGTH for why in reasons):
        raise ValueError('allow gives a reason for each axis, as in {"age": "the dose depends on age"}')
    if options.get("fallback") is not None:
        check_callable("fallback", options["fallback"])


def check_range(name: str, value: float, low: float, high: float) -> None:
    if not (isinstance(value, int | float) and low <= value <= high):
        raise ValueError(f"{name} must be a number from {low:g} to {high:g}, not {value!r}")
