"""Events, and the bridge's memory of having sent them, in one Kafka transaction.

The memory is rows on a compacted topic. From it a new leader knows what the engine was told,
and so which deletions it missed, and which decisions are still to be carried out.
"""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager
from typing import Any

import msgspec
import orjson
from aiokafka import AIOKafkaProducer, TopicPartition
from aiokafka.errors import InvalidProducerEpoch, KafkaError, ProducerFenced

from streams.events.inputs import Event
from streams.kafka import topics
from streams.kafka.client import Connection, KafkaFailed, Publisher, Unreachable
from streams.kafka.closing import close_producer
from streams.kafka.formats import FORMAT, require_known_format
from streams.kafka.patches import never_repeat_end_of_transaction, patch_aiokafka
from streams.kafka.reading import read_to_end

# A transaction that a killed bridge leaves open holds up its partitions, so it must expire soon.
_TRANSACTION_S = 15
_DEADLINE_S = 12  # An idempotent producer retries for ever.
_STALL_S = 60  # A read may have to wait out the open transaction of another cluster's bridge.
_LAST_COMMIT_S = 3
_FENCED = (ProducerFenced, InvalidProducerEpoch)
_MAX_STAGED = 2_000
_BETWEEN_COMMITS_S = 0.2  # Each costs the broker and the worker far more than an event does.
Rows = defaultdict[str, dict[str, Any]]  # By table and key.


class Fenced(KafkaFailed):
    """Another bridge has taken this cluster over."""


class Outbox:
    """After any exception, drop it and all that was built on its rows."""

    def __init__(
        self,
        cluster: str,
        rows: Rows,
        producer: AIOKafkaProducer,
        publisher: Publisher,
        place: TopicPartition,
    ) -> None:
        self.rows = rows
        self._cluster = cluster
        self._producer = producer
        self._publisher = publisher
        self._place = place
        self._events: list[Event] = []
        self._changed: set[tuple[str, str]] = set()
        self._staged = asyncio.Event()
        self._committed = asyncio.Event()  # Set once what is staged now has been committed.
        self._last = asyncio.Event()  # The same, for whatever was staged last.
        self._last.set()

    def stage(self, table: str, key: str, row: object | None, *events: Event) -> None:
        """Store the row, or with None remove it, if and only if the events are published."""
        if row is None:
            self.rows[table].pop(key, None)
        else:
            self.rows[table][key] = row
        self._changed.add((table, key))
        self._events += events
        self._last = self._committed
        self._staged.set()

    async def flushed(self) -> None:
        await self._last.wait()

    async def room(self) -> None:
        if len(self._changed) + len(self._events) >= _MAX_STAGED:
            await self.flushed()

    async def run(self) -> None:
        """A change after a lull goes out at once. In a burst, changes share a transaction."""
        while await self._staged.wait():
            # The cut has no await inside, so it never parts a row from its events.
            events, records = self._events, [self._record(*where) for where in self._changed]
            committed = self._committed
            self._events, self._changed, self._committed = [], set(), asyncio.Event()
            self._staged.clear()
            await _to_its_end(self._commit(events, records))
            committed.set()
            await asyncio.sleep(_BETWEEN_COMMITS_S)

    def _record(self, table: str, key: str) -> tuple[bytes, bytes | None]:
        row = self.rows[table].get(key)
        value = None if row is None else msgspec.json.encode({"v": FORMAT, "row": row})
        return orjson.dumps([self._cluster, table, key]), value

    async def _commit(self, events: list[Event], records: list[tuple[bytes, bytes | None]]) -> None:
        topic, partition = self._place
        await self._producer.begin_transaction()
        for event in events:
            await self._publisher.send(msgspec.structs.replace(event, cluster=self._cluster))
        sent = [await self._producer.send(topic, value, key, partition) for key, value in records]
        # aiokafka would commit a transaction whose sends failed.
        await asyncio.gather(*sent)
        await self._publisher.flush()
        await self._producer.commit_transaction()


async def _to_its_end(commit: Coroutine[Any, Any, None]) -> None:
    """Even when cancelled, give a transaction a moment to end."""
    task = asyncio.create_task(commit)
    try:
        await asyncio.wait_for(asyncio.shield(task), _DEADLINE_S)
    except asyncio.CancelledError:
        await asyncio.wait([task], timeout=_LAST_COMMIT_S)
        raise
    finally:
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)


@asynccontextmanager
async def open_outbox(connection: Connection, cluster: str) -> AsyncIterator[Outbox]:
    """Fence the cluster's last bridge, then read what it committed."""
    patch_aiokafka()
    shards = await connection.shards(*topics.INPUTS, topics.KUBE)
    place = TopicPartition(connection.topic(topics.KUBE), topics.partition_of(cluster, shards))
    producer = AIOKafkaProducer(
        **connection.client_options(),
        transactional_id=f"{connection.prefix}-kube-{cluster}",
        transaction_timeout_ms=_TRANSACTION_S * 1000,
        retry_backoff_ms=20,
        max_batch_size=512 << 10,
        max_request_size=topics.MAX_MESSAGE_BYTES,
        compression_type="zstd",
    )
    never_repeat_end_of_transaction(producer)
    try:
        await asyncio.wait_for(producer.start(), _STALL_S)
        rows = await _read_rows(connection, cluster, place)
        partitions = dict.fromkeys(topics.INPUTS, shards)
        publisher = Publisher(connection, producer, partitions, False, _DEADLINE_S)
        yield Outbox(cluster, rows, producer, publisher, place)
    except (TimeoutError, ConnectionAbortedError) as error:
        raise Unreachable(f"Kafka at {connection.brokers} did not answer in time") from error
    except (KafkaError, KafkaFailed) as error:
        if isinstance(error, _FENCED) or isinstance(error.__cause__, _FENCED):
            raise Fenced(f"another bridge has taken over the cluster {cluster!r}") from error
        if isinstance(error, KafkaError):
            raise connection.failure(error) from error
        raise
    finally:
        await close_producer(producer)


async def _read_rows(connection: Connection, cluster: str, place: TopicPartition) -> Rows:
    # The high watermark, not the last stable offset: the last markers may still be on their way.
    async with connection.consumer(isolation_level="read_uncommitted") as plain:
        end = (await plain.end_offsets([place]))[place]
    ours = orjson.dumps([cluster])[:-1] + b","
    latest: dict[bytes, bytes | None] = {}
    async with connection.consumer(fetch_max_wait_ms=20) as reader:
        async for records in read_to_end(reader, {place: end}, _STALL_S):
            latest |= {r.key: r.value for r in records if (r.key or b"").startswith(ours)}
    rows: Rows = defaultdict(dict)
    for stored_key, value in latest.items():
        if value is not None:
            _, table, key = orjson.loads(stored_key)
            rows[table][key] = require_known_format(value, place.topic)["row"]
    return rows
