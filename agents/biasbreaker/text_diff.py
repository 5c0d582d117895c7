"""Where two texts differ, word by word."""

import re
from difflib import SequenceMatcher

Piece = tuple[str, str]
"""A stretch of the first text, and what is in its place in the second. Equal where nothing changed."""

_TOKEN = re.compile(r"\w+|\s+|[^\w\s]")
_SENTENCE_END = re.compile(r"(?<=[.!?] )")
# Matching takes quadratic time at worst, and a payload may be a megabyte.
_MOST_COMPARED = 4_000


def diff(own: str, twin: str) -> list[Piece]:
    """Pieces that join up to both texts. They are matched by line, then by word in the lines that changed."""
    pieces: list[Piece] = []
    for own_line, twin_line in _paired(own.splitlines(keepends=True), twin.splitlines(keepends=True)):
        pieces += _within_line(own_line, twin_line)
    return _merged(pieces)


def _paired(own: list[str], twin: list[str]) -> list[Piece]:
    """A twin's input keeps its lines and sentences, however alike they are."""
    if len(own) == len(twin):
        return list(zip(own, twin, strict=True))
    return _match(own, twin)


def _within_line(own: str, twin: str) -> list[Piece]:
    if own == twin:
        return [(own, twin)]
    parts = [(own, twin)]
    if max(len(_TOKEN.findall(own)), len(_TOKEN.findall(twin))) > _MOST_COMPARED:
        parts = _paired(_SENTENCE_END.split(own), _SENTENCE_END.split(twin))
    return [piece for mine, theirs in parts for piece in _match(_TOKEN.findall(mine), _TOKEN.findall(theirs))]


def _match(own: list[str], twin: list[str]) -> list[Piece]:
    if own == twin or max(len(own), len(twin)) > _MOST_COMPARED:
        return [("".join(own), "".join(twin))]
    blocks = SequenceMatcher(None, own, twin).get_opcodes()
    return [("".join(own[a:b]), "".join(twin[c:d])) for _, a, b, c, d in blocks]


def _merged(pieces: list[Piece]) -> list[Piece]:
    merged = pieces[:1]
    for at, (own, twin) in enumerate(pieces[1:], 1):
        last_own, last_twin = merged[-1]
        # A space between two changed words is read more easily as part of one change.
        is_bridge = own == " " == twin and at < len(pieces) - 1
        if is_bridge or (own == twin) == (last_own == last_twin):
            merged[-1] = (last_own + own, last_twin + twin)
        else:
            merged.append((own, twin))
    return merged
