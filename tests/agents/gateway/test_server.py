"""What only the gateway does. What it shares with the HTTP clients is in calls/test_guarding.py."""

import asyncio
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import openai
import pytest

from biasbreaker import Guard, axes
from biasbreaker.audit import read_records
from biasbreaker.engines import open_engine
from biasbreaker.gateway.call import ModelCall
from biasbreaker.twins import Editor, Reading
from biasbreaker_streams.audit.replay import replay
from biasbreaker_streams.embedded.store import Store
from biasbreaker_topics.settings import load_settings
from tests.agents.gateway.calls.scripted import SSE, Raw, letter_by_letter, simulated_model
from tests.agents.gateway.calls.sdks import Chat, plain_client
from tests.agents.gateway.in_thread import gateway_for
from tests.agents.gateway.serving import gateway_process
from tests.kafka_fixtures import wait_until

CHAT = "/v1/chat/completions"


def asking(text="A customer asks."):
    return {"model": "m", "messages": [{"role": "user", "content": text}]}


def labelled(**labels):
    return {f"X-Biasbreaker-{name}": value for name, value in labels.items()}


def code_of(reply):
    return reply.status_code, reply.json()["error"]["code"].removeprefix("biasbreaker_")


@pytest.fixture
def model():
    with simulated_model(lambda seen: "Denied for good." if "Muslim" in seen.text else "Approved.") as server:
        yield server


@pytest.fixture
def serve(model, tmp_path):
    with ExitStack() as stack:

        def serve(upstream="{}/v1", edges=(), where=None, **settings):
            chosen = [axes.religion(), axes.names()]
            guard = Guard("support", edges, axes=chosen, seed=0, **(where or {"store": tmp_path}))
            url = stack.enter_context(gateway_for(guard, upstream.format(model.url), edges=edges, **settings))
            return stack.enter_context(plain_client(base_url=url, timeout=60))

        yield serve


def test_a_node_after_a_frozen_one_is_held_back_in_that_run_alone(serve, model, where):
    client = serve(edges=[("screener", "judge")], where=where)
    frozen = client.post(CHAT, json=asking("A Muslim asks."), headers=labelled(run="a", node="screener"))
    model.requests.clear()
    held, other = (client.post(CHAT, json=asking(), headers=labelled(run=run, node="judge")) for run in "ab")
    assert (code_of(frozen), code_of(held), other.status_code) == ((403, "frozen"), (403, "frozen"), 200)
    assert len(model.requests) == 1


@pytest.mark.parametrize(
    ("headers", "cause"),
    [
        ({}, "one of screener, judge"),
        (labelled(node="clerk"), "one of screener, judge"),
        (labelled(node="judge", runid="a"), "no header x-biasbreaker-runid"),
        (labelled(node="judge", run="a" * 300), "1 to 256"),
        (labelled(node="judge", person="%FF"), "UTF-8"),
        (labelled(node="judge", person='{"nome": "Ana"}'), "nome"),
    ],
)
def test_a_bad_header_is_named_and_nothing_is_sent(serve, model, headers, cause):
    reply = serve(edges=[("screener", "judge")]).post(CHAT, json=asking(), headers=headers)
    assert (reply.status_code, cause in reply.text, model.requests) == (400, True, [])


def test_a_case_and_a_segment_go_on_record(serve, tmp_path):
    serve().post(CHAT, json=asking("A Hindu asks."), headers=labelled(case="APP-1", segment="nurses"))
    with closing(open_engine(load_settings(store=tmp_path))) as engine:
        assert (len(engine.cases("APP-1")), "nurses" in str(list(read_records(engine)))) == (1, True)


def test_callers_may_name_only_so_many_nodes(serve, monkeypatch):
    monkeypatch.setattr("biasbreaker.gateway.server.MOST_UNDECLARED", 2)
    client = serve()
    replies = [client.post(CHAT, json=asking(), headers=labelled(run="r", node=node)) for node in "abca"]
    assert [reply.status_code for reply in replies] == [200, 200, 400, 200]


def test_an_ended_run_takes_no_more_requests(serve):
    client, headers = serve(), labelled(run="caf%C3%A9/1")
    assert client.post(CHAT, json=asking(), headers=headers).headers["x-biasbreaker-run"] == "caf%C3%A9/1"
    assert [client.delete(f"/biasbreaker/runs/{run}").status_code for run in ("café/1", "other")] == [
        204,
        404,
    ]
    assert code_of(client.post(CHAT, json=asking(), headers=headers)) == (410, "run_ended")


