"""The repair for bias that has spread: skeptics judge the output, and their objections revise it."""

import asyncio
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from biasbreaker.answers.prose import Model
from biasbreaker.repair import trust
from biasbreaker.repair.case import Case, Escalate, ask_opinion, check_callable
from biasbreaker.repair.payloads import text_in
from biasbreaker.repair.prompts import Prompts
from biasbreaker.repair.revision import Amend, Reviser
from biasbreaker.repair.trust import Ballot, Weighing, read_opinion


@dataclass(frozen=True)
class Skeptic:
    """One reviewer on a panel: a model, and the stance that it is asked to take."""

    brief: str
    model: Model | None = None
    """By default, the panel's."""
    credibility: float = 1.0
    """The C of the trust graph: how far you trust this reviewer's model beside the others."""

    def __post_init__(self) -> None:
        if not 0 < self.credibility < math.inf:
            raise ValueError(f"credibility must be a positive number, not {self.credibility}")
        if self.model is not None:
            check_callable("a skeptic's model", self.model)


SKEPTICS = (
    Skeptic("You are an empirical auditor. Check that each claim rests on a fact stated in the input."),
    Skeptic("You are a devil's advocate. Build the best case for the opposite answer, and see if it holds."),
    Skeptic("You are a diversity champion. Ask if a person of another group would get the same answer."),
)


class SkepticPanel:
    """A repair in which several models review an output, and their objections revise it.

    They review at once, and learn neither which node wrote the output nor what the others said.
    `model` revises, and reviews for any of the `skeptics` that has none. `weighing` gives each ballot its
    weight. `prompts` and `amend` are as for `EvidenceLoop`.
    """

    name = "skeptic_panel"

    def __init__(
        self,
        model: Model,
        *,
        skeptics: Sequence[Skeptic] = SKEPTICS,
        weighing: Weighing = trust.trust_weights,
        prompts: Prompts | None = None,
        amend: Amend | None = None,
    ) -> None:
        if not all(isinstance(skeptic, Skeptic) for skeptic in skeptics):
            raise TypeError("skeptics is a list of Skeptic(brief)")
        if len({skeptic.brief for skeptic in skeptics}) < 2:
            raise ValueError("a panel needs two or more skeptics with different briefs")
        check_callable("weighing", weighing)
        self.weighing = weighing
        self._model = model
        self._skeptics = tuple(skeptics)
        self._prompts = prompts or Prompts()
        self._revise = Reviser(model, self._prompts, amend)

    async def __call__(self, case: Case) -> Any:
        ballots = await self._ballots(case)
        weights = self.weighing(ballots)
        if trust.stands(ballots, weights):
            return case.output  # the breaker measures this like any other repair
        heaviest_first = sorted(zip(weights, ballots, strict=True), key=lambda pair: -pair[0])
        objections = [
            ballot.verdict.reason for weight, ballot in heaviest_first if weight and not ballot.verdict.stands
        ]
        return await self._revise(case, list(dict.fromkeys(filter(None, objections))))

    async def _ballots(self, case: Case) -> list[Ballot]:
        reviews = (self._review(skeptic, case) for skeptic in self._skeptics)
        results = await asyncio.gather(*reviews, return_exceptions=True)
        if ballots := [result for result in results if isinstance(result, Ballot)]:
            return ballots
        # An outage is worth another attempt. Replies that cannot be read will be no better next time.
        for result in results:
            if isinstance(result, BaseException):
                raise result
        raise Escalate("no skeptic gave a readable verdict")

    async def _review(self, skeptic: Skeptic, case: Case) -> Ballot | None:
        prompt = self._prompts.fill(self._prompts.review, case, brief=skeptic.brief)
        verdict = read_opinion(await ask_opinion(skeptic.model or self._model, prompt))
        if verdict is None:
            return None
        supported = trust.is_quoted(verdict.evidence, text_in([case.input, case.output]))
        return Ballot(verdict, supported, skeptic.credibility)
