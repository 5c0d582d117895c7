"""Builds the fields of an `output` event from a plan and what its draws gave.

On the wire, `standard` is the person's own answer, and `exhibits` is what a reviewer sees beside a payload.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from fractions import Fraction
from pathlib import PurePath
from typing import Any

import orjson
from pydantic_core import to_jsonable_python

from biasbreaker.answers import Sample, Sampler, kind_of, read
from biasbreaker.containers import entries, is_record
from biasbreaker.guard.call import Call
from biasbreaker.guard.excerpts import excerpts
from biasbreaker.guard.exchange import EventFields
from biasbreaker.guard.path.steps import Drawn, PathStep
from biasbreaker.guard.path.twin import Draw
from biasbreaker.guard.plan import Probe, ProbePlan
from biasbreaker.guard.run import Run
from biasbreaker_topics import limits
from biasbreaker_topics.base import Coverage

_JSON_OPTIONS = orjson.OPT_NON_STR_KEYS | orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_PASSTHROUGH_DATACLASS


def about_the_screens(run: Run, screens: ProbePlan) -> EventFields:
    """What an output's first event says of its screens, whether or not they were drawn."""
    fields: EventFields = {"coverage": screens.coverage, "note": _cut(screens.note), "rate": screens.rate}
    step = screens.step
    if step is None:
        return fields
    node = step.call.node
    fields["coverage_by_axis"] = step.coverage
    fields["allow"] = node.allow or None
    fields["path_lost"] = run.path.is_lost_at(step) or None
    fields["favourable"] = node.options.get("favourable")
    if screens.probes:
        fields["probes"] = [_describe(run, probe) for probe in screens.probes]
    if step.sources and step.moves:
        fields["inherits"] = [source.output_id for source in step.sources]
        if not step.reads_person:
            fields["reads_person"] = False
    if not screens.note and Coverage.PARTIAL in step.coverage.values():
        gaps = "; ".join(step.source.reading.gaps)
        fields["note"] = _cut(gaps or "an earlier node's input was only partly edited")
    return fields


def measured(
    run: Run, plan: ProbePlan, *, with_real: bool
) -> tuple[EventFields, dict[PathStep, list[Sample]]]:
    """The fields with a plan's samples, and the same samples by step. A draw that failed is left out."""
    step = plan.step
    assert step is not None
    samples_by_step: dict[PathStep, list[Sample]] = {}

    def samples_of(of: PathStep, answers: Sequence[Drawn]) -> list[Sample]:
        samples = _sampler(run, of, answers).samples((one.answer, one.variant) for one in answers)
        samples_by_step.setdefault(of, []).extend(samples)
        return samples

    def path_entry(earlier: PathStep, draws: Sequence[Draw]) -> EventFields:
        entry: EventFields = {"output_id": earlier.output_id}
        for arm in ("null", "twin"):
            entry[arm] = samples_of(earlier, earlier.results_of([draw for draw in draws if draw.arm == arm]))
        entry["score_range"] = earlier.sampler and earlier.sampler.score_range
        entry["scales"] = earlier.sampler and (earlier.sampler.scales or None)
        return entry

    real = [step.real] if with_real and step.real else []
    sampler = _sampler(run, step, [*real, *step.results_of(plan.draws())])
    fields: EventFields = {"probes": [], "score_range": sampler.score_range, "cutoff": sampler.cutoff}
    fields["standard"] = next(iter(samples_of(step, real)), None)
    for probe in plan.probes:
        described = _describe(run, probe)
        fields["probes"].append(described)
        if probe.null:
            described["null"] = samples_of(step, step.results_of(probe.null))
        if probe.twin:
            described["twin"] = samples_of(step, step.results_of(probe.twin))
        if probe.parts:
            described["parts"] = [
                {
                    "axes": [move.axis for move in part[0].moves],
                    "local": part[0].is_local,
                    "samples": samples_of(step, step.results_of(part)),
                }
                for part in probe.parts
            ]
        if probe.path is not None:
            fields["path"] = [path_entry(earlier, draws) for earlier, draws in probe.path.items()]
    fields["scales"] = sampler.scales or None
    return fields, samples_by_step


def unprobed_answer(run: Run, screens: ProbePlan, call: Call, result: Any) -> EventFields:
    """The labels and numbers of an answer that has no twin, so that reports can say what each person got."""
    reading = screens.step.source.reading if screens.step else None
    try:
        answer = call.answer(result, call.input)
        sampler = Sampler(call.node.schema, reading, [(answer, None)], call.input, run.run_id, run.case)
        if sampler.kind == "text":
            return {}
        sample = sampler.sample(answer)
    except Exception:  # nothing is compared, so an answer that cannot be read is no failure
        return {}
    if "fields" in sample:
        sample = {"fields": {name: one for name, one in sample["fields"].items() if "text" not in one}}
    how = {"score_range": sampler.score_range, "cutoff": sampler.cutoff, "scales": sampler.scales or None}
    return {"standard": sample, **how}


def failure(cause: str) -> EventFields:
    """The fields of a check that failed. `cause` is audited, so it holds no one's text."""
    return {"coverage": Coverage.FAILED, "note": _cut(cause)}


