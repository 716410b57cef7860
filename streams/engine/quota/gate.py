"""The queue gate: gangs line up, and cycles reserve quota for them or preempt on their behalf."""

from collections.abc import Iterable

from streams.engine.catalog import Catalog
from streams.engine.context import Context
from streams.engine.nodes.fit import NodeFit
from streams.engine.outcomes import Outcomes
from streams.engine.quota.forest import QUEUE, Forest
from streams.engine.quota.ledger import Ledger
from streams.engine.quota.members import Queue
from streams.engine.quota.parking import Parking
from streams.engine.quota.settling import Settler
from streams.engine.quota.telling import Teller
from streams.engine.rows import Gang, Stage
from streams.events.outputs import GangWaiting
from streams.events.quantities import Amounts


class QueueGate:
    """Takes in each change, and marks the trees that it unsettles."""

    def __init__(
        self, context: Context, catalog: Catalog, fit: NodeFit, outcomes: Outcomes
    ) -> None:
        self._context, self._catalog = context, catalog
        self.forest = Forest(catalog)
        self._ledger = Ledger(context)
        self._teller = Teller(context, catalog, fit, self._ledger)
        self._parking = Parking(context, catalog, self._teller)
        self._settler = Settler(
            context, catalog, fit, outcomes, self._ledger, self._parking, self._teller
        )
        self.unsettled = self._settler.unsettled

    def restore(self, gangs: Iterable[Gang]) -> None:
        self.forest.rebuild()
        waiting = []
        for gang in gangs:
            if gang.reservation is not None:
                self._ledger.hold(self.queue_of(gang), gang)
            elif gang.stage is Stage.QUEUE:
                waiting.append(gang)
        self._ledger.check(self.forest.queues.values())
        self._parking.restore(self.forest, sorted(waiting, key=lambda gang: gang.order))

    def queue_of(self, gang: Gang) -> Queue:
        assert gang.queue is not None
        if self.forest.stale:
            self.refresh()
        return self.forest.queue(gang.queue)

    # Configuration

    def changed(self, kind: str, names: Iterable[str]) -> None:
        for name in names:
            self.forest.changed(kind, name)
        # With no gang there is nobody to wake, so a long list of manifests builds each tree once.
        if self._context.tables.gangs or self._context.tables.parked:
            self.refresh()

    def refresh(self) -> None:
        """Rebuild the trees whose manifests have changed, and wake them."""
        before = {
            name: (queue.problem and queue.problem.message, queue.spec.namespace_selector)
            for name, queue in self.forest.queues.items()
        }
        for tree in self.forest.rebuild():
            self.unsettled.add(tree)
            for queue in tree.queues:
                problem, selector = before.get(queue.name, (None, None))
                self._parking.wake_queue(queue)
                if selector != queue.spec.namespace_selector:
                    self._parking.reselect(queue)
                if problem != (queue.problem and queue.problem.message):
                    self._teller.all_arrived(queue)
                self._forget_if_unused(queue)

    def namespace_changed(self, before: dict[str, str], after: dict[str, str]) -> None:
        self.refresh()
        for queue in self.forest.queues.values():
            selector = queue.spec.namespace_selector
            if selector is not None and selector.matches(before) != selector.matches(after):
                if selector.matches(after):
                    self._parking.wake_queue(queue)
                    self._settler.wake(queue.tree)
                self._parking.reselect(queue)
                self.unsettled.add(queue.tree)

    def settings_changed(self) -> None:
        self.refresh()
        for queue in self.forest.queues.values():
            queue.line.forget_plans()
            self._parking.wake_queue(queue)
            self.unsettled.add(queue.tree)

    def _forget_if_unused(self, queue: Queue) -> None:
        line = queue.line
        if not (queue.exists or queue.holders.by_id or line.places or line.barred):
            self.forest.queues.pop(queue.name, None)

    # Gangs

    def enqueue(self, gang: Gang) -> None:
        queue = self.queue_of(gang)
        self._parking.enter(queue, gang)
        # Behind another head, or parked, it leaves the next cycle as the last one was.
        if (head := queue.line.head()) and head.gang is gang:
            self.unsettled.add(queue.tree)

    def withdraw(self, gang: Gang) -> None:
        queue = self.queue_of(gang)
        self._parking.withdraw(queue, gang)
        self.unsettled.add(queue.tree)
        self._forget_if_unused(queue)

    def requeue(self, gang: Gang) -> None:
        """Its size or priority has changed. It comes again alone, like an arrival."""
        queue = self.queue_of(gang)
        self._parking.leave(queue, gang)
        self._parking.enter(queue, gang)
        self.unsettled.add(queue.tree)

    def recount(self, gang: Gang) -> None:
        """A holder's size or priority has changed."""
        queue = self.queue_of(gang)
        self._ledger.release(queue, gang)
        self._ledger.hold(queue, gang)
        self._ledger.store(queue)
        self._settler.wake(queue.tree)

    def release(self, gang: Gang) -> None:
        queue, was_blocked = self.queue_of(gang), self._settler.is_blocked()
        self._ledger.release(queue, gang)
        self._ledger.store(queue)
        gang.reservation = None
        self._settler.wake(queue.tree)
        if was_blocked:
            self._unblock()
        if (
            queue.problem
            and not queue.holders.by_id
            and self._catalog.is_deleting(QUEUE, queue.name)
        ):
            self._catalog.remove(QUEUE, queue.name)
            self.forest.changed(QUEUE, queue.name)
            self.refresh()

    def leaving(self, gang: Gang) -> None:
        queue = self.queue_of(gang)
        self._ledger.resort(queue, gang)
        self.unsettled.add(queue.tree)

    def readiness_changed(self, gang: Gang) -> None:
        was_blocked = self._settler.is_blocked()
        self._ledger.note_readiness(gang)
        if was_blocked:
            self._unblock()

    def wake(self, queue_name: str) -> None:
        if queue := self.forest.queues.get(queue_name):
            self._settler.wake(queue.tree)

    def retry(self, queue_name: str) -> None:
        """Run cycles again, with no wake-up."""
        if queue := self.forest.queues.get(queue_name):
            self.unsettled.add(queue.tree)

    def nodes_freed(self) -> None:
        self.unsettled.update(queue.tree for queue in self._parking.wake_for_nodes())

    def borrowed(self, gang: Gang) -> Amounts:
        """The part of a holder that lies beyond its queue's quota."""
        over: Amounts = {}
        for cell, amount in self.queue_of(gang).holders.by_id[gang.id].usage.items():
            if amount and cell.borrows:
                over[cell.pair[1]] = over.get(cell.pair[1], 0) + min(
                    amount, cell.usage - cell.quota
                )
        return over

    def why(self, gang: Gang) -> GangWaiting:
        return self._teller.why(self.queue_of(gang), gang)

    def settle(self) -> None:
        self._settler.settle()

    def report(self) -> None:
        self._parking.store()
        self._teller.report()

    def _unblock(self) -> None:
        if not self._ledger.unready:
            self.unsettled.update(queue.tree for queue in self.forest.queues.values())
