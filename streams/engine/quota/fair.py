"""Fair-sharing preemption: take from whoever has the highest share, while that evens them out."""

from collections.abc import Iterator, Sequence
from itertools import chain

from streams.engine.quota.cells import add_usage
from streams.engine.quota.holders import Holder
from streams.engine.quota.members import Cohort, Member, Queue
from streams.engine.quota.search import Search, Victim, minimise, restore
from streams.events.manifests.settings import FairStrategy
from streams.events.outputs import EvictionReason


def fair_victims(search: Search, strategies: Sequence[FairStrategy]) -> list[Victim]:
    """Shares count the preemptor's usage, so it is on the tree for the whole search."""
    add_usage(search.usage)
    contest = _Contest(search)
    if contest.first_pass(strategies[0]) or (len(strategies) > 1 and contest.second_pass()):
        victims = minimise(contest.victims, contest.fits)
    else:
        restore(contest.victims)
        victims = []
    add_usage(search.usage, -1)
    return victims


class _Contest:
    def __init__(self, search: Search) -> None:
        self._search = search
        self._own_path = search.queue.path()
        self._shares: dict[Member, float] = {}
        self._waiting: dict[Queue, tuple[Holder, Iterator[Holder]]] = {}  # next, and the rest
        self._set_aside: dict[Queue, Holder] = {}  # the first of each queue's
        self.victims: list[Victim] = []
        if reach := search.own_reach():
            self._queue_up(search.queue, search.candidates(search.queue, reach))
        if reach := search.foreign_reach():
            for cohort in search.queue.tree.cohorts:
                for queue in cohort.queues:
                    if queue is not search.queue and queue.is_over(search.contested):
                        self._queue_up(queue, search.candidates(queue, reach))

    def fits(self) -> bool:
        return all(cell.available() >= 0 for cell in self._search.usage)

    def first_pass(self, strategy: FairStrategy) -> bool:
        own = self._search.queue
        entitled = not own.is_over(self._search.contested)
        while (queue := self._pick()) is not None:
            holder, rest = self._waiting.pop(queue)
            if queue is own:
                self._take(Victim(holder, queue, EvictionReason.IN_CLUSTER_QUEUE))
            elif entitled:
                self._take(Victim(holder, queue, EvictionReason.RECLAMATION))
            elif not self._take_first_fair(queue, chain([holder], rest), strategy):
                continue
            if self.fits():
                return True
            self._queue_up(queue, rest)
        return False

    def second_pass(self) -> bool:
        """Each queue may lose the first candidate that was set aside."""
        self._waiting = {queue: (holder, iter(())) for queue, holder in self._set_aside.items()}
        while (queue := self._pick()) is not None:
            holder, _ = self._waiting.pop(queue)
            mine, theirs = map(self._share, self._sides(queue))
            if mine < theirs:
                self._take(Victim(holder, queue, EvictionReason.FAIR_SHARING, (mine, theirs)))
                if self.fits():
                    return True
        return False

    def _take_first_fair(
        self, queue: Queue, candidates: Iterator[Holder], strategy: FairStrategy
    ) -> bool:
        own_side, side = self._sides(queue)
        mine, theirs = self._share(own_side), self._share(side)
        for holder in candidates:
            if strategy == "LessThanInitialShare":
                fair = mine < theirs
            else:
                fair = mine <= theirs and mine <= _share_without(side, holder)
            if fair:
                self._take(Victim(holder, queue, EvictionReason.FAIR_SHARING, (mine, theirs)))
                return True
            self._set_aside.setdefault(queue, holder)
            if mine > theirs:  # No removal raises a share, so the rest would fail too.
                break
        return False

    def _take(self, victim: Victim) -> None:
        add_usage(victim.holder.usage, -1)
        self.victims.append(victim)
        for member in victim.queue.path():
            self._shares.pop(member, None)

    def _queue_up(self, queue: Queue, candidates: Iterator[Holder]) -> None:
        if (holder := next(candidates, None)) is not None:
            self._waiting[queue] = (holder, candidates)

    def _share(self, member: Member) -> float:
        if (share := self._shares.get(member)) is None:
            share = self._shares[member] = member.share()
        return share

    def _sides(self, queue: Queue) -> tuple[Member, Member]:
        """The two children of the common ancestor: the preemptor's, and this queue's."""
        side: Member = queue
        while side.parent is not None and side.parent not in self._own_path:
            side = side.parent
        return next(m for m in self._own_path if m.parent is side.parent), side

    def _pick(self) -> Queue | None:
        root = self._own_path[-1]
        if isinstance(root, Cohort):
            return self._pick_below(root) if self._waiting else None
        return next(iter(self._waiting), None)

    def _pick_below(self, cohort: Cohort) -> Queue | None:
        """On equal shares a cohort beats a queue; cohorts go by name and queues by candidate."""
        best, best_share = None, -1.0
        for queue in cohort.queues:
            if queue in self._waiting and (share := self._share(queue)) >= best_share:
                if not (share or self._is_eligible(queue)):
                    continue
                if best is None or share > best_share or self._next(queue) < self._next(best):
                    best, best_share = queue, share
        for child in sorted(cohort.cohorts, key=self._share, reverse=True):  # stable, so by name
            if self._share(child) < best_share:
                break
            if self._is_eligible(child) and (found := self._pick_below(child)):
                return found
        return best

    def _next(self, queue: Queue) -> tuple[bool, bool, Holder]:
        holder = self._waiting[queue][0]
        return holder.staying, queue is self._search.queue, holder

    def _is_eligible(self, member: Member) -> bool:
        return member in self._own_path or any(cell.borrows for cell in member.cells.values())


def _share_without(member: Member, holder: Holder) -> float:
    add_usage(holder.usage, -1)
    share = member.share()
    add_usage(holder.usage)
    return share
