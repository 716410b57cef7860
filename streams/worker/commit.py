"""The commit: outputs, rows, journal and position become visible together or not at all."""

import asyncio
from collections.abc import Callable, Sequence

from aiokafka import AIOKafkaProducer

from streams.kafka import topics
from streams.kafka.closing import close_producer
from streams.kafka.connection import Connection
from streams.kafka.patches import never_repeat_end_of_transaction
from streams.worker.batch import Batch, Record

_BATCH_BYTES = 900_000
_REQUEST_TIMEOUT_S = 10
# An idempotent producer retries for ever, so the deadline is ours. It falls before the broker's.
DEADLINE_S = 25
_TRANSACTION_TIMEOUT_S = 30


class Committer:
    """A shard's producer. After any exception, close it and drop the memory that it served."""

    def __init__(self, connection: Connection, partition: int) -> None:
        self._connection = connection
        self._producer = AIOKafkaProducer(
            **connection.client_options(),
            transactional_id=f"{connection.prefix}-{partition}",
            transaction_timeout_ms=_TRANSACTION_TIMEOUT_S * 1000,
            request_timeout_ms=_REQUEST_TIMEOUT_S * 1000,
            retry_backoff_ms=20,
            max_batch_size=_BATCH_BYTES,
            compression_type="zstd",  # aiokafka runs lz4 at a level that costs ten times as much.
        )
        never_repeat_end_of_transaction(self._producer)

    async def start(self) -> None:
        """Fence the shard's last owner, and end the transaction that it left open."""
        async with asyncio.timeout(DEADLINE_S):
            await self._producer.start()
            names = map(self._connection.topic, topics.SETTINGS)
            await asyncio.gather(*map(self._producer.partitions_for, names))

    async def close(self) -> None:
        await close_producer(self._producer)

    async def commit(self, cut: Callable[[], Batch]) -> tuple[Batch, dict[str, int]]:
        """Return the batch, and the offset after its last record in each topic."""
        # 1. Cut. No await comes inside, so the batch ends between two events.
        batch = cut()
        async with asyncio.timeout(DEADLINE_S):
            # 2. Begin a transaction, and send to every topic at once.
            await self._producer.begin_transaction()
            sends = [self._send(*where, records) for where, records in batch.records.items()]
            # 3. Await every answer. aiokafka would commit a transaction whose sends failed.
            ends = await asyncio.gather(*sends)
            # 4. Commit. Only now may anything show the result.
            await self._producer.commit_transaction()
        return batch, {topic: end for (topic, _), end in zip(batch.records, ends, strict=True)}

    async def _send(self, name: str, partition: int, records: Sequence[Record]) -> int:
        builders = [self._producer.create_batch()]
        for key, value, headers in records:
            while not builders[-1].append(key=key, value=value, timestamp=None, headers=headers):
                builders.append(self._producer.create_batch())
        topic = self._connection.topic(name)
        for builder in builders:
            sent = await (await self._producer.send_batch(builder, topic, partition=partition))
        return int(sent.offset + builders[-1].record_count())
