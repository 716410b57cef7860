"""Reading past a header whose name is not UTF-8.

The broker accepts one, and aiokafka raises on it at every fetch. So one such record would stop
each worker that took its shard. The name is read with replacement characters, and the event counts.
"""

from collections.abc import Iterator
from typing import Any, Self

import aiokafka.consumer.fetcher
from aiokafka import ConsumerRecord
from aiokafka.consumer.fetcher import PartitionRecords
from aiokafka.record.default_records import _DefaultRecordBatchPy
from aiokafka.record.memory_records import MemoryRecords, _MemoryRecordsPy

_unpack = PartitionRecords._unpack_records


def accept_any_header_name() -> None:
    aiokafka.consumer.fetcher.MemoryRecords = _Fetch
    PartitionRecords._unpack_records = _unpack_again_if_need_be


def _unpack_again_if_need_be(partition: PartitionRecords) -> Iterator[ConsumerRecord]:
    """The compiled parser cannot be changed, so such a fetch is read again by the one in Python."""
    aborted = list(partition._aborted_transactions)
    try:
        yield from _unpack(partition)
    except UnicodeDecodeError:
        offset, partition._records = partition.next_fetch_offset, _Batches(partition._records.data)
        partition._aborted_transactions, partition._aborted_producers = aborted, set()
        # Passing the earlier batches again rewinds the offset, so their records would come twice.
        yield from (record for record in _unpack(partition) if record.offset >= offset)


class _Fetch:
    """aiokafka's own batches, with the bytes that they come from."""

    def __init__(self, data: bytes) -> None:
        batches = MemoryRecords(data)
        self.data, self.size_in_bytes = data, batches.size_in_bytes
        self.has_next, self.next_batch = batches.has_next, batches.next_batch


class _Batches(_MemoryRecordsPy):  # type: ignore[misc]
    def next_batch(self) -> "_Batch":
        batch = _Batch(self._next_slice)
        self._cache_next()
        return batch


class _Batch(_DefaultRecordBatchPy):  # type: ignore[misc]
    def __iter__(self) -> Self:
        self._maybe_uncompress()
        self._buffer: bytes = _Replacing(self._buffer)
        return self


class _Replacing(bytes):
    def __getitem__(self, where: Any) -> Any:
        part = super().__getitem__(where)
        return _Replacing(part) if isinstance(where, slice) else part

    def decode(self, encoding: str = "utf-8", errors: str = "replace") -> str:
        return super().decode(encoding, errors)
