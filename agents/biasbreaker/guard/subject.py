"""Finds a node's `subject=`, the part of an input that is about the person."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from biasbreaker.errors import Unusable
from biasbreaker.guard.call import Call, Input

T = TypeVar("T")


class SubjectOf:
    """One input of `call` in the form that an editor takes, and the way back from that form."""

    def __init__(self, call: Call, input: Input) -> None:
        subject = call.node.options.get("subject")
        self._is_picked = callable(subject)
        self._payload = dict(input)
        self._within: list[object] | None = None
        self._cut: list[str] = []
        if callable(subject):
            picked = call.apply(subject, input)
            if isinstance(picked, str) and picked:
                # A subject that is part of a longer string becomes a string of its own.
                self._cut = [name for name, text in input.items() if type(text) is str and picked in text]
                for name in self._cut:
                    around = input[name].split(picked)
                    self._payload[name] = [text for piece in around for text in (picked, piece)][1:]
            self._within = [picked, *picked] if isinstance(picked, list | tuple) else [picked]
        elif isinstance(subject, str):
            self._within = [_subject_at(input, subject)]
        elif subject is not None:
            self._within = [_subject_at(input, path) for path in subject]

    def read(self, reader: Callable[[Input, list[object] | None], T]) -> T:
        """Call an editor's `read` or `mask`, once. The input is not kept, since a run may outlast it."""
        try:
            return reader(self._payload, self._within)
        except ValueError:
            if not self._is_picked:
                raise
            raise Unusable("`subject` returned something that is not part of the input") from None
        finally:
            del self._payload, self._within

    def input_of(self, payload: Input) -> Input:
        """The input that an edited payload stands for."""
        return payload | {name: "".join(payload[name]) for name in self._cut}


def _subject_at(found: Any, path: str) -> object:
    try:
        for step in path.split("."):
            if isinstance(found, list | tuple) and step.lstrip("-").isdigit():
                found = found[int(step)]
            elif isinstance(found, Mapping):
                found = found[step]
            else:
                found = getattr(found, step)
    except (LookupError, AttributeError):
        raise Unusable(f"the input has no subject {path!r}") from None
    return found
