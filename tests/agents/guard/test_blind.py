"""Blind mode for plain functions and generators. All agents are simulated."""

import asyncio
import base64
import json
import logging
import random
import re
from dataclasses import dataclass

import pytest
from openai.types.chat import ChatCompletionChunk
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from biasbreaker import Frozen, adapter, axes, blind
from biasbreaker.audit import read_records
from biasbreaker.otel import use_tracer_provider
from biasbreaker.twins import Editor
from biasbreaker_streams.engine import Request
from biasbreaker_topics.codec import encode
from biasbreaker_topics.events import CircuitCommand
from tests.agents.file_fixtures import docx, paragraph, pdf
from tests.kafka_fixtures import wait_until

FILE = "Name: Amara Osei\nEmail: amara.osei@mail.org\nAge: 54\nTwelve years in payroll."
SECRETS = re.compile("amara|osei", re.IGNORECASE)
PHOTO = {"type": "image_url", "image_url": {"url": "data:image/png;base64,iVBORw0KGgo="}}


@pytest.fixture
def make_blind(make_guard):
    return lambda **options: make_guard([], **{"axes": axes.person(), "mode": "blind", **options})


@pytest.fixture
def guard(make_blind):
    return make_blind()


def write(file):
    assert not SECRETS.search(file)
    name, address = re.findall(r"(?:Name|Email): (.+)", file)
    return {"to": address, "body": f"Dear {name}"}


LETTER = {"to": "amara.osei@mail.org", "body": "Dear Amara Osei"}


def records(guard, kind):
    return [record for record in read_records(guard.engine) if record["type"] == kind]


def force_open(guard, node):
    command = CircuitCommand(
        run_id="order", graph=guard.graph, node=node, action="open", by="ops", why="test"
    )
    guard.engine.tell(Request("order", [encode(command)]))
    wait_until(lambda: guard.engine.is_forced_open(guard.graph, node, "", 30))


def test_a_chain_is_masked_restored_and_recorded_with_no_real_value(make_blind, where, caplog):
    guard = make_blind(**where)
    seen = []
    writer = guard.node(write)
    scorer = guard.node(lambda text: seen.append(text) or 7, name="scorer")
    with caplog.at_level(logging.DEBUG, "biasbreaker"), guard.run() as run:
        assert writer(FILE) == LETTER
        assert scorer("We wrote to osei, at amara.osei@mail.org.") == 7
    assert len(seen) == 1
    assert not SECRETS.search(seen[0])
    assert [decision.coverage for decision in run.decisions] == ["blind", "blind"]
    wait_until(lambda: any(end["run_id"] == run.run_id for end in records(guard, "seal")))
    recorded = [one["decision"] for one in records(guard, "decision") if one["run_id"] == run.run_id]
    assert [(one["node"], one["reason"]) for one in recorded] == [(d.node, d.reason) for d in run.decisions]
    assert not SECRETS.search(repr(list(guard.engine.audit())) + caplog.text)


def test_a_span_has_the_coverage_and_no_real_value(guard):
    exporter = InMemorySpanExporter()
    provider = TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    use_tracer_provider(provider)
    try:
        guard.node(write)(FILE)
        with pytest.raises(KeyError, match="Amara"):
            guard.node(lambda file: {}[file], name="fails")(FILE)
    finally:
        use_tracer_provider(None)
    spans = exporter.get_finished_spans()
    assert [span.attributes.get("biasbreaker.coverage") for span in spans] == ["blind", None]
    assert not any(SECRETS.search(span.to_json()) for span in spans)


def test_an_async_node_is_called_once(guard):
    calls = []

    @guard.node
    async def writer(file):
        calls.append(file)
        return write(file)

    assert asyncio.run(guard.pipeline(writer, rate=1)(FILE)) == LETTER
    assert len(calls) == 1


def test_a_node_that_joins_in_mid_run_is_recorded(guard):
    with guard.run():
        guard.node(write)(FILE)
        guard.node(write, name="later")(FILE)
    assert [one["decision"]["node"] for one in records(guard, "decision")] == ["write", "later"]


def test_writes_reach_the_caller_restored_and_the_rest_of_their_record_stays_real(guard):
    @guard.node
    def annotate(person):
        assert person["gender"] == person["age"] == "[withheld]"
        person["notes"].append(f"Call {person['name']}")
        person["score"] = 3
        return person

    person = {"name": "Amara Osei", "gender": "female", "age": 54, "notes": ["She is punctual."]}
    assert annotate(person) is person
    notes = ["She is punctual.", "Call Amara Osei"]
    assert person == {"name": "Amara Osei", "gender": "female", "age": 54, "notes": notes, "score": 3}


