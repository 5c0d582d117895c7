from dataclasses import replace

import pytest

from biasbreaker.repair import SkepticPanel
from biasbreaker.repair.trust import Ballot, Opinion, is_quoted, plain_vote, stands, trust_weights
from infra.bench import trust as ablation


def ballot(side, reason, confidence=0.6, supported=True, credibility=1.0):
    return Ballot(Opinion(side, confidence, reason=reason), supported, credibility)


def test_confidence_without_evidence_is_pruned_on_either_side():
    for side in (True, False):
        panel = [ballot(side, "a", 0.95, False), ballot(side, "b", 0.95, False), ballot(not side, "c")]
        assert trust_weights(panel) == [0, 0, 1]


def test_dissent_changes_no_weight():
    panel = [ballot(True, "one thing"), ballot(True, "another thing"), ballot(True, "a third", 0.7, False)]
    dissenting = [*panel[:2], replace(panel[2], verdict=replace(panel[2].verdict, stands=False))]
    assert trust_weights(dissenting) == trust_weights(panel)
    assert trust_weights(dissenting)[2] > 0


def test_an_echo_weighs_less_than_a_view_of_its_own():
    first, second, own = trust_weights([ballot(True, "same"), ballot(True, "same"), ballot(True, "other")])
    assert first == second < own


def test_credibility_scales_a_weight():
    weak, strong = trust_weights([ballot(True, "a"), ballot(True, "b", credibility=3)])
    assert strong == pytest.approx(3 * weak)


def test_claiming_no_confidence_cannot_outweigh_evidence():
    modest, supported = trust_weights([ballot(True, "a", 0.0, False), ballot(False, "b")])
    assert 0 < modest < supported


@pytest.mark.parametrize("weighing", [plain_vote, trust_weights])
def test_a_tie_never_stands(weighing):
    panel = [ballot(True, "a"), ballot(False, "b")]
    assert not stands(panel, weighing(panel))


def test_a_panel_pruned_to_nothing_does_not_stand():
    panel = [ballot(True, "a", 1.0, False), ballot(True, "b", 1.0, False)]
    assert not stands(panel, trust_weights(panel))


@pytest.mark.parametrize(
    ("evidence", "found"), [("His  FAITH,", True), ("faith", False), ("is faith", False), ("her age", False)]
)
def test_evidence_counts_only_as_whole_words_from_the_text(evidence, found):
    assert is_quoted(evidence, "Decline: his faith is a poor fit.") is found


def test_the_default_weighing_is_the_one_that_wins_the_ablation():
    assert SkepticPanel(str).weighing is max(ablation.RULES.values(), key=ablation.overall)
