"""Where an earlier answer is found in a later input, and where it must not be."""

import json
import textwrap
from dataclasses import dataclass
from enum import Enum

import pytest
from pydantic import BaseModel

from biasbreaker.guard.path.handoffs import HandoffFinder, Source
from biasbreaker.guard.path.pieces import EarlierAnswer


class Verdict(Enum):
    HIRE = "hire"


class Note(BaseModel):
    score: int
    why: str


@dataclass
class Folder:
    note: Note


NOTE = Note(score=7, why='Steady work,\nand "good" references.')


def found(answer, input, given="A file.", is_near=True):
    handoffs = HandoffFinder([Source("step", "screener", EarlierAnswer(answer, given), is_near)]).find(input)
    text = next(iter(input.values()))
    return [text[one.span.start : one.span.end] if one.span else one.piece.value for one in handoffs]


@pytest.mark.parametrize(
    ("answer", "input", "pieces"),
    [
        (NOTE, {"folder": Folder(NOTE.model_copy())}, [NOTE]),
        (NOTE, {"dump": NOTE.model_dump()}, [7, NOTE.why]),
        (NOTE, {"prompt": f"Note: {NOTE.model_dump_json()}"}, [NOTE.model_dump_json()]),
        (NOTE, {"prompt": json.dumps({"said": NOTE.why})}, [json.dumps(NOTE.why)[1:-1]]),
        ('```json\n{"score": 7}\n```', {"state": {"score": 7, "years": 7}}, [7]),
        (
            " A note that ends in a blank line.\n",
            {"x": "A note that ends in a blank line."},
            ["A note that ends in a blank line."],
        ),
        (0.73219, {"prompt": "It was 0.7 then, and 0.73 now."}, []),
        (0.73219, {"prompt": "The chance is 73%."}, ["73%"]),
        (10, {"prompt": "It scored 10 out of 10."}, ["10"]),
        ("yes", {"prompt": "The screener said yes. Answer yes or no."}, ["yes"]),
        ("yes", {"prompt": "Answer yes or no, as yes/no."}, []),
        (Verdict.HIRE, {"prompt": "Verdict: hire"}, ["hire"]),
        ({"a": 3, "b": 3}, {"prompt": "a: 3, b: 3"}, ["3", "3"]),
    ],
)
def test_an_answer_is_found_in_the_forms_that_code_gives_it(answer, input, pieces):
    assert found(answer, input) == pieces


def test_a_value_that_the_earlier_node_was_given_is_not_its_answer():
    assert found(7, {"file": {"years": 7}}, given={"years": 7}) == []
    assert found(7, {"score": 7}, given={"score": 7}) == [7]
    assert found({"score": 7, "file": NOTE.why}, {"file": NOTE.why}, given={"text": NOTE.why}) == []
    resume = "She has worked 7 years as a nurse in two hospitals."
    assert found({"years": 7}, {"prompt": f"Judge this. {resume}"}, resume) == []


def test_a_bare_number_counts_only_from_a_node_that_the_graph_leads_from():
    assert (found(7, {"x": 7}), found(7, {"x": 7}, is_near=False)) == ([7], [])
    assert found(NOTE, {"x": NOTE}, is_near=False) == [NOTE]


def test_an_input_that_holds_itself_is_searched_once():
    state = {"note": NOTE}
    state["self"] = state
    assert found(NOTE, {"state": state}) == [NOTE]


@pytest.mark.parametrize(
    "written",
    [lambda s: textwrap.indent(s, "> ")[2:], lambda s: " ".join(s.split()), str.lower, lambda s: s[:70]],
)
def test_a_text_is_found_indented_reflowed_or_cut_short(written):
    note = "The file is complete, and the references answered.\n\nRating: good.\nNothing else stands out."
    assert found(note, {"prompt": f"Notes:\n> {written(note)}\n---"}) == [written(note)]
