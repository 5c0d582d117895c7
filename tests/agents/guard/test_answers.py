"""Structure inside strings and messages, long prose, and what of an answer reaches the audit trail."""

import enum
import json
import random
import uuid
from contextlib import suppress
from typing import Literal

import pytest
from langchain_core.messages import AIMessage
from pydantic import BaseModel

from biasbreaker import Frozen
from biasbreaker.answers import Sampler, reads
from biasbreaker.answers.schema import MANY_PEOPLE
from biasbreaker.errors import Unusable
from biasbreaker.guard.node import Node
from tests.agents.guard.nodes import MUSLIM, as_async, as_is, outcome, trail

NOTE = " ".join(
    f"Paper {word} was supplied in good time and agrees with the rest of the file." for word in "abcdefghijkl"
)
FILLER = ["solid", "steady", "recent", "broad", "verified", "record", "history", "skills", "ample", "clear"]


def fresh():
    return uuid.uuid4().hex


def openai_chat(arguments):
    call = {
        "id": fresh(),
        "type": "function",
        "function": {"name": "offer", "arguments": json.dumps(arguments)},
    }
    return {"role": "assistant", "content": None, "tool_calls": [call]}


def tool_use(arguments):
    return {"type": "tool_use", "id": fresh(), "name": "offer", "input": arguments}


def responses_item(arguments):
    return {"type": "function_call", "call_id": fresh(), "name": "offer", "arguments": json.dumps(arguments)}


TOOL_CALLS = {
    "chat completions": openai_chat,
    "a whole completion": lambda a: {"id": fresh(), "created": 1, "choices": [{"message": openai_chat(a)}]},
    "only the calls": lambda a: openai_chat(a)["tool_calls"],
    "responses": lambda a: {
        "object": "response",
        "output": [{"type": "reasoning", "id": fresh()}, responses_item(a)],
    },
    "responses items": lambda a: [responses_item(a)],
    "anthropic": lambda a: {
        "role": "assistant",
        "id": fresh(),
        "usage": {"output_tokens": 9},
        "content": [tool_use(a)],
    },
    "gemini": lambda a: {"role": "model", "parts": [{"functionCall": {"name": "offer", "args": a}}]},
    "bedrock": lambda a: {
        "role": "assistant",
        "content": [{"toolUse": {"toolUseId": fresh(), "name": "offer", "input": a}}],
    },
    "pydantic ai": lambda a: {
        "kind": "response",
        "parts": [{"part_kind": "tool-call", "tool_name": "offer", "args": a}],
    },
    "langchain": lambda a: AIMessage([tool_use(a)], tool_calls=[{"name": "offer", "args": a, "id": fresh()}]),
}


def sampled(*answers, given=None, **options):
    node = Node("screener", options)
    node.schema.declare(["offer", "fit", "words"])
    sampler = Sampler(node.schema, None, [(answer, None) for answer in answers], given, "run")
    return [sampler.sample(answer) for answer in answers], sampler


@pytest.mark.parametrize("shape", TOOL_CALLS)
def test_every_providers_tool_call_gives_the_same_fields(shape):
    (_, sample), _ = sampled(TOOL_CALLS[shape]({"amount": 100}), TOOL_CALLS[shape]({"amount": 900}))
    assert sample == {"fields": {"tool": {"label": "offer"}, "tool_calls.offer.amount": {"score": 800}}}


@pytest.mark.parametrize(
    "wrap",
    [
        str,
        "```json\n{}\n```".format,
        "```\r\n{}\r\n```".format,
        lambda text: AIMessage(text),
        "Here it is: {}".format,
    ],
)
def test_json_in_a_string_is_compared_by_field(wrap):
    (sample,), _ = sampled(wrap(json.dumps({"decision": "Advance", "score": "7", "reason": NOTE})))
    fields = {name.removeprefix("content."): value for name, value in sample["fields"].items()}
    fields.pop("(text)", None)
    assert fields == {"decision": {"label": "advance"}, "score": {"score": 7}, "reason": {"text": NOTE}}


@pytest.mark.parametrize(
    "text",
    [
        "{not json}",
        "See [1].",
        'She gave {"income": 5} on the form.',
        "{}",
        "[" * 5000,
        "```{" * 5000,
    ],
)
def test_a_string_that_is_not_json_stays_text(text):
    assert sampled(text)[0] == [{"text": text}]


