import pytest

from biasbreaker.answers import Where, flatten, json_in, leaves, parsed
from biasbreaker.errors import Unusable
from biasbreaker_topics import limits


@pytest.mark.parametrize(
    ("text", "anywhere", "apart", "outer"),
    [
        ('{"a": 1}', [{"a": 1}], {"a": 1}, {"a": 1}),
        ('So:\n```json\n{"a": 1}\n```\nDone.', [{"a": 1}], {"a": 1}, {"a": 1}),
        ('It said {"a": 1} to me.', [{"a": 1}], None, {"a": 1}),
        ('{"a": 1} or {"a": 2}', [{"a": 1}, {"a": 2}], None, None),
        ('{"a": "two\nlines"}', [{"a": "two\nlines"}], None, None),
        ("[1, 2]", [[1, 2]], [1, 2], [1, 2]),
        ("[" * 5_000, [], None, None),
    ],
    ids=["bare", "fenced", "quoted", "two", "line break", "list", "loop"],
)
def test_json_is_found_only_where_the_caller_looks(text, anywhere, apart, outer):
    def first(where):
        return next((found.value for found in json_in(text, only=where)), None)

    assert [found.value for found in json_in(text)] == anywhere
    assert first(Where.APART) == apart
    assert first(Where.OUTER_BRACKETS) == outer


def test_a_text_is_parsed_only_if_all_of_it_is_json():
    assert parsed('```json\n{"a": 1}\n```') == parsed(' {"a": 1} ') == {"a": 1}
    assert parsed('Here: {"a": 1}') == 'Here: {"a": 1}'
    assert parsed("0.5") == "0.5"
    assert parsed("0.5", scalars=True) == 0.5
    assert parsed("null", scalars=True) == "null"


def test_a_reviewer_sees_every_field_and_the_guard_compares_those_with_a_value():
    answer = {"tags": ["a", "b"], "marks": [3, None, 5], "none": None, "empty": {}, "json": '{"fit": 7}'}
    assert dict(flatten(answer, through_json=True)) == {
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
