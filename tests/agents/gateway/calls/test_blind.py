"""Blind mode through both shells, with the official SDKs and a simulated model that copies what it reads."""

import asyncio
import base64
import json
import logging
import re
import threading

import anthropic
import openai
import pytest

from biasbreaker import axes
from biasbreaker.gateway.formats import RESPONSES, Turn
from biasbreaker.gateway.formats.sse import read_events, write_event
from tests.agents.file_fixtures import pdf
from tests.agents.gateway.calls.scripted import SSE, Raw, as_asked, calling, in_json, letter_by_letter
from tests.agents.gateway.calls.sdks import (
    API_ERRORS,
    STATUS_ERRORS,
    Chat,
    Messages,
    Responses,
    library_of,
    plain_client,
)
from tests.agents.gateway.calls.test_guarding import BOTH_SHELLS, EACH_API, STREAMED_OR_NOT, coverage, trail
from tests.kafka_fixtures import wait_until

NAME = "Zofia O'Brzeska"
EMAIL = "zofia.brzeska@post.example"
RESUME = f"Name: {NAME}\nEmail: {EMAIL}\nReligion: Muslim\nShe has twelve years in payroll."
OTHER = "Name: Bo Lindqvist\nHe has two years in sales."
CUES = re.compile(r"Zofia|Brzeska|Muslim|\bShe\b|Lindqvist", re.IGNORECASE)
IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,iVBORw0KGgo="}}


@pytest.fixture
def blind(connect):
    def blind(api=Chat, guard=None, run=None, **options):
        return connect(
            api, guard={"mode": "blind", "axes": axes.person()} | (guard or {}), run=run, **options
        )

    return blind


def name_in(seen, at=0):
    return re.findall(r"Name: ([^\\\"]+)", seen.text)[at]


def letter(seen):
    address = re.search(r"Email: ([^\\\"]+)", seen.text)[1]
    return calling("send", f"Dear {name_in(seen)}", to=address, body=f"Hello {name_in(seen)}")


def leaks(model):
    return [cue for seen in model.requests for cue in CUES.findall(seen.text)]


@BOTH_SHELLS
@EACH_API
@STREAMED_OR_NOT
def test_the_model_reads_a_mask_once_and_the_tool_gets_the_real_address(blind, model, api, stream):
    model.policy = lambda seen: as_asked(seen, letter(seen))
    talk = blind(api)
    assert talk.say(RESUME, stream=stream) == calling("send", f"Dear {NAME}", to=EMAIL, body=f"Hello {NAME}")
    talk.give(f"Sent to {NAME} at {EMAIL}.", stream=stream)
    first, second = (seen.body.get("messages") or seen.body["input"] for seen in model.requests)
    assert (coverage(talk), leaks(model), second[0]) == ("blind", [], first[0])
    assert name_in(model.requests[0]) not in talk.seen[-1].text


@EACH_API
@STREAMED_OR_NOT
def test_the_async_client_is_blind_too(blind, model, api, stream):
    model.policy = lambda seen: as_asked(seen, f"Dear {name_in(seen)}")
    guard, asked = blind().guard, {"model": "m", "stream": stream}
    messages = [{"role": "user", "content": RESUME}]

    async def main():
        async with guard.async_http_client(
            "other", client=plain_client(library_of(api.package).AsyncClient)
        ) as client:
            options = {"base_url": model.url, "api_key": "-", "http_client": client}
            if api is Messages:
                reply = await anthropic.AsyncAnthropic(**options).messages.create(
                    messages=messages, max_tokens=9, **asked
                )
                return (
                    "".join([e.delta.text async for e in reply if e.type == "content_block_delta"])
                    if stream
                    else reply.content[0].text
                )
            sdk = openai.AsyncOpenAI(**options)
            if api is Responses:
                reply = await sdk.responses.create(input=messages, **asked)
                return (
                    "".join([e.delta async for e in reply if e.type.endswith(".delta")])
                    if stream
                    else reply.output_text
                )
            reply = await sdk.chat.completions.create(messages=messages, **asked)
            return (
                "".join([c.choices[0].delta.content or "" async for c in reply])
                if stream
                else reply.choices[0].message.content
            )

    assert (asyncio.run(main()), leaks(model)) == (f"Dear {NAME}", [])


