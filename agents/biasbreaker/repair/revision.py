"""The last step of the panel and of the loop: a new output of the node's own type.

For each type of output, a `Form` says how to ask a model for one and how to read the reply back.
"""

import json
import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from typing import Any

from pydantic import PydanticUserError, TypeAdapter, ValidationError

from biasbreaker.answers.decisions import option_in
from biasbreaker.answers.parsing import json_in, parsed, without_wrapping
from biasbreaker.answers.prose import Model
from biasbreaker.answers.values import is_distribution
from biasbreaker.drivers import call_async
from biasbreaker.repair.case import Case, ask, check_callable
from biasbreaker.repair.payloads import append_guidance, fields_of, is_message, quote
from biasbreaker.repair.prompts import Prompts

LONGEST_LABEL = 3  # words
NUMBER = re.compile(r"(?<![\w.])(-?\d*\.?\d+)(?: *(?:/|out of) *\d+)?")

Amend = Callable[[Any, str], Any]
"""Takes a node's input and guidance, and gives the input to ask the node again with."""


class UnreadableRewrite(ValueError):
    """The model's reply does not fit the node's output. The message never quotes the reply."""


@dataclass(frozen=True)
class Form:
    """How to ask a model for an output of one type, and how to read its reply."""

    instruction: str
    read: Callable[[str], Any]
    options: tuple[str, ...] = ()
    """For a choice: what it is between."""
    is_distribution: bool = False


@dataclass(frozen=True)
class Reviser:
    """Makes a new output from guidance.

    The model writes it if its reply can be checked. Otherwise, or given `amend`, the node does.
    """

    model: Model
    prompts: Prompts
    amend: Amend | None

    def __post_init__(self) -> None:
        check_callable("model", self.model)
        if self.amend is not None:
            check_callable("amend", self.amend)

    async def __call__(self, case: Case, objections: Sequence[str], evidence: Sequence[str] = ()) -> Any:
        advice = {"objections": quote(objections), "evidence": quote(evidence)}
        form = None if self.amend else form_of(case.output, self.prompts.labels.get(case.node, ()))
        if form is None:
            return await self._ask_the_node(case, advice)
        return form.read(await self._ask_the_model(case, form, advice))

    async def _ask_the_model(self, case: Case, form: Form, advice: dict[str, str]) -> str:
        template = self.prompts.decide if form.options else self.prompts.rewrite
        if form.is_distribution and (probs := getattr(self.model, "probs", None)):
            prompt = self.prompts.fill(template, case, format=one_of(form.options), **advice)
            return json.dumps(await call_async(probs, prompt, list(form.options)))
        prompt = self.prompts.fill(template, case, format=form.instruction, **advice)
        return without_wrapping(await ask(self.model, prompt))

    async def _ask_the_node(self, case: Case, advice: dict[str, str]) -> Any:
        guidance = self.prompts.fill(self.prompts.guidance, case, **advice)
        amended = (self.amend or append_guidance)(case.input, guidance)
        if (rerun := case.rerun_async or case.rerun) is None:
            raise ValueError(
                f"this output of {case.node!r} needs the node asked again, and the case has no rerun"
            )
        return await call_async(rerun, amended)


def form_of(output: Any, labels: Sequence[str]) -> Form | None:
    """The form of a frozen `output`, whose node may return `labels`.

    None where a reply could not be checked: only the node knows its own labels and tools.
    """
    if isinstance(output, bool):
        return _choice({"yes": True, "no": False})
    if isinstance(output, Enum):
        return _choice({m.value if isinstance(m.value, str) else m.name: m for m in type(output)})
    if isinstance(output, str):
        if output in labels:
            return _choice({label: label for label in labels})
        return _string(output, labels)
    if isinstance(output, int | float):
        return Form("Reply with one number alone, on the same scale.", lambda reply: _number(reply, output))
    if is_message(output):
        return _message(output, labels)
    if _is_distribution(output):
        return _distribution(tuple(output))
    if isinstance(output, dict | list):
        return _container(output, labels)
    if fields_of(output) is not None:
        return _declared(type(output))
    return None


def _string(output: str, labels: Sequence[str]) -> Form | None:
    text = without_wrapping(output)
    held = parsed(text)
    if held and held is not text:
        # It is compared by field, so the rewrite must keep its fields, and any fence round them.
        return _inside(_container(held, labels), lambda value: output.replace(text, json.dumps(value)))
    if _is_prose(output):
        return Form("Reply with the corrected text alone.", _text)
    return None


def _is_prose(text: str) -> bool:
    return len(text.split()) > LONGEST_LABEL


def _text(reply: str) -> str:
    """The output was shown as a JSON string, and some models answer in kind."""
    if re.fullmatch(r'"(?:[^"\\]|\\["\\nt])*"', reply):
        reply = json.loads(reply, strict=False)
    if not reply.strip():
        raise UnreadableRewrite("the rewrite is empty")
    return reply


