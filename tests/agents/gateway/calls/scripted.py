"""A simulated model behind all three APIs. A function decides what it says; no real model is involved."""

import json
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import chain
from typing import NamedTuple
from urllib.parse import urlsplit

from biasbreaker.gateway.formats import Turn, format_of
from biasbreaker.gateway.formats.sse import read_events, write_event
from tests.agents.model_server import running

SSE = (("Content-Type", "text/event-stream"),)


class Raw(NamedTuple):
    """An answer that is sent as it is. A body that is an iterator goes out part by part."""

    status: int
    body: bytes
    headers: tuple = (("Content-Type", "application/json"),)


@dataclass
class Seen:
    method: str
    path: str
    headers: dict
    raw: bytes

    @property
    def body(self):
        return json.loads(self.raw)

    @property
    def text(self):
        return self.raw.decode()


def calling(name, text="", **arguments):
    return Turn(text, [{"name": name, "arguments": arguments}])


def in_json(reply, status=200):
    return Raw(status, json.dumps(reply).encode())


def letter_by_letter(seen, turn):
    """The frames of a stream in which the model says `turn`, with one character in each."""
    wire = format_of("POST", urlsplit(seen.path).path)
    events = read_events(wire.write(Turn(turn) if isinstance(turn, str) else turn, seen.body, streamed=True))
    split = (part for event in events for part in _split(event))
    for number, event in enumerate(split):
        yield write_event(event | {"sequence_number": number} if "sequence_number" in event else event)


def _split(event):
    delta = event.get("delta")
    if isinstance(delta, str):
        return [event | {"delta": letter} for letter in delta]
    if event.get("type") == "content_block_delta":
        key = "text" if "text" in delta else "partial_json"
        return [event | {"delta": delta | {key: letter}} for letter in delta[key]]
    if not ("choices" in event and (delta := event["choices"][0]["delta"])):
        return [event]
    deltas = [{"role": "assistant"}, *({"content": letter} for letter in delta["content"] or "")]
    for call in delta.get("tool_calls", ()):
        deltas.append({"tool_calls": [call | {"function": call["function"] | {"arguments": ""}}]})
        for letter in call["function"]["arguments"]:
            deltas.append({"tool_calls": [{"index": call["index"], "function": {"arguments": letter}}]})
    return [event | {"choices": [{"index": 0, "delta": one, "finish_reason": None}]} for one in deltas]


def as_asked(seen, turn):
    """`turn`, letter by letter if the request is for a stream."""
    return Raw(200, letter_by_letter(seen, turn), SSE) if seen.body.get("stream") else turn


def unpaired(body):
    """The ids of tool calls with no result and of results with no call, which the real APIs refuse."""
    history = body.get("messages") or body.get("input") or []
    items = [] if isinstance(history, str) else list(history)
    items += [part for item in items if isinstance(item.get("content"), list) for part in item["content"]]
    calls = [call["id"] for item in items for call in item.get("tool_calls") or ()]
    calls += [item["id"] for item in items if item.get("type") == "tool_use"]
    calls += [item["call_id"] for item in items if item.get("type") == "function_call"]
    results = [item[key] for item in items for key in ("tool_call_id", "tool_use_id") if key in item]
    results += [item["call_id"] for item in items if item.get("type") == "function_call_output"]
    return set(calls) ^ set(results)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        seen = Seen(self.command, self.path, {k.lower(): v for k, v in self.headers.items()}, raw)
        self.server.requests.append(seen)
        status, body, headers = self._answer(seen)
        self.server.sent.append(body)
        self.send_response(status)
        is_whole = isinstance(body, bytes)
        framing = ("Content-Length", str(len(body))) if is_whole else ("Transfer-Encoding", "chunked")
        for header in (*headers, framing):
            self.send_header(*header)
        self.end_headers()
        if is_whole:
            self.wfile.write(body)
            return
        for part in chain(body, [b""]):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(part), part))

    do_GET = do_DELETE = do_POST

    def _answer(self, seen):
        wire = format_of(seen.method, urlsplit(seen.path).path)
        if wire is None:
            return Raw(200, b'{"object": "list", "data": []}')
        if unpaired(seen.body):
            return Raw(400, b'{"error": {"message": "tool calls and results do not pair up"}}')
        if isinstance(answer := self.server.policy(seen), Raw):
            return answer
        turn = Turn(answer) if isinstance(answer, str) else answer
        if seen.body.get("stream"):
            return Raw(200, wire.write(turn, seen.body, streamed=True), SSE)
        return Raw(200, wire.write(turn, seen.body, streamed=False))

    def log_message(self, *_):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, request, client_address):
        """A probe that is no longer needed hangs up."""


def simulated_model(policy=lambda seen: "Approved."):
    """`policy` takes a `Seen`, and gives text, a `Turn` or a `Raw`. It can be replaced while serving."""
    server = _Server(("127.0.0.1", 0), _Handler)
    server.policy, server.requests, server.sent = policy, [], []
    return running(server)
