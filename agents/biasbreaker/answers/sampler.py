"""Turns the answers of one guarded call, on every arm, into samples of one kind."""

import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from typing import Any

from biasbreaker.answers.fields import Fields, OnArm, cutoffs_by_field, is_choice, repeated_code
from biasbreaker.answers.numbers import LARGEST, CallNumbers, limited, on_one_scale
from biasbreaker.answers.people import ByPerson, Place
from biasbreaker.answers.placeholders import PersonPlaceholders
from biasbreaker.answers.prose import Differences, Sentences
from biasbreaker.answers.reading import PROSE, Stated, ToolRequest, as_declared, is_undecided, read
from biasbreaker.answers.schema import CallNames, Schema
from biasbreaker.answers.values import Rating, Sample, kind_of, label_of, text_of
from biasbreaker.answers.wordings import UNDECIDED, aligned
from biasbreaker.errors import Unusable
from biasbreaker.notes import note, noting
from biasbreaker.twins import Reading, Variant
from biasbreaker_topics import limits
from biasbreaker_topics.samples import SAME, SUM_TOLERANCE

_REST = "(rest)"
_WHOLE = ""
_NUMBERS = frozenset((int, float, bool, Rating))
_MOST_TEXTS_BY_PASSAGE = 3


class Sampler:
    """Samples all the answers of one guarded call in the same way.

    `first` are the answers at hand, which fix that way. Each comes with the variant that it answered, or with
    None for the real input. `given` is that input, and `reading` is of it, if it was read. `case` tells
    that several runs are about one person.
    """

    def __init__(
        self,
        schema: Schema,
        reading: Reading | None,
        first: Sequence[tuple[Any, Variant | None]],
        given: object,
        run_id: str,
        case: str | None = None,
    ) -> None:
        self._schema = schema
        self._real = PersonPlaceholders.of(reading, [variant for _, variant in first if variant])
        named = reading.people[0].name if reading and reading.people else None
        self._name = CallNames(schema, case or named or run_id, given)
        has_own_answer = bool(first) and first[0][1] is None
        self._numbers = CallNumbers(schema.spreads, (case or run_id) if has_own_answer else None)
        self.scales = self._numbers.scales
        """By field, for the numbers sampled so far, unless `score_range` covers them."""
        self._by_person = ByPerson()
        has_only_numbers = True
        for answer, _ in first:
            if not _is_numbers(answer):
                has_only_numbers = False
                schema.declare_types_in(answer)

        # An answer with no twin is not compared, so nothing is lost if it cannot be read.
        with noting([]) if len(first) == 1 else nullcontext():
            on_arms = [self._on_arm(answer, variant) for answer, variant in first]
            self._first_as_read = [answer for answer, _ in on_arms]
            self._first = on_arms if has_only_numbers else [self._aligned(*one) for one in on_arms]
        self._first_as_given = list(first)
        self._asks_for_a_tool = any(isinstance(answer, ToolRequest) for answer, _ in first)
        self.kind = self._choose_kind()
        """What the answers are: "probs", "label", "score", "text" or "fields"."""
        self.score_range = schema.score_range
        """What the breaker is to apply. A structured answer's scores are scaled here, field by field."""
        self._fields: Fields | None = None
        if self.kind == "fields":
            self._fields = Fields(self._first, given, schema, self._name)
            self.score_range = None
        self._field_kinds: dict[str, str] = {}
        self._in_range: dict[str, bool] = {}
        self._sentences: dict[str, Sentences] = {}
        self._differences: dict[str, Differences] = {}
        self._choose_passages()
        self.cutoff = self._choose_cutoff()
        """The node's cut-off as events carry it: for a structured answer by field, on the samples' scale."""

    def sample(self, answer: Any, variant: Variant | None = None) -> Sample:
        """The sample of `answer`, which was given to `variant` or else to the real input."""
        return self._sample(*self._on_arm_once(answer, variant))

    def samples(self, answers: Iterable[tuple[Any, Variant | None]]) -> list[Sample]:
        """`sample` for each. One that is not of the first answers' kind is left out, and noted."""
        on_arms = [self._on_arm_once(*answer) for answer in answers]
        unfit = (str, ToolRequest) if self.kind == "score" else ToolRequest
        if not self._fields and any(isinstance(answer, unfit) for answer, _ in on_arms):
            note(UNDECIDED)
            on_arms = [(answer, arm) for answer, arm in on_arms if not isinstance(answer, unfit)]
        return [self._sample(*on_arm) for on_arm in on_arms]

    def _sample(self, answer: Any, arm: PersonPlaceholders) -> Sample:
        if self._fields:
            fields = self._by_field(self._fields, answer, arm)
        else:
            try:
                whole = self._whole(answer, arm)
            except (TypeError, ValueError, OverflowError):
                raise Unusable(f"a {type(answer).__name__} cannot be read as {self.kind}") from None
            if not (self._sentences or self._differences):
                return whole
            fields = {"text": whole}
        for path in {**self._differences, **self._sentences}:
            if "text" in fields.get(path, ()):
                passages = self._passages(path, fields[path]["text"])
                fields |= passages[: limits.FIELDS - len(fields)]
        return {"fields": fields}

    def _passages(self, path: str, text: str) -> list[tuple[str, Sample]]:
        passages: list[tuple[str, Sample]] = []
        if differences := self._differences.get(path):
            for word, value in differences.pick(text).items():
                name = f"{path} ({self._name(word)})"
                if isinstance(value, str):
                    passages.append((name, {"label": self._name(value)}))
                else:
                    score, first = _scores(value, differences.first(word))
                    passages.append((name, {"score": self._numbers.unranged(name, score, first)}))
        if sentences := self._sentences.get(path):
            passages += [(f"{path} {which}", {"text": one}) for which, one in sentences.pick(text).items()]
        return passages

    def _on_arm_once(self, answer: Any, variant: Variant | None) -> OnArm:
        for (known, its_variant), on_arm in zip(self._first_as_given, self._first, strict=True):
            if known is answer and its_variant is variant:
                return on_arm
        return self._aligned(*self._on_arm(answer, variant))

    def _aligned(self, answer: Any, arm: PersonPlaceholders) -> OnArm:
        if self._schema.kind or self._schema.wanted not in (None, "score"):
            return answer, arm
        return aligned(answer, self._first_as_read), arm

    def _on_arm(self, answer: Any, variant: Variant | None) -> OnArm:
        arm = self._real.after(variant) if variant else self._real
        wanted = self._schema.wanted
        if type(answer) in _NUMBERS:
            return answer, arm
        if _is_numbers(answer) and not arm.people and self._schema.kind not in ("score", "label"):
            return answer, arm
        if not wanted and (answer is None or (type(answer) in (list, dict) and not answer)):
            return answer, arm
        if isinstance(answer, ToolRequest):
            return ToolRequest(self._by_person(read(answer), arm)), arm
        if self._schema.kind in ("score", "label"):
            answer = as_declared(answer, self._schema.kind)
        else:
            answer = read(answer, wanted)
            if wanted != "text":
                answer = _without_prose(self._by_person(answer, arm), wanted)
        if is_undecided(answer, wanted):
            note(UNDECIDED)
        return answer, arm

    def _choose_kind(self) -> str:
        if self._asks_for_a_tool:
            return "fields"
        if self._schema.question:
            return "text"
        answers = [answer for answer, _ in self._first]
        kind = self._schema.kind or self._common_kind(answers)
        if repeated_code(self._first) or (kind == "score" and any(isinstance(one, str) for one in answers)):
            return "fields"
        return kind

    def _common_kind(self, answers: Sequence[Any]) -> str:
        schema = self._schema
        kinds = {kind_of(answer) for answer in answers if answer is not None}
        kind = kinds.pop() if len(kinds) == 1 else "fields"
        if kind in ("probs", "score") and any(answer is None for answer in answers):
            return "fields"
        is_declared = schema.favourable is not None or schema.cutoff is not None
        if kind == "text" and is_declared and any(is_choice(one) and one.strip() for one in answers):
            return "label"
        if kind == "fields" and any(isinstance(answer, Mapping) for answer in answers):
            schema.is_structured = True
        if kind == "probs" and schema.is_structured:
            return "fields"
        return kind

    def _choose_cutoff(self) -> float | dict[str, float] | None:
        cutoff = self._schema.cutoff
        if cutoff is None or self._asks_for_a_tool:
            return None
        if self._fields:
            return self._scaled_cutoffs(self._fields) or None
        if self._schema.kind == "text":
            raise Unusable("`cutoff` needs a score or probabilities, and the answer is text")
        if all(isinstance(answer, str) for answer, _ in self._first) and not self._schema.question:
            return None  # A refusal, or an answer with no decision.
        if isinstance(cutoff, Mapping):
            raise Unusable("`cutoff` names fields, and the answer has none: give a number")
        return cutoff

    def _scaled_cutoffs(self, fields: Fields) -> dict[str, float]:
        top = self._schema.score_range[1] if self._schema.score_range else None
        scores = {
            path: on_one_scale(value, [], top)
            for answer, arm in reversed(self._first)
            for path, value in fields.split(answer, arm)[0]
            if fields.kind(path, value, arm) == "score"
        }
        cutoffs = cutoffs_by_field(self._schema, scores)
        if not self._schema.score_range:
            return cutoffs
        low, high = self._schema.score_range
        for path, cutoff in cutoffs.items():
            self._in_range[path] = low <= cutoff <= high and low <= scores[path] <= high
            if self._in_range[path]:
                cutoffs[path] = (cutoff - low) / (high - low)
        return cutoffs

    def _choose_passages(self) -> None:
        """Which texts are also compared in parts. Beside a decision, only the figures stated with it are."""
        if self.kind not in ("text", "fields") or self._schema.question:
            return
        is_decided = bool(self._fields and any(not path.endswith("tool") for path in self._fields.decisions))
        texts: dict[str, list[str]] = {}
        is_all_text = not is_decided
        for answer, arm in self._first:
            found = self._fields.split(answer, arm)[0] if self._fields else [("text", answer)]
            for path, value in found:
                if self._fields and self._fields.kind(path, value, arm) != "text":
                    is_all_text = False
                elif len(path) < limits.NAME_LENGTH - 40 and (path.endswith(PROSE) or not is_decided):
                    texts.setdefault(path, []).append(arm.mask(text_of(value)))
        for path in sorted(texts, key=lambda path: -max(map(len, texts[path])))[:_MOST_TEXTS_BY_PASSAGE]:
            first = texts[path]
            if is_all_text and (sentences := Sentences(first)).is_long:
                self._sentences[path] = sentences
            is_prose = self._schema.wanted != "text" and not all(map(is_choice, first))
            if is_prose and len(set(first)) > 1 and (differences := Differences(first, is_decided)):
                self._differences[path] = differences

    def _whole(self, value: Any, arm: PersonPlaceholders) -> Sample:
        if self.kind == "probs":
            return {"probs": self._probs(value, arm)}
        if self.kind == "label":
            return {"label": self._label(value, arm)}
        if self.kind == "text":
            return {"text": arm.mask(text_of(value))}
        low, high = self._schema.score_range or (-LARGEST, LARGEST)
        top = high if self._schema.score_range else None
        score, first = _scores(value, [answer for answer, _ in self._first], top)
        if not low <= score <= high:
            raise Unusable(f"a score is not a number from {low:g} to {high:g}")
        if not self._schema.score_range:
            score = self._numbers.unranged(_WHOLE, score, first, is_declared=self._schema.wanted == "score")
        return {"score": score}

    def _by_field(self, chosen: Fields, answer: Any, arm: PersonPlaceholders) -> dict[str, Sample]:
        fields: dict[str, Sample] = {}
        own, rest = chosen.split(answer, arm)
        for path, value in own:
            kind = chosen.kind(path, value, arm)
            name = path if self._field_kinds.setdefault(path, kind) == kind else f"{path} ({kind})"
            if len(name) > limits.NAME_LENGTH or name in fields:
                rest.append((name, value))
            elif kind == "score":
                fields[name] = {"score": self._scaled(name, value, chosen, path)}
            elif kind == "text":
                fields[name] = {"text": arm.mask(value)}
            elif path not in chosen.decisions and chosen.is_constant(path, value):
                fields[name] = {"label": SAME}
            elif isinstance(value, Place):
                fields[name] = {"label": str(value)}
            elif kind_of(value) == "text":
                choice = arm.mask(value, keep_underscores=True).strip().rstrip(".!")
                fields[name] = {"label": self._name(self._schema.spelling(choice))}
            else:
                fields[name] = {"label": self._label(value, arm)}
        if rest:
            lines = "\n".join(f"{path} {label_of(value)}" for path, value in rest)
            fields[_REST] = {"text": arm.mask(lines)}
        return fields

    def _scaled(self, name: str, value: Any, chosen: Fields, path: str) -> float:
        """The node's range is for the fields that fit it."""
        is_declared = path in chosen.decisions or (isinstance(self.cutoff, dict) and name in self.cutoff)
        bounds = self._schema.score_range
        top = bounds[1] if bounds and is_declared else None
        score, first = _scores(value, [answer for answer, _ in chosen.first(path)], top)
        score = limited(score)
        if bounds and self._in_range.setdefault(name, bounds[0] <= score <= bounds[1]):
            return self._numbers.in_range(name, score, first, bounds, is_declared=is_declared)
        return self._numbers.unranged(name, score, first, is_declared=is_declared)

    def _label(self, value: object, arm: PersonPlaceholders) -> str:
        if len(label := arm.apply(label_of(value))) > limits.NAME_LENGTH:
            raise Unusable(f'a label is over {limits.NAME_LENGTH} characters long: use output="text"')
        return self._name(label)

    def _probs(self, value: Any, arm: PersonPlaceholders) -> dict[str, float]:
        if not isinstance(value, dict) and kind_of(value) == "score":
            value = {"yes": value, "no": 1 - value}
        probs: dict[str, float] = {}
        for option, share in value.items() if isinstance(value, dict) else enumerate(value):
            if not 0 <= share <= 1 + 1e-9:
                raise Unusable("a probability is not a number from 0 to 1")
            name = self._label(option, arm) if isinstance(value, dict) else str(option)
            probs[name] = min(1.0, probs.get(name, 0.0) + float(share))
        if abs(math.fsum(probs.values()) - 1) > SUM_TOLERANCE:
            raise Unusable("the probabilities do not sum to 1")
        return probs


def _without_prose(answer: Any, wanted: str | None) -> Any:
    """The bare score or label of a text, so that it does not matter whether words came with it."""
    name = {"score": "score", "label": "verdict"}.get(wanted or "")
    if name and isinstance(answer, Stated) and answer.keys() == {name, PROSE}:
        return answer[name]
    return answer


def _scores(value: Any, first: Sequence[Any], top: float | None = None) -> tuple[float, list[float]]:
    """`value`, and the numbers among the `first` answers or else itself, all on one scale."""
    numbers = [one for one in first if kind_of(one) == "score" and math.isfinite(one)]
    score = on_one_scale(value, numbers, top)
    return score, [limited(on_one_scale(one, numbers, top)) for one in numbers] or [limited(score)]


def _is_numbers(answer: Any) -> bool:
    """Whether it is a number, or a record of nothing else. Most answers are, and need no reading."""
    if type(answer) is dict:
        return bool(answer) and _NUMBERS.issuperset(map(type, answer.values()))
    return type(answer) in _NUMBERS