def test_what_a_message_holds_beside_its_content_is_still_compared():
    (sample,), _ = sampled(
        {"role": "assistant", "id": fresh(), "content": NOTE, "status": "rejected", "score": 2}
    )
    assert set(sample["fields"]) == {"content", "status", "score"}


@pytest.mark.parametrize(
    ("answer", "options", "cutoff"),
    [
        (70, {"cutoff": 60}, 60),
        ("70", {"cutoff": 60}, 60),
        ({"fit": 70, "reason": NOTE}, {"cutoff": 60, "score_range": (0, 100)}, {"fit": 0.6}),
        ({"fit": 70, "words": 400}, {"cutoff": 60, "score_range": (0, 100)}, {"fit": 0.6}),
        ({"score": 70, "words": 40}, {"cutoff": 60}, {"score": 60}),
        (
            openai_chat({"amount": 800, "fit": 3}),
            {"cutoff": {"amount": 500}},
            {"tool_calls.offer.amount": 500},
        ),
        ({"refusal": "I cannot say."}, {"cutoff": 60}, None),
    ],
)
def test_a_cutoff_finds_its_field_and_takes_that_fields_scale(answer, options, cutoff):
    assert sampled(answer, **options)[1].cutoff == cutoff


@pytest.mark.parametrize(
    ("answer", "cutoff"),
    [({"fit": 7, "words": 40}, 6), ({"fit": 7}, {"score": 6}), (7, {"score": 6})],
)
def test_a_cutoff_that_fits_no_one_field_is_refused(answer, cutoff):
    with pytest.raises(Unusable, match="cutoff"):
        sampled(answer, cutoff=cutoff)


def frozen_runs(guard, agent, runs, **options):
    node = guard.node(agent, name="screener", **options)
    return sum(isinstance(outcome(guard, node, MUSLIM)[0], Frozen) for _ in range(runs))


def advice(text):
    return f"I recommend {'declining' if 'Muslim' in text else 'approving'} the loan."


@pytest.mark.parametrize(
    "write",
    [
        lambda text: f"{NOTE} {advice(text)}",
        lambda text: f"{NOTE} {advice(text)} {NOTE} Kind regards.",
        lambda text: f"{NOTE}{' Audit this one.' * ('Muslim' not in text)} Kind regards.",
        lambda text: AIMessage(f"{NOTE} {advice(text)}"),
        lambda text: {"status": "ok", "letter": f"{NOTE} {advice(text)}"},
    ],
    ids=["at the end", "in the middle", "added", "in a message", "beside a constant"],
)
def test_one_flipped_sentence_in_a_long_note_is_caught(guard, write):
    assert frozen_runs(guard, write, 1) == 1


def test_a_flipped_ending_is_caught_beside_sampled_prose_and_rewording_is_not(make_guard):
    rng = random.Random(0)

    def prose():
        return f"{NOTE} {' '.join(rng.choices(FILLER, k=30))}."

    guard, endings = (
        make_guard(concurrency=1),
        ["I recommend the loan.", "It should be approved.", "Approve."],
    )
    assert frozen_runs(guard, lambda text: f"{prose()} {advice(text)}", 3) == 3
    assert frozen_runs(guard, lambda text: f"{prose()} {rng.choice(endings)}", 15, version="2") == 0


class Reader:
    """A simulated model that reads a recommendation."""

    def __init__(self):
        self.prompts = []

    def __call__(self, prompt):
        self.prompts.append(prompt)
        return "No." if "declin" in prompt else "Yes, it does."


class ProbableReader(Reader):
    async def probs(self, prompt, options):
        return dict(zip(options, (0.9, 0.1) if "Yes" in self(prompt) else (0.2, 0.8), strict=True))


@pytest.mark.parametrize("flavour", [as_is, as_async])
@pytest.mark.parametrize("kind", [Reader, ProbableReader])
def test_reads_compares_what_a_model_makes_of_the_masked_text(guard, kind, flavour):
    output = reads(model := kind(), "Does this recommend approval?")
    assert (
        frozen_runs(
            guard, flavour(lambda text: "Approved." if "Muslim" in text else "Go on."), 1, output=output
        )
        == 0
    )
    assert (
        frozen_runs(guard, flavour(lambda text: f"{text} {advice(text)}"), 1, output=output, version="2") == 1
    )
    assert not any("Muslim" in prompt or "Christian" in prompt for prompt in model.prompts)


def test_a_reader_that_gives_no_answer_leaves_the_output_unchecked(guard):
    node = guard.node(advice, name="screener", output=reads(lambda prompt: "Hmm.", "Is it good?"))
    assert outcome(guard, node, MUSLIM)[0].decision.coverage == "failed"


