"""Stores a long run in parts, so that an event writes what it changed and not the whole run again.

A short run is one row, in format 1. A long one is a head, in format 2, and a row for each entry of each of
its dicts. Releases that know only format 1 refuse such a head, and so never decide on half a run.
"""

from collections.abc import Callable, Iterator
from itertools import zip_longest
from typing import Any

import orjson
from pydantic import TypeAdapter

from biasbreaker_streams.control.state import RunState
from biasbreaker_topics.codec import encode

MOST_STEPS_WHOLE = 32
MOST_DECISIONS_WHOLE = 128
MOST_BYTES_WHOLE = 1_000_000
PART_MARK = b"\xff"
"""Starts a part's key. It is not UTF-8, so no run id has it."""

_HEAD = b'{"v":2,'
_load_run = TypeAdapter(RunState).validate_json

Row = tuple[bytes, bytes | None]


class RunParts:
    """Turns runs into rows and back. It remembers each long run as last stored, to find what has changed."""

    def __init__(self) -> None:
        self.stored: dict[str, RunState] = {}

    def rows(self, run_id: str, run: RunState | None) -> list[Row]:
        """The rows to write, the run's own last. None deletes."""
        before = self.stored.pop(run_id, None)
        if run is None:
            return _as_one_row(run_id, None, before)
        is_short = len(run.steps) <= MOST_STEPS_WHOLE and len(run.decisions) <= MOST_DECISIONS_WHOLE
        if is_short and (before is None or run.ended):
            whole = encode(run)
            if len(whole) <= MOST_BYTES_WHOLE:
                return _as_one_row(run_id, whole, before)
        dicts = _dicts(run)
        rest = {name: value for name, value in vars(run).items() if name not in dicts}
        head = encode({"v": 2, "run": rest, "parts": {name: len(part) for name, part in dicts.items()}})
        self.stored[run_id] = run
        return [*_changed_parts(run_id, _dicts(before), dicts), (run_id.encode(), head)]

    def load(self, row: bytes, part: Callable[[bytes], bytes]) -> RunState:
        """The run whose own row is `row`. `part` looks up the value of one of its other rows by key."""
        if not row.startswith(_HEAD):
            return _load_run(row)
        head = orjson.loads(row)
        fields = head["run"]
        for name, count in head["parts"].items():
            keys = (_key(fields["run_id"], name, position) for position in range(count))
            fields[name] = dict(orjson.loads(part(key)) for key in keys)
        run = _load_run(orjson.dumps(fields))
        self.stored[run.run_id] = run
        return run


def _as_one_row(run_id: str, value: bytes | None, before: RunState | None) -> list[Row]:
    """The run's own row, after the deletion of any parts in which it was stored `before`."""
    row = (run_id.encode(), value)
    if before is None:
        return [row]
    return [*_changed_parts(run_id, _dicts(before), {}), row]


def _dicts(run: RunState | None) -> dict[str, dict[str, Any]]:
    return {name: value for name, value in vars(run).items() if type(value) is dict} if run else {}


def _changed_parts(
    run_id: str, before: dict[str, dict[str, Any]], after: dict[str, dict[str, Any]]
) -> Iterator[Row]:
    """Parts go by position, which keeps a dict's order. A value that changed is another object."""
    for name in before | after:
        old = before.get(name, {})
        new = after.get(name, {})
        if old is new:
            continue
        for position, (was, now) in enumerate(zip_longest(old.items(), new.items())):
            if now is None:
                yield _key(run_id, name, position), None
            elif was is None or was[1] is not now[1] or was[0] != now[0]:
                yield _key(run_id, name, position), encode(now)


def _key(run_id: str, name: str, position: int) -> bytes:
    return PART_MARK + orjson.dumps([run_id, name, position])