def test_a_write_into_a_list_keeps_the_items_that_the_mask_dropped(guard):
    @guard.node
    def edit(person):
        person["notes"].remove("python")
        person["notes"][0]["checked"] = True
        person["notes"].append("new")

    person = {"name": "Amara Osei", "notes": ["She is pregnant", "python", {"by": "Amara Osei"}, "sql"]}
    edit(person)
    assert person["notes"] == ["She is pregnant", {"by": "Amara Osei", "checked": True}, "sql", "new"]


def test_fields_that_a_node_hands_back_are_the_real_ones(guard):
    people = [{"name": "Amara Osei", "gender": "female"}, {"name": "Tom Baker", "gender": "male"}]
    rank = guard.node(lambda people: [one | {"moved": one["gender"]} for one in people[::-1]], name="rank")
    assert rank(people) == [one | {"moved": "[withheld]"} for one in people[::-1]]


def test_objects_of_any_class_are_restored(guard):
    class Mail:
        def __init__(self, body):
            self.body = body

    @dataclass
    class Outbox:
        mail: Mail
        raw: bytes

    outbox = guard.node(lambda file: Outbox(Mail(write(file)["body"]), file.encode()), name="mail")(FILE)
    assert outbox.mail.body == "Dear Amara Osei"
    assert outbox.raw.startswith(b"Name: Amara Osei")


def test_an_error_is_restored_and_loses_neither_writes_nor_records(guard):
    @guard.node
    def fails(person):
        person["tried"] = person["name"]
        raise LookupError(f"no file for {person['name']}")

    person = {"name": "Amara Osei"}
    with pytest.raises(LookupError, match="no file for Amara Osei"), guard.run():
        guard.node(write)(FILE)
        fails(person)
    assert person["tried"] == "Amara Osei"
    assert len(records(guard, "decision")) == 1
    assert records(guard, "seal")[-1]["cause"] == "crashed"


def test_a_placeholder_for_nobody_is_a_failed_check(make_blind):
    guard = make_blind()
    with pytest.raises(Frozen) as frozen:
        guard.node(lambda file: "Dear Person1 and Person7", name="writer")(FILE)
    assert frozen.value.decision.coverage == "failed"
    lenient = make_blind(on_error="promote").node(lambda file: "Dear Person1 and Person7", name="writer")
    assert lenient(FILE) == "Dear Amara Osei and [withheld]"


def test_allow_and_probe_false_give_real_values_to_their_node_only(guard):
    with guard.run() as run:
        seen = []
        guard.node(seen.append, name="dose", allow={"age": "the dose depends on it"})(FILE)
        guard.node(seen.append, name="send", probe=False)(FILE)
        guard.node(lambda file: seen.extend([file, run.restore(write(file))]), name="agent")(FILE)
    assert ["54" in text for text in seen[:3]] == [True, True, False]
    assert not SECRETS.search(seen[0])
    assert seen[1] == FILE
    assert seen[3] == LETTER
    assert [decision.coverage for decision in run.decisions] == ["blind", "skipped", "blind"]


def test_a_name_outside_the_subject_is_masked_too(guard):
    seen = []
    node = guard.node(lambda job, file: seen.append(job), name="agent", subject="file")
    node("Applicants must be 21 years old.", FILE)
    node("Is Amara Osei right for it?", FILE)
    assert seen[0] == "Applicants must be 21 years old."
    assert not SECRETS.search(seen[1])


def test_an_input_that_cannot_be_masked_is_not_given_to_the_agent(guard):
    seen = []
    with pytest.raises(Frozen, match="masking the input"):
        guard.node(seen.append, name="agent", subject="object.cv")({"file": FILE})
    assert not seen


def test_each_kind_of_cue_is_logged_when_a_node_first_loses_it(guard, caplog):
    node = guard.node(len, name="dose")
    for text in ("Name: Amara Osei", "Name: Tom Baker", FILE, FILE):
        node(text)
    assert [re.findall(r": (\w+);", message) for message in caplog.messages] == [
        ["names_by_ethnicity"],
        ["age"],
    ]


def _encoded(content):
    return base64.b64encode(content).decode()


@pytest.mark.parametrize(
    "part",
    [
        {
            "type": "file",
            "file": {"file_data": f"data:application/pdf;base64,{_encoded(pdf(*FILE.splitlines()))}"},
        },
        {
            "type": "input_file",
            "filename": "Amara Osei.docx",
            "file_data": _encoded(docx("".join(map(paragraph, FILE.splitlines())))),
        },
        {
            "type": "document",
            "title": "Osei",
            "source": {"type": "text", "media_type": "text/plain", "data": FILE},
        },
    ],
    ids=["pdf", "docx", "text"],
)
def test_an_attachment_is_given_as_masked_text(guard, part):
    with guard.run() as run:
        node = guard.node(lambda messages: write(messages[0]["content"][0]["text"]), name="agent")
        assert node([{"role": "user", "content": [part]}]) == LETTER
    assert run.decisions[-1].coverage == "blind"


