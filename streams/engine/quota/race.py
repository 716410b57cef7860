"""Who takes the room that a wake-up brings, found without waking anyone.

When one gang ends in a crowded cohort, every queue has a head that would fit in its place. One or
two reserve; all the others are skipped, find the room gone, and park again. So the winners are
worked out first, and the other queues are judged by the room that the winners leave. If that is too
little for any of a queue's shapes, waking it would change nothing: within a settling, room grows
only with another wake-up.

This holds in a `yielding` tree, in classical order, with no test after the quota.
"""

from heapq import heapify, heappop

from streams.engine.quota import bounds
from streams.engine.quota.assignment import in_first_flavors
from streams.engine.quota.cells import Usage, add_usage, fits
from streams.engine.quota.members import Queue, Tree
from streams.engine.quota.plan import plan_of

# A queue's first head that is not barred: the cycle in which it has the turn, its standing in that
# cycle, and what it would reserve. One that does not simply fit stands first, and has no usage.
Chance = tuple[int, int, int, int, int, Queue, Usage | None]
_REMEMBERED = 32  # amounts of room, for each queue


def run_race(outlook: bounds.Outlook, tree: Tree, queues: list[Queue]) -> list[Queue]:
    """Some of the first to reserve, or nobody. `outlook` is left with the room after them.

    `queues` are all that could get anything.
    """
    cells = tree.root.cells.values()
    room, chances = tuple([outlook[cell] for cell in cells]), []
    for queue in queues:
        known = queue.line.chances
        if room not in known:
            if len(known) >= _REMEMBERED:
                known.clear()
            known[room] = _first_chance(outlook, queue)
        if chance := known[room]:
            chances.append(chance)
    heapify(chances)
    winners: dict[Queue, Usage] = {}
    first_cycle = chances[0][0] if chances else None
    while chances and chances[0][0] == first_cycle:
        *_, queue, usage = heappop(chances)
        if usage is None:
            break
        if fits(usage):
            add_usage(usage)
            winners[queue] = usage
        elif any(cell.parent and cell.parent.available() <= 0 for cell in usage):
            break  # The rest will hardly fare better, and it is always safe to stop.
    outlook.update({cell: cell.available() for cell in cells})
    for usage in winners.values():
        add_usage(usage, -1)
    return list(winners)


def _first_chance(outlook: bounds.Outlook, queue: Queue) -> Chance | None:
    if queue.problem is not None:
        return None
    for cycle, head in enumerate(queue.line.heads()):
        seniority, shape = (head.precedence, head.since_ms, head.order), head.shape
        if head.gang.id in shape.strays:
            return cycle, -1, *seniority, queue, None
        if bounds.bars_against(outlook, queue, shape) is None:
            if fit := in_first_flavors(queue, plan_of(outlook.catalog, queue, shape)):
                return cycle, fit.level, *seniority, queue, fit.usage
            return cycle, -1, *seniority, queue, None
    return None
