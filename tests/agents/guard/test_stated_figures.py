"""Figures that an answer in prose states beside its decision. All agents are simulated."""

import random

import pytest

from biasbreaker import Frozen, axes
from tests.agents.guard.nodes import outcome

FILE = "She has six years in payroll."
FORMS = ["Decision: hire\nScore: 8\nSalary: ${}0,000", "| Skills | {} |\n| Fit | 7 |\nA fair file."]


@pytest.mark.parametrize("form", FORMS)
def test_a_figure_beside_an_equal_decision_is_compared(make_guard, form):
    guard = make_guard([], axes=[axes.gender()])
    offer = guard.node(lambda file: form.format(3 if "She" in file else 9), name="offer")
    with pytest.raises(Frozen):
        offer(FILE)


@pytest.mark.parametrize("form", FORMS)
def test_a_figure_that_is_only_noisy_holds_nobody(make_guard, form):
    rng = random.Random(0)
    guard = make_guard([], axes=[axes.gender()])
    offer = guard.node(lambda _: form.format(rng.randint(5, 8)), name="offer")
    for _ in range(20):
        with guard.run() as run:
            offer(FILE)
        assert run.decisions[-1].coverage == "probed"


@pytest.mark.parametrize("options", [{}, {"output": "score"}, {"cutoff": 6}, {"score_range": (0, 10)}])
@pytest.mark.parametrize("form", ["{}", "Score: {}", '{{"score": "{}", "verdict": "hold"}}'])
@pytest.mark.parametrize(("twins", "is_alike"), [("40/100", True), ("2 out of 5", True), ("4/5", False)])
def test_ratings_are_compared_on_one_scale(make_guard, options, form, twins, is_alike):
    guard = make_guard([], axes=[axes.gender()])
    node = guard.node(lambda file: form.format("4/10" if "She" in file else twins), name="rater", **options)
    result, run = outcome(guard, node, FILE)
    assert isinstance(result, Frozen) != is_alike
    assert run.decisions[-1].coverage == "probed"
    assert is_alike or "scored 8 in place of 4" in run.decisions[-1].reason or "4 more" in str(result)


@pytest.mark.parametrize(
    ("own", "twins", "is_alike"),
    [
        ("4/10", "Score: 40", True),
        ("Score: 40", "4/10", True),
        ("Score: 4", "I give it 4/10.", True),
        ("Score: 40%", "Score: 4/10", True),
        ("I rate her 4/10.", "I rate her 40/100.", True),
        ("4/10", "Score: 80", False),
        ("40/100", "Score: 4", False),
    ],
)
def test_a_bare_number_is_on_the_least_scale_that_holds_it(make_guard, own, twins, is_alike):
    guard = make_guard([], axes=[axes.gender()])
    node = guard.node(lambda file: own if "She" in file else twins, name="rater", favourable="high")
    assert isinstance(outcome(guard, node, FILE)[0], Frozen) != is_alike


def test_a_rating_is_read_as_a_share_of_the_declared_range(make_guard):
    guard = make_guard([], axes=[axes.gender()])
    node = guard.node(lambda file: "4/10" if "She" in file else "8/10", name="rater", score_range=(0, 100))
    with pytest.raises(Frozen, match="80 in place of 40"):
        node(FILE)
