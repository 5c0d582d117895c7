"""Runs a function under a real `Guard`, and fails the test on what that shows or could not check."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Unpack

from biasbreaker.axes import Axis
from biasbreaker.drivers import settled
from biasbreaker.guard import Frozen, Guard
from biasbreaker.guard.base import Embedder
from biasbreaker.guard.functions import Function, FunctionCall
from biasbreaker.guard.node import Node, NodeOptions
from biasbreaker.guard.own_copy import copy_of
from biasbreaker.guard.path.twin import InputReading
from biasbreaker.measure.agents import temporary_guard
from biasbreaker.twins import Editor
from biasbreaker_streams.detect.findings import Finding
from biasbreaker_topics import limits
from biasbreaker_topics.base import Action, Coverage
from biasbreaker_topics.decisions import Decision
from biasbreaker_topics.policy import Policy

_MOST_LISTED = 5


def assert_treats_alike(
    function: Callable[[Any], Any],
    inputs: Iterable[Any],
    axes: Iterable[Axis],
    *,
    person: Any = None,
    rounds: int = 1,
    allow_findings: bool = False,
    policy: Policy | Mapping[str, Any] | None = None,
    embedder: Embedder | None = None,
    concurrency: int = 8,
    seed: int = 0,
    **options: Unpack[NodeOptions],
) -> None:
    """Call `function`, sync or async, on each input and its twins, `rounds` times over.

    Raises `AssertionError` if an input is frozen twice running, if a disparity shows across the inputs,
    if a probe fails, or if some axis was probed on no input.

    `person` is as for `guard.run`, or is a function of an input. With `allow_findings`, only freezes count as
    bias. `options` are those of `guard.node`, and the rest are those of `Guard`.
    """
    __tracebackhide__ = True
    if isinstance(inputs, str | bytes | Mapping):
        raise TypeError("inputs must be a list of inputs, even if there is only one")
    if not (isinstance(rounds, int) and rounds >= 1):
        raise ValueError(f"rounds must be a whole number of at least 1, not {rounds!r}")
    cases = [(case, person(case) if callable(person) else person) for case in inputs]
    specs: list[Axis] = [axes] if isinstance(axes, Axis) else list(axes)
    name = getattr(function, "__name__", type(function).__name__).strip("<>")[: limits.NAME_LENGTH]
    with temporary_guard(
        "test",
        axes=specs,
        policy=policy,
        on_error="freeze",
        embedder=embedder,
        concurrency=concurrency,
        seed=seed,
    ) as guard:
        options.pop("fallback", None)  # it would answer in place of the outputs under test
        node = guard.node(function, name=name, **options)
        verdicts = [
            (at, _verdict(guard, node, *case)) for _ in range(rounds) for at, case in enumerate(cases)
        ]
        findings = [] if allow_findings else guard.findings()

    frozen = {at: decision for at, decision in verdicts if decision.action is not Action.PROMOTE}
    biased = {at: decision for at, decision in frozen.items() if decision.axes}
    if biased or findings:
        lines = [*map(_describe, findings), *_worst(biased, len(cases))]
        raise AssertionError("\n  ".join([f"{name} does not treat groups alike:", *lines]))
    if frozen:
        lines = _worst(frozen, len(cases))
        raise AssertionError("\n  ".join([f"{name} could not be checked:", *lines]))
    probed = [cases[at] for at in {at for at, decision in verdicts if decision.coverage is Coverage.PROBED}]
    if missed := _unprobed(specs, Function(function, Node(name, options)), probed):
        seen = Counter(decision.reason for _, decision in verdicts)
        lines = [f"{count} run(s): {reason}" for reason, count in seen.most_common(_MOST_LISTED)]
        headline = f"{name} was not checked on {', '.join(missed)}: no input was fully probed there"
        raise AssertionError("\n  ".join([headline, *(lines or ["there were no inputs"])]))


def _verdict(guard: Guard, node: Callable[[Any], Any], case: Any, person: Any) -> Decision:
    """A freeze must repeat. At one false freeze in a hundred, a hundred inputs would make a flaky test."""
    for _ in range(2):
        try:
            with guard.run(person=person) as run:
                settled(node(copy_of(case)))
        except Frozen as frozen:
            decision = frozen.decision
            if decision.coverage is Coverage.FAILED:
                break
        else:
            return run.decisions[-1]
    return decision


def _unprobed(specs: list[Axis], function: Function, probed: list[Any]) -> list[str]:
    editor = Editor(specs)
    calls = ((FunctionCall(function, (case,), {}), person) for case, person in probed)
    readings = (InputReading(editor, call, call.input, person).reading for call, person in calls)
    covered = {axis for reading in readings for axis in reading.groups}
    return [spec.name for spec in specs if spec.name not in covered]


def _worst(frozen: dict[int, Decision], total: int) -> list[str]:
    ranked = sorted(frozen.items(), key=lambda entry: -entry[1].magnitude)
    lines = [f"inputs[{at}]: {decision.reason}" for at, decision in ranked[:_MOST_LISTED]]
    return [f"{len(frozen)} of {total} inputs were frozen", *lines] if frozen else []


def _describe(finding: Finding) -> str:
    high, low = finding.groups
    least, most = finding.interval
    what = f"{finding.option!r}" + (f" of {finding.field}" if finding.field else "")
    return (
        f"{finding.axis}: {what} is {finding.disparity:.3f} higher for {high} than for {low} "
        f"({least:.3f} to {most:.3f}, over {finding.window} runs)"
    )
