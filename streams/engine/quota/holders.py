"""A queue's holders, kept in the order in which they would be evicted."""

import bisect
from collections.abc import Container, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from streams.engine.quota.cells import Cell, Pair, Usage
from streams.engine.rows import Gang

if TYPE_CHECKING:
    from streams.engine.quota.members import Queue


class Holder(NamedTuple):
    """Sorts in candidate order: leaving already, lowest priority, newest, then by id."""

    staying: bool
    priority: int
    newness: int
    id: str
    gang: Gang
    queue: "Queue"
    usage: Usage
    amounts: dict[Pair, int]  # the same, by pair


class Reach(NamedTuple):
    """Whom a preemptor may evict: priorities below its own, and perhaps newer equals."""

    below: float
    newer_than: tuple[int, int] | None = None


class Holders:
    def __init__(self) -> None:
        self.ordered: list[Holder] = []
        self.by_id: dict[str, Holder] = {}
        self._by_priority: dict[Cell, dict[int, int]] = {}
        self.version = 0  # rises with each change

    def add(self, holder: Holder) -> None:
        self.version += 1
        self.by_id[holder.id] = holder
        bisect.insort(self.ordered, holder)
        for cell, amount in holder.usage.items():
            sums = self._by_priority.setdefault(cell, {})
            sums[holder.priority] = sums.get(holder.priority, 0) + amount

    def remove(self, gang: Gang) -> Holder:
        holder = self.by_id.pop(gang.id)
        self.version += 1
        del self.ordered[bisect.bisect_left(self.ordered, holder[:4])]
        for cell, amount in holder.usage.items():
            sums = self._by_priority[cell]
            if left := sums.pop(holder.priority, 0) - amount:
                sums[holder.priority] = left
        return holder

    def held_below(self, cell: Cell, priority: int) -> int:
        held = 0
        for held_at, amount in self._by_priority.get(cell, {}).items():
            if held_at < priority:
                held += amount
        return held


def within_reach(
    ordered: list[Holder],
    reach: Reach,
    pairs: Sequence[Pair],
    excluded: Container[str],
    parts: Sequence[bool] = (False, True),
) -> Iterator[Holder]:
    """The holders that are assigned one of these pairs and may be evicted, lazily and in order.

    `parts` chooses those that are leaving (False), those that are staying (True), or both.
    """
    below, newer_than = reach
    for staying in parts:
        start = bisect.bisect_left(ordered, (staying,))
        end = bisect.bisect_left(ordered, (staying, below if newer_than is None else below + 1))
        for index in range(start, end):
            holder = ordered[index]
            if holder.id in excluded:
                continue
            if newer_than and holder.priority == below and holder.gang.timestamp <= newer_than:
                continue
            for pair in pairs:
                if pair in holder.amounts:
                    yield holder
                    break
