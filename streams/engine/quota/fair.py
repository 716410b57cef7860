"""Fair-sharing preemption: take from whoever has the highest share, while that evens them out."""

from collections.abc import Iterator, Sequence
from heapq import heappop, heappush

from streams.engine.quota.cells import add_usage
from streams.engine.quota.holders import Holder
from streams.engine.quota.members import Cohort, Member, Queue
from streams.engine.quota.search import (
    OWN,
    RECLAIMED,
    Ground,
    Search,
    Victims,
    foreign_reach,
    own_reach,
)
from streams.events.manifests.settings import FairStrategy
from streams.events.outputs import EvictionReason

# A queue's next candidate. It sorts by the highest share, and then in candidate order.
_Next = tuple[float, bool, bool, tuple[int, int, str], Holder]


def fair_victims(search: Search, strategies: Sequence[FairStrategy]) -> Victims:
    search.begin()
    contest = _Contest(search)
    if contest.first_pass(strategies[0]) or (len(strategies) > 1 and contest.second_pass()):
        return search.succeed()
    search.fail()
    return {}


class _Shares(dict[Member, float]):
    def __missing__(self, member: Member) -> float:
        share = self[member] = member.share()
        return share


class _Contest:
    """Each pass returns whether the gang now fits.

    A queue's share changes only when it loses a holder, so each cohort keeps its queues in a heap.
    """

    def __init__(self, search: Search) -> None:
        self._search, own = search, search.queue
        self._own_path = own.path()
        self._shares = _Shares()
        self._heaps: dict[Member | None, list[_Next]] = {}  # by the queues' parent
        self._rest: dict[Queue, Iterator[Holder]] = {}
        self._set_aside: dict[Queue, Holder] = {}  # the first of each queue's
        if reach := own_reach(own, search.gang):
            self._rest[own] = own.holders.within(reach, search.contested, search.claimed)
        if reach := foreign_reach(own, search.gang):
            for cohort in own.tree.cohorts:
                for pair in search.contested:
                    for queue, cell in cohort.cells_below(pair):
                        if cell.usage > cell.quota and queue is not own:
                            rest = queue.holders.within(reach, search.contested, search.claimed)
                            self._rest[queue] = rest
        for rest in self._rest.values():
            self._offer(next(rest, None))

    def first_pass(self, strategy: FairStrategy) -> bool:
        own = self._search.queue
        entitled = not own.is_over(self._search.contested)
        while holder := self._pick(self._own_path[-1]):
            if holder.queue is own or entitled:
                add_usage(holder.usage, -1)
                ground = OWN if holder.queue is own else RECLAIMED
            elif fair := self._first_fair(holder, strategy):
                holder, ground = fair
            else:
                continue
            if self._count(holder, ground):
                return True
            self._offer(next(self._rest[holder.queue], None))
        return False

    def second_pass(self) -> bool:
        """Each queue may lose the first candidate that was set aside."""
        self._heaps.clear()
        for aside in self._set_aside.values():
            self._offer(aside)
        while holder := self._pick(self._own_path[-1]):
            own_side, side = self._sides(holder.queue)
            shares = self._shares[own_side], self._shares[side]
            if shares[0] < shares[1]:
                add_usage(holder.usage, -1)
                if self._count(holder, Ground(EvictionReason.FAIR_SHARING, shares)):
                    return True
        return False

    def _first_fair(self, first: Holder, strategy: FairStrategy) -> tuple[Holder, Ground] | None:
        """The first of the queue's candidates that the strategy allows, taken off the tree."""
        own_side, side = self._sides(first.queue)
        mine, theirs = shares = self._shares[own_side], self._shares[side]
        holder: Holder | None = first
        unfair, final = None, strategy == "LessThanOrEqualToFinalShare"
        # No removal raises a share, so below the preemptor's every candidate fails.
        while holder is not None and (mine < theirs or (final and mine == theirs)):
            if holder.usage != unfair:  # One of the same size would leave the same share.
                add_usage(holder.usage, -1)
                if not final or mine <= side.share():
                    return holder, Ground(EvictionReason.FAIR_SHARING, shares)
                add_usage(holder.usage)
                self._set_aside.setdefault(first.queue, holder)
            unfair, holder = holder.usage, next(self._rest[first.queue], None)
        self._set_aside.setdefault(first.queue, first)
        return None

    def _count(self, holder: Holder, ground: Ground) -> bool:
        member: Member = holder.queue
        while member.parent is not None:
            self._shares.pop(member, None)
            member = member.parent
        return self._search.count(holder, ground)

    def _offer(self, holder: Holder | None) -> None:
        if holder is not None:
            queue = holder.queue
            if (share := self._shares[queue]) or self._is_eligible(queue):
                entry = (-share, holder.staying, queue is self._search.queue, holder.order, holder)
                heappush(self._heaps.setdefault(queue.parent, []), entry)

    def _sides(self, queue: Queue) -> tuple[Member, Member]:
        """The two children of the common ancestor: the preemptor's, and this queue's."""
        side: Member = queue
        while side.parent is not None and side.parent not in self._own_path:
            side = side.parent
        return self._own_path[self._own_path.index(side.parent or side) - 1], side

    def _pick(self, cohort: Member) -> Holder | None:
        """On equal shares a cohort beats a queue; cohorts go by name and queues by candidate."""
        heap = self._heaps.get(cohort if isinstance(cohort, Cohort) else None)
        if isinstance(cohort, Cohort) and cohort.cohorts:  # in name order, and the sort is stable
            for child in sorted(cohort.cohorts, key=self._shares.__getitem__, reverse=True):
                if heap and self._shares[child] < -heap[0][0]:
                    break
                if self._is_eligible(child) and (found := self._pick(child)):
                    return found
        return heappop(heap)[-1] if heap else None

    def _is_eligible(self, member: Member) -> bool:
        return member in self._own_path or any(cell.borrows for cell in member.cells.values())
