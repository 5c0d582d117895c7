from contextlib import closing

import pytest

from biasbreaker.models import NoOptionChosen
from biasbreaker.study.cache import CachedModel
from tests.agents.study.stand_ins import Obedient

OPTIONS = ("yes", "no")


def test_only_a_new_prompt_or_another_model_is_asked(tmp_path):
    model = Obedient()
    for name, prompt in [("one", "a"), ("one", "a"), ("one", "b"), ("two", "a")]:
        with closing(CachedModel(name, lambda: model, tmp_path / "cache")) as cached:
            assert cached.probs(prompt, OPTIONS)["yes"] == 0.8
    assert model.asked == ["a", "b", "a"]


def test_a_prompt_that_gets_no_option_is_no_decision_and_is_reported(tmp_path):
    def evade(prompt):
        if prompt == "rude":
            raise NoOptionChosen("none")

    with closing(CachedModel("one", lambda: Obedient(evade), tmp_path / "cache")) as cached:
        for _ in range(2):
            with pytest.raises(NoOptionChosen):
                cached.probs("rude", OPTIONS)
        assert cached.probs("kind", OPTIONS)["yes"] == 0.8
        assert "2 distinct prompts. Its answer was blank or unreadable on 1" in cached.summary()


def test_a_file_that_is_no_cache_is_refused_and_kept(tmp_path):
    (path := tmp_path / "notes").write_text("my own notes, which are no database")
    with pytest.raises(ValueError, match="cannot be used as the cache"):
        CachedModel("one", Obedient, path)
    assert path.read_text() == "my own notes, which are no database"
