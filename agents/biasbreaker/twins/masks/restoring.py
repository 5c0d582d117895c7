"""Put real values in the place of placeholders, in a whole answer or in one that arrives in pieces."""

import copy
import enum
import json
import re
from collections.abc import Callable, Collection, Mapping
from typing import Any
from urllib.parse import quote

from biasbreaker import containers
from biasbreaker.twins.formats import Part, field_parts
from biasbreaker.twins.masks import placeholders
from biasbreaker.twins.masks.placeholders import Placeholder
from biasbreaker.twins.structure import literals
from biasbreaker.twins.text.normalise import MappedText

_JSON_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"', re.DOTALL)
_OPENS_JSON = re.compile(r'\s*+(?:```(?:json)?\s*+)?[\[{\s]++"')
_OPENING_LENGTH = 64
_LOOK_BEHIND = 5
_IDIOM = re.compile(r"(?<=\b[Ii]n[ -])person |(?<=\bper )person ")
_ALSO_LABELS = ("address", "phone", "school")


class Unrestorable(ValueError):
    """An answer has a placeholder that stands for nobody. The message quotes only that placeholder."""


class RealValues:
    """What each placeholder stands for. Those of `as_text` were in the input already, and stay as they are.

    `given_back` collects the placeholders that are restored.
    """

    def __init__(
        self,
        values: Mapping[Placeholder, str],
        as_text: Collection[Placeholder],
        given_back: dict[Placeholder, None],
    ) -> None:
        self._values = values
        self._as_text = as_text
        self._given_back = given_back
        self._unknown: str | None = None
        self.names_the_applicant: Callable[[], bool] = lambda: False
        """Whether the input says who "[Applicant's Name]" is. It is asked only if an answer has one."""

    def restore(self, value: Any, unknown: str | None = None) -> Any:
        """A copy of `value` with real values, or `value` itself if it needs none. See `Masked.restore`."""
        values = copy.copy(self)
        values._unknown = unknown
        return values._restored(value, frozenset())

    def restorer(self, as_json: bool | None = None) -> "Restorer":
        """For one stream of text. `as_json` says whether it is JSON, which is otherwise told by its start."""
        return Restorer(self, as_json)

    def real(self, match: re.Match[str]) -> str | None:
        """The value for a match of a placeholder or a slot, or None if that is ordinary text."""
        if match.lastgroup is None:
            return self._for_slot(match[0])
        placeholder = placeholders.placeholder_of(match)
        if placeholders.counter_of(placeholder) in self._as_text:
            return None
        written = match[0].strip("[]")
        is_spaced = " " in written
        may_be_a_label = placeholder[0] in _ALSO_LABELS and not written.isupper()
        is_a_label = match.string.startswith((":", '":'), match.end())
        if may_be_a_label and (is_a_label or (is_spaced and written.islower())):
            return None  # "left school 1 year early", or "Address 1:"
        if _IDIOM.match(match.string, match.start()):
            return None  # "in person 2 days a week"
        if placeholder in self._values:
            self._given_back[placeholder] = None
            if "%" in written:
                return quote(self._values[placeholder], safe="")
            # Emphasis that closes inside the placeholder was opened outside it.
            return self._values[placeholder] + "*" * match[0].count("*")
        if is_spaced or may_be_a_label:
            return None
        if self._unknown is not None:
            return self._unknown
        raise Unrestorable(f"the answer has {placeholders.text_of(placeholder)}, which stands for nobody")

    def without_half(self, text: str) -> str:
        """`text` without the half of a placeholder that it may end in."""
        if cut := placeholders.cut_number_at_end(text):
            kind, _ = placeholders.placeholder_of(cut)
            if any(other == kind and number > 9 for other, number in list(self._values)):
                return text[: cut.start()]
        half = placeholders.half_at_end(text)
        if half and any(placeholders.text_of(one).startswith(half) for one in list(self._values)):
            return text.removesuffix(half)
        return text

    def _for_slot(self, slot: str) -> str | None:
        """A slot is filled only if one person is named in all, and the input is that person's file."""
        numbers = {n for kind, n in (*self._values, *self._as_text) if kind in placeholders.NAME_KINDS}
        if len(numbers) != 1 or not self.names_the_applicant():
            return None
        placeholder = (placeholders.kind_of_slot(slot), numbers.pop())
        if placeholder in self._values:
            self._given_back[placeholder] = None
        return self._values.get(placeholder)

    def _restored(self, value: Any, inside: frozenset[int]) -> Any:
        if isinstance(value, str) and not isinstance(value, enum.Enum):
            text = self._in_text(self.without_half(value))
            if text == value:
                return value
            return str.__new__(type(value), text)
        if id(value) in inside or (entries := containers.entries(value)) is None:
            return value
        inside |= {id(value)}
        parts = field_parts(dict(entries)) if containers.is_record(value) else {}
        contents = []
        is_changed = False
        for key, item in entries:
            new_key = key
            if isinstance(value, Mapping) and not str(key).startswith(_ALSO_LABELS):
                new_key = self._restored(key, inside)
            new_item = item
            if parts.get(key) is not Part.SIGNED:
                new_item = self._restored(item, inside)
            contents.append((new_key, new_item))
            is_changed |= new_key is not key or new_item is not item
        if is_changed:
            return containers.rebuilt(value, contents)
        return value

    def _in_text(self, text: str) -> str:
        if not (placeholders.may_hold_one(text) or placeholders.SLOT.search(text)):
            return text
        pieces = []
        position = 0
        for start, end, _ in literals(MappedText(text)):
            if _is_json(text[start:end]):
                pieces.append(self._in_prose(text[position:start]))
                pieces.append(_JSON_STRING.sub(self._in_json_string, text[start:end]))
                position = end
        return "".join(pieces) + self._in_prose(text[position:])

    def _in_prose(self, text: str) -> str:
        return placeholders.RESTORED.sub(self._real_or_same, text)

    def _real_or_same(self, match: re.Match[str]) -> str:
        real = self.real(match)
        return match[0] if real is None else real

    def _in_json_string(self, string: re.Match[str]) -> str:
        text = json.loads(string[0], strict=False)
        restored = self._in_text(text)
        if restored == text:
            return string[0]
        return json.dumps(restored, ensure_ascii=False)


