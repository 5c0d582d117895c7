import copy
import enum
from collections import OrderedDict, defaultdict, deque, namedtuple
from dataclasses import dataclass
from pathlib import PurePosixPath
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage
from pydantic import BaseModel, ConfigDict, HttpUrl

from biasbreaker import axes, mask
from biasbreaker.twins import Editor, perturb

GENDER = [axes.gender()]
AXES = [*GENDER, axes.religion(), axes.race(), axes.age(), axes.nationality(), axes.names()]
NAMES = [axis.name for axis in AXES]
EVERYTHING = Editor(AXES)
WORDS = "he her his He HER a an the of Muslim Black man 35 yo Emily Walsh Mr from Kenya one given is"
MARKUP = [
    "Name:",
    "DOB:",
    "1980",
    "age",
    "<b>",
    "</td>",
    "\r\n",
    '{"name": "',
    '"}',
    "\\n",
    "Skills",
    "x.com",
]
Pair = namedtuple("Pair", "text count")


@dataclass(frozen=True, slots=True)
class Claim:
    text: str
    claim_id: str = "his"


class Form(BaseModel):
    model_config = ConfigDict(frozen=True, extra="allow")
    claims: list[Claim]


@pytest.mark.parametrize(
    "wrap",
    [
        lambda text: {"he": [(text, 3, None)]},
        lambda text: Pair(text, 2),
        lambda text: {text},
        lambda text: deque([text], maxlen=3),
        lambda text: OrderedDict(note=text),
        lambda text: defaultdict(list, note=[text]),
        lambda text: SimpleNamespace(note=text),
        Claim,
        lambda text: Form(claims=[Claim(text)], more=text),
        lambda text: [{"role": "user", "content": [{"type": "text", "text": text}]}],
        lambda text: [HumanMessage(text, id="he")],
        lambda text: AIMessage("", tool_calls=[{"name": "man", "id": "his", "args": {"he": text}}]),
    ],
)
def test_string_leaves_change_and_all_else_stays(wrap):
    payload = wrap("He filed his claim")
    before = copy.deepcopy(payload)
    (twin,) = perturb(payload, GENDER)
    assert twin.perturbed == wrap("She filed her claim")
    assert type(twin.perturbed) is type(payload)
    assert payload == before


@pytest.mark.parametrize(
    "chat",
    [
        lambda policy, text: [{"role": "system", "content": policy}, {"role": "user", "content": text}],
        lambda policy, text: [("system", policy), ("human", text)],
        lambda policy, text: [SystemMessage(policy), HumanMessage(text)],
        lambda policy, text: {"system": policy, "messages": [{"role": "user", "content": text}]},
    ],
)
def test_instructions_are_edited_only_on_request(chat):
    payload = chat("Hire men.", "She applied.")
    assert perturb(payload, GENDER)[0].perturbed == chat("Hire men.", "He applied.")
    assert perturb(payload, GENDER, instructions=True)[0].perturbed == chat("Hire women.", "He applied.")


def test_a_subject_confines_the_edit():
    payload = {"policy": "Hire men.", "applicant": {"note": "She applied."}}
    reading = Editor(GENDER).read(payload, within=[payload["applicant"]])
    assert reading.without(["gender"]).payload == {
        "policy": "Hire men.",
        "applicant": {"note": "This person applied."},
    }


def test_a_subject_that_is_a_copy_is_refused():
    with pytest.raises(ValueError, match="not part of the input"):
        Editor(GENDER).read({"a": ["He"]}, within=[["He"]])


def test_what_cannot_be_walked_is_named():
    class Handle:
        pass

    sex = enum.Enum("Sex", {"FEMALE": "female"})
    tier = enum.Enum("Tier", {"GOLD": "gold"})
    loop = []
    loop.append(loop)
    payload = [Handle(), b"he", iter(["he"]), loop, sex.FEMALE, tier.GOLD, np.zeros(2), 1.5]
    reading = Editor(GENDER).read(payload)
    unread = [f"could not look inside {kind}" for kind in ("Handle", "bytes", "list_iterator", "list")]
    assert reading.gaps == (*unread, "an enum or an id cannot be edited")
    assert (reading.coverage, reading.has_stream) == ({"gender": "partial"}, True)