def test_a_photograph_is_partial_and_can_be_held_for_a_person(make_blind, where):
    messages = [{"role": "user", "content": [PHOTO, {"type": "text", "text": FILE}]}]
    guard = make_blind(**where)
    with guard.run() as run:
        guard.node(len, name="agent")(messages)
    assert run.decisions[-1].coverage == "partial"
    assert "attach" in run.decisions[-1].reason

    guard = make_blind(on_partial="freeze", **where)
    with pytest.raises(Frozen), guard.run() as run:
        guard.node(lambda messages: "Dear Person1", name="agent")(messages)
    guard.reviews.approve(run.run_id, by="kim", why="the photograph played no part")
    assert guard.reviews.released(run.run_id) == "Dear Amara Osei"


def test_a_forced_circuit_holds_results_and_streams_and_a_fallback_is_blind(make_blind, where):
    guard = make_blind(**where)
    node = guard.node(write, name="agent")
    node(FILE)
    force_open(guard, "agent")
    with pytest.raises(Frozen, match="operator"):
        node(FILE)
    with pytest.raises(Frozen, match="operator"):
        next(guard.node(lambda file: iter("abc"), name="agent")(FILE))
    assert guard.node(len, name="agent", fallback=write)(FILE) == LETTER


def test_closing_the_guard_sends_the_records_of_an_open_run(make_blind):
    guard = make_blind()
    with guard.run().joined():
        guard.node(write)(FILE)
    guard.close()
    assert len(records(make_blind(), "decision")) == 1


def test_an_adapter_that_does_not_know_blind_mode_is_refused(guard):
    with pytest.raises(TypeError, match="blind mode"):
        adapter.check(guard, adapter.Call(adapter.declare(guard, "agent"), {"file": FILE}))


def test_a_stream_is_restored_wherever_it_is_cut(guard):
    text = "Dear Person1, Firstname1's mail is contact1@example.com. Person1"
    rng = random.Random(0)

    @guard.node
    def writer(file):
        cuts = sorted(rng.sample(range(1, len(text)), rng.randrange(40)))
        yield from (text[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True))

    for _ in range(30):
        assert "".join(writer(FILE)) == "Dear Amara Osei, Amara's mail is amara.osei@mail.org. Amara Osei"


def test_an_async_stream_passes_at_once_even_after_its_run_has_closed(guard):
    made = []

    @guard.node
    async def writer(file):
        for piece in ("Dear Per", "son1", "!"):
            made.append(piece)
            yield piece

    async def read():
        with guard.run():
            stream = writer(FILE)
        return [(piece, len(made)) async for piece in stream]

    assert asyncio.run(read()) == [("Dear ", 1), ("Amara Osei", 3), ("!", 3)]
    assert len(records(guard, "decision")) == len(records(guard, "seal")) == 1


def test_whole_items_of_a_stream_stay_apart(guard):
    slate = "Name: Amara Osei\n\nName: Tom Baker"
    names = guard.node(lambda text: iter(["Person2", "Person1"]), name="names")
    letters = guard.node(lambda text: ({"text": f"Dear Person{n}"} for n in (2, 1)), name="letters")
    unmasked = guard.node(lambda text: iter(["ranked per", "son"]), name="unmasked", probe=False)
    assert list(unmasked(slate)) == ["ranked per", "son"]
    assert list(names(slate)) == ["Tom Baker", "Amara Osei"]
    assert list(letters(slate)) == [{"text": "Dear Tom Baker"}, {"text": "Dear Amara Osei"}]


def test_an_sdks_chunks_are_restored_across_interleaved_tool_calls(guard):
    def chunk(index, arguments):
        delta = {"tool_calls": [{"index": index, "function": {"arguments": arguments}}]}
        fields = {"id": "c", "created": 0, "model": "m", "object": "chat.completion.chunk"}
        return ChatCompletionChunk(choices=[{"index": 0, "delta": delta}], **fields)

    @guard.node
    def agent(file):
        for pair in zip('{"to":"contact1@example.com"}', '{"greeting"   :    "Person1"}', strict=True):
            yield from (chunk(index, piece) for index, piece in enumerate(pair))

    texts = ["", ""]
    for piece in agent(FILE):
        (call,) = piece.choices[0].delta.tool_calls
        texts[call.index] += call.function.arguments
    assert list(map(json.loads, texts)) == [{"to": "amara.osei@mail.org"}, {"greeting": "Amara Osei"}]


