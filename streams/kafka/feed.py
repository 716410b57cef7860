"""Reads the committed outputs, each cluster's in order."""

import logging
import time
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import msgspec
from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition

from streams.kafka import topics
from streams.kafka.connection import Connection, Unreachable
from streams.kafka.sequencing import OutputRecord, Sequencer

_POLL_MS = 200
_QUIET_S = 5  # After this long without a record, make sure that a broker is still there.


class _Numbered(msgspec.Struct):
    cluster: str
    seq: int


_NUMBERED = msgspec.json.Decoder(_Numbered)


class Feed:
    def __init__(
        self,
        connection: Connection,
        consumer: AIOKafkaConsumer,
        uncommitted: AIOKafkaConsumer,
        partitions: int,
        cluster: str | None,
        timeout_s: float,
    ) -> None:
        self.consumer = consumer
        self.sequencers: defaultdict[str, Sequencer] = defaultdict(Sequencer)
        self._connection = connection
        self._uncommitted = uncommitted  # Only this kind of consumer is told the high watermarks.
        self._partitions = partitions
        self._key = cluster and cluster.encode()
        self._timeout_s = timeout_s
        self._streams = {connection.topic(stream): stream for stream in topics.OUTPUTS}
        self._heard_at = time.monotonic()
        shards = [topics.partition_of(cluster, partitions)] if cluster else range(partitions)
        consumer.assign([TopicPartition(name, n) for name in self._streams for n in shards])

    def places(self, cluster: str) -> dict[str, TopicPartition]:
        shard = topics.partition_of(cluster, self._partitions)
        return {stream: TopicPartition(name, shard) for name, stream in self._streams.items()}

    async def poll(self) -> list[OutputRecord]:
        """The outputs that are next in line; none, after a short wait, if there are none."""
        fetched = await self.consumer.getmany(timeout_ms=_POLL_MS)
        for records in fetched.values():
            for record in records:
                self._add(record)
        await self._require_broker(heard=bool(fetched))
        released: list[OutputRecord] = []
        for cluster, sequencer in self.sequencers.items():
            released += sequencer.release()
            if sequencer.waiting:
                await self._look_into_gap(cluster, sequencer)
                released += sequencer.release()
        return released

    def _add(self, record: ConsumerRecord) -> None:
        if self._key and record.key != self._key:
            return
        try:
            output = _NUMBERED.decode(record.value or b"")
        except msgspec.DecodeError:
            where = (record.topic, record.partition, record.offset)
            logging.getLogger(__name__).warning("%s[%d] at offset %d is not an output", *where)
            return
        stream = self._streams[record.topic]
        self.sequencers[output.cluster].add(
            OutputRecord(output.seq, stream, record.offset, record.value)
        )

    async def _look_into_gap(self, cluster: str, sequencer: Sequencer) -> None:
        places = self.places(cluster)
        if sequencer.needs_ends:
            ends = await self._uncommitted.end_offsets(list(places.values()))
            sequencer.note_ends({stream: ends[place] for stream, place in places.items()})
        sequencer.note_positions(
            {stream: await self.consumer.position(place) for stream, place in places.items()}
        )

    async def _require_broker(self, heard: bool) -> None:
        """aiokafka retries for ever in silence, so a lost broker looks like a quiet cluster."""
        if not heard:
            quiet_s = time.monotonic() - self._heard_at
            if quiet_s < min(_QUIET_S, self._timeout_s):
                return
            try:
                await self._connection.check()
            except Unreachable:
                if quiet_s < self._timeout_s:
                    return
                raise
        self._heard_at = time.monotonic()


@asynccontextmanager
async def open_feed(
    connection: Connection,
    cluster: str | None,
    *,
    from_start: bool,
    timeout_s: float,
    group_id: str | None = None,
) -> AsyncIterator[Feed]:
    """Read one cluster, or all. A group's committed offsets come before `from_start`."""
    partitions = await connection.shards(*topics.OUTPUTS)
    if group_id:
        await connection.require_group(group_id)
    async with (
        connection.consumer(group_id=group_id, enable_auto_commit=False) as consumer,
        connection.consumer(isolation_level="read_uncommitted") as uncommitted,
    ):
        feed = Feed(connection, consumer, uncommitted, partitions, cluster, timeout_s)
        if not from_start:
            for place, end in (await consumer.end_offsets(list(consumer.assignment()))).items():
                if group_id is None or await consumer.committed(place) is None:
                    consumer.seek(place, end)
        yield feed
