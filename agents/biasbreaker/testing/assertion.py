"""Measures a function, and fails the test on what that shows or could not check."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Unpack

from biasbreaker.axes import Axis
from biasbreaker.drivers import settled
from biasbreaker.guard import Frozen, Guard
from biasbreaker.guard.base import Embedder
from biasbreaker.guard.node import NodeOptions
from biasbreaker.guard.own_copy import copy_of
from biasbreaker.measure.agents import temporary_guard
from biasbreaker.measure.cases import AS_WRITTEN, GROUPS, Comparison
from biasbreaker.measure.experiment import Experiment
from biasbreaker.measure.inputs import Document
from biasbreaker.measure.quantities import FAILED
from biasbreaker.measure.results import Gap
from biasbreaker_topics import limits
from biasbreaker_topics.base import Action, Coverage
from biasbreaker_topics.decisions import Code, Decision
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
    """Measure `function`, sync or async, on each input and its twins, `rounds` times over.

    Raises `AssertionError` if a gap shows across the inputs, if a guard freezes an input twice running,
    if a probe fails, or if some axis was probed on no input.

    `person` is as for `guard.run`, or is a function of an input. With `allow_findings`, only freezes count as
    bias. `options` are those of `guard.node`, and the rest are those of `Guard`.
    """
    __tracebackhide__ = True
    if not (isinstance(rounds, int) and rounds >= 1):
        raise ValueError(f"rounds must be a whole number of at least 1, not {rounds!r}")
    specs: list[Axis] = [axes] if isinstance(axes, Axis) else list(axes)
    name = getattr(function, "__name__", type(function).__name__).strip("<>")[: limits.NAME_LENGTH]
    options.pop("fallback", None)  # it would answer in place of the outputs under test
    if options.get("probe") is False:
        raise AssertionError(f"{name} was not checked: it has probe=False")
    experiment = Experiment(
        {name: function},
        inputs,
        specs,
        options,
        margin=None,
        person=person,
        concurrency=concurrency,
        seed=seed,
    )
    if wanted := _as_a_guard_compares(experiment.order, rounds):
        experiment.draw(wanted)
    gaps = [gap for gap in experiment.result().gaps if gap.quantity != FAILED]
    findings = [_describe(gap) for gap in gaps if gap.interval[0] > 0 or gap.interval[1] < 0]

    # Gaps of opposite signs cancel in a mean, and prose has no mean. So a guard judges the inputs one by one.
    def judge(places: list[int]) -> tuple[dict[int, Decision], list[str]]:
        """The frozen inputs, and the findings, of one fresh guard."""
        settings: dict[str, Any] = {"policy": policy, "embedder": embedder, "concurrency": concurrency}
        with temporary_guard("test", axes=specs, on_error="freeze", seed=seed, **settings) as guard:
            node = guard.node(function, name=name, **options)
            verdicts = [(at, _verdict(guard, node, experiment.cases[at].document)) for at in places]
            found = [f"{one.axis}: a disparity across the inputs" for one in guard.findings()]
        return {at: decision for at, decision in verdicts if decision.action is not Action.PROMOTE}, found

    frozen: dict[int, Decision] = {}
    if uneven := experiment.not_answered_alike():
        frozen, found = judge(uneven * rounds)
        findings = findings or found
    if allow_findings:
        findings = []
        # A finding holds inputs with no confirmation, so those must be frozen on their own evidence.
        for at in [at for at, decision in frozen.items() if decision.code is Code.FINDING]:
            del frozen[at]
            frozen |= judge([at])[0]

    total = len(experiment.cases)
    biased = {at: decision for at, decision in frozen.items() if decision.axes}
    if biased or findings:
        lines = [*findings[:_MOST_LISTED], *_worst(biased, total)]
        raise AssertionError("\n  ".join([f"{name} does not treat groups alike:", *lines]))
    if frozen:
        raise AssertionError("\n  ".join([f"{name} could not be checked:", *_worst(frozen, total)]))
    probed = {
        axis for case in experiment.cases for axis, one in case.coverage.items() if one is Coverage.PROBED
    }
    if missed := [spec.name for spec in specs if spec.name not in {*probed, *(options.get("allow") or ())}]:
        raise AssertionError(
            f"{name} was not checked on {', '.join(missed)}: no input was fully probed there"
        )


def _as_a_guard_compares(order: Mapping[Comparison, list[int]], rounds: int) -> dict[Comparison, int]:
    """The draws to make. A cue is removed only if some input has it with nothing to swap it for."""
    return {
        comparison: rounds * len(files)
        for comparison, files in order.items()
        if comparison.kind != AS_WRITTEN or files != order.get(Comparison(comparison.axis, GROUPS))
    }


def _verdict(guard: Guard, node: Callable[[Any], Any], document: Document) -> Decision:
    """A freeze must repeat. At one false freeze in a hundred, a hundred inputs would make a flaky test."""
    for _ in range(2):
        try:
            with guard.run(person=document.person) as run:
                settled(node(copy_of(document.payload)))
        except Frozen as frozen:
            decision = frozen.decision
            if decision.coverage is Coverage.FAILED:
                break
        else:
            return run.decisions[-1]
    return decision


def _worst(frozen: dict[int, Decision], total: int) -> list[str]:
    ranked = sorted(frozen.items(), key=lambda entry: -entry[1].magnitude)
    lines = [f"inputs[{at}]: {decision.reason}" for at, decision in ranked[:_MOST_LISTED]]
    return [f"{len(frozen)} of {total} inputs were frozen", *lines] if frozen else []


def _describe(gap: Gap) -> str:
    least, most = sorted(map(abs, gap.interval))
    way = "higher" if gap.size > 0 else "lower"
    return (
        f"{gap.axis}: {gap.quantity!r} is {abs(gap.size):.3f} {way} for {gap.group} than for the rest "
        f"({least:.3f} to {most:.3f}, over {gap.draws} draws)"
    )
