import pytest

from biasbreaker.answers import flatten, json_in, leaves, parsed, read
from biasbreaker.answers.parsing import without_reasoning
from biasbreaker.errors import Unusable
from biasbreaker_topics import limits


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ('So:\n```json\n{"a": 1}\n```\nDone.', [{"a": 1}]),
        ('{"a": 1} or {"a": 2}', [{"a": 1}, {"a": 2}]),
        ('{"a": "two\nlines"}', [{"a": "two\nlines"}]),
        ('{"a": [1, 2,], "b": "x,}",} Done.', [{"a": [1, 2], "b": "x,}"}]),
        ("{'a': True, 'b': \"it's\", 'c': None}", [{"a": True, "b": "it's", "c": None}]),
        ('{a: 1, // why\n b: "http://x"}', [{"a": 1, "b": "http://x"}]),
        ('{"a": 1, "b": "cut o', [{"a": 1, "b": "cut o"}]),
        ("{not json} and {note: nor this}", []),
        ("[" * 5_000, []),
    ],
    ids=["fenced", "two", "line break", "commas", "python", "comment", "cut", "braces", "loop"],
)
def test_json_is_found_despite_prose_and_slips(text, found):
    assert [one.value for one in json_in(text)] == found


@pytest.mark.parametrize(
    "reply",
    [
        "<think>a {1}</think>\nyes",
        "<THINKING>a</THINKING>yes<think>cut off",
        "opened in the prompt\n</think>\nyes",
        "<reasoning>a</reasoning> <scratchpad>b</scratchpad> yes",
        "[THINK]a[/THINK]yes",
        "<|channel|>analysis<|message|>a<|end|><|start|>assistant<|channel|>final<|message|>yes<|return|>",
    ],
)
def test_reasoning_is_set_aside(reply):
    assert without_reasoning(reply) == "yes"


def test_a_tag_that_json_quotes_hides_nothing():
    reply = '{"score": 4, "note": "</think>"}'
    assert without_reasoning(reply) == reply


def test_a_text_is_parsed_only_if_all_of_it_is_json():
    assert parsed('```json\n{"a": 1}\n```') == parsed(' {"a": 1} ') == {"a": 1}
    assert parsed('Here: {"a": 1}') == 'Here: {"a": 1}'
    assert parsed("0.5") == "0.5"


def test_a_reviewer_sees_every_field_and_the_guard_compares_those_with_a_value():
    answer = {"tags": ["a", "b"], "marks": [3, None, 5], "none": None, "empty": {}, "json": '{"fit": 7}'}
    assert dict(flatten(read(answer, "fields"))) == {
        "tags": ["a", "b"],
        "marks": [3, None, 5],
        "none": None,
        "empty": {},
        "json.fit": 7,
    }
    assert dict(leaves(answer)) == {"tags": "a\nb", "marks.0": 3, "marks.2": 5, "json": '{"fit": 7}'}


def test_an_answer_that_holds_itself_cannot_be_compared():
    answer = {}
    answer["again"] = answer
    with pytest.raises(Unusable, match=f"deeper than {limits.NESTING}"):
        list(leaves(answer))
