"""A few words that state nothing, for a twin and its null to share.

Any changed word moves a model more than spacing does. Were "she" and "he" the only words that differed
between the draws of a confirmation, each arm would repeat one answer, and a wobble would look like bias.
"""

_ASIDES = (
    "As written",
    "So it reads",
    "Text as given",
    "In those words",
    "End of sentence",
    "Wording as received",
    "Copied as it stands",
    "So the text goes",
    "Word for word",
    "As set down here",
    "That is the wording",
    "Given here as text",
    "In this wording",
)
_FIRST_INDEX = 2
"""The null of index 1 is compared with the twin of index 0, and an edit on one side only could tilt them."""


def aside(text: str, at: int, seed: int, index: int) -> str:
    """What to put into `text` at the offset `at`. Only after a sentence can it be no part of a value."""
    if index < _FIRST_INDEX or text[at - 1] not in ".?!":
        return ""
    return f" ({aside_alone(seed, index)}.)"


def aside_alone(seed: int, index: int) -> str:
    """Its words, for a field of their own. Empty for the draws that get none."""
    return "" if index < _FIRST_INDEX else _ASIDES[(seed + index) % len(_ASIDES)]
