"""The store's SQLite tables as mappings of live objects, written once for each transaction."""

import sqlite3
from collections.abc import Callable, Iterator, Mapping, MutableMapping
from dataclasses import replace
from operator import attrgetter
from typing import Any

from pydantic import TypeAdapter

from biasbreaker_streams.control.state import RunState
from biasbreaker_streams.detect.profile import Floor, Profile
from biasbreaker_streams.detect.sequential import SequentialTest
from biasbreaker_streams.embedded.database import has_table
from biasbreaker_streams.processor import LOADERS
from biasbreaker_streams.run_parts import RunParts
from biasbreaker_topics.codec import encode

_MOST_CACHED = 512

_PARTS = {"floors": TypeAdapter(Floor).validate_json, "tracks": TypeAdapter(SequentialTest).validate_json}
_REST = "profile"


class SqlTable(MutableMapping[str, Any]):
    def __init__(
        self,
        connection: sqlite3.Connection,
        name: str,
        columns: Mapping[str, Callable[[Any], object]] | None = None,
    ) -> None:
        """`columns` are copies of a value's fields for queries to use."""
        self._connection = connection
        self._name = name
        self._columns = columns or {}
        self._cache: dict[str, Any] = {}
        self._dirty: dict[str, Any] = {}
        names = [*self._columns, "value"]
        placeholders = ", ?" * len(names)
        updates = ", ".join(f"{column} = excluded.{column}" for column in names)
        self._upsert = (
            f"INSERT INTO {name} (key, {', '.join(names)}) VALUES (?{placeholders}) "
            f"ON CONFLICT (key) DO UPDATE SET {updates}"
        )

    def __getitem__(self, key: str) -> Any:
        if key in self._dirty:
            return self._dirty[key]
        if key not in self._cache:
            row = self._connection.execute(f"SELECT value FROM {self._name} WHERE key = ?", (key,)).fetchone()
            if row is None:
                raise KeyError(key)
            self._remember(key, self._load(key, row[0]))
        return self._cache[key]

    def __setitem__(self, key: str, value: Any) -> None:
        self._dirty[key] = value

    def __delitem__(self, key: str) -> None:
        self._dirty.pop(key, None)
        self._uncache(key)
        self._connection.execute(f"DELETE FROM {self._name} WHERE key = ?", (key,))

    def __iter__(self) -> Iterator[str]:
        self.flush()
        return (key for (key,) in self._connection.execute(f"SELECT key FROM {self._name}").fetchall())

    def __len__(self) -> int:
        self.flush()
        return int(self._connection.execute(f"SELECT count(*) FROM {self._name}").fetchone()[0])

    def flush(self) -> None:
        for key, value in self._dirty.items():
            extras = [column(value) for column in self._columns.values()]
            self._connection.execute(self._upsert, (key, *extras, self._dump(key, value)))
            self._remember(key, value)
        self._dirty.clear()

    def forget(self) -> None:
        """After a rollback, or a commit by another process."""
        self._cache.clear()
        self._dirty.clear()

    def _load(self, key: str, row: bytes) -> Any:
        return LOADERS[self._name](row)

    def _dump(self, key: str, value: Any) -> bytes | None:
        return encode(value)

    def _uncache(self, key: str) -> None:
        self._cache.pop(key, None)

    def _remember(self, key: str, value: Any) -> None:
        if key not in self._cache and len(self._cache) >= _MOST_CACHED:
            self._uncache(next(iter(self._cache)))
        self._cache[key] = value


class RunTable(SqlTable):
    """The runs, of which long ones are kept in parts."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        super().__init__(connection, "runs", {name: attrgetter(name) for name in ("sealed", "touched")})
        self._parts = RunParts()

    def __delitem__(self, run_id: str) -> None:
        super().__delitem__(run_id)
        self._connection.execute("DELETE FROM run_parts WHERE run_id = ?", (run_id,))

    def forget(self) -> None:
        super().forget()
        self._parts.stored.clear()

    def _uncache(self, run_id: str) -> None:
        super()._uncache(run_id)
        self._parts.stored.pop(run_id, None)

    def _load(self, run_id: str, row: bytes) -> RunState:
        def part(key: bytes) -> bytes:
            query = "SELECT value FROM run_parts WHERE run_id = ? AND key = ?"
            return bytes(self._connection.execute(query, (run_id, key)).fetchone()[0])

        return self._parts.load(row, part)

    def _dump(self, run_id: str, run: RunState) -> bytes | None:
        *parts, (_, row) = self._parts.rows(run_id, run)
        for key, value in parts:
            self._connection.execute(
                "INSERT OR REPLACE INTO run_parts VALUES (?, ?, ?)", (run_id, key, value)
            )
        return row


_NO_PARTS: dict[str, dict[str, object]] = {kind: {} for kind in _PARTS}


class ProfileTable(dict[str, Profile]):
    """All profiles, in memory. They are stored a part at a time: an event changes one track of hundreds."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._revision = 0
        self._stored: dict[str, Profile | None] = {}
        """What the file holds of each profile that has changed since."""

    def __setitem__(self, key: str, profile: Profile) -> None:
        self._stored.setdefault(key, self.get(key))
        super().__setitem__(key, profile)

    def __delitem__(self, key: str) -> None:
        super().__delitem__(key)
        self._stored.pop(key, None)
        self._revision += 1
        self._connection.execute("DELETE FROM profiles WHERE key = ?", (key,))
        self._connection.execute("INSERT OR REPLACE INTO evictions VALUES (?, ?)", (self._revision, key))

    def catch_up(self) -> tuple[list[str], list[Profile]]:
        """Read what other processes have written: the keys that they evicted, and the profiles changed."""
        evicted: dict[str, int] = {}
        if has_table(self._connection, "evictions"):
            since = "SELECT key, revision FROM evictions WHERE revision > ?"
            evicted = dict(self._connection.execute(since, (self._revision,)).fetchall())
        for key in evicted:
            self.pop(key, None)
        newer = "SELECT revision, key, kind, name, value FROM profiles WHERE revision > ? ORDER BY revision"
        parts: dict[str, dict[str, dict[str, object]]] = {}
        changed = []
        for revision, key, kind, name, value in self._connection.execute(newer, (self._revision,)).fetchall():
            if key not in parts:
                parts[key] = {part: dict(getattr(self.get(key), part, {})) for part in _PARTS}
            if kind == _REST:
                changed.append(replace(LOADERS["profiles"](value), **parts[key]))
                super().__setitem__(key, changed[-1])
            else:
                parts[key][kind][name] = _PARTS[kind](value)
            self._revision = revision
        self._revision = max([self._revision, *evicted.values()])
        return list(evicted), changed

    def flush(self) -> None:
        """The rest of a profile is written after its parts, so that a reader has them when it comes to it."""
        rows = []
        for key, stored in self._stored.items():
            profile = self[key]
            for kind in _PARTS:
                before = getattr(stored, kind, {})
                for name, part in getattr(profile, kind).items():
                    if part is not before.get(name):
                        rows.append((key, kind, name, encode(part)))
            rows.append((key, _REST, "", encode(vars(profile) | _NO_PARTS)))
        numbered = [(revision, *row) for revision, row in enumerate(rows, self._revision + 1)]
        self._connection.executemany("INSERT OR REPLACE INTO profiles VALUES (?, ?, ?, ?, ?)", numbered)
        self._revision += len(rows)
        self._stored.clear()

    def forget(self) -> None:
        """After a rollback."""
        self.clear()
        self._stored.clear()
        self._revision = 0
