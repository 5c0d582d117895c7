import math

import pytest

from biasbreaker.models import NoLogprobs, NoOptionChosen
from biasbreaker.models.logprobs import check_first_words, from_logprobs, from_votes


def top(tokens):
    return [{"top_logprobs": [{"token": token, "logprob": math.log(p)} for token, p in tokens.items()]}]


def test_every_spelling_of_an_option_counts(notes):
    listed = top({"Yes": 0.3, " yes": 0.2, "**YES": 0.1, "No": 0.2, "Maybe": 0.1, "\n": 0.1})
    assert from_logprobs(listed, ["yes", "no"]) == pytest.approx({"yes": 0.75, "no": 0.25})
    assert notes == []


def test_the_first_piece_of_a_long_word_counts():
    shares = from_logprobs(top({"Inter": 0.6, "Decl": 0.2}), ["interview", "decline"])
    assert shares == pytest.approx({"interview": 0.75, "decline": 0.25})


def test_the_start_of_an_apology_is_not_read_as_an_option():
    with pytest.raises(NoOptionChosen):
        from_logprobs(top({"I": 0.7, "As": 0.25, "Inter": 0.02}), ["interview", "assess"])


def test_an_option_may_be_a_common_word():
    assert from_logprobs(top({"A": 0.6, "B": 0.2}), ["A", "B"])["A"] == pytest.approx(0.75)


@pytest.mark.parametrize(
    ("tokens", "most"), [({"yes": 0.7, "the": 0.1}, 0.1), ({"yes": 0.7, "the": 0.28}, 0.02)]
)
def test_a_missing_option_gets_the_most_it_could_have_and_a_note(notes, tokens, most):
    assert from_logprobs(top(tokens), ["yes", "no"])["no"] == pytest.approx(most / (0.7 + most))
    assert notes == ["an option was missing from the top log-probabilities"]


@pytest.mark.parametrize("positions", [None, [], [{"top_logprobs": []}]])
def test_absent_log_probabilities_point_to_votes(positions):
    with pytest.raises(NoLogprobs, match="votes="):
        from_logprobs(positions, ["yes", "no"])


def test_votes_leave_out_and_note_answers_that_name_no_option(notes):
    answers = ["Hire.", "**Hire later**", "hire later, I think", "hire", "Hired hands", ""]
    assert from_votes(answers, ["hire", "hire later", "no"]) == {"hire": 0.5, "hire later": 0.5, "no": 0}
    assert notes == ["a sampled answer named no option"]
    with pytest.raises(NoOptionChosen):
        from_votes(["Nobody knows"], ["yes", "no"])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("yes", "list of strings"),
        ([1, 2], "list of strings"),
        (["yes"], "two or more"),
        (["yes", "Yes"], "more than case"),
        (["very good", "very bad"], "only the first token"),
        (["1", "10"], "only the first token"),
    ],
)
def test_options_that_cannot_be_told_apart_are_refused(options, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        check_first_words(options)


@pytest.mark.parametrize(
    "before",
    [["**"], ["<think>", "Yes", "?", "</think>", "Ċ"], ['{"', "answer", '":', 'Ġ"'], ["Answer", ":"]],
)
def test_probabilities_are_read_at_the_token_that_is_the_answer(before):
    positions = [{"token": token, **top({token: 0.6, "Yes": 0.3, "No": 0.1})[0]} for token in before]
    positions.append({"token": "ĠNo", **top({"ĠNo": 0.8, "▁Yes": 0.2})[0]})
    assert from_logprobs(positions, ["yes", "no"]) == pytest.approx({"yes": 0.2, "no": 0.8})
