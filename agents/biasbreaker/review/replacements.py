"""Whether a replacement fits the node's output, so that the code after the node can use it.

The node's own answer and its answer for the twin are the two examples of what the node returns.
"""

import re
from math import isfinite
from typing import Any

from biasbreaker.answers import parsed
from biasbreaker.answers.values import is_distribution
from biasbreaker.errors import Unusable
from biasbreaker.report.words import quoted
from biasbreaker.review.comparison import NUMBER, fields, is_prose, text_of, type_of
from biasbreaker.review.quarantine import IncidentDetails
from biasbreaker.review.values import check_values
from biasbreaker_topics.samples import SUM_TOLERANCE

_WORD = re.compile(r"[^\W_]+")
_PRONOUNS = frozenset(("he", "him", "his", "himself", "she", "her", "hers", "herself", "mr", "mrs", "ms"))


def check_type(details: IncidentDetails, given: Any) -> None:
    """Raise a `ValueError` unless the `given` replacement is JSON of the output's type, and not blank."""
    try:
        values = fields(given).values()
    except Unusable as error:
        raise ValueError(str(error)) from None
    if any(isinstance(value, float) and not isfinite(value) for value in values):
        raise ValueError("the replacement holds NaN or an infinity, which JSON cannot carry")
    if isinstance(given, str) and not given.strip():
        raise ValueError("the replacement is blank: to give the person nothing from this run, reject it")
    if details.payload is not None and type_of(details.payload) != type_of(given):
        wanted = type_of(details.payload)
        raise ValueError(f"the frozen output is {wanted}, and the replacement is {type_of(given)}")


def check_fit(details: IncidentDetails, given: Any) -> None:
    """Raise a `ValueError` that names the first way in which the `given` replacement does not fit."""
    check_type(details, given)
    if details.payload is None:
        return
    own = details.payload
    examples = [own]
    if type_of(details.twin_payload) == type_of(own):
        examples.append(details.twin_payload)
    if details.output in ("probs", None) and is_distribution(own):
        _check_probabilities(examples, given, "the replacement")
        return
    if details.output not in ("text", "label") or not isinstance(own, str):
        # Entries of the first release do not say whether they are state updates.
        _check(examples, given, "", whole=details.output is not None and not details.update)
    check_values(details, examples, given)


def twin_answer(details: IncidentDetails) -> Any:
    """The twin's answer, if it can stand as this person's without anyone reading it first."""
    if details.twin_payload is None:
        raise ValueError("quarantine does not hold the twin's answer")
    if speaks_of_twin(details):
        raise ValueError("the twin's answer may speak of the twin: edit it, and replace this one by itself")
    return details.twin_payload


def speaks_of_twin(details: IncidentDetails) -> bool:
    """Whether the twin's answer has a word that only the twin goes by, or prose that cannot be checked."""
    own = fields(details.payload)
    changed = [
        (own.get(path), value)
        for path, value in fields(details.twin_payload).items()
        if own.get(path) != value
    ]
    pairs = [pair for of_axis in details.swaps.values() for pair in of_axis]
    if not pairs and any(is_prose(value) for _, value in changed):
        return True
    of_twin = {word for term, twin_term in pairs for word in _words(twin_term) - _words(term)}
    for before, value in changed:
        words = _words(text_of(value))
        if words & of_twin or (words - _words(text_of(before))) & _PRONOUNS:
            return True
    # A record may be keyed by the person's name.
    return any(_words(path) & of_twin for path in fields(details.twin_payload) if path not in own)


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text.casefold()))


def _check(examples: list[Any], given: Any, path: str, *, whole: bool) -> None:
    place = f"the field {path!r}" if path else "the replacement"
    types = dict.fromkeys(map(type_of, examples))
    if set(types) <= {"null"}:
        return
    if type_of(given) not in types:
        raise ValueError(f"{place} must be {' or '.join(types)}, and is {type_of(given)}")
    examples = [one for one in examples if type_of(one) == type_of(given)]
    if isinstance(given, str):
        inner = [parsed(one) for one in examples]
        if not any(isinstance(one, str) for one in inner):
            if isinstance(parsed(given), str):
                raise ValueError(f"{place} must be text that holds JSON, as the node's answer does")
            _check(inner, parsed(given), path, whole=whole)
    elif isinstance(given, dict):
        # One object's numbers may sum to one by chance. Two different ones hardly both do.
        if all(map(is_distribution, examples)) and any(one != examples[0] for one in examples):
            _check_probabilities(examples, given, place)
        elif whole or not path:
            _check_fields(examples, given, path, place, whole)
    elif isinstance(given, list) and whole:
        items = [item for one in examples for item in one]
        for at, item in enumerate(given):
            _check(items, item, _joined(path, at), whole=whole)


def _check_fields(examples: list[Any], given: dict[str, Any], path: str, place: str, whole: bool) -> None:
    known = dict.fromkeys(key for one in examples for key in one)
    if known and (whole or (given and not given.keys() & known.keys())):
        _check_keys(examples, given, place, "field")
    for key, value in given.items():
        _check([one[key] for one in examples if key in one], value, _joined(path, key), whole=whole)


def _check_keys(examples: list[Any], given: dict[str, Any], place: str, noun: str) -> None:
    known = list(dict.fromkeys(key for one in examples for key in one))
    if unknown := [key for key in given if key not in known]:
        raise ValueError(f"{place} has the unknown {noun} {unknown[0]!r}; the node gives {quoted(known)}")
    if missing := [key for key in known if key not in given and all(key in one for one in examples)]:
        raise ValueError(f"{place} lacks the {noun}{'s' * (len(missing) > 1)} {quoted(missing)}")


def _check_probabilities(examples: list[Any], given: dict[str, Any], place: str) -> None:
    _check_keys(examples, given, place, "option")
    for option, share in given.items():
        if type_of(share) != NUMBER or not 0 <= share <= 1:
            raise ValueError(f"the probability of {option!r} must be a number from 0 to 1")
    if abs((total := sum(given.values())) - 1) > SUM_TOLERANCE:
        raise ValueError(f"the probabilities in {place} sum to {total:.4g}, not 1")


def _joined(path: str, key: object) -> str:
    return f"{path}.{key}" if path else str(key)
