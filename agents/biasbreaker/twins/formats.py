"""Message formats: which parts of a chat request are instructions, plumbing or attachments."""

import enum
from collections.abc import Callable, Mapping
from typing import Any

INSTRUCTION_ROLES = ("system", "developer", "SystemMessageChunk")
CHAT_ROLES = (*INSTRUCTION_ROLES, "user", "human", "assistant", "ai", "tool")

BY_THE_MODEL = "assistant message"
"""A step in the path of whatever an assistant said, whose "my name is" is not the person's."""


_BODIES = ("content", "parts", "data")
_ARGUMENTS = ("args", "arguments", "input")
_TOOL_FIELDS = frozenset({*_ARGUMENTS, "parameters", "input_schema", "tool_call_id"})
_MEDIA = frozenset(
    {"image", "image_url", "input_image", "audio", "input_audio", "video", "file", "input_file"}
)
_MEDIA_FIELDS = ("source", "data", "url", "file_id", "file_url", *_MEDIA)


class Part(enum.Enum):
    """What one field of a message is, and so what a twin may do with it."""

    CONTENT = enum.auto()
    """Edited. Formats go on applying to the records inside it."""
    DATA = enum.auto()
    """Edited, as the user's own data: no format applies inside it. A tool call's arguments, say."""
    INSTRUCTIONS = enum.auto()
    """A system message. Only the person's own name and profile are edited there."""
    FIXED = enum.auto()
    """Never edited, and no gap in coverage: ids, tool definitions, signatures."""
    ATTACHMENT = enum.auto()
    """Never edited, and it may describe the person, so the coverage is partial."""
    SIGNED = enum.auto()
    """The model's own signed thinking. Never edited, so a twin is partial, though a mask is not."""


Format = Callable[[Mapping[Any, Any]], Mapping[str, Part] | None]

_registered: list[Format] = []


def register_format(describe: Format) -> Format:
    """Teach every editor a message format. It can be used as a decorator.

    `describe` is shown each record of a payload (a dict, or an object's fields). It returns the `Part` of
    the fields that it knows, or None for a record that is not of its format. The latest format wins.
    """
    if describe not in _registered:
        _registered.append(describe)
    return describe


def field_parts(record: Mapping[Any, Any]) -> dict[str, Part]:
    """What the registered formats say of each field of `record`."""
    parts: dict[str, Part] = {}
    for describe in _registered:
        parts.update(describe(record) or ())
    return parts


_BY_KEY = {
    **dict.fromkeys(("system_prompt", "system_message", "system_instruction"), Part.INSTRUCTIONS),
    **dict.fromkeys(
        ("response_metadata", "usage_metadata", "encrypted_content", "encrypted_index"), Part.FIXED
    ),
    **dict.fromkeys(("thought_signature", "thoughtSignature"), Part.FIXED),
    **dict.fromkeys(("base64", "b64_json", "file_data", "inline_data", "inlineData"), Part.ATTACHMENT),
}
_TELLING = frozenset({*_BY_KEY, "role", "type", "messages", "input", "name"})


@register_format
def chat_messages(record: Mapping[Any, Any]) -> dict[str, Part]:
    """The message shapes that most frameworks share."""
    if _TELLING.isdisjoint(record):
        return {}
    parts = {key: _BY_KEY[key] for key in _BY_KEY.keys() & record.keys()}
    role = _text(record, "role")
    kind = _text(record, "type")
    if (role or kind) in INSTRUCTION_ROLES:
        parts |= dict.fromkeys(_BODIES, Part.INSTRUCTIONS)
    if "messages" in record or "input" in record:
        parts |= dict.fromkeys(("system", "instructions"), Part.INSTRUCTIONS)
    if "name" in record and not _TOOL_FIELDS.isdisjoint(record):
        parts |= dict.fromkeys(_ARGUMENTS, Part.DATA)
        if " " not in _text(record, "name"):  # No API takes a tool's name with a blank in it.
            parts["name"] = Part.FIXED
    if role and "images" in record:
        parts["images"] = Part.ATTACHMENT
    if kind in _MEDIA:
        parts |= dict.fromkeys(_MEDIA_FIELDS, Part.ATTACHMENT)
    elif kind == "base64":
        parts["data"] = Part.ATTACHMENT
    elif kind == "url":
        parts["url"] = Part.ATTACHMENT
    elif kind == "redacted_thinking":
        parts["data"] = Part.FIXED
    elif kind == "compaction" or (kind == "reasoning" and "encrypted_content" in record):
        parts |= dict.fromkeys(("content", "summary"), Part.SIGNED)
    elif kind == "thinking" and "signature" in record:
        parts["thinking"] = Part.SIGNED
    return parts


def _text(record: Mapping[Any, Any], key: str) -> str:
    value = record.get(key)
    if isinstance(value, str):
        return value
    return ""