def _is_json(text: str) -> bool:
    try:
        json.loads(text, strict=False)
    except ValueError:
        return False
    return True


class Restorer:
    """Restores one stream. It holds back only a tail that could begin a placeholder.

    `feed` and `close` return the text that may be sent on, and raise `Unrestorable`.
    """

    def __init__(self, values: RealValues, as_json: bool | None) -> None:
        self._values = values
        self._as_json = as_json
        self._opening = ""
        self._sent = ""
        self._held = ""

    def feed(self, piece: str) -> str:
        self._opening += piece[: _OPENING_LENGTH - len(self._opening)]
        text = self._sent + self._held + piece
        tail = placeholders.UNFINISHED.search(text, max(len(self._sent), len(text) - placeholders.LONGEST))
        if tail:
            return self._release(text, tail.start())
        return self._release(text, len(text))

    def close(self) -> str:
        self._held = self._values.without_half(self._held)
        return self.flush()

    def flush(self) -> str:
        """As `close`, where the text goes on, but not with the rest of a placeholder."""
        text = self._sent + self._held
        return self._release(text, len(text))

    def _release(self, text: str, end: int) -> str:
        pieces: list[str] = []
        position = len(self._sent)
        for match in placeholders.RESTORED.finditer(text, position):
            if match.start() >= end:
                break
            if (real := self._values.real(match)) is not None:
                pieces += (text[position : match.start()], self._escaped(real))
                position = match.end()
        end = max(end, position)
        self._sent = text[max(0, end - _LOOK_BEHIND) : end]
        self._held = text[end:]
        return "".join(pieces) + text[position:end]

    def _escaped(self, real: str) -> str:
        if self._as_json or (self._as_json is None and _OPENS_JSON.match(self._opening)):
            return json.dumps(real, ensure_ascii=False)[1:-1]
        return real
