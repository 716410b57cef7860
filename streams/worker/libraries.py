"""Where Faust and aiokafka are bent to our needs. No other module uses their private names.

Faust keeps the membership, the assignment, the agent and the tables. Its commits, its restore and
its handling of each message are replaced, because neither of its guarantees is strong enough.
tests/worker/test_libraries.py shows the need for each workaround.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from typing import Any, Protocol

import aiokafka.producer.sender
import faust
import mode
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.client import AIOKafkaClient
from aiokafka.conn import AIOKafkaConnection, CloseReason
from aiokafka.consumer.fetcher import PartitionRecords
from aiokafka.errors import (
    GroupAuthorizationFailedError,
    KafkaConnectionError,
    KafkaError,
    OffsetOutOfRangeError,
    TopicAuthorizationFailedError,
)
from aiokafka.protocol.transaction import EndTxnRequest
from aiokafka.record.control_record import ABORT_MARKER, ControlRecord
from faust.app.base import BootStrategy
from faust.tables import TableManager
from faust.transport.drivers import aiokafka as driver
from faust.types import TP, ConsumerMessage

from streams.kafka import topics
from streams.kafka.connection import Connection
from streams.worker import logs
from streams.worker.inbox import Fetched
from streams.worker.state import WorkerTables

_FETCH_WAIT_MS = 50  # Faust's is 1,500.
_MAX_POLL_RECORDS = 4_000
_FRESH_MS = 2_000
_GROUP_REQUEST_TIMEOUT_S = 5
_NO_PARTITION = TopicPartition("", -1)
_AUTHORIZATION_ERRORS = (GroupAuthorizationFailedError, TopicAuthorizationFailedError)

_send = AIOKafkaConnection.send
_update_metadata = AIOKafkaClient._metadata_update


def patch_aiokafka() -> None:
    # It sleeps for 20 ms if a transaction begins while the last one's markers are being written.
    aiokafka.producer.sender.BACKOFF_OVERRIDE = 0.002
    PartitionRecords._contains_abort_marker = _contains_abort_marker
    AIOKafkaConnection.send = _send_or_disconnect
    AIOKafkaClient._metadata_update = _update_metadata_or_bootstrap


def _send_or_disconnect(link: AIOKafkaConnection, *arguments: Any, **options: Any) -> Any:
    """uvloop raises RuntimeError on a socket that was just reset, which ends aiokafka's tasks."""
    try:
        return _send(link, *arguments, **options)
    except RuntimeError as error:
        link.close(reason=CloseReason.CONNECTION_BROKEN)
        raise KafkaConnectionError(f"{link} is closed") from error


async def _update_metadata_or_bootstrap(client: AIOKafkaClient, *arguments: Any) -> bool:
    """aiokafka asks only the brokers that were up when it last heard, which may never return."""
    if await _update_metadata(client, *arguments):
        return True
    with suppress(KafkaError):
        await client.bootstrap()
        return bool(await _update_metadata(client, *arguments))
    return False


def _contains_abort_marker(_: PartitionRecords, batch: Any) -> bool:
    """Compaction can leave a control batch with no record, on which aiokafka raises."""
    record = next(batch, None)
    return record is not None and ControlRecord.parse(record.key) == ABORT_MARKER


def never_repeat_end_of_transaction(producer: AIOKafkaProducer) -> None:
    """Fail the producer if a commit gets no answer.

    aiokafka would ask again and go on. The first request, delayed in the network, could then
    commit half of the next transaction. A takeover raises the epoch, which makes it harmless.
    """
    send = producer.client.send

    async def send_once(node_id: int, request: Any, **options: Any) -> Any:
        try:
            return await send(node_id, request, **options)
        except KafkaError as error:
            if isinstance(request, EndTxnRequest):
                # Any exception that is not aiokafka's own ends its sender.
                raise ConnectionAbortedError(f"the commit got no answer: {error!r}") from error
            raise

    producer.client.send = send_once


@dataclass
class Poll:
    """One fetch for all shards. The agent gets it as one message, since each costs 100 µs."""

    wanted: Mapping[TopicPartition, int]
    wait_s: float
    fetched: dict[TopicPartition, Fetched] = field(default_factory=dict)
    out_of_range: list[TopicPartition] = field(default_factory=list)
    taken: asyncio.Event = field(default_factory=asyncio.Event)


class Member(Protocol):
    """What Faust's side asks of the worker. Every call is made on the main event loop."""

    def assign(self, partitions: set[int]) -> None: ...

    async def next_poll(self) -> Poll: ...

    def decide(self, poll: Poll) -> None: ...


