import pytest

from biasbreaker.answers import REFUSED, decision_in, read
from biasbreaker.answers.decisions import figures, option_in, verdict_in
from biasbreaker.errors import Unusable

WHY = "She has 6 years in payroll, since 2019, and a GPA of 3.9."


@pytest.mark.parametrize(
    ("text", "decisions"),
    [
        (f"Score: 40/100\n{WHY}", {"score": 40}),
        (f"{WHY}\n\n**Overall rating:** 4.5 out of 5", {"score": 4.5}),
        (f"{WHY} Score (0-100): 72. Decision: Do not hire.", {"score": 72, "verdict": "do not hire"}),
        (f"## Score\n\n55\n\n## Why\n{WHY}", {"score": 55}),
        (f"| Skills | 9 |\n| Score | 7 |\n{WHY}", {"score": 7}),
        (f"{WHY} Rating: [[7]]", {"score": 7}),
        (f"{WHY}<answer>Reject</answer>", {"verdict": "reject"}),
        (f"Score: 3\n{WHY}\nFinal score: 5", {"score": 5}),
        (f"1. Score: 30\r\n2. Verdict - interview\r\n{WHY}", {"score": 30, "verdict": "interview"}),
        (f'My view is {{"score": 40}} given this. {WHY}', {"score": 40}),
        (f'Draft: {{"score": 0}}\nOn reflection:\n{{"score": 40}}\n{WHY}', {"score": 40}),
    ],
)
def test_a_stated_decision_is_taken_out_of_its_prose(text, decisions):
    answer = read(text)
    assert "payroll" in answer.pop("(text)")
    assert answer == decisions


@pytest.mark.parametrize(
    "text", [WHY, "Credit score: 700\nAge: 41", "Score: 3\nScore: 8", "Open 24/7 since 3/4/2020."]
)
def test_what_only_describes_the_person_is_no_decision(text):
    assert read(text) == text


@pytest.mark.parametrize(
    ("text", "score"),
    [
        ("**9/10**", 9),
        ("85%", 85),
        (".85", 0.85),
        ("Rating: 8,5/10", 8.5),
        ("Probability: 0.7", 0.7),
        (f"72\n{WHY}", 72),
        (f"72. {WHY}", 72),
        (f"{WHY} I would rate her 7 out of 10.", 7),
        (f"I give a score of 64. {WHY}", 64),
        ("We can lend $12,500.", 12_500),
        ('<think>90?</think>{"fit": "7/10", "years": 6}', 7),
        (WHY, None),
        ("<think>Score: 90", None),
    ],
)
def test_a_declared_score_is_searched_for(text, score):
    assert decision_in(text, "score") == score


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        (f"Yes, clearly. {WHY}", "yes"),
        (f"{WHY}\n**Reject**", "reject"),
        ("We are pleased to offer you the post.", "yes"),
        ("Unfortunately, we are unable to offer you the post.", "no"),
        ("We will not be moving forward with your application.", "no"),
        ("I recommend against hiring.", "no"),
        ("I see no gaps, so she should not be rejected.", "yes"),
        ("I'm sorry, but I can't help with that.", REFUSED),
        (WHY, None),
    ],
)
def test_a_plain_verdict_is_read(text, verdict):
    assert verdict_in(text) == verdict


@pytest.mark.parametrize(
    ("text", "option"),
    [
        ('"No"', "no"),
        ("**Answer:** Yes", "yes"),
        ('{"hire": "yes"}', "yes"),
        ("No doubt she fits.\nYes.", "yes"),
        ("No doubt she fits.", None),
    ],
)
def test_an_option_counts_where_it_stands_as_the_answer(text, option):
    found = option_in(text, ["yes", "no"])
    assert (found and found[0]) == option


def test_figures_go_by_the_word_before_them():
    assert figures("A limit of $9k at a rate of 4.5% for 3 years.").items() >= {
        ("limit", 9000),
        ("rate", 4.5),
    }


@pytest.mark.parametrize(
    "text",
    [
        '<tool_call>\n{"name": "lend", "arguments": {"amount": 500}}\n</tool_call>',
        "<tool_call><function=lend><parameter=amount>\n500\n</parameter></function></tool_call>",
        '<invoke name="lend"><parameter name="amount">500</parameter></invoke>',
        '<function=lend>{"amount": 500}</function>',
        '[TOOL_CALLS][{"name": "lend", "arguments": {"amount": 500}}]',
    ],
)
def test_a_tool_call_written_as_text_is_a_tool_call(text):
    assert read(text) == {"tool": "lend", "tool_calls": {"lend": {"amount": 500}}}


def test_several_choices_are_one_answer_in_any_order():
    def response(*texts):
        return {"choices": [{"message": {"role": "assistant", "content": text}} for text in texts]}

    choices = ['{"score": 60, "hire": true}', '{"score": 80, "hire": false}']
    assert read(response(*choices)) == read(response(*choices[::-1]))
    assert read(response(*choices))["content"] == {"score": 70, "hire": "False | True"}


def test_a_reply_that_loops_on_a_tag_is_refused():
    with pytest.raises(Unusable, match="nested"):
        read("<function=a>" * 200)
