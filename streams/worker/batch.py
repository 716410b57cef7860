"""What one transaction publishes."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

Headers = list[tuple[str, bytes]]
Record = tuple[bytes, bytes | None, Headers]
_NO_HEADERS: Headers = []

# Deciding pauses at either bound until the batch is cut, so memory is flat however long the lag.
_MAX_EVENTS = 20_000
_MAX_BYTES = 8 << 20


@dataclass
class Counts:
    events: int = 0
    unknown_fields: int = 0
    forwarded: int = 0
    checkpoints: int = 0
    outputs: Counter[str] = field(default_factory=Counter)  # By type.

    def add(self, other: "Counts") -> None:
        for name, count in vars(other).items():
            setattr(self, name, getattr(self, name) + count)


class Batch:
    def __init__(self, partition: int) -> None:
        self.partition = partition
        self.records: defaultdict[tuple[str, int], list[Record]] = defaultdict(list)
        self.counts = Counts()
        self.size_bytes = 0

    @property
    def full(self) -> bool:
        return self.size_bytes >= _MAX_BYTES or self.counts.events >= _MAX_EVENTS

    def add(
        self,
        topic: str,
        key: bytes,
        value: bytes | None,
        headers: Headers = _NO_HEADERS,
        partition: int | None = None,
    ) -> None:
        where = (topic, self.partition if partition is None else partition)
        self.records[where].append((key, value, headers))
        self.size_bytes += len(value or b"")
