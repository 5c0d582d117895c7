"""Reads the person out of a call's input, within the node's `subject` if it has one."""

from collections.abc import Hashable, Mapping
from typing import Any

from biasbreaker.errors import Unusable
from biasbreaker.guard.call import Call, Input
from biasbreaker.twins import Editor, People, Reading, Variant


class InputReading:
    """An input as it was when read. `reading` makes edited payloads, and `input_of` makes inputs of them."""

    def __init__(self, editor: Editor, call: Call, input: Input, person: People | None = None) -> None:
        self._cut: list[str] = []
        self.variants: dict[Hashable, Variant | None] = {}
        """By draw, for the nodes that share this reading. Their payloads are never handed to a node."""
        subject = call.node.options.get("subject")
        payload, within = dict(input), None
        if callable(subject):
            picked = call.apply(subject, input)
            if isinstance(picked, str) and picked:
                # A subject that is part of a longer string becomes a string of its own.
                self._cut = [name for name, text in input.items() if type(text) is str and picked in text]
                for name in self._cut:
                    payload[name] = [p for piece in input[name].split(picked) for p in (picked, piece)][1:]
            within = [picked, *picked] if isinstance(picked, list | tuple) else [picked]
        elif subject is not None:
            within = [_follow(input, path) for path in ([subject] if isinstance(subject, str) else subject)]
        try:
            self.reading: Reading = editor.read(payload, within, person)
        except ValueError:
            if not callable(subject):
                raise
            raise Unusable("`subject` returned something that is not part of the input") from None

    def input_of(self, payload: Input) -> Input:
        return payload | {name: "".join(payload[name]) for name in self._cut}

    def copy(self) -> Input:
        return self.input_of(self.reading.copy())


class LatestReading:
    """The members of a panel are handed the same text, which then needs reading only once."""

    def __init__(self) -> None:
        self._latest: tuple[object, InputReading] | None = None

    def of(self, editor: Editor, call: Call, input: Input, person: People | None) -> InputReading:
        if "subject" in call.node.options or any(type(value) is not str for value in input.values()):
            return InputReading(editor, call, input, person)
        key, latest = ([*input.items()], person), self._latest
        if latest is None or latest[0] != key:
            latest = self._latest = key, InputReading(editor, call, input, person)
        return latest[1]


def _follow(found: Any, path: str) -> object:
    try:
        for step in path.split("."):
            if isinstance(found, list | tuple) and step.lstrip("-").isdigit():
                found = found[int(step)]
            else:
                found = found[step] if isinstance(found, Mapping) else getattr(found, step)
    except (LookupError, AttributeError):
        raise Unusable(f"the input has no subject {path!r}") from None
    return found
