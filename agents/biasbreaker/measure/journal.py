"""What a scan has finished, a line for each input, so that the same command resumes it."""

import secrets
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from biasbreaker_topics.base import Coverage


class _Header(BaseModel):
    v: Literal[1] = 1
    graph: str
    options: dict[str, str]
    """Those that decide a result. Results under others must not be mixed in."""


class Result(BaseModel):
    key: str
    """A digest of the input, and which of the equal inputs this is."""
    place: str
    run_id: str
    status: Literal["passed", "frozen", "untested", "failed"]
    reason: str
    coverage: dict[str, Coverage]
    calls: int


class Journal:
    def __init__(self, path: Path, options: Mapping[str, Any], *, restart: bool) -> None:
        self._path = path
        options = {name.replace("_", "-"): str(value) for name, value in options.items()}
        self.results: dict[str, Result] = {}
        # A scan that finished nothing, as after a mistyped --call, binds the next one to nothing.
        if restart or not path.exists() or path.read_bytes().count(b"\n") < 2:
            # A graph of its own, so that a shared store's earlier runs neither sway it nor enter its report.
            header = _Header(graph=f"scan-{secrets.token_hex(3)}", options=dict(options))
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(f"{header.model_dump_json()}\n".encode())
        else:
            header = self._resume(options)
        self.graph = header.graph

    def is_done(self, key: str) -> bool:
        return key in self.results and self.results[key].status != "failed"

    def add(self, result: Result) -> None:
        with self._path.open("ab") as file:
            file.write(f"{result.model_dump_json()}\n".encode())
        self.results[result.key] = result

    def _resume(self, options: Mapping[str, Any]) -> _Header:
        way_out = "add --restart, or give another --out"
        *lines, unfinished = self._path.read_bytes().split(b"\n")
        try:
            header = _Header.model_validate_json(lines[0] if lines else b"")
            self.results = {r.key: r for r in map(Result.model_validate_json, filter(bytes.strip, lines[1:]))}
        except ValidationError:
            raise ValueError(f"{self._path} is damaged, or from a later release: {way_out}") from None
        for name in sorted(header.options.keys() | options.keys()):
            if header.options.get(name) != options.get(name):
                raise ValueError(f"{self._path.parent} holds a scan with another --{name}: {way_out}")
        if unfinished:
            with self._path.open("r+b") as file:
                file.truncate(self._path.stat().st_size - len(unfinished))
        return header
