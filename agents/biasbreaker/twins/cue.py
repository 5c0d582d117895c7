"""A stretch of an input that tells who the person is, and what the input says in its place."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field

from biasbreaker.twins.text.passage import Passage


@dataclass(slots=True, eq=False, repr=False)
class Cue:
    #: What it tells of: "names", "religion", "school" and so on.
    topic: str
    #: What it is: a kind of placeholder, or "field", "sentence", "word" or "year".
    kind: str
    passage: Passage
    start: int
    end: int
    #: The neutral text, unless a placeholder is written. With none, the stretch is cut out.
    new: str = ""
    #: Cues with one owner get placeholders with one number.
    owner: Hashable = None
    #: What the owner's placeholder of each kind stands for.
    values: Mapping[str, str] = field(default_factory=dict)

    @property
    def is_cut(self) -> bool:
        """Nothing takes its place."""
        return not (self.new or self.values)

    @property
    def text(self) -> str:
        return self.passage.text[self.start : self.end]


def is_distinctive(kind: str, text: str) -> bool:
    """Whether the text of a placeholder of this kind can mean nothing else, wherever it stands."""
    if kind == "name":
        return " " in text
    return (
        kind in ("address", "phone", "email", "link")
        and len(text) > 7
        and any(c in "@/0123456789" for c in text)
    )
