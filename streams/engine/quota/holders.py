"""A queue's holders, kept in the order in which they would be evicted."""

import bisect
from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple

from streams.engine.quota.cells import Cell, Pair, Usage
from streams.engine.rows import Gang


class Holder(NamedTuple):
    """Sorts in candidate order: leaving already, lowest priority, newest, then by id."""

    staying: bool
    priority: int
    newness: int
    id: str
    gang: Gang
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

    def add(self, gang: Gang, usage: Usage) -> None:
        assert gang.reservation is not None
        newness, amounts = -gang.reservation.at_ms, {c.pair: n for c, n in usage.items()}
        holder = Holder(gang.eviction is None, gang.rank, newness, gang.id, gang, usage, amounts)
        self.version += 1
        self.by_id[gang.id] = holder
        bisect.insort(self.ordered, holder)
        for cell, amount in usage.items():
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

    def candidates(
        self, reach: Reach, pairs: Sequence[Pair], excluded: Container[str]
    ) -> Iterator[Holder]:
        """Those within reach that are assigned one of these pairs, lazily and in order."""
        below, newer_than = reach
        for holder in self.ordered:
            if holder.priority >= below:
                if holder.priority > below or newer_than is None:
                    if holder.staying:
                        return
                    continue
                if holder.gang.timestamp <= newer_than:
                    continue
            if holder.id not in excluded:
                for pair in pairs:
                    if pair in holder.amounts:
                        yield holder
                        break
