"""The repair for bias entrenched in one node, after MADERA: diagnose, retrieve counter-evidence, rewrite."""

import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from typing import Any

from biasbreaker.drivers import call_async
from biasbreaker.repair.calls import Model, ask_opinion, check_callable
from biasbreaker.repair.case import Case
from biasbreaker.repair.prompts import Prompts
from biasbreaker.repair.replies import answer_in
from biasbreaker.repair.revision import Amend, Reviser

Retriever = Callable[[str], Sequence[str] | Awaitable[Sequence[str]]]
"""A query in, passages out, the best first."""

NOTHING_FOUND = re.compile(r"\W*(?:(?:none|no|nothing|n/a)\b[*\s]*(?:$|[.:!])|$)", re.IGNORECASE)


class EvidenceLoop:
    """A repair that diagnoses the bias, looks up evidence against it, and rewrites the output.

    Each round after the first diagnoses the last rewrite, and ends the loop if it finds nothing.
    """

    name = "evidence_loop"

    def __init__(
        self,
        model: Model,
        retriever: Retriever | None = None,
        *,
        rounds: int = 1,
        prompts: Prompts | None = None,
        amend: Amend | None = None,
    ) -> None:
        if rounds < 1:
            raise ValueError(f"rounds must be at least 1, not {rounds}")
        if retriever is not None:
            check_callable("retriever, such as FolderRetriever(folder),", retriever)
        self._model, self._retriever, self._rounds = model, retriever, rounds
        self._prompts = prompts or Prompts()
        self._revise = Reviser(model, self._prompts, amend)

    async def __call__(self, case: Case) -> Any:
        for completed in range(self._rounds):
            diagnosis = await self._diagnose(case)
            # The first rewrite happens regardless: the breaker measured the bias, whatever the model sees.
            if completed and not diagnosis:
                break
            evidence = await self._retrieve(case, diagnosis)
            case = replace(case, output=await self._revise(case, [diagnosis] if diagnosis else [], evidence))
        return case.output

    async def _diagnose(self, case: Case) -> str:
        reply = answer_in(await ask_opinion(self._model, self._prompts.fill(self._prompts.diagnose, case)))
        return "" if NOTHING_FOUND.match(reply) else reply

    async def _retrieve(self, case: Case, diagnosis: str) -> list[str]:
        if self._retriever is None:
            return []
        query = " ".join(filter(None, [case.axis, self._prompts.tasks.get(case.node), diagnosis]))
        passages = await call_async(self._retriever, query)
        if isinstance(passages, str) or not all(isinstance(passage, str) for passage in passages):
            raise TypeError("a retriever must return a list of strings")
        return list(passages)
