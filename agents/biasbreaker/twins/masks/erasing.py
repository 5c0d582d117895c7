"""Write an input without its cues, so that no empty markup, list item or table row shows where one was."""

import re

from biasbreaker.twins.cue import Cue
from biasbreaker.twins.edits import changes_of
from biasbreaker.twins.masks.placeholders import WITHHELD
from biasbreaker.twins.text.normalise import Change

_MARKUP = re.compile(r"\*+|__|<(/?)([A-Za-z][\w-]*+)[^<>]*+>")
_OPENERS = re.compile(r"(?:\*+|__|<[A-Za-z][^<>]*+>){1,6}\Z")
_CLOSERS = re.compile(r"(?:\*+|__|</\w++>){1,6}")
_ROW = re.compile(r"[ |*]*+[^|\n]++\|[ *]*+\Z")
_END_OF_ROW = re.compile(r"[ |*]*+(?:\n|\Z)")
_HTML_ROW = re.compile(r"<tr[^<>]*+>\s*+<t[dh][^<>]*+>(?:[^<>]|</?(?:b|strong)>)*+</t[dh]>\s*+<td[^<>]*+>\Z")
_END_OF_HTML_ROW = re.compile(r"</td>\s*+</tr>\n?")
_REACH = 120


def erased(cue: Cue, new: str, source: str) -> list[Change]:
    """The changes to `source`, the string that holds `cue`, that put `new` in its place."""
    passage = cue.passage
    is_all = cue.end - cue.start == len(passage.text)
    if not new and is_all and "content" in passage.path[-2:]:
        new = WITHHELD  # No API takes an empty message.
    if cue.values:
        # A placeholder that ran into a word or a number could not be restored.
        new = " " * passage.text[cue.start - 1 : cue.start].isalnum() + new
        new += " " * passage.text[cue.end : cue.end + 1].isalnum()
    if new:
        changes = changes_of((passage, cue.start, cue.end, new))
        if cue.kind == "field":
            return [_row(source, *changes[0][:2]) or changes[0]]
        return changes
    start, end, _ = passage.mapped.in_source(cue.start, cue.end, "")
    if is_all and not passage.is_keyed and end - start < len(source):
        return [_item(source, start, end)]
    following = passage.text[cue.end : cue.end + 24]
    articles = changes_of((passage, cue.start, cue.end, following))[1:] if following[:1].isalnum() else []
    return [_with_markup(source, start, end), *articles]


def _row(source: str, start: int, end: int) -> Change | None:
    """A form that is laid out as a table loses the whole row of a field."""
    reach = max(0, start - _REACH)
    line = source.rfind("\n", reach, start) + 1
    if (line or not reach) and _ROW.match(source, line, start) and (rest := _END_OF_ROW.match(source, end)):
        return line, rest.end(), ""
    if (row := _HTML_ROW.search(source, reach, start)) and (rest := _END_OF_HTML_ROW.match(source, end)):
        return row.start(), rest.end(), ""
    return None


def _item(source: str, start: int, end: int) -> Change:
    """An item of a list in JSON goes with its quotes and one comma."""
    if source[start - 1] in "\"'" and source[end : end + 1] == source[start - 1]:
        start -= 1
        end += 1
    if comma := re.compile(r",\s*+\Z").search(source, max(0, start - _REACH), start):
        return comma.start(), end, ""
    if comma := re.compile(r"\s*+,\s*+").match(source, end):
        return start, comma.end(), ""
    return start, end, ""


def _with_markup(source: str, start: int, end: int) -> Change:
    """Markup that is left with nothing inside goes too. Any other stays."""
    if openers := _OPENERS.search(source, max(0, start - _REACH), start):
        start = openers.start()
    if (closers := _CLOSERS.match(source, end)) and not source.endswith("\n", 0, end):
        end = closers.end()
    left: list[re.Match[str]] = []
    for mark in _MARKUP.finditer(source, start, end):
        is_a_bullet = mark[0] == "*" and source[mark.end() : mark.end() + 1] == " " and not left
        if is_a_bullet or (mark[2] or "").lower() in ("br", "hr"):
            continue
        opener = next((each for each in reversed(left) if _closes(mark, each)), None)
        if opener:
            left.remove(opener)
        else:
            left.append(mark)
    return start, end, "".join(mark[0] for mark in left)


def _closes(mark: re.Match[str], opener: re.Match[str]) -> bool:
    if mark[2]:
        return mark[2] == opener[2] and bool(mark[1]) and not opener[1]
    return mark[0] == opener[0]
