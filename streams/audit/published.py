"""The outputs that one topic holds on one partition, to be compared with a replay's."""

from collections import deque
from collections.abc import Iterator, Mapping
from typing import Any

import orjson
from aiokafka import ConsumerRecord

_SHOWN_BYTES = 400


class Published:
    """Sorts the records by cluster, reading no further ahead than a comparison needs."""

    def __init__(
        self,
        topic: str,
        records: Iterator[ConsumerRecord],
        after: Mapping[str, int],
        lost: set[str],
    ) -> None:
        """`after` gives each cluster's `seq` at the start. Those in `lost` may lack some."""
        self.topic = topic
        self.strangers: dict[bytes | None, ConsumerRecord] = {}  # The first of each other key.
        self._records = records
        self._waiting = {cluster.encode(): deque[ConsumerRecord]() for cluster in after}
        self._skip_to = {cluster.encode(): seq for cluster, seq in after.items() if seq}
        self._lost = set(lost)

    def has_expired(self, cluster: str, seq: int) -> bool:
        if cluster not in self._lost:
            return False
        oldest = self._peek(cluster)
        if oldest is None or seq_of(oldest) > seq:
            return True
        self._lost.remove(cluster)
        return False

    def mismatch(self, cluster: str, seq: int, expected: bytes) -> str | None:
        """Take the cluster's next record, and say how it differs, if it does."""
        record = self._peek(cluster)
        if record and (record.value == expected or _fields(record.value) == _fields(expected)):
            self._waiting[record.key].popleft()
            return None
        if record is None or seq_of(record) > seq:
            return f"{self.topic} lacks output {seq}, which is {_shown(expected)}"
        if seq_of(record) < seq:
            return self.surplus(record)
        held, replayed = _fields(record.value), _fields(expected)
        name = next(n for n in replayed | held if held.get(n, ...) != replayed.get(n, ...))
        theirs, ours = (_shown(orjson.dumps(fields.get(name))) for fields in (held, replayed))
        return (
            f"output {seq} ({replayed['type']}) has {name} {theirs} at {self._where(record)}, "
            f"but {ours} in the replay"
        )

    def left_over(self) -> Iterator[ConsumerRecord]:
        """The first record of each cluster that no output of the replay has claimed."""
        while self._read_one():
            pass
        return (records[0] for records in self._waiting.values() if records)

    def surplus(self, record: ConsumerRecord) -> str:
        what = f"output {seq}" if (seq := seq_of(record)) else "a record"
        where = self._where(record)
        return f"{what} at {where} is a repeat, or was never decided: {_shown(record.value)}"

    def _where(self, record: ConsumerRecord) -> str:
        return f"offset {record.offset} of {self.topic} partition {record.partition}"

    def _peek(self, cluster: str) -> ConsumerRecord | None:
        waiting = self._waiting[cluster.encode()]
        while not waiting and self._read_one():
            pass
        return waiting[0] if waiting else None

    def _read_one(self) -> bool:
        if (record := next(self._records, None)) is None:
            return False
        if record.key not in self._waiting:
            self.strangers.setdefault(record.key, record)
        elif record.key not in self._skip_to or seq_of(record) > self._skip_to[record.key]:
            self._skip_to.pop(record.key, None)
            self._waiting[record.key].append(record)
        return True


def seq_of(record: ConsumerRecord) -> int:
    """0 for a record that is no output."""
    seq = _fields(record.value).get("seq")
    return seq if isinstance(seq, int) else 0


def _fields(value: bytes | None) -> dict[str, Any]:
    try:
        fields = orjson.loads(value or b"")
    except orjson.JSONDecodeError:
        return {}
    return fields if isinstance(fields, dict) else {}


def _shown(value: bytes | None) -> str:
    value = value or b"nothing"
    return value[:_SHOWN_BYTES].decode(errors="replace") + "…" * (len(value) > _SHOWN_BYTES)
