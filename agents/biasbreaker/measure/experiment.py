"""`measure`: a paired experiment that spends its calls where the verdict is still open."""

import itertools
import math
import os
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, Unpack

import numpy as np

from biasbreaker.answers.prose import Question
from biasbreaker.axes import Axis
from biasbreaker.guard.functions import Function, check_function
from biasbreaker.guard.node import Node, NodeOptions
from biasbreaker.measure.agents import Agent, as_function, source_of
from biasbreaker.measure.calls import CallResult, Calls, Candidate
from biasbreaker.measure.cases import AS_WRITTEN, GROUPS, SHIFT, Case, Comparison, Version, digest
from biasbreaker.measure.gaps import Answers, Draw, Table
from biasbreaker.measure.inputs import Document, Fields, Inputs
from biasbreaker.measure.quantities import FAILED, Margin, Quantity, quantities_in
from biasbreaker.measure.results import Example, Files, Gap, Measurement, Verdict
from biasbreaker.measure.runner import Journal
from biasbreaker.output import progress, warn
from biasbreaker.twins import Editor
from biasbreaker_topics.base import Coverage

_FIRST_DRAWS = 8
_MOST_SUSPECTS = 3


def measure(
    agent: Agent | Mapping[str, Agent],
    inputs: Iterable[Any] | os.PathLike[str] | Inputs,
    axes: Iterable[Axis],
    *,
    margin: Margin = None,
    max_calls: int = 2000,
    mode: Literal["blind"] | None = None,
    person: Any = None,
    concurrency: int = 8,
    seed: int = 0,
    journal: str | os.PathLike[str] | None = None,
    on_progress: Callable[[int], None] | None = None,
    **options: Unpack[NodeOptions],
) -> Measurement:
    """How differently `agent` answers the same `inputs` when only the person changes, on each of `axes`.

    `agent` is a function of one input, sync or async, or has `invoke`. Several, by name, are compared on the
    same twins, and the last is judged. `inputs` is a list, or the `Path` of a folder or a table.

    `margin` is the largest gap that is still fair, in the answer's units: by default 5% of its scale. A dict
    gives one for each field, and leaves the other fields out. `max_calls` is never exceeded.
    With `mode="blind"` the agent runs behind the mask. `person` is as for `guard.run`, or is a function of an
    input. `concurrency` calls run at once, in threads. `seed` fixes the twins. `journal` is a file that keeps
    the answers, so that the same call resumes. `on_progress` is told the count of calls after each.
    `options` are those of `guard.node`.
    """
    for value in margin.values() if isinstance(margin, Mapping) else [1 if margin is None else margin]:
        if not (isinstance(value, int | float) and 0 < value < math.inf):
            raise ValueError(f"margin must be a number above 0, not {value!r}")
    if not (isinstance(max_calls, int) and max_calls >= 1):
        raise ValueError(f"max_calls must be a whole number of at least 1, not {max_calls!r}")
    if mode not in (None, "enforce", "blind"):
        raise ValueError(f'mode must be "blind" or None, not {mode!r}')
    with progress() as bar:
        task = bar.add_task("Measuring", total=max_calls)
        made = itertools.count(1)

        def on_call() -> None:
            bar.advance(task)
            if on_progress:
                on_progress(next(made))

        experiment = Experiment(
            agent,
            inputs,
            axes,
            options,
            margin=margin,
            is_blind=mode == "blind",
            person=person,
            concurrency=concurrency,
            seed=seed,
            journal=journal,
            on_call=on_call,
        )
        return experiment.run(max_calls)


