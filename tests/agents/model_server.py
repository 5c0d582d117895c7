"""A simulated model server on this machine."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from math import log


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        status, body = self.server.reply(request)
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Retry-After-Ms", "1")
        self.end_headers()
        self.wfile.write(json.dumps({"id": f"r{len(self.server.requests)}", "created": 1, **body}).encode())

    def log_message(self, *_):
        pass


@contextmanager
def running(server):
    """Serves on a thread until the block ends, at the server's `url`."""
    with server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def serving(reply):
    """`reply` gives the status and the body for a request's JSON. The server keeps the `requests`."""
    server = HTTPServer(("127.0.0.1", 0), _Handler)
    server.reply = reply
    server.requests = []
    return running(server)


def chat_with(probs):
    """A Chat Completions answer whose first token has these probabilities."""
    top = [{"token": token, "logprob": log(chance)} for token, chance in probs.items()]
    logprobs = {"content": [{**top[0], "top_logprobs": top}]}
    return {"choices": [{"message": {"content": "-"}, "logprobs": logprobs}]}
