"""Who holds quota: each queue's holders, its cells' usage, and the `queue_usage` table."""

from collections.abc import Iterable

from streams.engine.context import Context
from streams.engine.quota.cells import Usage, add_usage
from streams.engine.quota.members import Queue
from streams.engine.rows import Gang, QueueUsage
from streams.engine.tables import CorruptState
from streams.events.quantities import MILLI, PODS, Amounts


def _charge(queue: Queue, gang: Gang) -> Usage:
    """What a holder is charged: its unfinished tasks, up to the number reserved."""
    assert gang.reservation is not None
    usage: Usage = {}
    for task, count, flavors in zip(gang.tasks, gang.counts, gang.reservation.flavors, strict=True):
        for resource, flavor in flavors.items():
            cell = queue.cell((flavor, resource))
            each = MILLI if resource == PODS else task.requests[resource]
            usage[cell] = usage.get(cell, 0) + each * count
    return usage


def usage_by_flavor(queue: Queue) -> dict[str, Amounts]:
    by_flavor: dict[str, Amounts] = {}
    for (flavor, resource), cell in queue.cells.items():
        if cell.usage:
            by_flavor.setdefault(flavor, {})[resource] = cell.usage
    return by_flavor


class Ledger:
    def __init__(self, context: Context) -> None:
        self._table = context.tables.queue_usage
        self.unready: set[str] = set()  # holders whose pods do not all run

    def hold(self, queue: Queue, gang: Gang, *, counted: bool = False) -> None:
        """With `counted`, a cycle has already put its usage on the tree."""
        usage = _charge(queue, gang)
        queue.add_holder(gang, usage)
        if not counted:
            add_usage(usage)
        self.note_readiness(gang)

    def release(self, queue: Queue, gang: Gang) -> None:
        add_usage(queue.remove_holder(gang), -1)
        self.unready.discard(gang.id)

    def resort(self, queue: Queue, gang: Gang) -> None:
        """It has been told to leave, which makes it the first candidate for others too."""
        queue.add_holder(gang, queue.remove_holder(gang))

    def note_readiness(self, gang: Gang) -> None:
        ready = gang.started and gang.unready_ms is None
        (self.unready.discard if ready else self.unready.add)(gang.id)

    def store(self, queue: Queue) -> None:
        if usage := usage_by_flavor(queue):
            self._table[queue.name] = QueueUsage(usage)
        elif queue.name in self._table:
            del self._table[queue.name]

    def check(self, queues: Iterable[Queue]) -> None:
        counted = {queue.name: usage for queue in queues if (usage := usage_by_flavor(queue))}
        for name in sorted(self._table.keys() | counted.keys()):
            if name not in self._table or self._table[name].usage != counted.get(name):
                raise CorruptState(f"queue_usage for {name} differs from its gangs' sum")
