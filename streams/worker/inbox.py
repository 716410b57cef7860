"""A shard's fetched records, merged from the four input topics by the time they reached Kafka."""

from collections import deque
from collections.abc import Iterator, Mapping
from math import inf
from typing import NamedTuple

from aiokafka import ConsumerRecord

_READ_AHEAD_BYTES = 2 << 20  # For each topic.
_RECORD_OVERHEAD_BYTES = 300


class Fetched(NamedTuple):
    """What one poll found in one partition."""

    first_offset: int  # Where it began to look.
    records: list[ConsumerRecord]
    next_offset: int  # Past the records, and past any transaction markers after them.
    end_offset: int | None
    complete: bool  # The broker has just said that no committed record follows.


class _Lane:
    def __init__(self, offset: int) -> None:
        self.records: deque[ConsumerRecord] = deque()
        self.fetch_offset = offset
        self.end_offset = offset
        self.complete = False
        self.size_bytes = 0

    @property
    def next_offset(self) -> int:
        return int(self.records[0].offset) if self.records else self.fetch_offset

    def accept(self, fetched: Fetched | None) -> None:
        # A fetch that began elsewhere was meant for an earlier attempt. The next one seeks again.
        if fetched is None or fetched.first_offset != self.fetch_offset:
            self.complete = False
            return
        self.records.extend(fetched.records)
        self.size_bytes += sum(map(_size_bytes, fetched.records))
        self.fetch_offset = fetched.next_offset
        self.end_offset = max(fetched.end_offset or 0, fetched.next_offset)
        self.complete = fetched.complete


class Inbox:
    def __init__(self, offsets: Mapping[str, int]) -> None:
        """`offsets` has the next offset of each topic, in the order that settles ties."""
        self._lanes = {topic: _Lane(offset) for topic, offset in offsets.items()}

    def wanted(self) -> dict[str, int]:
        """Where to fetch from, for each topic that has room."""
        return {
            topic: lane.fetch_offset
            for topic, lane in self._lanes.items()
            if lane.size_bytes < _READ_AHEAD_BYTES
        }

    def accept(self, fetched: Mapping[str, Fetched]) -> None:
        for topic, lane in self._lanes.items():
            lane.accept(fetched.get(topic))

    def offsets(self) -> dict[str, int]:
        """The next offset of each topic that has not been taken."""
        return {topic: lane.next_offset for topic, lane in self._lanes.items()}

    def end_offsets(self) -> dict[str, int]:
        return {topic: lane.end_offset for topic, lane in self._lanes.items()}

    @property
    def waiting(self) -> bool:
        return any(lane.records for lane in self._lanes.values())

    @property
    def ready(self) -> bool:
        """There is a record, and no topic may still hold an earlier one that is not fetched."""
        return self.waiting and all(lane.records or lane.complete for lane in self._lanes.values())

    def take(self) -> Iterator[ConsumerRecord]:
        """The records in order, for as long as that order is certain. Stop whenever you like."""
        while self.ready:
            heads = sorted(
                (lane.records[0].timestamp, rank, lane)
                for rank, lane in enumerate(self._lanes.values())
                if lane.records
            )
            _, rank, lane = heads[0]
            rival = heads[1][:2] if len(heads) > 1 else (inf, 0)
            while lane.records and (lane.records[0].timestamp, rank) < rival:
                record = lane.records.popleft()
                lane.size_bytes -= _size_bytes(record)
                yield record


def _size_bytes(record: ConsumerRecord) -> int:
    return int(record.serialized_value_size) + _RECORD_OVERHEAD_BYTES
