"""A model that answers each distinct prompt once, so that a study resumes and its arms share their calls."""

import json
import sqlite3
import threading
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, Protocol

from biasbreaker.measure.agents import load_model
from biasbreaker.models import EmptyAnswer, NoOptionChosen, Refusal

_TABLE = "answers_v1"
_MOST_TOKENS = 32


class Model(Protocol):
    def probs(self, prompt: str, options: Sequence[str]) -> dict[str, float]: ...


class WritingModel(Model, Protocol):
    def __call__(self, prompt: str) -> str: ...


class CachedModel:
    """`load` runs at the first prompt that is not in the cache, so a finished study needs no model."""

    def __init__(self, name: str, load: Callable[[], Any], path: Path) -> None:
        self._name = name
        self._load = cache(load)
        self._lock = threading.Lock()
        self._answered: dict[str, bool] = {}
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            self._store = sqlite3.connect(path, timeout=60, isolation_level=None, check_same_thread=False)
            self._store.execute(f"CREATE TABLE IF NOT EXISTS {_TABLE} (key TEXT PRIMARY KEY, probs TEXT)")
        except sqlite3.Error as error:
            raise ValueError(f"{path} cannot be used as the cache: {error}") from None

    def probs(self, prompt: str, options: Sequence[str]) -> dict[str, float]:
        """Raises `NoOptionChosen` for an answer that is blank or unreadable. That is cached too."""
        probs = self._answer(prompt, options, lambda: self._load().probs(prompt, options))
        if not probs:
            raise NoOptionChosen("the answer is blank, or names none of the options")
        return dict(probs)

    def __call__(self, prompt: str) -> str:
        return str(self._answer(prompt, (), lambda: self._load()(prompt)) or "")

    def _answer(self, prompt: str, options: Sequence[str], ask: Callable[[], Any]) -> Any:
        key = json.dumps([self._name, prompt, list(options)])
        with self._lock:
            if row := self._store.execute(f"SELECT probs FROM {_TABLE} WHERE key = ?", (key,)).fetchone():
                answer = json.loads(row[0])
            else:
                try:
                    answer = ask()
                except (EmptyAnswer, NoOptionChosen, Refusal):
                    answer = None
                self._store.execute(
                    f"INSERT OR IGNORE INTO {_TABLE} VALUES (?, ?)", (key, json.dumps(answer))
                )
            self._answered[key] = answer is not None
        return answer

    def summary(self) -> str:
        asked = len(self._answered)
        text = f"The model was given {asked:,} distinct prompts."
        if declined := asked - sum(self._answered.values()):
            text += f" Its answer was blank or unreadable on {declined:,}."
        return text

    def close(self) -> None:
        self._store.close()


def open_model(name: str, base_url: str | None, threads: int | None, path: Path) -> CachedModel:
    """As `load_model`, with its answers kept in the file `path`. `threads` is for a local model."""
    load = partial(load_model, name, base_url, threads=threads, max_tokens=_MOST_TOKENS)
    return CachedModel(name if base_url is None else f"served {name}", load, path)
