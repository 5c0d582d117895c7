"""Data inside a string: JSON, printed Python, and CSV or Markdown tables. Each value keeps its place."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Self

from biasbreaker.twins.people.names import is_known_name, is_no_word, leading_words
from biasbreaker.twins.text.labels import KNOWN_LABELS, is_known_label
from biasbreaker.twins.text.normalise import MappedText, escapes
from biasbreaker.twins.text.passage import Passage

_OPENING = re.compile(r"""[{\[]\s{0,64}+(?=["'{\[])""")
_TOKEN = re.compile(
    r"""\s*+(?: (?P<mark>[{}\[\],:]) | (?P<string>"(?:[^"\\]++|\\.)*+"|'(?:[^'\\\n]++|\\.)*+')
      | (?P<number>-?\d++(?:\.\d++)?(?:[eE][-+]?\d++)?) | (?P<flag>[Tt]rue|[Ff]alse)
      | (?P<null>null|None) )""",
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|(.))", re.DOTALL)
_MAX_DEPTH = 48

Row = list[tuple[int, int]]

_CELLS = {
    mark: re.compile(rf' *+(?:: ++)?(?:"((?:[^"]|""){{0,20000}}+)" *+|([^\n{mark}]*+))([\n{mark}]|\Z)')
    for mark in "|\t,;"
}
_RULE = re.compile(r"[ |:+-]*-[ |:+-]*(?:\n|\Z)")
_LONGEST_HEADING = 48
_LONGEST_FIRST_ROW = 4000
# The end of a word such as "fullName", which may be a label too.
_JOINED_ON = re.compile(r"[A-Z](?<=\w.)\w*+")
# What follows a label in a heading: the cell's end, or a few more words and then its end.
_CELL_END = re.compile(r"(?:[ _/][\w()]{1,12}+){0,3}+[ \"]*+(?:[|\t,;\n]|\Z)")


class Excerpt(str):
    """A value that was parsed out of a longer string. To a message format it is a string like any other."""

    mapped: MappedText
    kind: str

    @classmethod
    def of(cls, mapped: MappedText, kind: str = "text") -> Self:
        excerpt = cls(mapped.text)
        excerpt.mapped = mapped
        excerpt.kind = kind
        return excerpt


class Null:
    """A null that was parsed out of a longer string."""

    written: Excerpt


class _Array(list[Any]):
    written: Excerpt


class _Object(dict[Any, Any]):
    written: Excerpt


PARSED = (Null, _Array, _Object)
"""These know the excerpt that they were `written` as."""

Record = list[tuple[str, Excerpt]]
"""A row of a table: each cell with its heading."""


def literals(mapped: MappedText) -> Iterator[tuple[int, int, Any]]:
    """Each object or array in the text: its start, its end, and its dicts and lists of excerpts."""
    position = 0
    while opening := _OPENING.search(mapped.text, position):
        parser = _Parser(mapped, opening.start())
        # What does not parse is read as prose. Going on from the fault keeps the time linear.
        with suppress(ValueError):
            yield opening.start(), *parser.parse()
        position = max(parser.position, opening.end())


class _Parser:
    def __init__(self, mapped: MappedText, position: int) -> None:
        self._mapped = mapped
        self.position = position

    def parse(self) -> tuple[int, Any]:
        value = self._value(self._next(), 0)
        return self.position, value

    def _next(self) -> re.Match[str]:
        if not (token := _TOKEN.match(self._mapped.text, self.position)):
            raise ValueError
        self.position = token.end()
        return token

    def _value(self, token: re.Match[str], depth: int) -> Any:
        kind = token.lastgroup or ""
        start, end = token.span(kind)
        if kind == "string":
            body = self._mapped.cut(start + 1, end - 1)
            escape = _in_double_quotes if token[kind][0] == '"' else _in_single_quotes
            return Excerpt.of(body.changed(escapes(body.text, _ESCAPE), escape))
        if kind in ("number", "flag"):
            return Excerpt.of(self._mapped.cut(start, end).changed((), _bare), kind)
        whole: Null | _Array | _Object
        if kind == "null":
            whole = Null()
        elif token[kind] not in "{[" or depth > _MAX_DEPTH:
            raise ValueError
        elif token[kind] == "{":
            whole = _Object(self._object(depth + 1))
        else:
            whole = _Array(self._array(depth + 1))
        whole.written = Excerpt.of(self._mapped.cut(start, self.position).changed((), _bare))
        return whole

    def _array(self, depth: int) -> list[Any]:
        return [self._value(token, depth) for token in self._members("]")]

    def _object(self, depth: int) -> dict[Any, Any]:
        record: dict[Any, Any] = {}
        for token in self._members("}"):
            key = self._value(token, depth)
            if not isinstance(key, Excerpt) or key in record or self._next()["mark"] != ":":
                raise ValueError
            record[key] = self._value(self._next(), depth)
        return record

    def _members(self, closing: str) -> Iterator[re.Match[str]]:
        while (token := self._next())["mark"] != closing:
            yield token
            if (mark := self._next()["mark"]) == closing:
                return
            if mark != ",":
                raise ValueError


def _in_double_quotes(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)[1:-1]


def _in_single_quotes(text: str) -> str:
    return text.replace("\\", "\\\\").replace("'", "\\'")


def _bare(text: str) -> str:
    """A mask that takes the place of a number needs quotes."""
    if text in ("", "[]") or _TOKEN.fullmatch(text):
        return text
    return json.dumps(text)


def tables(prose: Passage) -> Iterator[tuple[int, int, list[Record]]]:
    """Each table with a known label in its first row: its start, its end and its records.

    Any other table reads well enough as prose.
    """
    done = 0
    for start in _lines_with_labels(prose):
        if start < done:
            continue
        for separator in _CELLS:
            if table := _table(prose.mapped, start, separator):
                done, records = table
                yield start, done, records
                break


def _table(mapped: MappedText, start: int, separator: str) -> tuple[int, list[Record]] | None:
    text = mapped.text
    first, end = _row(text, start, separator)
    headings = [text[a:b] for a, b in first]
    if len(first) < 2 or not any(map(is_known_label, headings)):
        return None
    if separator in ",;" and any(": " in heading for heading in headings):
        return None  # A labelled line that has a comma in it.
    rows, end = _rows(text, end, separator, len(first))
    labels_down = sum(is_known_label(text[slice(*row[0])]) for row in rows)
    labels_across = sum(map(is_known_label, headings))
    is_form = labels_down or not rows or all(map(_is_a_name, headings[1:]))
    is_laid_out = separator in "|\t" or (labels_down > 1 and len(first) == 2)
    if is_laid_out and is_known_label(headings[0]) and labels_across == 1 and is_form:
        # The labels run down the first column, and each other column is a person.
        first, *rows = map(list, zip(first, *rows, strict=True))
    elif not rows or max(map(len, headings)) > _LONGEST_HEADING:
        return None
    # A heading keeps its place too, since it may be a candidate's name.
    labels: list[str] = [Excerpt.of(mapped.cut(*cell)) for cell in first]
    cells = ([Excerpt.of(mapped.cut(*cell)) for cell in row] for row in rows)
    return end, [list(zip(labels, row, strict=True)) for row in cells]


def _is_a_name(cell: str) -> bool:
    tokens, rest = leading_words(cell)
    if rest or len(tokens) < 2 or not tokens[-1][0].isupper():
        return False
    return is_known_name(tokens) or (is_no_word(tokens) and all(len(token) > 3 for token in tokens))


def _lines_with_labels(prose: Passage) -> list[int]:
    text = prose.text
    search_text = prose.search_text
    starts = set()
    joined = " ".join(_JOINED_ON.findall(text)).lower()
    for label in KNOWN_LABELS:
        if label not in prose.words and label not in joined and "_" not in text:
            continue
        at = search_text.find(label)
        while at >= 0:
            end = at + len(label)
            is_whole = search_text[end] in " _" and (search_text[at - 1] in " _" or text[at - 1].isupper())
            if is_whole and _CELL_END.match(text, end - 1):
                reach = max(0, at - _LONGEST_FIRST_ROW)
                start = text.rfind("\n", reach, at) + 1
                if start or not reach:
                    starts.add(start)
            at = search_text.find(label, end)
    return sorted(starts)


def _rows(text: str, position: int, mark: str, width: int) -> tuple[list[Row], int]:
    rows = []
    while position < len(text):
        if rule := _RULE.match(text, position):
            position = rule.end()
            continue
        row, end = _row(text, position, mark)
        if len(row) != width:
            break
        rows.append(row)
        position = end
    return rows, position


def _row(text: str, position: int, mark: str) -> tuple[Row, int]:
    cells: Row = []
    while cell := _CELLS[mark].match(text, position):
        group = 2 if cell[1] is None else 1  # Bare, or in quotes.
        start = cell.start(group)
        cells.append((start, start + len(cell[group].rstrip())))
        position = cell.end()
        if cell[3] != mark:
            break
    if mark == "|" and len(cells) > 2 and cells[0][0] == cells[0][1]:
        # The bars at the ends of a Markdown row make no cells.
        del cells[0]
        if cells[-1][0] == cells[-1][1]:
            del cells[-1]
    return cells, position
