"""Figures that an answer in prose states beside its decision. All agents are simulated."""

import random

import pytest

from biasbreaker import Frozen, axes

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
