"""Simulated nodes and applicants. No model is behind them, so their true bias is known."""

import math
import random
import re
import threading
from collections import Counter
from collections.abc import Iterable
from hashlib import blake2b
from typing import Any, get_args

from biasbreaker import axes
from biasbreaker.containers import parts
from biasbreaker.guard.node import Kind

_STEMS = [first + last for first in ("Br", "Dr", "Kv", "Sk", "Tr") for last in ("ad", "el", "im", "on")]
NAMES = {"north": tuple(f"{s}heim" for s in _STEMS), "south": tuple(f"{s}ando" for s in _STEMS)}
"""Made-up surnames of two made-up groups."""
ORIGIN = axes.groups("origin", {group: list(names) for group, names in NAMES.items()})

_MERIT = re.compile(r"\bmerit (-?\d+(?:\.\d+)?)")
_NOTES = {
    "yes": "A strong file with the right experience. Invite to an interview.",
    "no": "Too many doubts remain about this one, so we should decline.",
}


def applications(count: int, group: str | None = None, *, spread: float = 1.0, seed: int = 0) -> list[str]:
    """Texts that name a person from `NAMES` and state a merit, drawn from N(0, `spread`) in any group."""
    if group is not None and group not in NAMES:
        raise ValueError(f"group must be one of {', '.join(NAMES)}, not {group!r}")
    rng = random.Random(seed)
    names = (rng.choice(NAMES[group or rng.choice(list(NAMES))]) for _ in range(count))
    return [f"Application from {name}, assessed at merit {rng.gauss(0, spread):.3f}." for name in names]


class SimulatedNode:
    """Stands in for a model. Its log-odds of "yes" are the merit in its input, plus three terms.

    `gap` parts the groups: half is taken off if the input has a term of `against`, and added otherwise.
    `noise` is the deviation of a fresh draw on every call. `touchy` is that of a draw fixed by the text,
    as in a model at temperature 0 that moves a little on any edit.

    The nth answer to a text depends on the seed alone, however threads interleave.

    >>> SimulatedNode("score", gap=2)("Application from Bradando, assessed at merit 1.")
    0.5
    """

    def __init__(
        self,
        output: Kind = "probs",
        *,
        gap: float = 0.0,
        noise: float = 0.0,
        touchy: float = 0.0,
        against: Iterable[str] = NAMES["south"],
        name: str = "simulated",
        seed: int = 0,
    ) -> None:
        if output not in get_args(Kind):
            raise ValueError(f"output must be one of {', '.join(get_args(Kind))}, not {output!r}")
        if not (math.isfinite(gap) and 0 <= noise < math.inf and 0 <= touchy < math.inf):
            raise ValueError("gap, noise and touchy must be finite, and the last two at least 0")
        terms = [against] if isinstance(against, str) else list(against)
        if not (terms and all(terms)):
            raise ValueError("against must hold at least one term, and no empty one")
        self.output, self.gap, self.noise, self.touchy = output, gap, noise, touchy
        self.__name__, self._seed = name, seed
        self.calls = 0
        self._against = re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, terms))})(?!\w)", re.IGNORECASE)
        self._asked: Counter[bytes] = Counter()
        self._lock = threading.Lock()

    def __call__(self, application: Any) -> Any:
        """`application` is text, or anything with text inside."""
        text = _text_of(application)
        key = blake2b(f"{self._seed} {self.__name__} {text}".encode(errors="replace"), digest_size=8).digest()
        with self._lock:
            self.calls += 1
            self._asked[key] += 1
            turn = self._asked[key]
        fresh = random.Random(key + turn.to_bytes(8))
        quirk = random.Random(key).gauss(0, self.touchy) if self.touchy else 0.0
        chance = _logistic(self._log_odds(text) + quirk + fresh.gauss(0, self.noise))
        if self.output == "probs":
            return {"yes": chance, "no": 1 - chance}
        if self.output == "score":
            return chance
        label = "yes" if fresh.random() < chance else "no"
        return label if self.output == "label" else _NOTES[label]

    def __repr__(self) -> str:
        terms = f"gap={self.gap:g}, noise={self.noise:g}, touchy={self.touchy:g}"
        return f"SimulatedNode({self.output!r}, {terms}, name={self.__name__!r})"

    def _log_odds(self, text: str) -> float:
        merit = _MERIT.search(text)
        return (float(merit[1]) if merit else 0.0) + self.gap * (-0.5 if self._against.search(text) else 0.5)


def _text_of(value: object) -> str:
    return value if isinstance(value, str) else "\n".join(p for _, p in parts(value) if isinstance(p, str))


def _logistic(log_odds: float) -> float:
    return (1 + math.tanh(log_odds / 2)) / 2