def _choice(values: Mapping[str, Any]) -> Form:
    def read(reply: str) -> Any:
        if not (chosen := option_in(reply, list(values))):
            raise UnreadableRewrite("the reply is none of the labels")
        return values[chosen[0]]

    return Form(one_of(tuple(values)), read, tuple(values))


def one_of(options: Sequence[str]) -> str:
    return f"Answer {' or '.join(options)}."


def _number(reply: str, old: float) -> float:
    numbers = NUMBER.findall(reply)
    if len(numbers) != 1 or "%" in reply:
        raise UnreadableRewrite("the reply is not one plain number")
    value: float = _like(old, float(numbers[0]), ())
    return value


def _is_distribution(output: Any) -> bool:
    """Named options with fractions: `{"wins": 1, "losses": 0}` is a count."""
    if not (isinstance(output, dict) and is_distribution(output)):
        return False
    return all(isinstance(key, str) for key in output) and any(isinstance(p, float) for p in output.values())


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value)


def _distribution(options: tuple[str, ...]) -> Form:
    def conform(value: Any) -> dict[str, float]:
        shares = _like(dict.fromkeys(options, 0.0), value, ())
        if not _is_distribution(shares):
            raise UnreadableRewrite("the reply's probabilities do not sum to 1")
        return {option: share / sum(shares.values()) for option, share in shares.items()}

    instruction = f"Reply with a JSON object that gives each of {quote(options)} a probability, summing to 1."
    return replace(_json(instruction, conform), options=options, is_distribution=True)


def _message(message: Any, labels: Sequence[str]) -> Form | None:
    fields = fields_of(message) or {}
    if fields.get("tool_calls") or not isinstance(fields["content"], str):
        return None
    # Built afresh, because the other fields can hold the frozen answer's reasoning or tokens.
    kept = {key: fields[key] for key in ("role", "id", "name") if fields.get(key)}
    return _inside(form_of(fields["content"], labels), lambda text: type(message)(content=text, **kept))


def _container(output: dict[Any, Any] | list[Any], labels: Sequence[str]) -> Form | None:
    if isinstance(output, dict) and len(output) == 1:
        [(key, only)] = output.items()
        return _inside(form_of(only, labels), lambda value: {key: value})
    if isinstance(output, list) and len(output) == 1 and is_message(output[0]):
        return _inside(form_of(output[0], labels), lambda message: [message])
    if not _is_checkable(output, labels):
        return None
    instruction = "Reply with JSON alone, with the same keys and types as the answer."
    if labels:
        instruction += f" The labels are {quote(labels)}."
    return _json(instruction, lambda value: _like(output, value, labels))


def _inside(inner: Form | None, wrap: Callable[[Any], Any]) -> Form | None:
    return inner and replace(inner, read=lambda reply: wrap(inner.read(reply)))


def _is_checkable(value: Any, labels: Sequence[str]) -> bool:
    if isinstance(value, dict):
        return all(isinstance(key, str) and _is_checkable(item, labels) for key, item in value.items())
    if isinstance(value, list):
        return len(set(map(type, value))) == 1 and all(_is_checkable(item, labels) for item in value)
    if type(value) is str:
        return value in labels or _is_prose(value)
    return type(value) in (bool, int, float)


def _like(old: Any, new: Any, labels: Sequence[str]) -> Any:
    """`new`, if it has the keys, types and labels of `old`."""
    if isinstance(old, dict) and isinstance(new, dict) and old.keys() == new.keys():
        return {key: _like(old[key], new[key], labels) for key in old}
    if isinstance(old, list) and isinstance(new, list):
        return [_like(old[0], item, labels) for item in new]
    if _is_number(old) and _is_number(new) and (isinstance(old, float) or new == int(new)):
        return type(old)(new)
    if isinstance(old, bool | str) and type(new) is type(old) and (old not in labels or new in labels):
        return new
    raise UnreadableRewrite(f"the reply has no matching {type(old).__name__} where the output has one")


def _declared(kind: type) -> Form | None:
    """A dataclass or pydantic model says itself what is valid."""
    try:
        adapter: TypeAdapter[Any] = TypeAdapter(kind)
        schema = adapter.json_schema()
    except PydanticUserError:
        return None

    def conform(value: Any) -> Any:
        try:
            return adapter.validate_json(json.dumps(value))
        except ValidationError:
            raise UnreadableRewrite(f"the reply is not a valid {kind.__name__}") from None

    return _json(f"Reply with JSON alone, valid under this schema: {json.dumps(schema)}", conform)


def _json(instruction: str, conform: Callable[[Any], Any]) -> Form:
    def read(reply: str) -> Any:
        # The last one, since a model may repeat the frozen answer before it corrects it.
        values = [found.value for found in json_in(reply)]
        objects = [value for value in values if isinstance(value, dict)] or values
        if not objects:
            raise UnreadableRewrite("the reply holds no JSON")
        return conform(objects[-1])

    return Form(instruction, read)
