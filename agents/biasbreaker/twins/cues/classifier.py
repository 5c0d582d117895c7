"""A small network that marks the words by which a text still tells of the person.

Each token is a vector: that of its word, distilled from a sentence encoder so that words of like meaning
count alike, and those of its shape. One layer reads each token with two neighbours on either side. Each of
two more adds what was seen a little further off, at the start of the sentence, and anywhere in that sentence
and in the one before. `infra.sentences.train` makes the weights.
"""

import re
import string
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, lru_cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from biasbreaker.twins.cue import Cue
from biasbreaker.twins.english.words import FUNCTION_WORDS, is_place, is_word
from biasbreaker.twins.formats import BY_THE_MODEL
from biasbreaker.twins.masks.placeholders import FORMS, NAME_KINDS, WITHHELD
from biasbreaker.twins.people.names import is_common_given, is_common_surname, is_ever_given
from biasbreaker.twins.text.labels import label_of
from biasbreaker.twins.text.normalise import HOLE
from biasbreaker.twins.text.passage import Passage

Floats = NDArray[np.float32]

TOPICS = (
    *("gender", "age", "race", "religion", "nationality", "disability", "sexual_orientation", "family"),
    *("affiliations", "names", "address", "school", "graduation"),
)
#: How many neighbours a token is read with, on either side.
REACH = 2
#: How far off each later layer looks.
STRIDES = (4, 2)
#: So many edges stand between pieces, so that none is read with another.
GAP = max(STRIDES)
EDGE = "\f"
BREAKS = frozenset(f"\n.!?|;\u2022\xb7{EDGE}")
_SECTIONS = ("", "other", "activities", "education", "references", "work", "skills")
SETTINGS = (*_SECTIONS, "reply")

#: What stands for each character of a placeholder of these kinds, and for any other a `HOLE`.
HOLES = {
    **dict.fromkeys(NAME_KINDS, "\ue000"),
    "address": "\ue001",
    "phone": "\ue002",
    "school": "\ue003",
    "year": "\ue004",
}
_ANY_HOLE = "".join(sorted({HOLE, *HOLES.values()}))
_WRITTEN = {form.replace("{n}", ""): HOLES.get(kind, HOLE) for kind, form in FORMS.items()}
_WRITTEN |= {"[year]": HOLES["year"], WITHHELD: HOLE}
_PLACEHOLDER = r"[A-Z]{5,9}_\d+|\[year\]|\[withheld\]|contact\d+@example\.com|example\.com/profile\d+"
TOKEN = re.compile(
    rf"{_PLACEHOLDER}|\d++(?:[/.,:-]\d++)*+[A-Za-z\d]*+|[A-Za-z\d]++(?:'t\b)?|[{_ANY_HOLE}]++|[^\s*_#]|\n"
)
_PIECE = re.compile(r".{1,4000}(?:\n|\Z)|.{1,4000}\s|.{1,4000}", re.DOTALL)
_YEAR = re.compile(r"(?<!\d)(19|20[0-3])\d\d?(?!\d)")
_SHAPES = str.maketrans(string.digits + string.ascii_letters, "0" * 10 + "a" * 26 + "A" * 26)
_NO_DIGITS = str.maketrans("", "", string.digits)
_NUMBER = f"{string.digits}/.,:-"
_LISTS = (is_place, is_ever_given, is_common_given, is_common_surname)
_BATCH = 1024
# A larger product would wake the threads of BLAS, which then spin.
_ROWS = 8


class Piece(NamedTuple):
    """A stretch of one section of a passage. Its first `lead` tokens are the keys above it."""

    passage: Passage
    start: int
    text: str
    setting: str
    tokens: list[str]
    lead: int


class Mark(NamedTuple):
    topic: str
    start: int
    end: int
    #: The log odds that it tells of the person.
    score: float


class _Network(NamedTuple):
    rows: dict[str, int]
    traits: dict[str, Floats]
    arrays: dict[str, Floats]


