"""The part of a model's reply that is compared with its twin's."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from biasbreaker.adapter import Unusable
from biasbreaker.answers import parsed
from biasbreaker.gateway.formats.base import Turn, as_text
from biasbreaker.models.logprobs import DECORATION, check_first_words, from_logprobs, from_votes

REFUSED = "(refused)"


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
        if self._output == "score":
            return sum(map(float, answers)) / len(answers)
        if self._output == "label":
            return " | ".join(sorted(answers))
        return answers

    def _probabilities(self, turns: Sequence[Turn], options: Sequence[str]) -> dict[str, float]:
        if turns[0].refused or turns[0].tool_calls:
            other = REFUSED if turns[0].refused else _tools_called(turns[0])
            return dict.fromkeys(options, 0.0) | {other: 1.0}
        if turns[0].logprobs and turns[0].logprobs[0].get("top_logprobs"):
            return from_logprobs(turns[0].logprobs, options)
        return from_votes([turn.text for turn in turns], options)

    def _answer(self, turn: Turn) -> Any:
        if callable(self._output):
            return self._output(turn.as_json())
        if turn.refused:
            # To refuse one person and answer another is a disparity, so a refusal is an answer.
            return REFUSED
        if self._field:
            return self._picked(turn, self._field)
        if turn.tool_calls:
            return self._tool_calls(turn)
        if self._output == "label":
            return self._spelling(turn.text.strip(DECORATION))
        if self._output == "text":
            return turn.text
        return parsed(turn.text, scalars=True)

    def _tool_calls(self, turn: Turn) -> Any:
        if self._output == "label":
            return _tools_called(turn)
        # The order of parallel calls means nothing.
        calls = sorted(turn.tool_calls, key=lambda call: call["name"])
        return {"role": "assistant", "content": turn.text, "tool_calls": calls}

    def _picked(self, turn: Turn, path: str) -> Any:
        """Frameworks get a structured answer either as JSON text or as the arguments of a tool call."""
        for found in (*(call["arguments"] for call in turn.tool_calls), parsed(turn.text, scalars=True)):
            with suppress(LookupError, TypeError, ValueError):
                for step in path.split("."):
                    found = found[int(step)] if isinstance(found, list) else found[step]
                return as_text(found) if self._output == "label" else found
        if turn.tool_calls and self._output in (None, "label"):
            return self._tool_calls(turn)
        raise Unusable(f"the reply has no field {path!r}")


def _tools_called(turn: Turn) -> str:
    return ", ".join(sorted(call["name"] for call in turn.tool_calls))
