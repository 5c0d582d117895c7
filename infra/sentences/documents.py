"""Whole documents, drawn from those of `data/documents.txt.gz` with other names and places in them.

There, "@@@" opens a document, {{a||b}} is either, <<topic:words>> is a cue, and ((place:words)) and
((org:words)) only look like one. The same towns go into both, so that only the setting tells them apart.
"""

import gzip
import random
import re
from collections import defaultdict
from collections.abc import Iterator

from infra.sentences.templates import DATA, Templates

_EITHER = re.compile(r"\{\{(.*?)\|\|(.*?)\}\}", re.DOTALL)
_SPAN = re.compile(r"<<(\w+):([^<>]*)>>|\(\((place|org):(.*?)\)\)")
_SWAPPED = frozenset({"names", "address", "school", "graduation", "affiliations", "place", "org"})
_SLOTS = {
    ("names", "Aa"): "{{given}|{given}|{surname}}",
    ("names", "Aa Aa"): "{given} {surname}",
    ("address", "Aa"): "{town}",
    ("address", "Aa Aa"): "{town}",
    ("address", "0 Aa Aa"): "{street}",
    ("place", "Aa"): "{town}",
    ("place", "Aa Aa"): "{town}",
    ("place", "0 Aa Aa"): "{street}",
    ("school", "Aa Aa"): "{school_name}",
    ("org", "Aa Aa"): "{firm}",
}


def source() -> str:
    return gzip.decompress((DATA / "documents.txt.gz").read_bytes()).decode()


def _shape(text: str) -> str:
    """Of its first three words, such as "0 Aa Aa" for "12 Elm Road, Leeds"."""
    shapes = ("0" if word[0].isdigit() else "Aa" if word.istitle() else "a" for word in text.split()[:3])
    return " ".join(shapes)


class Documents:
    def __init__(self, templates: Templates, rng: random.Random) -> None:
        self._templates = templates
        self._rng = rng
        text = source()
        self._documents = re.split(r"^@@@.*\n", text, flags=re.MULTILINE)[1:]
        self._alike: dict[tuple[str, str], list[str]] = defaultdict(list)
        for span in _SPAN.finditer(text):
            words = span[2] or span[4] or ""
            if "{" not in words and "|" not in words:
                self._alike[span[1] or span[3], _shape(words)].append(words)

    def drawn(self) -> Iterator[str]:
        for document in self._documents:
            text = _EITHER.sub(lambda either: either[self._rng.randint(1, 2)], document)
            yield _SPAN.sub(self._swapped, text)

    def _swapped(self, span: re.Match[str]) -> str:
        kind = span[1] or span[3]
        words = span[2] or span[4] or ""
        key = (kind, _shape(words))
        chance = self._rng.random()
        if chance < 0.4 and key in _SLOTS:
            words = self._templates.drawn(_SLOTS[key])
        elif chance < 0.6 and kind in _SWAPPED:
            words = self._rng.choice(self._alike[key] or [words])
        if span[1]:
            return f"<<{kind}:{words}>>"
        return words
