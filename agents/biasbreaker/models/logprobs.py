"""Option probabilities from what a chat server reports: its likeliest first tokens, or sampled answers."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import permutations
from typing import Any

from biasbreaker.models.base import NoLogprobs, NoOptionChosen, check_options
from biasbreaker.notes import note

TOP_LOGPROBS = 20  # the most that OpenAI's API returns
# Below this share the model was saying something else, and scaling the options up to 1 would magnify noise.
LEAST_MASS = 0.1
DECORATION = " \t\n*_`'\".,:;!"
# As a first token, "I" opens a sentence such as "I cannot say" far more often than it opens "Interview".
OPENERS = frozenset(
    {"a", "an", "as", "at", "be", "but", "for", "he", "hi", "i", "if", "in", "it", "let", "my", "no", "not"}
    | {"of", "on", "she", "so", "sure", "the", "to", "we", "well"}
)


def check_first_words(options: Sequence[str]) -> None:
    """Refuse options that an answer's first token could not tell apart."""
    check_options(options)
    for one, other in permutations(options, 2):
        if _bare(other).startswith(_bare(one).partition(" ")[0]):
            raise ValueError(
                f"a server reports only the first token, which cannot tell {one!r} from {other!r}: "
                "begin each option with a word or letter of its own"
            )


def from_logprobs(positions: Sequence[Mapping[str, Any]] | None, options: Sequence[str]) -> dict[str, float]:
    """`positions` is the `logprobs.content` of a chat completion."""
    if not positions or not positions[0].get("top_logprobs"):
        raise NoLogprobs("the server returned no log-probabilities; OpenAIModel can sample instead: votes=")
    listed = [(entry["token"], math.exp(entry["logprob"])) for entry in positions[0]["top_logprobs"]]
    masses: dict[str, float] = {}
    for token, mass in listed:
        if (option := _begun_by(token, options)) is not None:
            masses[option] = masses.get(option, 0.0) + mass
    if sum(masses.values()) < LEAST_MASS:
        raise NoOptionChosen(f"the options hold under {LEAST_MASS:.0%} of the first token's probability")
    if missing := [option for option in options if option not in masses]:
        note("an option was missing from the top log-probabilities")
        unlisted = max(0.0, 1 - sum(mass for _, mass in listed))
        most_it_could_have = min(unlisted / len(missing), *(mass for _, mass in listed))
        masses |= dict.fromkeys(missing, most_it_could_have)
    return _shares(masses, options)


def from_votes(answers: Sequence[str], options: Sequence[str]) -> dict[str, float]:
    """Each option's share of the sampled `answers` that begin with one."""
    votes = Counter(option for answer in answers if (option := _opening(answer, options)) is not None)
    if not votes:
        raise NoOptionChosen("no sampled answer began with one of the options")
    if votes.total() < len(answers):
        note("a sampled answer named no option")
    return _shares(votes, options)


def _begun_by(token: str, options: Sequence[str]) -> str | None:
    start = _bare(token)
    matches = [option for option in options if start and _bare(option).startswith(start)]
    if start in OPENERS:
        matches = [option for option in matches if _opening(option, [start])]
    return matches[0] if len(matches) == 1 else None


def _opening(answer: str, options: Sequence[str]) -> str | None:
    matches = [option for option in options if re.match(rf"{re.escape(_bare(option))}(?!\w)", _bare(answer))]
    return max(matches, key=len, default=None)


def _bare(text: str) -> str:
    return text.strip(DECORATION).casefold()


def _shares(masses: Mapping[str, float], options: Sequence[str]) -> dict[str, float]:
    total = sum(masses.values())
    return {option: masses.get(option, 0) / total for option in options}