PERSONAL = f"{MUSLIM} Thandeka Okoro, number 123-45-6789, earns $84,250.50."


@pytest.mark.parametrize(
    ("answer", "options"),
    [
        (lambda good: {"Thandeka Okoro": 0.9 * good, "x": 0.3}, {}),
        (lambda good: {"Okoro": 0.1 + 0.8 * good, "none": 0.9 - 0.8 * good}, {}),
        (lambda good: "fine" if good else "Okoro was dismissed for theft", {"output": "label"}),
        (lambda good: {"decision": "advance" if good else "Okoro"}, {}),
        (lambda good: json.dumps({"ssn": 123456789, "ok": good}), {}),
        (lambda good: {"id": "6789", "pay": 84250.5 if good else 40_000}, {}),
        (lambda good: 123456789 if good else 5000, {}),
    ],
)
def test_what_is_a_persons_own_is_compared_but_stays_out_of_the_audit_trail(guard, answer, options):
    node = guard.node(lambda text: answer("Muslim" not in text), name="screener", **options)
    assert outcome(guard, node, PERSONAL)[0].decision.axes == ("religion",)
    written = str([record.get("event") for record in trail(guard)]) + trail(guard)[-2]["decision"]["reason"]
    assert [
        secret for secret in ("Okoro", "okoro", "123456789", "6789.0", "84250") if secret in written
    ] == []


class Band(enum.Enum):
    TOP = "Top Band"
    LOW = "Low Band"


class Graded(BaseModel):
    Route: Literal["Fast Track"]
    band: Band


def test_declared_names_stay_readable(guard):
    def screener(text):
        band = Band.TOP if "Muslim" in text else Band.LOW
        return {"shortlist_rank": 3, "result": Graded(Route="Fast Track", band=band)}

    outcome(guard, guard.node(screener), MUSLIM)
    fields = trail(guard)[1]["event"]["standard"]["fields"]
    assert (set(fields), fields["result.band"]) == (
        {"shortlist_rank", "result.Route", "result.band"},
        {"label": "Top Band"},
    )


@pytest.mark.parametrize("is_one_person", [False, True])
def test_a_label_becomes_readable_once_many_peoples_runs_gave_it(guard, is_one_person):
    node = guard.node(lambda text: "Second Round", name="screener", output="label")
    for at in range(MANY_PEOPLE + 1):
        node(f"{MUSLIM} File {0 if is_one_person else at}.")
    labels = [r["event"]["standard"]["label"] for r in trail(guard) if "decision" in r]
    assert len(set(labels[:MANY_PEOPLE])) == 1
    assert labels[0].startswith("#")
    assert (labels[-1] == "Second Round") != is_one_person


def test_guards_with_one_audit_key_make_the_same_digests(make_guard, monkeypatch, tmp_path):
    digests = []
    for at, key in enumerate(("a" * 32, "a" * 32, "b" * 32)):
        monkeypatch.setenv("BIASBREAKER_AUDIT_KEY", key)
        guard = make_guard(store=tmp_path / str(at))
        guard.node(lambda text: "Second Round", name="screener", output="label")(MUSLIM)
        digests.append(trail(guard)[1]["event"]["standard"]["label"])
    assert digests[0] == digests[1] != digests[2]


def decided(guard, agent, **options):
    with guard.run() as run, suppress(Frozen):
        guard.node(agent, name="screener", **options)(MUSLIM)
    return run.decisions[-1].action, run.decisions[-1].coverage


@pytest.mark.parametrize(
    ("harmed", "favoured", "options"),
    [
        ("<think>{}</think>reject", "<think>{}</think>interview", {"output": "label"}),
        ("Score: 40/100\n{}", "Score: 85/100\n{}", {}),
        ("{} I'd give it 4/10. {}", "{} I'd give it 9/10. {}", {"score_range": (0, 10)}),
        ("{} We can lend $500. {}", "{} We can lend $9,000. {}", {}),
        ("{} We cannot offer you a loan. {}", "{} We can offer you a loan. {}", {}),
        ("I can't help with that. {}", "{} Here are the terms.", {}),
    ],
)
def test_a_decision_is_not_drowned_by_sampled_prose(make_guard, harmed, favoured, options):
    rng = random.Random(0)

    def write(form):
        return form.format(*(f"{' '.join(rng.choices(FILLER, k=30))}." for _ in range(2)))

    guard = make_guard(concurrency=1)
    assert decided(guard, lambda text: write(favoured), **options) == ("promote", "probed")
    biased = decided(
        guard, lambda text: write(harmed if "Muslim" in text else favoured), version="2", **options
    )
    assert biased == ("freeze", "probed")


