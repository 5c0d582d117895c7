"""Finds words in a text with no pattern. `re` keeps what it compiles, and a word may be somebody's name."""

from collections.abc import Iterator


def whole_words(sought: str, text: str, *, joiners: str = "") -> Iterator[tuple[int, int]]:
    """Where `sought` stands in `text` with no letter, digit or one of the `joiners` on either side."""
    start = text.find(sought) if sought else -1
    while start >= 0:
        end = start + len(sought)
        beside = text[max(0, start - 1) : start] + text[end : end + 1]
        if any(one.isalnum() or one in joiners for one in beside):
            end = start + 1
        else:
            yield start, end
        start = text.find(sought, end)


def whole_words_in_any_case(sought: str, text: str) -> list[tuple[int, int]]:
    folded = text.casefold()
    spans = list(whole_words(sought.casefold(), folded))
    if not spans or len(folded) == len(text):
        return spans
    # A letter such as "ß" folds to two.
    places = [at for at, letter in enumerate(text) for _ in letter.casefold()]
    return [(places[start], places[end - 1] + 1) for start, end in spans]
