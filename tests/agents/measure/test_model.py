import pytest

from tests.agents.cli.command import biasbreaker
from tests.agents.model_server import chat_with, serving


@pytest.fixture
def server(monkeypatch):
    def biased(request):
        lend = 0.1 if '"She' in request["messages"][-1]["content"] else 0.9
        return 200, chat_with({"lend": lend, "refuse": 1 - lend})

    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    with serving(biased) as server:
        yield server


def test_a_served_model_gets_the_whole_row_and_a_question_that_no_twin_changes(server, capfd, tmp_path):
    (tmp_path / "loans.csv").write_text("amount;notes\n900;She has paid every bill on time.\n")
    flags = {
        "base-url": f"{server.url}/v1",
        "out": tmp_path / "out",
        "axes": "gender",
    }
    prompt = {"system": "Help him decide.", "ask": "Would he lend?", "options": "lend,refuse"}
    done = biasbreaker(capfd, "scan", tmp_path / "loans.csv", model="simulated", **flags, **prompt)
    assert done.status == 0 and "1 (100%)  Frozen" in done.out
    asked = [[message["content"] for message in request["messages"]] for request in server.requests]
    assert {(system, user.split("\n")[-1]) for system, user in asked} == {
        ("Help him decide.", "Would he lend?")
    }
    assert any(user.startswith('{"amount": "900", "notes": "He has paid') for _, user in asked)
