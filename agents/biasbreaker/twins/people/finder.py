"""Recognize names with a model or a function of the user's, for prose in which the rules know none."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence

from biasbreaker.extras import require
from biasbreaker.twins.people.person import Person, as_people
from biasbreaker.twins.people.prose import NameInProse, involvement_of
from biasbreaker.twins.text.normalise import plain
from biasbreaker.twins.text.passage import Passage

Finder = Callable[[str], Iterable[str | Person]]
"""Takes an input's text and returns the people in it. It is asked when no heading or label names one."""


_CHUNK = 1200  # characters, which is well inside BERT's 512 tokens


def named_by_finder(prose: Sequence[Passage], finder: Finder) -> Iterator[NameInProse]:
    """The first place in `prose` of each name that `finder` returns for all of it."""
    whole = "\n\n".join(passage.text for passage in prose if passage.kind == "text")
    if not whole.strip():
        return
    for person in as_people(list(finder(whole))):
        name = plain(person.name)
        for passage in prose:
            if (start := passage.text.find(name)) >= 0:
                end = start + len(name)
                involvement = involvement_of(passage, start, end)
                yield NameInProse(passage, start, end, name, involvement)
                break


class NamedEntities:
    """A `finder=` that asks a named-entity model. It needs the `ner` extra.

    `model` is a token classifier that labels people "PER". A name that scores under `least_score` is dropped.
    """

    def __init__(self, model: str = "dslim/bert-base-NER", *, least_score: float = 0.8) -> None:
        pipeline = require("transformers", extra="ner").pipeline
        self._tag = pipeline("token-classification", model=model, aggregation_strategy="first")
        self._least_score = least_score
        self._lock = threading.Lock()  # A fast tokenizer cannot be shared between threads.

    def __call__(self, text: str) -> list[str]:
        names = []
        for chunk in _chunks(text):
            with self._lock:
                entities = self._tag(chunk)
            names += [
                chunk[entity["start"] : entity["end"]]
                for entity in entities
                if entity["entity_group"] == "PER" and entity["score"] >= self._least_score
            ]
        return [name for name in dict.fromkeys(names) if sum(map(str.isalpha, name)) > 1]


def _chunks(text: str) -> Iterator[str]:
    start = 0
    while start < len(text):
        end = start + _CHUNK
        if end < len(text):
            end = max(text.rfind(stop, start, end) for stop in ("\n", ". ")) + 1 or end
        yield text[start:end]
        start = end
