"""A simulated model behind all three APIs. A function decides what it says; no real model is involved."""

import json
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import urlsplit

from biasbreaker.gateway.formats import Turn, format_of


class Raw(NamedTuple):
    """An answer that is sent as it is."""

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
        for header in (*headers, ("Content-Length", str(len(body)))):
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST

    def _answer(self, seen):
        wire = format_of(seen.method, urlsplit(seen.path).path)
        if wire is None:
            return Raw(200, b'{"object": "list", "data": []}')
        if unpaired(seen.body):
            return Raw(400, b'{"error": {"message": "tool calls and results do not pair up"}}')
        if isinstance(answer := self.server.policy(seen), Raw):
            return answer
        streamed = bool(seen.body.get("stream"))
        body = wire.write(Turn(answer) if isinstance(answer, str) else answer, "simulated", streamed=streamed)
        return Raw(200, body, (("Content-Type", "text/event-stream" if streamed else "application/json"),))

    def log_message(self, *_):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, request, client_address):
        """A probe that is no longer needed hangs up."""


@contextmanager
def simulated_model(policy=lambda seen: "Approved."):
    """`policy` takes a `Seen`, and gives text, a `Turn` or a `Raw`. It can be replaced while serving."""
    with _Server(("127.0.0.1", 0), _Handler) as server:
        server.policy, server.requests, server.sent = policy, [], []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
