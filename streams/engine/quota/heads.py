"""The first half of a cycle: taking each queue's head, and nominating those that have a chance."""

from collections.abc import Iterable

from streams.engine.catalog import Catalog
from streams.engine.context import Context
from streams.engine.quota import bounds
from streams.engine.quota.assignment import in_first_flavors
from streams.engine.quota.flavors import Nomination
from streams.engine.quota.members import Tree
from streams.engine.quota.order import Entry
from streams.engine.quota.parking import Parking
from streams.engine.quota.plan import plan_of


class Heads:
    def __init__(self, context: Context, catalog: Catalog, parking: Parking) -> None:
        self._context, self._catalog, self._parking = context, catalog, parking

    def of(self, tree: Tree, changed: set[Tree]) -> list[Entry]:
        """The heads that must take a turn. Those that provably get nothing are sent back here.

        If that gives a queue another head, the tree is added to `changed`.
        """
        hopeful, hindering = [], []
        outlook = bounds.Outlook(self._catalog, self._context.settings.queues.fair_sharing)
        for queue in list(tree.ready.values()):
            if (place := queue.line.head()) is None:
                del tree.ready[queue.name]
                continue
            gang, shape = place[3], place[4]
            if shape.strays and gang.id in shape.strays:
                self._parking.bar(queue, gang)
                changed.add(tree)
            # A newcomer usually fits, and whoever had a chance usually still has. For them,
            # looking for a proof would be wasted.
            elif (
                not gang.reason
                or (shape.nominated and shape.nominated[2].succeeds)
                or bounds.bars_against(outlook, queue, shape) is None
            ):
                hopeful.append(Entry(queue, place, gang, shape))
            elif not bounds.is_inert(queue, outlook.fair):
                hindering.append(Entry(queue, place, gang, shape))
            elif self._parking.turn_away(queue, gang, shape):
                changed.add(tree)
        # Turns matter only to a head that succeeds.
        if not hopeful or not self._nominate(tree, hopeful):
            turns, refused = [], hopeful + hindering
        elif tree.yielding:  # Nor does one that fails matter to the others.
            turns = [entry for entry in hopeful if entry.assignment.succeeds]
            refused = [entry for entry in hopeful if not entry.assignment.succeeds]
        else:
            self._nominate(tree, hindering)
            turns, refused = hopeful + hindering, []
        for entry in refused:
            if self._parking.turn_away(entry.queue, entry.gang, entry.shape):
                changed.add(tree)
        return turns

    def _nominate(self, tree: Tree, entries: Iterable[Entry]) -> bool:
        """Whether any succeeds. A nomination stands until its tree's holders change."""
        any_succeeds, version = False, tree.holders.version
        for entry in entries:
            known = entry.shape.nominated
            if known is None or known[0] != version or known[1] is not entry.gang:
                queue, gang, shape = entry.queue, entry.gang, entry.shape
                plan = shape.plan or plan_of(self._catalog, queue, shape)
                # Whoever needed victims last time will hardly fit now.
                found = None if known and known[2].victims else in_first_flavors(queue, plan)
                found = found or Nomination(queue, gang, plan, self._context.settings.queues).best()
                known = shape.nominated = version, gang, found
            entry.assignment = known[2]
            if known[2].succeeds:
                any_succeeds = True
        return any_succeeds
