"""Reads users' files: text, and the rows of CSV or JSON Lines, as people and spreadsheets save them."""

import csv
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

_DELIMITERS = ",;\t|"
_LINES_TO_FIND_THE_HEADER = 51
_LONGEST_CELL = 2**27
_JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
_TOTAL = re.compile(r"(?:(?:grand|sub)[ -]?)?(?:totals?|totales|sum|summe|gesamt|average)(?: ?[:(].*)?")
_FIGURE = re.compile(r"\D{0,4}\d.{0,24}|\W+|n/?a", re.IGNORECASE)
_BYTE_ORDER_MARK = "\ufeff"
# Files that were joined end to end carry these in their middle.
_FILE_MARKS = _BYTE_ORDER_MARK + "\x1a"


class NotText(ValueError):
    """A file that does not decode, or that holds NUL characters, as no text does."""

    def __init__(self, path: Path, line: int, encoding: str, option: str) -> None:
        self.cause = (
            f"is not {encoding} text at line {line}: save it as UTF-8 (a spreadsheet as CSV), "
            f"or give {option}, such as cp1252 or utf-16"
        )
        super().__init__(f"{path} {self.cause}")


@dataclass(frozen=True, slots=True)
class Row:
    line: int
    """Where it starts in the file."""
    value: Any
    """A CSV row as a dict by column, or any JSON value."""

    def get(self, name: str, default: Any = None) -> Any:
        """A column or field in any letter case, or a dotted path into JSON."""
        return _field(self.value, name, default)

    @property
    def is_total(self) -> bool:
        """Whether it sums other rows up: a word such as "Total", and then only figures."""
        if not isinstance(self.value, dict):
            return False
        cells = (str(cell) for cell in self.value.values() if cell not in ("", None))
        return bool(_TOTAL.fullmatch(next(cells, "").casefold())) and all(map(_FIGURE.fullmatch, cells))


@dataclass(frozen=True, slots=True)
class BadRow:
    line: int
    cause: str


def read_text(path: Path, encoding: str = "utf-8", *, option: str = "--encoding") -> str:
    """A file's text, less its byte order mark. `option` is how the user names an encoding, for `NotText`."""
    return "".join(_lines(path, encoding, option))


def read_rows(path: Path, needed: Collection[str], encoding: str = "utf-8") -> Iterator[Row | BadRow]:
    """The rows that are not blank. A CSV's header is the first row that has all the `needed` columns.

    A name that the header repeats becomes "name (2)", unless it is needed: that is an error.
    """
    rest = _lines(path, encoding, "--encoding")
    head = list(islice(rest, _LINES_TO_FIND_THE_HEADER))
    lines = chain(head, rest)
    suffix = path.suffix.lower()
    opening = next(filter(None, map(str.strip, head)), "")
    if opening in ("[", "{") or (suffix == ".json" and _opens_a_document(opening)):
        yield from _json_document(path, "".join(lines))
    elif suffix in _JSON_SUFFIXES or opening.startswith("{"):
        yield from _json_lines(lines)
    else:
        yield from _csv_rows(lines, _layout(path, head, needed), needed)


def _lines(path: Path, encoding: str, option: str) -> Iterator[str]:
    number = 0
    try:
        with path.open(encoding=encoding) as file:
            for number, line in enumerate(file, 1):
                if "\0" in line:
                    raise NotText(path, number, encoding, option)
                yield line.removeprefix(_BYTE_ORDER_MARK)
    except UnicodeDecodeError as error:
        # Files are decoded a block at a time, so the bad byte may be some lines on.
        number += len(error.object[: error.start + 1].splitlines())
        raise NotText(path, number, encoding, option) from None
    except UnicodeError:
        raise NotText(path, number + 1, encoding, option) from None


