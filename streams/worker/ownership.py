"""Holds one shard for as long as it is assigned, and takes it over again after each failure."""

import asyncio
import time
from dataclasses import dataclass

from aiokafka import TopicPartition
from aiokafka.errors import KafkaError, ProducerFenced

from streams.kafka import topics
from streams.kafka.connection import Connection, KafkaFailed
from streams.worker import logs
from streams.worker.commit import Committer
from streams.worker.decider import Decider, EngineBug, Source
from streams.worker.group import Group
from streams.worker.held import release_held
from streams.worker.inbox import Inbox
from streams.worker.metrics import ShardStats
from streams.worker.restore import READER_OPTIONS, restore
from streams.worker.shard import Shard
from streams.worker.state import WorkerTables
from streams.worker.tasks import cancel_until_done, run_together
from streams.worker.ticks import Ticker

_FIRST_RETRY_S = 0.2
_LAST_RETRY_S = 5.0
_PATIENCE_S = 2


@dataclass(frozen=True)
class Context:
    """What a worker's shards share."""

    connection: Connection
    partitions: int
    tables: WorkerTables
    group: Group
    skip_lost_input: bool


class Ownership:
    def __init__(self, context: Context, partition: int) -> None:
        self.partition = partition
        self.stats = ShardStats()
        self.shard: Shard | None = None  # None during a takeover.
        self._context = context
        self._known_bugs: dict[tuple[str, Source], str] = {}
        self._released = False
        # It ends with an exception only for what another takeover cannot mend.
        self.task = asyncio.create_task(self._hold())

    def release(self) -> None:
        """Give the shard up. Its memory goes now, and its producer soon."""
        self._released = True
        self._drop_memory()
        cancel_until_done(self.task, _PATIENCE_S)

    async def _hold(self) -> None:
        retry_s = _FIRST_RETRY_S
        while not self._released:
            commits = self.stats.commit_s.count
            try:
                await self._serve()
            except EngineBug as bug:
                logs.engine_failed(bug.cluster, bug.__cause__)
                self._known_bugs[bug.cluster, bug.source] = bug.reason
            except (KafkaError, KafkaFailed, TimeoutError, asyncio.CancelledError) as error:
                # aiokafka can leak the cancellation of a task of its own, so that proves nothing.
                if self._released:
                    return
                logs.warning("shard lost", shard=self.partition, error=repr(error))
                progressed = self.stats.commit_s.count > commits
                retry_s = _FIRST_RETRY_S if progressed else min(2 * retry_s, _LAST_RETRY_S)
                await asyncio.sleep(retry_s)
                if isinstance(error, ProducerFenced):
                    # Most likely it is no longer ours. Taking it would fence its rightful owner.
                    await self._context.group.await_news()

    def _drop_memory(self) -> None:
        if self.shard:
            self.shard.decider.forget()
            self.shard = None

    async def _serve(self) -> None:
        """A producer and the memory restored under it live and die together."""
        began = time.monotonic()
        committer = Committer(self._context.connection, self.partition)
        try:
            # 1. Fence the last owner.
            await committer.start()
            # 2. Read the changelogs. 3. Rebuild the indexes, and go on from the position row.
            self.shard = await self._restore()
            self.stats.restored(time.monotonic() - began)
            logs.info("shard restored", shard=self.partition, seconds=self.stats.last_restore_s)
            await run_together(
                self.shard.commit_for_ever(committer),
                self._attend(self.shard),
                patience_s=_PATIENCE_S,
            )
        finally:
            self._drop_memory()
            await committer.close()

    async def _restore(self) -> Shard:
        context = self._context
        restored = await restore(context.connection, self.partition, context.skip_lost_input)
        if self._released:  # The cancellation was swallowed on the way.
            raise asyncio.CancelledError
        decider = Decider(
            self.partition, context.partitions, context.tables, restored.log_ends, self._known_bugs
        )
        for cluster in restored.clusters:
            decider.adopt(cluster)
            if cluster.damaged:
                decider.halt(cluster, restored.damage[cluster.name])
            elif (halt := cluster.progress.halt) and not halt.resuming:
                logs.halted(cluster.name, halt.reason)
        return Shard(decider, Inbox(restored.offsets), self.stats)

    async def _attend(self, shard: Shard) -> None:
        """Stage what no input record brings: ticks, and the events of resumed clusters."""
        connection = self._context.connection
        held = TopicPartition(connection.topic(topics.HELD), self.partition)
        async with connection.consumer(auto_offset_reset="none", **READER_OPTIONS) as reader:
            ticker = Ticker(shard, connection, reader, self._context.group.offsets)
            await run_together(
                ticker.run(forwarded=False),
                ticker.run(forwarded=True),
                release_held(shard, reader, held),
                patience_s=_PATIENCE_S,
            )