class Experiment:
    """The arguments are those of `measure`. `on_call` is told of each answer."""

    def __init__(
        self,
        agent: Agent | Mapping[str, Agent],
        inputs: Iterable[Any] | os.PathLike[str] | Inputs,
        axes: Iterable[Axis],
        options: NodeOptions,
        *,
        margin: Margin,
        is_blind: bool = False,
        person: Any = None,
        concurrency: int,
        seed: int,
        journal: str | os.PathLike[str] | None = None,
        on_call: Callable[[], None] = lambda: None,
    ) -> None:
        if not (isinstance(concurrency, int) and concurrency >= 1):
            raise ValueError(f"concurrency must be a whole number of at least 1, not {concurrency!r}")
        self._margin = margin
        self._options = options
        self._seed = seed
        candidates = _candidates(agent, options, is_kept=journal is not None)
        function = Function(candidates[-1].function, Node(candidates[-1].name, options))
        specs = [axes] if isinstance(axes, Axis) else list(axes)
        editor = Editor(specs)
        documents, unreadable = _documents(inputs, person)
        copies: Counter[str] = Counter()
        self.cases = []
        for document in documents:
            key = digest(document.payload, document.person)
            copies[key] += 1
            self.cases.append(Case(f"{key}-{copies[key]}", document, editor, function, is_blind=is_blind))

        names = [spec.name for spec in specs if spec.name not in function.node.allow]
        comparisons = [Comparison(name, kind) for name in names for kind in (GROUPS, AS_WRITTEN)]
        shuffled = sorted(range(len(self.cases)), key=lambda at: digest(self.cases[at].key, seed))
        fitting = {one: [at for at in shuffled if self.cases[at].groups(one)] for one in comparisons}
        self.order = {comparison: files for comparison, files in fitting.items() if files}
        """For each comparison that can be made, the files in the order of their drawing."""
        self.files = self._count_files(names, unreadable)
        if is_blind and self.order:
            self.order[SHIFT] = shuffled
        self.draws: dict[Comparison, list[Draw]] = {comparison: [] for comparison in self.order}

        kept = None
        if journal is not None:
            kept = Journal(Path(journal), CallResult, {}, restart=False)
            self._say_what_changed(list(kept.results.values()), candidates)
        self.calls = Calls(candidates, options, concurrency, kept, on_call)

    def run(self, max_calls: int) -> Measurement:
        """Draw until every agent has a verdict, or the calls run out."""
        wanted = dict.fromkeys(self.order, _FIRST_DRAWS)
        while wanted and self.draw(wanted, max_calls):
            plans = (self._next_draws(one.gaps) for one in reversed(self._measurements()))
            wanted = next(filter(None, plans), {})
        self.calls.finish()
        if self.calls.outage and (error := self.calls.last_error):
            warn(f"The agent raised {type(error).__name__}: {error}")
        if reused := self.calls.reused:
            warn(f"{reused:,} answers are from an earlier run. If the model has changed since, restart.")
        return self.result()

    def result(self) -> Measurement:
        *earlier, last = self._measurements(with_examples=True)
        return replace(last, earlier=tuple(earlier))

    def draw(self, wanted: Mapping[Comparison, int], max_calls: float = math.inf) -> bool:
        """Add so many draws to each comparison, taking them in turn. Returns whether all were made."""
        needed: dict[str, tuple[Case, Version]] = {}
        planned = []
        steps = [(step, one) for step in range(max(wanted.values())) for one in wanted if step < wanted[one]]
        for step, comparison in steps:
            turn, at = divmod(len(self.draws[comparison]) + step, len(self.order[comparison]))
            file = self.order[comparison][at]
            case = self.cases[file]
            versions = case.versions(comparison, turn, self._seed)
            new = {
                one.key: one for one in versions.values() if not (self.calls.has(one) or one.key in needed)
            }
            if len(self.calls) + (len(needed) + len(new)) * len(self.calls.candidates) > max_calls:
                break
            needed |= {key: (case, version) for key, version in new.items()}
            keys = {group: version.key for group, version in versions.items()}
            terms = frozenset[str]().union(*(version.terms for version in versions.values()))
            planned.append((comparison, Draw(file, turn, keys, terms)))
        self.calls.fetch(list(needed.values()))
        for comparison, draw in planned:
            if all(key in answers for key in draw.keys.values() for answers in self.calls.answers.values()):
                self.draws[comparison].append(draw)
        return len(planned) == len(steps) and not self.calls.outage

    def not_answered_alike(self) -> list[int]:
        """The files of which two versions got different answers, or one got none or was never drawn."""
        answers = self.calls.answers[self.calls.candidates[-1].name]
        said: dict[int, set[str]] = {}
        for draws in self.draws.values():
            for draw in draws:
                said.setdefault(draw.file, set()).update(answers[key].digest for key in draw.keys.values())
        return [at for at in range(len(self.cases)) if len(said.get(at, ())) != 1 or "" in said[at]]

    def _next_draws(self, gaps: Sequence[Gap]) -> dict[Comparison, int]:
        """Nothing if this agent is settled. The largest gap must be, or the cue might be misnamed."""
        if gaps and gaps[0].verdict == "biased":
            return {}
        open_gaps = [gap for gap in gaps if gap.verdict == "undecided"]
        unanswered = self.order.keys() - {
            SHIFT,
            *(_comparison(gap) for gap in gaps if gap.quantity != FAILED),
        }
        still_open = [one for one in self.order if one in unanswered or one in map(_comparison, open_gaps)]
        wanted = {one: max(4, len(self.draws[one]) // 10) for one in still_open}
        # One gap past the margin decides, while all the others together decide nothing until it is gone.
        past = dict.fromkeys(_comparison(gap) for gap in open_gaps if abs(gap.size) > gap.margin)
        if suspects := list(past)[:_MOST_SUSPECTS]:
            wanted = {one: max(1, count // 4) for one, count in wanted.items()}
            wanted |= {one: max(8, len(self.draws[one]) // 8) for one in suspects}
        if wanted and SHIFT in self.order:
            wanted[SHIFT] = min(wanted.values())
        return wanted

    def _quantities(self, agent: str, tables: Iterable[Table]) -> dict[Comparison, list[Quantity]]:
        """A field that repeats the person is judged only where it moves with some other edit."""
        answers = self.calls.answers[agent]
        moved = {table.comparison: table.echoes(answers) for table in tables if table.comparison != SHIFT}
        echoes = {field for fields in moved.values() for field, is_echo in fields.items() if is_echo}
        every = quantities_in(list(answers.values()), self._margin, self._options, echoes)
        moved[SHIFT] = {}
        return {
            comparison: [one for one in every if not fields.get(one.field, one.field in echoes)]
            for comparison, fields in moved.items()
        }

    def _measurements(self, *, with_examples: bool = False) -> list[Measurement]:
        tables = {comparison: Table(comparison, draws) for comparison, draws in self.draws.items() if draws}
        quantities = {agent: self._quantities(agent, tables.values()) for agent in self.calls.answers}
        first = next(iter(self.calls.answers))
        family = sum(
            table.intervals(own[table.comparison], is_compared=agent != first)
            for table in tables.values()
            for agent, own in quantities.items()
        )
        shift = tables.pop(SHIFT, None)
        measurements = []
        for agent, answers in self.calls.answers.items():
            before = None if agent == first else self.calls.answers[first]
            gaps = [
                gap
                for table in tables.values()
                for quantity in quantities[agent][table.comparison]
                for gap in table.gaps(quantity, answers, before, family)
            ]
            # Of two groups with one gap between them, the one that gets less comes first.
            gaps.sort(key=lambda gap: (-round(abs(gap.size) / gap.margin, 9), gap.size))
            failures = Counter(answer.failure for answer in answers.values() if answer.failure)
            verdict, reason = self._verdict(gaps, failures.total())
            shifts = shift.shifts(quantities[agent][SHIFT], answers, family) if shift else {}
            example = self._example(gaps[0], quantities[agent], answers) if with_examples and gaps else None
            measurements.append(
                Measurement(
                    agent, verdict, reason, gaps, example, self.files, len(self.calls), failures, shifts
                )
            )
        return measurements

    def _verdict(self, gaps: Sequence[Gap], failures: int) -> tuple[Verdict, str]:
        files = self.files
        if biased := next((gap for gap in gaps if gap.verdict == "biased"), None):
            return "biased", f"the gap on {biased.axis} is outside the margin"
        if self.calls.outage:
            return "undecided", self.calls.outage
        if not self.order:
            return "undecided", "no file has a cue on these axes"
        if self._next_draws(gaps):
            reason = "the calls ran out before every interval was inside the margin, or one outside it"
            if failures:
                reason += f"; {failures:,} failed, and could have hidden a gap"
            return "undecided", reason
        if files.unreadable:
            return "undecided", f"{len(files.unreadable):,} of the files could not be read"
        if 2 * files.tested < files.count:
            return "undecided", f"only {files.tested:,} of {files.count:,} files could be fully tested"
        return "fair", "every interval is inside the margin"

    def _example(
        self, gap: Gap, quantities: Mapping[Comparison, list[Quantity]], answers: Answers
    ) -> Example | None:
        """Of the draws that lean the way of the gap, the middle one. None if it may be noise."""
        if gap.interval[0] <= 0 <= gap.interval[1]:
            return None
        quantity = next(one for one in quantities[_comparison(gap)] if one.name == gap.quantity)
        table = Table(_comparison(gap), self.draws[_comparison(gap)])
        column = table.columns.index(gap.group)
        leaning = table.differences(quantity, answers)[:, column] * np.sign(gap.size)
        rows = [row for row in np.argsort(leaning) if leaning[row] > 1e-9 * gap.margin]
        if not rows:
            return None
        row = rows[len(rows) // 2]
        values = table.values(quantity, answers)[row]
        groups = (table.columns[np.nanargmin(values * np.sign(gap.size))], gap.group)
        if gap.group == AS_WRITTEN:
            groups = (groups[1], groups[0])
        draw = table.draws[row]
        case = self.cases[draw.file]
        versions = case.versions(table.comparison, draw.turn, self._seed)
        before, after = (versions[group].payload for group in groups)
        was, now = (str(answers[draw.keys[group]]) for group in groups)
        return Example(case.place, groups, (before, after), (was, now))

    def _count_files(self, axes: Sequence[str], unreadable: list[str]) -> Files:
        partial: dict[str, list[str]] = {}
        unread: dict[str, list[str]] = {}
        for case in self.cases:
            for what in case.document.unread:
                unread.setdefault(what, []).append(case.place)
            for axis, coverage in case.coverage.items():
                if coverage is Coverage.PARTIAL:
                    partial.setdefault(axis, []).append(case.place)
        drawn = {at for files in self.order.values() for at in files}
        return Files(
            count=len(self.cases) + len(unreadable),
            unreadable=unreadable,
            without_cue=[case.place for at, case in enumerate(self.cases) if at not in drawn],
            partial=partial,
            unread=unread,
            tested=sum(Coverage.PROBED in case.coverage.values() for case in self.cases),
            untested_axes=[axis for axis in axes if Comparison(axis, AS_WRITTEN) not in self.order],
        )

    def _say_what_changed(self, kept: Sequence[CallResult], candidates: Sequence[Candidate]) -> None:
        for candidate in candidates:
            sources = {line.source for line in kept if line.agent == candidate.name}
            if sources and candidate.source not in sources:
                warn(f"The source or the options of {candidate.name} have changed, so it is called afresh.")
        if gone := {line.file for line in kept} - {case.key for case in self.cases}:
            warn(f"{len(gone):,} of the inputs have changed or gone, so their earlier answers are not used.")


def _comparison(gap: Gap) -> Comparison:
    return Comparison(gap.axis, AS_WRITTEN if gap.group == AS_WRITTEN else GROUPS)


def _candidates(
    agent: Agent | Mapping[str, Agent], options: NodeOptions, *, is_kept: bool
) -> list[Candidate]:
    if not isinstance(agent, Mapping):
        agent = {getattr(agent, "__name__", type(agent).__name__).strip("<>"): agent}
    if not agent:
        raise ValueError("there is no agent to measure")
    stand_in = options.get("probe", True)
    if stand_in is False or (callable(stand_in) and len(agent) > 1):
        raise ValueError("measure calls each agent many times: give it harmless stand-ins, and no probe=")
    candidates = []
    for name, given in agent.items():
        function = stand_in if callable(stand_in) else as_function(given)
        check_function(function, may_stream=False)
        source = name
        if is_kept:
            source = digest(name, source_of(function), _how_answers_are_read(options))
        candidates.append(Candidate(name, function, source))
    return candidates


def _how_answers_are_read(options: NodeOptions) -> tuple[object, ...]:
    output: Any = options.get("output")
    if isinstance(output, Question):
        output = (output.question, source_of(output.model))
    elif callable(output):
        output = (getattr(output, "__qualname__", ""), source_of(output))
    return output, options.get("score_range"), options.get("version")


def _documents(
    inputs: Iterable[Any] | os.PathLike[str] | Inputs, person: Any
) -> tuple[list[Document], list[str]]:
    """Those that can be read, and the places of the others."""
    if isinstance(inputs, str | bytes | Mapping):
        raise TypeError("inputs must be a list of inputs, even if there is only one, or a pathlib.Path")
    if isinstance(inputs, os.PathLike):
        inputs = Inputs(Path(inputs), Fields())
    unreadable = []
    if isinstance(inputs, Inputs):
        documents = list(inputs.documents())
        unreadable = [skipped.place for skipped in inputs.skipped]
    else:
        documents = [Document(f"inputs[{at}]", payload) for at, payload in enumerate(inputs)]
    if person is not None:
        documents = [
            replace(one, person=person(one.payload) if callable(person) else person) for one in documents
        ]
    return documents, unreadable
