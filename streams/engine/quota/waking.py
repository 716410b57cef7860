"""Whom a wake-up need reach: not a queue whose shapes would all be turned away and park again."""

from math import inf

from streams.engine.quota import bounds
from streams.engine.quota.cells import Cell
from streams.engine.quota.members import Queue, Tree
from streams.engine.quota.race import run_race

_RACE_FROM = 5  # Fewer queues than this are quicker to wake.


def worth_waking(outlook: bounds.Outlook, tree: Tree, *, quota_decides: bool) -> list[Queue]:
    """`quota_decides` says that a gang which has the quota is sure to reserve it."""
    queues, winners = _past_their_bars(outlook, list(tree.parked.values())), []
    if len(queues) >= _RACE_FROM and tree.yielding and quota_decides and not outlook.fair:
        winners = run_race(outlook, tree, [*{*queues, *tree.ready.values()}])
    if winners:
        queues = _past_their_bars(outlook, [queue for queue in queues if queue not in winners])
    return winners + [queue for queue in queues if not _stays_parked(outlook, queue)]


def _past_their_bars(outlook: bounds.Outlook, queues: list[Queue]) -> list[Queue]:
    """Leave out the queues that were found to stay parked, if the same bars still stand."""
    left = []
    for queue in queues:
        if queue.bars is None:
            left.append(queue)
            continue
        for cell, needed in queue.bars:
            if outlook[cell] >= needed:
                left.append(queue)
                break
    return left


def _stays_parked(outlook: bounds.Outlook, queue: Queue) -> bool:
    """Whether every shape would only park again, leaving the line exactly as it is."""
    line = queue.line
    if not 0 < len(line.parked) == len(line.shapes) or line.head() or any(line.parked.values()):
        return False
    lowest: dict[Cell, float] = {}
    for shape in reversed(line.shapes):  # The last in line tend to be the first to fit.
        if (bars := bounds.bars_against(outlook, queue, shape)) is None:
            return False
        for cell, needed in bars:
            lowest[cell] = min(needed, lowest.get(cell, inf))
    queue.bars = list(lowest.items())
    return True
