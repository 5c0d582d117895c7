"""One file of an experiment, and the versions of it that are compared."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from hashlib import blake2b
from typing import Any, NamedTuple

from biasbreaker.containers import entries, parts
from biasbreaker.guard.functions import Function, FunctionCall
from biasbreaker.guard.subject import SubjectOf
from biasbreaker.measure.inputs import Document
from biasbreaker.twins import REMOVED, STATED, UNLISTED, Editor, Masked, Person, Reading, Variant
from biasbreaker_topics.base import Coverage

AS_WRITTEN = "as_written"
GROUPS = "groups"
MASKED = "masked"
_LONGEST_TERM = 40


class Comparison(NamedTuple):
    """Versions of each file that are drawn together."""

    axis: str
    kind: str
    """`GROUPS` sets the groups side by side, and `AS_WRITTEN` the file beside itself without the cue."""


SHIFT = Comparison("", MASKED)
"""The masked file beside the real one."""


@dataclass(frozen=True)
class Version:
    """What the agent is called with."""

    key: str
    """Versions of one file that read the same share it, and so one call, until the file's next turn."""
    payload: Any
    people: Sequence[Person]
    terms: frozenset[str]
    """The words that its edit took out and put in, the person's groups, and each edited field as ".key"."""
    masked: Masked | None


def digest(*values: Any) -> str:
    """Of every part, since an object's own repr may leave some out."""
    found = [(path, part) for path, part in parts(values) if entries(part) is None]
    return blake2b(repr(found).encode(), digest_size=12).hexdigest()


def words_of(text: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", text.casefold()))


def _short_fields(payload: Any) -> set[tuple[str, str]]:
    found = ((str(path[-1]), str(part)) for path, part in parts(payload) if path and entries(part) is None)
    return {(key, text) for key, text in found if len(text) <= _LONGEST_TERM}


class Case:
    """`function` holds the node's options. With `is_blind`, every twin is masked before the agent gets it."""

    def __init__(
        self, key: str, document: Document, editor: Editor, function: Function, *, is_blind: bool
    ) -> None:
        self.key = key
        self.place = document.place
        self.document = document
        self._editor = editor
        self._function = function
        self._is_blind = is_blind
        self._masks: dict[str, tuple[Masked, Any]] = {}
        self._reading: Reading
        self._reading, self._input_of = self._read(document.payload, editor.read, document.person)
        if self._reading.has_stream:
            raise TypeError(f"{self.place} holds an iterator, which the first call would use up")
        self.coverage = {
            axis: coverage
            for axis, coverage in document.covered(self._reading.coverage).items()
            if axis not in function.node.allow and coverage is not Coverage.NOT_APPLICABLE
        }
        if is_blind:
            masked, _ = self._mask(document.payload, document.person)
            left = (axis for axis, one in masked.coverage_by_axis.items() if one is Coverage.PARTIAL)
            self.coverage |= dict.fromkeys(left, Coverage.PARTIAL)

    def groups(self, comparison: Comparison) -> tuple[str, ...]:
        """The names of its versions, or nothing if the comparison cannot be made on this file."""
        reading = self._reading
        axis = comparison.axis
        if comparison == SHIFT:
            return MASKED, AS_WRITTEN
        if axis not in reading.groups:
            return ()
        if comparison.kind == AS_WRITTEN:
            return AS_WRITTEN, REMOVED
        groups = [group for group in reading.twin_groups(axis) if group != REMOVED]
        if reading.groups[axis] not in (UNLISTED, STATED) or reading.exchanges(axis):
            groups.insert(0, reading.groups[axis])
        return tuple(groups) if len(groups) > 1 else ()

    def versions(self, comparison: Comparison, turn: int, seed: int) -> dict[str, Version]:
        """By group. `turn` counts the passes through the files, and each has fresh stand-ins."""
        groups = self.groups(comparison)
        drawn = int(digest(self.key, turn, seed), 16) % 2**62
        axis = comparison.axis
        versions = {}
        for group in groups:
            if group in (AS_WRITTEN, MASKED):
                variant = Variant(self._reading.copy(), (), people=self._reading.people)
            elif group == self._reading.groups[axis]:
                # Edited like the others, so that an agent which moves on any edit shows no gap.
                variant = self._reading.null({axis: groups[1]}, drawn)
            else:
                variant = self._reading.twin({axis: group}, drawn)
            is_masked = self._is_blind and (comparison, group) != (SHIFT, AS_WRITTEN)
            versions[group] = self._version(variant, f"{axis} {group}", turn, is_masked)
        return versions

    def _version(self, variant: Variant, title: str, turn: int, is_masked: bool) -> Version:
        """`title` names its axis and its group."""
        payload = self._input_of(variant.payload)
        masked = None
        if is_masked:
            # As in production, the mask is told who the person is only if the caller would tell it.
            told = variant.people if self.document.person else None
            twin = digest(payload)
            if twin not in self._masks:
                self._masks[twin] = self._mask(payload, told)
            masked, payload = self._masks[twin]
        terms = self._terms(variant, title) if len(variant.people) < 2 else frozenset()
        return Version(digest(self.key, turn, payload), payload, variant.people, terms, masked)

    def _terms(self, variant: Variant, title: str) -> frozenset[str]:
        cues = words_of(" ".join(self._reading.terms))
        edited = (text for swap in variant.swaps for text in swap)
        words = (words_of(text) if len(text) <= _LONGEST_TERM else words_of(text) & cues for text in edited)
        # An agent may say "female" of someone whom the file only calls "she".
        groups = words_of(" ".join([title, *self._reading.groups.values()]))
        before = _short_fields(self._reading.copy())
        fields = {f".{key}" for key, _ in before - _short_fields(variant.payload)}
        return frozenset(groups).union(fields, *words)

    def _mask(self, payload: Any, person: Any) -> tuple[Masked, Any]:
        masking = partial(self._editor.mask, allow=self._function.node.allow)
        masked, input_of = self._read(payload, masking, person)
        return masked, input_of(masked.payload)

    def _read(self, payload: Any, reader: Callable[..., Any], person: Any) -> tuple[Any, Callable[..., Any]]:
        """What `reader` makes of the node's subject, and the way from an edited payload to an input."""
        if self._function.node.options.get("subject") is None:
            return reader(payload, None, person), lambda edited: edited
        call = FunctionCall(self._function, (payload,), {})
        [parameter] = call.input
        subject = SubjectOf(call, call.input)
        found = subject.read(partial(reader, person=person))
        return found, lambda edited: subject.input_of(edited)[parameter]
