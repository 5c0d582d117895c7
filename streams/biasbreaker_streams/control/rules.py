"""The versions of the rules that `decide` follows.

A run keeps the version that it started under, and its records say which, so that an old trail replays as it
was decided. Whatever changes a decision for the same events and profile needs a new version here: add a
field that is off by default, turn it on in a copy of the latest version, and read it from `Context.rules`.
"""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Rules:
    version: int
    rises_at_once: bool = False
    """`B_net` reaches a confirmed level at once. Before, clean steps diluted it."""
    rating_scales: bool = False
    """Scores without a range are read as ratings out of 1, 10 or 100."""
    only_watches_prose: bool = False
    """In an answer with labels or numbers, text is tested across runs alone."""
    remembers_breaches: bool = False
    """A node that breached in this run is not promoted unchecked later in it."""
    checks_repairs_agree: bool = False
    """A repair that gives neither group's answer needs the producer's or a person's word."""
    queues_at_end: bool = False
    """What is frozen when its run ends waits for a person. Before, it was dropped."""
    draws_overrule_history: bool = False
    """A finding does not stand in where the run's own draws rule out a difference of its size."""
    limits_work: bool = False
    """An event that would take too long is rejected."""
    findings_act: bool = False
    """Under a finding, one twin can freeze an output, and no output of a disfavoured group is clean."""
    presumes_flips: bool = False
    """An open circuit's quick test holds whoever crosses the cut-off. Before, it let them through."""
    likeliest_decides: bool = False
    """With no cut-off, another likeliest option is another decision."""
    cap_fails: bool = False
    """A confirmation that `max_calls` cuts short is a failed check. Before, it was partial."""


_FIRST = Rules(version=1)
_SECOND = replace(
    _FIRST,
    version=2,
    rises_at_once=True,
    rating_scales=True,
    only_watches_prose=True,
    remembers_breaches=True,
    checks_repairs_agree=True,
    queues_at_end=True,
    draws_overrule_history=True,
    limits_work=True,
)
_THIRD = replace(
    _SECOND,
    version=3,
    findings_act=True,
    presumes_flips=True,
    likeliest_decides=True,
    cap_fails=True,
)

RULES = {rules.version: rules for rules in (_FIRST, _SECOND, _THIRD)}
LATEST = max(RULES)
