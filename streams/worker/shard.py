"""One partition of every topic, from its takeover until its producer or its memory fails."""

import asyncio
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from streams.kafka import topics
from streams.worker.arrival import arrival_of
from streams.worker.batch import Batch
from streams.worker.commit import Committer
from streams.worker.decider import Decider
from streams.worker.inbox import Fetched, Inbox
from streams.worker.metrics import ShardStats
from streams.worker.state import POSITION_KEY, Position, encode


class Shard:
    def __init__(self, decider: Decider, inbox: Inbox, stats: ShardStats) -> None:
        self.decider = decider
        self.inbox = inbox
        self.stats = stats
        self.paused = False  # No input is taken, though it is still fetched.
        self.committing = False
        self.proven = False  # It has committed, so nobody fenced it during the restore.
        self._failure: Exception | None = None
        self._cut_offsets: dict[str, int] = {}
        self._wake = asyncio.Event()
        self._wake.set()

    @property
    def has_room(self) -> bool:
        return self._failure is None and not self.decider.batch.full

    @property
    def can_decide(self) -> bool:
        return self.has_room and not self.paused and self.inbox.ready

    def take_turn(self, fetched: Mapping[str, Fetched], turn_s: float) -> None:
        """Accept what was fetched, and decide until an event ends after that long."""
        self.inbox.accept(fetched)
        with self.staging():
            if self.can_decide:
                take, batch = self.decider.take, self.decider.batch
                until = time.perf_counter() + turn_s
                for record in self.inbox.take():
                    take(arrival_of(record))
                    if batch.full or time.perf_counter() > until:
                        break

    @contextmanager
    def staging(self) -> Iterator[None]:
        """Wraps every use of the decider, so that memory which an exception left is never cut."""
        try:
            yield
        except Exception as error:
            self.fail(error)
        # A transaction marker moves the position too. Were that not committed, the marker's
        # expiry would look like lost input.
        if self.decider.has_changes or self.inbox.offsets() != self._cut_offsets:
            self._wake.set()

    def fail(self, error: Exception) -> None:
        self._failure = self._failure or error
        self._wake.set()

    def prove_ownership(self) -> None:
        """Rewrite the position row. That fails if another worker has had the shard meanwhile."""
        self._wake.set()

    async def commit_for_ever(self, committer: Committer) -> None:
        """Commit back to back, so that batches grow with the load and nothing waits for a timer."""
        while True:
            await self._wake.wait()
            self._wake.clear()
            if self._failure:
                raise self._failure
            self.committing, began = True, time.monotonic()
            batch, ends = await committer.commit(self._cut)
            self.committing, self.proven = False, True
            log_ends = self.decider.log_ends
            log_ends.update({topic: end for topic, end in ends.items() if topic in log_ends})
            self.stats.committed(batch.counts, self._cut_offsets, time.monotonic() - began)

    async def settle(self) -> None:
        """Wait until all that was decided is committed."""
        await self.until(lambda: not self.committing and not self._wake.is_set())

    async def until(self, condition: Callable[[], bool]) -> None:
        while not condition():  # noqa: ASYNC110 (nothing that waits here is in a hurry)
            await asyncio.sleep(0.01)

    def _cut(self) -> Batch:
        batch = self.decider.cut()
        self._cut_offsets = self.inbox.offsets()
        batch.add(topics.STATE, POSITION_KEY, encode(Position(offsets=self._cut_offsets)))
        return batch
