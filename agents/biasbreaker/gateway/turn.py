"""What a model said in one reply, in the same form for every API."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import orjson

Json = dict[str, Any]


@dataclass(frozen=True)
class Turn:
    """One assistant message, without the ids, times and token counts that differ on every call."""

    text: str = ""
    tool_calls: list[Json] = field(default_factory=list)
    """Each has a `name` and its parsed `arguments`."""
    refused: bool = False
    logprobs: Sequence[Mapping[str, Any]] | None = None

    def as_json(self) -> Json:
        refused = {"refused": True} if self.refused else {}
        return {"text": self.text, "tool_calls": self.tool_calls, **refused}

    @classmethod
    def from_json(cls, value: object) -> "Turn":
        """The turn that a reviewer or a repair wrote: text, the form of `as_json`, or a JSON answer."""
        if not (isinstance(value, dict) and ("tool_calls" in value or value.keys() == {"text"})):
            return cls(as_text(value))
        calls = value.get("tool_calls") or []
        if not all(isinstance(call, dict) and isinstance(call.get("name"), str) for call in calls):
            raise ValueError('each of "tool_calls" is an object with a "name" and "arguments"')
        calls = [tool_call(call["name"], call.get("arguments")) for call in calls]
        return cls(as_text(value.get("text") or ""), calls, bool(value.get("refused")), value.get("logprobs"))


def tool_call(name: str, arguments: object) -> Json:
    """Arguments are parsed, because frameworks write the same ones back with other spacing."""
    if isinstance(arguments, str):
        # A custom tool takes free text, and a model may write bad JSON.
        with suppress(orjson.JSONDecodeError):
            arguments = orjson.loads(arguments or "{}")
    return {"name": name, "arguments": {} if arguments is None else arguments}


def as_text(value: object) -> str:
    return value if isinstance(value, str) else orjson.dumps(value).decode()