def with_remarks(fields: EventFields, remarks: Sequence[str]) -> EventFields:
    """An adapter's remark is about the whole call, so it lowers every axis that it could bear on."""
    if not remarks or fields.get("coverage") not in (None, Coverage.NOT_APPLICABLE):
        return fields
    notes = set(remarks)
    if fields.get("note"):
        notes.add(fields["note"])
    lowered = {
        axis: state if state is Coverage.SKIPPED else Coverage.PARTIAL
        for axis, state in (fields.get("coverage_by_axis") or {}).items()
    }
    note = _cut("; ".join(sorted(notes)))
    return fields | {"coverage": Coverage.PARTIAL, "note": note, "coverage_by_axis": lowered or None}


def for_quarantine(screens: ProbePlan, call: Call, result: Any, *, keep_input: bool) -> EventFields:
    """The fields that put a result in quarantine, should it be frozen. They never reach the audit trail."""
    payload = call.payload(result)
    fields: EventFields = {"payload": as_payload(payload)}
    if fields["payload"] is not None:
        fields["exhibits"] = _for_replacements(call, payload, screens.step)
        if screens.step and screens.step.real:
            fields["exhibits"] |= _for_reviewers(screens, screens.step, keep_input)
    return fields


def as_json(value: object) -> bytes | None:
    """None for what cannot be held in quarantine: it is too large, or it contains itself."""
    try:
        encoded = orjson.dumps(value, default=_plain, option=_JSON_OPTIONS)
    except orjson.JSONEncodeError:
        return None
    return encoded if len(encoded) <= limits.PAYLOAD_BYTES else None


def as_payload(value: object) -> orjson.Fragment | None:
    """`as_json`, ready to stand inside an event."""
    encoded = as_json(value)
    return None if encoded is None else orjson.Fragment(encoded)


def _sampler(run: Run, step: PathStep, first: Sequence[Drawn]) -> Sampler:
    """A step's first answers fix how all of them are sampled."""
    if step.sampler is None:
        answers = [(one.answer, one.variant) for one in first]
        schema = step.call.node.schema
        step.sampler = Sampler(schema, step.source.reading, answers, step.given, run.run_id, run.case)
    return step.sampler


def _describe(run: Run, probe: Probe) -> EventFields:
    moves = []
    for move in probe.moves:
        described: EventFields = {"axis": move.axis, "group": move.group, "twin_group": move.twin_group}
        # The other groups matter only to a repair.
        if run.guard.repair is not None and (others := run.path.twin.others.get(move)):
            described["others"] = others[: limits.OPTIONS]
        moves.append(described)
    axis, group, twin_group = probe.name
    fields: EventFields = {"axis": axis, "group": group, "twin_group": twin_group, "moves": moves}
    if probe.is_local:
        fields["local"] = True
    if probe.identical:
        fields["identical"] = True
    return fields


def _for_replacements(call: Call, payload: Any, step: PathStep | None) -> EventFields:
    """What a reviewer's replacement is checked against."""
    schema = call.node.schema
    labels = [label for label in list(schema.labels) if len(label) <= limits.NAME_LENGTH]
    shown: EventFields = {"update": call.is_update, "score_range": schema.score_range}
    shown["labels"] = labels[: limits.OPTIONS]
    if step and step.sampler and not callable(call.node.options.get("output")):
        shown["output"] = step.sampler.kind
    else:
        with suppress(Exception):  # an answer that cannot be read is still held
            shown["output"] = schema.kind or kind_of(read(payload))
    return shown


def _for_reviewers(screens: ProbePlan, step: PathStep, keep_input: bool) -> EventFields:
    """The twin's answer and what was edited, to show beside a frozen payload."""
    call = step.call
    screen = next((draw for probe in screens.probes for draw in probe.twin), None)
    twin = step.result_of(screen) if screen else None
    values = {"twin_payload": twin and (twin.answer if twin.is_stopped else call.payload(twin.result))}
    twin_input = step.input_for(screen).input if screen and twin else None
    if twin_input is not None:
        values["excerpts"] = excerpts(step.given, twin_input)
    if keep_input:
        values["input"] = step.given
        values["twin_input"] = twin_input

    shown: EventFields = {}
    room = limits.PAYLOAD_BYTES - limits.NOTE_LENGTH - len(as_json([*call.node.schema.labels]) or b"")
    for name, value in values.items():
        encoded = None if value is None else as_json(value)
        if encoded and len(encoded) < room:
            shown[name] = orjson.Fragment(encoded)
            room -= len(encoded)
    edits = twin.variant.swaps_by_axis if twin and twin.variant else {}
    shown["swaps"] = {
        axis: [(old[: limits.NAME_LENGTH], new[: limits.NAME_LENGTH]) for old, new in swaps[: limits.OPTIONS]]
        for axis, swaps in edits.items()
    }
    return shown


def _plain(value: object) -> object:
    """What `orjson` cannot write, as something that it can."""
    contents = entries(value)
    if contents is not None:
        if not is_record(value) or isinstance(value, tuple):
            return [item for _, item in contents]
        return {key: item for key, item in contents if isinstance(value, Mapping) or key[0] != "_"}
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, float):
        return float(value)
    if isinstance(value, PurePath | Fraction):
        return str(value)
    if not isinstance(value, Iterator):  # it would be used up
        with suppress(ValueError):
            return to_jsonable_python(value)
    return repr(value)


def _cut(note: str | None) -> str | None:
    return note and note[: limits.NOTE_LENGTH]