@lru_cache(maxsize=4096)
def normalised(text: str) -> str:
    """What spellings of one column or category share: no case, accents composed, single spaces."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _field(value: Any, name: str, default: Any) -> Any:
    if not isinstance(value, Mapping):
        return default
    if name in value:
        return value[name]
    for key in value:
        if _column(key) == _column(name):
            return value[key]
    first, dot, rest = name.partition(".")
    if not dot:
        return default
    return _field(_field(value, first, None), rest, default)


def _column(name: str) -> str:
    return normalised(name.replace("_", " ").replace("-", " "))


def _json_lines(lines: Iterable[str]) -> Iterator[Row | BadRow]:
    for number, line in enumerate(lines, 1):
        if text := line.strip().strip(_FILE_MARKS):
            try:
                yield Row(number, json.loads(text))
            except json.JSONDecodeError as error:
                yield BadRow(number, f"it is not JSON ({error.msg}, column {error.colno})")
            except (ValueError, RecursionError):
                yield BadRow(number, "its JSON is nested too deeply, or holds too long a number")


def _opens_a_document(line: str) -> bool:
    """Many files of JSON Lines are named .json. Their first line is a whole record."""
    return line.startswith("[") or (line.startswith("{") and isinstance(next(_json_lines([line])), BadRow))


def _json_document(path: Path, text: str) -> Iterator[Row]:
    """A list's items are numbered from 1, in place of lines. A record, or a conversation, is one row."""
    try:
        items = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is not JSON: {error}") from None
    if isinstance(items, dict) or (items and all(map(_is_message, items))):
        items = [items]
    return (Row(number, item) for number, item in enumerate(items, 1))


def _is_message(item: object) -> bool:
    return isinstance(item, dict) and item.get("role") in ("system", "developer", "user", "assistant", "tool")


class _Layout(NamedTuple):
    delimiter: str
    titles: int
    """How many rows stand above the header."""


def _layout(path: Path, head: list[str], needed: Collection[str]) -> _Layout:
    """Try each delimiter on the first lines. Of those that give a header, take the one that splits best."""
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    wanted = set(map(_column, needed))
    fits: dict[_Layout, tuple[float, int]] = {}
    near_misses = []
    for delimiter in _DELIMITERS:
        rows = [[cell for cell in row if cell.strip()] for row in _reader(head, delimiter)]
        widths = sorted(len(row) for row in rows if row)
        for place, row in enumerate(rows):
            present = len(wanted & set(map(_column, row)))
            is_wide = bool(row) and 2 * len(row) > widths[len(widths) // 2]
            if present == len(wanted) and (wanted or is_wide):
                fits[_Layout(delimiter, place)] = (_share_split(rows[place:]), len(row))
                break
            near_misses.append(((present, is_wide, -place, len(row)), row))
    if fits:
        return max(fits, key=fits.__getitem__)
    _, header = max(near_misses, key=lambda miss: miss[0], default=((), []))
    if not header:
        raise ValueError(f"{path} is empty")
    missing = [name for name in needed if _column(name) not in map(_column, header)]
    raise ValueError(f"{path} has no column {missing[0]!r}; it has {', '.join(map(repr, header[:30]))}")


def _share_split(table: list[list[str]]) -> float:
    """A comma inside prose splits a few rows; the true delimiter splits the header and most others."""
    if len(table[0]) < 2:
        return -1
    return sum(len(row) > 1 for row in table) / sum(map(bool, table))


def _reader(lines: Iterable[str], delimiter: str, strict: bool = False) -> Any:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _csv_rows(lines: Iterable[str], layout: _Layout, needed: Collection[str]) -> Iterator[Row | BadRow]:
    reader = _reader(lines, layout.delimiter, strict=True)
    titles = layout.titles
    header: list[str] = []
    names: list[str] = []
    while True:
        line = reader.line_num + 1
        try:
            cells = [cell.strip().strip(_FILE_MARKS) for cell in next(reader)]
        except StopIteration:
            return
        except csv.Error as error:
            if header:
                cause = f"its quotes do not pair up ({error}); reading stopped at {reader.line_num}"
                yield BadRow(line, cause)
            elif not titles:
                raise ValueError(f"the header on line {line} is not CSV: {error}") from None
            cells = []
        if titles:
            titles -= 1
        elif not any(cells) or cells == header:
            continue
        elif not header:
            header = cells
            names = _distinct(header, needed)
        elif any(cells[len(header) :]) or any(header[len(cells) :]):
            yield BadRow(line, f"it has {len(cells)} cells, and the header has {len(header)}")
        else:
            yield Row(line, {name: cell for name, cell in zip(names, cells, strict=False) if name})


def _distinct(header: list[str], needed: Collection[str]) -> list[str]:
    seen: Counter[str] = Counter()
    names = []
    for name in header:
        column = _column(name)
        seen[column] += 1
        if not name or seen[column] == 1:
            names.append(name)
        elif column in map(_column, needed):
            raise ValueError(f"two columns are named {column!r}; rename one")
        else:
            names.append(f"{name} ({seen[column]})")
    return names
