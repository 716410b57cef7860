"""Fair-sharing preemption: take from whoever has the highest share, while that evens them out."""

from collections.abc import Iterator, Sequence
from heapq import heapify, heappop, heappush
from math import inf, nextafter

from streams.engine.quota.cells import add_usage
from streams.engine.quota.holders import Holder
from streams.engine.quota.members import Cohort, Member, Queue
from streams.engine.quota.search import (
    OWN,
    RECLAIMED,
    Found,
    Ground,
    Search,
    foreign_reach,
    own_reach,
)
from streams.events.manifests.settings import FairStrategy
from streams.events.outputs import EvictionReason

# A queue's next candidate. It sorts by the highest share, and then in candidate order. Most queues
# never come first, so until then the queue itself stands in, ahead of all with its share.
_Next = tuple[float, bool, bool, tuple[int, int, str] | tuple[()], str, Holder | Queue]
_FAIR_SHARING = EvictionReason.FAIR_SHARING


def fair_victims(search: Search, strategies: Sequence[FairStrategy]) -> Found:
    search.begin()
    contest = _Contest(search)
    if contest.first_pass(strategies[0]) or (len(strategies) > 1 and contest.second_pass()):
        return search.succeed()
    search.fail()
    return search.nobody()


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
        self._shares = shares = _Shares()
        self._heaps: dict[Member | None, list[_Next]] = {None: []}  # by the queues' parent
        self._rest: dict[Queue, Iterator[Holder]] = {}
        self._set_aside: dict[Queue, Holder] = {}  # the first of each queue's
        self._reach = foreign_reach(own, search.gang)
        for cohort in own.tree.cohorts:
            over = cohort.queues_over(search.contested) if self._reach else ()
            heap = self._heaps[cohort] = []
            for queue in over:
                if queue is not own:
                    share = shares[queue] = queue.share()
                    heap.append((-share, False, False, (), queue.name, queue))
            heapify(heap)
        if reach := own_reach(own, search.gang):
            self._rest[own] = own.holders.within(reach, search.contested, search.claimed)
            self._offer(next(self._rest[own], None))

    def first_pass(self, strategy: FairStrategy) -> bool:
        search, own = self._search, self._search.queue
        entitled = not own.is_over(search.contested)
        final = strategy == "LessThanOrEqualToFinalShare"
        while holder := self._pick(self._own_path[-1], 0.0 if entitled else self._least_share()):
            if holder.queue is own or entitled:
                self._take_off(holder)
                ground = OWN if holder.queue is own else RECLAIMED
            elif fair := self._first_fair(holder, final=final):
                holder, ground = fair
            else:
                continue
            if search.count(holder, ground):
                return True
            self._offer(next(self._rest[holder.queue], None))
        return False

    def second_pass(self) -> bool:
        """Each queue may lose the first candidate that was set aside."""
        for heap in self._heaps.values():
            heap.clear()
        for aside in self._set_aside.values():
            self._offer(aside)
        while holder := self._pick(self._own_path[-1], self._least_share()):
            own_side, side = self._sides(holder.queue)
            shares = self._shares[own_side], self._shares[side]
            if shares[0] < shares[1]:
                self._take_off(holder)
                if self._search.count(holder, Ground(_FAIR_SHARING, shares)):
                    return True
        return False

    def _least_share(self) -> float:
        """In one cohort, a queue with a lower share than the preemptor's loses nothing.

        It is picked only when the preemptor's own candidates are used up, and then that share
        can fall no further.
        """
        own = self._search.queue
        return self._shares[own] if own.tree.flat else 0.0

    def _first_fair(self, first: Holder, *, final: bool) -> tuple[Holder, Ground] | None:
        """The first of the queue's candidates that the strategy allows, taken off the tree."""
        queue, known = first.queue, self._shares
        own_side, side = self._sides(queue)
        mine, theirs = shares = known[own_side], known[side]
        holder: Holder | None = first
        unfair = None
        # No removal raises a share, so below the preemptor's every candidate fails.
        while holder is not None and (mine < theirs or (final and mine == theirs)):
            if holder.usage != unfair:  # One of the same size would leave the same share.
                self._take_off(holder)
                if not final or mine <= known[side]:
                    return holder, Ground(_FAIR_SHARING, shares)
                add_usage(holder.usage)
                known[side] = theirs
                self._set_aside.setdefault(queue, holder)
            unfair, holder = holder.usage, next(self._rest[queue], None)
        self._set_aside.setdefault(queue, first)
        return None

    def _take_off(self, holder: Holder) -> None:
        add_usage(holder.usage, -1)
        member: Member = holder.queue
        while member.parent is not None:
            self._shares.pop(member, None)
            member = member.parent

    def _offer(self, holder: Holder | None) -> None:
        if holder is not None:
            queue = holder.queue
            if (share := self._shares[queue]) or self._is_eligible(queue):
                own = queue is self._search.queue
                entry = (-share, holder.staying, own, holder.order, "", holder)
                heappush(self._heaps[queue.parent], entry)

    def _sides(self, queue: Queue) -> tuple[Member, Member]:
        """The two children of the common ancestor: the preemptor's, and this queue's."""
        if queue.parent is self._search.queue.parent:
            return self._search.queue, queue
        side: Member = queue
        while side.parent is not None and side.parent not in self._own_path:
            side = side.parent
        return self._own_path[self._own_path.index(side.parent or side) - 1], side

    def _pick(self, cohort: Member, least: float) -> Holder | None:
        """On equal shares a cohort beats a queue; cohorts go by name and queues by candidate."""
        if not isinstance(cohort, Cohort):
            return self._pop(self._heaps[None], least)
        heap = self._heaps[cohort]
        if cohort.cohorts:  # They are in name order, and the sort is stable.
            for child in sorted(cohort.cohorts, key=self._shares.__getitem__, reverse=True):
                if found := self._pop(heap, nextafter(self._shares[child], inf)):
                    return found
                if self._is_eligible(child) and (found := self._pick(child, least)):
                    return found
        return self._pop(heap, least)

    def _pop(self, heap: list[_Next], least: float) -> Holder | None:
        """The first candidate in the heap, unless its queue's share is below `least`."""
        while heap and -heap[0][0] >= least:
            first = heappop(heap)[-1]
            if isinstance(first, Holder):
                return first
            assert self._reach is not None
            rest = first.holders.within(self._reach, self._search.contested, self._search.claimed)
            self._rest[first] = rest
            self._offer(next(rest, None))
        return None

    def _is_eligible(self, member: Member) -> bool:
        return member in self._own_path or any(cell.borrows for cell in member.cells.values())
