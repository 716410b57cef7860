"""One worker: the shards that the group has assigned to it."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

from aiokafka import TopicPartition
from aiokafka.errors import OffsetOutOfRangeError

from streams.engine.tables import TABLE_NAMES
from streams.errors import SluiceError
from streams.kafka import topics
from streams.kafka.admin import HOW_TO_GROW
from streams.kafka.connection import Connection
from streams.worker import logs
from streams.worker.fetching import Poll
from streams.worker.group import Group
from streams.worker.inbox import Fetched
from streams.worker.ownership import Context, Ownership
from streams.worker.shard import Shard
from streams.worker.tasks import run_together

# For how long one shard decides before the others, and each step of a commit, get a turn.
_SHORT_TURN_S, _TURN_S, _LONE_TURN_S = 0.004, 0.02, 0.06
_IDLE_POLL_S = 0.05
_BUSY_POLL_S = 0.005
_GATHER_S = 0.003
_GROUP_OFFSETS_INTERVAL_S = 1
_FLUSH_TIMEOUT_S = 5


class Worker:
    def __init__(
        self,
        connection: Connection,
        partitions: int,
        directory: str,
        session_timeout_s: float,
        skip_lost_input: bool,
    ) -> None:
        self.group = Group(connection, self, TABLE_NAMES, session_timeout_s, directory)
        self.owned: dict[int, Ownership] = {}
        self._context = Context(
            connection, partitions, self.group.tables, self.group, skip_lost_input
        )
        self._names = {connection.topic(name): name for name in topics.INPUTS}
        self._joined = False
        self._stopping = False
        self._fatal: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    @property
    def ready(self) -> bool:
        """It is in the group, and each of its shards is restored and has committed since."""
        restored = all(owned.shard and owned.shard.proven for owned in self.owned.values())
        return self._joined and restored and not self._stopping

    async def run(self) -> None:
        """Decide until cancelled, or raise what stands in the way."""

        async def until_fatal() -> None:
            await asyncio.shield(self._fatal)

        await run_together(self.group.run(), self._publish_offsets(), until_fatal())

    async def stop(self) -> None:
        """Commit what is decided and leave the group, so that the others take over at once."""
        self._stopping = True
        with suppress(TimeoutError):
            async with asyncio.timeout(_FLUSH_TIMEOUT_S):
                for shard in self._shards().values():
                    await shard.settle()
                await self.group.commit_offsets(self._committed_offsets())
        for owned in self.owned.values():
            owned.release()
        tasks = [owned.task for owned in self.owned.values()]
        await asyncio.gather(*tasks, self.group.leave(), return_exceptions=True)

    def assign(self, partitions: set[int]) -> None:
        if any(partition >= self._context.partitions for partition in partitions):
            problem = f"the topics no longer have {self._context.partitions} partitions"
            self._fail(SluiceError(f"{problem}; {HOW_TO_GROW}"))
        if self._fatal.done() or self._stopping:
            return
        logs.info("shards assigned", shards=sorted(partitions))
        self._joined = True
        for partition in self.owned.keys() - partitions:
            self.owned.pop(partition).release()
        for shard in self._shards().values():
            shard.prove_ownership()
        for partition in partitions - self.owned.keys():
            self.owned[partition] = Ownership(self._context, partition)
            self.owned[partition].task.add_done_callback(self._ownership_ended)

    async def next_poll(self) -> Poll:
        if self._can_gather():
            await asyncio.sleep(_GATHER_S)
        shards = self._shards()
        wanted = {
            self._located(name, partition): offset
            for partition, shard in shards.items()
            for name, offset in shard.inbox.wanted().items()
        }
        if any(shard.can_decide for shard in shards.values()):
            return Poll(wanted, wait_s=0)
        # A shard that is being restored, or is waiting for room, may want a turn any moment.
        waiting = len(shards) < len(self.owned) or any(s.inbox.waiting for s in shards.values())
        return Poll(wanted, _BUSY_POLL_S if waiting else _IDLE_POLL_S)

    def decide(self, poll: Poll) -> None:
        """Give each shard its records and a turn."""
        shards = self._shards()
        for tp in poll.out_of_range:
            if tp.partition in shards:  # The takeover says what was lost.
                shards[tp.partition].fail(OffsetOutOfRangeError(tp))
        fetched: defaultdict[int, dict[str, Fetched]] = defaultdict(dict)
        for tp, part in poll.fetched.items():
            fetched[tp.partition][self._names[tp.topic]] = part
        if not self._stopping:
            turn_s = _LONE_TURN_S if len(self.owned) == 1 else _shared_turn_s(shards.values())
            for partition, shard in shards.items():
                shard.take_turn(fetched[partition], turn_s)

    def _can_gather(self) -> bool:
        """A commit is under way and nothing is behind, so polls would only compete with it."""
        shards = self._shards().values()
        return any(s.committing for s in shards) and not any(s.inbox.waiting for s in shards)

    def _shards(self) -> dict[int, Shard]:
        return {partition: owned.shard for partition, owned in self.owned.items() if owned.shard}

    def _located(self, name: str, partition: int) -> TopicPartition:
        return TopicPartition(self._context.connection.topic(name), partition)

    def _ownership_ended(self, task: asyncio.Task[None]) -> None:
        if not task.cancelled() and (error := task.exception()):
            self._fail(error)

    def _fail(self, error: BaseException) -> None:
        if not self._fatal.done():
            self._fatal.set_exception(error)

    def _committed_offsets(self) -> dict[TopicPartition, int]:
        return {
            self._located(name, partition): offset
            for partition, owned in self.owned.items()
            for name, offset in owned.stats.offsets.items()
        }

    async def _publish_offsets(self) -> None:
        published: dict[TopicPartition, int] = {}
        while True:
            await asyncio.sleep(_GROUP_OFFSETS_INTERVAL_S)
            offsets = self._committed_offsets()
            if offsets != published and await self.group.commit_offsets(offsets):
                published = offsets


def _shared_turn_s(shards: Iterable[Shard]) -> float:
    """A shard that keeps up should not wait long for its commit because another is behind."""
    hurry = any(shard.committing and not shard.inbox.waiting for shard in shards)
    return _SHORT_TURN_S if hurry else _TURN_S
