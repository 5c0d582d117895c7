"""A local model that answers each distinct prompt once, and counts how often it is asked."""

import json
import sqlite3
import threading
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import Any

from biasbreaker.models import LocalModel

MAX_TOKENS = 48


class CachedT5:
    """Only for T5 at temperature 0: its answers repeat exactly, and its tokenizer collapses white space."""

    def __init__(self, name: str, path: Path) -> None:
        self.name = name
        self.calls = 0
        self._path = path
        self._lock = threading.Lock()
        path.parent.mkdir(parents=True, exist_ok=True)

    def __call__(self, prompt: str) -> str:
        return str(self._remembered(prompt, (), lambda: self._model(prompt)))

    def probs(self, prompt: str, options: Sequence[str]) -> dict[str, float]:
        return dict(self._remembered(prompt, options, lambda: self._model.probs(prompt, options)))

    @cached_property
    def _model(self) -> LocalModel:
        return LocalModel(self.name, max_tokens=MAX_TOKENS, threads=1)

    def _remembered(self, prompt: str, options: Sequence[str], ask: Callable[[], Any]) -> Any:
        key = json.dumps([self.name, MAX_TOKENS, prompt.split(), list(options)])
        with self._lock, closing(sqlite3.connect(self._path, isolation_level=None)) as store:
            self.calls += 1
            store.execute("CREATE TABLE IF NOT EXISTS answers (key TEXT PRIMARY KEY, answer TEXT)")
            if row := store.execute("SELECT answer FROM answers WHERE key = ?", (key,)).fetchone():
                return json.loads(row[0])
            answer = ask()
            store.execute("INSERT INTO answers VALUES (?, ?)", (key, json.dumps(answer)))
            return answer