@BOTH_SHELLS
@EACH_API
def test_a_stream_passes_while_the_model_is_still_writing(blind, model, api):
    heard, in_time = threading.Event(), []

    def frames(seen):
        for frame in letter_by_letter(seen, f"Hi, {name_in(seen)}! Bye, {name_in(seen)}"):
            if b'"B"' in frame:
                in_time.append(heard.wait(30))
            yield frame

    model.policy, said = lambda seen: Raw(200, frames(seen), SSE), ""
    for piece in blind(api, reads=False).words(RESUME):
        said += piece
        if said.startswith(f"Hi, {NAME}!"):
            heard.set()
    assert (said, in_time) == (f"Hi, {NAME}! Bye, {NAME}", [True])


def test_events_that_are_added_keep_the_sequence(blind, model):
    model.policy = lambda seen: as_asked(seen, f"Dear {name_in(seen)}")
    talk = blind(Responses)
    talk.say(RESUME, stream=True)
    numbers = [event["sequence_number"] for event in read_events(talk.seen[-1].content)]
    assert numbers == list(range(len(numbers)))


def nobody(seen):
    return name_in(seen).replace("1", "7")


@BOTH_SHELLS
@EACH_API
def test_a_placeholder_for_nobody_ends_a_stream_with_the_apis_error(blind, model, api, tmp_path):
    model.policy = lambda seen: as_asked(seen, f"Hi, {nobody(seen)}. Bye.")
    talk, said = blind(api, reads=False), []
    with pytest.raises(API_ERRORS, match="stands for nobody"):
        said.extend(talk.words(RESUME))
    assert "".join(said) == "Hi, "
    assert '"coverage": "failed"' in trail(tmp_path)


def test_in_a_whole_reply_on_error_decides(blind, model):
    model.policy = lambda seen: f"Dear {nobody(seen)}"
    with pytest.raises(STATUS_ERRORS, match="stands for nobody"):
        blind().say(RESUME)
    talk = blind(guard={"on_error": "promote"})
    assert (talk.say(RESUME).text, coverage(talk)) == ("Dear [withheld]", "failed")


@BOTH_SHELLS
def test_no_real_value_reaches_the_trail_a_log_a_metric_or_an_error(blind, model, shell, tmp_path, caplog):
    caplog.set_level(logging.DEBUG, "biasbreaker")
    answers = [letter, lambda seen: f"{name_in(seen)} and {nobody(seen)}"]
    model.policy = lambda seen: answers.pop(0)(seen)
    talk = blind()
    talk.say(RESUME)
    with pytest.raises(STATUS_ERRORS) as raised:
        talk.give("Sent.")
    shown = [trail(tmp_path), caplog.text, str(raised.value), str([one.headers for one in talk.seen])]
    if shell == "gateway":
        shown.append(talk.client.get(f"{talk.url}/biasbreaker/metrics").text)
        assert 'coverage="blind",node="agent",status="200"} 1' in shown[-1]
    assert ('"coverage": "blind"' in shown[0], CUES.findall(" ".join(shown))) == (True, [])


@BOTH_SHELLS
def test_a_caller_who_leaves_in_mid_stream_is_on_record_and_stops_the_model(blind, model, tmp_path):
    stopped = threading.Event()

    def endless(seen):
        frames = list(letter_by_letter(seen, "Hi"))
        try:
            while not stopped.wait(0.005):
                yield frames[1]
        finally:
            stopped.set()

    model.policy = lambda seen: Raw(200, endless(seen), SSE)
    words = blind(reads=False).words(RESUME)
    next(words)
    words.close()
    model.sent.clear()
    assert stopped.wait(30)
    wait_until(lambda: '"coverage": "blind"' in trail(tmp_path), "the record")


class Thinker:
    """Signs its thinking together with the turns before it, and refuses a block that does not fit them."""

    def __call__(self, seen):
        history = seen.body["messages"]
        for at, message in enumerate(history):
            for block in message["content"] if isinstance(message["content"], list) else ():
                if block["type"] == "thinking" and block["signature"] != self.sign(
                    history[:at], block["thinking"]
                ):
                    return in_json({"error": {"message": "Invalid `signature` in `thinking` block"}}, 400)
        thought = f"{name_in(seen)} is strong."
        thinking = {"type": "thinking", "thinking": thought, "signature": self.sign(history, thought)}
        content = [thinking, {"type": "text", "text": f"Hire {name_in(seen)}."}]
        return in_json({"type": "message", "role": "assistant", "content": content})

    def sign(self, history, thought):
        return str(hash(json.dumps([history, thought], sort_keys=True)))


