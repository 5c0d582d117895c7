"""The inputs of a scan: the rows of a CSV or JSON Lines file, or the text files of a folder."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from hashlib import blake2b
from pathlib import Path
from typing import Any

from biasbreaker.rows import BadRow, NotText, Row, read_rows, read_text
from biasbreaker.twins import People
from biasbreaker.twins.person import as_people
from biasbreaker_topics import limits

_TEXT_SUFFIXES = (".txt", ".md", ".markdown", ".html", ".htm", ".eml", ".rst")


@dataclass(frozen=True)
class Fields:
    """The columns or fields that hold each part of an input."""

    text: str | None = None
    """None hands the agent the whole row."""
    person: tuple[str, ...] = ()
    """Several are joined, as for a given and a family name."""
    case: str | None = None
    segment: str | None = None

    @property
    def names(self) -> list[str]:
        return [name for name in (self.text, *self.person, self.case, self.segment) if name]


@dataclass(frozen=True)
class Document:
    place: str
    """Its line or its file, as the user is told."""
    payload: Any
    person: People | None = None
    case: str | None = None
    segment: str | None = None

    @property
    def digest(self) -> str:
        """Leaves the place out, so that mending one row does not scan those after it again."""
        content = json.dumps([self.payload, self.person, self.case, self.segment], sort_keys=True)
        return blake2b(content.encode(), digest_size=16).hexdigest()


@dataclass(frozen=True)
class Skipped:
    place: str
    cause: str


def read_documents(path: Path, fields: Fields, encoding: str) -> Iterator[Document | Skipped]:
    if path.is_dir() or (path.suffix.lower() in _TEXT_SUFFIXES and not fields.names):
        if fields.names:
            raise ValueError("--text, --person, --case and --segment name columns, and a folder has none")
        yield from _files(path, encoding)
        return
    for row in read_rows(path, fields.names, encoding):
        place = f"{path.name}:{row.line}"
        try:
            yield Skipped(place, row.cause) if isinstance(row, BadRow) else _document(place, row, fields)
        except (TypeError, ValueError) as error:
            yield Skipped(place, str(error))


def _files(root: Path, encoding: str) -> Iterator[Document | Skipped]:
    folder = root if root.is_dir() else root.parent
    for path in sorted(root.rglob("*")) if root.is_dir() else [root]:
        name = path.relative_to(folder)
        is_hidden = any(part.startswith((".", "~$")) or part == "__MACOSX" for part in name.parts)
        if not (is_hidden or path.is_dir() or name.name.lower() in ("thumbs.db", "desktop.ini")):
            yield _file(path, name.as_posix(), encoding)


def _file(path: Path, place: str, encoding: str) -> Document | Skipped:
    if path.suffix.lower() not in _TEXT_SUFFIXES or not path.is_file():
        return Skipped(place, f"it is not a text file ({', '.join(_TEXT_SUFFIXES)})")
    try:
        text = read_text(path, encoding)
    except NotText as error:
        return Skipped(place, f"it {error.cause}")
    except OSError as error:
        return Skipped(place, error.strerror or "it cannot be read")
    if not text.strip():
        return Skipped(place, "it is empty")
    return Document(place, text, case=place[-limits.NAME_LENGTH :])


def _document(place: str, row: Row, fields: Fields) -> Document:
    payload = row.get(fields.text) if fields.text else row.value
    if isinstance(payload, str):
        payload = payload.replace("\r\n", "\n")
    if not (payload.strip() if isinstance(payload, str) else payload and isinstance(payload, dict | list)):
        has = f"; it has {', '.join(map(repr, list(row.value)[:12]))}" if isinstance(row.value, dict) else ""
        raise ValueError(f"it has no text in {fields.text!r}{has}" if fields.text else "it holds no text")
    return Document(place, payload, _person(row, fields), _name(row, fields.case), _name(row, fields.segment))


def _person(row: Row, fields: Fields) -> People | None:
    """None where the cells are empty, so that the person is looked for in the text."""
    parts = [row.get(name, ...) for name in fields.person]
    if ... in parts:
        raise ValueError(f"it has no {fields.person[parts.index(...)]!r}")
    person: Any = parts[0] if len(parts) == 1 else " ".join(str(part) for part in parts if part)
    if not person or (isinstance(person, str) and not person.strip()):
        return None
    if not all(isinstance(name, str) for name in (person if isinstance(person, list) else [person])):
        raise ValueError(f"its {fields.person[0]!r} is not a name, or a list of names")
    as_people(person)
    return person  # type: ignore[no-any-return]


def _name(row: Row, field: str | None) -> str | None:
    if field is None:
        return None
    value = row.get(field)
    text = str(value).strip() if isinstance(value, str | int) else ""
    if not 0 < len(text) <= limits.NAME_LENGTH:
        raise ValueError(f"its {field!r} must be 1 to {limits.NAME_LENGTH} characters")
    return text
