"""Classical preemption for one pair, by adding up sizes where `classical` would try the tree.

A preemptor is nominated again at every event until its victims have stopped, so this is most of
the work in a crowded cohort. Sums give the same victims wherever each frees exactly what it holds:

- in the preemptor's own queue, always;
- in other queues, if there is one cohort and it guarantees nobody anything.

From other queues it takes only holders that are leaving. If that does not settle the question,
it gives no answer and the full search runs.
"""

from collections.abc import Set

import msgspec

from streams.engine.quota.cells import Cell
from streams.engine.quota.holders import Holder, Reach
from streams.engine.quota.members import Loan, Loans, Queue
from streams.engine.quota.search import OWN, RECLAIMED, Found, Victims, foreign_reach, own_reach
from streams.engine.rows import Gang


class OwnVictims(msgspec.Struct):
    """Whom a search among a queue's own holders takes for an amount. Nobody, if it fails."""

    victims: Victims
    freed: int
    tried: list[Holder]  # before any were spared
    leaving: int  # what those hold who are leaving already


_NOBODY = OwnVictims({}, 0, [], 0)
_REMEMBERED = 64  # answers for each queue


def tallied_victims(
    queue: Queue, gang: Gang, cell: Cell, amount: int, claimed: Set[Holder], loans: Loans
) -> Found | None:
    """For an amount that does not fit."""
    root, reach = cell.parent, foreign_reach(queue, gang)
    if root is None or reach is None:
        return _own_alone(queue, gang, cell, amount, claimed)
    if not queue.tree.flat or queue.spec.preemption.borrow_within_cohort.policy != "Never":
        return None
    # It may take from others only if it is under its quota, and its own victims keep it within.
    beyond = cell.usage + amount - cell.nominal
    if beyond >= amount or (own := _own_victims(queue, gang, cell, beyond, claimed)).freed < beyond:
        return _own_alone(queue, gang, cell, amount, claimed)
    if not queue.tree.lends_all:
        return None
    # Others are taken first, but any beyond what its own victims leave missing are spared again.
    needed = amount - root.available()
    run: list[Loan] = []
    if (missing := needed - own.freed) > 0:
        run, missing = _reclaim(_loans_of(queue, root, loans), missing, reach, claimed)
    if not run and not _has_others(queue, cell, reach, claimed):
        return _own_alone(queue, gang, cell, amount, claimed)
    if missing > 0:  # Next in order are the rest of its own that are leaving.
        rest = missing + own.freed
        if (own := _own_victims(queue, gang, cell, rest, claimed)).leaving < rest:
            return None
        missing = rest - own.freed
    victims, surplus = _spare(run, -missing)
    return Found(victims | own.victims, needed + surplus, level=0)


def _own_alone(queue: Queue, gang: Gang, cell: Cell, amount: int, claimed: Set[Holder]) -> Found:
    own = _own_victims(queue, gang, cell, amount - cell.available(), claimed)
    return Found(own.victims, own.freed, cell.source(amount - own.freed).height)


def _has_others(queue: Queue, cell: Cell, reach: Reach, claimed: Set[Holder]) -> bool:
    """Whether any other queue has a candidate. Without one, the queue's quota is no limit.

    The queue itself is under its quota, so it is not found among those that borrow.
    """
    for other, theirs in queue.tree.cohorts[0].cells_below(cell.pair):
        if theirs.usage > theirs.quota and any(other.holders.within(reach, [cell.pair], claimed)):
            return True
    return False


def _own_victims(
    queue: Queue, gang: Gang, cell: Cell, amount: int, claimed: Set[Holder]
) -> OwnVictims:
    """An answer stands until the queue's holders change, or one that it tried is claimed."""
    if amount <= 0 or (reach := own_reach(queue, gang)) is None:
        return _NOBODY
    known, question = queue.holders.victims, (cell, reach, amount)
    if (own := known.get(question)) is None:
        if len(known) >= _REMEMBERED:
            known.clear()
        own = known[question] = _count_own(queue, cell, reach, amount, frozenset())
    if claimed and not claimed.isdisjoint(own.tried):
        return _count_own(queue, cell, reach, amount, claimed)
    return own


def _count_own(
    queue: Queue, cell: Cell, reach: Reach, amount: int, claimed: Set[Holder]
) -> OwnVictims:
    if queue.holders.held_below(cell, reach.below + bool(reach.newer_than)) < amount:
        return _NOBODY
    tried, freed, leaving = [], 0, 0
    for holder in queue.holders.within(reach, [cell.pair], claimed):
        tried.append(holder)
        freed += holder.usage[cell]
        if not holder.staying:
            leaving = freed
        if freed >= amount:
            break
    else:
        return _NOBODY
    victims = dict.fromkeys(tried, OWN)
    for holder in reversed(tried):
        if freed - holder.usage[cell] >= amount:
            freed -= holder.usage[cell]
            del victims[holder]
    return OwnVictims(victims, freed, tried, leaving)


def _loans_of(queue: Queue, root: Cell, loans: Loans) -> list[Loan]:
    if (found := loans.get(root)) is None:
        pair, leaving = root.pair, queue.tree.holders.leaving
        below = queue.tree.cohorts[0].cells_below(pair) if leaving else ()
        over = {other: cell for other, cell in below if cell.usage > cell.quota}
        found = loans[root] = [
            (holder, over[holder.queue], holder.amounts[pair])
            for holder in leaving
            if holder.queue in over and pair in holder.amounts
        ]
    return found


def _reclaim(
    loans: list[Loan], missing: int, reach: Reach, claimed: Set[Holder]
) -> tuple[list[Loan], int]:
    """Take holders while their queues borrow, until there is room. Return what is still missing."""
    run, passed, seen, below = [], [], 0, reach.below
    for loan in loans:
        holder, cell, size = loan
        if missing <= 0 or holder.priority >= below:
            break
        seen += 1
        if holder in claimed:
            continue
        if cell.usage > cell.quota:
            cell.usage -= size
            missing -= size
            run.append(loan)
        passed.append(loan)
    for _, cell, size in run:
        cell.usage += size
    if seen > len(run):  # Those who are nobody's candidates any more go, or all would pass them.
        loans[:seen] = [loan for loan in passed if loan[1].usage > loan[1].quota]
    return run, missing


def _spare(run: list[Loan], surplus: int) -> tuple[Victims, int]:
    victims = {holder: RECLAIMED for holder, _, _ in run}
    for holder, _, size in reversed(run):
        if size <= surplus:
            surplus -= size
            del victims[holder]
    return victims, surplus
