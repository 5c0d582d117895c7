"""Bytes to messages and back."""

from collections.abc import Callable
from typing import Annotated, Any

import orjson
from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from biasbreaker_topics import limits
from biasbreaker_topics.decisions import Code, Decision
from biasbreaker_topics.events import Event

EVENT: TypeAdapter[Event] = TypeAdapter(Annotated[Event, Field(discriminator="type")])

_validate: Callable[[object], Event] = EVENT.validator.validate_python
_CONTAINERS = (dict, list)
# Gives a model's fields with no call into Python, and raises `TypeError` for anything else.
_FIELDS: Callable[[object], dict[str, Any]] = vars(BaseModel)["__dict__"].__get__


class BadInput(ValueError):
    """Input that gets a `reject`. The message names the cause and quotes no payload."""

    def __init__(self, cause: str, fields: object = None, code: Code = Code.BAD_INPUT) -> None:
        """`fields` are the message's, to name it in the `reject`, and `code` is that decision's."""
        super().__init__(cause)
        self.code = code
        self.run_id = _name(fields, "run_id")
        self.event_id = _name(fields, "event_id")
        self.node = _name(fields, "node")


def _name(fields: object, key: str) -> str | None:
    value = fields.get(key) if isinstance(fields, dict) else None
    return value if isinstance(value, str) and 0 < len(value) <= limits.NAME_LENGTH else None


def encode(value: object) -> bytes:
    """Write messages, dataclasses and plain JSON values, nested in any way."""
    # Copied, because orjson's result keeps a buffer of 8 KB or more however short it is.
    return memoryview(orjson.dumps(value, default=_FIELDS)).tobytes()


def encode_briefly(value: object) -> bytes:
    """`encode`, for a result that is not kept."""
    return orjson.dumps(value, default=_FIELDS)


def decode_event(raw: bytes) -> Event:
    try:
        fields = orjson.loads(raw)
    except orjson.JSONDecodeError as error:
        raise BadInput(
            f"not JSON (NaN and Infinity are not JSON either): {error.msg} at byte {error.pos}"
        ) from None
    if len(raw) > limits.MESSAGE_BYTES:
        raise BadInput(f"the message has {len(raw):,} bytes; the limit is {limits.MESSAGE_BYTES:,}", fields)
    if not isinstance(fields, dict):
        raise BadInput("a message is a JSON object")
    if fields.get("v", 1) != 1:
        raise BadInput("unknown message version: this release reads v=1", fields)
    if isinstance(payload := fields.get("payload"), _CONTAINERS) and _too_deep(payload):
        cause = f"the payload is nested deeper than the limit of {limits.NESTING} levels"
        raise BadInput(cause, fields, Code.BAD_PAYLOAD)
    try:
        return _validate(fields)
    except ValidationError as error:
        raise BadInput(describe(error), fields) from None


def decode_decision(raw: bytes) -> Decision:
    return Decision.model_validate_json(raw)


def describe(error: ValidationError) -> str:
    """The first fault, by its place in the message."""
    fault = error.errors(include_input=False, include_url=False)[0]
    place = ".".join(str(part)[:40] for part in fault["loc"])
    cause = fault["msg"].removeprefix("Value error, ")[:300]
    return f"{place}: {cause}" if place else cause


def _too_deep(payload: object) -> bool:
    level = [payload]
    for _ in range(limits.NESTING + 1):
        containers = [item for item in level if isinstance(item, _CONTAINERS)]
        if not containers:
            return False
        level = [
            child for item in containers for child in (item.values() if isinstance(item, dict) else item)
        ]
    return True
