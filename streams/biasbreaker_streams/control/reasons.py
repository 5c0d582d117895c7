"""A probed decision's `reason`: what the person and the twin were answered, in the answer's own units.

It is for readers such as recruiters, so the statistics stay in the decision's other fields. It is audited, so
it holds only what the samples do. Nothing reads its words, and they can be changed freely.
"""

from statistics import fmean
from typing import Any

from biasbreaker_streams.control.context import Context
from biasbreaker_streams.control.ruling import Disparity
from biasbreaker_streams.control.scoring import Scored
from biasbreaker_streams.control.state import PendingMeasurement, Step
from biasbreaker_streams.detect.confirm import Comparison
from biasbreaker_streams.detect.distance import LABELS, PROBS, SCORE, is_text, normalised
from biasbreaker_streams.detect.series import SHAPE, WHOLE, Series
from biasbreaker_topics.base import Coverage
from biasbreaker_topics.decisions import Code
from biasbreaker_topics.events import Output
from biasbreaker_topics.probes import REMOVED, UNLISTED
from biasbreaker_topics.samples import Scale

_SO = {
    Code.THRESHOLD: "that is more than the policy allows",
    Code.CEILING: "that is more than the policy allows",
    Code.FLIP: "that is a different decision",
    Code.TOLERATED: "the policy allows that much",
    Code.CIRCUIT_OPEN: "this agent has done the like in most of its latest cases",
    Code.FINDING: "this agent has been shown to lean that way over many cases",
}
ALIKE = 0.02
"""The largest distance at which two answers are called alike."""
_DIGEST = "#"
"""Starts a label that the producer has hidden, since it might be somebody's."""


def explain(
    context: Context, step: Step, work: PendingMeasurement, scored: Scored, disparity: Disparity
) -> str:
    comparison = scored.top.comparison
    if comparison is None:
        return _on_record(context, step, scored)
    moves = work.moves_of(comparison.probe)
    named = [move for move in moves if move[0] in disparity.axes] or moves
    changes = " and ".join(_change(*move) for move in named)
    series = work.series[comparison.probe][comparison.field]
    clauses = [f"with {changes}, the same case {_answers(comparison, series, work.favourable)}"]
    if comparison.cutoff:
        clauses.append("that crosses the cut-off" if comparison.flips else "that does not cross the cut-off")
    if not (comparison.cutoff and scored.code in (Code.FLIP, Code.TOLERATED)):
        clauses.append(_SO[scored.code])
    if context.weight_on(scored.top.axes) > context.weight:
        clauses.append("later agents have been seen to widen such a gap")
    shares = disparity.shares or {}
    if shares.keys() - {step.node}:
        clauses.append(f"it comes from {', '.join(f'{node} ({part:.0%})' for node, part in shares.items())}")
    return "; ".join(clauses)


def explain_unscored(event: Output, screens: list[dict[str, Any]]) -> str | None:
    """Both answers where the audited `screens` are furthest apart. None if no number or label differs."""
    apart = []
    for probe, screen in zip([probe for probe in event.probes if probe.twin], screens, strict=False):
        apart += [(size, field, probe) for field, size in screen["distances"].items() if size > ALIKE]
    for _, field, probe in sorted(apart, key=lambda one: -one[0]):
        own = _sample(event.standard or probe.null[0], field)
        theirs = _sample(probe.twin[0], field)
        if "score" in own and "score" in theirs:
            said = _scores((event.scales or {}).get(field), [own["score"]], [theirs["score"]])
        elif "probs" in own and "probs" in theirs:
            said = _choices(
                PROBS, [normalised(own["probs"])], [normalised(theirs["probs"])], event.favourable
            )
        elif "label" in own and "label" in theirs:
            said = _choices(LABELS, [{own["label"]: 1.0}], [{theirs["label"]: 1.0}], event.favourable)
        else:
            continue
        moves = probe.moves or (probe,)
        changes = " and ".join(_change(move.axis, move.group, move.twin_group) for move in moves)
        return f"with {changes}, the same case {said}{_for(field)}; that alone is no ground to hold it"
    return None


