"""Fair-sharing preemption: take from whoever has the highest share, while that evens them out."""

from collections.abc import Iterator, Sequence

from streams.engine.quota.cells import add_usage
from streams.engine.quota.holders import Holder
from streams.engine.quota.members import Cohort, Member, Queue
from streams.engine.quota.search import Search, Victim
from streams.events.manifests.settings import FairStrategy
from streams.events.outputs import EvictionReason


def fair_victims(search: Search, strategies: Sequence[FairStrategy]) -> list[Victim]:
    search.begin()
    contest = _Contest(search)
    if contest.first_pass(strategies[0]) or (len(strategies) > 1 and contest.second_pass()):
        return search.succeed()
    search.fail()
    return []


class _Shares(dict[Member, float]):
    def __missing__(self, member: Member) -> float:
        share = self[member] = member.share()
        return share


class _Contest:
    """Each pass returns whether the gang now fits."""

    def __init__(self, search: Search) -> None:
        self._search = search
        self._own_path = search.queue.path()
        self._shares = _Shares()
        self._next: dict[Queue, Holder] = {}
        self._rest: dict[Queue, Iterator[Holder]] = {}
        self._set_aside: dict[Queue, Holder] = {}  # the first of each queue's
        if reach := search.own_reach():
            self._rest[search.queue] = search.candidates(search.queue, reach)
        if reach := search.foreign_reach():
            for cohort in search.queue.tree.cohorts:
                for queue in cohort.queues_over(search.contested):
                    if queue is not search.queue:
                        self._rest[queue] = search.candidates(queue, reach)
        for queue, rest in self._rest.items():
            if holder := next(rest, None):
                self._next[queue] = holder

    def first_pass(self, strategy: FairStrategy) -> bool:
        own = self._search.queue
        entitled = not own.is_over(self._search.contested)
        while self._next and (queue := self._pick(self._own_path[-1])):
            holder = self._next.pop(queue)
            if queue is own:
                victim = Victim(holder, EvictionReason.IN_CLUSTER_QUEUE)
            elif entitled:
                victim = Victim(holder, EvictionReason.RECLAMATION)
            elif fair := self._first_fair(queue, holder, strategy):
                victim = fair
            else:
                continue
            if self._take(victim):
                return True
            if following := next(self._rest[queue], None):
                self._next[queue] = following
        return False

    def second_pass(self) -> bool:
        """Each queue may lose the first candidate that was set aside."""
        self._next = self._set_aside
        while self._next and (queue := self._pick(self._own_path[-1])):
            holder, (own_side, side) = self._next.pop(queue), self._sides(queue)
            shares = self._shares[own_side], self._shares[side]
            victim = Victim(holder, EvictionReason.FAIR_SHARING, shares)
            if shares[0] < shares[1] and self._take(victim):
                return True
        return False

    def _first_fair(self, queue: Queue, first: Holder, strategy: FairStrategy) -> Victim | None:
        own_side, side = self._sides(queue)
        mine, theirs = shares = self._shares[own_side], self._shares[side]
        holder: Holder | None = first
        unfair = None
        while holder is not None:
            if strategy == "LessThanInitialShare":
                fair = mine < theirs
            else:  # A holder of the same size as the last would leave the same share.
                fair = mine <= theirs and holder.usage != unfair and mine <= _without(side, holder)
            if fair:
                return Victim(holder, EvictionReason.FAIR_SHARING, shares)
            self._set_aside.setdefault(queue, holder)
            if mine > theirs:  # No removal raises a share, so the rest would fail too.
                break
            unfair, holder = holder.usage, next(self._rest[queue], None)
        return None

    def _take(self, victim: Victim) -> bool:
        member: Member = victim.holder.queue
        while member.parent is not None:
            self._shares.pop(member, None)
            member = member.parent
        return self._search.take(victim)

    def _sides(self, queue: Queue) -> tuple[Member, Member]:
        """The two children of the common ancestor: the preemptor's, and this queue's."""
        side: Member = queue
        while side.parent is not None and side.parent not in self._own_path:
            side = side.parent
        return self._own_path[self._own_path.index(side.parent or side) - 1], side

    def _pick(self, cohort: Member) -> Queue | None:
        """On equal shares a cohort beats a queue; cohorts go by name and queues by candidate."""
        if not isinstance(cohort, Cohort):
            return self._search.queue
        shares, best, best_share = self._shares, None, -1.0
        for queue in self._next:
            if queue.parent is cohort and (share := shares[queue]) >= best_share:
                if not (share or self._is_eligible(queue)):
                    continue
                if best is None or share > best_share or self._rank(queue) < self._rank(best):
                    best, best_share = queue, share
        if cohort.cohorts:  # They are in name order, and the sort is stable.
            for child in sorted(cohort.cohorts, key=shares.__getitem__, reverse=True):
                if shares[child] < best_share:
                    break
                if self._is_eligible(child) and (found := self._pick(child)):
                    return found
        return best

    def _rank(self, queue: Queue) -> tuple[bool, bool, Holder]:
        holder = self._next[queue]
        return holder.staying, queue is self._search.queue, holder

    def _is_eligible(self, member: Member) -> bool:
        return member in self._own_path or any(cell.borrows for cell in member.cells.values())


def _without(member: Member, holder: Holder) -> float:
    add_usage(holder.usage, -1)
    share = member.share()
    add_usage(holder.usage)
    return share