class Group:
    """This worker's place in the consumer group, as a Faust app."""

    def __init__(
        self,
        connection: Connection,
        member: Member,
        table_names: Iterable[str],
        session_timeout_s: float,
        directory: str,
    ) -> None:
        self.connection = connection
        self.member = member
        self.session_timeout_s = session_timeout_s
        self.heartbeat_s = min(1.0, session_timeout_s / 6)
        self.app: Any = _App(
            connection.prefix,
            broker="kafka://",
            store="memory://",
            datadir=directory,
            Table=_Table,
            TableManager=_TableManager,
            agent_supervisor=mode.CrashingSupervisor,  # By default it would skip the event.
            table_standby_replicas=0,
            topic_allow_declare=False,
            topic_disable_leader=True,
            stream_wait_empty=False,
            web_enabled=False,
            loop=asyncio.get_running_loop(),
        )
        self.app.group = self
        self.app.transport = _Transport(self.app.conf.broker_consumer, self.app)
        self.tables: WorkerTables = {name: self._declare_table(name) for name in table_names}
        self._declare_agent()

    async def run(self) -> None:
        """Take part until cancelled. Raise whatever crashes the agent or Faust."""
        await self.app.start()
        await self.app.wait_until_stopped()
        if reason := self.app.crash_reason:
            raise reason

    async def leave(self) -> None:
        """Tell the group, and leave Faust running: its own shutdown has no bound on its time."""
        await self._try_in_thread(lambda consumer: consumer._coordinator.close())

    async def await_news(self) -> None:
        """Wait until a heartbeat, and the rebalance that it may start, have had their say."""
        await asyncio.sleep(2 * self.heartbeat_s)
        while self.app.rebalancing:  # noqa: ASYNC110 (Faust keeps only a flag)
            await asyncio.sleep(0.05)

    async def commit_offsets(self, offsets: Mapping[TopicPartition, int]) -> bool:
        """For lag dashboards and ticks. A takeover never reads them, so failure is harmless."""

        async def commit(consumer: AIOKafkaConsumer) -> bool:
            await consumer.commit(dict(offsets))
            return True

        return bool(offsets and await self._try_in_thread(commit))

    async def offsets(self, wanted: Iterable[TopicPartition]) -> Mapping[TopicPartition, int]:
        """The offsets that the group has committed, as far as they can be had just now."""

        async def fetch(consumer: AIOKafkaConsumer) -> dict[TopicPartition, int]:
            found = await consumer._coordinator.fetch_committed_offsets(list(wanted))
            return {tp: committed.offset for tp, committed in found.items()}

        return await self._try_in_thread(fetch) or {}

    async def _try_in_thread(self, request: Callable[[AIOKafkaConsumer], Any]) -> Any:
        thread = self.app.consumer._thread
        if thread._consumer is None or thread._consumer._coordinator is None:
            return None
        attempt = asyncio.run_coroutine_threadsafe(request(thread._consumer), thread.thread_loop)
        with suppress(KafkaError, TimeoutError):
            return await asyncio.wait_for(asyncio.wrap_future(attempt), _GROUP_REQUEST_TIMEOUT_S)
        return None

    def _declare_table(self, name: str) -> Any:
        changelog = self.app.topic(self.connection.topic(topics.changelog_of(name)))
        return self.app.Table(name, changelog_topic=changelog)

    def _declare_agent(self) -> None:
        inputs = map(self.connection.topic, topics.INPUTS)

        async def decide(polls: AsyncIterator[Poll]) -> None:
            async for poll in polls:
                self.member.decide(poll)
                poll.taken.set()

        self.app.agent(self.app.topic(*inputs, schema=_Undecoded(), acks=False))(decide)


class _BootStrategy(BootStrategy):
    enable_kafka_producer = False  # Each shard has a transactional one of its own.


class _App(faust.App):
    BootStrategy = _BootStrategy
    group: Group


class _Undecoded(faust.Schema[Any, Any]):
    def loads_value(self, app: Any, message: Any, **_: Any) -> Any:
        return message.value


class _Table(faust.Table[str, Any]):
    """Maps a cluster to its rows. They reach the changelog in their shard's transaction."""

    def on_key_set(self, key: str, value: Any) -> None:
        pass

    def on_key_del(self, key: str) -> None:
        pass


class _TableManager(TableManager):
    """Leaves the restore to the shards.

    Faust's trusts a cached end offset, waits for markers that never come, and stops all shards
    while any one is restored.
    """

    async def on_start(self) -> None:
        self._tables_registered.set()

    async def on_rebalance(self, assigned: set[TP], *_: Any, **__: Any) -> None:
        app: Any = self.app
        app.group.member.assign({tp.partition for tp in assigned})
        app.flow_control.resume()
        app.consumer.resume_flow()
        await app._fetcher.maybe_start()
        app.on_rebalance_end()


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


class _Transport(driver.Transport):
    Consumer = _Consumer


def _now_ms() -> int:
    return time.time_ns() // 1_000_000
