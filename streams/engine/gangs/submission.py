"""From `gang.submitted` to a row, and the gangs that no configuration could let run."""

import bisect
from sys import intern

from streams.engine.pools.tree import ROOT, PoolTree
from streams.engine.rows import Gang, TaskSet
from streams.events.inputs import GangSubmitted
from streams.events.quantities import PODS, parse_amounts
from streams.events.times import parse_duration

_MAX_POD_SETS = 18  # Kueue's limit


def new_gang(event: GangSubmitted, order: int, now_ms: int) -> Gang:
    tasks = [
        TaskSet(
            task.name,
            task.count,
            task.count,
            parse_amounts(task.requests),
            task.min_count,
            task.node_selector or None,
            task.affinity,
            task.tolerations,
        )
        for task in event.tasks
    ]
    limit = event.max_execution_time
    return Gang(
        event.gang,
        order,
        now_ms,
        tasks,
        intern(event.namespace),
        event.pool,
        event.queue,
        event.local_queue,
        event.priority if event.priority is not None or event.priority_class else 0,
        event.priority_class,
        event.preemptible,
        event.revocable,
        event.controller,
        None if limit is None else parse_duration(limit),
    )


def flaw_of(event: GangSubmitted, pools: PoolTree) -> tuple[str, str] | None:
    """The reason and the message of a `gang.rejected`, if there is to be one."""
    if not event.tasks or (event.pool and not any(task.count for task in event.tasks)):
        return "NoTasks", "The gang has no tasks. List at least one."
    if (event.queue or event.local_queue) and (flaw := _queue_flaw(event)):
        return "InvalidTasks", flaw
    if event.pool:
        if event.pool == ROOT or ((pool := pools.pools.get(event.pool)) and pool.children):
            message = f"Only leaf pools take gangs, and {event.pool} is not one. Name one below it."
            return "NotALeafPool", message
        if flaw := _pool_flaw(event):
            return "InvalidFlags", flaw
    return None


def _queue_flaw(event: GangSubmitted) -> str | None:
    elastic = 0
    for task in event.tasks:
        elastic += task.min_count is not None
        if PODS in task.requests:
            return "A queue counts pods by itself. Remove pods from the requests."
    if elastic > 1:
        return "Only one of a gang's tasks may have a minCount. Remove the others."
    if len(event.tasks) > _MAX_POD_SETS:
        return f"A queue takes at most {_MAX_POD_SETS} entries in tasks. Merge some with count."
    return None


def _pool_flaw(event: GangSubmitted) -> str | None:
    if event.revocable and not event.preemptible:
        return "A revocable gang must be preemptible. Change one of the two flags."
    if event.revocable and event.controller:
        return "A controller cannot be revocable. Change one of the two flags."
    if event.controller and sum(task.count for task in event.tasks) > 1:
        return "A controller gang has exactly one task. Submit the others as their own gang."
    return None


def finish_task(task: TaskSet, index: int) -> bool:
    """Note one finished index, and return whether it is news."""
    if bisect.bisect_right(task.finished, index) % 2:
        return False
    # An edge that is already there joins two runs, so it goes; one that is not is added.
    task.finished = tuple(sorted({*task.finished} ^ {index, index + 1}))
    task.left -= 1
    return True
