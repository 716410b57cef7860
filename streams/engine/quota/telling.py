"""Telling queued gangs why they wait, once the queues have settled and only where it is news."""

from streams.engine.catalog import Catalog
from streams.engine.context import Context
from streams.engine.nodes.fit import NodeFit
from streams.engine.nodes.packing import demands_of
from streams.engine.quota import reasons
from streams.engine.quota.assignment import Assignment
from streams.engine.quota.flavors import nominate
from streams.engine.quota.holders import is_staying
from streams.engine.quota.ledger import Ledger
from streams.engine.quota.line import Shape
from streams.engine.quota.members import Queue
from streams.engine.quota.order import BLOCKED, DEFERRED, PREEMPTS, Entry
from streams.engine.quota.plan import plan_of
from streams.engine.rows import Gang
from streams.events.outputs import GangWaiting, WaitReason

# A busy cluster swings between these two, and only a shape's head is told of each swing.
_NO_ROOM = (WaitReason.WAITING_FOR_QUOTA, WaitReason.NO_NODE_FITS)
_NO_QUOTA = (
    WaitReason.WAITING_FOR_QUOTA,
    WaitReason.EXCEEDS_MAX_QUOTA,
    WaitReason.NO_MATCHING_FLAVOR,
)


class Teller:
    def __init__(self, context: Context, catalog: Catalog, fit: NodeFit, ledger: Ledger) -> None:
        self._context, self._catalog, self._fit, self._ledger = context, catalog, fit, ledger
        self._arrived: dict[str, tuple[Queue, Gang]] = {}
        self._parked: dict[Shape, Queue] = {}
        self._heads: dict[str, Entry] = {}

    def arrived(self, queue: Queue, gang: Gang) -> None:
        self._arrived[gang.id] = (queue, gang)

    def all_arrived(self, queue: Queue) -> None:
        for gang in queue.line.in_order():
            self.arrived(queue, gang)

    def parked(self, queue: Queue, shape: Shape) -> None:
        # Parking again for quota is news to nobody, if all were told so under this configuration.
        if shape.untold or shape.told_as not in _NO_QUOTA or queue.line.parked[shape.digest]:
            self._parked[shape] = queue

    def stays_ready(self, entry: Entry) -> None:
        self._heads[entry.gang.id] = entry

    def left(self, gang: Gang) -> None:
        self._arrived.pop(gang.id, None)
        self._heads.pop(gang.id, None)

    def report(self) -> None:
        if self._parked:
            for shape, queue in self._parked.items():
                if shape.places and shape.digest in queue.line.parked:
                    self._tell_shape(queue, shape)
            self._parked.clear()
        if self._heads:
            for entry in self._heads.values():
                if entry.shape.digest not in entry.queue.line.parked:
                    self._arrived.pop(entry.gang.id, None)
                    self._tell_head(entry)
            self._heads.clear()
        if self._arrived:
            for queue, gang in self._arrived.values():
                place = queue.line.places.get(gang.id)
                if place is None or place.shape.digest not in queue.line.parked:
                    self._tell(queue, gang, self.why(queue, gang))
            self._arrived.clear()

    def why(self, queue: Queue, gang: Gang) -> GangWaiting:
        """As of now, whatever it was last told."""
        if queue.problem is not None:
            return queue.problem
        if gang.barred or gang.id in (shape := queue.line.places[gang.id].shape).strays:
            return reasons.stray(queue, gang)
        head = queue.line.head()
        if head is None or shape.digest in queue.line.parked:
            return self._why_parked(queue, shape)
        if head.gang is not gang:
            return reasons.behind(queue, head.gang)
        entry = Entry(queue, head, gang, shape, self._nominate(queue, shape, gang))
        if entry.assignment.victims:
            entry.verdict = PREEMPTS
        elif gang.reason is WaitReason.WAITING_FOR_PODS_READY and self._ledger.unready:
            entry.verdict = BLOCKED
        return self._why_head(entry)

    def _tell_shape(self, queue: Queue, shape: Shape) -> None:
        if queue.line.parked[shape.digest]:
            reason = WaitReason.NO_NODE_FITS
        elif shape.told_as in _NO_QUOTA:
            reason = shape.told_as
        else:
            reason = self._kind_of_wait(queue, shape)
        alike = _NO_ROOM if reason in _NO_ROOM else (reason,)
        gangs = shape.untold.values() if shape.told_as in alike else (p.gang for p in shape.places)
        untold = [gang for gang in gangs if gang.reason not in alike]
        if shape.head.reason is not reason:
            untold.append(shape.head)
        if untold:
            why = self._why_parked(queue, shape)
            for gang in untold:
                self._context.tell(gang, why)
        shape.told_as = reason
        shape.untold.clear()

    def _tell_head(self, entry: Entry) -> None:
        if entry.verdict is PREEMPTS and self._held_by(entry):
            reason = WaitReason.EVICTIONS_HELD
        elif entry.verdict in (PREEMPTS, DEFERRED):
            reason = WaitReason.WAITING_FOR_PREEMPTED
        elif entry.verdict is BLOCKED:
            reason = WaitReason.WAITING_FOR_PODS_READY
        else:
            reason = self._kind_of_wait(entry.queue, entry.shape)
        if reason is not entry.gang.reason:
            self._tell(entry.queue, entry.gang, self._why_head(entry))

    def _tell(self, queue: Queue, gang: Gang, why: GangWaiting) -> None:
        self._context.tell(gang, why)
        if place := queue.line.places.get(gang.id):
            place.shape.untold[gang.id] = gang

    def _why_head(self, entry: Entry) -> GangWaiting:
        plan = plan_of(self._catalog, entry.queue, entry.shape)
        if entry.verdict in (PREEMPTS, DEFERRED):
            return reasons.preempting(entry, plan, held=self._held_by(entry))
        if entry.verdict is BLOCKED:
            return reasons.blocked(min(self._ledger.unready))
        return reasons.no_quota(entry.queue, plan)

    def _why_parked(self, queue: Queue, shape: Shape) -> GangWaiting:
        if not queue.line.parked[shape.digest]:
            return reasons.no_quota(queue, plan_of(self._catalog, queue, shape))
        gang, assignment = shape.head, self._nominate(queue, shape, shape.head)
        flavors = assignment.flavors if assignment.possible else []
        return self._fit.why_not(gang, demands_of(self._catalog, gang, assignment.counts, flavors))

    def _nominate(self, queue: Queue, shape: Shape, gang: Gang) -> Assignment:
        plan = plan_of(self._catalog, queue, shape)
        return nominate(queue, gang, plan, self._context.settings.queues)

    def _held_by(self, entry: Entry) -> str | None:
        for holder in filter(is_staying, entry.assignment.victims):
            if holder.gang.eviction is None:
                if self._context.settings.dry_run:
                    return "dryRun is on, so nobody leaves"
                return "evictions.maxPerMinute holds that back for now"
        return None

    def _kind_of_wait(self, queue: Queue, shape: Shape) -> WaitReason:
        plan = shape.plan or plan_of(self._catalog, queue, shape)
        return plan.wait or reasons.kind_of_wait(plan)
