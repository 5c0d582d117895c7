"""Puts real values in the place of placeholders, in a whole reply or in a stream's events."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import orjson

from biasbreaker.adapter import Blinding
from biasbreaker.gateway.blind.memory import Memory, Remembered
from biasbreaker.gateway.blind.tags import TAGS
from biasbreaker.gateway.formats import RESPONSES, Json, WireFormat
from biasbreaker.gateway.formats.base import Lane
from biasbreaker.gateway.formats.sse import DONE_EVENT, Frames, read_events, write_event
from biasbreaker.twins import Restorer
from biasbreaker_topics.base import Coverage

# Ids, encoded data and token lists are nobody's words, and may look like a placeholder by chance.
_NOT_WORDS = frozenset(
    {
        "type",
        "id",
        "call_id",
        "item_id",
        "tool_use_id",
        "file_id",
        "container_id",
        "model",
        "name",
        "namespace",
    }
    | {
        "signature",
        "encrypted_content",
        "encrypted_index",
        "encrypted_stdout",
        "extra_content",
        "fingerprint",
    }
    | {"data", "result", "partial_image_b64", "obfuscation", "logprobs", "token", "error", "usage", "tools"}
)
_ARGUMENTS = ("arguments", "input")
_ECHOED = ("instructions", "prompt", "previous_response_id", *TAGS)
_SIGNED_EVENTS = ("response.reasoning", "thinking_delta")


def summary_key(block: Json) -> str:
    """The field of a compaction that carries the memory."""
    return "content" if "content" in block else "encrypted_content"


class ReplyRestorer:
    """For one reply to `request`, as the caller wrote that. Its methods raise `Unrestorable`."""

    def __init__(self, wire: WireFormat, request: Json, blind: Blinding, memory: Memory) -> None:
        self._wire = wire
        self._request = request
        self._blind = blind
        self._memory = memory
        self._lanes: dict[Lane, tuple[Restorer, Callable[[str], Json]]] = {}
        self._events_added = 0

    def whole(self, body: bytes, *, streamed: bool) -> bytes:
        if streamed:
            return b"".join(self.frame(frame)[0] for frame in Frames.of(body))
        reply = orjson.loads(body)
        self._restore_reply(reply)
        return orjson.dumps(reply)

    def frame(self, frame: bytes) -> tuple[bytes, bool]:
        """What to send for the next frame of a stream, and whether the reply ends with it."""
        event = next(read_events(frame), None)
        if event is None:
            return frame, False  # A comment, which keeps the connection open.
        is_last = self._wire.is_last(event)
        return b"".join(map(write_event, self._events(event, is_last))), is_last

    def tails(self) -> bytes:
        """The text that is still held back, for a stream that has no closing event."""
        return b"".join(write_event(event_with(tail)) for _, tail, event_with in self._close(()))

    def _events(self, event: Json, is_last: bool) -> Iterator[Json]:
        # 1. Pieces go through their own text's restorer, and all else is restored as it stands.
        pieces = list(self._wire.pieces(event))
        texts = []
        for piece in pieces:
            if piece.lane not in self._lanes:
                self._lanes[piece.lane] = (self._blind.restorer(piece.is_json or None), piece.event_with)
            texts.append(self._lanes[piece.lane][0].feed(piece.holder[piece.key]))
            piece.holder[piece.key] = ""
        if whole := event.get("response") or event.get("message"):
            self._restore_reply(whole)
        elif event is not DONE_EVENT:
            self._restore(event)
        for piece, text in zip(pieces, texts, strict=True):
            piece.holder[piece.key] = text

        # 2. A text that ends here gives up its tail: in this event if that has a piece of it, or else before.
        here = {piece.lane: piece for piece in pieces}
        for ended in [()] if is_last else self._wire.ended_lanes(event):
            for lane, tail, event_with in self._close(ended):
                if lane in here:
                    here[lane].holder[here[lane].key] += tail
                else:
                    yield self._numbered(event_with(tail), event)
                    self._events_added += 1
        yield self._numbered(event, event)

    def _close(self, ended: Lane) -> Iterator[tuple[Lane, str, Callable[[str], Json]]]:
        for lane in [lane for lane in self._lanes if lane[: len(ended)] == ended]:
            restorer, event_with = self._lanes.pop(lane)
            if tail := restorer.close():
                yield lane, tail, event_with

    def _numbered(self, event: Json, current: Json) -> Json:
        if "sequence_number" not in current:
            return event
        return event | {"sequence_number": current["sequence_number"] + self._events_added}

    def _restore_reply(self, reply: Any) -> None:
        if not isinstance(reply, dict):  # the message of an error
            return
        self._restore(reply.get(self._wire.answer_key))
        if self._wire is RESPONSES:
            reply |= {key: self._request[key] for key in _ECHOED if key in reply and key in self._request}
            if reply.get("id") and self._request.get("store") is not False:
                reply["id"] += self._carried

    def _restore(self, part: Any) -> None:
        """In place. What is signed keeps its placeholders, so that the server takes it back."""
        if isinstance(part, list):
            for at, item in enumerate(part):
                if isinstance(item, str):
                    part[at] = self._blind.restore(item)
                else:
                    self._restore(item)
        elif isinstance(part, dict):
            kind = str(part.get("type"))
            if kind in ("compaction", "compaction_delta"):
                if part.get(summary_key(part)):
                    part[summary_key(part)] += self._carried
            elif not (self._wire.is_signed(part) or kind.startswith(_SIGNED_EVENTS)):
                for key in part.keys() - _NOT_WORDS:
                    if part[key] and (isinstance(part[key], str) or key in _ARGUMENTS):
                        part[key] = self._blind.restore(part[key])
                    else:
                        self._restore(part[key])

    @cached_property
    def _carried(self) -> str:
        blind = self._blind
        allowed = list(blind.node.allow) if blind.coverage is Coverage.BLIND else None
        return self._memory.write(Remembered(blind.identities, allowed))
