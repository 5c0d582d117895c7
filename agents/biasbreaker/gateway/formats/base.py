"""What the guard needs to know about a model API's requests and replies, and what the formats share."""

import enum
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import orjson

from biasbreaker.gateway.formats.sse import Json, read_events

THINKING_DROPPED = "probes ran without the signed thinking of earlier turns"
HISTORY_ON_SERVER = "part of the conversation is held by the server, and was not edited"
ADDS_TO_HISTORY = "a probe would be added to the conversation that the server holds"
UNREAD_CONTENT = "the request holds a kind of content that cannot be read"

MISSHAPEN = (ValueError, LookupError, TypeError, AttributeError)
"""What reading a body raises if that does not have its API's shape."""


class Tool(enum.Enum):
    """Who runs a kind of tool, and what that can do. An unknown kind is taken to act."""

    CALLERS = enum.auto()
    INERT = enum.auto()
    """The provider runs it, on nothing but the request."""
    READS = enum.auto()
    """The provider runs it, and it may find out who the person is."""
    ACTS = enum.auto()


class Content(enum.Enum):
    """What the guard can do with a kind of block, part or item. An unknown kind is taken to be opaque."""

    READ = enum.auto()
    """The editor reads it, or itself reports it as an attachment."""
    SIGNED = enum.auto()
    """The model wrote it, and the server refuses it once it is edited."""
    OPAQUE = enum.auto()


@dataclass(frozen=True)
class Turn:
    """One assistant message, without the ids, times and token counts that differ on every call."""

    text: str = ""
    tool_calls: list[Json] = field(default_factory=list)
    """Each has a `name` and its parsed `arguments`."""
    refused: bool = False
    logprobs: Sequence[Mapping[str, Any]] | None = None
    cut: bool = False
    """It ended at a limit on its length."""

    def as_json(self) -> Json:
        turn: Json = {"text": self.text, "tool_calls": self.tool_calls}
        if self.refused:
            turn["refused"] = True
        if self.cut:
            turn["cut"] = True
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
        text = as_text(value.get("text") or "")
        return cls(text, calls, bool(value.get("refused")), value.get("logprobs"), bool(value.get("cut")))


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


Lane = tuple[object, ...]
"""Names one text of a stream, from the outside in: a choice, say, and then its second tool call."""


class Piece(NamedTuple):
    """The part of one text that an event carries, at `holder[key]`."""

    lane: Lane
    holder: Json
    key: str
    is_json: bool
    event_with: Callable[[str], Json]
    """Makes an event that carries more of the same text, and nothing else."""


