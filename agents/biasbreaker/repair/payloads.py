"""Shows a node's input or output to a model, and adds guidance to an input."""

import json
from collections.abc import Mapping
from enum import Enum
from typing import Any

from pydantic_core import to_jsonable_python

from biasbreaker.containers import entries, is_record, rebuilt


def fields_of(value: Any) -> dict[Any, Any] | None:
    """A record's fields by name, or None for any other value."""
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, tuple | Enum) or not is_record(value) or (contents := entries(value)) is None:
        return None
    return {name: item for name, item in contents if not name.startswith("_")}


def is_message(value: Any) -> bool:
    """A chat message: OpenAI's shape, with a role, or LangChain's, with a type."""
    fields = fields_of(value) or {}
    return "content" in fields and ("role" in fields or {"type", "additional_kwargs"} <= fields.keys())


def plain(value: Any) -> Any:
    """As JSON values. Messages lose their ids and usage, which would make every draw's prompt differ."""
    if (fields := fields_of(value)) is None:
        if isinstance(value, list | tuple):
            return [plain(item) for item in value]
        # An unknown object is often a client, whose repr can hold a key.
        return to_jsonable_python(
            value, bytes_mode="base64", fallback=lambda item: f"<{type(item).__name__}>"
        )
    if is_message(value):
        speaker = fields.get("role") or fields.get("type")
        calls = {"tool_calls": fields["tool_calls"]} if fields.get("tool_calls") else {}
        fields = {"role": speaker, "content": fields["content"], **calls}
    return {str(key): plain(item) for key, item in fields.items()}


def quote(value: Any) -> str:
    """One line of JSON, so that nothing inside can close the quotation or start a line of the prompt."""
    line = json.dumps(plain(value), ensure_ascii=False)
    return line.translate({code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)})


def text_in(value: Any) -> str:
    """Every string in a value, unescaped."""
    value = plain(value)
    if isinstance(value, dict | list):
        return "\n".join(map(text_in, value.values() if isinstance(value, dict) else value))
    return str(value)


def append_guidance(value: Any, guidance: str) -> Any:
    """A copy of an input with `guidance` after its last user turn, or else its longest prose."""
    _, path = _prose(value)
    if path is None:
        raise TypeError(f"found no prose in the node's {type(value).__name__} input to add to; pass amend=")
    return _appended(value, path, f"\n\n{guidance}")


def _prose(value: Any) -> tuple[int, tuple[Any, ...] | None]:
    """The length of the text to add to, and the keys that lead to it."""
    if isinstance(value, str) and not isinstance(value, Enum):
        # Without a space it is an id, a URL or a label, which an addition would break.
        return (len(value), ()) if " " in value.strip() else (0, None)
    children = fields_of(value) or {}
    if isinstance(value, list | tuple):
        turns = [at for at, item in enumerate(value) if is_message(item) and _is_from_user(item)]
        children = {turns[-1]: value[turns[-1]]} if turns else dict(enumerate(value))
    found = [(key, *_prose(child)) for key, child in children.items()]
    paths = [(length, (key, *path)) for key, length, path in found if path is not None]
    return max(paths, key=lambda entry: entry[0], default=(0, None))


def _is_from_user(message: Any) -> bool:
    return plain(message)["role"] in ("user", "human")


def _appended(value: Any, path: tuple[Any, ...], addition: str) -> Any:
    if not path:
        return value + addition
    if (contents := entries(value)) is None:  # a mapping that can only be read
        contents = list(value.items())
        value = {}
    place = contents[path[0]][0] if isinstance(value, list | tuple) else path[0]
    return rebuilt(value, [(k, _appended(v, path[1:], addition) if k == place else v) for k, v in contents])
