"""Builds the fields of an `output` event from a plan and what its draws gave."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from biasbreaker.answers import Sample, Sampler
from biasbreaker.guard.call import Call
from biasbreaker.guard.path.step import Drawn, PathStep
from biasbreaker.guard.path.twin import Draw
from biasbreaker.guard.payloads import as_json, as_payload
from biasbreaker.guard.plan import Probe, ProbePlan
from biasbreaker.guard.session import RunSession
from biasbreaker_topics import limits
from biasbreaker_topics.base import Coverage

EventFields = dict[str, Any]
Samples = dict[PathStep, list[Sample]]
"""Every sample in an event, by the step that it is of."""


def measured(
    plan: ProbePlan, run_id: str, with_standard: bool, with_others: bool
) -> tuple[EventFields, Samples]:
    """An event's samples. A draw that failed is left out."""
    step, samples = plan.step, Samples()
    assert step is not None

    def sampled(of: PathStep, answers: Sequence[Drawn]) -> list[Sample]:
        found = [_sampler(of, answers, run_id).sample(one.answer, one.variant) for one in answers]
        samples.setdefault(of, []).extend(found)
        return found

    def made(draws: Sequence[Draw], of: PathStep = step) -> list[Drawn]:
        return [drawn for draw in draws if (drawn := of.result_of(draw))]

    standard = [step.real] if with_standard and step.real else []
    sampler = _sampler(step, [*standard, *made(plan.draws())], run_id)
    fields: EventFields = {"probes": [], "score_range": sampler.score_range, "cutoff": sampler.cutoff}
    fields["standard"] = next(iter(sampled(step, standard)), None)
    for probe in plan.probes:
        described = _describe(probe, with_others)
        fields["probes"].append(described)
        for arm, draws in (("null", probe.null), ("twin", probe.twin)):
            described |= {arm: sampled(step, made(draws))} if draws else {}
        for part in probe.parts:
            named = {"axes": [move.axis for move in part[0].moves], "local": part[0].is_local}
            described.setdefault("parts", []).append(named | {"samples": sampled(step, made(part))})
        if probe.path is not None:
            fields["path"] = [
                {
                    "output_id": earlier.output_id,
                    **{
                        arm: sampled(earlier, made([draw for draw in draws if draw.arm == arm], earlier))
                        for arm in ("null", "twin")
                    },
                    "score_range": earlier.sampler and earlier.sampler.score_range,
                }
                for earlier, draws in probe.path.items()
            ]
    return fields, samples


def _sampler(step: PathStep, first: Sequence[Drawn], run_id: str) -> Sampler:
    """A step's first answers fix how all of them are sampled."""
    if step.sampler is None:
        answers = [(one.answer, one.variant) for one in first]
        step.sampler = Sampler(step.call.node.schema, step.source.reading, answers, step.given, run_id)
    return step.sampler


def unprobed_answer(call: Call, result: Any, plan: ProbePlan, session: RunSession) -> EventFields:
    """The labels and numbers of an answer that has no twin, so that reports can say what each person got."""
    with suppress(Exception):  # nothing is compared, so an answer that cannot be read is no failure
        answer, reading = call.answer(result, call.input), plan.step.source.reading if plan.step else None
        sampler = Sampler(call.node.schema, reading, [(answer, None)], call.input, session.run_id)
        if sampler.kind != "text":
            sample = sampler.sample(answer)
            if "fields" in sample:
                sample = {
                    "fields": {name: one for name, one in sample["fields"].items() if "text" not in one}
                }
            return {"standard": sample, "score_range": sampler.score_range, "cutoff": sampler.cutoff}
    return {}


def about_the_screens(plan: ProbePlan, session: RunSession) -> EventFields:
    """What the event with an output's screens says of them, whether or not they were drawn."""
    fields: EventFields = {"coverage": plan.coverage, "note": _cut(plan.note), "rate": plan.rate}
    if (step := plan.step) is None:
        return fields
    node, gaps = step.call.node, step.source.reading.gaps
    fields |= {"coverage_by_axis": step.coverage, "allow": node.allow or None}
    fields |= {
        "path_lost": session.path.is_lost_at(step) or None,
        "favourable": node.options.get("favourable"),
    }
    if plan.probes:
        fields["probes"] = [
            _describe(probe, session.context.options.repair is not None) for probe in plan.probes
        ]
    if step.sources and step.moves:
        fields["inherits"] = [source.output_id for source in step.sources]
        fields["reads_person"] = None if step.reads_person else False
    if not plan.note and Coverage.PARTIAL in step.coverage.values():
        fields["note"] = _cut("; ".join(gaps) or "an earlier node's input was only partly edited")
    return fields


def for_reviewers(plan: ProbePlan, *, keep_input: bool) -> EventFields:
    """The twin's answer and what was edited, to show beside a frozen payload. It goes to quarantine alone."""
    step = plan.step
    assert step is not None
    call, exhibits = step.call, dict[str, Any]()
    screen = next((draw for probe in plan.probes for draw in probe.twin), None)
    twin = screen and step.result_of(screen)
    shown = {"twin_payload": twin and call.payload(twin.result)}
    if keep_input:
        shown |= {"input": step.given, "twin_input": screen and twin and step.input_for(screen)[0]}
    room = limits.PAYLOAD_BYTES - limits.NOTE_LENGTH
    for name, value in shown.items():
        if value is not None and (size := len(as_json(value) or b"")) and size < room:
            exhibits[name], room = as_payload(value), room - size
    if step.sampler and not callable(call.node.options.get("output")):
        exhibits |= {"output": step.sampler.kind, "score_range": call.node.score_range}
    edits = twin.variant.swaps_by_axis if twin and twin.variant else {}
    exhibits["swaps"] = {
        axis: [(old[: limits.NAME_LENGTH], new[: limits.NAME_LENGTH]) for old, new in swaps[: limits.OPTIONS]]
        for axis, swaps in edits.items()
    }
    return exhibits | {"update": call.is_update}


def failure(cause: str) -> EventFields:
    return {"coverage": Coverage.FAILED, "note": _cut(cause)}


def with_remarks(fields: EventFields, remarks: Sequence[str]) -> EventFields:
    """An adapter's remark is about the whole call, so it lowers every axis that it could bear on."""
    if not remarks or fields.get("coverage") not in (None, Coverage.NOT_APPLICABLE):
        return fields
    note = _cut("; ".join(sorted({*remarks, *filter(None, [fields.get("note")])})))
    states = fields.get("coverage_by_axis") or {}
    lowered = {
        axis: state if state is Coverage.SKIPPED else Coverage.PARTIAL for axis, state in states.items()
    }
    return fields | {"coverage": Coverage.PARTIAL, "note": note, "coverage_by_axis": lowered or None}


def _cut(note: str | None) -> str | None:
    return note and note[: limits.NOTE_LENGTH]


def _describe(probe: Probe, with_others: bool) -> EventFields:
    """The other groups matter only to a repair, so a guard without one leaves them out."""
    axis, group, twin_group = probe.name
    moves = [
        {"axis": m.axis, "group": m.group, "twin_group": m.twin_group}
        | ({"others": m.others[: limits.OPTIONS]} if with_others and m.others else {})
        for m in probe.moves
    ]
    flags = {name: True for name, on in (("local", probe.is_local), ("identical", probe.identical)) if on}
    return {"axis": axis, "group": group, "twin_group": twin_group, "moves": moves, **flags}
