"""A partition's rows in memory: shards that can undo a step, when runs leave them, and Faust's tables."""

import zlib
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, MutableMapping
from dataclasses import dataclass
from itertools import islice
from typing import Any, Protocol, cast

import faust
from faust.stores.base import Store
from faust.types import TP, EventT, StoreT

from biasbreaker_streams.control.state import RunState
from biasbreaker_streams.processor import LOADERS
from biasbreaker_streams.worker.settings import WorkerSettings

Undo = list[tuple["Shard", str, Any]]
"""The shard, key and former value of each write in the current step. None stands for absent."""

# Keeps a commit short when a day's worth of runs falls due at once.
RETIRED_AT_ONCE = 2_000

Address = tuple[int, str]
"""A partition and a key. The same key can be in every partition, as a graph's weights are."""


class Shard(MutableMapping[str, Any]):
    """Values are immutable, so a reference to the old one is all that undoing a write takes."""

    __slots__ = ("_changed", "_rows", "_undo")

    def __init__(self, rows: dict[str, Any], undo: Undo) -> None:
        self._rows = rows
        self._undo = undo
        self._changed: dict[str, None] = {}

    def get(self, key: str, default: Any = None) -> Any:
        return self._rows.get(key, default)

    def __getitem__(self, key: str) -> Any:
        return self._rows[key]

    def __setitem__(self, key: str, value: Any) -> None:
        self._undo.append((self, key, self._rows.get(key)))
        self._rows[key] = value
        self._changed[key] = None

    def __delitem__(self, key: str) -> None:
        self._undo.append((self, key, self._rows.pop(key)))
        self._changed[key] = None

    def __contains__(self, key: object) -> bool:
        return key in self._rows

    def __iter__(self) -> Iterator[str]:
        return iter(self._rows)

    def __len__(self) -> int:
        return len(self._rows)

    def put_back(self, key: str, former: Any) -> None:
        if former is None:
            self._rows.pop(key, None)
        else:
            self._rows[key] = former

    def take_changes(self) -> list[tuple[str, Any]]:
        """Each key written since the last call, once, with its value now. None means deleted."""
        changed = self._changed
        self._changed = {}
        return [(key, self.get(key)) for key in changed]


@dataclass(slots=True)
class PackedRun:
    """An ended run as the bytes of its row, since it is seldom read again, with what `Expiry` needs."""

    row: bytes
    touched: float
    sealed: bool


def packed_if_ended(run: RunState, row: bytes) -> RunState | PackedRun:
    """A run that waits for a reviewer may stay for long, so its row is compressed too."""
    if not run.ended:
        return run
    return PackedRun(row if run.sealed else zlib.compress(row), run.touched, run.sealed)


class RunShard(Shard):
    """Unpacks a run whenever it is read."""

    __slots__ = ()

    def get(self, key: str, default: Any = None) -> Any:
        run = self._rows.get(key, default)
        if type(run) is not PackedRun:
            return run
        return LOADERS["runs"](run.row if run.sealed else zlib.decompress(run.row))

    def is_sealed(self, key: str) -> bool:
        return bool(self._rows[key].sealed)

    def __getitem__(self, key: str) -> Any:
        return self.get(key) or self._rows[key]


class Aging(Protocol):
    @property
    def sealed(self) -> bool: ...

    @property
    def touched(self) -> float: ...


class Expiry:
    """Two queues, oldest first, so that finding what is due never scans the table."""

    def __init__(self, settings: WorkerSettings, runs: Iterable[tuple[str, Aging]]) -> None:
        self._settings = settings
        self._ended: OrderedDict[str, float] = OrderedDict()
        self._open: OrderedDict[str, float] = OrderedDict()
        self.note(sorted(runs, key=lambda entry: entry[1].touched))

    def note(self, changes: Iterable[tuple[str, Aging | None]]) -> None:
        for run_id, run in changes:
            self._ended.pop(run_id, None)
            self._open.pop(run_id, None)
            if run is None:
                continue
            queue = self._ended if run.sealed else self._open
            queue[run_id] = run.touched

    def take_due(self, read_up_to: float) -> list[str]:
        """Ages count up to the input's time, `read_up_to`: a backlog may hold a run's next event."""
        settings = self._settings
        ended = _take(self._ended, read_up_to - settings.keep_ended, settings.keep_ended_runs)
        silent = _take(self._open, read_up_to - settings.abandon_after, len(self._open))
        return [*ended, *islice(silent, RETIRED_AT_ONCE)]


def _take(queue: OrderedDict[str, float], before: float, room: int) -> Iterator[str]:
    while queue and (len(queue) > room or next(iter(queue.values())) < before):
        yield queue.popitem(last=False)[0]


class ShardedStore(Store[Address, Any]):
    """A partition that moves is attached or dropped whole, and the others are not touched."""

    def __post_init__(self) -> None:
        self.shards: dict[int, Shard] = {}

    def __getitem__(self, address: Address) -> Any:
        return self.shards[address[0]][address[1]]

    def __setitem__(self, address: Address, value: Any) -> None:
        self.shards[address[0]][address[1]] = value

    def __delitem__(self, address: Address) -> None:
        del self.shards[address[0]][address[1]]

    def __contains__(self, address: object) -> bool:
        partition, key = cast(Address, address)
        return key in self.shards.get(partition, ())

    def __iter__(self) -> Iterator[Address]:
        return ((partition, key) for partition, shard in self.shards.items() for key in shard)

    def __len__(self) -> int:
        return sum(map(len, self.shards.values()))

    def reset_state(self) -> None:
        self.shards.clear()

    def apply_changelog_batch(
        self, batch: Iterable[EventT[Any]], to_key: Callable[[Any], Address], to_value: Callable[[Any], Any]
    ) -> None:
        raise TypeError("a partition's session restores it, behind its fence")

    async def backup_partition(
        self, tp: TP | int, flush: bool = True, purge: bool = False, keep: int = 1
    ) -> None:
        raise TypeError("the changelog is the only copy of a table")

    def restore_backup(self, tp: TP | int, latest: bool = True, backup_id: int = 0) -> None:
        raise TypeError("the changelog is the only copy of a table")


class ShardedTable(faust.Table[Address, Any]):
    """A stock table sends each write to its changelog at once, outside any transaction of ours."""

    @property
    def shards(self) -> dict[int, Shard]:
        return cast(ShardedStore, self.data).shards

    def _new_store(self) -> StoreT[Address, Any]:
        return ShardedStore("memory://", self.app, self, table_name=self.name)

    def on_key_set(self, key: Address, value: Any) -> None:
        """The shard notes the key for the next commit."""

    def on_key_del(self, key: Address) -> None:
        """The shard notes the key for the next commit."""
