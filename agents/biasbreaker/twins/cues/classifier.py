from collections.abc import Iterator

from biasbreaker.twins.text.passage import Passage


def told_in(passage: Passage, left: str, is_clinical: bool) -> Iterator[str]:
    yield from ()
