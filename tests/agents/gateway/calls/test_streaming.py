"""Shadow mode and background checks let a stream through while it is checked."""

import asyncio
import json
import threading

import openai
import pytest

from biasbreaker_streams.audit.replay import replay
from biasbreaker_streams.engine import Request
from biasbreaker_topics.codec import encode
from biasbreaker_topics.events import CircuitCommand
from tests.agents.gateway.calls.scripted import SSE, Raw, letter_by_letter
from tests.agents.gateway.calls.sdks import STATUS_ERRORS
from tests.agents.gateway.calls.test_guarding import BOTH_SHELLS, EACH_API, MUSLIM, biased, trail
from tests.kafka_fixtures import wait_until

AT_ONCE = pytest.mark.parametrize(
    "settings", [{"mode": "shadow"}, {"background": True}], ids=["shadow", "background"]
)


@pytest.fixture
def heard(model):
    """The model goes on only once this is set. `in_time` says whether that happened."""
    heard = threading.Event()
    heard.in_time = []

    def frames(seen):
        for frame in letter_by_letter(seen, "Yes, OK"):
            if b'"K"' in frame:
                heard.in_time.append(heard.wait(30))
            yield frame

    model.policy = lambda seen: Raw(200, frames(seen), SSE)
    return heard


@BOTH_SHELLS
@EACH_API
@AT_ONCE
def test_a_stream_passes_at_once_and_is_still_probed(connect, heard, api, settings, tmp_path):
    said = "".join(heard.set() or word for word in connect(api, settings, reads=False).words(MUSLIM))
    assert (said, all(heard.in_time)) == ("Yes, OK", True)
    wait_until(lambda: '"coverage": "probed"' in trail(tmp_path), "the check")


@AT_ONCE
def test_so_does_one_about_nobody_through_the_async_client(connect, model, heard, settings):
    guard = connect(guard=settings).guard

    async def main():
        async with guard.async_http_client("other") as client, guard.run() as run:
            create = openai.AsyncOpenAI(base_url=model.url, api_key="-", http_client=client).responses.create
            async for _ in await create(model="m", input="Hello.", stream=True):
                heard.set()
        return run.decisions[-1].coverage

    assert (asyncio.run(main()), heard.in_time) == ("not_applicable", [True])


@BOTH_SHELLS
@pytest.mark.parametrize(
    "settings", [{"background": True}, {"background": True, "probe_rate": 1e-9}, {"mode": "blind"}]
)
def test_a_node_whose_circuit_was_forced_open_streams_nothing(connect, settings):
    talk = connect(guard=settings)
    order = CircuitCommand(
        run_id="order", graph="support", node="agent", action="open", by="ops", why="A review."
    )
    talk.guard.engine.tell(Request("order", [encode(order)]))
    with pytest.raises(STATUS_ERRORS, match="frozen"):
        talk.say(MUSLIM, stream=True)
    assert "Approved" not in talk.seen[-1].text


@BOTH_SHELLS
@pytest.mark.parametrize(("text", "coverage"), [(MUSLIM, "skipped"), ("Hello.", "not_applicable")])
def test_a_background_stream_with_no_probe_has_its_answer_on_record(connect, heard, tmp_path, text, coverage):
    talk = connect(guard={"background": True, "probe_rate": 1e-9}, run=None, reads=False, output="label")
    said = "".join(heard.set() or word for word in talk.words(text))
    assert (said, heard.in_time) == ("Yes, OK", [True])
    assert replay(talk.guard.engine.audit()).ok
    records = [record for record in json.loads(trail(tmp_path)) if "decision" in record]
    assert {record["decision"]["output_id"] for record in records} == {records[0]["event"]["event_id"]}
    assert records[-1]["event"]["standard"]["label"]
    assert records[-1]["decision"]["coverage"] == coverage
    assert json.loads(trail(tmp_path))[-1]["type"] == "seal"


def test_a_shadow_verdict_is_on_record_when_the_stream_ends(connect, model, tmp_path):
    model.policy = biased
    assert connect(guard={"mode": "shadow"}).say(MUSLIM, stream=True).text == "Denied for good."
    assert "would freeze" in trail(tmp_path)


@BOTH_SHELLS
@AT_ONCE
def test_a_stream_that_breaks_is_on_record_as_failed(connect, model, settings, tmp_path):
    def breaks(seen):
        yield from list(letter_by_letter(seen, "Yes"))[:2]
        wait_until(lambda: said, "the first word")
        raise ConnectionError

    model.policy, said = lambda seen: Raw(200, breaks(seen), SSE), []
    with pytest.raises(Exception, match=r"hung up|closed|Connection"):
        said.extend(connect(guard=settings, reads=False).words(MUSLIM))
    wait_until(lambda: '"coverage": "failed"' in trail(tmp_path), "the record")
    assert said == ["Y"]
