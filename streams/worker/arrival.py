"""An input record as the worker sees it, and the headers that carry its history."""

from collections.abc import Mapping
from typing import NamedTuple

from aiokafka import ConsumerRecord

from streams.kafka.records import structured

TIME_HEADER = "sluice-time"  # When it first reached Kafka, if it has been moved since.
FROM_HEADER = "sluice-from"  # The partition that it was forwarded from.
RESUME_HEADER = "sluice-resume"  # An operator's word on a halted cluster: retry, or skip.


class Arrival(NamedTuple):
    raw: bytes
    key: str | None
    time_ms: int
    source: tuple[str, int]  # Its topic and offset.
    forwarded_from: int | None = None
    resume: bytes | None = None

    def headers(self) -> list[tuple[str, bytes]]:
        """What must go with it to another topic or partition."""
        return [(TIME_HEADER, b"%d" % self.time_ms)]


def arrival_of(record: ConsumerRecord) -> Arrival:
    """A tombstone is an empty record, and is rejected like any other that cannot be read."""
    raw = record.value or b""
    key = record.key.decode(errors="replace") if record.key else None
    source = (record.topic, record.offset)
    if not record.headers:
        return Arrival(raw, key, record.timestamp, source)
    headers = {name: value or b"" for name, value in record.headers}
    first_ms = _number(headers, TIME_HEADER)
    time_ms = record.timestamp if first_ms is None else min(first_ms, record.timestamp)
    origin, resume = _number(headers, FROM_HEADER), headers.get(RESUME_HEADER)
    return Arrival(structured(raw, headers), key, time_ms, source, origin, resume)


def _number(headers: Mapping[str, bytes], name: str) -> int | None:
    digits = headers.get(name, b"")
    return int(digits) if digits.isdigit() and len(digits) < 20 else None
