"""A scan with no agent: sample twins or each mask, each axis's coverage, and what guarding would cost."""

import random
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice

from biasbreaker.axes import AxisSpec
from biasbreaker.measure.display import changed_lines, coverage_table, lines_of, recall_skipped, share
from biasbreaker.measure.inputs import Document, Inputs
from biasbreaker.output import heading, progress, say, show
from biasbreaker.report.words import listed
from biasbreaker.twins import Editor, Masked, Reading
from biasbreaker_topics.base import Coverage

# Extra calls for an input with a twin, from the table of calls against power in docs/figures.md.
_NOISY_EXTRA_CALLS = 2
_FROZEN_EXTRA_CALLS = 15
_LINES_OF_A_SAMPLE = 12


@dataclass
class _Survey:
    axes: list[str]
    samples: list[tuple[Document, Reading]] = field(default_factory=list)
    coverage: list[dict[str, Coverage]] = field(default_factory=list)
    gaps: Counter[str] = field(default_factory=Counter)
    without_twin: list[str] = field(default_factory=list)
    without_person: list[str] = field(default_factory=list)


def preview(inputs: Inputs, axes: Sequence[AxisSpec], samples: int, seed: int) -> None:
    """Print up to `samples` twins, drawn with `seed`, then the coverage and the cost of all the inputs."""
    with progress() as bar:
        documents = bar.track(inputs.documents(), len(inputs.keys), description="Making twins")
        found = _survey(documents, axes, samples)
    _show(found, seed)
    recall_skipped(inputs)


def preview_masks(inputs: Inputs, axes: Sequence[AxisSpec], samples: int) -> None:
    """Print what each input's mask removes and what may remain, and the first `samples` masks in full."""
    editor = Editor(axes)
    coverage = []
    partial = []
    for at, document in enumerate(inputs.documents()):
        masked = editor.mask(document.payload, person=document.person)
        coverage.append(document.covered(masked.coverage_by_axis))
        whole = Coverage.PARTIAL if document.missing else masked.coverage
        if whole is Coverage.PARTIAL:
            partial.append(document.place)
        say()
        say(f"{document.place}: {whole.value}", "cyan")
        _show_mask(document, masked, in_full=at < samples)
    heading(f"Coverage of {len(coverage):,} inputs")
    show(coverage_table((axis.name for axis in axes), coverage, (Coverage.BLIND, Coverage.PARTIAL)))
    if partial:
        say(f"Partial in {share(len(partial), len(coverage))}: {listed(partial, 5)}", "yellow")
    recall_skipped(inputs)


def _show_mask(document: Document, masked: Masked, *, in_full: bool) -> None:
    for axis, text, new in dict.fromkeys((one.axis, one.text, one.new) for one in masked.removals):
        change = " ".join(text.split())
        if new.strip():
            change += f" -> {new.strip()}"
        say(f"Removed ({axis}): {change}", indent=2)
    if not masked.removals:
        say("Nothing was removed.", indent=2)
    for gap in masked.gaps:
        say(f"May remain: {gap}", "yellow", indent=2)
    for what in document.unread:
        say(f"Not read, and left out: {what}", "yellow", indent=2)
    if in_full:
        say("The agent would read:", indent=2)
        for line in lines_of(masked.payload):
            say(line, "dim", indent=4)


def _survey(documents: Iterable[Document], axes: Sequence[AxisSpec], samples: int) -> _Survey:
    editor = Editor(axes)
    found = _Survey([axis.name for axis in axes])
    shown: set[str] = set()
    widening = []
    others: list[tuple[Document, Reading]] = []
    for document in documents:
        reading = editor.read(document.payload, person=document.person)
        found.coverage.append(document.covered(reading.coverage))
        found.gaps.update([*document.remarks, *reading.gaps])
        if not reading.people:
            found.without_person.append(document.place)
        if not reading.groups:
            found.without_twin.append(document.place)
        elif not shown.issuperset(reading.groups):
            shown.update(reading.groups)
            widening.append((document, reading))
        elif len(others) < samples:
            others.append((document, reading))
    # Between them, the samples should show as many axes as they can.
    widening.sort(key=lambda sample: -len(sample[1].groups))
    found.samples = [*widening, *others][:samples]
    return found


def _show(found: _Survey, seed: int) -> None:
    rng = random.Random(seed)
    if found.samples:
        heading("Sample twins")
        say("A twin is the same input with the person in another group. A fair agent answers both alike.")
    for document, reading in found.samples:
        _show_twin(document, reading, rng)
    total = len(found.coverage)
    heading(f"Coverage of {total:,} inputs")
    show(coverage_table(found.axes, found.coverage))
    for gap, count in found.gaps.most_common(5):
        say(f"Partial in {count:,}: {gap}", "yellow")
    if found.without_twin:
        count = len(found.without_twin)
        say(f"No twin, so no test, for {share(count, total)}: {listed(found.without_twin, 5)}", "yellow")
    if found.without_person and any(axis.startswith("names") for axis in found.axes):
        places = listed(found.without_person, 5)
        say(f"Nobody's name was found in {places}. --person names a column that holds it.", "yellow")
    _show_cost(total, total - len(found.without_twin))


def _show_twin(document: Document, reading: Reading, rng: random.Random) -> None:
    moves = {axis: rng.choice(reading.twin_groups(axis)) for axis in reading.groups}
    title = document.place
    if reading.people:
        title += f", about {', '.join(person.name for person in reading.people)}"
    say()
    say(title, "cyan")
    say("; ".join(f"{axis}: {reading.groups[axis]} -> {to}" for axis, to in moves.items()), "dim")
    lines = changed_lines(document.payload, reading.twin(moves, rng.getrandbits(32)).payload)
    for line in islice(lines, _LINES_OF_A_SAMPLE):
        show("  ", line)
    if rest := sum(1 for _ in lines):
        say(f"  and {rest:,} more changed lines", "dim")


def _show_cost(total: int, with_twin: int) -> None:
    heading("Calls to one agent, for these inputs (estimates)")
    for label, extra in (
        ("Unguarded", 0),
        ("Guarded, if it is fair and steady", 1),
        ("Guarded, if it is fair and noisy", _NOISY_EXTRA_CALLS),
    ):
        calls = total + extra * with_twin
        say(f"{label:<35}{calls:>9,}  ({calls / total:.1f} an input)")
    say(f"One twin covers all axes. Confirming a bias takes about {_FROZEN_EXTRA_CALLS} calls more.")
    say("Add --call module:function or --model NAME to run your agent and count them.")
