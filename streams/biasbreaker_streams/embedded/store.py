"""One process's connection to the embedded store: each batch of events is one SQLite transaction."""

import time
from collections.abc import Sequence
from pathlib import Path

import orjson

from biasbreaker_streams.detect.profile import Profile
from biasbreaker_streams.detect.profile_cache import ProfileCache
from biasbreaker_streams.embedded.database import FILE, add_missing_tables, checkpoint, connect, empty_log
from biasbreaker_streams.embedded.tables import ProfileTable, RunTable, SqlTable
from biasbreaker_streams.processor import Processor, Tables, Writes
from biasbreaker_topics.decisions import Decision
from biasbreaker_topics.evidence import profile_key
from biasbreaker_topics.settings import Settings

_SWEEP_EVERY = 10.0
_SWEPT_AT_ONCE = 20
# About as many as fill the 1,000 pages at which SQLite itself would checkpoint.
_CHECKPOINT_COMMITS = 100
# The row id is the cursor of `incidents_since`. SQLite's own would be used again after a deletion.
_QUARANTINE = (
    "INSERT OR REPLACE INTO quarantine (rowid, key, run_id, kind, at, value)"
    " VALUES (max(?, (SELECT coalesce(max(rowid), 0) + 1 FROM quarantine)), ?, ?, ?, ?, ?)"
)


class Store:
    def __init__(self, folder: Path, settings: Settings, *, create: bool) -> None:
        self.connection = connect(folder, create=create)
        self._settings = settings
        self._data_version: int | None = None
        self._next_sweep = 0.0
        self._path = folder / FILE
        self._commits = 0
        self._log_holds_erased = False
        self._runs = RunTable(self.connection)
        weights = SqlTable(self.connection, "weights")
        ledger = SqlTable(self.connection, "ledger")
        self._tables = (self._runs, weights, ledger)
        self._profiles = ProfileTable(self.connection)
        tables = Tables(self._runs, weights, self._profiles, ledger)
        self._processor = Processor(0, tables, ProfileCache(), settings.policy, settings.audit_secret)
        if create:
            self._processor.check_key()

    def profiles(self) -> list[Profile]:
        self._read_profiles()
        return [profile for _, profile in sorted(self._profiles.items())]

    def profile(self, key: str) -> Profile | None:
        if not self.is_current():
            self._read_profiles()
        return self.known_profile(key)

    def known_profile(self, key: str) -> Profile | None:
        return self._profiles.get(key)

    def is_current(self) -> bool:
        """Whether nobody else has committed since this process did. The log's shared memory tells."""
        return bool(self.connection.execute("PRAGMA data_version").fetchone()[0] == self._data_version)

    def _read_profiles(self) -> None:
        self.connection.execute("BEGIN")
        try:
            self._learn_from_others()
        finally:
            self.connection.commit()

    def apply(self, events: Sequence[bytes], run_id: str | None) -> list[Decision]:
        """Apply encoded events, keyed by `run_id`, as one transaction. If this raises, nothing happened."""
        connection = self.connection
        writes = Writes()
        key = run_id.encode() if run_id else None

        # 1. Take the write lock, and read what other processes have committed.
        connection.execute("BEGIN IMMEDIATE")
        try:
            self._catch_up()

            # 2. Decide each event, and learn from it before the next.
            now = time.time()
            decisions = []
            for raw in events:
                if decision := self._apply_one(raw, key, now, writes):
                    decisions.append(decision)

            # 3. Now and then, retire old runs and drop what has expired.
            if now >= self._next_sweep:
                self._sweep(now, writes)

            # 4. Write the changed rows, the audit records and the quarantine, and commit.
            self._write(writes, now)
            connection.execute("COMMIT")
        except BaseException:
            # What is in memory is ahead of the file, so the next transaction reads it all again.
            self._data_version = None
            self._processor.profile_cache = ProfileCache()
            self._profiles.forget()
            if connection.in_transaction:
                connection.execute("ROLLBACK")
            raise

        # 5. Move the log into the file: at once if it holds something that was erased.
        self._log_holds_erased |= any(value is None for _, value in (*writes.quarantine, *writes.cases))
        self._tidy_log()
        return decisions

    def _tidy_log(self) -> None:
        self._commits += 1
        if self._log_holds_erased:
            self._log_holds_erased = not empty_log(self.connection)
        elif self._commits >= _CHECKPOINT_COMMITS and checkpoint(self.connection, self._path):
            self._commits = 0

    def _catch_up(self) -> None:
        """Drop cached state if another process has committed, and read the profiles that it changed."""
        version = self.connection.execute("PRAGMA data_version").fetchone()[0]
        if self._data_version is None:
            add_missing_tables(self.connection)
        if version != self._data_version:
            for table in self._tables:
                table.forget()
            self._learn_from_others()
            self._processor.check_key()
            self._data_version = version

    def _learn_from_others(self) -> None:
        evicted, changed = self._profiles.catch_up()
        for key in evicted:
            self._processor.profile_cache.drop(key)
        for profile in changed:
            self._processor.profile_cache.put(profile)

    def _apply_one(self, raw: bytes, key: bytes | None, now: float, writes: Writes) -> Decision | None:
        processor = self._processor
        decision = processor.on_event(raw, key, now, writes)
        for evidence in writes.evidence:
            processor.on_evidence(evidence, now, writes)
            if profile := self._profiles.get(profile_key(evidence.graph, evidence.node, evidence.version)):
                processor.profile_cache.put(profile)
        writes.evidence.clear()
        return decision

    def _sweep(self, now: float, writes: Writes) -> None:
        settings = self._settings
        connection = self.connection
        self._runs.flush()
        due = "SELECT key FROM runs WHERE sealed = ? AND touched < ? LIMIT ?"
        behind = False
        for sealed, age in ((True, settings.keep_ended), (False, settings.abandon_after)):
            rows = connection.execute(due, (sealed, now - age, _SWEPT_AT_ONCE)).fetchall()
            behind |= len(rows) == _SWEPT_AT_ONCE
            for (run_id,) in rows:
                self._processor.retire(run_id, now, writes)
        connection.execute("DELETE FROM quarantine WHERE at < ?", (now - settings.quarantine_retention,))
        if settings.case_retention is not None:
            connection.execute("DELETE FROM cases WHERE at < ?", (now - settings.case_retention,))
        self._next_sweep = now if behind else now + _SWEEP_EVERY

    def _write(self, writes: Writes, now: float) -> None:
        for table in self._tables:
            table.flush()
        self._profiles.flush()
        self.connection.executemany(
            "INSERT INTO audit (record) VALUES (?)", [(line,) for _, line in writes.audit]
        )
        for key, link in writes.cases:
            if link is None:
                self.connection.execute("DELETE FROM cases WHERE run_id = ?", (key.decode(),))
            else:
                row = (key.decode(), orjson.loads(link)["case"], now, link)
                self.connection.execute("INSERT OR REPLACE INTO cases VALUES (?, ?, ?, ?)", row)
        for key, value in writes.quarantine:
            if value is None:
                self.connection.execute("DELETE FROM quarantine WHERE key = ?", (key,))
            else:
                run_id, _, kind = orjson.loads(key)
                self.connection.execute(_QUARANTINE, (int(now * 1e6), key, run_id, kind, now, value))
