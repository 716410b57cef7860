"""Running cycles until nothing more happens, and acting on their verdicts."""

from operator import attrgetter

from streams.engine.catalog import Catalog
from streams.engine.context import Context
from streams.engine.nodes.fit import NodeFit
from streams.engine.outcomes import Outcomes
from streams.engine.quota import reasons
from streams.engine.quota.cycle import Cycle, checks_for
from streams.engine.quota.heads import Heads
from streams.engine.quota.holders import is_staying
from streams.engine.quota.ledger import Ledger, charge_of
from streams.engine.quota.members import Tree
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
from streams.engine.rows import Gang, GangEviction, Reservation
from streams.engine.timers import Due

_gang = attrgetter("gang")


class Settler:
    """Cycles run only in trees that something has changed: elsewhere they would repeat the last."""

    def __init__(
        self,
        context: Context,
        catalog: Catalog,
        fit: NodeFit,
        outcomes: Outcomes,
        ledger: Ledger,
        parking: Parking,
        teller: Teller,
    ) -> None:
        self._context, self._catalog, self._fit, self._outcomes = context, catalog, fit, outcomes
        self._ledger, self._parking, self._teller = ledger, parking, teller
        self._heads = Heads(context, catalog, parking)
        self._to_wake: set[Tree] = set()
        self._last: dict[Tree, tuple[int, list[Gang]]] = {}  # cycle, within this settling
        self.unsettled: set[Tree] = set()

    def wake(self, tree: Tree) -> None:
        self._to_wake.add(tree)
        self.unsettled.add(tree)

    def is_blocked(self) -> bool:
        return bool(self._ledger.unready) and self._context.settings.queues.blocks_admission

    def settle(self) -> None:
        """Run cycles until one reserves nothing, marks no new victim and parks nobody."""
        while self.unsettled:
            while self._to_wake:
                if (tree := self._to_wake.pop()).parked and _is_current(tree):
                    self._parking.wake(tree, quota_decides=self._quota_decides())
            trees = list(self.unsettled)
            self.unsettled.clear()
            entries: list[Entry] = []
            only = None
            for tree in trees:
                if not tree.ready or not _is_current(tree):
                    continue
                heads = self._heads.of(tree, self.unsettled)
                if heads and not self._is_repeated(tree, heads):
                    only = None if entries else tree
                    entries += heads
            if entries:
                self._run_cycle(entries, only)
        self._last.clear()

    def _quota_decides(self) -> bool:
        return self._fit.mode == "none" and not self._context.settings.queues.blocks_admission

    def _is_repeated(self, tree: Tree, entries: list[Entry]) -> bool:
        """The same heads on the same tree get the same verdicts, unless the nodes have a say."""
        before = self._last.get(tree)
        self._last[tree] = tree.holders.version, list(map(_gang, entries))
        return before == self._last[tree] and self._fit.mode != "free"

    def _run_cycle(self, entries: list[Entry], only: Tree | None) -> None:
        settings = self._context.settings.queues
        cycle = Cycle(self._catalog, settings, self._fit, blocked=self.is_blocked())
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
        queue, gang, assignment = entry.queue, entry.gang, entry.assignment
        flavors = assignment.flavors
        self._parking.withdraw(queue, gang)
        self.unsettled.add(queue.tree)
        gang.reservation = Reservation(self._context.now_ms, assignment.counts, flavors)
        for check in checks_for(queue, flavors):
            gang.reservation.checks[check] = "Pending"
        gang.requeued_ms = None
        assignment.charge = assignment.charge or charge_of(queue, gang)
        self._ledger.hold_counted(queue, gang, assignment.charge)
        self._ledger.store(queue)

    def _requeue(self, entry: Entry) -> None:
        queue, verdict = entry.queue, entry.verdict
        if verdict is NO_NODES:
            self._parking.park(queue, entry.shape, for_nodes=True)
            self.unsettled.add(queue.tree)
        elif verdict is NO_QUOTA:
            if self._parking.turn_away(queue, entry.gang, entry.shape):
                self.unsettled.add(queue.tree)
                # A strict queue's head may only have lost its stickiness, and has yet to be told.
                self._last.pop(queue.tree, None)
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