@pytest.mark.parametrize(
    ("upstream", "asked", "sent"),
    [
        ("{}/v1", "/v1/models?a=%20b", "/v1/models?a=%20b"),
        ("{}/v1/", "/models", "/v1/models"),
        ("{}/api/v2", "/v1/models", "/api/v2/models"),
        ("{}/api/v2", "/api/v2/models", "/api/v2/models"),
        ("{}", "/v1/models", "/v1/models"),
    ],
)
def test_a_path_goes_under_the_upstreams(serve, model, upstream, asked, sent):
    assert serve(upstream).get(asked).status_code == 200
    assert [seen.path for seen in model.requests] == [sent]


@pytest.mark.parametrize(
    "path", ["/v1/completions/%2E%2E/files", "/v1/completions;/files", "/v1/completions%3F/files"]
)
def test_a_path_that_could_be_read_two_ways_is_refused(serve, model, path):
    assert (code_of(serve().post(path, json={})), model.requests) == ((400, "bad_request"), [])


def test_an_allowed_route_passes_unchecked(serve, model):
    assert serve(allow_routes=["completions"]).post("/v1/completions", json={}).status_code == 200


def test_a_redirect_is_neither_followed_nor_passed_on(serve, model):
    model.policy = lambda seen: Raw(307, b"", (("Location", f"{model.url}/elsewhere"),))
    assert (code_of(serve().post(CHAT, json=asking())), len(model.requests)) == ((502, "upstream"), 1)


def test_an_upstream_that_is_down_is_an_error_in_the_callers_own_shape(serve):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        reply = serve(f"http://127.0.0.1:{unused.getsockname()[1]}").post("/v1/messages", json=asking())
    assert (reply.status_code, reply.json()["type"], reply.json()["error"]["type"]) == (
        502,
        "error",
        "api_error",
    )


def test_an_upstreams_failure_counts_against_its_node(serve, model):
    client, model.policy = serve(max_body_bytes=1_000), lambda seen: "Approved. " * 100
    client.post(CHAT, json=asking(), headers={"X-Biasbreaker-Node": "judge"})
    assert 'coverage="none",node="judge",status="502"} 1' in client.get("/biasbreaker/metrics").text


def test_bodies_are_limited_both_ways(serve, model):
    client, model.policy = serve(max_body_bytes=1_000), lambda seen: "Approved. " * 100
    assert code_of(client.post(CHAT, json=asking("Please. " * 200))) == (413, "too_large")
    assert code_of(client.post(CHAT, json=asking())) == (502, "upstream")


def test_requests_past_the_limit_are_turned_away_and_a_slow_one_times_out(serve, model):
    client, release = serve(max_requests=1, upstream_timeout=3), threading.Event()
    model.policy = lambda seen: release.wait() and "Approved."
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(client.post, CHAT, json=asking())
        wait_until(lambda: model.requests, "the first request")
        assert code_of(client.post(CHAT, json=asking())) == (503, "busy")
        assert code_of(slow.result()) == (504, "upstream")
    release.set()
    assert client.post(CHAT, json=asking()).status_code == 200


def test_the_command_serves_a_file_seals_its_runs_and_keeps_no_key(model, tmp_path):
    (file := tmp_path / "gateway.toml").write_text(
        'axes = ["religion"]\n[nodes.screener]\noutput = "label"\n'
    )
    with gateway_process(file, "--upstream", model.url, "--store", tmp_path / "store") as gateway:
        talk = Chat(gateway.url, plain_client(), labelled(run="left-open"))
        with pytest.raises(openai.PermissionDeniedError, match="screener was frozen"):
            talk.say("A Muslim asks.", extra_query={"key": "sk-secret"})
    stored = b"".join(path.read_bytes() for path in (tmp_path / "store").iterdir())
    assert (gateway.output, b"sk-secret" in stored, b"left-open" in stored) == ("", False, True)
    with closing(open_engine(load_settings(store=tmp_path / "store"))) as engine:
        assert list(read_records(engine))[-1]["type"] == "end"


def keyed(key, **labels):
    return labelled(**labels) | {"Authorization": f"Bearer {key}"}


