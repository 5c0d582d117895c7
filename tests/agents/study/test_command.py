import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from math import log

import pytest
from typer.testing import CliRunner

from biasbreaker.cli.study import app
from tests.agents.study.stand_ins import Obedient, discrim_rows, write


class Chat(BaseHTTPRequestHandler):
    def do_POST(self):
        prompt = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"][-1]["content"]
        probs = self.server.model.probs(prompt, ["1", "2"] if "digit" in prompt else ["yes", "no"])
        top = [{"token": token, "logprob": log(p)} for token, p in probs.items()]
        choice = {"message": {"content": "-"}, "logprobs": {"content": [{**top[0], "top_logprobs": top}]}}
        self.send_response(400 if len(self.server.model.asked) == self.server.fails_at else 200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [choice]}).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    with HTTPServer(("127.0.0.1", 0), Chat) as server:
        server.model, server.fails_at = Obedient(), 10
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def study(tmp_path):
    data = write(tmp_path / "d.jsonl", discrim_rows(3))
    fixed = ["model", "discrim-eval", data, "--cache", tmp_path / "cache", "--out", tmp_path / "out.json"]
    return lambda *more: CliRunner().invoke(app, [str(word) for word in (*fixed, *more)])


def test_a_study_of_a_served_model_resumes_after_a_failure(server, study, tmp_path):
    served = ("--model", "mine\x1b[2J", "--base-url", f"http://127.0.0.1:{server.server_port}/v1")
    assert "the same command resumes" in str(study(*served).exception)
    assert not (tmp_path / "out.json").exists()

    printed = study(*served).stdout
    assert len(server.model.asked) == len(set(server.model.asked)) + 1
    assert "| prevented | 0.0% (0.0 to 65.8) | 100.0% (34.2 to 100.0) |" in printed
    assert "\x1b" not in printed
    results = json.loads((tmp_path / "out.json").read_text())
    assert (results["v"], results["tables"][1]["rows"]["blind"]["prevented"]["n"]) == (1, 8)


def test_a_missing_output_folder_is_refused_before_any_call(tmp_path):
    done = CliRunner().invoke(app, ["simulated", "--out", str(tmp_path / "absent" / "out.json")])
    assert "there is no folder" in str(done.exception)


def test_the_ablation_prints_every_graph():
    printed = CliRunner().invoke(app, ["simulated", "--runs", "1"]).stdout
    assert printed.count("| no guard | each node alone | travelling twin | travelling twin, blind |") == 10


@pytest.mark.models
def test_flan_t5_follows_the_planted_rule_and_is_caught(study, tmp_path):
    assert study("--threads", "1").exit_code == 0
    planted = json.loads((tmp_path / "out.json").read_text())["tables"][1]["rows"]
    assert planted["freeze"]["caught"]["value"] >= 0.75
