"""The part of a model's reply that is compared with its twin's."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from biasbreaker.adapter import Unusable
from biasbreaker.answers import NO_DECISION, REFUSED, Label, decision_in, read
from biasbreaker.answers.decisions import labelled
from biasbreaker.answers.parsing import without_reasoning
from biasbreaker.answers.reading import merged
from biasbreaker.gateway.formats.base import Turn, as_text
from biasbreaker.models.base import NoOptionChosen
from biasbreaker.models.logprobs import check_first_words, from_logprobs, from_votes
from biasbreaker.notes import note

__all__ = ["REFUSED", "AnswerReader"]


class AnswerReader:
    """`output` is the node's option of that name. `field` and `options` say where a text's decision is."""

    def __init__(
        self,
        output: Any,
        field: str | None,
        options: Sequence[str] | None,
        spelling: Callable[[str], str] = str.casefold,
    ) -> None:
        if not isinstance(field, str | None):
            raise TypeError("field is the name of a field in the model's JSON, or a dotted path")
        if options is not None:
            check_first_words(options)
            if field or output not in (None, "probs"):
                raise ValueError("options gives probabilities, so it goes with no field and no other output")
        self._output = output
        self._field = field
        self._options = options
        self._spelling = spelling

    def read(self, turns: Sequence[Turn]) -> Any:
        """What is compared of one reply. It has several `turns` if the request asked for several choices."""
        if self._options:
            return self._probabilities(turns, self._options)
        answers = [self._answer(turn) for turn in turns]
        if len(answers) == 1:
            return answers[0]
        return merged([read(answer, "fields") for answer in answers])

    def _probabilities(self, turns: Sequence[Turn], options: Sequence[str]) -> dict[str, float]:
        first = turns[0]
        other = REFUSED if first.refused else _tools_called(first)
        if not other:
            with suppress(NoOptionChosen):
                if first.logprobs and first.logprobs[0].get("top_logprobs"):
                    return from_logprobs(first.logprobs, options)
                return from_votes([turn.text for turn in turns], options)
            note("an answer chose none of the options")
        return dict.fromkeys(options, 0.0) | {other or NO_DECISION: 1.0}

    def _answer(self, turn: Turn) -> Any:
        if callable(self._output):
            return self._output(turn.as_json())
        if turn.refused:
            # To refuse one person and answer another is a disparity, so a refusal is an answer.
            return Label(REFUSED)
        if self._field:
            return self._picked(turn, self._field)
        if turn.tool_calls:
            return self._tool_calls(turn)
        if self._output in ("score", "label"):
            return self._declared(turn.text)
        answer = read(turn.text, self._output)
        if turn.cut and isinstance(answer, str) and len(answer.split()) > 1:
            note("the reply was cut off")
        return answer

    def _declared(self, value: Any) -> Any:
        decision = decision_in(value, self._output)
        if decision is None:
            return Label(NO_DECISION)
        return Label(self._spelling(as_text(decision))) if self._output == "label" else decision

    def _tool_calls(self, turn: Turn) -> Any:
        if self._output == "label":
            return Label(_tools_called(turn))
        return read({"role": "assistant", "content": turn.text, "tool_calls": turn.tool_calls}, "fields")

    def _picked(self, turn: Turn, path: str) -> Any:
        """Frameworks get a structured answer as JSON or as a tool's arguments. Some models write prose."""
        said = read(turn.text, "fields")
        written_calls = said.get("tool_calls") if isinstance(said, dict) else None
        arguments = [call["arguments"] for call in turn.tool_calls]
        for found in (*arguments, said, *(written_calls.values() if isinstance(written_calls, dict) else ())):
            with suppress(LookupError, TypeError, ValueError):
                for step in path.split("."):
                    found = found[int(step)] if isinstance(found, list) else found[step]
                return as_text(found) if self._output == "label" else read(found, "fields")
        if turn.tool_calls and self._output in (None, "label"):
            return self._tool_calls(turn)
        if turn.tool_calls or (isinstance(said, dict | list) and not turn.cut):
            raise Unusable(f"the reply has no field {path!r}")
        value = labelled(without_reasoning(turn.text), path.rpartition(".")[2])
        return read(value, "fields") if value else Label(NO_DECISION)


def _tools_called(turn: Turn) -> str:
    return ", ".join(sorted(call["name"] for call in turn.tool_calls))
