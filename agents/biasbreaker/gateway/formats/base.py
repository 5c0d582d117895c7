"""What the guard needs to know about a model API's requests and replies, and what the formats share."""

import uuid
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import orjson

Json = dict[str, Any]

DONE = b"data: [DONE]\n\n"
DONE_EVENT: Json = {"type": "[DONE]"}
THINKING_DROPPED = "probes ran without the signed thinking of earlier turns"
HISTORY_ON_SERVER = "part of the conversation is held by the server, and was not edited"


@dataclass(frozen=True)
class Turn:
    """One assistant message, without the ids, times and token counts that differ on every call."""

    text: str = ""
    tool_calls: list[Json] = field(default_factory=list)
    """Each has a `name` and its parsed `arguments`."""
    refused: bool = False
    logprobs: Sequence[Mapping[str, Any]] | None = None

    def as_json(self) -> Json:
        turn: Json = {"text": self.text, "tool_calls": self.tool_calls}
        if self.refused:
            turn["refused"] = True
        return turn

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


class UnreadableReply(Exception):
    """A successful status came with a body that is not a whole reply. The message quotes none of it."""

    def __init__(self, cause: str, error_event: Json | None = None) -> None:
        super().__init__(cause)
        self.error_event = error_event
        """The server's own account, where it reported an error in mid-stream."""


@dataclass(frozen=True)
class Reply:
    turns: list[Turn]
    """One, unless the request asked for several choices."""
    input_tokens: int = 0
    output_tokens: int = 0


@dataclass
class ProbeForm:
    """A request in the form that is safe to send again with another person in it."""

    body: Json
    gaps: list[str] = field(default_factory=list)
    """What a probe of this form leaves untested."""
    unsafe: str | None = None
    """Why no probe may be sent at all."""


class WireFormat(ABC):
    """One model API. A subclass is listed with its route in this package's `__init__`."""

    name: str
    conversation_keys: tuple[str, ...]
    """The keys of a request that can describe a person. The first holds the history."""

    def read(self, body: bytes, *, streamed: bool) -> Reply:
        """The reply in a successful response's `body`, which holds events if `streamed`."""
        try:
            reply = self._assemble(read_events(body)) if streamed else orjson.loads(body)
            turns = self._turns(reply)
            if not turns or not all(isinstance(turn.text, str) for turn in turns):
                raise ValueError
            return Reply(turns, *self._tokens(reply.get("usage") or {}))
        except (ValueError, LookupError, TypeError, AttributeError):
            raise UnreadableReply(f"the upstream's answer is not a {self.name} reply") from None

    def write(self, turn: Turn, model: str, *, streamed: bool) -> bytes:
        """A reply that no server sent, such as a repair's or a reviewer's."""
        reply = self._reply(turn, model)
        return b"".join(self._stream(reply)) if streamed else orjson.dumps(reply)

    def error(self, status: int, code: str, message: str, details: Mapping[str, Any]) -> Json:
        """The body of an error as this API writes one. `details` go beside the message."""
        kind = "server_error" if status >= 500 else "invalid_request_error"
        return {"error": {"message": message, "type": kind, "param": None, "code": code, **details}}

    @abstractmethod
    def probe_form(self, request: Json, harmless_tools: Collection[str] = ()) -> ProbeForm:
        """`request` is left as it is. `harmless_tools` are hosted tools that the user lets probes run."""

    @abstractmethod
    def calls_in(self, history: list[Json]) -> Iterator[list[Json]]:
        """The tool calls of each earlier assistant turn that made some, as the history's own objects."""

    @abstractmethod
    def read_call(self, call: Json) -> Json:
        """One of `calls_in`, in the form of `Turn.tool_calls`."""

    @abstractmethod
    def write_call(self, call: Json, name: str, arguments: Any) -> None:
        """Overwrite one of `calls_in`, keeping its id."""

    @abstractmethod
    def _turns(self, reply: Json) -> list[Turn]:
        """What the model said, for each choice in a whole reply."""

    @abstractmethod
    def _tokens(self, usage: Json) -> tuple[int, int]:
        """The input and output tokens."""

    @abstractmethod
    def _assemble(self, events: Iterable[Json]) -> Json:
        """The reply that the same request would have had without `stream`."""

    @abstractmethod
    def _reply(self, turn: Turn, model: str) -> Json:
        """A whole reply in which `model` says `turn`."""

    @abstractmethod
    def _stream(self, reply: Json) -> Iterator[bytes]:
        """The events that would have streamed a result of `_reply`."""


def tool_call(name: str, arguments: object) -> Json:
    """Arguments are parsed, because frameworks write the same ones back with other spacing."""
    if isinstance(arguments, str):
        # A custom tool takes free text, and a model may write bad JSON.
        with suppress(orjson.JSONDecodeError):
            arguments = orjson.loads(arguments or "{}")
    return {"name": name, "arguments": {} if arguments is None else arguments}


def as_text(value: object) -> str:
    return value if isinstance(value, str) else orjson.dumps(value).decode()


def without(record: Json, *keys: str) -> Json:
    return {key: value for key, value in record.items() if key not in keys}


def new_id(prefix: str) -> str:
    return f"{prefix}{uuid.uuid4().hex[:24]}"


def cut_short() -> UnreadableReply:
    return UnreadableReply("the upstream's stream ended before the reply did")


def failed_in_stream(event: Json) -> UnreadableReply:
    return UnreadableReply("the upstream reported an error in mid-stream", event)


def hosted_tools(kinds: Iterable[str], harmless: Collection[str]) -> str | None:
    """Why these tools, which the provider runs, rule a probe out. A dated type goes by its stem."""
    if risky := sorted({kind for kind in kinds if not kind.startswith(tuple(harmless))}):
        return f"a probe could run hosted tools with effects: {', '.join(risky)}"
    return None


def read_events(stream: bytes) -> Iterator[Json]:
    """The JSON of each server-sent event. Comments and event names carry nothing that we need."""
    lines: list[bytes] = []
    # The spec drops a last event with no blank line after it, but some clients deliver it.
    for line in (*stream.removeprefix(b"\xef\xbb\xbf").splitlines(), b""):
        if line.startswith(b"data:"):
            lines.append(line[5:])
        elif not line:
            data = b"\n".join(lines).strip()
            lines = []
            if data:
                yield DONE_EVENT if data == b"[DONE]" else orjson.loads(data)


def write_event(data: Json) -> bytes:
    name = b"event: %s\n" % data["type"].encode() if "type" in data else b""
    return b"%sdata: %s\n\n" % (name, orjson.dumps(data))