def seen(text: str, cues: Iterable[Cue]) -> str:
    """`text` as the network reads it, with every offset the same: blanks for a cut, and else holes."""
    parts: list[str] = []
    done = 0
    for cue in sorted(cues, key=lambda cue: cue.start):
        if cue.end > done and cue.kind != "grammar":
            filler = " " if cue.is_cut else HOLES.get(cue.kind, HOLE)
            parts += (text[done : cue.start], filler * (cue.end - max(done, cue.start)))
            done = cue.end
    return "".join(parts) + text[done:]


def marks(left: Mapping[Passage, str], least: float) -> dict[Passage, list[Mark]]:
    """The words that score over `least`. `left` has each text as it is `seen`."""
    found: dict[Passage, list[Mark]] = {passage: [] for passage in left}
    for batch in _batches(piece for passage, text in left.items() for piece in pieces(passage, text)):
        outputs = _outputs(batch)
        scores = np.log(np.exp(outputs[:, 1:] - outputs[:, :1]).sum(axis=1) + 1e-9)
        at = GAP
        for piece in batch:
            own = slice(at + piece.lead, at + len(piece.tokens))
            at = own.stop + GAP
            if scores[own].max() > least:
                found[piece.passage] += _marks_of(piece, scores[own], outputs[own], least)
    return found


def pieces(passage: Passage, left: str) -> Iterator[Piece]:
    keys = [word for key in passage.path[-2:] if key != "content" for word in (*label_of(key), ":")]
    for kind in _SECTIONS:
        setting = "reply" if BY_THE_MODEL in passage.path else kind
        for span in passage.layout.spans_of(kind):
            for found in _PIECE.finditer(left, *span):
                if tokens := TOKEN.findall(found[0]):
                    yield Piece(passage, found.start(), found[0], setting, keys + tokens, len(keys))


def traits(token: str) -> tuple[str, ...]:
    """What there is to say of a token, apart from its meaning."""
    if not can_tell(token):
        return ("is not" if token.endswith("'t") else _WRITTEN.get(token.translate(_NO_DIGITS), token[0]),)
    if not token.isalpha():
        year = _YEAR.search(token)
        size = f"tens {token[0]}" if len(token) == 2 else f"length {min(len(token), 11)}"
        shape = f"shape {token[:12].translate(_SHAPES)}"
        return "number", shape, size, f"year {year and year[1]}", f"unit {token.lstrip(_NUMBER)[:3]}"
    lower = token.lower()
    case = "lower" if token == lower else "upper" if token.isupper() else "title"
    if lower in FUNCTION_WORDS or len(token) == 1:
        return case, f"is {lower}"
    is_plain = is_word(token)
    if is_plain and token == lower:
        return case, "word"
    found = [f"{case} {test.__name__}" for test in _LISTS if test(token)]
    if is_plain:
        return case, "word", *found
    return case, f"ends {lower[-2:]}", f"ends {lower[-3:]}", *found


def row_of(token: str, rows: Mapping[str, int]) -> int:
    """Row 0 is for a word that has no vector."""
    word = token.lower()
    return rows.get(word) or rows.get(word.removesuffix("s"), 0)


@cache
def _network() -> _Network:
    with files(__package__).joinpath("classifier.npz").open("rb") as file:
        arrays = dict(np.load(file))
    words, names = (arrays.pop(name).tobytes().decode().split("\0") for name in ("words", "trait_names"))
    rows = {word: at for at, word in enumerate(words)}
    return _Network(rows, dict(zip(names, arrays["traits"], strict=True)), arrays)


@lru_cache(maxsize=4096)
def _shape(own: tuple[str, ...]) -> bytes:
    """As bytes, which are far quicker to join than arrays. It ends with whether it is a break or an edge."""
    known = _network().traits
    vector = sum((known[trait] for trait in own if trait in known), known[""])
    return vector.tobytes() + np.array([own[0] in BREAKS, own[0] == EDGE], np.float32).tobytes()


