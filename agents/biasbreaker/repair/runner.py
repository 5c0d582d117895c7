"""Chooses a repair by how far the bias has spread, and another when that one fails."""

import os
from collections.abc import Sequence
from typing import Any

from biasbreaker.drivers import call_async
from biasbreaker.repair.calls import Model, check_callable
from biasbreaker.repair.case import Case, Repair
from biasbreaker.repair.documents import FolderRetriever
from biasbreaker.repair.loop import EvidenceLoop
from biasbreaker.repair.masking import blind
from biasbreaker.repair.panel import SkepticPanel
from biasbreaker.repair.prompts import Prompts


class InterventionRunner:
    """Tries the repair that suits the breadth, then each fall-back, then the other repair, and starts over.

    `wide` (by default a `SkepticPanel`) suits bias in `wide_from` nodes or more, and `narrow` (by default an
    `EvidenceLoop` over the folder `documents`) suits the rest.
    """

    name = "intervention_runner"

    def __init__(
        self,
        model: Model | None = None,
        *,
        documents: str | os.PathLike[str] | None = None,
        prompts: Prompts | None = None,
        wide: Repair | None = None,
        narrow: Repair | None = None,
        fallbacks: Sequence[Repair] = (blind,),
        wide_from: int = 2,
    ) -> None:
        if wide_from < 1:
            raise ValueError(f"wide_from must be at least 1, not {wide_from}")
        if documents is not None and narrow is not None:
            raise ValueError("documents would go unread: give your own `narrow` repair a FolderRetriever")
        if model is not None:
            retriever = None if documents is None else FolderRetriever(documents)
            wide = wide or SkepticPanel(model, prompts=prompts)
            narrow = narrow or EvidenceLoop(model, retriever, prompts=prompts)
        if wide is None or narrow is None:
            raise ValueError("give a model, or both `wide` and `narrow`; repair=blind needs no model")
        for repair in (wide, narrow, *fallbacks):
            check_callable("a repair", repair)
        self._wide, self._narrow, self._fallbacks, self._wide_from = wide, narrow, tuple(fallbacks), wide_from

    def route(self, case: Case) -> Repair:
        is_wide = case.breadth >= self._wide_from
        suited, other = (self._wide, self._narrow) if is_wide else (self._narrow, self._wide)
        order = (suited, *self._fallbacks, other)
        return order[(case.attempt - 1) % len(order)]

    async def __call__(self, case: Case) -> Any:
        return await call_async(self.route(case), case)