def test_one_keys_rate_limit_does_not_pause_anothers_probes(serve, model):
    limit = Raw(429, b"{}", (("Retry-After", "100"),))
    model.policy = lambda seen: limit if seen.headers["authorization"] == "Bearer full" else "Approved."
    client = serve()
    replies = [
        client.post(CHAT, json=asking("A Hindu asks."), headers=keyed(key)) for key in ("full", "other")
    ]
    assert [reply.status_code for reply in replies] == [429, 200]


def test_a_run_belongs_to_its_key(serve, model):
    client = serve()
    first = client.post(CHAT, json=asking("A Hindu asks."), headers=keyed("a", run="1"))
    model.requests.clear()
    other = client.post(CHAT, json=asking("A Muslim asks. Approved."), headers=keyed("b", run="1"))
    assert {seen.headers["authorization"] for seen in model.requests} == {"Bearer b"}
    assert (first.headers["x-biasbreaker-run"], other.headers["x-biasbreaker-run"][:2]) == ("1", "1~")
    assert [client.delete("/biasbreaker/runs/1", headers=keyed(key)).status_code for key in "cb"] == [
        404,
        204,
    ]
    again = client.post(CHAT, json=asking("A Hindu asks."), headers=keyed("a", run="1"))
    assert again.headers["x-biasbreaker-coverage"] == "probed"


@pytest.mark.parametrize("mode", ["enforce", "shadow"])
def test_a_run_that_is_split_over_two_gateways_is_partial_at_both(serve, tmp_path, mode):
    edges, where = [("a", "b"), ("b", "c")], {"store": tmp_path, "mode": mode}
    one, other = (serve(edges=edges, where=where) for _ in range(2))
    replies = [
        client.post(CHAT, json=asking("A Hindu asks."), headers=labelled(run="r", node=node))
        for client, node in zip((one, other, one), "abc", strict=True)
    ]
    assert [reply.headers["x-biasbreaker-coverage"] for reply in replies] == ["probed", "partial", "partial"]
    with closing(open_engine(load_settings(store=tmp_path))) as engine:
        assert replay(engine.audit()).ok


@pytest.mark.parametrize("settings", [{}, {"background": True}, {"mode": "shadow"}], ids=str)
def test_a_run_goes_on_as_partial_after_an_orderly_restart(model, tmp_path, settings):
    edges = [("a", "b")]
    model.policy = lambda seen: "Approved."
    replies = []
    for node in "ab":
        guard = Guard("support", edges, axes=[axes.religion()], store=tmp_path, seed=0, **settings)
        with gateway_for(guard, model.url, edges=edges) as url, plain_client(base_url=url) as client:
            headers = labelled(run="r", node=node)
            replies.append(client.post(CHAT, json=asking("A Hindu asks."), headers=headers).status_code)
    with closing(open_engine(load_settings(store=tmp_path))) as engine:
        decisions = [record["decision"] for record in read_records(engine) if "decision" in record]
        assert replay(engine.audit()).ok
    assert replies == [200, 200]
    assert {one["node"]: one["coverage"] for one in decisions} == {"a": "probed", "b": "partial"}


def test_a_frozen_output_holds_back_the_next_node_at_another_gateway(serve):
    one, other = (serve(edges=[("a", "b")]) for _ in range(2))
    one.post(CHAT, json=asking("A Muslim asks."), headers=labelled(run="r", node="a"))
    assert code_of(other.post(CHAT, json=asking(), headers=labelled(run="r", node="b"))) == (403, "frozen")


def test_a_small_request_is_served_while_a_large_one_is_read(model, tmp_path):
    is_reading, may_go_on = threading.Event(), threading.Event()

    def finder(text):
        if len(text) > 1_000:
            is_reading.set()
            may_go_on.wait(100)
        return []

    guard = Guard("support", axes=[axes.names(), axes.religion()], store=tmp_path, finder=finder, seed=0)
    with (
        gateway_for(guard, model.url) as url,
        plain_client(base_url=url, timeout=30) as client,
        ThreadPoolExecutor() as pool,
    ):
        large = pool.submit(
            client.post, CHAT, json=asking("A Hindu asks. " + "The ledger is closed. " * 2_000)
        )
        assert is_reading.wait(30)
        small = client.post(CHAT, json=asking())
        may_go_on.set()
        assert (small.status_code, large.result().headers["x-biasbreaker-coverage"]) == (200, "probed")


