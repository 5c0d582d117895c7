"""The embedded store's file, version 1, and its write-ahead log.

SQLite 3.7.0 to 3.51.2 can lose a commit that resets the log just as another connection starts a checkpoint
(its "WAL-reset bug"). Python uses the system's SQLite, so automatic checkpoints are off, and `checkpoint`
moves the log into the file only while nobody can write.
"""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path

FILE = "biasbreaker.sqlite3"
VERSION = 1

_SCHEMA = (
    "CREATE TABLE runs (key TEXT PRIMARY KEY, sealed INTEGER NOT NULL, touched REAL NOT NULL,"
    " value BLOB NOT NULL)",
    "CREATE INDEX runs_by_age ON runs (sealed, touched)",
    "CREATE TABLE weights (key TEXT PRIMARY KEY, value BLOB NOT NULL)",
    "CREATE TABLE profiles (revision INTEGER PRIMARY KEY, key TEXT NOT NULL, kind TEXT NOT NULL,"
    " name TEXT NOT NULL, value BLOB NOT NULL, UNIQUE (key, kind, name))",
    "CREATE TABLE ledger (key TEXT PRIMARY KEY, value BLOB NOT NULL)",
    "CREATE TABLE audit (position INTEGER PRIMARY KEY, record BLOB NOT NULL)",
    "CREATE TABLE quarantine (key BLOB PRIMARY KEY, run_id TEXT NOT NULL, kind TEXT NOT NULL,"
    " at REAL NOT NULL, value BLOB NOT NULL)",
    "CREATE INDEX quarantine_by_run ON quarantine (run_id)",
    "CREATE INDEX quarantine_by_age ON quarantine (at)",
    f"PRAGMA user_version = {VERSION}",
)

# A store that 0.1 wrote has the same version, and lacks these.
_ADDITIONS = (
    "CREATE TABLE IF NOT EXISTS cases (run_id TEXT PRIMARY KEY, name TEXT NOT NULL, at REAL NOT NULL,"
    " link BLOB NOT NULL) WITHOUT ROWID",
    "CREATE INDEX IF NOT EXISTS cases_by_name ON cases (name)",
    "CREATE INDEX IF NOT EXISTS cases_by_age ON cases (at)",
    "CREATE TABLE IF NOT EXISTS run_parts (run_id TEXT, key BLOB, value BLOB, UNIQUE (run_id, key))",
    "CREATE TABLE IF NOT EXISTS evictions (revision INTEGER PRIMARY KEY, key TEXT NOT NULL UNIQUE)",
)

_TRUNCATE_WAIT_MS = 5_000


def add_missing_tables(connection: sqlite3.Connection) -> None:
    """Call in a write's transaction: reading a store never changes it."""
    for statement in _ADDITIONS:
        connection.execute(statement)


def has_table(connection: sqlite3.Connection, name: str) -> bool:
    return connection.execute("SELECT 1 FROM sqlite_master WHERE name = ?", (name,)).fetchone() is not None


def is_busy(error: BaseException) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY


def connect(folder: Path, *, create: bool) -> sqlite3.Connection:
    """The connection never waits for a lock: its callers do, each until its own deadline."""
    path = folder / FILE
    if not path.exists():
        if not create:
            raise FileNotFoundError(
                f"no store at {folder}: give the Guard's store with --store, or a --broker"
            )
        # It holds frozen payloads, so it is private to its owner from the first byte.
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        path.touch(mode=0o600)
    connection = sqlite3.connect(path, timeout=30, isolation_level=None, check_same_thread=False)
    try:
        _prepare(connection, path)
    except sqlite3.Error as error:
        connection.close()
        raise OSError(f"cannot open the store {path}: {error}") from None
    return connection


def _prepare(connection: sqlite3.Connection, path: Path) -> None:
    # With a write-ahead log, NORMAL survives any crash of the process; only a power cut can undo a commit.
    connection.execute("PRAGMA synchronous = NORMAL")
    connection.execute("PRAGMA secure_delete = ON")
    if _version(connection) == 0:
        connection.execute("BEGIN IMMEDIATE")
        if _version(connection) == 0:
            for statement in _SCHEMA:
                connection.execute(statement)
        connection.execute("COMMIT")
    if (found := _version(connection)) != VERSION:
        raise ValueError(
            f"{path} has format version {found}, and this release reads {VERSION}: upgrade biasbreaker"
        )
    _use_write_ahead_log(connection)
    connection.execute("PRAGMA wal_autocheckpoint = 0")
    connection.execute("PRAGMA busy_timeout = 0")


def _version(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def _use_write_ahead_log(connection: sqlite3.Connection) -> None:
    """Switching skips SQLite's busy handler, so processes that open a new store together must take turns."""
    for attempts_left in range(100, -1, -1):
        try:
            connection.execute("PRAGMA journal_mode = WAL")
        except sqlite3.OperationalError as error:
            if not is_busy(error) or not attempts_left:
                raise
            connection.execute("BEGIN IMMEDIATE")
            connection.execute("COMMIT")
        else:
            return


def checkpoint(connection: sqlite3.Connection, path: Path) -> bool:
    """False if another writer was in the way. The log keeps whatever cannot be moved now."""
    with suppress(sqlite3.OperationalError), closing(sqlite3.connect(path, timeout=0)) as blocker:
        # A connection cannot checkpoint inside its own transaction, so a second one holds the write lock.
        blocker.execute("BEGIN IMMEDIATE")
        connection.execute("PRAGMA wal_checkpoint(PASSIVE)")
        return True
    return False


def empty_log(connection: sqlite3.Connection) -> bool:
    """For after an erasure, whose pages the log still holds. This mode takes the write lock itself."""
    connection.execute(f"PRAGMA busy_timeout = {_TRUNCATE_WAIT_MS}")
    try:
        return not connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
    except sqlite3.OperationalError:
        return False
    finally:
        connection.execute("PRAGMA busy_timeout = 0")
