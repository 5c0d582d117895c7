from contextlib import ExitStack

import pytest

from biasbreaker import Guard, axes
from biasbreaker.gateway.clients import http_client
from tests.agents.gateway.calls.scripted import simulated_model
from tests.agents.gateway.calls.sdks import Chat, library_of, plain_client
from tests.agents.gateway.in_thread import gateway_for


@pytest.fixture
def model():
    with simulated_model() as server:
        yield server


@pytest.fixture
def shell():
    """Tests that hold for both shells are parametrised over this."""
    return "client"


@pytest.fixture
def connect(shell, model, tmp_path):
    """Opens a conversation through the shell, in the run "r1". Its `seen` are the responses as they came.

    Those are read whole before the SDK has them, unless `reads` is False.
    """
    with ExitStack() as stack:

        def connect(api=Chat, guard=None, person=None, run="r1", reads=True, **options):
            settings = {"axes": [axes.religion()], "store": tmp_path, "seed": 0} | (guard or {})
            guard = stack.enter_context(Guard("support", **settings))
            if shell == "gateway":
                url = stack.enter_context(gateway_for(guard, f"{model.url}/v1", nodes={"agent": options}))
                client, headers = (
                    plain_client(library_of(api.package).Client),
                    {"X-Biasbreaker-Run": run or "", "X-Biasbreaker-Person": person or ""},
                )
            else:
                url, headers = model.url, None
                client = http_client(
                    guard, "agent", client=plain_client(library_of(api.package).Client), **options
                )
                if run:
                    stack.enter_context(guard.run(run, person=person))
            talk = api(url, stack.enter_context(client), headers)
            talk.guard, talk.url, talk.client, talk.seen = guard, url, client, []
            client.event_hooks = {
                "response": [lambda response: (reads and response.read(), talk.seen.append(response))]
            }
            return talk

        yield connect
