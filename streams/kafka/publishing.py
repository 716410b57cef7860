"""Sends each event to its topic, on its cluster's partition."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

from aiokafka import AIOKafkaProducer
from aiokafka.errors import KafkaError, KafkaTimeoutError

from streams.events.decode import Envelope, decode
from streams.events.inputs import Event, encode_event
from streams.kafka import topics
from streams.kafka.connection import Connection, Unreachable
from streams.kafka.records import refusal

ORDERED_TOPIC = "tasks"
_BATCH_BYTES = 512 << 10
_MIN_REQUEST_TIMEOUT_S = 10


class Publisher:
    """The producer's own retries never double or reorder an event.

    After `KafkaFailed`, those not yet confirmed may or may not have arrived. Open another
    publisher and send them again: the engine ignores a repeat of a recent `id`.
    """

    def __init__(
        self,
        connection: Connection,
        producer: AIOKafkaProducer,
        partitions: dict[str, int],
        ordered: bool,
        timeout_s: float,
    ) -> None:
        self.confirmed = 0  # This many events, from the first on, are safely with the brokers.
        self._connection = connection
        self._producer = producer
        self._partitions = partitions
        self._ordered = ordered
        self._timeout_s = timeout_s
        self._unconfirmed: deque[asyncio.Future[object]] = deque()

    async def publish(self, *events: Event | Envelope) -> None:
        """Return once the brokers hold these events, and all that were sent before."""
        for event in events:
            await self.send(event)
        await self.flush()

    async def send(self, event: Event | Envelope) -> None:
        """Queue an event. This waits only while the brokers are behind."""
        stream, value = _record_for(event)
        name = ORDERED_TOPIC if self._ordered else stream
        if name not in self._partitions:
            raise self._connection.missing(name)
        partition = topics.partition_of(event.cluster, self._partitions[name])
        topic, key = self._connection.topic(name), event.cluster.encode()
        with self._explained():
            self._unconfirmed.append(await self._producer.send(topic, value, key, partition))
            self._count_confirmed()

    async def flush(self) -> None:
        """Return once the brokers hold every event sent so far."""
        with self._explained():
            async with asyncio.timeout(self._timeout_s):
                await self._producer.flush()
            self._count_confirmed()

    def _count_confirmed(self) -> None:
        """A failed send stays at the front, so every later call fails too."""
        while self._unconfirmed and self._unconfirmed[0].done():
            self._unconfirmed[0].result()
            self._unconfirmed.popleft()
            self.confirmed += 1

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (TimeoutError, KafkaTimeoutError) as error:
            raise Unreachable(
                f"Kafka at {self._connection.brokers} confirmed nothing for {self._timeout_s:g} s"
            ) from error
        except KafkaError as error:
            raise self._connection.failure(error) from error

    def _forget_unconfirmed(self) -> None:
        """One failure has been raised. asyncio would log it again for each event."""
        for sent in self._unconfirmed:
            if not sent.cancel() and not sent.cancelled():
                sent.exception()


@asynccontextmanager
async def publisher(
    connection: Connection, *, ordered: bool = False, timeout_s: float = 60
) -> AsyncIterator[Publisher]:
    """Open a publisher, which is flushed when the block ends without an exception.

    With `ordered`, all events take one topic, and each cluster decides them in the order sent.
    """
    partitions = await connection.partitions()
    async with connection.producer(
        compression_type="lz4",
        max_batch_size=_BATCH_BYTES,
        max_request_size=topics.MAX_MESSAGE_BYTES,
        request_timeout_ms=round(max(timeout_s, _MIN_REQUEST_TIMEOUT_S) * 1000),
    ) as producer:
        opened = Publisher(connection, producer, partitions, ordered, timeout_s)
        try:
            yield opened
            await opened.flush()
        finally:
            opened._forget_unconfirmed()


def _record_for(event: Event | Envelope) -> tuple[str, bytes]:
    if not isinstance(event, Envelope):
        return event.stream, encode_event(event)
    raw = event.wrapper or event.raw
    if event.event is not None:
        return event.event.stream, raw
    # Bad YAML, for one, is not what the worker would find wrong with the same bytes.
    if event.error and decode(raw, event.cluster).error != event.error:
        return "config", refusal(event.cluster, event.raw, event.error[:4096])
    return "config", raw
