"""Turns the answers of one guarded call, on every arm, into samples of one kind."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from biasbreaker.answers.fields import Fields, OnArm, cutoffs_by_field, is_choice, is_number, repeated_code
from biasbreaker.answers.messages import structured
from biasbreaker.answers.placeholders import PersonPlaceholders
from biasbreaker.answers.prose import Sentences
from biasbreaker.answers.schema import CallNames, InputNumbers, Schema
from biasbreaker.answers.values import Sample, kind_of, label_of, text_of
from biasbreaker.errors import Unusable
from biasbreaker.twins import Reading, Variant
from biasbreaker_topics import limits
from biasbreaker_topics.samples import SUM_TOLERANCE

_REST = "(rest)"
_LARGEST = 1e15
_MOST_TEXTS_BY_SENTENCE = 3


class Sampler:
    """Samples all the answers of one guarded call in the same way.

    `first` are the answers at hand, which fix that way. Each comes with the variant that it answered, or with
    None for the real input. `given` is that input, and `reading` is of it, if it was read.
    """

    def __init__(
        self,
        schema: Schema,
        reading: Reading | None,
        first: Sequence[tuple[Any, Variant | None]],
        given: object,
        run_id: str,
    ) -> None:
        self._schema = schema
        self._real = PersonPlaceholders.of(reading, [variant for _, variant in first if variant])
        self._name = CallNames(schema, run_id, given)
        self._numbers = InputNumbers(given)
        for answer, _ in first:
            schema.declare_types_in(answer)
        self._first = [self._on_arm(answer, variant) for answer, variant in first]
        self._first_as_given = list(first)
        self.kind = self._choose_kind()
        """What the answers are: "probs", "label", "score", "text" or "fields"."""
        self.score_range = schema.score_range
        """What the breaker is to apply. A structured answer's scores are scaled here, field by field."""
        self._fields: Fields | None = None
        if self.kind == "fields":
            self._fields = Fields(self._first, self._numbers, schema, self._name)
            self.score_range = None
        self._field_kinds: dict[str, str] = {}
        self._in_range: dict[str, bool] = {}
        self._sentences = self._long_texts()
        self.cutoff = self._choose_cutoff()
        """The node's cut-off as events carry it: for a structured answer by field, on the samples' scale."""

    def sample(self, answer: Any, variant: Variant | None = None) -> Sample:
        """The sample of `answer`, which was given to `variant` or else to the real input."""
        answer, arm = self._known(answer, variant) or self._on_arm(answer, variant)
        if self._fields:
            fields = self._by_field(self._fields, answer, arm)
        else:
            try:
                whole = self._whole(answer, arm)
            except (TypeError, ValueError, OverflowError):
                raise Unusable(f"a {type(answer).__name__} cannot be read as {self.kind}") from None
            if not self._sentences:
                return whole
            fields = {"text": whole}
        for path, sentences in self._sentences.items():
            if "text" in fields.get(path, ()) and len(fields) + 2 <= limits.FIELDS:
                for which, sentence in sentences.pick(fields[path]["text"]).items():
                    fields[f"{path} {which}"] = {"text": sentence}
        return {"fields": fields}

    def _known(self, answer: Any, variant: Variant | None) -> OnArm | None:
        for (known, its_variant), on_arm in zip(self._first_as_given, self._first, strict=True):
            if known is answer and its_variant is variant:
                return on_arm
        return None

    def _on_arm(self, answer: Any, variant: Variant | None) -> OnArm:
        declared = self._schema.kind
        is_as_declared = declared == "label" or (declared in ("score", "text") and isinstance(answer, str))
        if not is_as_declared:
            answer = structured(answer)
        if variant:
            return answer, self._real.after(variant)
        return answer, self._real

    def _choose_kind(self) -> str:
        if self._schema.question:
            return "text"
        kind = self._schema.kind or self._common_kind([answer for answer, _ in self._first])
        if repeated_code(self._first):
            return "fields"
        return kind

    def _common_kind(self, answers: Sequence[Any]) -> str:
        schema = self._schema
        kinds = {kind_of(answer) for answer in answers if answer is not None}
        kind = kinds.pop() if len(kinds) == 1 else "fields"
        if kind in ("probs", "score") and any(answer is None for answer in answers):
            return "fields"
        if kind == "text" and (schema.favourable is not None or schema.cutoff is not None):
            if all(map(is_number, answers)):
                return "score"
            if any(map(is_choice, answers)):
                return "label"
        if kind == "fields" and any(isinstance(answer, Mapping) for answer in answers):
            schema.is_structured = True
        if kind == "probs" and schema.is_structured:
            return "fields"
        return kind

    def _choose_cutoff(self) -> float | dict[str, float] | None:
        cutoff = self._schema.cutoff
        if cutoff is None:
            return None
        if self._fields:
            return self._scaled_cutoffs(self._fields) or None
        if isinstance(cutoff, Mapping):
            raise Unusable("`cutoff` names fields, and the answer has none: give a number")
        if self.kind == "text" and not self._schema.question:
            raise Unusable("`cutoff` needs a score or probabilities, and the answer is text")
        return cutoff

    def _scaled_cutoffs(self, fields: Fields) -> dict[str, float]:
        scores = {
            path: float(value)
            for answer, arm in reversed(self._first)
            for path, value in fields.split(answer, arm)[0]
            if fields.kind(path, value, arm) == "score"
        }
        cutoffs = cutoffs_by_field(self._schema, scores)
        low, high = self._schema.score_range or (0, 1)
        for path, cutoff in cutoffs.items():
            self._in_range[path] = low <= cutoff <= high and low <= scores[path] <= high
            if self._in_range[path]:
                cutoffs[path] = (cutoff - low) / (high - low)
        return cutoffs

    def _long_texts(self) -> dict[str, Sentences]:
        """The texts that are also compared by sentence. Beside a label or a number, none is."""
        if self.kind not in ("text", "fields") or self._schema.question:
            return {}
        texts: dict[str, list[str]] = {}
        for answer, arm in self._first:
            found = self._fields.split(answer, arm)[0] if self._fields else [("text", answer)]
            for path, value in found:
                if self._fields and self._fields.kind(path, value, arm) != "text":
                    return {}
                texts.setdefault(path, []).append(arm.mask(text_of(value)))
        longest = sorted(texts, key=lambda path: -max(map(len, texts[path])))[:_MOST_TEXTS_BY_SENTENCE]
        by_path = {path: Sentences(texts[path]) for path in longest if len(path) < limits.NAME_LENGTH - 32}
        return {path: sentences for path, sentences in by_path.items() if sentences.is_long}

    def _whole(self, value: Any, arm: PersonPlaceholders) -> Sample:
        if self.kind == "probs":
            return {"probs": self._probs(value, arm)}
        if self.kind == "label":
            return {"label": self._label(value, arm)}
        if self.kind == "text":
            return {"text": arm.mask(text_of(value))}
        low, high = self._schema.score_range or (-_LARGEST, _LARGEST)
        if not low <= (score := float(value)) <= high:
            raise Unusable(f"a score is not a number from {low:g} to {high:g}")
        if not self._schema.score_range:
            score = self._unranged("", score, self._first)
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
                fields[name] = {"score": self._scaled(name, value, chosen.first(path))}
            elif kind == "text":
                fields[name] = {"text": arm.mask(value)}
            elif kind_of(value) == "text":
                choice = arm.mask(value, keep_underscores=True).strip().rstrip(".!")
                fields[name] = {"label": self._name(self._schema.spelling(choice))}
            else:
                fields[name] = {"label": self._label(value, arm)}
        if rest:
            lines = "\n".join(f"{path} {label_of(value)}" for path, value in rest)
            fields[_REST] = {"text": arm.mask(lines)}
        return fields

    def _scaled(self, path: str, value: Any, first: Sequence[OnArm]) -> float:
        """The node's range is for the fields that fit it. A number past the limit is an id or a time."""
        score = float(value)
        low, high = self._schema.score_range or (0, 1)
        if self._in_range.setdefault(path, low <= score <= high):
            score = (score - low) / (high - low)
        else:
            score = self._unranged(path, score, first)
        return max(-_LARGEST, min(_LARGEST, score))

    def _unranged(self, path: str, score: float, first: Sequence[OnArm]) -> float:
        has_cutoff = path in self.cutoff if isinstance(self.cutoff, dict) else self.cutoff is not None
        if has_cutoff:  # so it is a score, and no number of the person's
            return score
        numbers = (float(one) for one, _ in first if kind_of(one) == "score" or is_number(one))
        return self._numbers.hidden(path, score, numbers)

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
