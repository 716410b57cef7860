"""Who holds quota: each queue's holders, its cells' usage, and the `queue_usage` table."""

from collections.abc import Iterable

from streams.engine.context import Context
from streams.engine.quota.cells import Usage, add_usage
from streams.engine.quota.holders import Charge
from streams.engine.quota.members import Queue
from streams.engine.rows import Gang, QueueUsage
from streams.engine.tables import CorruptState
from streams.events.quantities import MILLI, PODS, Amounts


def charge_of(queue: Queue, gang: Gang) -> Charge:
    """What a holder is charged: its unfinished tasks, up to the number reserved."""
    assert gang.reservation is not None
    usage: Usage = {}
    for number, count in enumerate(gang.counts):
        for resource, flavor in gang.reservation.flavors[number].items():
            cell = queue.cell((flavor, resource))
            each = MILLI if resource == PODS else gang.tasks[number].requests[resource]
            usage[cell] = usage.get(cell, 0) + each * count
    return Charge(usage, {cell.pair: amount for cell, amount in usage.items()})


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

    def hold(self, queue: Queue, gang: Gang) -> None:
        charge = charge_of(queue, gang)
        add_usage(charge.usage)
        self.hold_counted(queue, gang, charge)

    def hold_counted(self, queue: Queue, gang: Gang, charge: Charge) -> None:
        """For one whose usage is on the tree already."""
        queue.add_holder(gang, charge)
        self.note_readiness(gang)

    def release(self, queue: Queue, gang: Gang) -> None:
        add_usage(queue.remove_holder(gang).usage, -1)
        self.unready.discard(gang.id)

    def resort(self, queue: Queue, gang: Gang) -> None:
        """It has been told to leave, which makes it the first candidate for others too."""
        holder = queue.remove_holder(gang)
        queue.add_holder(gang, Charge(holder.usage, holder.amounts))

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
