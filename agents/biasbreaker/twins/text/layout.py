"""How a text is laid out: its sections, its lines, and the sentences and cells of a line."""

import re
from bisect import bisect_right
from collections.abc import Iterable
from typing import NamedTuple

from biasbreaker.twins.english.words import FUNCTION_WORDS, is_word, words
from biasbreaker.twins.text.labels import label_of

Span = tuple[int, int]

# The first that a heading has a word of.
_SECTIONS = {
    kind: words(f"{kind}_headings")
    for kind in ("activities", "education", "references", "work", "skills", "other")
}
_HEADING_WORDS = words("heading_fillers").union(*_SECTIONS.values())
_LONGEST_HEADING = 48
_SHORT_LINE = re.compile(rf"^[^\w\n]*+(?:\d\d?\. )?([A-Za-z][^\n\d:.]{{2,{_LONGEST_HEADING}}}+)(?::|$)", re.M)

BULLET = re.compile(r"[ \t>#]*+(?:(?:[-*+\u2022\u25aa\u25cf\u25e6\xb7\u2014]|\d\d?[.)]) ++)?")
_WRAPPED_LENGTH = 48
# No line is followed further than this, so that the time for each cue is bounded.
_REACH = 1500

_ABBREVIATIONS = words("abbreviations")
# A pattern that opens with a set of characters is searched for several times faster.
_BREAK = re.compile(
    r"""[ .!?\u2026|\t\u2022\xb7] (?!(?<=\ )\w) (?:
        (?<=[.!?\u2026]) (?P<stop>[.!?\u2026]*+["')\u201d]?) \s++
      | (?<=[|\t\u2022\xb7]) \s*+
      | (?<=\ ) (?: \ *+[|\t\u2022\xb7]\s*+ | \ ++ | /\  )
    )""",
    re.VERBOSE,
)
# The "F." of "44yo F." is no initial.
_AGE_BEFORE = re.compile(r"\d ?(?:y/?o|yrs?|y)?,? ?\Z", re.IGNORECASE)
_WORD_BEFORE = re.compile(r"[\w./]{1,12}\Z")


class Section(NamedTuple):
    start: int
    #: One of `_SECTIONS`, or nothing above the first heading.
    kind: str


def section_named(title: str) -> str:
    """The kind of section that this heading or key opens, if any."""
    found = set(label_of(title))
    if len(found - _HEADING_WORDS) > (title.isupper() and len(found) > 1) or {"school"} < found:
        is_plain = title.isupper() and len(found) == 1 and len(title) > 5 and is_word(title)
        return "other" if is_plain else ""
    for kind, headings in _SECTIONS.items():
        if not headings.isdisjoint(found):
            return kind
    return ""


class Layout:
    """`path` has the keys above the text, which may name its section."""

    def __init__(self, text: str, path: Iterable[str]) -> None:
        self._text = text
        kinds = [kind for kind in map(section_named, path) if kind and kind != "other"]
        self._sections = [Section(0, kinds[0] if kinds else "")]
        #: Where each line that is only a heading starts.
        self.headings: set[int] = set()
        self._lines: dict[int, Span] = {}
        self._sentences: dict[Span, list[Span]] = {}
        for line in _SHORT_LINE.finditer(text):
            if not (kind := section_named(line[1].strip())):
                continue
            end = self.end_of_line(line.end())
            outer = self._sections[-1].kind
            self._sections.append(Section(line.start(), kind))
            if text[line.end() : end].strip():
                self._sections.append(
                    Section(end, outer)
                )  # "Education: B.S., 2010" is a section of one line.
            else:
                self.headings.add(line.start())

    def section_at(self, position: int) -> str:
        return self._sections[bisect_right(self._sections, (position, "~")) - 1].kind

    def spans_of(self, kind: str) -> list[Span]:
        ends = [*(section.start for section in self._sections[1:]), len(self._text)]
        return [
            (each.start, end) for each, end in zip(self._sections, ends, strict=True) if each.kind == kind
        ]

    def start_of_line(self, position: int) -> int:
        reach = position - _REACH if position > _REACH else 0
        return self._text.rfind("\n", reach, position) + 1 or reach

    def end_of_line(self, position: int) -> int:
        end = self._text.find("\n", position, position + _REACH)
        if end < 0:
            return min(len(self._text), position + _REACH)
        return end

    def line_at(self, position: int) -> Span:
        """With the lines before and after it, if it was only broken to fit the page."""
        start = self.start_of_line(position)
        if start not in self._lines:
            self._lines[start] = self._unwrapped(start, position)
        return self._lines[start]

    def _unwrapped(self, start: int, position: int) -> Span:
        end = self.end_of_line(position)
        while start > max(0, position - _REACH) and self._is_wrapped(start - 1):
            start = self.start_of_line(start - 1)
        while end < position + _REACH and self._is_wrapped(end):
            end = self.end_of_line(end + 1)
        return start, end

    def sentence_at(self, position: int) -> Span:
        start, end = self.line_at(position)
        if end - start > _REACH:
            start = max(start, position - 300)
            end = min(end, position + 300)
        if (found := self._sentences.get((start, end))) is None:
            found = self._sentences[start, end] = sentences(self._text, start, end)
        for span in found:
            if position < span[1]:
                return span
        return position, position

    def _is_wrapped(self, at: int) -> bool:
        text = self._text
        if text[at : at + 1] != "\n" or at - self.start_of_line(at) < _WRAPPED_LENGTH:
            return False
        following = text[at + 1 : at + 40].lstrip(" >").partition("\n")[0]
        last = text[at - 16 : at].rstrip().rpartition(" ")[2]
        if not following[:1].isalnum() or ":" in following or "@" in following or not last:
            return False
        return last in FUNCTION_WORDS or last[-1] == "," or (following[0].islower() and last[-1].isalnum())


def sentences(text: str, start: int, end: int) -> list[Span]:
    """The sentences and cells of one line, each with its own full stop and without what separates them."""
    found = []
    for gap in _BREAK.finditer(text, start, end):
        stop = gap.start()
        if gap["stop"] is not None:
            if text[stop : gap.end("stop")] == "." and _is_abbreviated(text, stop, gap.end()):
                continue
            stop = gap.end("stop")
        elif text[stop - 1 : stop] in ":\n":
            continue
        if stop > start:
            found.append((start, stop))
        start = gap.end()
    end = start + len(text[start:end].rstrip())
    if end > start:
        found.append((start, end))
    return found


def _is_abbreviated(text: str, stop: int, following: int) -> bool:
    word = _WORD_BEFORE.search(text, max(0, stop - 12), stop)
    if not word:
        return False
    is_short = (word[0].lower() in _ABBREVIATIONS and word[0] not in ("FT", "CO", "NO")) or (
        word[0].isalpha() and len(word[0]) == 1 and not _AGE_BEFORE.search(text, max(0, stop - 12), stop - 1)
    )
    if not is_short and not (word[0][-2:-1] == "." and word[0][-1].isalpha()):
        return False
    # "... in the U.S. She has" ends a sentence all the same.
    opening = text[following : following + 8].partition(" ")[0].partition("'")[0]
    return not (opening.istitle() and opening.lower() in FUNCTION_WORDS)
