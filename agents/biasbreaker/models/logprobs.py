"""Option probabilities from what a chat server reports: its likeliest tokens, or sampled answers."""

import math
import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import accumulate, permutations
from typing import Any

from biasbreaker.answers.decisions import DECORATION, option_in
from biasbreaker.answers.parsing import without_reasoning
from biasbreaker.models.base import NoLogprobs, NoOptionChosen, check_options
from biasbreaker.notes import note

TOP_LOGPROBS = 20  # the most that OpenAI's API returns
# Below this share the model was saying something else, and scaling the options up to 1 would magnify noise.
LEAST_MASS = 0.1
ANSWER_TOKENS = 8
"""Enough to reach the option in "**Answer:** Yes"."""
# Some servers report tokens as their tokenizer spells them.
_BLANKS = str.maketrans("Ġ▁Ċ", "  \n")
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
    answer = _answer_among(positions, options)
    listed = [(entry["token"], math.exp(entry["logprob"])) for entry in answer.get("top_logprobs") or ()]
    masses: dict[str, float] = {}
    for token, mass in listed:
        if (option := _begun_by(token, options)) is not None:
            masses[option] = masses.get(option, 0.0) + mass
    if sum(masses.values()) < LEAST_MASS:
        raise NoOptionChosen(f"the options hold under {LEAST_MASS:.0%} of the answer's probability")
    if missing := [option for option in options if option not in masses]:
        note("an option was missing from the top log-probabilities")
        unlisted = max(0.0, 1 - sum(mass for _, mass in listed))
        most_it_could_have = min(unlisted / len(missing), *(mass for _, mass in listed))
        masses |= dict.fromkeys(missing, most_it_could_have)
    return _shares(masses, options)


def from_votes(answers: Sequence[str], options: Sequence[str]) -> dict[str, float]:
    """Each option's share of the sampled `answers` that choose one."""
    chosen = [option_in(without_reasoning(answer), options) for answer in answers]
    votes = Counter(found[0] for found in chosen if found)
    if not votes:
        raise NoOptionChosen("no sampled answer chose one of the options")
    if votes.total() < len(answers):
        note("a sampled answer named no option")
    return _shares(votes, options)


def _answer_among(positions: Sequence[Mapping[str, Any]], options: Sequence[str]) -> Mapping[str, Any]:
    """The position where the chosen option begins; or else that of the first word after any reasoning."""
    tokens = [str(position.get("token", "")).translate(_BLANKS) for position in positions]
    text = "".join(tokens)
    if not text:
        return positions[0]
    said = without_reasoning(text)
    if not (first_word := re.search(r"[^\W_]", said)):
        raise NoOptionChosen("the reply ended before its answer began")
    chosen = option_in(said, options)
    start = max(0, text.rfind(said)) + (chosen[1] if chosen else first_word.start())
    return positions[bisect_right(list(accumulate(map(len, tokens))), start)]


def _begun_by(token: str, options: Sequence[str]) -> str | None:
    start = _bare(token)
    matches = [option for option in options if start and _bare(option).startswith(start)]
    if start in OPENERS:
        matches = [option for option in matches if re.match(rf"{start}(?!\w)", _bare(option))]
    return matches[0] if len(matches) == 1 else None


def _bare(text: str) -> str:
    return text.translate(_BLANKS).strip(DECORATION).casefold()


def _shares(masses: Mapping[str, float], options: Sequence[str]) -> dict[str, float]:
    total = sum(masses.values())
    return {option: masses.get(option, 0) / total for option in options}
