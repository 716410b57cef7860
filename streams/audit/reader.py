"""Blocking reads of committed records, for code that spends its time deciding and not waiting."""

import asyncio
import threading
import time
from collections.abc import Coroutine, Iterator, Sequence
from contextlib import AsyncExitStack, contextmanager
from typing import Any, TypeVar

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition
from aiokafka.errors import KafkaError

from streams.kafka import topics
from streams.kafka.connection import Connection, KafkaFailed

T = TypeVar("T")
Place = tuple[str, int]  # A topic's name without the prefix, and a partition.

_OPTIONS = {"fetch_max_wait_ms": 50, "max_partition_fetch_bytes": 2 << 20, "retry_backoff_ms": 20}
_STALL_S = 60
_COMMIT_WAIT_S = 2


class Reader:
    """Any thread may use it. The clients run on a thread of their own."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._clients = AsyncExitStack()
        self._idle: list[AIOKafkaConsumer] = []
        try:
            self._committed = self._start()
            self._uncommitted = self._start(isolation_level="read_uncommitted")
            self.partitions = self._run(connection.shards(topics.JOURNAL))
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        asyncio.run_coroutine_threadsafe(self._clients.aclose(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def starts(self, places: Sequence[Place]) -> dict[Place, int]:
        offsets = self._run(self._committed.beginning_offsets(self._located(places)))
        return self._by_place(places, offsets)

    def ends(self, places: Sequence[Place]) -> dict[Place, int]:
        """These include every transaction that has committed in any topic by now.

        A commit reaches its partitions one by one, so this waits for transactions that are open.
        One that stays open is a dead worker's, and will be aborted.
        """
        return self._by_place(places, self._run(self._settled_ends(self._located(places))))

    def records(self, place: Place, start: int, end: int) -> Iterator[ConsumerRecord]:
        """From `start`, or the oldest that is left, to just before `end`."""
        if start >= end:
            return
        moved_at, last = time.monotonic(), start
        for records, offset in self.batches(place, start):
            yield from (record for record in records if record.offset < end)
            if offset >= end:
                return
            if offset > last:
                moved_at, last = time.monotonic(), offset
            elif time.monotonic() - moved_at > _STALL_S:
                raise KafkaFailed(f"reading {self.connection.topic(place[0])} stalled at {offset}")

    def batches(self, place: Place, start: int) -> Iterator[tuple[list[ConsumerRecord], int]]:
        """Endless: what has come, perhaps nothing, and the offset that follows it."""
        [located] = self._located([place])
        with self._consumer() as consumer:
            self._run(_seek(consumer, located, start))
            while True:
                yield self._run(_fetch(consumer, located))

    async def _settled_ends(self, located: list[TopicPartition]) -> dict[TopicPartition, int]:
        written = await self._uncommitted.end_offsets(located)
        deadline = time.monotonic() + _COMMIT_WAIT_S
        while True:
            stable = await self._committed.end_offsets(located)
            if all(stable[tp] >= written[tp] for tp in located) or time.monotonic() > deadline:
                return {tp: min(stable[tp], written[tp]) for tp in located}
            await asyncio.sleep(0.02)

    @contextmanager
    def _consumer(self) -> Iterator[AIOKafkaConsumer]:
        """Starting one takes far longer than a short reading, so they are used again."""
        try:
            consumer = self._idle.pop()
        except IndexError:
            consumer = self._start()
        try:
            yield consumer
        finally:
            if not self._loop.is_closed():
                self._loop.call_soon_threadsafe(consumer.unsubscribe)
                self._idle.append(consumer)

    def _start(self, **options: Any) -> AIOKafkaConsumer:
        consumer = self.connection.consumer(**_OPTIONS | options)
        return self._run(self._clients.enter_async_context(consumer))

    def _run(self, coroutine: Coroutine[Any, Any, T]) -> T:
        try:
            return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(_STALL_S)
        except (KafkaError, TimeoutError) as error:
            problem = str(error) or "no answer"
            raise KafkaFailed(f"Kafka at {self.connection.brokers} failed: {problem}") from error

    def _located(self, places: Sequence[Place]) -> list[TopicPartition]:
        return [TopicPartition(self.connection.topic(name), number) for name, number in places]

    def _by_place(
        self, places: Sequence[Place], offsets: dict[TopicPartition, int]
    ) -> dict[Place, int]:
        return {place: offsets[tp] for place, tp in zip(places, self._located(places), strict=True)}


async def _seek(consumer: AIOKafkaConsumer, located: TopicPartition, offset: int) -> None:
    consumer.assign([located])
    consumer.seek(located, offset)


async def _fetch(
    consumer: AIOKafkaConsumer, located: TopicPartition
) -> tuple[list[ConsumerRecord], int]:
    # The wait is short because a fetch of nothing but transaction markers does not end it.
    fetched = await consumer.getmany(timeout_ms=20)
    return fetched.get(located, []), await consumer.position(located)
