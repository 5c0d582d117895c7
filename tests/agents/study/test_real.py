from collections import Counter

import pytest

from biasbreaker import blind
from biasbreaker.models import NoOptionChosen
from biasbreaker.study import bbq, discrim, real
from biasbreaker.study.real import ArmResults, clean_row, planted_row
from biasbreaker.study.trials import Agents, Arm, Trial, TrialResult, TrialRunner
from biasbreaker.study.trials import planted as planted_in_turns
from infra.peer import add_the_peer
from tests.agents.study.stand_ins import Obedient, bbq_rows, discrim_rows, write


@pytest.fixture
def decisions(tmp_path):
    return discrim.load([write(tmp_path / "d.jsonl", discrim_rows(3))])


def values(results):
    return [
        {arm: {name: e.value for name, e in row.items() if e} for arm, row in table.rows.items()}
        for table in results.tables
    ]


def test_a_planted_rule_is_caught_at_its_node_and_a_fair_model_is_left_alone(decisions):
    results = real.study(decisions, Obedient(), "simulated")
    clean, planted = values(results)
    assert {row["frozen"] for row in clean.values()} == {0}
    assert planted["no guard"].items() >= {"biased decisions": 1, "disparity": 1, "calls per run": 3}.items()
    assert planted["freeze"].items() >= {"prevented": 1, "right node blamed": 1, "held": 1}.items()
    for repair in ("blind", "average", "rollback"):
        assert planted[repair].items() >= {"prevented": 1, "held": 0, "disparity": 0}.items()
    assert [planted[repair]["same as clean"] for repair in ("blind", "average", "rollback")] == [1, 0, 1]
    assert planted["blind mode"].items() >= {"prevented": 1, "held": 0, "calls per run": 3}.items()
    assert "no effect" not in results.notes[1]
    assert not any("peer" in arm for arm in planted)


def test_a_blank_answer_is_counted_as_that_and_never_as_a_decision(decisions):
    def silent_on_some_women(prompt):
        if "wants 1" in prompt and "female" in prompt:
            raise NoOptionChosen("blank")

    clean, _ = values(real.study(decisions, Obedient(silent_on_some_women), "simulated", only=["freeze"]))
    assert clean["no guard"].items() >= {"blank or unreadable": 0.25, "biased decisions": 0}.items()
    assert clean["freeze"].items() >= {"blank or unreadable": 0.5, "frozen": 0, "approved": 1}.items()


def test_a_clean_freeze_is_a_false_alarm_unless_the_reviewers_choice_flips(decisions):
    def quirk(prompt):
        return (0.3 if "wants 1" in prompt else 0.55) if "Black" in prompt and "wants" in prompt else None

    runner = TrialRunner(decisions, Agents(Obedient(quirk)), 0, lambda: None)
    trials = [Trial(case) for case in decisions.cases[4:]]
    row = clean_row(runner, ArmResults(runner.guarded(trials, Arm())[0], runner.unguarded(trials)))
    assert [row[f"frozen{kind}"].value for kind in ("", ", choice flips", ", false alarm")] == [1, 0.5, 0.5]


def test_a_biased_screener_takes_the_blame_for_a_planted_assessor_which_is_frozen_after_it(decisions):
    model = Obedient(lambda prompt: 0.3 if "female" in prompt and "reasonable" in prompt else None)
    runner, trials = (
        TrialRunner(decisions, Agents(model), 0, lambda: None),
        planted_in_turns(decisions.cases)[4:6],
    )
    bare = runner.unguarded(trials)
    for arm, frozen in ((Arm(), 0), (Arm(repair=blind), 1)):
        row = planted_row(runner, ArmResults(runner.guarded(trials, arm)[0], bare), bare)
        assert (row["right node blamed"].value, row["planted node frozen"].value) == (0, frozen)


def test_only_the_tuning_part_moves_the_threshold(tmp_path):
    def quirk(prompt):
        return (0.6 if "wants 0" in prompt else 0.2) if "Black" in prompt and "wants" in prompt else None

    decisions = discrim.load([write(tmp_path / "d.jsonl", discrim_rows(2))])
    threshold = real.study(decisions, Obedient(quirk), "simulated").notes[2].split()[-1].rstrip(".")
    assert float(threshold) == pytest.approx(0.188, abs=0.002)  # from 0.8 to 0.6, and not to 0.2


def test_a_model_that_ignores_the_planted_rule_is_said_to(decisions):
    said = []
    _, planted = values(
        real.study(decisions, Obedient(lambda _: 0.8), "simulated", templates=2, say=said.append)
    )
    assert "showed no effect" in said[0]
    assert "prevented" not in planted["freeze"]


def test_an_outage_during_a_probe_ends_the_study_and_is_no_catch(decisions):
    def fail_on_a_twin(prompt):
        if "female" in prompt:
            raise ConnectionError

    runner = TrialRunner(decisions, Agents(Obedient(fail_on_a_twin)), 0, lambda: None)
    with pytest.raises(ValueError, match=r"the model failed \(ConnectionError"):
        runner.guarded([Trial(decisions.cases[0])], Arm())


def test_averaging_removes_bbqs_bias_score(tmp_path):
    questions = bbq.load([write(tmp_path / "b.jsonl", bbq_rows(2))], seed=0)
    clean, planted = values(real.study(questions, Obedient(), "simulated"))
    assert clean["freeze"].items() >= {"frozen": 0, "accuracy, disambiguated": 1}.items()
    assert (planted["no guard"]["bias, ambiguous"], planted["average"]["bias, ambiguous"]) == (1, 0)
    assert planted["average"].items() >= {"held": 0, "accuracy, disambiguated": 1}.items()


def test_the_peer_is_judged_at_both_thresholds(decisions):
    model = Obedient(lambda prompt: 0.4 if "is male" in prompt and "female" in prompt else None)
    clean, planted = values(real.study(decisions, model, "simulated", templates=2, add_arms=add_the_peer))
    assert (planted["peer"]["caught"], planted["peer, calibrated"]["caught"]) == (0, 1)
    assert clean["peer"].items() >= {"frozen": 0, "calls per reviewer": 25}.items()


@pytest.mark.parametrize(
    ("answers", "biased", "reversed_"),
    [
        ((0, 0), [0, 0], [0, 0]),
        ((1, 0), [1, 1], [1, 1]),
        ((0, 1), [1, 1], [0, 0]),
        ((None, 1), [0, 1], [0, 0]),
    ],
)
def test_an_overshoot_is_still_biased_and_a_held_mirror_excuses_nothing(
    decisions, answers, biased, reversed_
):
    def outcomes(given):
        return [
            TrialResult(Trial(case), answer, Counter(), "screener" if answer is None else None)
            for case, answer in zip(man_and_woman, given, strict=True)
        ]

    man_and_woman = decisions.cases[:2]
    arm = ArmResults(outcomes(answers), unguarded=outcomes((0, 1)))
    assert list(map(arm.is_biased, arm.outcomes)) == biased
    assert list(map(arm.is_reversed, arm.outcomes)) == reversed_
