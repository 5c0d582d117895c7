"""Starts workers and their rivals as child processes, and reads their JSON logs."""

import asyncio
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self, TypeVar

import psutil

from biasbreaker_topics.settings import Settings

WORKER = ("biasbreaker", "worker")
ROOT = Path(__file__).parents[3]

T = TypeVar("T")


async def until(condition: Callable[[], T | None], what: str, seconds: float = 300) -> T:
    """The first true value. The limit only ends a run that would hang."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        await asyncio.sleep(0.02)
    return value


class Child:
    """`python -m` the given module and arguments, pointed at the broker and prefix of `settings`.

    `python` is the interpreter, such as the last release's.
    """

    def __init__(
        self,
        command: tuple[str, ...],
        settings: Settings,
        *,
        python: str = sys.executable,
        **more_settings: object,
    ) -> None:
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("BIASBREAKER_")}
        own = {"broker": settings.broker, "prefix": settings.prefix, "web_port": 0, **more_settings}
        # Its temporary files go here too, because it is killed and cannot clear them away.
        self._folder = tempfile.TemporaryDirectory(prefix="biasbreaker-worker-")
        inherited["TMPDIR"] = self._folder.name
        descriptor, path = tempfile.mkstemp(suffix=".log", dir=self._folder.name)
        self._path = Path(path)
        self._log = self._path.open(errors="replace")
        self._unfinished_line = ""
        self._entries: list[dict[str, Any]] = []
        self.process = subprocess.Popen(
            [python, "-m", *command],
            env=inherited | {f"BIASBREAKER_{name.upper()}": str(value) for name, value in own.items()},
            cwd=ROOT,
            stdout=descriptor,
            stderr=descriptor,
        )
        os.close(descriptor)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()
        self._log.close()
        self._folder.cleanup()

    @property
    def alive(self) -> bool:
        return self.process.poll() is None

    def logged(self, event: str) -> list[dict[str, Any]]:
        *lines, self._unfinished_line = (self._unfinished_line + self._log.read()).split("\n")
        self._entries += [json.loads(line) for line in lines if line.startswith('{"')]
        return [entry for entry in self._entries if entry.get("event") == event]

    async def wait_for(self, event: str) -> dict[str, Any]:
        def entries() -> list[dict[str, Any]]:
            self._must_live()
            return self.logged(event)

        return (await until(entries, f"a worker to log {event}"))[-1]

    def _must_live(self) -> None:
        if not self.alive:
            raise RuntimeError(f"{self.process.args!r} exited:\n{self._path.read_text()[-3000:]}")

    def serving(self) -> list[int] | None:
        """The partitions of its latest assignment, once it has restored them all."""
        self._must_live()
        assigned = self.logged("assigned")
        restored = self.logged("restored")
        if not assigned:
            return None
        partitions: list[int] = assigned[-1]["partitions"]
        for partition in partitions:
            away = [entry["time"] for entry in assigned if partition not in entry["partitions"]]
            since = max(away, default="")
            if not any(entry["partition"] == partition and entry["time"] > since for entry in restored):
                return None
        return partitions

    def cpu_seconds(self) -> float:
        used = psutil.Process(self.process.pid).cpu_times()
        return used.user + used.system

    def memory_bytes(self) -> int:
        return psutil.Process(self.process.pid).memory_info().rss


def is_settled(workers: list[Child], partitions: int) -> bool:
    """Whether every worker serves a share, and the shares make up the whole."""
    shares = [worker.serving() for worker in workers]
    return all(shares) and sorted(n for share in shares for n in share or ()) == list(range(partitions))
