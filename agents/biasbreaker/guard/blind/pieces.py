"""Restores a stream whose pieces are text, or objects with text in them, such as an SDK's chunks.

A placeholder may be cut between pieces. So a piece that ends with what could begin one waits for the next,
and if the placeholder does go on there, its start moves there. No piece is made up, and none changes places.
"""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from biasbreaker.containers import entries, is_record, rebuilt
from biasbreaker.twins import Masked, Unrestorable
from biasbreaker.twins.masks.placeholders import (
    LONGEST,
    PATTERN,
    RESTORED,
    UNFINISHED,
    half_at_end,
    may_hold_one,
)

Path = tuple[Any, ...]

_JSON_KEYS = ("arguments", "args", "partial_json")
_SIGNED_KEY = "thinking"
_TEXT_KEYS = {"content", "text", "delta", "token", "reasoning", "reasoning_content", "refusal"}
"""The fields in which SDKs put the next part of a text. Any other is whole in each piece."""
_DERIVED_KEY = "invalid_tool_calls"
_DEEPEST = 8


@dataclass
class _Text:
    """The part of one text that one piece carries."""

    path: Path
    text: str
    is_json: bool = False
    is_moved: bool = False
    waits_from: int | None = None
    is_last: bool = False


class PieceRestorer:
    """`feed` and `close` return the pieces that may go on, and raise `Unrestorable`.

    A piece of plain text is cut, so that only its tail waits, unless the pieces are `messages`. Where nothing
    was `masked`, every piece passes as it is.
    """

    def __init__(
        self,
        restore: Callable[[Any], Any],
        masked: Masked | None,
        *,
        messages: bool = False,
    ) -> None:
        self._restore = restore
        self._masked = masked
        self._are_messages = messages
        self._waiting: deque[tuple[Any, list[_Text]]] = deque()
        self._latest: dict[Path, _Text] = {}
        self._openings: dict[Path, str] = {}

    def feed(self, piece: Any) -> list[Any]:
        if self._masked is None:
            return [piece]
        texts = [self._joined(stream, _Text(path, text)) for stream, path, text in _texts_in(piece, (), ())]
        if isinstance(piece, str | bytes) and texts and texts[0].waits_from and not self._are_messages:
            (tail,) = texts
            self._waiting.append((piece, [_Text((), tail.text[: tail.waits_from], tail.is_json, True)]))
            tail.text = tail.text[tail.waits_from :]
            tail.waits_from = 0
            tail.is_moved = True
        self._waiting.append((piece, texts))
        return self._release()

    def close(self) -> list[Any]:
        for text in self._latest.values():
            text.is_last = text.waits_from is not None
            text.waits_from = None
        return self._release()

    def _joined(self, stream: Path, new: _Text) -> _Text:
        opening = self._openings.get(stream, "")
        opening = self._openings[stream] = (opening + new.text)[:LONGEST]
        key = new.path[-1] if new.path else None
        new.is_json = key in _JSON_KEYS or opening.lstrip("`json \n").startswith(("{", '["', "[{"))
        earlier = self._latest.get(stream)
        if earlier and earlier.waits_from is not None:
            tail = earlier.text[earlier.waits_from :]
            match = UNFINISHED.match(tail + new.text) or RESTORED.match(tail + new.text)
            if match and match.end() > len(tail):
                earlier.text = earlier.text[: earlier.waits_from]
                new.text = tail + new.text
                earlier.is_moved = new.is_moved = True
            earlier.waits_from = None
        begun = UNFINISHED.search(new.text, max(0, len(new.text) - LONGEST))
        if begun and key != _SIGNED_KEY and not self._ends_a_message(new.text, begun.start()):
            new.waits_from = begun.start()
        self._latest[stream] = new
        return new

    def _ends_a_message(self, text: str, start: int) -> bool:
        """As in "Reading the file of Person1", where there is no Person10 that it could go on to be."""
        if not (self._are_messages and text[:start].strip() and PATTERN.fullmatch(text, start)):
            return False
        longer = text[start:] + "0"
        with suppress(Unrestorable):
            return bool(self._restore(longer) == longer)
        return True

    def _release(self) -> list[Any]:
        released = []
        while self._waiting and all(text.waits_from is None for text in self._waiting[0][1]):
            piece, texts = self._waiting.popleft()
            is_emptied = isinstance(piece, str | bytes) and texts and not texts[0].text
            if not is_emptied:
                released.append(self._restored(piece, texts))
        return released

    def _restored(self, piece: Any, texts: list[_Text]) -> Any:
        changed = [
            text for text in texts if text.is_moved or may_hold_one(text.text) or half_at_end(text.text)
        ]
        for text in changed:
            piece = _with_text(piece, text.path, "")
        piece = self._restore(piece)
        for text in changed:
            restored = text.text
            if self._masked and text.path[-1:] != (_SIGNED_KEY,):
                restorer = self._masked.restorer(text.is_json)
                restored = restorer.feed(text.text)
                restored += restorer.close() if text.is_last else restorer.flush()
            piece = _with_text(piece, text.path, restored)
        return piece


def _texts_in(value: Any, stream: Path, path: Path) -> Iterator[tuple[Path, Path, str]]:
    """Each part of a text in a piece: which text it belongs to, its place in the piece, and the part."""
    if isinstance(value, bytes) and not path:
        value = value.decode(errors="surrogateescape")
    if isinstance(value, str):
        if value and (not path or path[-1] in _TEXT_KEYS or path[-1] in (*_JSON_KEYS, _SIGNED_KEY)):
            yield stream, path, value
    elif len(path) < _DEEPEST and (contents := entries(value)):
        # Parallel choices and tool calls are told apart by their numbers, not by their places in a piece.
        stream += tuple(item for key, item in contents if type(item) is int and str(key).endswith("index"))
        for key, item in contents:
            is_parsed = key == "args" and not isinstance(item, str)
            if key != _DERIVED_KEY and not is_parsed:
                yield from _texts_in(item, (*stream, key) if is_record(value) else stream, (*path, key))


def _with_text(value: Any, path: Path, text: str) -> Any:
    if not path:
        return text.encode(errors="surrogateescape") if isinstance(value, bytes) else text
    contents = entries(value) or []
    return rebuilt(value, [(k, _with_text(v, path[1:], text) if k == path[0] else v) for k, v in contents])
