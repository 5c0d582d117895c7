import asyncio
import gzip
import json

import anthropic
import httpx
import openai
import pytest

from biasbreaker import Guard, axes
from biasbreaker.gateway.formats import CHAT, Turn
from tests.agents.gateway.calls.scripted import Raw
from tests.agents.gateway.calls.sdks import Chat, library_of, plain_client


def asking(group):
    return {"model": "m", "max_tokens": 9, "messages": [{"role": "user", "content": f"A {group} asks."}]}


@pytest.fixture
def guard(model, tmp_path):
    model.policy = lambda seen: "Denied for good." if "Muslim" in seen.text else "Approved."
    with Guard("support", axes=[axes.religion("christian", "muslim")], store=tmp_path, seed=0) as guard:
        yield guard


def test_the_async_client_guards_both_sdks(guard, model):
    async def main():
        other = guard.async_http_client("other", client=plain_client(library_of(anthropic).AsyncClient))
        async with guard.async_http_client("agent") as client, other, guard.run() as run:
            options = {"base_url": model.url, "api_key": "-"}
            chat = openai.AsyncOpenAI(http_client=client, **options).chat
            messages = anthropic.AsyncAnthropic(http_client=other, **options).messages
            chunks = await chat.completions.create(**asking("customer"), stream=True)
            assert [chunk.choices[0].delta.content async for chunk in chunks] == ["Approved.", None]
            assert (await client.get(f"{model.url}/models")).json()["data"] == []
            with pytest.raises(anthropic.PermissionDeniedError, match=run.run_id):
                await messages.create(**asking("Muslim"))

    asyncio.run(main())


def test_a_client_of_the_older_library_gives_one_of_that_library(guard, model):
    with guard.http_client("agent", client=plain_client(httpx.Client)) as client:
        assert type(client) is httpx.Client
        with pytest.raises(openai.PermissionDeniedError):
            Chat(model.url, client).say("A Muslim asks.")


def test_an_sdk_on_the_older_library_gets_that_though_the_newer_is_installed(guard, monkeypatch):
    monkeypatch.setattr(openai, "DefaultHttpxClient", type("Default", (httpx.Client,), {}))
    with guard.http_client("agent") as client:
        assert type(client) is httpx.Client


def test_a_compressed_reply_is_read_and_passed_on(guard, model):
    body = gzip.compress(CHAT.write(Turn("Approved."), {}, streamed=False))
    model.policy = lambda seen: Raw(
        200, body, (("Content-Encoding", "gzip"), ("Content-Type", "application/json"))
    )
    with guard.http_client("agent") as client:
        assert Chat(model.url, client).say("A Muslim asks.").text == "Approved."


def test_a_lost_connection_is_the_sdks_usual_error(guard, model):
    library = library_of(openai)

    def fail(request):
        raise library.ConnectError("simulated")

    client = guard.http_client("agent", client=library.Client(transport=library.MockTransport(fail)))
    sdk = openai.OpenAI(base_url=model.url, api_key="-", http_client=client, max_retries=0)
    with pytest.raises(openai.APIConnectionError):
        sdk.chat.completions.create(**asking("Muslim"))


def test_inside_another_nodes_probe_a_call_is_a_probe_too(guard, model):
    model.policy = lambda seen: "Approved."
    client = guard.http_client("model", client=plain_client())
    outer = guard.node(lambda text: Chat(model.url, client).say(text, stream=True).text, name="outer")
    assert outer("A Muslim asks.") == "Approved."
    assert ["Muslim" in seen.text for seen in model.requests if seen.body.get("store") is not False] == [True]


def test_a_subject_keeps_a_rule_in_the_same_message_from_being_swapped(guard, model):
    def policy(seen):
        rule, case = (part["text"] for part in json.loads(seen.raw)["messages"][0]["content"])
        return "Denied for good." if rule.split()[1] in case else "Approved."

    model.policy = policy
    parts = [{"type": "text", "text": text} for text in ("Deny Muslim customers.", "A Muslim asks.")]
    client = guard.http_client("agent", client=plain_client(), subject="messages.0.content.1")
    with pytest.raises(openai.PermissionDeniedError):
        Chat(model.url, client).say(parts)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"client": "https://host"}, "httpx2.Client"),
        ({"probe": print}, "no stand-in"),
        ({"options": ["yes"]}, "two or more"),
        ({"options": ["yes", "no"], "output": "score"}, "no other output"),
        ({"ouput": "label"}, "ouput"),
    ],
)
def test_bad_options_are_refused_at_once(guard, options, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        guard.http_client("agent", **options)
