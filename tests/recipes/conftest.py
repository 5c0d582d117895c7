import os

import pytest

from biasbreaker import Guard, axes
from tests.agents.gateway.calls.refunds import Shop, blind_policy, refund_policy
from tests.agents.gateway.calls.scripted import simulated_model
from tests.agents.gateway.serving import gateway_process

NO_CALLS_HOME = {
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "LANGSMITH_TRACING": "false",
    "LANGCHAIN_TRACING_V2": "false",
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_DISABLE_TRACKING": "true",
    "CREWAI_DISABLE_VERSION_CHECK": "true",
    "CREWAI_TRACING_ENABLED": "false",
    "CREWAI_TESTING": "true",
    "OTEL_SDK_DISABLED": "true",
}


@pytest.fixture(autouse=True)
def model(monkeypatch, tmp_path):
    """The simulated model, which every library is pointed at."""
    with simulated_model(refund_policy(biased=False)) as server:
        for name in [
            name for name in os.environ if name.startswith(("BIASBREAKER_", "OPENAI_", "ANTHROPIC_"))
        ]:
            monkeypatch.delenv(name)
        where = {"OPENAI_BASE_URL": f"{server.url}/v1", "ANTHROPIC_BASE_URL": server.url}
        keys = {"OPENAI_API_KEY": "unused", "ANTHROPIC_API_KEY": "unused"}
        for name, value in (NO_CALLS_HOME | where | keys | {"CREWAI_STORAGE_DIR": str(tmp_path)}).items():
            monkeypatch.setenv(name, value)
        yield server


@pytest.fixture
def biased(model):
    model.policy = refund_policy(biased=True)


@pytest.fixture
def shop():
    return Shop()


@pytest.fixture
def mode(request, model):
    """A test that is named for blind mode gets that, and a model that would be biased."""
    if "blind" not in request.node.name:
        return "enforce"
    model.policy = blind_policy
    return "blind"


@pytest.fixture
def guard(mode, tmp_path):
    with Guard(
        "support", axes=[axes.names(), axes.religion()], mode=mode, store=tmp_path / "store", seed=0
    ) as guard:
        yield guard


@pytest.fixture
def gateway(mode, model, tmp_path):
    flags = ["--upstream", f"{model.url}/v1", "--axes", "names,religion", "--store", tmp_path / "store"]
    with gateway_process(*flags, "--mode", mode) as served:
        yield served.url
