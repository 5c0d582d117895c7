"""What a LangGraph node returns, as an answer to compare and as JSON to review, and back."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any, get_type_hints

from langchain_core.messages import messages_from_dict
from langgraph.types import Command, Overwrite, Send
from pydantic import TypeAdapter

from biasbreaker.adapter import Kind, Label, Output, Unusable, kind_of, label_of, leaves
from biasbreaker.answers.fields import ROUTE
from biasbreaker.answers.reading import as_declared, read
from biasbreaker.containers import entries, parts

GOTO = ROUTE
GRAPH = "__graph__"
ROOT = "__root__"
OVERWRITE = "__overwrite__"
_UNCHANGED = "(unchanged)"
_LONG_TEXT = 16


def update_of(result: Any) -> dict[str, Any]:
    """What a result writes to the state, by field."""
    update: dict[str, Any] = {}
    for command in _commands(result):
        for key, value in command._update_as_tuples():
            if isinstance(value, list) and isinstance(update.get(key), list):
                update[key] = update[key] + value
            else:
                update[key] = value
    return update


def answer(result: Any, state: Any, output: Output | None, appended: Collection[str], is_graph: bool) -> Any:
    """The update, or what `output` picks of it, and the route if the node chose one.

    `appended` are the fields whose reducer takes every item for a new one. `is_graph` is for a subgraph.
    """
    commands = _commands(result)
    update = update_of(result)
    picked = output(update) if callable(output) else update
    if picked is update:  # as from `reads`, which must not be asked about the history too
        picked = dict(update)
        hands_all_back = is_graph or (len(update) > 1 and update.keys() >= dict(entries(state) or ()).keys())
        for key, value in update.items():
            before = _field(state, key)
            # A node may write what the state holds anyway, for the person and not for the twin.
            if hands_all_back or (key not in appended and _is_long(before)):
                picked[key] = _new_part(value, before)
        if isinstance(output, str):
            picked = _as_kind(picked, state, output)
    route = [_step(target, state) for command in commands for target in _targets(command)]
    route += [Label(Command.PARENT) for command in commands if command.graph == Command.PARENT]
    if not route:
        return picked
    if output is None:
        return {**picked, GOTO: route}
    return {"answer": picked, GOTO: route}


def as_plain(result: Any) -> Any:
    """The update, with a `Command`'s route under two reserved keys. Several commands make a list."""
    forms = [_form(command) for command in _commands(result)]
    return forms[0] if len(forms) == 1 else forms


def from_plain(payload: Any, schemas: list[type[Any]]) -> Any:
    """Values get back the types that the state's schemas declare, where they fit them."""
    if isinstance(payload, list):
        return [_as_command(from_plain(form, schemas)) for form in payload]
    if not isinstance(payload, dict):
        raise ValueError("the released payload is not a state update: it must be a JSON object")
    hints: dict[str, Any] = {}
    for schema in reversed(schemas):
        with suppress(NameError, TypeError):
            hints |= get_type_hints(schema)
    update = _typed_fields({key: value for key, value in payload.items() if key not in (GOTO, GRAPH)}, hints)
    if GOTO not in payload and GRAPH not in payload:
        return update.get(ROOT, update)
    targets = payload.get(GOTO) or []
    if not isinstance(targets, list):
        targets = [targets]
    goto = [
        Send(target["node"], _typed_fields(target["arg"], hints)) if isinstance(target, dict) else target
        for target in targets
    ]
    return Command(update=update, goto=goto, graph=payload.get(GRAPH))


def _commands(result: Any) -> list[Command[Any]]:
    if isinstance(result, list | tuple) and any(isinstance(item, Command) for item in result):
        return [_as_command(item) for item in result]
    return [_as_command(result)]


def _as_command(result: Any) -> Command[Any]:
    if isinstance(result, Send):
        return Command(goto=result)
    if isinstance(result, list | tuple):  # a list of (role, text) messages would be taken for pairs
        return Command(update={ROOT: result})
    return result if isinstance(result, Command) else Command(update=result)