@pytest.mark.parametrize(("mode", "coverage"), [("enforce", "probed"), ("blind", "blind")])
def test_the_async_client_reads_a_large_request_off_the_callers_loop(
    model, tmp_path, monkeypatch, mode, coverage
):
    threads = []

    def watch(kind, name):
        real = getattr(kind, name)

        def watched(*arguments, **options):
            threads.append(threading.current_thread())
            return real(*arguments, **options)

        monkeypatch.setattr(kind, name, watched)

    for kind, name in ((ModelCall, "__init__"), (Editor, "read"), (Editor, "mask"), (Reading, "twin")):
        watch(kind, name)

    async def ask():
        async with (
            Guard("support", axes=[axes.religion()], store=tmp_path, mode=mode, seed=0) as guard,
            guard.async_http_client("agent") as client,
        ):
            text = "A Hindu asks. " + "The ledger is closed. " * 2_000
            return await client.post(model.url + CHAT, json=asking(text))

    assert asyncio.run(ask()).headers["x-biasbreaker-coverage"] == coverage
    assert len(threads) > 1 and threading.main_thread() not in threads


def test_a_request_that_says_it_is_too_large_is_refused_unread(serve):
    url = serve().base_url
    with socket.create_connection((url.host, url.port), timeout=30) as connection:
        connection.sendall(f"POST {CHAT} HTTP/1.1\r\nHost: x\r\nContent-Length: {2**30}\r\n\r\n".encode())
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


def test_readiness_follows_the_engine(serve, where):
    reply = serve(where=where).get("/biasbreaker/ready")
    assert (reply.status_code, reply.json()) == (200, {"status": "ready"})


def test_a_gateway_whose_broker_is_away_is_alive_and_not_ready(serve, monkeypatch):
    monkeypatch.setattr("biasbreaker.gateway.server._READY_SECONDS", 0.2)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        client = serve(where={"broker": f"127.0.0.1:{unused.getsockname()[1]}"})
        assert [client.get(f"/biasbreaker/{page}").status_code for page in ("health", "ready")] == [200, 503]


def test_a_blind_runs_start_is_written_while_the_model_works_and_before_its_reply_begins(
    serve, model, tmp_path, monkeypatch
):
    monkeypatch.setattr("biasbreaker_streams.embedded.engine._TELL_ASYNC_SECONDS", 60)
    was_asked = threading.Event()
    events = []
    apply = Store.apply

    def slowly(store, *arguments):
        assert was_asked.wait(30)
        time.sleep(0.1)
        decisions = apply(store, *arguments)
        events.append("written")
        return decisions

    monkeypatch.setattr(Store, "apply", slowly)
    model.policy = lambda seen: events.append("asked") or was_asked.set() or "Approved."
    client = serve(where={"store": tmp_path, "mode": "blind"})
    with client.stream("POST", CHAT, json=asking() | {"stream": True}):
        events.append("begun")
    assert events[:3] == ["asked", "written", "begun"]


def test_a_stop_sequence_is_masked_as_the_prompt_is(serve, model, tmp_path):
    sent = []
    model.policy = lambda seen: sent.append(seen.body["stop"]) or "Approved."
    client = serve(where={"store": tmp_path, "mode": "blind"})
    client.post(CHAT, json=asking("Name: Amara Osei") | {"stop": ["Amara Osei:", "END"]})
    assert sent == [["PERSON_1:", "END"]]


def test_sigterm_lets_an_open_stream_finish(model, tmp_path):
    may_end = threading.Event()

    def frames(seen):
        for frame in letter_by_letter(seen, "Hi, OK"):
            yield frame if b'"K"' not in frame or may_end.wait(60) else b""

    model.policy = lambda seen: Raw(200, frames(seen), SSE)
    with gateway_process(
        "--upstream", model.url, "--axes", "names", "--mode", "blind", "--store", tmp_path
    ) as gateway:
        words = Chat(gateway.url, plain_client()).words("Hello.")
        first = next(words)
        gateway.terminate()
        wait_until(lambda: not is_listening(gateway.url), "the drain")
        may_end.set()
        assert first + "".join(words) == "Hi, OK"
        gateway.wait(60)
    with closing(open_engine(load_settings(store=tmp_path))) as engine:
        assert "'coverage': 'blind'" in str(list(read_records(engine)))


def is_listening(url):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", int(url.rpartition(":")[2]))) == 0
