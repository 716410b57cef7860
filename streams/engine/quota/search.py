"""What classical and fair preemption share: the question, the candidates and the minimising."""

import math
from collections.abc import Container
from typing import NamedTuple

import msgspec

from streams.engine.quota.cells import Cell, Pair, Usage, add_usage
from streams.engine.quota.holders import Holder, Reach, total_usage
from streams.engine.quota.members import Queue
from streams.engine.rows import Gang
from streams.events.outputs import EvictionReason


class Ground(NamedTuple):
    reason: EvictionReason
    shares: tuple[float, float] | None = None  # the preemptor's side's and its own, if they decided


Victims = dict[Holder, Ground]  # in the order in which they were taken


class Found(msgspec.Struct):
    """What a search ends with. The numbers are those of the first contested pair."""

    victims: Victims  # none, if it failed
    freed: int  # what they hold
    level: int  # once they are gone


OWN = Ground(EvictionReason.IN_CLUSTER_QUEUE)
RECLAIMED = Ground(EvictionReason.RECLAMATION)
_ANYONE = Reach(math.inf)


def own_reach(queue: Queue, gang: Gang) -> Reach | None:
    policy = queue.spec.preemption.within_cluster_queue
    if policy == "Never":
        return None
    return Reach(gang.rank, None if policy == "LowerPriority" else gang.timestamp)


def foreign_reach(queue: Queue, gang: Gang) -> Reach | None:
    policy = queue.spec.preemption.reclaim_within_cohort
    if policy == "Never":
        return None
    return _ANYONE if policy == "Any" else Reach(gang.rank)


class Search:
    """Whom must `gang` evict for `usage` to fit in `queue`?

    A search works on the tree itself and copies nothing. An attempt puts the gang's usage on the
    tree and takes victims' off. Whether it succeeds or fails, it leaves the tree as it found it.
    """

    __slots__ = (
        "_missing",
        "_strict",
        "_tightest",
        "_victims",
        "claimed",
        "contested",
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
        claimed: Container[Holder],
    ) -> None:
        self.queue, self.gang, self.usage = queue, gang, usage
        self.contested, self.claimed = contested, claimed
        self._tightest = queue.cells[contested[0]]  # Any would do: it only spares needless tests.
        self._victims: Victims = {}
        self._strict, self._missing = False, 0
        self.has_room = False  # The gang would fit by now, were the attempt not strict.

    def begin(self, *, strict: bool = False) -> None:
        """A strict attempt must end within the queue's nominal quota."""
        add_usage(self.usage)
        self._victims, self._strict, self._missing = {}, strict, -self._tightest.available()
        self.has_room = False

    def take(self, holder: Holder, ground: Ground) -> bool:
        """Return whether the gang now fits."""
        add_usage(holder.usage, -1)
        return self.count(holder, ground)

    def count(self, holder: Holder, ground: Ground) -> bool:
        """As `take`, for a holder whose usage is already off the tree."""
        self._victims[holder] = ground
        # A victim frees no more than it holds, so until they add up there is no need to look.
        self._missing -= holder.amounts.get(self._tightest.pair, 0)
        if self._missing <= 0 and not self.has_room:
            self.has_room = self._fits(strict=False)
        return self.has_room and (not self._strict or self._fits(strict=True))

    def succeed(self) -> Found:
        """From the second-last back, spare each victim that the gang still fits beside."""
        victims, cell, shared = self._victims, self._tightest, self._shared_root()
        for holder in list(victims)[-2::-1]:
            if shared and holder.amounts.get(cell.pair, 0) > shared.quota - shared.usage:
                continue
            add_usage(holder.usage)
            if self._fits(strict=self._strict):
                del victims[holder]
            else:
                add_usage(holder.usage, -1)
        add_usage(self.usage, -1)
        level, held = cell.source(self.usage[cell]).height, total_usage(victims)
        add_usage(held)
        return Found(victims, sum([n for c, n in held.items() if c.pair == cell.pair]), level)

    def nobody(self) -> Found:
        return Found({}, 0, self._tightest.source(self.usage[self._tightest]).height)

    def fail(self) -> None:
        add_usage(total_usage(self._victims))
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