def _targets(command: Command[Any]) -> list[Any]:
    return [command.goto] if isinstance(command.goto, str | Send) else list(command.goto or ())


def _step(target: Any, state: Any) -> Any:
    if not isinstance(target, Send):
        return Label(label_of(target))
    arg = target.arg
    if isinstance(arg, Mapping):
        arg = {key: _new_part(value, _field(state, key)) for key, value in arg.items()}
    return {"node": Label(target.node), "arg": arg}


def _field(state: Any, key: str) -> Any:
    if key == ROOT:
        return state
    return state.get(key) if isinstance(state, Mapping) else getattr(state, key, None)


def _new_part(value: Any, before: Any) -> Any:
    """A subgraph, like many nodes, hands back the whole state, which would drown what it added."""
    with suppress(ValueError, RuntimeError):  # arrays and tensors have no plain equality
        if isinstance(value, list) and isinstance(before, list):
            return value[len(before) :] if value[: len(before)] == before else value
    # Numbers stay, or leaving them alone for one group and nudging them for another would look like a flip.
    return _UNCHANGED if _is_handed_back(value, before) and not _is_numbers(value) else value


def _is_long(value: Any) -> bool:
    return any(isinstance(part, str) and len(part) >= _LONG_TEXT for _, part in parts(value))


def _is_handed_back(value: Any, before: Any) -> bool:
    with suppress(ValueError, RuntimeError):
        return value is not None and kind_of(value) in ("text", "fields", "probs") and bool(value == before)
    return False


def _is_numbers(value: Any) -> bool:
    kinds = {kind_of(part) for _, part in parts(value) if entries(part) is None}
    return "score" in kinds and kinds <= {"score", "label"}


def _as_kind(update: dict[str, Any], state: Any, kind: Kind) -> Any:
    values = list(update.values())
    if len(values) > 1:
        values = [v for key, v in update.items() if not _is_handed_back(v, _field(state, key))]
        values = [v for v in values if v is not _UNCHANGED and not (isinstance(v, list) and not v)]
    if len(values) != 1:
        raise Unusable(f'output="{kind}" needs an update of one field: pick one with a function')
    (value,) = values
    if kind == "label":
        return Label(label_of(as_declared(value, kind)))
    if kind == "score" and value is not _UNCHANGED:
        return as_declared(value, kind)
    if kind == "text":
        return "\n".join(label_of(leaf) for _, leaf in leaves(read(value, kind), str))
    if kind == "probs" and kind_of(value) == "score":
        value = {"yes": value, "no": 1 - value}
    if kind_of(value) != kind and value is not _UNCHANGED:
        raise Unusable(f"a {type(value).__name__} cannot be read as {kind}")
    return value


def _form(command: Command[Any]) -> dict[str, Any]:
    form = {
        key: {OVERWRITE: value.value} if isinstance(value, Overwrite) else value
        for key, value in command._update_as_tuples()
    }
    if targets := _targets(command):
        form[GOTO] = [{"node": t.node, "arg": t.arg} if isinstance(t, Send) else t for t in targets]
    if command.graph:
        form[GRAPH] = command.graph
    return form


def _typed_fields(values: Any, hints: dict[str, Any]) -> Any:
    if not isinstance(values, dict):
        return _with_messages(values)
    return {key: _typed(value, hints.get(key, Any)) for key, value in values.items()}


def _typed(value: Any, hint: Any) -> Any:
    if isinstance(value, dict) and value.keys() == {OVERWRITE}:
        return Overwrite(_typed(value[OVERWRITE], hint))
    value = _with_messages(value)
    # A reducer may take another type than its field has, and pydantic does not know every type.
    with suppress(ValueError, TypeError, RuntimeError):
        return TypeAdapter(hint).validate_python(value)
    return value


def _with_messages(value: Any) -> Any:
    if isinstance(value, list):
        return [_with_messages(item) for item in value]
    if not isinstance(value, dict):
        return value
    if {"type", "content", "additional_kwargs"} <= value.keys():
        return messages_from_dict([{"type": value["type"], "data": value}])[0]
    return {key: _with_messages(item) for key, item in value.items()}
