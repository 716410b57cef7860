"""Follows one cluster's outputs, and remembers how far they were handled."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

import msgspec
from aiokafka.errors import KafkaError

from streams.events.inputs import DEFAULT_CLUSTER
from streams.events.outputs import Output, decode_output
from streams.kafka.connection import Connection, KafkaFailed, Unreachable
from streams.kafka.feed import Feed, open_feed
from streams.kafka.sequencing import OutputRecord

_LAST_COMMIT_S = 5


@dataclass(frozen=True)
class Opaque:
    """An output that this release cannot read: of a newer type, or cut to fit its record."""

    seq: int
    json: bytes


def read_output(record: OutputRecord) -> Output | Opaque:
    try:
        return decode_output(record.value)
    except msgspec.ValidationError:
        return Opaque(record.seq, record.value)


class Follower:
    """Gives each committed output once, in the order of `seq`.

    Iterate over it, and an output counts as handled when the next is asked for. To handle several
    at a time, call `poll` and `commit` instead.
    """

    def __init__(
        self, connection: Connection, feed: Feed, cluster: str, named: bool, timeout_s: float
    ) -> None:
        self._connection = connection
        self._feed = feed
        self._places = feed.places(cluster)
        self._named = named
        self._timeout_s = timeout_s
        self._offsets: dict[str, int] = {}
        self._stored: dict[str, int] = {}
        self._uncommitted: deque[OutputRecord] = deque()
        self._ready: deque[Output | Opaque] = deque()
        self._handled_seq = self._current_seq = 0

    def __aiter__(self) -> "Follower":
        return self

    async def __anext__(self) -> Output | Opaque:
        self._handled_seq = self._current_seq
        while not self._ready:
            await self.commit(self._handled_seq)
            self._ready.extend(await self.poll())
        self._current_seq = self._ready[0].seq
        return self._ready.popleft()

    async def poll(self) -> list[Output | Opaque]:
        """The next outputs; none, after a short wait, if there are none."""
        async with self._explained():
            records = await self._feed.poll()
        if self._named:
            self._uncommitted += records
        return [read_output(record) for record in records]

    async def commit(self, seq: int) -> None:
        """Store that all outputs up to `seq` are handled: this name never gets them again."""
        while self._uncommitted and self._uncommitted[0].seq <= seq:
            record = self._uncommitted.popleft()
            self._offsets[record.stream] = record.offset + 1
        if self._offsets != self._stored:
            await self._store()

    async def _begin(self) -> None:
        """Store the starting place, or a restart before the first output would start later."""
        async with self._explained(), asyncio.timeout(self._timeout_s):
            for stream, place in self._places.items():
                self._offsets[stream] = await self._feed.consumer.position(place)
        await self._store()

    async def _store(self) -> None:
        """All three each time, because Kafka forgets an offset that stands for a week."""
        offsets = dict(self._offsets)
        async with self._explained(), asyncio.timeout(self._timeout_s):
            await self._feed.consumer.commit({self._places[s]: n for s, n in offsets.items()})
        self._stored = offsets

    @asynccontextmanager
    async def _explained(self) -> AsyncIterator[None]:
        try:
            yield
        except TimeoutError as error:
            brokers = self._connection.brokers
            raise Unreachable(f"Kafka at {brokers} was silent for {self._timeout_s:g} s") from error
        except KafkaError as error:
            raise self._connection.failure(error) from error


@asynccontextmanager
async def follow(
    connection: Connection,
    cluster: str = DEFAULT_CLUSTER,
    *,
    name: str | None = None,
    after_seq: int | None = 0,
    timeout_s: float = 60,
) -> AsyncIterator[Follower]:
    """Follow the outputs after `after_seq` that the topics retain; with None, only new ones.

    A follower with a `name` goes on where the last of that name stopped. Run one at a time.
    """
    group_id = name and f"{connection.prefix}.follower.{name}.{cluster}"
    async with open_feed(
        connection,
        cluster,
        from_start=after_seq is not None,
        timeout_s=timeout_s,
        group_id=group_id,
    ) as feed:
        feed.sequencers[cluster].seq = after_seq or 0
        follower = Follower(connection, feed, cluster, bool(name), timeout_s)
        if name:
            await follower._begin()
        try:
            yield follower
        except BaseException:
            # The output in hand was not handled. Those before it were.
            with suppress(KafkaFailed, TimeoutError):
                await asyncio.wait_for(follower.commit(follower._handled_seq), _LAST_COMMIT_S)
            raise
        await follower.commit(follower._current_seq)