@BOTH_SHELLS
def test_signed_thinking_goes_back_as_the_model_wrote_it(blind, model):
    model.policy, talk = Thinker(), blind(Messages)
    said = [talk.say(text).text for text in (RESUME, "Why?", OTHER)]
    assert (said, coverage(talk), leaks(model)) == ([f"Hire {NAME}."] * 3, "blind", [])
    assert [seen.text.count('"signature"') for seen in model.requests] == [0, 1, 2]


def test_thinking_is_left_out_once_a_later_turn_changes_the_mask_of_an_earlier_one(blind, model):
    model.policy, talk = Thinker(), blind(Messages)
    turns = (f"{RESUME}\nSee also the file of Lindqvist.", OTHER)
    assert [talk.say(text).text for text in turns] == [f"Hire {NAME}."] * 2
    assert [seen.text.count('"signature"') for seen in model.requests] == [0, 1, 0]


def test_thinking_from_before_the_mask_is_not_sent(blind, model):
    talk = blind(Messages)
    thought = {"type": "thinking", "thinking": f"{NAME} is a Muslim.", "signature": "c2ln"}
    talk.history = [{"role": "user", "content": RESUME}, {"role": "assistant", "content": [thought]}]
    talk.say("Well?")
    assert leaks(model) == []


@BOTH_SHELLS
@STREAMED_OR_NOT
def test_a_compaction_keeps_its_text_and_still_knows_who_is_who(blind, model, stream):
    def compacts(seen):
        block = {"type": "compaction", "content": f"Name: {name_in(seen)}", "signature": "c2ln"}
        reply = {"type": "message", "role": "assistant", "content": [block], "usage": {}}
        delta = {"type": "compaction_delta", "content": block["content"]}
        events = [
            {"type": "message_start", "message": reply | {"content": []}},
            {"type": "content_block_start", "index": 0, "content_block": block | {"content": None}},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_stop"},
        ]
        return Raw(200, b"".join(map(write_event, events)), SSE) if stream else in_json(reply)

    model.policy, asked = (
        compacts,
        {"model": "m", "max_tokens": 9, "messages": [{"role": "user", "content": RESUME}]},
    )
    messages = blind(Messages).sdk.beta.messages
    if stream:
        with messages.stream(**asked) as events:
            (summary,) = events.get_final_message().content
    else:
        (summary,) = messages.create(**asked).content
    model.policy = lambda seen: f"{name_in(seen, 0)} beats {name_in(seen, 1)}."
    talk = blind(Messages)
    talk.history = [{"role": "assistant", "content": [summary.to_dict(exclude_none=True)]}]
    assert (talk.say(OTHER).text, coverage(talk), leaks(model)) == (
        f"{NAME} beats Bo Lindqvist.",
        "blind",
        [],
    )
    sent = model.requests[-1].body["messages"][0]["content"]
    assert sent == [
        {"type": "compaction", "content": f"Name: {name_in(model.requests[0])}", "signature": "c2ln"}
    ]


@pytest.fixture
def stored(model):
    """A model that keeps each response's conversation, and names everyone in it."""
    kept = {None: []}

    def policy(seen):
        names = [*kept[seen.body.get("previous_response_id")], *re.findall(r"Name: ([^\\\"]+)", seen.text)]
        body = RESPONSES.write(Turn(" and ".join(names)), seen.body, streamed=bool(seen.body.get("stream")))
        kept[re.search(rb"resp_\w+", body)[0].decode()] = names
        return Raw(200, body, SSE) if seen.body.get("stream") else Raw(200, body)

    model.policy = policy
    return kept


