"""Proving, without nominating it, that a shape can neither fit nor find victims.

Most wake-ups help nobody in most queues. The proof is a set of *bars*: for a cell of the queue's
cohort, the room that it must have before the shape has any chance. A bar depends only on its own
queue's holders, so it is worked out once, and a wake-up need only compare it with the room.

Each bar is a necessary condition and no more. Whatever passes is nominated in full.
"""

from math import inf

from streams.engine.catalog import Catalog
from streams.engine.quota.cells import Bar, Cell
from streams.engine.quota.line import Shape
from streams.engine.quota.members import Queue
from streams.engine.quota.plan import Plan, plan_of


class Outlook(dict[Cell, int]):
    """The room in each cohort's cell, found when asked for. It is valid until any usage changes."""

    def __init__(self, catalog: Catalog, fair: bool) -> None:
        self.catalog, self.fair = catalog, fair

    def __missing__(self, cell: Cell) -> int:
        """The most that a child could get from it, or claim back in the name of a subtree."""
        most, lower, above = cell.available(), 0, cell
        while above.parent is not None:
            most = max(most, lower + above.quota - above.usage)
            lower, above = lower + above.private, above.parent
        self[cell] = most
        return most


def bars_against(outlook: Outlook, queue: Queue, shape: Shape) -> list[Bar] | None:
    """Bars that all stand now and together rule the shape out, or None if it has a chance."""
    if shape.bars_version != (version := queue.holders.ranking.version):
        plan = plan_of(outlook.catalog, queue, shape)
        shape.bars = _possible_bars(queue, plan, outlook.fair)
        shape.bars_version = version
    for options in shape.bars:
        standing = []
        for bars in options:
            for bar in bars:
                if outlook[bar[0]] < bar[1]:
                    standing.append(bar)
                    break
            else:
                break
        else:
            return standing
    return None


def is_inert(queue: Queue, fair: bool) -> bool:
    """Whether a head that gets nothing leaves the others in its cycle as they would be without it.

    Unless it may reclaim from anyone, such a head keeps quota back for itself. Under fair sharing
    it can also win the turn of a cohort below the root, and so delay that cohort's other heads.
    """
    return queue.parent is None or (
        queue.spec.preemption.reclaim_within_cohort == "Any" and (queue.tree.flat or not fair)
    )


def _possible_bars(queue: Queue, plan: Plan, fair: bool) -> list[list[list[Bar]]]:
    """For each choice that the shape must make, the bars of each option that is not ruled out.

    One choice rules the shape out if each of its options has one bar that stands.
    """
    choices: list[list[list[Bar]]] = []
    for ask in plan.asks:
        if ask.uncovered is not None:
            return [[]]
        for choice in ask.choices:
            choices.append(options := [])
            for option in choice.options:
                bars = []
                for cell, each in option.takes:
                    needed = _room_needed(queue, cell, each * ask.least, plan.priority, fair)
                    if needed == inf:
                        break
                    if cell.parent is not None and needed != -inf:
                        bars.append((cell.parent, needed))
                else:
                    options.append(bars)
    return choices


def _room_needed(queue: Queue, cell: Cell, amount: int, priority: int, fair: bool) -> float:
    """Infinite if no room would do, and minus infinity if room is not what decides."""
    if not amount:
        return -inf
    policy, own = queue.spec.preemption, 0
    if policy.within_cluster_queue != "Never":
        equals_too = policy.within_cluster_queue != "LowerPriority"
        own = queue.holders.held_below(cell, priority + equals_too)
    least_usage = cell.usage - own + amount  # with every possible victim of its own gone
    limit = cell.quota if cell.parent is None else cell.ceiling
    if amount > cell.potential or (limit is not None and least_usage > limit):
        return inf
    if policy.reclaim_within_cohort != "Never" and (
        fair or least_usage <= cell.nominal or policy.borrow_within_cohort.policy != "Never"
    ):
        return -inf  # It may evict from other queues.
    # Evicting its own frees no more than they held.
    return amount - own - cell.private
