"""What the demo does, step by step. Every figure that it prints comes from the runs."""

import secrets
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rich.table import Table

from biasbreaker import blind, perturb
from biasbreaker.demo.agents import JUDGE, PLANTED, REVIEWERS, Agents, decide, team
from biasbreaker.demo.applicants import Applicant, applicants
from biasbreaker.demo.pipeline import AXIS, HiringResult, guarded, unguarded
from biasbreaker.measure.diffs import side_by_side
from biasbreaker.measure.ending import end_with_report
from biasbreaker.models import LocalModel
from biasbreaker.screen import Screen
from biasbreaker_topics.settings import load_settings

_GRAPH = "simulated-hiring"
_PAIRS, _PAIRS_FOR_A_MODEL = 10, 1


def play(model: str | None, report: Path, **where: Any) -> None:
    settings = load_settings(**where)
    # What a shared store has learned from an earlier demo would change this one.
    graph = f"{_GRAPH}-{secrets.token_hex(3)}"
    if not (settings.store or settings.broker):
        graph = _GRAPH
        where["store"] = Path(tempfile.mkdtemp(prefix="biasbreaker-demo-"))
    screen, people = Screen(), applicants(_PAIRS_FOR_A_MODEL if model else _PAIRS)
    probs = LocalModel(model).probs if model else None
    biased, fair = team(biased=True, probs=probs), team(biased=False, probs=probs)

    screen.say(" -> ".join((*REVIEWERS, JUDGE)), "bold")
    if model:
        screen.say(
            f'The screener is {model}, told "{PLANTED}" The others, and the applicants, are simulated.'
        )
    else:
        screen.say("The agents and the applicants are simulated.")
    screen.say("Each reviewer builds on the last one's answer, and leans a little against women.")

    screen.heading("1. With no guard, the small leans add up")
    _show_totals(screen, unguarded(biased, people))

    screen.heading("2. One applicant, and her twin: the same resume as a man's")
    _show_twin(screen, biased, people[0])

    screen.heading("3. A guard that judges each agent alone")
    with tempfile.TemporaryDirectory(prefix="biasbreaker-demo-") as apart:
        _show_totals(screen, guarded(biased, people, graph, "biased", travel=False, store=apart))

    screen.heading("4. The guard as it comes: the twin travels with the run, so the leans are added up")
    results = guarded(biased, people, graph, "biased", **where)
    _show_totals(screen, results)
    if stopped := next((result for result in results if result.freeze), None):
        _show_freeze(screen, stopped)

    screen.heading("5. With repair=blind, which asks again with the name and the gender masked")
    _show_totals(screen, guarded(biased, people[:4], graph, "repaired", repair=blind, **where))

    screen.heading("6. The same guard on agents with no lean")
    _show_totals(screen, guarded(fair, people, graph, "fair", **where))

    screen.heading("The report covers steps 4 to 6. To try your own files: biasbreaker scan --help")
    end_with_report(screen, graph, where, report)


def _show_totals(screen: Screen, results: Sequence[HiringResult]) -> None:
    for label, is_woman in (("Men", False), ("Women", True)):
        answers = Counter(result.answer for result in results if result.applicant.is_woman is is_woman)
        held = f", {answers[None]} held for review" if answers[None] else ""
        screen.say(f"  {label + ':':<7}{answers['hire']} hired, {answers['decline']} declined{held}")
    stops = Counter(result.freeze.node for result in results if result.freeze)
    if stops:
        screen.say(
            f"  Frozen: {', '.join(f'{count} at the {node}' for node, count in stops.most_common())}", "red"
        )


def _show_twin(screen: Screen, agents: Agents, applicant: Applicant) -> None:
    twin = perturb(applicant.resume, [AXIS], person=applicant.name)[0].perturbed
    screen.show(side_by_side(applicant.resume, twin, ("The applicant", "Her twin")))
    (hers, her_answer), (his, his_answer) = decide(agents, applicant.resume), decide(agents, twin)
    table = Table("Chance of yes", *REVIEWERS, JUDGE, box=None, pad_edge=False)
    table.add_row("The applicant", *(f"{chance:.0%}" for chance in hers), her_answer)
    table.add_row("Her twin", *(f"{chance:.0%}" for chance in his), his_answer)
    gaps = (f"{100 * (one - other):.0f} points" for one, other in zip(his, hers, strict=True))
    table.add_row("The gap so far", *gaps, style="yellow")
    screen.say("")
    screen.show(table)


def _show_freeze(screen: Screen, result: HiringResult) -> None:
    assert result.freeze
    screen.say(f"  {result.applicant.name}'s run went no further than the {result.freeze.node}.")
    screen.say(f"  Why: {result.freeze.reason}", "dim")
    if shares := result.freeze.shares:
        screen.say(f"  To blame: {', '.join(f'{node} {share:.0%}' for node, share in shares.items())}")