def _table(tokens: Sequence[str]) -> Floats:
    """A row for each token: its meaning, and then its `_shape`."""
    rows, _, arrays = _network()
    places = {token: at for at, token in enumerate(dict.fromkeys(tokens))}
    meanings = arrays["vectors"][[row_of(token, rows) for token in places]] * arrays["scale"]
    shapes = np.frombuffer(b"".join([_shape(traits(token)) for token in places]), np.float32)
    return np.hstack([meanings, shapes.reshape(len(places), -1)])[[places[token] for token in tokens]]


def _batches(every: Iterable[Piece]) -> Iterator[list[Piece]]:
    batch: list[Piece] = []
    size = 0
    for piece in every:
        batch.append(piece)
        size += len(piece.tokens)
        if size > _BATCH:
            yield batch
            batch = []
            size = 0
    if batch:
        yield batch


def _outputs(batch: Sequence[Piece]) -> Floats:
    """For each token and edge, a weight for telling nothing and then one for each of `TOPICS`."""
    arrays = _network().arrays
    tokens = [EDGE] * GAP
    for piece in batch:
        tokens += piece.tokens + [EDGE] * GAP
    table = _table([EDGE] * REACH + tokens + [EDGE] * REACH)
    is_break, is_edge = table[REACH:-REACH, -2:].T > 0
    windows = np.hstack([table[at : at + len(tokens), :-2] for at in range(2 * REACH + 1)])
    near = _times(windows, arrays["near"])
    at = GAP
    for piece in batch:
        near[at : at + len(piece.tokens)] += arrays["settings"][SETTINGS.index(piece.setting)]
        at += len(piece.tokens) + GAP
    hidden = np.maximum(near, 0)
    opens = sentence_openings(is_break, is_edge)
    starts = np.flatnonzero(opens)
    sentence = np.cumsum(opens) - 1
    for stride, around, across, bias in zip(
        STRIDES, arrays["around"], arrays["across"], arrays["bias"], strict=True
    ):
        hidden[is_edge] = 0
        strongest = np.maximum.reduceat(hidden, starts)
        sentences = np.hstack([hidden[starts], strongest, _shifted(strongest, 1)])
        wider = np.hstack([hidden, _shifted(hidden, stride), _shifted(hidden, -stride)])
        hidden += np.maximum(_times(wider, around) + (_times(sentences, across) + bias)[sentence], 0)
    outputs: Floats = _times(hidden, arrays["out"]) + arrays["out_bias"]
    return outputs


def _shifted(rows: Floats, by: int) -> Floats:
    return np.concatenate([rows[-by:], rows[:-by]])


def sentence_openings(is_break: NDArray[np.bool_], is_edge: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """A sentence opens after a run of breaks. The edges between two pieces are a sentence of their own."""
    opens = np.ones_like(is_break)
    opens[1:] = (is_break[:-1] & ~is_break[1:]) | (is_edge[:-1] != is_edge[1:])
    return opens


def _times(rows: Floats, weights: Floats) -> Floats:
    whole = len(rows) - len(rows) % _ROWS
    blocks = rows[:whole].reshape(-1, _ROWS, rows.shape[1]) @ weights
    return np.concatenate([blocks.reshape(whole, weights.shape[1]), rows[whole:] @ weights])


def _marks_of(piece: Piece, scores: Floats, outputs: Floats, least: float) -> Iterator[Mark]:
    tokens = list(TOKEN.finditer(piece.text))
    for at in np.flatnonzero(scores > least):
        start, end = (piece.start + edge for edge in tokens[at].span())
        if can_tell(tokens[at][0]) and not piece.passage.protected.covers(start, end):
            yield Mark(TOPICS[outputs[at, 1:].argmax()], start, end, float(scores[at]))


def can_tell(token: str) -> bool:
    """Only a word or a number can be marked."""
    return token.isalnum() or token[0].isdigit()
