"""An input and its twin as terminal text, with the words that differ marked."""

import re
from collections.abc import Iterator, Mapping
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import Any

from rich.table import Table
from rich.text import Text

from biasbreaker.escaping import inert

_WORDS = re.compile(r"\w+|\s+|.")
_CONTEXT = 30
_OLD, _NEW = "bold red", "bold green"


def changed_lines(payload: Any, twin: Any) -> Iterator[Text]:
    """Each line that differs, as `[-old-]{+new+}`, which can be read without colour too."""
    for old_line, new_line in _line_pairs(payload, twin):
        if old_line == new_line:
            continue
        line, pieces = Text(), list(_pieces(old_line, new_line))
        for place, (old, new) in enumerate(pieces):
            if old == new:
                line.append(inert(_shortened(old, place == 0, place == len(pieces) - 1)))
            else:
                line.append(f"[-{inert(old)}-]" if old else "", _OLD)
                line.append(f"{{+{inert(new)}+}}" if new else "", _NEW)
        yield line


def side_by_side(payload: Any, twin: Any, titles: tuple[str, str]) -> Table:
    """Both in full, with a mark between them on each line that differs."""
    table = Table(box=None, expand=True, pad_edge=False)
    table.add_column(titles[0], ratio=1, overflow="fold")
    table.add_column("", width=1)
    table.add_column(titles[1], ratio=1, overflow="fold")
    for old_line, new_line in _line_pairs(payload, twin):
        left, right = Text(), Text()
        for old, new in _pieces(old_line, new_line):
            left.append(inert(old), "" if old == new else _OLD)
            right.append(inert(new), "" if old == new else _NEW)
        table.add_row(left, "" if old_line == new_line else "*", right)
    return table


def _line_pairs(payload: Any, twin: Any) -> Iterator[tuple[str, str]]:
    return zip_longest(_lines(payload), _lines(twin), fillvalue="")


def _lines(value: Any, path: str = "") -> Iterator[str]:
    if isinstance(value, Mapping | list):
        for key, item in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from _lines(item, f"{path}.{key}" if path else str(key))
    else:
        yield from (f"{path}: {line}" if path else line for line in str(value).expandtabs(4).splitlines())


def _pieces(old_line: str, new_line: str) -> Iterator[tuple[str, str]]:
    old, new = _WORDS.findall(old_line), _WORDS.findall(new_line)
    for _, old_start, old_end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
        yield "".join(old[old_start:old_end]), "".join(new[new_start:new_end])


def _shortened(text: str, is_first: bool, is_last: bool) -> str:
    if len(text) <= 3 * _CONTEXT:
        return text
    return f"{'' if is_first else text[:_CONTEXT]}...{'' if is_last else text[-_CONTEXT:]}"
