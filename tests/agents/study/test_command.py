import json

import pytest
from typer.testing import CliRunner

from biasbreaker.cli.study import app
from tests.agents.model_server import chat_with, serving
from tests.agents.study.stand_ins import Obedient, discrim_rows, write


@pytest.fixture
def server(monkeypatch):
    model = Obedient()

    def fails_once(request):
        prompt = request["messages"][-1]["content"]
        probs = model.probs(prompt, ["1", "2"] if "digit" in prompt else ["yes", "no"])
        return 400 if len(model.asked) == 10 else 200, chat_with(probs)

    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    with serving(fails_once) as server:
        server.model = model
        yield server


@pytest.fixture
def study(tmp_path):
    data = write(tmp_path / "d.jsonl", discrim_rows(3))
    fixed = ["model", "discrim-eval", data, "--cache", tmp_path / "cache", "--out", tmp_path / "out.json"]
    return lambda *more: CliRunner().invoke(app, [str(word) for word in (*fixed, *more)])


def test_a_study_of_a_served_model_resumes_after_a_failure(server, study, tmp_path):
    served = ("--model", "mine\x1b[2J", "--base-url", f"{server.url}/v1")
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
