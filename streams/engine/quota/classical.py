"""Classical preemption: take back what others borrow, then evict within the queue."""

from collections.abc import Iterator

from streams.engine.quota.holders import Holder, Reach, within_reach
from streams.engine.quota.members import Member
from streams.engine.quota.search import (
    OWN,
    RECLAIMED,
    Found,
    Ground,
    Search,
    foreign_reach,
    own_reach,
)
from streams.events.outputs import EvictionReason

_WHILE_BORROWING = Ground(EvictionReason.RECLAIM_WHILE_BORROWING)


def classical_victims(search: Search) -> Found:
    candidates = _Candidates(search)
    for strict in candidates.attempts():
        search.begin(strict=strict)
        for holder, ground in candidates.in_order(strict=strict):
            if search.take(holder, ground):
                return search.succeed()
        search.fail()
    return search.nobody()


class _Candidates:
    """Holders of other queues, as long as their whole branch borrows, and then the queue's own.

    The preemptor has the *advantage* over a branch if, somewhere below their common ancestor, it
    stays within a quota. Then it may evict whatever its policy reaches. Without the advantage it
    may do that only to get its own nominal quota, in a *strict* attempt.
    """

    def __init__(self, search: Search) -> None:
        self._search = search
        self._reach = foreign_reach(search.queue, search.gang)
        self._advantage: dict[Member, bool] = {}  # by ancestor
        member: Member = search.queue
        wanted, advantage = list(search.usage.items()), False
        while self._reach and (ancestor := member.parent):
            advantage = advantage or all(c.usage + amount <= c.quota for c, amount in wanted)
            self._advantage[ancestor] = advantage
            if ancestor.parent:
                wanted = [(c.parent, max(n - c.private, 0)) for c, n in wanted if c.parent]
            member = ancestor

    def attempts(self) -> tuple[bool, ...]:
        """Whether each attempt is strict."""
        queue = self._search.queue
        may_borrow = queue.spec.preemption.borrow_within_cohort.policy != "Never"
        for pair in () if may_borrow else self._search.contested:
            if queue.cells[pair].usage >= queue.cells[pair].nominal:
                return (False,)
        everyone = [queue.tree.holders.leaving, queue.tree.holders.staying]
        if next(self._foreign(self._reach, everyone, advantage=True), None):
            return (False, True)
        if next(self._foreign(self._reach, everyone, advantage=False), None):
            return (False, True) if may_borrow else (True, False)
        return (False,)

    def in_order(self, *, strict: bool) -> Iterator[tuple[Holder, Ground]]:
        search, borrowable = self._search, self._borrowable()
        own, others = search.queue.holders.ranking, search.queue.tree.holders
        reach = own_reach(search.queue, search.gang)
        for mine, theirs in ((own.leaving, others.leaving), (own.staying, others.staying)):
            for holder in self._foreign(self._reach, [theirs], advantage=True):
                yield holder, RECLAIMED
            without_advantage = self._reach if strict else borrowable
            for holder in self._foreign(without_advantage, [theirs], advantage=False):
                borrows = borrowable and holder.priority < borrowable.below
                yield holder, _WHILE_BORROWING if borrows else RECLAIMED
            if reach:
                for holder in within_reach([mine], reach, search.contested, search.claimed):
                    yield holder, OWN

    def _foreign(
        self, reach: Reach | None, parts: list[list[Holder]], *, advantage: bool
    ) -> Iterator[Holder]:
        # Once there is room, a strict attempt lacks only victims of the queue's own. Any more
        # that were taken from others would all be spared again.
        search, ancestors = self._search, self._advantage
        if reach is None or search.has_room or advantage not in ancestors.values():
            return
        pairs, closed = search.contested, {search.queue}
        for holder in within_reach(parts, reach, pairs, search.claimed):
            if holder.queue in closed:
                continue
            member: Member | None = holder.queue if holder.queue.problem is None else None
            while member is not None and member not in ancestors:
                member = member.parent if member.is_over(pairs) else None
            if member is not None and ancestors[member] is advantage:
                yield holder
                if search.has_room:
                    return
            else:  # Usage only falls during an attempt, so it will not open again.
                closed.add(holder.queue)

    def _borrowable(self) -> Reach | None:
        """Whom the preemptor may evict from other queues even while it borrows."""
        rule = self._search.queue.spec.preemption.borrow_within_cohort
        if rule.policy == "Never":
            return None
        priority, threshold = self._search.gang.rank, rule.max_priority_threshold
        return Reach(priority if threshold is None else min(priority, threshold + 1))
