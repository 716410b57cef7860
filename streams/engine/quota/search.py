"""What classical and fair preemption share: the question, the candidates and the minimising."""

import math
from collections.abc import Container, Iterator
from typing import NamedTuple

from streams.engine.quota.cells import Cell, Pair, Usage, add_usage
from streams.engine.quota.holders import Holder, Reach, within_reach
from streams.engine.quota.members import Queue
from streams.engine.rows import Gang
from streams.events.outputs import EvictionReason


class Victim(NamedTuple):
    holder: Holder
    reason: EvictionReason
    shares: tuple[float, float] | None = None  # the preemptor's side's and its own, if they decided


class Search:
    """Whom must `gang` evict for `usage` to fit in `queue`?

    A search works on the tree itself and copies nothing. An attempt puts the gang's usage on the
    tree and takes victims' off. One that succeeds leaves them off, so that the caller can look at
    the tree without them and then `restore` it.
    """

    __slots__ = (
        "_missing",
        "_strict",
        "_tightest",
        "_victims",
        "contested",
        "excluded",
        "gang",
        "has_room",
        "queue",
        "usage",
    )

    def __init__(
        self,
        queue: Queue,
        gang: Gang,
        usage: Usage,
        contested: list[Pair],
        excluded: Container[str],
    ) -> None:
        self.queue, self.gang, self.usage = queue, gang, usage
        self.contested, self.excluded = contested, excluded
        self._tightest = queue.cells[contested[0]]  # Any would do: it only spares needless tests.
        self._victims: list[Victim] = []
        self._strict, self._missing = False, 0
        self.has_room = False  # The gang would fit by now, were the attempt not strict.

    def own_reach(self) -> Reach | None:
        policy = self.queue.spec.preemption.within_cluster_queue
        if policy == "Never":
            return None
        return Reach(self.gang.rank, None if policy == "LowerPriority" else self.gang.timestamp)

    def foreign_reach(self) -> Reach | None:
        policy = self.queue.spec.preemption.reclaim_within_cohort
        if policy == "Never":
            return None
        return Reach(math.inf if policy == "Any" else self.gang.rank)

    def candidates(self, queue: Queue, reach: Reach) -> Iterator[Holder]:
        return within_reach(queue.holders.ordered, reach, self.contested, self.excluded)

    def begin(self, *, strict: bool = False) -> None:
        """A strict attempt must end within the queue's nominal quota."""
        add_usage(self.usage)
        self._victims, self._strict, self._missing = [], strict, -self._tightest.available()
        self.has_room = False

    def take(self, victim: Victim) -> bool:
        """Return whether the gang now fits."""
        self._victims.append(victim)
        for cell, amount in victim.holder.usage.items():
            cell.add(-amount)
        # A victim frees no more than it holds, so until they add up there is no need to look.
        self._missing -= victim.holder.amounts.get(self._tightest.pair, 0)
        if self._missing <= 0 and not self.has_room:
            self.has_room = self._fits(strict=False)
        return self.has_room and (not self._strict or self._fits(strict=True))

    def succeed(self) -> list[Victim]:
        """From the second-last back, spare each victim that the gang still fits beside."""
        *earlier, last = self._victims
        needed, pair, shared = [last], self._tightest.pair, self._shared_root()
        for victim in reversed(earlier):
            if shared and victim.holder.amounts.get(pair, 0) > shared.quota - shared.usage:
                needed.append(victim)
                continue
            add_usage(victim.holder.usage)
            if not self._fits(strict=self._strict):
                add_usage(victim.holder.usage, -1)
                needed.append(victim)
        add_usage(self.usage, -1)
        return needed[::-1]

    def fail(self) -> None:
        restore(self._victims)
        add_usage(self.usage, -1)

    def _fits(self, *, strict: bool) -> bool:
        for cell in self.usage:
            if cell.available() < 0 or (strict and cell.usage > cell.nominal):
                return False
        return True

    def _shared_root(self) -> Cell | None:
        """Where nothing is guaranteed, all usage counts at the root, and needs room there."""
        tree = self.queue.tree
        return tree.root.cells[self._tightest.pair] if tree.lends_all else None


def restore(victims: list[Victim]) -> None:
    for victim in victims:
        for cell, amount in victim.holder.usage.items():
            cell.add(amount)
