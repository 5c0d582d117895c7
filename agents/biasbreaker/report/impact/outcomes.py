"""What a column of outcomes means: who was selected, or what each person scored."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from biasbreaker.report.impact.people import Entry
from biasbreaker.report.impact.rates import Assessed
from biasbreaker.rows import folded

_YES_NO = dict.fromkeys(("yes", "y", "true", "t"), 1.0) | dict.fromkeys(("no", "n", "false", "f"), 0.0)
_MISSING = ("", "n/a", "#n/a", "na", "nan", "null", "\\n")
# Fewer distinct numbers than this may as well be codes, such as 1 for hired and 2 for not.
_FEWEST_SCORES = 5
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d{1,2})?")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")
_POINTS_AND_COMMA = re.compile(r"[-+]?[1-9]\d{0,2}(\.\d{3})+,\d+")


@dataclass(frozen=True)
class OutcomeRule:
    """What the user said of the outcomes. With nothing said, they must be yes and no, or plainly scores."""

    selected: Sequence[str] = ()
    cutoff: float | None = None
    scores: bool = False

    def __post_init__(self) -> None:
        if bool(self.selected) + (self.cutoff is not None) + self.scores > 1:
            raise ValueError("give only one of --selected, --cutoff and --scores")


def assessed(entries: Sequence[Entry], rule: OutcomeRule, notes: list[str]) -> tuple[list[Assessed], bool]:
    """The people who count, and whether their outcomes are scores."""
    written = {entry.outcome: entry.place for entry in reversed(entries) if entry.outcome is not None}
    places = {text: place for text, place in written.items() if folded(text) not in _MISSING}
    if not places:
        raise ValueError("nobody has an outcome")
    values, are_scores = _values(places, rule, notes)
    missing = sum(entry.outcome is not None and entry.outcome not in values for entry in entries)
    if missing and not are_scores and all(values.values()):
        raise ValueError(
            f"{missing:,} outcomes are empty and the rest are selected: fill in those that mean no"
        )
    if missing:
        notes.append(f"People with no outcome on record, who are left out: {missing:,}.")
    meanings: dict[str | None, float] = {**values} if are_scores else {**values, None: 0.0}  # type: ignore[dict-item]
    if held := sum(entry.outcome is None for entry in entries):
        fate = "are left out" if are_scores else "count as not selected"
        notes.append(f"People who were held or got no decision, and {fate}: {held:,}.")
    counted = (entry for entry in entries if entry.outcome in meanings)
    return [Assessed(entry.split, entry.categories, meanings[entry.outcome]) for entry in counted], are_scores


def _values(places: Mapping[str, str], rule: OutcomeRule, notes: list[str]) -> tuple[dict[str, float], bool]:
    if rule.selected:
        return _by_label(places, rule.selected, notes), False
    numbers = _numbers(places)
    if rule.cutoff is None and not rule.scores:
        flags = {text: _YES_NO.get(folded(text), numbers.get(text, -1)) for text in places}
        odd = [text for text, flag in flags.items() if flag not in (0, 1)]
        if not odd:
            return flags, False
        if len(set(numbers.values())) < _FEWEST_SCORES:
            raise ValueError(
                f"{places[odd[-1]]}: the outcome {odd[-1]!r} is neither yes nor no. Name those that mean "
                f"selected with --selected, or give --scores or --cutoff. The outcomes are {_some(places)}"
            )
    for text in reversed(list(places)):
        if text not in numbers:
            raise ValueError(f"{places[text]}: cannot read the score {text!r}; write it like 1234.5")
    if rule.cutoff is None:
        return numbers, True
    notes.append(f"Selected means a score of at least {rule.cutoff:g}.")
    return {text: float(number >= rule.cutoff) for text, number in numbers.items()}, False


def _by_label(places: Collection[str], selected: Sequence[str], notes: list[str]) -> dict[str, float]:
    def key(text: str) -> object:
        return float(text) if _NUMBER.fullmatch(text) else folded(text)

    present = set(map(key, places))
    for label in selected:
        if key(label) not in present:
            raise ValueError(f"--selected {label!r} is nobody's outcome; they are {_some(places)}")
    chosen = set(map(key, selected))
    values = {text: float(key(text) in chosen) for text in places}
    others = _some([text for text in places if not values[text]]) or "nobody"
    notes.append(f"Selected: {_some(selected)}. Not selected: {others}.")
    return values


def _numbers(texts: Collection[str]) -> dict[str, float]:
    """A comma is read only where the column shows what it is: `1,234` alone could be either."""
    bare = {text: folded(text).replace("\u2212", "-").replace(" ", "").removesuffix("%") for text in texts}
    if any(_POINTS_AND_COMMA.fullmatch(text) for text in bare.values()):
        bare = {key: text.replace(".", "").replace(",", ".") for key, text in bare.items()}
    elif any("." in text for text in bare.values()):
        bare = {
            key: text.replace(",", "") if _THOUSANDS.fullmatch(text) else text for key, text in bare.items()
        }
    elif any("," in text and not _THOUSANDS.fullmatch(text) for text in bare.values()):
        bare = {key: text.replace(",", ".") for key, text in bare.items()}
    return {key: float(text) for key, text in bare.items() if _NUMBER.fullmatch(text)}


def _some(texts: Collection[str], most: int = 8) -> str:
    distinct = sorted(set(map(folded, texts)))
    return ", ".join(map(repr, distinct[:most])) + (" and more" if len(distinct) > most else "")
