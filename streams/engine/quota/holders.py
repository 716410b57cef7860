"""Those who hold quota, kept in the order in which they would be evicted."""

from bisect import bisect_left, insort
from collections.abc import Container, Iterable, Iterator, Sequence
from operator import attrgetter
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from streams.engine.quota.cells import Cell, Pair, Usage
from streams.engine.rows import Gang

if TYPE_CHECKING:
    from streams.engine.quota.members import Queue
    from streams.engine.quota.tally import OwnVictims


class Charge(NamedTuple):
    """What a holder holds. Like gangs share one, so it is never changed."""

    usage: Usage
    amounts: dict[Pair, int]  # the same, by pair


class Holder(msgspec.Struct, eq=False):
    order: tuple[int, int, str]  # lowest priority, newest, then by id
    staying: bool  # Those who are leaving already come before all others.
    priority: int
    gang: Gang
    queue: "Queue"
    usage: Usage
    amounts: dict[Pair, int]


class Reach(msgspec.Struct, frozen=True):
    """Whom a preemptor may evict: priorities below its own, and perhaps newer equals."""

    below: float
    newer_than: tuple[int, int] | None = None


_order = attrgetter("order")
is_staying = attrgetter("staying")


class Ranking:
    """Holders in candidate order, which is `leaving` and then `staying`."""

    def __init__(self, holders: Iterable[Holder] = ()) -> None:
        ordered = sorted(holders, key=_order)
        self.leaving = [holder for holder in ordered if not holder.staying]
        self.staying = [holder for holder in ordered if holder.staying]
        self.version = 0  # rises with each change

    def add(self, holder: Holder) -> None:
        self.version += 1
        insort(self.staying if holder.staying else self.leaving, holder, key=_order)

    def remove(self, holder: Holder) -> None:
        self.version += 1
        part = self.staying if holder.staying else self.leaving
        del part[bisect_left(part, holder.order, key=_order)]


class Holders:
    """One queue's."""

    def __init__(self) -> None:
        self.ranking = Ranking()
        self.by_id: dict[str, Holder] = {}
        self.victims: dict[tuple[Cell, Reach, int], OwnVictims] = {}  # found since the last change
        self._by_priority: dict[Cell, dict[int, int]] = {}

    def add(self, holder: Holder) -> None:
        self.by_id[holder.gang.id] = holder
        self.ranking.add(holder)
        self.victims.clear()
        for cell, amount in holder.usage.items():
            sums = self._by_priority.setdefault(cell, {})
            sums[holder.priority] = sums.get(holder.priority, 0) + amount

    def remove(self, gang: Gang) -> Holder:
        holder = self.by_id.pop(gang.id)
        self.ranking.remove(holder)
        self.victims.clear()
        for cell, amount in holder.usage.items():
            sums = self._by_priority[cell]
            if left := sums.pop(holder.priority, 0) - amount:
                sums[holder.priority] = left
        return holder

    def within(
        self, reach: Reach, pairs: Sequence[Pair], claimed: Container[Holder]
    ) -> Iterator[Holder]:
        return within_reach((self.ranking.leaving, self.ranking.staying), reach, pairs, claimed)

    def held_below(self, cell: Cell, below: float) -> int:
        held = 0
        for priority, amount in self._by_priority.get(cell, {}).items():
            if priority < below:
                held += amount
        return held


def within_reach(
    parts: Iterable[list[Holder]], reach: Reach, pairs: Sequence[Pair], claimed: Container[Holder]
) -> Iterator[Holder]:
    """The holders that are assigned one of these pairs and may be evicted, lazily and in order."""
    below, newer_than = reach.below, reach.newer_than
    for part in parts:
        for holder in part:
            if holder.priority >= below:
                if newer_than is None or holder.priority > below:
                    break
                if holder.gang.timestamp <= newer_than:
                    continue
            if holder not in claimed:
                for pair in pairs:
                    if pair in holder.amounts:
                        yield holder
                        break


def total_usage(holders: Iterable[Holder]) -> Usage:
    total: Usage = {}
    for holder in holders:
        for cell, amount in holder.usage.items():
            total[cell] = total[cell] + amount if cell in total else amount
    return total
