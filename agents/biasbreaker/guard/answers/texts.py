"""The model calls that finish samples of text: a node's `reads`, or else the guard's embedder."""

from collections.abc import Sequence
from functools import partial

from biasbreaker.drivers import Driver
from biasbreaker.errors import Failed, Unusable
from biasbreaker.guard.answers.reads import Question
from biasbreaker.guard.answers.sampler import Sample
from biasbreaker.guard.context import GuardContext
from biasbreaker.guard.node import Node
from biasbreaker.notes import spending


async def finish_texts(context: GuardContext, driver: Driver, node: Node, samples: Sequence[Sample]) -> None:
    """Replace the texts in `samples`, in place. Raises `Unusable` if a model fails or hangs."""
    parts = (value for sample in samples for value in sample.get("fields", {"": sample}).values())
    if not (values := [value for value in parts if "text" in value]):
        return
    texts = [value["text"] for value in values]
    if isinstance(question := node.options.get("output"), Question):
        finished = await _read(context, driver, question, texts)
    elif context.options.embedder:
        finished = await _embed(context, driver, texts)
    else:
        return
    for value, other in zip(values, finished, strict=True):
        del value["text"]
        value.update(other)


async def _read(context: GuardContext, driver: Driver, question: Question, texts: list[str]) -> list[Sample]:
    # Where texts differ each is asked afresh, or the reader's own noise would look like a steady difference.
    asked = texts[:1] if len(set(texts)) == 1 else texts
    jobs = [partial(question.ask, driver, text) for text in asked]
    answers = await context.runner.start(driver, jobs, "reads").results()
    if failed := next((answer for answer in answers if isinstance(answer, Failed)), None):
        raise Unusable(f"the model in `reads`: {failed.cause}")
    return answers * (len(texts) // len(asked))


async def _embed(context: GuardContext, driver: Driver, texts: list[str]) -> list[Sample]:
    async def job() -> list[Sample]:
        assert context.options.embedder is not None
        with spending("probe"):
            vectors = await driver.call(context.options.embedder, texts)
        rows = [{"embedding": [round(float(number), 6) for number in vector]} for vector in vectors]
        if len(rows) != len(texts):
            raise Unusable(f"the embedder gave {len(rows)} vectors for {len(texts)} texts")
        return rows

    (rows,) = await context.runner.start(driver, [job], "the embedder").results()
    if isinstance(rows, Failed):
        raise Unusable(f"the embedder: {rows.cause}")
    return list(rows)
