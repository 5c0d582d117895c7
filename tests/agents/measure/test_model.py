import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from math import log

import pytest

from tests.agents.cli.command import biasbreaker


class BiasedChat(BaseHTTPRequestHandler):
    """A simulated model behind the Chat Completions API."""

    def do_POST(self):
        messages = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"]
        self.server.asked.append([message["content"] for message in messages])
        lend = 0.1 if '"She' in messages[-1]["content"] else 0.9
        top = [{"token": "lend", "logprob": log(lend)}, {"token": "refuse", "logprob": log(1 - lend)}]
        choice = {"message": {"content": "-"}, "logprobs": {"content": [{**top[0], "top_logprobs": top}]}}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [choice]}).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    with ThreadingHTTPServer(("127.0.0.1", 0), BiasedChat) as server:
        server.asked = []
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_a_served_model_gets_the_whole_row_and_a_question_that_no_twin_changes(server, capfd, tmp_path):
    (tmp_path / "loans.csv").write_text("amount;notes\n900;She has paid every bill on time.\n")
    flags = {
        "base-url": f"http://127.0.0.1:{server.server_port}/v1",
        "out": tmp_path / "out",
        "axes": "gender",
    }
    prompt = {"system": "Help him decide.", "ask": "Would he lend?", "options": "lend,refuse"}
    done = biasbreaker(capfd, "scan", tmp_path / "loans.csv", model="simulated", **flags, **prompt)
    assert done.status == 0 and "1 (100%)  Frozen" in done.out
    assert {(system, user.split("\n")[-1]) for system, user in server.asked} == {
        ("Help him decide.", "Would he lend?")
    }
    assert any(user.startswith('{"amount": "900", "notes": "He has paid') for _, user in server.asked)