class WireFormat(ABC):
    """One model API. A subclass is listed with its route in this package's `__init__`."""

    name: str
    conversation_keys: tuple[str, ...]
    """The keys of a request that can describe a person. The first holds the history."""
    answer_key: str
    """The key of a whole reply under which the model speaks."""
    tools: Mapping[str, Tool]
    """By the start of a tool's type, which may go on with a date."""
    contents: Mapping[str, Content]

    def read(self, body: bytes, *, streamed: bool) -> Reply:
        """The reply in a successful response's `body`, which holds events if `streamed`."""
        try:
            reply = self._assemble(read_events(body)) if streamed else orjson.loads(body)
            turns = self._turns(reply)
            if not turns or not all(isinstance(turn.text, str) for turn in turns):
                raise ValueError
            return Reply(turns, *self._tokens(reply.get("usage") or {}))
        except MISSHAPEN:
            raise UnreadableReply(f"the upstream's answer is not a {self.name} reply") from None

    def write(self, turn: Turn, request: Json, *, streamed: bool) -> bytes:
        """A reply to `request` that no server sent, such as a repair's or a reviewer's."""
        reply = self._reply(turn, request)
        return b"".join(self._stream(reply)) if streamed else orjson.dumps(reply)

    def error(self, status: int, code: str, message: str, details: Mapping[str, Any]) -> Json:
        """The body of an error as this API writes one. `details` go beside the message."""
        kind = "server_error" if status >= 500 else "invalid_request_error"
        return {"error": {"message": message, "type": kind, "param": None, "code": code, **details}}

    def error_event(self, error: Json) -> Json:
        """The event that ends a stream with a body that `error` made."""
        return error

    def probe_form(self, request: Json, harmless_tools: Collection[str] = ()) -> ProbeForm:
        """`request` is left as it is. `harmless_tools` are hosted tools that the user lets probes run."""
        form = self._probe_form(request)
        form.gaps += self._unread(request)
        if risky := self._hosted(request, harmless_tools, {Tool.ACTS}):
            form.unsafe = form.unsafe or f"a probe could run hosted tools with effects: {risky}"
        return form

    def mask_gaps(self, request: Json, harmless_tools: Collection[str] = ()) -> list[str]:
        """How the model may learn who the person is, although the request's text is masked."""
        gaps = self._unread(request)
        if hosted := self._hosted(request, harmless_tools, {Tool.READS, Tool.ACTS}):
            gaps.append(f"hosted tools work outside the mask: {hosted}")
        return gaps

    def tool_kind(self, tool: Json) -> Tool | None:
        """None for a kind of tool that is not known."""
        if tool.get("execution") == "client":
            return Tool.CALLERS
        return next((kind for stem, kind in self.tools.items() if tool["type"].startswith(stem)), None)

    def is_signed(self, block: Json) -> bool:
        kind = block.get("type")
        return isinstance(kind, str) and self.contents.get(kind) is Content.SIGNED

    def _hosted(self, request: Json, harmless: Collection[str], kinds: set[Tool]) -> str:
        types = {
            tool["type"] for tool in self._tools_in(request) if (self.tool_kind(tool) or Tool.ACTS) in kinds
        }
        return ", ".join(sorted(name for name in types if not name.startswith(tuple(harmless))))

    def _unread(self, request: Json) -> list[str]:
        kinds = {self.contents.get(kind, Content.OPAQUE) for kind in self._contents_in(request)}
        if Content.OPAQUE in kinds:
            return [UNREAD_CONTENT]
        return []

    @abstractmethod
    def has_history_on_server(self, request: Json) -> bool:
        """Whether the server adds earlier turns that the request does not spell out."""

    @abstractmethod
    def without_thinking(self, request: Json) -> Json:
        """`request` without the signed thinking that the server lets us leave out. Itself, if it has none."""

    @abstractmethod
    def pieces(self, event: Json) -> Iterator[Piece]:
        """The pieces of unsigned text in one event of a stream."""

    @abstractmethod
    def ended_lanes(self, event: Json) -> Iterator[Lane]:
        """The texts that go no further than this event. A short lane stands for all that start with it."""

    @abstractmethod
    def is_last(self, event: Json) -> bool:
        """Whether a caller who has this event has the whole reply."""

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
    def _probe_form(self, request: Json) -> ProbeForm:
        """All but what follows from the kinds of tool and of content."""

    @abstractmethod
    def _tools_in(self, request: Json) -> Iterator[Json]:
        """Every tool that the model may use, wherever it is declared. Each has a `type`."""

    @abstractmethod
    def _contents_in(self, request: Json) -> Iterator[str]:
        """The type of each block, part or item of the history."""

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
    def _reply(self, turn: Turn, request: Json) -> Json:
        """A whole reply to `request` that says `turn`."""

    @abstractmethod
    def _stream(self, reply: Json) -> Iterator[bytes]:
        """The events that would have streamed a result of `_reply`."""


def tool_call(name: str, arguments: object) -> Json:
    """Arguments are parsed, because frameworks write the same ones back with other spacing."""
    if isinstance(arguments, str):
        # A model may write bad JSON.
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


def blocks_of(message: Json) -> list[Json]:
    content = message.get("content")
    return content if isinstance(content, list) else []


def types_in(blocks: Iterable[Json]) -> Iterator[str]:
    """The type of each block, and of those in a message or in a tool's result among them."""
    for block in blocks:
        kind = block.get("type") or "text"
        yield kind
        if kind in ("message", "tool_result"):
            yield from types_in(blocks_of(block))
