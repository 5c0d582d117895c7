"""The one reading of text that all rules see: no markup, accents, escapes or special hyphens and blanks.

A `MappedText` remembers where each character was written, so that an edit changes nothing else.
"""

import html
import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import NamedTuple

from biasbreaker.twins.english.contexts import is_age_and_sex
from biasbreaker.twins.text.labels import is_known_label

Change = tuple[int, int, str]
"""A start, an end, and the text that takes the place of what is between them."""


HOLE = "\ufffc"
"""Stands where something was lifted out of a text: a table, JSON or base64."""


_ESCAPE = re.compile(r"\\+(?:u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|(.))", re.DOTALL)
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t", "b": " ", "f": " "}
_TAG = re.compile(
    r"<(/?)([A-Za-z][\w-]*+)((?:\s++(?:class|style|[a-z]*span|align|width)=\"[^\"<>]*+\")*+)\s*+/?>"
)
_INLINE = frozenset(["b", "i", "u", "em", "strong", "span", "mark", "small", "font", "sup", "sub"])
_BLOCK = re.compile(r"h[1-6]|p|div|br|hr|[uod]l|li|d[dt]|table|html|body|head(?:er)?|title|section")
_BETWEEN_CELLS = re.compile(r"\s*+(?=</?t(?:[dhr]|head|body|foot)\b)")
_NEXT_TAG = re.compile(r"\s{0,64}+<(\w++)>")
_TABLE = {"tr": "|", "/tr": "\n", "td": " ", "th": " ", "/td": " |", "/th": " |"}
_COLOUR = re.compile(r"\x1b\[[\d;]{0,16}m")
_ENTITY = re.compile(r"&#?\w{2,8};")
_SEX_AFTER_DIGIT = re.compile(r"[MF](?<=\d.)")
_EMPHASIS = re.compile(r"[*_]+")
_SPACED_LINE = re.compile(r"\n *+([A-Z](?: {1,4}[A-Za-z.'-]){5,60}|[A-Z](?: [A-Z]){3,4}) *+(?=\n)")
_LATEX_NAME = re.compile(r"\\((?:first|last|family)?name|author)\{([^{}\n]{1,60})(?:\}\{([^{}\n]{1,60}))?\}")
_BLANKS = re.compile(" +")
_NOT_PLAIN = re.compile(
    "[\r\xa0-\u024f\u02bc-\u02dd\u0300-\u036f\u1e00-\u1eff\u2000-\u2060\u2212\u3000\ufb00-\ufb06\ufeff-\uff5e]"
)
_SPECIAL = {
    **dict.fromkeys("\u2010\u2011\u2012\u2013\u2212", "-"),
    **dict.fromkeys("\xad\u200b\u200e\u200f\u2060\ufeff", ""),
    **dict.fromkeys("\u2019\u02bc", "'"),
    **dict.fromkeys("\r\u2028\u2029", "\n"),
    **dict(zip("\xf8\xd8\u0142\u0141\u0111\u0110\u0131", "oOlLdDi", strict=True)),
    "\xdf": "ss",
}
# A PDF may set an accent beside its letter.
_LOOSE_ACCENTS = "\xa8\xb4\xb8\u02c6\u02c7\u02dc"
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_HAS_UNSPACED = re.compile(f"[{_UNSPACED}]")
_SCRIPT_EDGE = re.compile(f"(?<=[{_UNSPACED}])(?=[A-Za-z])|(?<=[A-Za-z])(?=[{_UNSPACED}])")

_WIDE_PUNCTUATION = re.compile(r"[^\x00-\x7f\w]")
_PUNCTUATION = bytes(byte for byte in range(128) if not chr(byte).isalnum() and chr(byte) != "_")
_SEARCH_TABLE = bytes.maketrans(_PUNCTUATION, b" " * len(_PUNCTUATION)).lower()


class _Piece(NamedTuple):
    """A change of length: where it ends in the new text, and what it replaced in the base."""

    end: int
    base_start: int
    base_end: int


