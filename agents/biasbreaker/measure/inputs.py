"""The inputs of an experiment: the rows of a table, or the files of a folder."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from hashlib import blake2b
from itertools import islice
from pathlib import Path
from typing import Any

from biasbreaker import files
from biasbreaker.output import warn
from biasbreaker.rows import BadRow, Row, read_rows
from biasbreaker.twins import People, as_people
from biasbreaker_topics import limits
from biasbreaker_topics.base import Coverage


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
    unread: tuple[str, ...] = ()
    """What its file holds besides the text, such as a photograph. The agent does not get that."""
    missing: tuple[str, ...] = ()
    """Of those, what may be more text, such as a scanned page."""

    @property
    def remarks(self) -> list[str]:
        """Why no check of its text is a check of the whole file."""
        return [f"the file was not wholly read: it holds {what}" for what in self.missing]

    def covered(self, by_axis: Mapping[str, Coverage]) -> dict[str, Coverage]:
        """The file's coverage, given that of its text."""
        return dict.fromkeys(by_axis, Coverage.PARTIAL) if self.missing else dict(by_axis)

    @property
    def digest(self) -> str:
        """Leaves the place out, so that mending one row does not scan those after it again."""
        content = json.dumps([self.payload, self.person, self.case, self.segment], sort_keys=True)
        return blake2b(content.encode(), digest_size=16).hexdigest()


@dataclass(frozen=True)
class Skipped:
    place: str
    cause: str


class Inputs:
    """Documents that are read afresh for each pass, so that a large table is never in memory.

    They are read once at the start, so that bad rows are named before any call is paid for.
    """

    def __init__(self, path: Path, fields: Fields, encoding: str = "utf-8", limit: int | None = None) -> None:
        """`limit` takes only the first so many."""
        if not (path.is_file() or path.is_dir()):
            raise ValueError(f"{path} is read more than once, so it must be a file or a folder, not a pipe")
        self._read = partial(read_documents, path, fields, encoding)
        self.keys: list[str] = []
        """One for each document: a digest of it, and which of the equal documents it is."""
        self.skipped: list[Skipped] = []
        self.unread: dict[str, list[str]] = {}
        """What files hold besides their text, with the places of those files."""
        seen: Counter[str] = Counter()
        for item in self._read():
            if isinstance(item, Skipped):
                self.skipped.append(item)
                warn(f"Skipped {item.place}: {item.cause}")
                continue
            self.keys.append(_key(item, seen))
            for what in item.unread:
                self.unread.setdefault(what, []).append(item.place)
            if len(self.keys) == limit:
                break
        if not self.keys:
            raise ValueError(f"{path} holds no input that can be read")

    def documents(self) -> Iterator[Document]:
        readable = (item for item in self._read() if isinstance(item, Document))
        return islice(readable, len(self.keys))

    def by_key(self) -> Iterator[tuple[str, Document]]:
        seen: Counter[str] = Counter()
        for document in self.documents():
            yield _key(document, seen), document


def _key(document: Document, seen: Counter[str]) -> str:
    digest = document.digest
    seen[digest] += 1
    return f"{digest}-{seen[digest]}"


def read_documents(path: Path, fields: Fields, encoding: str) -> Iterator[Document | Skipped]:
    """The files of a folder, one file, or the rows of a table, whose columns `fields` names."""
    is_one_file = path.suffix.lower() in (*files.SUFFIXES, *files.IMAGE_SUFFIXES) and not fields.names
    if path.is_dir() or is_one_file:
        if fields.names:
            raise ValueError("--text, --person, --case and --segment name columns, and a folder has none")
        yield from _files(path, encoding)
        return
    for row in read_rows(path, fields.names, encoding):
        place = f"{path.name}:{row.line}"
        if isinstance(row, BadRow):
            yield Skipped(place, row.cause)
            continue
        if row.is_total:
            continue
        try:
            yield _document(place, row, fields)
        except (TypeError, ValueError) as error:
            yield Skipped(place, str(error))


def _files(root: Path, encoding: str) -> Iterator[Document | Skipped]:
    if root.is_dir():
        folder = root
        paths = sorted(root.rglob("*"))
    else:
        folder = root.parent
        paths = [root]
    for path in paths:
        name = path.relative_to(folder)
        is_hidden = any(part.startswith((".", "~$")) or part == "__MACOSX" for part in name.parts)
        if not (is_hidden or path.is_dir() or name.name.lower() in ("thumbs.db", "desktop.ini")):
            yield _file(path, name.as_posix(), encoding)


def _file(path: Path, place: str, encoding: str) -> Document | Skipped:
    if not path.is_file():
        return Skipped(place, "it is a broken link, or no ordinary file")
    is_json = path.suffix.lower() == ".json"
    try:
        with path.open("rb") as file:
            content = file.read(files.MOST_BYTES + 1)
        found = files.read_file(content, path.name, "application/json" if is_json else None, encoding)
        payload = json.loads(found.text) if is_json else found.text
    except files.UnreadableFile as error:
        return Skipped(place, str(error))
    except (ValueError, RecursionError) as error:
        return Skipped(place, f"it is not one JSON document ({error})")
    except OSError as error:
        return Skipped(place, error.strerror or "it cannot be read")
    if _is_empty(payload):
        return Skipped(place, "it holds no text")
    case = place[-limits.NAME_LENGTH :]
    return Document(place, payload, case=case, unread=found.unread, missing=tuple(found.missing))


def _document(place: str, row: Row, fields: Fields) -> Document:
    payload = row.get(fields.text) if fields.text else row.value
    if isinstance(payload, str):
        payload = payload.replace("\r\n", "\n")
    if _is_empty(payload):
        raise ValueError(_why_empty(row, fields.text))
    return Document(place, payload, _person(row, fields), _name(row, fields.case), _name(row, fields.segment))


def _is_empty(payload: object) -> bool:
    if isinstance(payload, str):
        return not payload.strip()
    return not (payload and isinstance(payload, dict | list))


def _why_empty(row: Row, field: str | None) -> str:
    if not field:
        return "it holds no text"
    cause = f"it has no text in {field!r}"
    if isinstance(row.value, dict):
        cause += f"; it has {', '.join(map(repr, list(row.value)[:12]))}"
    return cause


def _person(row: Row, fields: Fields) -> People | None:
    """None where the cells are empty, so that the person is looked for in the text."""
    parts = [row.get(name, ...) for name in fields.person]
    if ... in parts:
        raise ValueError(f"it has no {fields.person[parts.index(...)]!r}")
    person: Any = " ".join(str(part) for part in parts if part)
    if len(parts) == 1:
        person = parts[0]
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