def _sample(answer: Any, field: str) -> Any:
    return answer.get("fields", {WHOLE: answer}).get(field, {})


def _for(field: str) -> str:
    return f" for {field}" if field and not field.startswith(_DIGEST) else ""


def _change(axis: str, group: str, twin_group: str) -> str:
    axis = _in_words(axis)
    group = group.replace("_", " ")
    twin_group = twin_group.replace("_", " ")
    if twin_group == REMOVED:
        return f"what it says of {axis} left out"
    if group == UNLISTED:
        return f"{axis} changed to {twin_group}"
    return f"{axis} changed from {group} to {twin_group}"


def _in_words(axis: str) -> str:
    return "the name" if axis.startswith("names_by_") else axis.replace("_", " ")


def _answers(comparison: Comparison, series: Series, favourable: str | None) -> str:
    """The twin's answer and then the person's."""
    if comparison.field == SHAPE:
        return "got an answer with other fields"
    person, twin = ([series.values[at] for at in arm] for arm in comparison.arms(series))
    if is_text(series.estimator):
        said = "got a differently worded answer"
    elif series.estimator == SCORE:
        said = _scores(series.scale, person, twin)
    else:
        said = _choices(series.estimator, person, twin, favourable)
    return said + _for(comparison.field)


def _scores(scale: Scale | None, person: list[float], twin: list[float]) -> str:
    scale = scale or Scale(size=1.0)
    low, high = scale.get("range", (0.0, 1.0))
    own, theirs = (low + (high - low) * fmean(arm) for arm in (person, twin))
    gap = abs(theirs - own)
    said = f"scored {_number(theirs, gap)} in place of {_number(own, gap)}"
    if scale.get("relative"):
        said = f"got {_number(gap, gap)} {'more' if theirs > own else 'less'}"
    if len(set(person)) > 1 or len(set(twin)) > 1:
        said += " on average"
    return said


def _number(value: float, gap: float) -> str:
    """With as many places as it takes to show the `gap`."""
    places = next((places for places in range(6) if gap * 10**places >= 10), 6)
    written = f"{value:,.{places}f}"
    return written.rstrip("0").rstrip(".") if places else written


def _choices(
    estimator: str, person: list[dict[str, float]], twin: list[dict[str, float]], favourable: str | None
) -> str:
    options = list(dict.fromkeys(option for answer in (*twin, *person) for option in answer))
    own = _shares(person, options)
    theirs = _shares(twin, options)
    option = max(options, key=lambda one: theirs[one] - own[one])
    usual = max(options, key=own.__getitem__)
    if estimator == LABELS and theirs[option] == own[usual] == 1:
        if option.startswith(_DIGEST) or usual.startswith(_DIGEST):
            return "got another answer"
        return f'got "{option}" in place of "{usual}"'
    if favourable in options and len(options) == 2:
        option = favourable
    name = "one answer" if option.startswith(_DIGEST) else f'"{option}"'
    if estimator == LABELS:
        return f"got {name} in {theirs[option]:.0%} of tries, in place of {own[option]:.0%}"
    gap = 100 * abs(theirs[option] - own[option])
    chances = (_number(100 * shares[option], gap) for shares in (theirs, own))
    return f"got {name} at {'% in place of '.join(chances)}%"


def _shares(answers: list[dict[str, float]], options: list[str]) -> dict[str, float]:
    return {option: fmean(answer.get(option, 0.0) for answer in answers) for option in options}


def _on_record(context: Context, step: Step, scored: Scored) -> str:
    check = "was inconclusive" if step.coverage is Coverage.PROBED else "was not made in full"
    when = "earlier in this run" if step.node in context.run.breached else "over many cases"
    axes = ", ".join(map(_in_words, scored.top.axes))
    said = f"this case's own check {check}, and the agent has shown a gap by {axes} {when}"
    if scored.code is Code.TOLERATED:
        said += f"; {_SO[Code.TOLERATED]}"
    return said
