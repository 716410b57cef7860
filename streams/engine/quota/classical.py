"""Classical preemption: take back what others borrow, then evict within the queue."""

import heapq
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

from streams.engine.quota.holders import Reach
from streams.engine.quota.members import Cohort, Member, Queue
from streams.engine.quota.search import Search, Victim
from streams.events.outputs import EvictionReason


class Standing(IntEnum):
    """A candidate's queue, as the preemptor sees it. Candidates are taken in this order."""

    HIERARCHY = 0  # in another branch, while the preemptor's branch stays within its quota
    PRIORITY = 1  # in another branch, otherwise
    OWN = 2


class _Source(NamedTuple):
    queue: Queue
    standing: Standing
    reach: Reach
    branch: list[Member]  # from the queue up to, but without, the common ancestor


def classical_victims(search: Search) -> list[Victim]:
    foreign = _foreign_sources(search)
    reach = search.own_reach()
    own = [_Source(search.queue, Standing.OWN, reach, [])] if reach else []
    for strict in _attempts(search, foreign):
        search.begin(strict=strict)
        for victim in _in_order(search, foreign + own, strict=strict):
            if search.take(victim):
                return search.succeed()
        search.fail()
    return []


def _foreign_sources(search: Search) -> list[_Source]:
    """The queues with a candidate that can be reached through members that are over."""
    reach, sources = search.foreign_reach(), []
    if reach is None:
        return []
    member: Member = search.queue
    wanted, advantage = list(search.usage.items()), False
    while (ancestor := member.parent) is not None:
        advantage = advantage or all(cell.usage + amount <= cell.quota for cell, amount in wanted)
        standing = Standing.HIERARCHY if advantage else Standing.PRIORITY
        for queue, branch in _over(ancestor, search, member):
            if next(search.candidates(queue, reach), None):
                sources.append(_Source(queue, standing, reach, branch))
        wanted = [(c.parent, max(amount - c.private, 0)) for c, amount in wanted if c.parent]
        member = ancestor
    return sources


def _over(cohort: Cohort, search: Search, skip: Member) -> Iterator[tuple[Queue, list[Member]]]:
    for queue in cohort.queues_over(search.contested):
        if queue is not skip:
            yield queue, [queue]
    for child in cohort.cohorts:
        if child is not skip and child.is_over(search.contested):
            for queue, branch in _over(child, search, skip):
                yield queue, [*branch, child]


def _attempts(search: Search, foreign: list[_Source]) -> tuple[bool, ...]:
    """Whether each attempt is strict."""
    if not foreign:
        return (False,)
    if search.queue.spec.preemption.borrow_within_cohort.policy == "Never":
        cells = (search.queue.cells[pair] for pair in search.contested)
        if any(cell.usage >= cell.nominal for cell in cells):
            return (False,)
        if all(source.standing is not Standing.HIERARCHY for source in foreign):
            return (True, False)
    return (False, True)


def _in_order(search: Search, sources: list[_Source], *, strict: bool) -> Iterator[Victim]:
    """Merge the queues' candidates. A queue drops out once its branch is no longer over."""
    borrowable, heap = _borrowable(search), []
    for source in sources:
        reach = borrowable if source.standing is Standing.PRIORITY and not strict else source.reach
        if reach is not None:
            rest = search.candidates(source.queue, reach)
            if holder := next(rest, None):
                heap.append((holder.staying, source.standing, holder, source, rest))
    heapq.heapify(heap)
    while heap:
        _, standing, holder, source, rest = heapq.heappop(heap)
        for member in source.branch:
            if not member.is_over(search.contested):
                break
        else:
            if not source.branch:
                reason = EvictionReason.IN_CLUSTER_QUEUE
            elif borrowable and standing is Standing.PRIORITY and holder.priority < borrowable[0]:
                reason = EvictionReason.RECLAIM_WHILE_BORROWING
            else:
                reason = EvictionReason.RECLAMATION
            yield Victim(holder, source.queue, reason)
            if following := next(rest, None):
                heapq.heappush(heap, (following.staying, standing, following, source, rest))


def _borrowable(search: Search) -> Reach | None:
    """Whom the preemptor may evict from other queues even while it borrows."""
    rule = search.queue.spec.preemption.borrow_within_cohort
    if rule.policy == "Never":
        return None
    threshold = rule.max_priority_threshold
    return Reach(search.gang.rank if threshold is None else min(search.gang.rank, threshold + 1))
