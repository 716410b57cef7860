"""What classical and fair preemption share: the question, the candidates and the minimising."""

import math
from collections.abc import Callable, Container, Iterator
from typing import NamedTuple

from streams.engine.quota.cells import Pair, Usage, add_usage
from streams.engine.quota.holders import Holder, Reach
from streams.engine.quota.members import Queue
from streams.engine.rows import Gang
from streams.events.outputs import EvictionReason


class Victim(NamedTuple):
    holder: Holder
    queue: Queue
    reason: EvictionReason
    shares: tuple[float, float] | None = None  # the preemptor's side's and its own, if they decided


class Search:
    """Whom must `gang` evict for `usage` to fit in `queue`?

    A search works on the tree itself and copies nothing. When it succeeds it leaves its victims'
    usage removed, so that the caller can look at the tree without them and then `restore` it.
    """

    __slots__ = ("contested", "excluded", "gang", "queue", "usage")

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
        cells = [queue.cells[pair] for pair in self.contested if pair in queue.cells]
        return queue.holders.candidates(reach, cells, self.excluded)


def minimise(victims: list[Victim], fits: Callable[[], bool]) -> list[Victim]:
    """From the second-last back, spare each victim that the preemptor still fits beside."""
    needed = victims[-1:]
    for victim in victims[-2::-1]:
        add_usage(victim.holder.usage)
        if not fits():
            add_usage(victim.holder.usage, -1)
            needed.append(victim)
    return needed[::-1]


def restore(victims: list[Victim]) -> None:
    for victim in victims:
        add_usage(victim.holder.usage)
