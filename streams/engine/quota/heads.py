"""The first half of a cycle: taking each queue's head, and nominating those that have a chance."""

from collections.abc import Iterable

from streams.engine.catalog import Catalog
from streams.engine.quota import bounds
from streams.engine.quota.flavors import Nomination
from streams.engine.quota.members import Tree
from streams.engine.quota.order import Entry
from streams.engine.quota.parking import Parking
from streams.engine.quota.plan import plan_of
from streams.events.manifests.settings import QueueSettings


class Heads:
    """Make one for each cycle."""

    def __init__(self, catalog: Catalog, settings: QueueSettings, parking: Parking) -> None:
        self._catalog, self._settings, self._parking = catalog, settings, parking
        self._outlook = bounds.Outlook(catalog, settings.fair_sharing)
        self.changed: set[Tree] = set()  # in which a queue now has another head

    def of(self, tree: Tree) -> list[Entry]:
        """The heads that must take a turn. Those that provably get nothing are sent back here."""
        hopeful, hindering = [], []
        for queue in list(tree.ready.values()):
            if (head := queue.line.head()) is None:
                del tree.ready[queue.name]
                continue
            gang, shape = head
            if gang.id in shape.strays:
                self._parking.bar(queue, gang)
                self.changed.add(tree)
            # A newcomer usually fits, and then looking for a proof would be wasted.
            elif not gang.reason or bounds.bars_against(self._outlook, queue, shape) is None:
                hopeful.append(Entry(queue, gang, shape))
            elif not bounds.is_inert(queue, self._outlook.fair):
                hindering.append(Entry(queue, gang, shape))
            elif self._parking.turn_away(queue, gang, shape):
                self.changed.add(tree)
        # Turns matter only to a head that succeeds.
        if self._nominate(hopeful):
            self._nominate(hindering)
            return hopeful + hindering
        for entry in hopeful + hindering:
            if self._parking.turn_away(entry.queue, entry.gang, entry.shape):
                self.changed.add(tree)
        return []

    def _nominate(self, entries: Iterable[Entry]) -> bool:
        """Whether any succeeds. A nomination stands until its tree's holders change."""
        any_succeeds = False
        for entry in entries:
            queue, gang, shape = entry.queue, entry.gang, entry.shape
            question = (queue.tree.version, gang)
            if shape.nominated is None or shape.nominated[0] != question:
                plan = plan_of(self._catalog, queue, shape)
                shape.nominated = question, Nomination(queue, gang, plan, self._settings).best()
            entry.assignment = assignment = shape.nominated[1]
            any_succeeds |= assignment.succeeds
        return any_succeeds