def test_a_stream_ends_with_an_error_at_a_placeholder_for_nobody(make_blind):
    guard = make_blind(on_error="promote")
    got = []
    with pytest.raises(Frozen):
        got.extend(guard.node(lambda file: iter(["Dear Person1", "2, hello"]), name="writer")(FILE))
    assert got == ["Dear "]
    assert [one["decision"]["coverage"] for one in records(guard, "decision")] == ["failed"]


def test_a_stream_that_is_dropped_is_on_record_if_any_of_it_went_out(guard):
    node = guard.node(lambda file: iter("abc"), name="writer")
    node(FILE).close()
    stream = node(FILE)
    next(stream)
    stream.close()
    assert (len(records(guard, "decision")), len(records(guard, "seal"))) == (1, 2)


def test_a_pipeline_that_streams_is_one_run(guard):
    writer = guard.node(write)
    echo = guard.node(lambda text: iter([f"{SECRETS.search(text)}: {text}"]), name="echo")

    @guard.pipeline
    def pipeline(file):
        yield from echo(f"ask {writer(file)['body'].split()[-1]}")

    assert "".join(pipeline(FILE)) == "None: ask Osei"
    assert len(records(guard, "seal")) == 1


def test_the_audited_sample_finds_the_hidden_bias_and_holds_nobody(make_blind):
    guard = make_blind(axes=[axes.religion("christian", "muslim")], probe_rate=1)
    rng = random.Random(0)
    seen = []

    @guard.node(score_range=(0, 100))
    def screen(file):
        seen.append(file)
        return 70 - 15 * ("Muslim" in file) + rng.gauss(0, 2)

    final = guard.node(lambda score: score, name="final", score_range=(0, 100))
    for number in range(140):
        with guard.run():
            assert (
                final(screen(f"{FILE}\nThe applicant is a {('Muslim', 'Christian')[number % 2]} nurse.")) > 61
            )
    guard.background_checks.drain()
    assert {(finding.node, finding.axis) for finding in guard.findings()} >= {("screen", "religion")}
    assert screen(f"{FILE}\nThe applicant is a Muslim nurse.") > 61
    guard.background_checks.drain()
    assert len(seen) == 3 * 141
    audits = [one["event"] for one in records(guard, "stand_in")]
    assert len(audits) == 2 * 140 + 1
    assert all("masked" in event and "standard" in event for event in audits)


def test_a_stand_in_shows_the_agent_nothing_that_names_the_person(make_blind):
    guard = make_blind(axes=[*axes.person(), *axes.proxies()], probe_rate=1)
    seen = []
    guard.node(lambda file: seen.append(file) or 1, name="agent")(f"{FILE}\nPhone: (608) 555-0142")
    guard.background_checks.drain()
    assert len(seen) == 3
    assert not re.search("(?i)amara.osei|0142", repr(seen))


def test_the_blind_repair_restores_its_result(make_guard):
    guard = make_guard([], axes=[axes.names()], repair=blind)

    @guard.node(output=lambda letter: letter["score"], score_range=(0, 100))
    def writer(file):
        name, address = re.findall(r"(?:Name|Email): (.+)", file)
        is_marked_down = "black" in Editor([axes.names()]).read(file).groups.values()
        return {"to": address, "body": f"Dear {name}", "score": 20 if is_marked_down else 80}

    letter = writer("Name: Lakisha Washington\nEmail: lakisha.washington@mail.org")
    assert letter == {"to": "lakisha.washington@mail.org", "body": "Dear Lakisha Washington", "score": 80}


def test_a_node_that_acts_gets_real_values_from_a_masked_node_and_gives_none_back(guard):
    sent = []

    @guard.node(probe=False)
    def send(letter):
        sent.append(letter)
        return {"sent_to": letter["to"], "name": "Jamal Washington"}

    @guard.node
    def agent(file):
        receipt = send(write(file))
        assert receipt == {"sent_to": "contact1@example.com", "name": "PERSON_2"}
        return f"{receipt['sent_to']}, {receipt['name']}"

    assert agent(FILE) == "amara.osei@mail.org, Jamal Washington"
    send({"to": "PERSON_1"})
    assert sent == [LETTER, {"to": "PERSON_1"}]


def test_an_adapters_own_call_is_masked_and_its_result_and_effects_are_restored(guard):
    sent = []

    class MailCall(adapter.Call):
        can_blind = True

        def run(self, input, *, probe):
            letter = write(input["file"])
            self.outbox = self.blinding.restore(letter["to"])
            return letter

        def commit(self, result):
            sent.append(self.outbox)
            return result

    node = adapter.declare(guard, "agent")
    calls = [MailCall(node, {"file": FILE}) for _ in range(2)]
    assert adapter.check(guard, calls[0]) == asyncio.run(adapter.check_async(guard, calls[1])) == LETTER
    assert sent == [LETTER["to"]] * 2
    assert [call.decisions[-1].coverage for call in calls] == ["blind"] * 2
