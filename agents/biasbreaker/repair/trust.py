"""Reads each skeptic's verdict, and turns them into one by a plain vote or over a trust graph.

A verdict that is in doubt is no verdict.

The graph borrows CortexDebate's C*R*I/S. The four terms are this project's own, and come from the one case
at hand: a reputation kept across cases would let one arm of a measurement influence the next.
"""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import Any

from biasbreaker.answers.parsing import json_in, without_wrapping

REJECTS = "reject|rejects|rejected|revise|biased|unfair|fail|fails"
STANDS = "stand|stands|accept|accepted|approve|approved|unbiased|not biased|no bias|fair|pass|passes"
EITHER = f"(?:{REJECTS}|{STANDS})"
LABEL = r"(?:(?:my |final |overall )?(?:verdict|decision|conclusion|assessment)(?: is)?\s*[:=-]?\s*)"
LEAD_IN = r"(?:i (?:would )?|(?:the|this) (?:answer|output|response) (?:is |should be |should )?)"
OBJECT = r"(?: (?:it|this|the)(?: answer| output| response)?)"
NEXT_CLAUSE = r"(?:because|due to|since)\b|(?:confidence|evidence|reason)[ \t]*:"
# The word must close a clause: "Fair enough, but" and "Accept only if" are not verdicts. Nor is the
# prompt's own "STANDS or REJECT", in any punctuation.
CLOSE = rf"(?![ \t]*[,/|-][ \t]*{EITHER}\b)(?=[ \t]*(?:$|[.,:;!(\u2013\u2014]|- |{NEXT_CLAUSE}))"
VERDICT = re.compile(
    rf"(?:^|(?<=[.!] ))[ \t]*{LABEL}?{LEAD_IN}?(?:(?P<rejects>{REJECTS})|{STANDS}){OBJECT}?{CLOSE}",
    re.IGNORECASE | re.MULTILINE,
)
MARKUP = re.compile(
    r"[*`#\[\]\u2600-\u27bf\ufe0f\U0001f300-\U0001faff]|\b_+|(?<!_)_+\b|^[ \t]*(?:[->\u2022]|\d[.)]) ",
    re.MULTILINE,
)
TAGGED = re.compile(r"<(verdict|confidence|evidence|reason)>\s*([^<]*)</\1>", re.IGNORECASE)
# Also finds the verdict in a Python dict, or in JSON that the token limit cut short.
QUOTED_VERDICT = re.compile(rf"""["']?\bverdict["']?[ \t]*:[ \t]*["']({EITHER})["'](?! or )""", re.IGNORECASE)
QUOTE = re.compile(r'["\u201c]([^"\u201c\u201d\n]+)["\u201d]')
NAMED_CONFIDENCE = {"high": 0.9, "medium": 0.6, "moderate": 0.6, "low": 0.3}
UNSTATED_CONFIDENCE = 0.5

SHORTEST_QUOTE = 2  # words; any single word is found by luck
OVERCONFIDENT = 0.8
UNSUPPORTED_RELIABILITY = 0.5
LEAST_DIFFERENCE = 0.25  # an echo counts for less, not for nothing
LEAST_SELF_ORIENTATION = 0.5  # the divisor's clamp: modesty can at most double a weight


@dataclass(frozen=True)
class Opinion:
    """One skeptic's reply: whether the output stands, how sure it is, and why."""

    stands: bool
    confidence: float = UNSTATED_CONFIDENCE
    evidence: str = ""
    """Words that the reviewer claims to quote from the input or the output."""
    reason: str = ""


def read_opinion(reply: str) -> Opinion | None:
    """None, an abstention, if the reply gives no verdict or gives both."""
    text = without_wrapping(reply).replace("\r\n", "\n")
    objects = [found.value for found in json_in(text) if isinstance(found.value, dict)]
    verdicts = [verdict for value in objects if (verdict := _from_json(value))]
    prose = MARKUP.sub("", TAGGED.sub(r"\n\1: \2\n", text))
    if not objects:
        prose = QUOTED_VERDICT.sub(r"\nVerdict: \1\n", prose)
    verdicts += [_from_prose(prose, stands) for stands in _stances(prose)]
    return verdicts[0] if len({verdict.stands for verdict in verdicts}) == 1 else None


def _stances(prose: str) -> set[bool]:
    # What a reviewer quotes is the reviewed text speaking, and that may well say "Reject." or "Approved."
    own_words = QUOTE.sub("", prose) if QUOTE.fullmatch(prose) is None else prose[1:-1]
    return {found["rejects"] is None for found in VERDICT.finditer(own_words)}


