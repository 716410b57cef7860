"""The order in which a cycle takes the heads of its queues."""

from collections.abc import Iterator
from enum import Enum, auto
from operator import attrgetter

import msgspec

from streams.engine.quota.assignment import Assignment
from streams.engine.quota.cells import Usage, add_usage
from streams.engine.quota.line import Place, Shape
from streams.engine.quota.members import Cohort, Member, Queue
from streams.engine.rows import Gang


class Verdict(Enum):
    NO_QUOTA = auto()  # It neither fits nor has victims.
    NO_NODES = auto()
    SKIPPED = auto()  # An earlier head took what it counted on.
    DEFERRED = auto()  # It will fit once other heads' victims have stopped.
    PREEMPTS = auto()
    BLOCKED = auto()  # by waitForPodsReady
    RESERVES = auto()


# Every head of every cycle is compared with these, and a name is found sooner than a member.
NO_QUOTA, NO_NODES, SKIPPED, DEFERRED, PREEMPTS, BLOCKED, RESERVES = Verdict


class Entry(msgspec.Struct, eq=False):
    """A queue's head in one cycle."""

    queue: Queue
    place: Place
    gang: Gang
    shape: Shape
    assignment: Assignment
    verdict: Verdict = NO_QUOTA


_seniority = attrgetter("place")
_level = attrgetter("assignment.level")
_succeeds = attrgetter("assignment.succeeds")


def classical_order(entries: list[Entry]) -> list[Entry]:
    """Whoever borrows least far up the tree, then the highest priority, then the oldest."""
    return sorted(sorted(entries, key=_seniority), key=_level)


def fair_order(entries: list[Entry], leaving: Usage) -> Iterator[Entry]:
    """A tournament before each pick, so that each sees the usage that the last one added.

    `leaving` is what the cycle has taken off the trees for its victims, who still count here.
    """
    # Trees go by their most senior head that succeeds, so the others may be left out of a cycle.
    trees: dict[Member, dict[Queue, Entry]] = {}
    for entry in sorted(sorted(entries, key=_seniority), key=_succeeds, reverse=True):
        trees.setdefault(entry.queue.tree.root, {})[entry.queue] = entry
    for root, left in trees.items():
        if isinstance(root, Cohort) and root.cohorts:
            while left:
                add_usage(leaving)
                winner = _offer(root, left)
                add_usage(leaving, -1)
                assert winner is not None
                yield left.pop(winner.queue)
        else:
            # A queue's standing depends on its own usage alone, which no other's turn changes.
            heads = list(left.values())
            yield from sorted(heads, key=lambda e: _standing(e.queue, e)) if heads[1:] else heads


def _offer(cohort: Cohort, left: dict[Queue, Entry]) -> Entry | None:
    offers: list[tuple[Member, Entry]] = [(q, left[q]) for q in cohort.queues if q in left]
    offers += [(child, entry) for child in cohort.cohorts if (entry := _offer(child, left))]
    if len(offers) > 1:
        return min(offers, key=lambda offer: _standing(*offer))[1]
    return offers[0][1] if offers else None


def _standing(member: Member, entry: Entry) -> tuple[bool, float, Place]:
    usage = entry.assignment.usage
    add_usage(usage)
    standing = (member.is_over([cell.pair for cell in usage]), member.share(), entry.place)
    add_usage(usage, -1)
    return standing
