"""Reads partitions up to given offsets, as for the last value of each key of a compacted topic."""

import asyncio
from collections.abc import AsyncIterator, Mapping

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition

STALL_S = 30


async def read_to_end(
    reader: AIOKafkaConsumer, ends: Mapping[TopicPartition, int], stall_s: float = STALL_S
) -> AsyncIterator[list[ConsumerRecord]]:
    """Assign these partitions, and yield their records. Some may lie past the end."""
    reader.assign(list(ends))
    while records := await next_records(reader, ends, stall_s):
        yield records
        await asyncio.sleep(0)  # Fetched records come without a wait, which would starve the rest.


async def next_records(
    reader: AIOKafkaConsumer, ends: Mapping[TopicPartition, int], stall_s: float = STALL_S
) -> list[ConsumerRecord]:
    """Empty if only markers and aborted records are left. Raises `TimeoutError` on a stall."""
    async with asyncio.timeout(stall_s):
        while any([await reader.position(place) < end for place, end in ends.items()]):
            if fetched := await reader.getmany(*ends, timeout_ms=10, max_records=10_000):
                return [record for records in fetched.values() for record in records]
    return []
