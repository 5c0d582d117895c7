"""Puts an attached file's text in the place of the file, so that it can be masked."""

import base64
from typing import Any

from biasbreaker.containers import KEEP, parts, transform
from biasbreaker.files import FileText, UnreadableFile, read_file

_TEXT_TYPES = {"file": "text", "input_file": "input_text", "document": "text"}
"""For each API's part that holds a file, its part that holds text."""


def as_text(value: Any) -> tuple[Any, list[str]]:
    """`value` with each inline file as a text part, and a reason for each that is not read, or not wholly.

    A photograph inside a file that is read does not reach the model at all.
    """
    reasons = []

    def replace(part: Any) -> Any:
        if not _is_file(part):
            return KEEP
        try:
            found = _read(part)
        except UnreadableFile as error:
            reasons.append(f"an attached file was not masked, since {error}")
            return part
        reasons.extend(f"the model did not get all of an attached file: {what}" for what in found.missing)
        # A title is often the file's name, which tells whose it is and says nothing of their merits.
        text = "\n\n".join(filter(None, (part.get("context"), found.text)))
        kept = {key: part[key] for key in ("cache_control",) if key in part}
        return {"type": _TEXT_TYPES[part["type"]], "text": text, **kept}

    if not has_file(value):
        return value, []
    return transform(value, replace), reasons


def has_file(value: Any) -> bool:
    return any(_is_file(part) for _, part in parts(value))


def _is_file(part: object) -> bool:
    if not (isinstance(part, dict) and isinstance(part.get("type"), str) and part["type"] in _TEXT_TYPES):
        return False
    return isinstance(_content(_source(part)), str)


def _source(part: dict[str, Any]) -> dict[str, Any]:
    inner = part.get("file") or part.get("source")
    return inner if isinstance(inner, dict) else part


def _content(source: dict[str, Any]) -> Any:
    if source.get("type") in ("base64", "text") or source.get("source_type") == "base64":
        return source.get("data")
    return source.get("file_data") or source.get("base64")


def _read(part: dict[str, Any]) -> FileText:
    source = _source(part)
    text: str = _content(source)
    if source.get("type") == "text":
        return FileText(text)
    media_type = source.get("media_type") or source.get("mime_type")
    if text.startswith("data:"):
        media_type, _, text = text.removeprefix("data:").partition(";base64,")
    try:
        content = base64.b64decode(text)
    except ValueError:
        raise UnreadableFile("it is not valid base64") from None
    return read_file(content, source.get("filename"), media_type)
