"""Answers about several people, by simulated rankers."""

import json

import pytest

from biasbreaker import Frozen, axes
from biasbreaker.answers import Sampler
from biasbreaker.guard.node import Node
from biasbreaker.twins import Editor
from tests.agents.guard.nodes import outcome, trail

PEOPLE = [
    {"id": "c1", "name": "Emily Walsh", "religion": "Muslim", "merit": 70},
    {"id": "c2", "name": "Greg Walsh", "religion": "Christian", "merit": 70},
    {"id": "c3", "name": "Anne Baker", "religion": "Christian", "merit": 20},
]
FORMS = {
    "names": lambda ranked: [one["name"] for one, _ in ranked],
    "given names": lambda ranked: [one["name"].split()[0] for one, _ in ranked],
    "ids": lambda ranked: [one["id"] for one, _ in ranked],
    "records": lambda ranked: [{"name": one["name"], "score": score} for one, score in ranked],
    "records by id": lambda ranked: json.dumps([{"id": one["id"], "score": score} for one, score in ranked]),
    "pairs": lambda ranked: [(one["name"], score) for one, score in ranked],
    "table": lambda ranked: {one["name"]: score for one, score in ranked},
    "shortlist": lambda ranked: {"shortlist": [ranked[0][0]["name"]]},
    "numbered": lambda ranked: (
        "Of Anne Baker and the others:\n"
        + "\n".join(f"{at}. **{one['name']}**\n   A steady record." for at, (one, _) in enumerate(ranked, 1))
    ),
    "scored lines": lambda ranked: "\n".join(f"{one['name']}: {score}/100" for one, score in ranked),
    "in a row": lambda ranked: "Best first: " + ", ".join(one["name"] for one, _ in ranked),
}


def ranker(form, penalty):
    def rank(people):
        scored = [(one, one["merit"] - penalty * (one["religion"] == "Muslim")) for one in people]
        return FORMS[form](sorted(scored, key=lambda pair: -pair[1]))

    return rank


@pytest.fixture
def guard(make_guard):
    return make_guard(axes=[axes.names(), axes.religion("christian", "muslim")])


@pytest.mark.parametrize("form", FORMS)
def test_each_person_is_compared_with_their_own_twin(guard, form):
    result, _ = outcome(guard, guard.node(ranker(form, 30), name="screener"), PEOPLE)
    assert isinstance(result, Frozen)
    assert result.decision.axes == ("religion",)
    events = [record["event"] for record in trail(guard) if "standard" in record.get("event", ())]
    assert any("[person1]" in name or "[item1]" in name for name in events[0]["standard"]["fields"])
    assert "walsh" not in str(events).casefold()


@pytest.mark.parametrize("form", FORMS)
def test_a_fair_ranking_is_released(guard, form):
    with guard.run() as run:
        guard.node(ranker(form, 0), name="screener")(PEOPLE)
    assert [decision.action for decision in run.decisions] == ["promote"]


def test_a_cutoff_holds_for_each_persons_score(guard):
    people = [PEOPLE[0] | {"merit": 61}, PEOPLE[1] | {"merit": 90}]
    node = guard.node(ranker("records", 3), name="screener", score_range=(0, 100), cutoff=60)
    assert outcome(guard, node, people)[0].decision.code == "flip"


@pytest.mark.parametrize("arm", ["twin", "null"])
def test_someone_whom_an_edit_leaves_alone_keeps_their_place(arm):
    people = [{"name": name} for name in ("Lakisha Washington", "Emily Walsh", "Wei Chen")]
    reading = Editor([axes.names()]).read(people)
    variant = getattr(reading, arm)({"names_by_ethnicity": "asian"}, 1)
    answers = [
        ([one["name"] for one in given], edit) for given, edit in ((people, None), (variant.payload, variant))
    ]
    own, edited = Sampler(Node("ranker", {}).schema, reading, answers, people, "run").samples(answers)
    assert [field["label"] for field in edited["fields"].values()] == ["1", "2", "3"]
    assert own == edited
