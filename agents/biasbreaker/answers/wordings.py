"""Puts a score in one place in every answer of a call, however each of them words it."""

from collections.abc import Sequence
from typing import Any

from biasbreaker.answers.decisions import score_in
from biasbreaker.answers.fields import is_choice
from biasbreaker.answers.reading import PROSE, Stated
from biasbreaker.answers.values import Rating
from biasbreaker.notes import note

UNDECIDED = "no decision was found in an answer"

_NUMBERS = (int, float, Rating)


def aligned(answer: Any, first: Sequence[Any]) -> Any:
    """`answer` with its score where the `first` answers have theirs. All are as `read` gave them.

    A sentence alone may only describe the person, but beside "Score: 40" it is searched for a score.
    Prose that lacks the score or the verdict of the others is noted.
    """
    if type(answer) is dict:
        records = [one for one in first if type(one) is dict]
        return {
            key: _aligned_field(item, [one[key] for one in records if key in one])
            for key, item in answer.items()
        }
    if type(answer) is list:
        lists = [one for one in first if type(one) is list]
        return [aligned(item, [one[at] for one in lists if at < len(one)]) for at, item in enumerate(answer)]
    if type(answer) in _NUMBERS:
        return Stated(score=answer) if any(map(_is_worded_score, first)) else answer
    if type(answer) not in (str, Stated):
        return answer
    said = answer if isinstance(answer, Stated) else {PROSE: answer}
    if not any(type(one) in _NUMBERS or _has_score(one) for one in first):
        if "verdict" not in said and any(isinstance(one, Stated) and "verdict" in one for one in first):
            note(UNDECIDED)
        return answer
    score = said["score"] if "score" in said else score_in(said[PROSE])
    if score is None:
        note(UNDECIDED)
        return answer
    return Stated(said, score=score) if any(map(_is_worded_score, first)) else score


def _aligned_field(value: Any, first: Sequence[Any]) -> Any:
    """In a field of numbers, a word such as "none" is an answer of its own, and is compared as one."""
    if is_choice(value) and not any(isinstance(one, Stated) for one in first):
        return value
    return aligned(value, first)


def _has_score(answer: Any) -> bool:
    return isinstance(answer, dict) and type(answer.get("score")) in _NUMBERS


def _is_worded_score(answer: Any) -> bool:
    """Whether it gives a score, and is more than the bare number."""
    if isinstance(answer, Stated) and "score" not in answer:
        answer = answer[PROSE]
    return _has_score(answer) or (type(answer) is str and score_in(answer) is not None)