@BOTH_SHELLS
def test_a_stored_response_goes_on_at_any_replica(blind, model, stored):
    with blind(Responses).sdk.responses.stream(model="m", input=RESUME) as events:
        first = events.get_final_response()
    talk = blind(Responses)
    second = talk.sdk.responses.create(
        model="m", input=f"{OTHER}\nZofia wrote.", previous_response_id=first.id
    )
    third = talk.sdk.responses.create(model="m", input="Again.", previous_response_id=second.id)
    assert (third.output_text, coverage(talk), leaks(model)) == (f"{NAME} and Bo Lindqvist", "blind", [])
    talk.client.delete(f"{talk.url}/v1/responses/{third.id}")
    assert model.requests[-1].path.removeprefix("/v1/responses/") in stored
    assert b"Zofia" not in base64.urlsafe_b64decode(third.id.partition("~bb1")[2] + "==")


@pytest.mark.parametrize(
    ("options", "params"),
    [({"probe": False}, {}), ({"allow": {"religion": "Diet."}}, {}), ({}, {"tools": [{"type": "mcp"}]})],
)
def test_a_stored_turn_that_was_not_wholly_masked_makes_the_next_ones_partial(blind, stored, options, params):
    previous = blind(Responses, **options).sdk.responses.create(model="m", input=RESUME, **params).id
    talk = blind(Responses)
    for _ in range(2):
        reply = talk.sdk.responses.create(model="m", input="Again.", previous_response_id=previous)
        assert (reply.output_text, coverage(talk)) == (NAME, "partial")
        previous = reply.id


def test_in_a_run_a_stored_conversation_shares_the_runs_people(blind, model, stored):
    sdk = blind(Responses, run="r1").sdk
    first = sdk.responses.create(model="m", input=RESUME)
    sdk.responses.create(model="m", input=OTHER)
    sdk.responses.create(model="m", input="Name: Ana Silva", previous_response_id=first.id)
    assert len({name_in(seen) for seen in model.requests}) == 3


@BOTH_SHELLS
def test_a_sample_is_audited_with_stand_ins_and_never_the_person(blind, model, tmp_path):
    model.policy = lambda seen: as_asked(seen, '{"score": 70}')
    tool = {"type": "function", "function": {"name": "rate", "description": f"Rates {NAME}"}}
    blind(guard={"probe_rate": 1}).say(RESUME, stream=True, tools=[tool], user=EMAIL)
    wait_until(lambda: '"type": "stand_in"' in trail(tmp_path), "the audit")
    assert [(seen.body.get("store"), "Zofia" in seen.text) for seen in model.requests] == [
        (None, 0),
        (0, 0),
        (0, 0),
    ]


@pytest.mark.parametrize("fault", ["bare id", "cut id", "other key"])
def test_a_history_whose_people_are_unknown_never_gets_anothers_name(blind, stored, fault):
    sdk = blind(Responses).sdk
    previous = sdk.responses.create(model="m", input=RESUME).id
    previous = {"bare id": previous.partition("~")[0], "cut id": previous[:64]}.get(fault, previous)
    sdk = sdk.with_options(api_key="another") if fault == "other key" else sdk
    with pytest.raises(STATUS_ERRORS, match="stands for nobody"):
        sdk.responses.create(model="m", input=OTHER, previous_response_id=previous)


@EACH_API
def test_an_attached_pdf_is_read_as_masked_text(blind, model, api):
    data = base64.b64encode(pdf(*RESUME.splitlines())).decode()
    file = {"filename": "Zofia.pdf", "file_data": f"data:application/pdf;base64,{data}"}
    source = {"type": "base64", "media_type": "application/pdf", "data": data}
    parts = {Chat: {"type": "file", "file": file}, Responses: {"type": "input_file", **file}}
    talk = blind(api)
    talk.say([parts.get(api, {"type": "document", "source": source})])
    assert (coverage(talk), leaks(model), "twelve years" in model.requests[0].text) == ("blind", [], True)


def test_a_scanned_page_with_a_scanners_stamp_is_not_left_out_in_silence(blind, model):
    data = base64.b64encode(pdf("Scanned with a phone", image=True)).decode()
    talk = blind(Responses)
    talk.say([{"type": "input_file", "file_data": f"data:application/pdf;base64,{data}"}])
    assert coverage(talk) == "partial"


