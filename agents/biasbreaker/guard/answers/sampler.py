"""Turns the answers of one guarded call, on every arm, into samples of one kind."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from biasbreaker.errors import Unusable
from biasbreaker.guard.answers.cutoffs import by_field
from biasbreaker.guard.answers.fields import Answer, Fields, is_choice, is_number, repeated_code
from biasbreaker.guard.answers.numbers import InputNumbers
from biasbreaker.guard.answers.placeholders import PersonPlaceholders
from biasbreaker.guard.answers.reads import Question
from biasbreaker.guard.answers.schema import CallNames
from biasbreaker.guard.answers.sentences import Sentences
from biasbreaker.guard.answers.structure import structured
from biasbreaker.guard.answers.values import kind_of, label_of, text_of
from biasbreaker.guard.node import Node
from biasbreaker.twins import Reading, Variant
from biasbreaker_topics import limits
from biasbreaker_topics.samples import SUM_TOLERANCE

Sample = dict[str, Any]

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
        node: Node,
        reading: Reading | None,
        first: Sequence[tuple[Any, Variant | None]],
        given: object,
        run_id: str,
    ) -> None:
        self._real = PersonPlaceholders.of(reading, [variant for _, variant in first if variant])
        self._node, self._name = node, CallNames(node.schema, run_id, given)
        self._options: Mapping[str, Any] = node.options
        self._numbers = InputNumbers(given)
        self._is_read = isinstance(self._options.get("output"), Question)
        for answer, _ in first:
            node.schema.declare_types_in(answer)
        self._first = arms = [(self._structured(answer), self._arm(variant)) for answer, variant in first]
        self._prepared = list(zip(first, arms, strict=True))
        kind = "text" if self._is_read else node.kind or self._common_kind([answer for answer, _ in arms])
        self.kind = "fields" if repeated_code(arms) and not self._is_read else kind
        """What the answers are: "probs", "label", "score", "text" or "fields"."""
        self._fields = Fields(arms, self._numbers, node.schema, self._name) if self.kind == "fields" else None
        self._field_kinds: dict[str, str] = {}
        self._in_range: dict[str, bool] = {}
        self.score_range = None if self._fields else node.score_range
        """What the breaker is to apply. A structured answer's scores are scaled here, field by field."""
        self._sentences = self._long_texts()
        self._cutoffs = self._cutoffs_by_field()
        self.cutoff = self._options.get("cutoff") if self._cutoffs is None else self._cutoffs or None
        """The node's cut-off as events carry it: for a structured answer by field, on the samples' scale."""

    def sample(self, answer: Any, variant: Variant | None = None) -> Sample:
        known = (done for (one, its), done in self._prepared if one is answer and its is variant)
        answer, arm = next(known, None) or (self._structured(answer), self._arm(variant))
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
                picked = sentences.pick(fields[path]["text"])
                fields |= {f"{path} {which}": {"text": sentence} for which, sentence in picked.items()}
        return {"fields": fields}

    def _arm(self, variant: Variant | None) -> PersonPlaceholders:
        return self._real.after(variant) if variant else self._real

    def _cutoffs_by_field(self) -> dict[str, float] | None:
        cutoff, fields = self._options.get("cutoff"), self._fields
        if cutoff is None or fields is None:
            if isinstance(cutoff, Mapping):
                raise Unusable("`cutoff` names fields, and the answer has none: give a number")
            if cutoff is not None and self.kind == "text" and not self._is_read:
                raise Unusable("`cutoff` needs a score or probabilities, and the answer is text")
            return None
        scores = {
            path: float(value)
            for answer, arm in reversed(self._first)
            for path, value in fields.split(answer, arm)[0]
            if fields.kind(path, value, arm) == "score"
        }
        cutoffs = by_field(cutoff, scores, self._node.score_range, self._options.get("favourable"))
        low, high = self._node.score_range or (0, 1)
        for path, value in cutoffs.items():
            self._in_range[path] = all(low <= one <= high for one in (value, scores[path]))
        return {p: (v - low) / (high - low) if self._in_range[p] else v for p, v in cutoffs.items()}

    def _structured(self, answer: Any) -> Any:
        is_as_declared = self._node.kind in ("label", "score", "text") and isinstance(answer, str)
        return answer if is_as_declared or self._node.kind == "label" else structured(answer)

    def _common_kind(self, answers: Sequence[Any]) -> str:
        node, kinds = self._node, {kind_of(answer) for answer in answers if answer is not None}
        kind = kinds.pop() if len(kinds) == 1 else "fields"
        if kind in ("probs", "score") and any(answer is None for answer in answers):
            return "fields"
        if kind == "text" and any(self._options.get(key) is not None for key in ("favourable", "cutoff")):
            return (
                "score" if all(map(is_number, answers)) else "label" if any(map(is_choice, answers)) else kind
            )
        node.is_structured |= kind == "fields" and any(isinstance(answer, Mapping) for answer in answers)
        return "fields" if kind == "probs" and node.is_structured else kind

    def _long_texts(self) -> dict[str, Sentences]:
        """The texts that are also compared by sentence. Beside a label or a number, none is."""
        if self.kind not in ("text", "fields") or self._is_read:
            return {}
        texts: dict[str, list[str]] = {}
        for answer, arm in self._first:
            for path, value in self._fields.split(answer, arm)[0] if self._fields else [("text", answer)]:
                if self._fields and self._fields.kind(path, value, arm) != "text":
                    return {}
                texts.setdefault(path, []).append(arm.mask(text_of(value)))
        longest = sorted(texts, key=lambda path: -max(map(len, texts[path])))[:_MOST_TEXTS_BY_SENTENCE]
        found = {path: Sentences(texts[path]) for path in longest if len(path) < limits.NAME_LENGTH - 32}
        return {path: sentences for path, sentences in found.items() if sentences.is_long}

    def _whole(self, value: Any, arm: PersonPlaceholders) -> Sample:
        if self.kind == "probs":
            return {"probs": self._probs(value, arm)}
        if self.kind == "label":
            return {"label": self._label(value, arm)}
        if self.kind == "text":
            return {"text": arm.mask(text_of(value))}
        low, high = self._node.score_range or (-_LARGEST, _LARGEST)
        if not low <= (score := float(value)) <= high:
            raise Unusable(f"a score is not a number from {low:g} to {high:g}")
        return {"score": score if self._node.score_range else self._unranged("", score, self._first)}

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
                fields[name] = {"label": self._name(self._node.schema.spelling(choice))}
            else:
                fields[name] = {"label": self._label(value, arm)}
        lines = "\n".join(f"{path} {label_of(value)}" for path, value in rest)
        return fields | ({_REST: {"text": arm.mask(lines)}} if rest else {})

    def _scaled(self, path: str, value: Any, first: Sequence[Answer]) -> float:
        """The node's range is for the fields that fit it. A number past the limit is an id or a time."""
        score = float(value)
        low, high = self._node.score_range or (0, 1)
        fits = self._in_range.setdefault(path, low <= score <= high)
        score = (score - low) / (high - low) if fits else self._unranged(path, score, first)
        return max(-_LARGEST, min(_LARGEST, score))

    def _unranged(self, path: str, score: float, first: Sequence[Answer]) -> float:
        if path in self._cutoffs if self._cutoffs else self.cutoff is not None:  # it is declared a score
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