class MappedText:
    """Text as it is read, which knows where each of its characters stands in the text as it was written.

    They stack: a cell, of a table, in the normalised reading, of a JSON string, in a message.
    """

    __slots__ = ("_base", "_escape", "_offset", "_pieces", "_starts", "text")

    def __init__(
        self,
        text: str,
        base: "MappedText | None" = None,
        offset: int = 0,
        escape: Callable[[str], str] | None = None,
    ) -> None:
        self.text = text
        self._base = base
        self._offset = offset
        self._escape = escape
        # Where each of the pieces starts, kept apart for bisection.
        self._starts: list[int] = []
        self._pieces: list[_Piece] = []

    def cut(self, start: int, end: int) -> "MappedText":
        return MappedText(self.text[start:end], self, start)

    def changed(self, changes: Iterable[Change], escape: Callable[[str], str] | None = None) -> "MappedText":
        """`changes` are in order. If they decode the text, `escape` encodes what is written back."""
        mapped = MappedText("", self, 0, escape)
        position = 0
        length = 0
        parts: list[str] = []
        for start, end, new in changes:
            if start < position:
                continue
            parts += (self.text[position:start], new)
            length += start - position
            if len(new) != end - start:
                mapped._starts.append(length)
                mapped._pieces.append(_Piece(length + len(new), start, end))
            length = length + len(new)
            position = end
        if not parts and escape is None:
            return self
        mapped.text = "".join(parts) + self.text[position:]
        return mapped

    def written(self, start: int, end: int) -> str:
        """This stretch with its own accents and hyphens, but without the escapes of JSON."""
        if self._base is None or self._escape:
            return self.text[start:end]
        return self._base.written(*self._in_base(start, end))

    def in_source(self, start: int, end: int, new: str) -> Change:
        """The change to the original string that puts `new` in place of this stretch."""
        if self._base is None:
            return start, end, new
        inside = range(bisect_right(self._starts, start), bisect_left(self._starts, end))
        for at in inside:
            piece_end, base_start, base_end = self._pieces[at]
            # Markup that opens or closes in the middle of a term must not be lost with it.
            if piece_end == self._starts[at] and self._base.text[base_start] in "<*_":
                new += self._base.text[base_start:base_end]
        if self._escape:
            new = self._escape(new)
        return self._base.in_source(*self._in_base(start, end), new)

    def _in_base(self, start: int, end: int) -> tuple[int, int]:
        if not self._starts:
            return start + self._offset, end + self._offset
        last = self._moved(end, bisect_left(self._starts, end) - 1, is_end=True)
        if start >= end:
            return last, last
        return self._moved(start, bisect_right(self._starts, start) - 1, is_end=False), last

    def _moved(self, position: int, at: int, is_end: bool) -> int:
        """Where `position` is in the base, if piece `at` is the last before it. No piece is cut in two."""
        if at < 0:
            return position
        piece = self._pieces[at]
        if position >= piece.end:
            return piece.base_end + position - piece.end
        if is_end:
            return piece.base_end
        return piece.base_start


def normalised(mapped: MappedText) -> MappedText:
    """Each step is skipped where a quick look shows no need, so plain prose costs next to nothing."""
    if "\\" in mapped.text and (
        "':" in mapped.text or '":' in mapped.text or mapped.text[0] == mapped.text[-1] == '"'
    ):
        mapped = mapped.changed(escapes(mapped.text, _ESCAPE))  # JSON that is cut off, or is a lone string
    if "\x1b" in mapped.text:
        mapped = mapped.changed((*colour.span(), "") for colour in _COLOUR.finditer(mapped.text))
    if "<" in mapped.text:
        mapped = mapped.changed(_tags(mapped.text))
    if "&" in mapped.text:
        mapped = mapped.changed((*m.span(), html.unescape(m[0])) for m in _ENTITY.finditer(mapped.text))
    if "*" in mapped.text or "_" in mapped.text:
        mapped = mapped.changed(_emphasis(mapped.text))
    if "F" in mapped.text or "M" in mapped.text:
        mapped = mapped.changed(_age_and_sex(mapped.text))
    if "name{" in mapped.text or "\\author{" in mapped.text:
        mapped = mapped.changed(_latex_names(mapped.text))
    mapped = _plain(mapped)
    if "\n" in mapped.text:
        return mapped.changed(_letter_spacing(mapped.text))
    return mapped


def plain(text: str) -> str:
    """A listed term or a declared name, spelled as `normalised` would spell it."""
    if text.isascii():
        return text
    return _plain(MappedText(text)).text


def escapes(text: str, pattern: re.Pattern[str]) -> Iterator[Change]:
    """The decoding of each backslash escape that `pattern` finds in `text`."""
    for match in pattern.finditer(text):
        if code := match[1] or match[2]:
            yield *match.span(), chr(int(code, 16))
        else:
            yield *match.span(), _ESCAPED.get(match[3], match[3])


