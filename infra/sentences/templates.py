"""Texts drawn from the templates of `data/templates.txt`."""

import random
import re
import string
import tomllib
from pathlib import Path

from biasbreaker.twins.english.words import read_sections

DATA = Path(__file__).with_name("data")

_BAR = "\0"
_INNERMOST = re.compile(r"\{([^{}]*)\}")


def lines_of(name: str) -> list[str]:
    lines = (DATA / name).read_text(encoding="utf-8").splitlines()
    return [line for line in lines if line and not line.startswith("# ")]


def _choices(listed: str) -> list[str]:
    """The parts between the bars and line breaks that no braces enclose."""
    found = [""]
    depth = 0
    for character in listed.strip("\n"):
        depth += (character == "{") - (character == "}")
        if character in "|\n" and not depth:
            found.append("")
        else:
            found[-1] += character
    return found


class Templates:
    def __init__(self, rng: random.Random) -> None:
        self._rng = rng
        self.lines = lines_of("templates.txt")
        tables = tomllib.loads((DATA / "slots.toml").read_text(encoding="utf-8"))
        names = read_sections("biasbreaker.twins.people", "names.txt")
        english = read_sections("biasbreaker.twins.english", "vocabulary.txt")
        abroad = [name for title, own in names.items() if "male " in title for name in own.split()]
        surnames = [name for title, own in names.items() if "surnames" in title for name in own.split()]
        rare = (names["female"] + " " + names["male"]).split()
        self._slots = {name: _choices(listed) for name, listed in tables.items()} | {
            "given": names["common"].split() * 8 + abroad + rare[::3],
            # Most of the world's surnames and towns are on no list, as these are not.
            "surname": surnames + [self._invented(surnames) for _ in surnames],
            "place": english["places"].replace("_", "\t").title().replace(" ", "\n").split("\n"),
            "word": english["words"].title().split(),
            "letter": list(string.ascii_uppercase),
            "bar": [_BAR],
        }

    def _invented(self, names: list[str]) -> str:
        first, second = self._rng.sample(names, 2)
        return first[:4] + second[-4:].lower()

    def drawn(self, template: str) -> str:
        """A text in which each cue is written as in a document: <<topic:words>>."""
        text = template
        while found := _INNERMOST.search(text):
            text = text[: found.start()] + self._filling(found[1]) + text[found.end() :]
        text = re.sub("(?<=[^ ]) {2}(?! )", " ", text.replace("\t", " "))
        return re.sub(r"<(\w+:[^<>]*)>", r"<<\1>>", text.replace("\\n", "\n").replace(_BAR, "|"))

    def _filling(self, slot: str) -> str:
        if "|" in slot:
            return self._rng.choice(slot.split("|"))
        if numbers := re.fullmatch(r"(\d+)-(\d+)", slot):
            return str(self._rng.randint(int(numbers[1]), int(numbers[2])))
        return self._rng.choice(self._slots[slot])