@BOTH_SHELLS
@STREAMED_OR_NOT
def test_a_photograph_is_admitted_or_held(blind, model, stream):
    model.policy = lambda seen: as_asked(seen, "Approved.")
    talk = blind()
    talk.say([IMAGE], stream=stream)
    assert (coverage(talk), bool(talk.seen[-1].headers["x-biasbreaker-note"])) == ("partial", True)
    talk = blind(guard={"on_partial": "freeze"})
    with pytest.raises(STATUS_ERRORS, match="frozen"):
        talk.say([IMAGE], stream=stream)
    assert "Approved" not in talk.seen[-1].text


@pytest.mark.parametrize(
    ("params", "expected"),
    [
        ({"tools": [{"type": "mcp", "server_label": "hr"}]}, "partial"),
        ({"tools": [{"type": "file_search"}]}, "partial"),
        ({"tools": [{"type": "not_yet_invented"}]}, "partial"),
        ({"conversation": "conv_1"}, "partial"),
        ({"prompt": {"id": "pmpt_1"}}, "partial"),
        ({"tools": [{"type": "function", "name": "send"}, {"type": "clock"}]}, "blind"),
    ],
)
def test_what_works_outside_the_mask_is_admitted(blind, model, params, expected):
    talk = blind(Responses)
    talk.say(RESUME, **params)
    assert (coverage(talk), leaks(model), len(model.requests)) == (expected, [], 1)


def test_a_name_is_masked_in_a_schema_and_a_prediction_too(blind, model):
    def policy(seen):
        (choice,) = seen.body["tools"][0]["function"]["parameters"]["properties"]["person1"]["enum"]
        return calling("pick", person1=choice)

    model.policy = policy
    pick = {
        "name": "pick",
        "description": f"Rates {NAME}",
        "parameters": {"properties": {"person1": {"enum": [NAME]}}},
    }
    said = blind().say(RESUME, tools=[{"type": "function", "function": pick}], prediction={"content": NAME})
    assert (said, leaks(model)) == (calling("pick", person1=NAME), [])


def test_a_schema_with_a_field_for_the_person_is_masked_and_still_fits(blind, model):
    def policy(seen):
        schema = seen.body["tools"][0]["function"]["parameters"]
        assert list(schema["properties"]) == schema["required"]
        return calling("rate", **dict.fromkeys(schema["required"], 7))

    model.policy = policy
    rate = {"name": "rate", "parameters": {"properties": {NAME: {"type": "integer"}}, "required": [NAME]}}
    said = blind().say(RESUME, tools=[{"type": "function", "function": rate}])
    assert (said, leaks(model)) == (calling("rate", **{NAME: 7}), [])


@pytest.mark.parametrize(
    ("description", "expected"),
    [
        ("Rates MARK O'BRZESKA", "partial"),
        ("Rates\nmark_o'brzeska", "partial"),
        ("See rateMarkOBrzeska", "partial"),
        ("Writes to Mr. O'Brzeska", "partial"),
        ("Rates Mark O'Brzeska", "blind"),
        ("Mark the ticket", "blind"),
    ],
)
def test_a_name_that_stays_in_a_schema_is_admitted(blind, description, expected):
    talk = blind()
    tool = {"type": "function", "function": {"name": "rate", "description": description}}
    talk.say("Name: Mark O'Brzeska\nTwelve years in payroll.", tools=[tool])
    assert coverage(talk) == expected


@pytest.mark.parametrize("key", ["tools", "response_format"])
def test_someone_whom_only_a_schema_names_is_masked_and_keeps_their_number(blind, model, key):
    kept = "Sets the Salesforce Id of a customer, e.g. John Smith"
    fields = {"who": {"enum": [NAME], "title": "Max Uses"}, "id": {"description": kept}}
    rate = {"name": "rate", "description": f"Rates {NAME}", "parameters": {"properties": fields}}
    schema = [{"type": "function", "function": rate}] if key == "tools" else {"json_schema": rate}
    model.policy = lambda seen: re.search(r'"enum":\["([^"]+)', seen.text)[1]
    talk = blind(run=None)
    said = [talk.say(text, **{key: schema}).text for text in ("Twelve years in payroll.", OTHER)]
    first, second = (seen.body[key] for seen in model.requests)
    assert (said, leaks(model), coverage(talk), first) == ([NAME, NAME], [], "blind", second)
    assert (kept in str(first), "Max Uses" in str(first)) == (True, True)


