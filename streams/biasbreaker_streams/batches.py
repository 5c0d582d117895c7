"""Lets aiokafka read past any batch that a broker will store.

Left alone it raises at every try on a batch that it cannot decode, so the partition is never read again,
and it unpacks a compressed one to any size. The application's other topics are read as before.
"""

import mmap
import sys
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from types import SimpleNamespace
from typing import Any

import cramjam
from aiokafka.consumer import fetcher
from aiokafka.record import default_records
from aiokafka.record.control_record import ABORT_MARKER, ControlRecord

UNPACKED_BYTES = 64 << 20
BATCH_RECORDS = 100_000
UNREADABLE = (
    f"Kafka holds a batch that cannot be decoded, or that unpacks to over {UNPACKED_BYTES >> 20} MiB or "
    f"{BATCH_RECORDS:,} records; from this offset to its end, its records were not read"
).encode()
"""The value of the one record, with an empty key, that stands for what could not be read."""

_RECORD_OVERHEAD = 300
_CODEC_BITS = 0x07
_prefixes: set[str] = set()
_unpacking: ContextVar[bool] = ContextVar("unpacking", default=False)


def read_every_batch(prefix: str) -> None:
    """Call before making a consumer of this prefix's topics."""
    if not _prefixes:
        fetcher.PartitionRecords = _PartitionRecords
        decoders = sys.modules[default_records.DefaultRecordBatch.__module__]
        for name, codec in {"gzip": cramjam.gzip, "lz4": cramjam.lz4, "zstd": cramjam.zstd}.items():
            setattr(decoders, f"{name}_decode", _bounded(getattr(decoders, f"{name}_decode"), codec))
    _prefixes.add(prefix)


def _bounded(unbounded: Callable[[bytes], bytes], codec: Any) -> Callable[[bytes], bytes]:
    """A decoder that unpacks at most `UNPACKED_BYTES`. Snappy needs no bound: it expands about twentyfold."""

    def decode(packed: bytes) -> bytes:
        if not _unpacking.get():
            return unbounded(packed)
        # Pages that are never written cost nothing.
        with mmap.mmap(-1, UNPACKED_BYTES) as room:
            return room[: codec.decompress_into(packed, room)]

    return decode


class _PartitionRecords(fetcher.PartitionRecords):  # type: ignore[misc]
    def __init__(self, partition: Any, batches: Any, *rest: Any) -> None:
        is_ours = partition.topic.rpartition(".")[0] in _prefixes
        super().__init__(partition, _Fetched(batches) if is_ours else batches, *rest)

    def _contains_abort_marker(self, batch: Any) -> bool:
        """Compaction empties a producer's last marker, once it has nothing left to abort."""
        marker = next(batch, None)
        return marker is not None and bool(ControlRecord.parse(marker.key) == ABORT_MARKER)


class _Fetched:
    """One fetch's batches. It ends early once they have filled enough memory; the rest are fetched again."""

    def __init__(self, batches: Any) -> None:
        self._batches = batches
        self.unpacked = 0

    def has_next(self) -> bool:
        return self.unpacked < UNPACKED_BYTES and self._batches.has_next()

    def next_batch(self) -> Any:
        batch = self._batches.next_batch()
        return batch if batch.is_control_batch else _TolerantBatch(batch, self)


class _TolerantBatch:
    def __init__(self, batch: Any, fetched: _Fetched) -> None:
        self._batch = batch
        self._fetched = fetched

    def __getattr__(self, name: str) -> Any:
        return getattr(self._batch, name)

    def __iter__(self) -> Iterator[Any]:
        batch = self._batch
        records: list[Any] = []
        token = _unpacking.set(True)
        try:
            if batch.next_offset - batch.base_offset > BATCH_RECORDS:
                raise OverflowError
            records.extend(batch)
        except Exception:
            first_unread = records[-1].offset + 1 if records else batch.base_offset
            records.append(_stand_in(first_unread, batch))
        finally:
            _unpacking.reset(token)
        if batch.attributes & _CODEC_BITS:
            self._fetched.unpacked += sum(map(_size, records))
        return iter(records)


def _size(record: Any) -> int:
    size = _RECORD_OVERHEAD + len(record.key or b"") + len(record.value or b"")
    for name, value in record.headers:
        size += _RECORD_OVERHEAD + len(name) + len(value or b"")
    return size


def _stand_in(offset: int, batch: Any) -> Any:
    stamp = {"timestamp": batch.max_timestamp, "timestamp_type": batch.timestamp_type}
    return SimpleNamespace(offset=offset, key=b"", value=UNREADABLE, headers=(), checksum=None, **stamp)
