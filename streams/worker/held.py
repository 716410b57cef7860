"""Feeds a resumed cluster the events that were set aside while it was halted, in their order."""

import asyncio

from aiokafka import AIOKafkaConsumer, TopicPartition

from streams.worker import logs
from streams.worker.arrival import arrival_of
from streams.worker.cluster import Cluster
from streams.worker.shard import Shard
from streams.worker.state import Halt

_INTERVAL_S = 0.25
_RECORDS_PER_TURN = 200
# New events queue behind the held ones. For the last of those the shard takes no input, or a
# steady stream would never let the queue run empty.
_LAST_STRETCH = 2_000


async def release_held(shard: Shard, reader: AIOKafkaConsumer, held: TopicPartition) -> None:
    while True:
        await asyncio.sleep(_INTERVAL_S)
        for cluster in list(shard.decider.clusters.values()):
            if (halt := cluster.progress.halt) and halt.resuming:
                reader.assign([held])
                reader.seek(held, halt.offset)
                await _drain(shard, reader, cluster, halt)
                reader.unsubscribe()
                shard.paused = False


async def _drain(shard: Shard, reader: AIOKafkaConsumer, cluster: Cluster, halt: Halt) -> None:
    while halt.resuming and halt.waiting:
        shard.paused = halt.waiting <= _LAST_STRETCH
        fetched = await reader.getmany(timeout_ms=100, max_records=_RECORDS_PER_TURN)
        await asyncio.sleep(0)
        await shard.until(lambda: shard.has_room)
        with shard.staging():
            for records in fetched.values():
                for record in records:
                    if record.key == cluster.key and halt.resuming:
                        shard.decider.release(cluster, halt, arrival_of(record))
    if not halt.waiting:
        logs.info("cluster resumed", cluster=cluster.name)