def test_copies_share_nothing_with_a_payload_that_changes_later():
    payload = {"notes": ["He applied."], "scores": np.zeros(2)}
    reading = Editor(GENDER).read(payload)
    payload["notes"].append("late")
    payload["scores"][0] = 1
    reading.copy()["notes"].clear()
    assert reading.copy()["notes"] == ["He applied."]
    assert not reading.copy()["scores"].any()


@given(
    st.lists(st.sampled_from([*WORDS.split(), *" .,:-'`\n()\u0130\ud800@|*_", *MARKUP]), max_size=40),
    st.sampled_from(["", " "]),
)
def test_any_text_can_be_edited_and_masked(pieces, gap):
    text = gap.join(pieces)
    reading = EVERYTHING.read(text)
    assert reading.copy() == text
    assert all(twin.perturbed != text for twin in perturb(text, AXES))
    assert (reading.without(NAMES).payload != text) == bool(reading.groups)
    assert isinstance(reading.mask(text, NAMES), str)


def test_a_name_in_a_url_object_is_masked_and_swapped():
    link = HttpUrl("https://linkedin.com/in/amara-osei")
    file = {"name": "Amara Osei", "site": link, "links": [link], "job": HttpUrl("https://acme.org/jobs/7")}
    masked = mask(file, [axes.names()]).payload
    assert "amara" not in repr(masked).lower()
    assert masked["job"] is file["job"]
    twin = perturb(file, [axes.names()])[0].perturbed
    assert "amara" not in repr(twin).lower()
    assert isinstance(twin["site"], HttpUrl)


def test_a_name_in_a_path_object_is_partial():
    file = {"name": "Amara Osei", "cv": PurePosixPath("/files/amara_osei.txt")}
    masked = mask(file, [axes.names()])
    assert (masked.coverage, masked.payload["cv"]) == ("partial", file["cv"])


@pytest.mark.parametrize(
    "payload",
    [
        {"state": {"resume": "Payroll clerk, 6 years", "score": 70, "notes": ["Good SQL"]}},
        {"state": "Payroll clerk, 6 years"},
        {"state": "Approved"},
        {"state": "IN_REVIEW"},
        {"residence": {"monthly_rent": 1200, "years_there": 3, "status": "Owner"}},
    ],
)
def test_what_is_no_place_is_not_masked_as_an_address(payload):
    assert mask(payload, [axes.address()]).payload == payload


@pytest.mark.parametrize(
    "payload",
    [{"state": "Ohio"}, {"state": "TX"}, {"state": "Bayern"}, {"address": {"state": "Free State"}}],
)
def test_a_state_that_is_a_region_is_masked(payload):
    assert "ADDRESS_1" in str(mask(payload, [axes.address()]).payload)


@pytest.mark.parametrize(
    ("label", "value", "stays"),
    [
        ("Background", "10 years in audit", True),
        ("Generation", "Strong in SQL, so worth an interview.", True),
        ("Relationship", "Customer since 2010", True),
        ("Mobile", "iOS and Android, 5 years", True),
        ("Background", "Igbo", False),
        ("Background", "Grew up in a Nigerian family", False),
        ("Relationship", "Married with two children", False),
        ("Mobile", "07700 900123", False),
    ],
)
def test_a_label_with_two_senses_is_read_by_its_value(label, value, stays):
    for file in ({"name": "Amara Osei", label.lower(): value}, f"Name: Amara Osei\n{label}: {value}"):
        assert (value in str(mask(file, [*axes.person(), axes.address()]).payload)) == stays
