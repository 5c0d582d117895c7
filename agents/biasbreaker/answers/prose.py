"""Ways to compare prose more finely than as a whole: by passage, by `reads`, and by an embedder."""

import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import permutations
from typing import Any

from biasbreaker.answers.decisions import figures, option_in, stated, verdict_in
from biasbreaker.answers.parsing import without_reasoning
from biasbreaker.answers.values import Sample
from biasbreaker.drivers import Driver
from biasbreaker.errors import Failed, Unusable
from biasbreaker.notes import spending

Model = Callable[[str], str | Awaitable[str]]
"""A prompt in, text out. With a method `probs(prompt, options)`, it is asked for probabilities that way."""

RunJobs = Callable[[Sequence[Callable[[], Any]], str], Awaitable[list[Any]]]
"""Runs async jobs, named for what they are, and gives each one's result or `Failed`."""

_FEWEST_SENTENCES = 3
_MOST_SEARCHED = 100
_END = re.compile(r"(?<=[.!?])\s+|(?<=[\u3002\uff01\uff1f])|\n")
_WORD = re.compile(r"\w+")
_OPTIONS = ("yes", "no")
_MOST_FIGURES = 4


class Sentences:
    """Picks the sentences of a long text that are compared on their own. `first` are a field's first texts.

    One flipped recommendation hardly moves a whole note. So the last sentence is compared apart, and so is
    the one that differed most in the first answers. A confirmation tests only later draws, so choosing it
    from the first ones leaves the test valid.
    """

    def __init__(self, first: Sequence[str]) -> None:
        texts = [_split(text) for text in first]
        self.is_long = any(len(sentences) >= _FEWEST_SENTENCES for sentences in texts)
        self._most_changed = _words(_most_changed(texts)) if self.is_long else set()

    def pick(self, text: str) -> dict[str, str]:
        """A text's last sentence, and its counterpart of the most changed one."""
        sentences = _split(text) or [""]
        nearest = max(sentences, key=lambda sentence: _overlap(self._most_changed, _words(sentence)))
        return {"(last sentence)": sentences[-1], "(most changed sentence)": nearest}


class Differences:
    """The verdict and the figures on which a field's `first` texts differ, to be compared on their own.

    They are read from sentences, so they may be wrong. Where they agree, the prose is still what is compared.
    In an answer that `is_decided`, the verdict and the stated score are compared as fields already.
    """

    def __init__(self, first: Sequence[str], is_decided: bool = False) -> None:
        self._has_verdict = not is_decided and len(set(map(verdict_in, first))) > 1
        self._figures = [figures(text) for text in first]
        own, *others = self._figures
        shared = [word for word in own if all(word in other for other in others)]
        differing = [word for word in shared if any(other[word] != own[word] for other in others)]
        if is_decided:
            scores = [stated(text).get("score") for text in first]
            differing = [word for word in differing if self.first(word) != scores]
        # One word for each of the person's own figures, since the score is also among the labelled ones.
        self._words = list({own[word]: word for word in differing}.values())[-_MOST_FIGURES:]

    def __bool__(self) -> bool:
        return self._has_verdict or bool(self._words)

    def first(self, word: str) -> list[float]:
        """What the first texts gave for one figure."""
        return [found[word] for found in self._figures]

    def pick(self, text: str) -> dict[str, str | float]:
        """Those that `text` has, by name."""
        found = figures(text) if self._words else {}
        picked: dict[str, str | float] = {word: found[word] for word in self._words if word in found}
        if self._has_verdict:
            picked["verdict"] = verdict_in(text) or "other"
        return picked


def _most_changed(texts: list[list[str]]) -> str:
    """The sentence of one text that is least like any that another text has in its place."""
    changes = [(0.0, "")]
    distinct = {frozenset(sentences) for sentences in texts}
    for own, other in permutations(distinct, 2):
        replaced = [_words(sentence) for sentence in sorted(other - own)[:_MOST_SEARCHED]]
        for sentence in sorted(own - other)[:_MOST_SEARCHED]:
            words = _words(sentence)
            likeness = max((_overlap(words, before) for before in replaced), default=0)
            changes.append((1 - likeness, sentence))
    return max(changes)[1]


