"""Faust's consumer, changed to hand its agent whole fetches, from the offsets that shards ask for.

It uses private names of Faust and aiokafka. tests/worker/test_libraries.py shows the need.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from typing import TYPE_CHECKING, Any

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import (
    GroupAuthorizationFailedError,
    KafkaError,
    OffsetOutOfRangeError,
    TopicAuthorizationFailedError,
)
from faust.transport.drivers import aiokafka as driver
from faust.types import TP, ConsumerMessage

from streams.worker import logs
from streams.worker.inbox import Fetched

if TYPE_CHECKING:
    from streams.worker.group import Group

_FETCH_WAIT_MS = 50  # Faust's is 1,500.
_MAX_POLL_RECORDS = 4_000
_FRESH_MS = 2_000
_NO_PARTITION = TopicPartition("", -1)
_AUTHORIZATION_ERRORS = (GroupAuthorizationFailedError, TopicAuthorizationFailedError)


@dataclass
class Poll:
    """One fetch for all shards. The agent gets it as one message, since each costs 100 µs."""

    wanted: Mapping[TopicPartition, int]
    wait_s: float
    fetched: dict[TopicPartition, Fetched] = field(default_factory=dict)
    out_of_range: list[TopicPartition] = field(default_factory=list)
    taken: asyncio.Event = field(default_factory=asyncio.Event)


@dataclass
class _Cursor:
    """Dates what aiokafka knows of a partition's end.

    It stamps an answer when it reads it, which in a process that was frozen is long after the
    broker gave it. The request, though, cannot be older than the answer before.
    """

    state: Any  # aiokafka's own, which each rebalance replaces.
    answered_ms: int
    asked_ms: int = 0

    def fetched(self, first_offset: int, records: list[Any]) -> Fetched:
        state = self.state
        if (state.timestamp or 0) > self.answered_ms:
            self.asked_ms, self.answered_ms = self.answered_ms, state.timestamp
        fresh = _now_ms() - self.asked_ms < _FRESH_MS
        complete = fresh and state.position >= state.lso
        return Fetched(first_offset, records, state.position, state.lso, complete)


class _ConsumerThread(driver.AIOKafkaConsumerThread):
    """Heartbeats go on in this thread, however long the engine takes over an event."""

    def _create_worker_consumer(self, transport: Any) -> AIOKafkaConsumer:
        app: Any = self.app
        group: Group = app.group
        self._cursors: dict[TopicPartition, _Cursor] = {}
        # Our own options, not Faust's: it would read aborted records, and it drops TLS from SASL
        # credentials that carry no context of their own.
        return AIOKafkaConsumer(
            **group.connection.client_options(),
            group_id=group.connection.prefix,
            partition_assignment_strategy=[app.assignor],
            isolation_level="read_committed",
            enable_auto_commit=False,
            auto_offset_reset="none",
            fetch_max_wait_ms=_FETCH_WAIT_MS,
            session_timeout_ms=int(group.session_timeout_s * 1000),
            heartbeat_interval_ms=int(group.heartbeat_s * 1000),
            rebalance_timeout_ms=30_000,
            request_timeout_ms=35_000,
            metadata_max_age_ms=30_000,
        )

    async def on_start(self) -> None:
        await super().on_start()
        # While a full shard leaves a fetch untaken, it would hold back the others' for 100 ms.
        self._ensure_consumer()._fetcher._prefetch_backoff = 0.01

    async def poll(self, poll: Poll) -> None:
        consumer = self._ensure_consumer()
        assignment = self._active_assignment()
        wanted = {tp: n for tp, n in poll.wanted.items() if assignment and tp in assignment.tps}
        for tp, offset in wanted.items():
            self._aim(tp, offset, assignment.state_value(tp))
        try:
            records = await consumer.getmany(
                *wanted or [_NO_PARTITION],
                timeout_ms=poll.wait_s * 1000,
                max_records=_MAX_POLL_RECORDS,
            )
        except OffsetOutOfRangeError as error:
            poll.out_of_range.extend(error.args[0])
            return
        except KafkaError as error:
            await self._recover(error)
            return
        if consumer._fetcher.error_future.done():
            raise KafkaError(
                "the fetcher has stopped"
            ) from consumer._fetcher.error_future.exception()
        # After a rebalance, aiokafka reads from the group's offsets and not from ours.
        if assignment is self._active_assignment():
            for tp, offset in wanted.items():
                poll.fetched[tp] = self._cursors[tp].fetched(offset, records.get(tp, []))

    async def _recover(self, error: KafkaError) -> None:
        """Errors of a coordinator in trouble end up here too. Joining again starts it afresh."""
        coordinator = self._ensure_consumer()._coordinator
        if isinstance(error, _AUTHORIZATION_ERRORS) or coordinator._coordination_task.done():
            raise error
        logs.warning("cannot fetch", error=repr(error))
        coordinator.request_rejoin()
        await asyncio.sleep(1)

    def _active_assignment(self) -> Any:
        subscriptions = self._ensure_consumer()._subscription
        if subscriptions.reassignment_in_progress:
            return None
        return subscriptions.subscription.assignment

    def _aim(self, tp: TopicPartition, offset: int, state: Any) -> None:
        """Faust drops messages around a rebalance, so each poll says where it must begin."""
        cursor = self._cursors.get(tp)
        if not (cursor and cursor.state is state and state.position == offset):
            self._ensure_consumer().seek(tp, offset)
            self._cursors[tp] = _Cursor(state, _now_ms())


class _Consumer(driver.Consumer):
    _thread: _ConsumerThread
    _offsets = count()  # Faust drops a message whose offset is below the last one's.

    def _new_consumer_thread(self) -> _ConsumerThread:
        return _ConsumerThread(self, loop=self.loop, beacon=self.beacon)

    async def getmany(self, timeout: float) -> AsyncIterator[tuple[TP, Any]]:  # noqa: ASYNC109
        """Back pressure is in what each poll asks for. Faust's would sleep for a second."""
        app: Any = self.app
        await self.can_resume_flow.wait()
        poll = await app.group.member.next_poll()
        thread = self._thread
        await asyncio.wrap_future(
            asyncio.run_coroutine_threadsafe(thread.poll(poll), thread.thread_loop)
        )
        if self.flow_active and (tp := next(iter(self._paused_partitions), None)):
            where = (tp.topic, tp.partition, next(self._offsets))
            generation = app.consumer_generation_id
            yield (
                tp,
                ConsumerMessage(
                    *where, 0.0, 0, [], None, poll, None, 0, 0, tp, generation_id=generation
                ),
            )
            with suppress(TimeoutError):
                async with asyncio.timeout(timeout):
                    await poll.taken.wait()

    def verify_event_path(self, now: float, tp: TP) -> None:
        """Faust would complain of partitions that it did not see fetched."""


class Transport(driver.Transport):
    Consumer = _Consumer


def _now_ms() -> int:
    return time.time_ns() // 1_000_000
