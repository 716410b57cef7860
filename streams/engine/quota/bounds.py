"""Proving, without nominating it, that a shape can neither fit nor find victims.

Most wake-ups help nobody in most queues. The proof is a set of *bars*: for a cell of the queue's
cohort, the room that it must have before the shape has any chance. A bar depends only on its own
queue, so it stands until that queue changes, and a wake-up need only compare it with the room.

Each bar is a necessary condition and no more. Whatever passes is nominated in full.
"""

import math

from streams.engine.quota.cells import Cell
from streams.engine.quota.members import Queue
from streams.engine.quota.plan import Ask, Choice, Plan

Bars = dict[Cell, float]


def bars_against(queue: Queue, plan: Plan, *, fair: bool) -> Bars | None:
    """Bars that all stand now and together rule the shape out, or None if it has a chance."""
    for ask in plan.asks:
        if ask.uncovered is not None:
            return {}
        for choice in ask.choices:
            if (bars := _against_choice(queue, plan, ask, choice, fair)) is not None:
                return bars
    return None


def all_stand(bars: Bars, rooms: dict[Cell, int]) -> bool:
    """`rooms` is a cache, valid while no usage changes."""
    for cell, needed in bars.items():
        if (known := rooms.get(cell)) is None:
            known = rooms[cell] = room(cell)
        if known >= needed:
            return False
    return True


def is_inert(queue: Queue, *, fair: bool) -> bool:
    """Whether a head that gets nothing leaves the others in its cycle as they would be without it.

    Unless it may reclaim from anyone, such a head keeps quota back for itself. Under fair sharing
    it can also win the turn of a cohort below the root, and so delay that cohort's other heads.
    """
    return queue.parent is None or (
        queue.spec.preemption.reclaim_within_cohort == "Any"
        and not (fair and len(queue.tree.cohorts) > 1)
    )


def room(cell: Cell) -> int:
    """The most that a child could get from this cohort, or claim back in a subtree's name."""
    most, lower = cell.available(), 0
    while cell.parent is not None:
        most = max(most, lower + cell.quota - cell.usage)
        lower, cell = lower + cell.private, cell.parent
    return most


def _against_choice(queue: Queue, plan: Plan, ask: Ask, choice: Choice, fair: bool) -> Bars | None:
    """Every open flavor must be barred, each by any one of its resources."""
    bars: Bars = {}
    for option in choice.options:
        for cell, each in option.takes:
            needed = _room_needed(queue, cell, each * ask.least, plan.priority, fair)
            if needed == math.inf:
                break
            if cell.parent is not None and needed > room(cell.parent):
                bars[cell.parent] = min(needed, bars.get(cell.parent, math.inf))
                break
        else:
            return None
    return bars


def _room_needed(queue: Queue, cell: Cell, amount: int, priority: int, fair: bool) -> float:
    """Infinite if no room would do, and minus infinity if room is not what decides."""
    if not amount:
        return -math.inf
    policy, own = queue.spec.preemption, 0
    if policy.within_cluster_queue != "Never":
        equals_too = policy.within_cluster_queue != "LowerPriority"
        own = queue.holders.held_below(cell, priority + equals_too)
    least_usage = cell.usage - own + amount  # with every possible victim of its own gone
    limit = cell.quota if cell.parent is None else cell.ceiling
    if amount > cell.potential or (limit is not None and least_usage > limit):
        return math.inf
    if policy.reclaim_within_cohort != "Never" and (
        fair or least_usage <= cell.nominal or policy.borrow_within_cohort.policy != "Never"
    ):
        return -math.inf  # It may evict from other queues.
    # Evicting its own frees no more than they held.
    return amount - own - cell.private
