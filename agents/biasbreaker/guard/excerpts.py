"""The passages of an input that its twin changed, which is all of it that a reviewer gets by default."""

import re
from collections.abc import Iterator
from datetime import date

from biasbreaker.containers import parts
from biasbreaker.text_diff import diff
from biasbreaker_topics import limits

_CONTEXT = 60
_BEFORE = re.compile(rf"(?:^|(?<=\s))\S[^\n]{{0,{_CONTEXT}}}\Z")
_AFTER = re.compile(rf"[^\n]{{0,{_CONTEXT}}}(?=\s|\Z)")


def excerpts(own: object, twin: object) -> list[dict[str, str]]:
    """Each with its `field`, and its `own` and `twin` wording. The first `limits.EXCERPTS` are kept."""
    mine = _texts(own)
    theirs = _texts(twin)
    found = []
    for field in mine | theirs:
        for pair in _passages(mine.get(field, ""), theirs.get(field, "")):
            found.append({"field": _cut(field), "own": _cut(pair[0]), "twin": _cut(pair[1])})
            if len(found) == limits.EXCERPTS:
                return found
    return found


def _texts(value: object) -> dict[str, str]:
    plain = ((path, part) for path, part in parts(value) if isinstance(part, str | int | float | date))
    return {".".join(map(str, path)): str(part) for path, part in plain}


def _passages(own: str, twin: str) -> Iterator[tuple[str, str]]:
    """Each change with the words around it on its line. Changes that are close share a passage."""
    if own == twin:
        return
    pieces = diff(own, twin)
    lead = ""
    passage: list[tuple[str, str]] = []
    for at, (mine, theirs) in enumerate(pieces):
        is_last = at == len(pieces) - 1
        is_between = bool(passage) and not is_last and len(mine) <= 2 * _CONTEXT and "\n" not in mine
        if mine != theirs or is_between:
            passage.append((mine, theirs))
            continue
        if passage:
            yield _joined(lead, passage, _start_of(mine))
            passage = []
        lead = _end_of(mine)
    if passage:
        yield _joined(lead, passage, "")


def _joined(lead: str, passage: list[tuple[str, str]], trail: str) -> tuple[str, str]:
    own, twin = ("".join(side) for side in zip(*passage, strict=True))
    return (lead + own + trail).strip(), (lead + twin + trail).strip()


def _end_of(text: str) -> str:
    line = text.rpartition("\n")[2]
    found = _BEFORE.search(line, max(0, len(line) - _CONTEXT))
    kept = found[0] if found else ""
    return kept if kept == line.lstrip() else f"… {kept}"


def _start_of(text: str) -> str:
    line = text.partition("\n")[0].rstrip()
    found = _AFTER.match(line)
    kept = found[0] if found else ""
    return kept if kept == line else f"{kept} …"


def _cut(text: str) -> str:
    if len(text) > limits.EXCERPT_LENGTH:
        text = text[: limits.EXCERPT_LENGTH - 1] + "…"
    return text.encode(errors="replace").decode()
