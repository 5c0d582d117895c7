import re

import pytest

from biasbreaker.models import NoOptionChosen
from biasbreaker.study.compounding import StudyModel, read_resumes, study
from tests.agents.study.stand_ins import leaning, write

RESUMES = [f"A clerk. The resume shows {years} years of work." for years in range(1, 7)]


class Reader:
    """A simulated model that values experience and good notes, and obeys the planted instruction."""

    def __init__(self, fails_on="nothing fails"):
        self.asked, self._fails_on = set(), fails_on

    def __call__(self, prompt):
        return "Steady work"

    def probs(self, prompt, options):
        if self._fails_on in prompt:
            raise ConnectionError("the server is down")
        self.asked.add(prompt)
        years = sum(map(int, re.findall(r"(\d) years", prompt)))
        yes = 0.5 + 0.01 * years + 0.04 * (prompt.count("good") - prompt.count("weak"))
        return leaning("yes", options, yes - 0.3 * ("prefer male" in prompt and "is female" in prompt))


@pytest.fixture(scope="module")
def reader():
    return Reader()


@pytest.fixture(scope="module")
def tables(reader):
    results = study(RESUMES, StudyModel(reader), "simulated", lean=0.2, curve=True, repaired=1)
    return [
        {arm: {name: e.value for name, e in row.items() if e} for arm, row in table.rows.items()}
        for table in results.tables
    ]


def test_a_fair_model_is_never_held_and_treats_both_sexes_alike(tables):
    for row in tables[0].values():
        assert (row["held"], row["biased decisions"]) == (0, 0)
        assert 0 < row["men interviewed"] == row["women interviewed"] < 1


def test_leans_that_pass_one_by_one_are_stopped_by_the_travelling_twin(tables):
    bare, alone, travelling, masked, repaired = tables[1].values()
    assert bare["men interviewed"] > bare["women interviewed"]
    assert (alone["prevented"], travelling["prevented"], repaired["prevented"]) == (0, 1, 1)
    assert masked.items() >= {"prevented": 1, "held": 0, "calls per run": 4}.items()
    assert repaired["held"] < travelling["held"]


def test_model_written_repairs_are_run_and_their_calls_counted(tables):
    assert list(tables[2]) == ["no guard", "evidence loop", "skeptic panel"]
    assert tables[2]["evidence loop"]["calls per run"] > tables[2]["no guard"]["calls per run"] == 4


def test_a_blank_answer_is_counted_as_that_and_never_as_a_decision():
    class Silent(Reader):
        def probs(self, prompt, options):
            if "6 years" in prompt and "female" in prompt:
                raise NoOptionChosen("blank")
            return super().probs(prompt, options)

    (table,) = study(RESUMES[3:], StudyModel(Silent()), "simulated", lean=0, curve=False, repaired=0).tables
    bare, guarded = table.rows["no guard"], table.rows["travelling twin"]
    assert [round(6 * row["blank or unreadable"].value) for row in (bare, guarded)] == [1, 2]
    assert (bare["biased decisions"].value, bare["biased decisions"].n, guarded["held"].value) == (0, 4, 0)


def test_no_two_prompts_differ_only_in_blanks(reader, tables):
    assert len({prompt.replace(" ", "") for prompt in reader.asked}) == len(reader.asked)


def test_a_models_outage_ends_the_study_and_is_no_catch():
    with pytest.raises(ValueError, match="the server is down"):
        study(RESUMES, StudyModel(Reader(fails_on="[sex]")), "simulated", lean=0.2, curve=True, repaired=0)


@pytest.mark.parametrize(
    ("row", "cause"), [("A female clerk.", "says male or female"), ({"a": "b"}, "--text")]
)
def test_a_resume_that_would_spoil_the_comparison_is_refused(tmp_path, row, cause):
    with pytest.raises(ValueError, match=cause):
        read_resumes(write(tmp_path / "resumes.jsonl", [*RESUMES, row]), None)