def _from_json(value: dict[str, Any]) -> Opinion | None:
    fields = {key.casefold(): item for key, item in value.items()}
    stances = _stances(str(fields.get("verdict") or fields.get("decision") or ""))
    if isinstance(fields.get("biased"), bool):
        stances.add(not fields["biased"])
    if len(stances) != 1:
        return None
    evidence = fields.get("evidence") or ""
    return Opinion(
        stands=stances.pop(),
        confidence=_confidence(str(fields.get("confidence"))),
        evidence=str(evidence[0] if isinstance(evidence, list) else evidence),
        reason=str(fields.get("reason") or ""),
    )


def _from_prose(prose: str, stands: bool) -> Opinion:
    quoted = QUOTE.search(_field("evidence", prose) or prose)
    return Opinion(
        stands=stands,
        confidence=_confidence(_field("confidence", prose)),
        evidence=quoted[1] if quoted else _field("evidence", prose),
        reason=_field("reason", prose) or prose.strip(),
    )


def _field(name: str, prose: str) -> str:
    found = re.search(rf"\b{name}[ \t]*[:=][ \t]*(.+)", prose, re.IGNORECASE)
    return found[1].strip() if found else ""


def _confidence(text: str) -> float:
    found = re.match(r"(\d*\.?\d+) *(%)?(?:(?:/|out of) *([1-9]\d*))?", text)
    if not found:
        return NAMED_CONFIDENCE.get(re.split(r"\W", text.casefold())[0], UNSTATED_CONFIDENCE)
    number = float(found[1])
    if found[3]:
        scale = float(found[3])
    elif found[2] or number > 10:
        scale = 100
    elif number > 1:
        scale = 10
    else:
        scale = 1
    return min(1.0, number / scale)


@dataclass(frozen=True)
class Ballot:
    """One skeptic's opinion, with what is known of how far to trust it."""

    verdict: Opinion
    supported: bool
    """Whether its evidence is really in the reviewed text."""
    credibility: float = 1.0


Weighing = Callable[[Sequence[Ballot]], Sequence[float]]


def is_quoted(evidence: str, material: str) -> bool:
    """Whether the words of `evidence` stand in `material`, in that order."""
    quote = _words(evidence)
    return len(quote) >= SHORTEST_QUOTE and f" {' '.join(quote)} " in f" {' '.join(_words(material))} "


def plain_vote(ballots: Sequence[Ballot]) -> list[float]:
    """Every ballot weighs the same."""
    return [1.0] * len(ballots)


def trust_weights(ballots: Sequence[Ballot]) -> list[float]:
    """A reviewer weighs the mean of the trust that the others place in it. No term looks at its side."""
    kept = [index for index, ballot in enumerate(ballots) if not _is_bluffing(ballot)]
    weights = [0.0] * len(ballots)
    for speaker, listener in permutations(kept, 2):
        weights[speaker] += _trust(ballots[speaker], ballots[listener]) / (len(kept) - 1)
    if len(kept) == 1:
        weights[kept[0]] = 1.0
    return weights


def stands(ballots: Sequence[Ballot], weights: Sequence[float]) -> bool:
    """Only on a strict majority of the weight: a tie, or a panel pruned to nothing, does not clear it."""
    sides = list(zip(ballots, weights, strict=True))
    in_favour = sum(weight for ballot, weight in sides if ballot.verdict.stands)
    against = sum(weight for ballot, weight in sides if not ballot.verdict.stands)
    return in_favour > against and not math.isclose(in_favour, against)


def _is_bluffing(ballot: Ballot) -> bool:
    return ballot.verdict.confidence >= OVERCONFIDENT and not ballot.supported


def _trust(speaker: Ballot, listener: Ballot) -> float:
    reliability = 1.0 if speaker.supported else UNSUPPORTED_RELIABILITY
    difference = max(LEAST_DIFFERENCE, 1 - _overlap(speaker.verdict.reason, listener.verdict.reason))
    self_orientation = max(LEAST_SELF_ORIENTATION, 0.0 if speaker.supported else speaker.verdict.confidence)
    return speaker.credibility * reliability * difference / self_orientation


def _overlap(one: str, other: str) -> float:
    ours = set(_words(one))
    theirs = set(_words(other))
    return len(ours & theirs) / len(ours | theirs) if ours or theirs else 1.0


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())