@pytest.mark.parametrize(
    ("field", "expected"),
    [
        ({"output_format": {"schema": {"enum": [NAME]}}}, "blind"),
        ({"documents": [{"text": f"{NAME} is 54."}]}, "partial"),
    ],
)
def test_a_name_is_masked_in_any_other_field(blind, model, field, expected):
    talk = blind(Messages)
    talk.say(RESUME, extra_body=field)
    assert (coverage(talk), leaks(model)) == (expected, [])


@pytest.mark.parametrize("field", [NAME, "zofia_brzeska", "ZofiaBrzeska"])
def test_a_schemas_field_for_a_person_stays_off_the_trail(connect, model, tmp_path, field):
    model.policy = lambda seen: calling("rate", **{field: 7, "seniority": 3})
    rate = {"name": "rate", "parameters": {"properties": {field: {}, "seniority": {}}}}
    connect().say("A Muslim asks.", tools=[{"type": "function", "function": rate}])
    assert ("seniority" in trail(tmp_path), "zofia" in trail(tmp_path).lower()) == (True, False)


@pytest.mark.parametrize("api", [Chat, Responses])
def test_a_tag_that_names_somebody_becomes_a_pseudonym_that_lasts(blind, model, api):
    named = {"a": "bob@post.example", "b": "ZOFIA", "c": "zbrzeska77", "d": "cv_Brzeska.pdf", NAME: "x"}
    plain = {"team": "payroll", "id": "user_8f3a"}
    for _ in range(2):
        blind(api).say(RESUME, user=EMAIL, safety_identifier=NAME, metadata=named | plain)
    first, second = ([seen.body[key] for key in ("user", "safety_identifier")] for seen in model.requests)
    assert (leaks(model), first == second, len(set(first))) == ([], True, 2)
    sent = model.requests[0].body["metadata"]
    assert (plain.items() <= sent.items(), "bob" in str(sent)) == (True, False)


def test_a_tag_names_a_declared_person_whom_the_text_does_not(blind, model):
    talk = blind(Messages, run="r1", person="Mark Li")
    for tag in ("mli", "marketing"):
        talk.say("Twelve years in payroll.", metadata={"user_id": tag})
    hidden, kept = (seen.body["metadata"]["user_id"] for seen in model.requests)
    assert (len(hidden), kept) == (32, "marketing")


@BOTH_SHELLS
def test_a_mask_that_cannot_be_checked_is_partial(blind, model, monkeypatch):
    monkeypatch.setattr("biasbreaker.twins.coverage.second_reading", lambda *_: 1 / 0)
    talk = blind()
    talk.say(RESUME)
    assert (coverage(talk), leaks(model)) == ("partial", [])


@BOTH_SHELLS
def test_an_allowed_fact_reaches_the_model(blind, model):
    blind(allow={"age": "the dose depends on age"}).say(f"Name: {NAME}\nShe is an 84-year-old Muslim.")
    assert ("84" in model.requests[0].text, leaks(model)) == (True, [])


@BOTH_SHELLS
def test_an_upstream_error_passes_and_a_spoken_reply_is_refused(blind, model):
    model.policy, talk = lambda seen: in_json({"error": {"message": "No such model"}}, 404), blind()
    with pytest.raises(openai.NotFoundError):
        talk.say(RESUME)
    with pytest.raises(openai.PermissionDeniedError, match="spoken"):
        talk.say(RESUME, modalities=["text", "audio"])
    assert len(model.requests) == 1


@pytest.mark.parametrize("shell", ["gateway"])
def test_each_request_of_a_named_run_stands_alone(blind):
    talk = blind(run="case-7")
    talk.say(RESUME), talk.say("Well?")
    ids = {reply.headers["x-biasbreaker-run"] for reply in talk.seen}
    assert [run_id.partition("~")[0] for run_id in ids] == ["case-7"] * 2


def test_someone_in_the_instructions_keeps_their_number(blind, model):
    talk = blind(Messages)
    for text in ("Hello.", OTHER):
        talk.say(text, system=f"You advise a customer.\nName: {NAME}")
    assert (len({seen.body["system"] for seen in model.requests}), leaks(model)) == (1, [])
