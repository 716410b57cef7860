"""The first half of a cycle: taking each queue's head, and nominating those that have a chance."""

from streams.engine.catalog import Catalog
from streams.engine.context import Context
from streams.engine.quota import bounds
from streams.engine.quota.assignment import in_first_flavors
from streams.engine.quota.flavors import nominate
from streams.engine.quota.line import Place
from streams.engine.quota.members import Queue, Tree
from streams.engine.quota.order import Entry
from streams.engine.quota.parking import Parking
from streams.engine.quota.plan import plan_of


class Heads:
    def __init__(self, context: Context, catalog: Catalog, parking: Parking) -> None:
        self._context, self._catalog, self._parking = context, catalog, parking

    def of(self, tree: Tree, changed: set[Tree]) -> list[Entry]:
        """The heads that must take a turn. The others get nothing, and are sent back here.

        If that gives a queue another head, the tree is added to `changed`.
        """
        hopeful: list[Entry] = []
        hindering: list[tuple[Queue, Place]] = []
        outlook = bounds.Outlook(self._catalog, self._context.settings.queues.fair_sharing)
        for queue in list(tree.ready.values()):
            if (place := queue.line.head()) is None:
                del tree.ready[queue.name]
                continue
            gang, shape = place.gang, place.shape
            if shape.strays and gang.id in shape.strays:
                self._parking.bar(queue, gang)
                changed.add(tree)
                continue
            # A newcomer usually fits, and whoever had a chance usually still has. For them,
            # looking for a proof would be wasted.
            has_chance = (
                not gang.reason
                or (shape.nominated and shape.nominated[2].succeeds)
                or bounds.bars_against(outlook, queue, shape) is None
            )
            if has_chance and (entry := self._entry(queue, place)).assignment.succeeds:
                hopeful.append(entry)
            elif not bounds.is_inert(queue, outlook.fair):
                hindering.append((queue, place))
            elif self._parking.turn_away(queue, gang, shape):
                changed.add(tree)
        # Turns matter only to a head that succeeds.
        if hopeful:
            return hopeful + [self._entry(*head) for head in hindering] if hindering else hopeful
        for queue, place in hindering:
            if self._parking.turn_away(queue, place.gang, place.shape):
                changed.add(tree)
        return []

    def _entry(self, queue: Queue, place: Place) -> Entry:
        """A nomination stands until its tree's holders change."""
        gang, shape, version = place.gang, place.shape, queue.tree.holders.version
        known = shape.nominated
        if known is None or known[0] != version or known[1] is not gang:
            plan = shape.plan or plan_of(self._catalog, queue, shape)
            # Whoever needed victims last time will hardly fit now.
            found = None if known and known[2].victims else in_first_flavors(queue, plan)
            found = found or nominate(queue, gang, plan, self._context.settings.queues)
            known = shape.nominated = version, gang, found
        return Entry(queue, place, gang, shape, known[2])