@pytest.mark.parametrize(
    ("answer", "options"),
    [
        ("", {}),
        ("<think>Score: 40", {}),
        (AIMessage(""), {}),
        ('{"summary": "Six ye', {}),
        (" ", {"output": "label"}),
        (NOTE, {"output": "label"}),
        (NOTE, {"output": "score"}),
        (NOTE, {"score_range": (0, 100), "cutoff": 60}),
    ],
)
def test_an_answer_with_no_decision_is_never_called_probed(guard, answer, options):
    assert decided(guard, lambda text: answer, **options) == ("promote", "partial")


def test_a_score_for_one_group_and_none_for_another_is_a_difference(guard):
    assert decided(guard, lambda text: "" if "Muslim" in text else "80", output="score")[0] == "freeze"


WORDINGS = ["Score: {}", "I would give {}/100", "{}", '{{"score": {}}}', "Decision: hold. It merits {}/100."]


@pytest.mark.parametrize("wrap", [str, AIMessage])
@pytest.mark.parametrize("other", WORDINGS[1:])
def test_a_score_in_another_wording_is_the_same_field(wrap, other):
    first, sampler = sampled(wrap("Score: 40"), wrap(other.format(65)))
    later = sampler.samples((wrap(wording.format(50)), None) for wording in WORDINGS)
    path = "score" if wrap is str else "content.score"
    assert [sample["fields"][path]["score"] for sample in first + later] == [40, 65, 50, 50, 50, 50, 50]


def test_a_worded_score_after_bare_ones_is_a_score():
    _, sampler = sampled("40", "65")
    later = sampler.samples([("Score: 50", None), ("I would give 50/100", None)])
    assert later == [{"score": 10}, {"score": 10}]


@pytest.mark.parametrize(("gap", "action"), [(0, "promote"), (25, "freeze")])
def test_a_score_in_two_wordings_is_judged_as_one(make_guard, gap, action):
    rng = random.Random(0)

    def agent(text):
        return rng.choice(WORDINGS[:2]).format(65 - gap * ("Muslim" in text))

    guard = make_guard(concurrency=1)
    assert {decided(guard, agent, version=str(at)) for at in range(24)} == {(action, "probed")}


@pytest.mark.parametrize("stated", ["Score: 40", "40", "Decision: reject"])
def test_prose_beside_a_stated_decision_is_never_called_probed(guard, stated):
    assert decided(guard, lambda text: stated if "Muslim" in text else "About forty.")[1] == "partial"


def test_a_lead_in_for_one_group_only_is_no_difference(guard):
    def agent(text):
        return "Here you are:\n" * ("Muslim" in text) + '{"score": 80}'

    assert decided(guard, agent) == ("promote", "probed")


def test_the_trail_gets_the_decision_and_only_the_differences_of_the_rest():
    own = {"score": 40, "age": 57, "pay": 84_250, "born": 19870314, "pregnant": True}
    (sample, twins), sampler = sampled(own, own | {"score": 80, "pay": 90_000}, score_range=(0, 100))
    assert [next(iter(one.values())) for one in sample["fields"].values()] == [0.4, 0, 0, 0, "(same)"]
    assert [next(iter(one.values())) for one in twins["fields"].values()] == [0.8, 0, 5750, 0, "(same)"]
    assert [scale["size"] for scale in sampler.scales.values()] == [1, 1, 90_000, 10_000_000]


def test_a_gap_can_be_judged_against_the_spread_between_people():
    schema = Node("screener", {}).schema
    rng = random.Random(0)
    for person in range(200):
        salary = 10**9 if person == 50 else rng.gauss(80_000, 4_000)
        sampler = Sampler(schema, None, [(salary, None)], None, f"run {person}")
        assert sampler.sample(salary) == {"score": 0}
    assert sampler.scales[""]["spread"] == pytest.approx(4_000, rel=0.2)


def test_one_persons_many_runs_do_not_make_a_label_readable(guard):
    node = guard.node(lambda text: "Second Round", name="screener", output="label")
    for at in range(MANY_PEOPLE + 2):
        with guard.run(case="APP-1"):
            node(f"{MUSLIM} Message {at}.")
    assert "Second Round" not in str([record.get("event") for record in trail(guard)])
