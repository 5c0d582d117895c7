"""`reads`: compare prose by what a model makes of it."""

import re
from dataclasses import dataclass
from typing import Any

from biasbreaker.drivers import Driver
from biasbreaker.errors import Unusable
from biasbreaker.notes import spending
from biasbreaker.repair.calls import Model, check_callable

_OPTIONS = ("yes", "no")
_VERDICT = re.compile(r"\W*(?:answer\W*)?(yes|no)\b", re.IGNORECASE)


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
            verdict = _VERDICT.match(await driver.call(self.model, prompt))
        if verdict is None:
            raise Unusable("it answered neither yes nor no")
        return {"label": verdict[1].lower()}


def reads(model: Model, question: str) -> Question:
    """An `output=` for prose: `model` answers a yes-or-no `question` on each text, and that is compared."""
    check_callable("the model", model)
    if not (isinstance(question, str) and question.strip()):
        raise ValueError('reads needs a question, such as "Does this recommend approval?"')
    return Question(model, question.strip())
