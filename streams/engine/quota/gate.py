"""The queue gate: gangs line up, and cycles reserve quota for them or preempt on their behalf."""

from collections.abc import Iterable
from operator import attrgetter

from streams.engine.catalog import Catalog
from streams.engine.context import Context
from streams.engine.nodes.fit import NodeFit
from streams.engine.outcomes import Outcomes
from streams.engine.quota import reasons
from streams.engine.quota.cycle import Cycle, checks_for
from streams.engine.quota.forest import QUEUE, Forest
from streams.engine.quota.heads import Heads
from streams.engine.quota.holders import is_staying
from streams.engine.quota.ledger import Ledger
from streams.engine.quota.members import Queue, Tree
from streams.engine.quota.order import (
    BLOCKED,
    NO_NODES,
    NO_QUOTA,
    PREEMPTS,
    RESERVES,
    SKIPPED,
    Entry,
)
from streams.engine.quota.parking import Parking
from streams.engine.quota.telling import Teller
from streams.engine.rows import Gang, GangEviction, Reservation, Stage
from streams.engine.timers import Due
from streams.events.outputs import GangWaiting
from streams.events.quantities import Amounts

_gang = attrgetter("gang")


class QueueGate:
    """Cycles run only in trees that something has changed: elsewhere they would repeat the last."""

    def __init__(
        self, context: Context, catalog: Catalog, fit: NodeFit, outcomes: Outcomes
    ) -> None:
        self._context, self._catalog, self._fit, self._outcomes = context, catalog, fit, outcomes
        self.forest = Forest(catalog)
        self._ledger = Ledger(context)
        self._teller = Teller(context, catalog, fit, self._ledger)
        self._parking = Parking(context, catalog, self._teller)
        self._heads = Heads(context, catalog, self._parking)
        self._to_wake: set[Tree] = set()
        self.unsettled: set[Tree] = set()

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
        return self.forest.queues.get(gang.queue) or self.forest.queue(gang.queue)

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
                    self._wake(queue)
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
        if (head := queue.line.head()) and head[3] is gang:
            self.unsettled.add(queue.tree)

    def withdraw(self, gang: Gang) -> None:
        queue = self.queue_of(gang)
        self._parking.leave(queue, gang)
        if gang.sticky:
            self._parking.stick(queue, None)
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
        self._wake(queue)

    def release(self, gang: Gang) -> None:
        queue, was_blocked = self.queue_of(gang), self._is_blocked()
        self._ledger.release(queue, gang)
        self._ledger.store(queue)
        gang.reservation = None
        self._wake(queue)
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
        was_blocked = self._is_blocked()
        self._ledger.note_readiness(gang)
        if was_blocked:
            self._unblock()

    def wake(self, queue_name: str) -> None:
        if queue := self.forest.queues.get(queue_name):
            self._wake(queue)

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

    def _wake(self, queue: Queue) -> None:
        self._to_wake.add(queue.tree)
        self.unsettled.add(queue.tree)

    def _is_blocked(self) -> bool:
        return bool(self._ledger.unready) and self._context.settings.queues.blocks_admission

    def _quota_decides(self) -> bool:
        return self._fit.mode == "none" and not self._context.settings.queues.blocks_admission

    def _unblock(self) -> None:
        if not self._ledger.unready:
            self.unsettled.update(queue.tree for queue in self.forest.queues.values())

    # Settling

    def settle(self) -> None:
        """Run cycles until one reserves nothing, marks no new victim and parks nobody."""
        last: dict[Tree, tuple[int, list[Gang]]] = {}
        while self.unsettled:
            while self._to_wake:
                if (tree := self._to_wake.pop()).parked and _is_current(tree):
                    self._parking.wake(tree, quota_decides=self._quota_decides())
            trees, self.unsettled = self.unsettled, set()
            entries: list[Entry] = []
            only = None
            for tree in trees:
                if not tree.ready or not _is_current(tree):
                    continue
                heads = self._heads.of(tree, self.unsettled)
                if heads and not self._is_repeated(tree, heads, last):
                    only = None if entries else tree
                    entries += heads
            if entries:
                self._run_cycle(entries, only)

    def _is_repeated(
        self, tree: Tree, entries: list[Entry], last: dict[Tree, tuple[int, list[Gang]]]
    ) -> bool:
        """The same heads on the same tree get the same verdicts, unless the nodes have a say."""
        before, last[tree] = last.get(tree), (tree.holders.version, list(map(_gang, entries)))
        return before == last[tree] and self._fit.mode != "free"

    def report(self) -> None:
        self._parking.store()
        self._teller.report()

    def _run_cycle(self, entries: list[Entry], only: Tree | None) -> None:
        settings = self._context.settings.queues
        cycle = Cycle(self._catalog, settings, self._fit, blocked=self._is_blocked())
        turns = cycle.run(entries, only)
        # Every reservation is on the books before any other step can release one or read them.
        acting = []
        for entry in turns:
            if entry.verdict is SKIPPED:
                self._teller.stays_ready(entry)
            elif entry.verdict is RESERVES:
                self._reserve(entry)
                acting.append(entry)
            else:
                self._requeue(entry)
                acting.append(entry)
        for entry in acting:
            if entry.verdict is RESERVES:
                self._outcomes.quota_reserved(entry.gang)
            elif entry.verdict is PREEMPTS:
                self._preempt(entry)

    def _reserve(self, entry: Entry) -> None:
        queue, gang, flavors = entry.queue, entry.gang, entry.assignment.flavors
        self.withdraw(gang)
        gang.reservation = Reservation(self._context.now_ms, list(entry.assignment.counts), flavors)
        gang.reservation.checks = dict.fromkeys(checks_for(queue, flavors), "Pending")
        gang.requeued_ms = None
        self._ledger.hold(queue, gang, counted=True)
        self._ledger.store(queue)

    def _requeue(self, entry: Entry) -> None:
        queue, verdict = entry.queue, entry.verdict
        if verdict is NO_NODES:
            self._parking.park(queue, entry.shape, for_nodes=True)
            self.unsettled.add(queue.tree)
        elif verdict is NO_QUOTA:
            if self._parking.turn_away(queue, entry.gang, entry.shape):
                self.unsettled.add(queue.tree)
        else:
            # In a strict queue only gangs that no node fits are parked. Waking, they would spend
            # the turn in which the preemptor must take its victims' place.
            strict = queue.spec.queueing_strategy == "StrictFIFO"
            if verdict is not BLOCKED and (queue.line.parked or not strict):
                self._parking.stick(queue, entry.gang)
            self._teller.stays_ready(entry)

    def _preempt(self, entry: Entry) -> None:
        """Each victim that leaves unsettles the tree again."""
        context = self._context
        for holder in filter(is_staying, entry.assignment.victims):
            gang, ground = holder.gang, entry.assignment.victims[holder]
            if gang.eviction is None and not (gang.named and context.settings.dry_run):
                message = reasons.preempted(entry, holder, ground)
                eviction = GangEviction(ground.reason, message, entry.gang.id, context.now_ms)
                self._outcomes.preempt(gang, eviction, (Due.QUEUE, entry.queue.name))


def _is_current(tree: Tree) -> bool:
    """A rebuild replaces a tree, and unsettles the new one."""
    return bool(tree.queues) and tree.queues[0].tree is tree