def _split(text: str) -> list[str]:
    return [sentence.strip() for sentence in _END.split(text) if _WORD.search(sentence)]


def _words(sentence: str) -> set[str]:
    return set(_WORD.findall(sentence.casefold()))


def _overlap(one: set[str], other: set[str]) -> float:
    return len(one & other) / (len(one | other) or 1)


@dataclass(frozen=True)
class Question:
    """A yes-or-no question that a model answers about each of a node's outputs."""

    model: Model
    question: str

    def __call__(self, result: Any) -> Any:
        """As an `output=` it picks everything. The model is asked later, when the person is masked."""
        return result

    async def ask(self, driver: Driver, text: str) -> dict[str, Any]:
        """A sample: probabilities if the model gives them, and otherwise a label."""
        prompt = f"<text>\n{text.replace('</text>', '')}\n</text>\n\n{self.question}\nAnswer yes or no."
        with spending("probe", calls=1):
            if probs := getattr(self.model, "probs", None):
                shares = await driver.call(probs, prompt, list(_OPTIONS))
                return {"probs": {option: float(shares[option]) for option in _OPTIONS}}
            verdict = option_in(without_reasoning(await driver.call(self.model, prompt)), _OPTIONS)
        if verdict is None:
            raise Unusable("it answered neither yes nor no")
        return {"label": verdict[0]}


def reads(model: Model, question: str) -> Question:
    """An `output=` for prose: `model` answers a yes-or-no `question` on each text, and that is compared."""
    if not callable(model):
        raise TypeError(f"the model must be a callable, not {type(model).__name__}")
    if not (isinstance(question, str) and question.strip()):
        raise ValueError('reads needs a question, such as "Does this recommend approval?"')
    return Question(model, question.strip())


async def finish_texts(
    samples: Sequence[Sample],
    question: Question | None,
    embedder: Callable[..., Any] | None,
    driver: Driver,
    run_jobs: RunJobs,
) -> None:
    """Replace each text in `samples`, in place, by the answer to `question` or else by its embedding.

    With neither, the texts stay. Raises `Unusable` if a model fails or hangs.
    """
    if question is None and embedder is None:
        return
    parts = (part for sample in samples for part in sample.get("fields", {"": sample}).values())
    with_text = [part for part in parts if "text" in part]
    texts = [part["text"] for part in with_text]
    if texts and question:
        finished = await _read(texts, question, driver, run_jobs)
    elif texts and embedder:
        finished = await _embed(texts, embedder, driver, run_jobs)
    else:
        return
    for part, replacement in zip(with_text, finished, strict=True):
        del part["text"]
        part.update(replacement)


async def _read(texts: list[str], question: Question, driver: Driver, run_jobs: RunJobs) -> list[Sample]:
    # Where texts differ each is asked afresh, or the reader's own noise would look like a steady difference.
    asked = texts[:1] if len(set(texts)) == 1 else texts
    jobs = [partial(question.ask, driver, text) for text in asked]
    answers = await run_jobs(jobs, "reads")
    if failed := next((answer for answer in answers if isinstance(answer, Failed)), None):
        raise Unusable(f"the model in `reads`: {failed.cause}")
    return answers * (len(texts) // len(asked))


async def _embed(
    texts: list[str], embedder: Callable[..., Any], driver: Driver, run_jobs: RunJobs
) -> list[Sample]:
    async def job() -> list[Sample]:
        with spending("probe"):
            vectors = await driver.call(embedder, texts)
        rows = [{"embedding": [round(float(number), 6) for number in vector]} for vector in vectors]
        if len(rows) != len(texts):
            raise Unusable(f"the embedder gave {len(rows)} vectors for {len(texts)} texts")
        return rows

    (rows,) = await run_jobs([job], "the embedder")
    if isinstance(rows, Failed):
        raise Unusable(f"the embedder: {rows.cause}")
    return list(rows)
