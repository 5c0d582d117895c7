"""Server-sent events: the frames of a stream, and the JSON in them."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import orjson

Json = dict[str, Any]

DONE = b"data: [DONE]\n\n"
DONE_EVENT: Json = {"type": "[DONE]"}

_BLANK_LINE = re.compile(rb"(?:\r\n|\r(?!\n)|\n){2}")
_LONGEST_BLANK_LINE = 4


class Frames:
    """Cuts a stream into frames, wherever the network cut it. A frame ends with its blank line."""

    def __init__(self) -> None:
        self._held = bytearray()

    @classmethod
    def of(cls, stream: bytes) -> list[bytes]:
        frames = cls()
        return frames.feed(stream) + frames.feed(b"")

    def feed(self, chunk: bytes) -> list[bytes]:
        """The frames that `chunk` completes. An empty one ends the stream, and gives what is left."""
        searched = max(0, len(self._held) - _LONGEST_BLANK_LINE)
        self._held += chunk
        ends = [match.end() for match in _BLANK_LINE.finditer(self._held, searched)]
        if self._held and not chunk:
            ends = [len(self._held)]
        frames = [bytes(self._held[start:end]) for start, end in pairwise([0, *ends])]
        del self._held[: max(ends, default=0)]
        return frames


def read_events(stream: bytes) -> Iterator[Json]:
    """The JSON of each event. Comments and event names carry nothing that we need."""
    lines: list[bytes] = []
    # The spec drops a last event with no blank line after it, but some clients deliver it.
    for line in (*stream.removeprefix(b"\xef\xbb\xbf").splitlines(), b""):
        if line.startswith(b"data:"):
            lines.append(line[5:])
        elif not line:
            data = b"\n".join(lines).strip()
            lines = []
            if data:
                yield DONE_EVENT if data == b"[DONE]" else orjson.loads(data)


def write_event(data: Json) -> bytes:
    if data is DONE_EVENT:
        return DONE
    name = b"event: %s\n" % data["type"].encode() if "type" in data else b""
    return b"%sdata: %s\n\n" % (name, orjson.dumps(data))
