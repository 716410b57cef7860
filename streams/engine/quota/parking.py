"""Which waiting gangs are ready and which are parked, and waking them."""

from streams.engine.catalog import Catalog
from streams.engine.context import Context
from streams.engine.quota import bounds
from streams.engine.quota.assignment import Assignment
from streams.engine.quota.forest import Forest
from streams.engine.quota.line import Shape
from streams.engine.quota.members import Queue, Tree
from streams.engine.quota.order import Entry
from streams.engine.quota.telling import Teller
from streams.engine.quota.waking import worth_waking
from streams.engine.rows import Gang, Parked

_REMEMBERED_NAMESPACES = 1024


class Parking:
    def __init__(self, context: Context, catalog: Catalog, teller: Teller) -> None:
        self._context, self._catalog, self._teller = context, catalog, teller
        self._unstored: set[Queue] = set()
        self._for_nodes: set[Queue] = set()  # that may have a shape parked for room on the nodes

    def restore(self, forest: Forest, gangs: list[Gang]) -> None:
        for key, row in self._context.tables.parked.items():
            name, _, digest = key.rpartition("/")
            queue = forest.queue(name)
            queue.line.parked[digest] = queue.line.stored[digest] = row.for_nodes
            queue.tree.parked[name] = queue
            if row.for_nodes:
                self._for_nodes.add(queue)
        for gang in gangs:
            queue = forest.queue(gang.queue or "")
            if gang.sticky:
                queue.line.sticky = gang
            if gang.barred:
                queue.line.barred[gang.id] = gang
            else:
                self._line_up(queue, gang, queue.line.shape_of(gang))

    def enter(self, queue: Queue, gang: Gang) -> None:
        """An arrival whose shape is parked is parked with it."""
        shape = queue.line.shape_of(gang)
        self._line_up(queue, gang, shape)
        self._teller.arrived(queue, gang)
        if shape.digest in queue.line.parked:
            self._teller.parked(queue, shape)
            if gang.id in shape.strays:
                self.bar(queue, gang)

    def withdraw(self, queue: Queue, gang: Gang) -> None:
        """It leaves the line for good, and with it any claim on the turn."""
        self.leave(queue, gang)
        if gang.sticky:
            self.stick(queue, None)

    def leave(self, queue: Queue, gang: Gang) -> None:
        self._teller.left(gang)
        if gang.barred:
            gang.barred = False
            del queue.line.barred[gang.id]
            return
        shape = queue.line.remove(gang)
        queue.bars = None
        if not queue.line.shapes:
            queue.tree.ready.pop(queue.name, None)
        if shape.digest in queue.line.parked:
            self._teller.parked(queue, shape)  # It may have a new head.

    def park(self, queue: Queue, shape: Shape, *, for_nodes: bool) -> None:
        queue.line.parked[shape.digest] = for_nodes
        queue.tree.parked[queue.name] = queue
        if queue.line.head() is None:
            queue.tree.ready.pop(queue.name, None)
        self._unstored.add(queue)
        if for_nodes:
            self._for_nodes.add(queue)
            queue.bars = None
        self._teller.parked(queue, shape)
        if shape.strays:
            for gang in list(shape.strays.values()):
                self.bar(queue, gang)

    def turn_away(self, queue: Queue, gang: Gang, shape: Shape) -> bool:
        """For a head that got no quota. Return whether the line has changed; a strict one stays."""
        if queue.spec.queueing_strategy == "StrictFIFO":
            if gang.sticky:  # It is no longer preempting, so the order is strict again.
                self.stick(queue, None)
                return True
            nothing = Assignment([], succeeds=False, possible=False)
            self._teller.stays_ready(Entry(queue, queue.line.places[gang.id], gang, shape, nothing))
            return False
        self.park(queue, shape, for_nodes=False)
        return True

    def bar(self, queue: Queue, gang: Gang) -> None:
        """No wake-up reaches it until the queue selects its namespace."""
        self.leave(queue, gang)
        gang.barred = True
        queue.line.barred[gang.id] = gang
        self._context.save(gang)
        self._teller.arrived(queue, gang)

    def stick(self, queue: Queue, gang: Gang | None) -> None:
        """Make a gang the one that keeps the turn, or nobody."""
        if queue.line.sticky is not gang:
            for changed in filter(None, (queue.line.sticky, gang)):
                changed.sticky = changed is gang
                self._context.save(changed)
            queue.line.sticky = gang
            queue.line.chances.clear()

    def reselect(self, queue: Queue) -> None:
        """The queue's selector, or a namespace's labels, have changed."""
        queue.selected.clear()
        queue.line.chances.clear()
        for gang, shape in [(place.gang, place.shape) for place in queue.line.places.values()]:
            if self._selects(queue, gang.namespace):
                if shape.strays.pop(gang.id, None):
                    self._teller.arrived(queue, gang)
            elif shape.digest in queue.line.parked:
                self.bar(queue, gang)
            else:
                shape.strays[gang.id] = gang
                self._teller.arrived(queue, gang)
        for gang in list(queue.line.barred.values()):
            if self._selects(queue, gang.namespace):
                self.leave(queue, gang)
                self.enter(queue, gang)
                self._context.save(gang)

    def wake(self, tree: Tree, *, quota_decides: bool) -> None:
        """Ready the tree's parked shapes, except in queues where all would only park again."""
        fair = self._context.settings.queues.fair_sharing
        outlook = bounds.Outlook(self._catalog, fair)
        for queue in worth_waking(outlook, tree, quota_decides=quota_decides):
            self.wake_queue(queue)
        if tree.yielding:
            return
        # The heads of the rest get nothing, but could hinder another's in the same cycle.
        bystanders = [queue for queue in tree.parked.values() if not bounds.is_inert(queue, fair)]
        if bystanders and any(queue.line.head() for queue in tree.ready.values()):
            for queue in bystanders:
                self.wake_queue(queue)

    def wake_queue(self, queue: Queue) -> None:
        queue.line.wake()
        queue.bars = None
        queue.tree.parked.pop(queue.name, None)
        self._for_nodes.discard(queue)
        self._readied(queue)

    def wake_for_nodes(self) -> list[Queue]:
        woken, self._for_nodes = list(self._for_nodes), set()
        for queue in woken:
            queue.line.wake(for_nodes_only=True)
            self._readied(queue)
        return woken

    def store(self) -> None:
        """A shape that woke and parked again in one settling costs no write."""
        table = self._context.tables.parked
        for queue in self._unstored:
            line = queue.line
            if line.parked != line.stored:
                for digest in line.stored.keys() - line.parked.keys():
                    del table[f"{queue.name}/{digest}"]
                for digest, for_nodes in line.parked.items() - line.stored.items():
                    table[f"{queue.name}/{digest}"] = Parked(for_nodes)
                line.stored = dict(line.parked)
        self._unstored.clear()

    def _readied(self, queue: Queue) -> None:
        self._unstored.add(queue)
        if queue.problem is None and queue.line.shapes:
            queue.tree.ready[queue.name] = queue

    def _line_up(self, queue: Queue, gang: Gang, shape: Shape) -> None:
        queue.line.add(gang, shape)
        if not self._selects(queue, gang.namespace):
            shape.strays[gang.id] = gang
        if shape.digest not in queue.line.parked:
            queue.bars = None
            if queue.problem is None:
                queue.tree.ready[queue.name] = queue

    def _selects(self, queue: Queue, namespace: str) -> bool:
        if (selected := queue.selected.get(namespace)) is None:
            if len(queue.selected) >= _REMEMBERED_NAMESPACES:
                queue.selected.clear()
            selector, labels = (
                queue.spec.namespace_selector,
                self._catalog.namespace_labels(namespace),
            )
            selected = queue.selected[namespace] = selector is not None and selector.matches(labels)
        return selected