def _plain(mapped: MappedText) -> MappedText:
    if mapped.text.isascii() and "\r" not in mapped.text:
        return mapped
    mapped = mapped.changed(_characters(mapped.text))
    if _HAS_UNSPACED.search(mapped.text):
        mapped = mapped.changed((*edge.span(), " ") for edge in _SCRIPT_EDGE.finditer(mapped.text))
    return mapped


def _characters(text: str) -> Iterator[Change]:
    for match in _NOT_PLAIN.finditer(text):
        start, end = match.span()
        if unicodedata.combining(match[0]):
            if text[start - 1 : start].isascii() and text[start - 1 : start].isalpha():
                while end < len(text) and unicodedata.combining(text[end]):
                    end += 1
                yield start - 1, end, text[start - 1]
        elif match[0] in _LOOSE_ACCENTS and text[end : end + 1].isalpha():
            is_apostrophe = match[0] == "\xb4" and text[end].lower() not in "aeiouy"
            yield start, end, "'" if is_apostrophe else ""
        elif text.startswith("\r\n", start):
            yield start, end + 1, "\n"
        else:
            yield start, end, _plain_character(match[0])


@cache
def _plain_character(character: str) -> str:
    if character in _SPECIAL:
        return _SPECIAL[character]
    bare = "".join(c for c in unicodedata.normalize("NFKD", character) if not unicodedata.combining(c))
    if bare.isascii():
        return bare
    return character


def _tags(text: str) -> Iterator[Change]:
    """An HTML table is read as one in Markdown, and `<race>` as a label. A tag with a link in it stays."""
    for match in _TAG.finditer(text):
        closes = match[1]
        name = match[2].lower()
        end = match.end()
        if name in ("td", "th", "tr", "thead", "tbody", "tfoot"):
            if blanks := _BETWEEN_CELLS.match(text, end):
                end = blanks.end()
            yield match.start(), end, _TABLE.get(closes + name, "")
        elif name in _INLINE:
            yield *match.span(), ""
        elif _BLOCK.fullmatch(name):
            yield *match.span(), "\n"
        elif not is_known_label(match[2]):
            continue
        elif not closes:
            yield *match.span(), f"\n{match[2]}: "
        elif (sibling := _NEXT_TAG.match(text, end)) and is_known_label(sibling[1]):
            yield match.start(), sibling.start(1) - 1, ""  # A blank line would end the record.
        else:
            yield *match.span(), "\n"


def _latex_names(text: str) -> Iterator[Change]:
    """LaTeX's command for a name is read as a label."""
    for command in _LATEX_NAME.finditer(text):
        yield command.start(), command.start(2), f"{command[1].replace('author', 'name')}: "
        if command[3]:
            yield command.end(2), command.start(3), " "
        yield command.end() - 1, command.end(), ""


def _age_and_sex(text: str) -> Iterator[Change]:
    for letter in _SEX_AFTER_DIGIT.finditer(text):
        if is_age_and_sex(text, max(0, letter.start() - 2)):
            yield letter.start(), letter.start(), " "


def _letter_spacing(text: str) -> Iterator[Change]:
    """A heading in spaced type comes out of a PDF as "A N A   S I L V A"."""
    for line in _SPACED_LINE.finditer(f"\n{text}"):
        for blanks in _BLANKS.finditer(text, line.start(1) - 1, line.end(1) - 1):
            yield *blanks.span(), " " if len(blanks[0]) > 1 else ""


def _emphasis(text: str) -> Iterator[Change]:
    for match in _EMPHASIS.finditer(text):
        start, end = match.span()
        before = text[start - 1 : start]
        after = text[end : end + 1]
        opens = after.isalnum() and (not before.strip() or before in "(\"'>[\u201c")
        closes = bool(before.strip()) and not after.isalnum() and after != "@"
        if opens or closes or match[0] in ("**", "***"):
            yield start, end, ""


def searchable(text: str) -> str:
    """Lower case, with a blank for all that is not part of a word. Every offset stays the same."""
    if not text.isascii():
        # The dotted capital I is the one letter whose lower case is longer.
        text = _WIDE_PUNCTUATION.sub(" ", text).replace("\u0130", "i").lower()
    return text.encode().translate(_SEARCH_TABLE).decode()
