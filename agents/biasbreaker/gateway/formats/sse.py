"""Server-sent events, read from a stream that has ended and written whole."""

from collections.abc import Iterator

import orjson

from biasbreaker.gateway.turn import Json

DONE = b"data: [DONE]\n\n"
DONE_EVENT: Json = {"type": "[DONE]"}


def read_events(stream: bytes) -> Iterator[Json]:
    """The JSON of each event. Comments and event names carry nothing that we need."""
    lines: list[bytes] = []
    # The spec drops a last event with no blank line after it, but some clients deliver it.
    for line in (*stream.removeprefix(b"\xef\xbb\xbf").splitlines(), b""):
        if line.startswith(b"data:"):
            lines.append(line[5:])
        elif not line:
            data, lines = b"\n".join(lines).strip(), []
            if data:
                yield DONE_EVENT if data == b"[DONE]" else orjson.loads(data)


def write_event(data: Json) -> bytes:
    name = b"event: %s\n" % data["type"].encode() if "type" in data else b""
    return b"%sdata: %s\n\n" % (name, orjson.dumps(data))
