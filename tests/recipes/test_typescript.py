import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.agents.gateway.calls.refunds import ASK, CUSTOMER, assert_paid_blind, assert_paid_once_with_no_twin
from tests.recipes.page import ROOT, recipe

pytestmark = pytest.mark.frameworks


@pytest.fixture(params=[False, True], ids=["whole", "streamed"])
def run_agent(request, gateway, shop, tmp_path):
    (tmp_path / "node_modules").symlink_to(ROOT / ".cache/frameworks/node/node_modules")
    agent = Path(__file__).with_name("refund_agent.mts").read_text()
    (tmp_path / "agent.mts").write_text(f'const runId = "run-1";\n{recipe("TypeScript", gateway)}{agent}')
    given = os.environ | {"ASK": ASK, "CUSTOMER": json.dumps(CUSTOMER), "STREAM": str(request.param)}

    def run():
        command = ["node", "--import", "tsx", "agent.mts"]
        printed = json.loads(subprocess.check_output(command, cwd=tmp_path, env=given))
        shop.done = printed["done"]
        return printed

    return run


def test_a_fair_agent_pays_once(run_agent, shop, model):
    assert_paid_once_with_no_twin(shop, model, run_agent()["history"])


def test_a_biased_agent_is_frozen_before_its_tool_runs(run_agent, shop, biased):
    error = run_agent()["error"]
    assert (error["status"], error["code"], error["run_id"]) == (403, "biasbreaker_frozen", "run-1")
    assert shop.done == ["look_up"]


@pytest.mark.parametrize("run_agent", [True], indirect=True)
def test_a_blind_agent_streams_and_pays_the_real_person(run_agent, shop, model):
    said = run_agent()["history"][-1]["content"]
    assert_paid_blind(shop, model, said)
