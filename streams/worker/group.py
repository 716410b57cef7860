"""The Faust app, bent to our needs through its private names.

Faust keeps the membership, the assignment, the agent and the tables. Its commits, its restore and
its handling of each message are replaced, because neither of its guarantees is strong enough.
tests/worker/test_libraries.py shows the need for each workaround.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any, Protocol

import faust
import mode
from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import (
    KafkaError,
)
from faust.app.base import BootStrategy
from faust.tables import TableManager
from faust.types import TP

from streams.kafka import topics
from streams.kafka.connection import Connection
from streams.worker.fetching import Poll, Transport
from streams.worker.state import WorkerTables

_GROUP_REQUEST_TIMEOUT_S = 5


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
        self.app.transport = Transport(self.app.conf.broker_consumer, self.app)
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
