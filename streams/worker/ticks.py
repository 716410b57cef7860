"""Fires the timers of quiet clusters, after every event that came in time to clear them."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable, Mapping

from aiokafka import AIOKafkaConsumer, TopicPartition

from streams.kafka import topics
from streams.kafka.connection import Connection
from streams.worker.cluster import Cluster
from streams.worker.shard import Shard

_INTERVAL_S = 0.1
_FORWARDING_INTERVAL_S = 0.25
GroupOffsets = Callable[[Iterable[TopicPartition]], Awaitable[Mapping[TopicPartition, int]]]


class Ticker:
    def __init__(
        self,
        shard: Shard,
        connection: Connection,
        reader: AIOKafkaConsumer,
        group_offsets: GroupOffsets,
    ) -> None:
        self._shard = shard
        self._connection = connection
        self._reader = reader
        self._group_offsets = group_offsets

    async def run(self, forwarded: bool) -> None:
        """Serve the clusters whose events come by other shards, or else the rest.

        They are apart so that the rest never wait for another shard.
        """
        while True:
            await asyncio.sleep(_INTERVAL_S)
            now_ms = time.time_ns() // 1_000_000
            due = (c for c in self._shard.decider.clusters.values() if c.is_due(now_ms))
            if clusters := [c for c in due if bool(c.progress.forwarded_from) == forwarded]:
                await self._catch_up(clusters)
                await self._tick(clusters, now_ms)

    async def _catch_up(self, clusters: list[Cluster]) -> None:
        """Wait until all that is in Kafka now for these clusters has been taken."""
        if sources := set[int]().union(*(c.progress.forwarded_from for c in clusters)):
            await self._wait_for_forwarding(sources)
        own = self._inputs(self._shard.decider.partition)
        ends = await self._reader.end_offsets(own)
        await self._shard.until(
            lambda: all(
                offset >= ends[tp]
                for tp, offset in zip(own, self._shard.inbox.offsets().values(), strict=True)
            )
        )

    async def _wait_for_forwarding(self, sources: Iterable[int]) -> None:
        """The group's offsets follow the shards' commits, so they never claim too much."""
        ends = await self._reader.end_offsets([tp for p in sources for tp in self._inputs(p)])
        while True:
            await asyncio.sleep(_FORWARDING_INTERVAL_S)
            done = await self._group_offsets(ends)
            if all(done.get(tp, 0) >= end for tp, end in ends.items()):
                return

    async def _tick(self, clusters: list[Cluster], now_ms: int) -> None:
        shard = self._shard
        for cluster in clusters:
            await shard.until(lambda: shard.has_room)
            with shard.staging():
                if cluster.is_due(now_ms):
                    shard.decider.tick(cluster, now_ms)

    def _inputs(self, partition: int) -> list[TopicPartition]:
        return [TopicPartition(self._connection.topic(name), partition) for name in topics.INPUTS]
