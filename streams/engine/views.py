"""Reading a cluster's state, for snapshots, explanations, metrics and the console.

Nothing here changes a later output. Rows that it returns are the engine's own: only read them.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from msgspec.structs import astuple, replace

from streams.engine.amounts import total
from streams.engine.catalog import Catalog
from streams.engine.context import Context
from streams.engine.gangs.lifecycle import Lifecycle
from streams.engine.nodes.inventory import Inventory
from streams.engine.pools.leaf import Leaf
from streams.engine.pools.tree import Pool
from streams.engine.quota.cells import Cell
from streams.engine.quota.forest import COHORT, Forest
from streams.engine.quota.members import Member
from streams.engine.rows import Gang, Lane, Pod, Stage
from streams.engine.suppression.walk import Suppression
from streams.events.outputs import (
    CohortState,
    GangWaiting,
    NodeState,
    Numbers,
    PoolState,
    QueueState,
    Snapshot,
)
from streams.events.quantities import CPU, Amounts, to_number, to_numbers

_DIMENSIONS = ("total", "preemptible", "nonPreemptible", "controller", "slack", "nonSlack")


class Squeeze(NamedTuple):
    """A node's reclaimed pods, in the order of eviction. With no reclaim pool there is no rate."""

    node: str
    rate: float | None
    pods: list[tuple[Pod, float]]  # each with the tolerance that applies to it


class View:
    def __init__(
        self,
        context: Context,
        catalog: Catalog,
        inventory: Inventory,
        lifecycle: Lifecycle,
        suppression: Suppression,
    ) -> None:
        self._context, self._lifecycle, self._suppression = context, lifecycle, suppression
        self.catalog = catalog
        self.pods_of = inventory.pods_of

    def snapshot(self) -> Snapshot:
        """Without the common fields, which only an output has."""
        nodes = {
            name: NodeState(
                to_numbers(node.allocatable),
                None if node.reclaim_pool is None else to_number(CPU, node.reclaim_pool),
            )
            for name, node in sorted(self._context.tables.nodes.items())
        }
        return Snapshot(self.pool_states(), self.queue_states(), self.cohort_states(), nodes)

    def pools(self) -> list[Pool]:
        """As configured, in path order."""
        return [pool for _, pool in sorted(self._lifecycle.pools.tree.pools.items())]

    def forest(self) -> Forest:
        """The queues and cohorts, with their cells."""
        if self._lifecycle.queues.forest.stale:
            self._lifecycle.queues.refresh()
        return self._lifecycle.queues.forest

    def pool_states(self) -> dict[str, PoolState]:
        gate, states = self._lifecycle.pools, {}
        entitlements = gate.entitlements()
        for pool in self.pools():
            leaves = [gate.leaves[p.path] for p in pool.walk() if p.path in gate.leaves]
            held = zip(*(astuple(leaf.allocation) for leaf in leaves), strict=True)
            sums = [to_numbers(total(parts)) for parts in held] or [{} for _ in _DIMENSIONS]
            parts = map(to_numbers, astuple(entitlements[pool.path]))
            states[pool.path] = PoolState(
                entitlement=dict(zip(("total", "nonSlack", "slack"), parts, strict=True)),
                allocation=dict(zip(_DIMENSIONS, sums, strict=True)),
                demand=to_numbers(total(leaf.demand for leaf in leaves)),
                slack_demand=to_numbers(total(leaf.slack_demand for leaf in leaves)),
                lanes=_lanes(gate.leaves.get(pool.path)),
            )
        return states

    def queue_states(self) -> dict[str, QueueState]:
        states = {}
        for name, queue in sorted(self.forest().queues.items()):
            if queue.exists:
                declared = [
                    queue.cells[flavor.name, quota.name]
                    for group in queue.spec.resource_groups
                    for flavor in group.flavors
                    for quota in flavor.resources
                ]
                states[name] = QueueState(
                    active=queue.problem is None,
                    cohort=queue.spec.parent,
                    quota=_by_flavor(declared, lambda cell: cell.quota),
                    usage=_by_flavor(queue.cells.values(), lambda cell: cell.usage),
                    available=_by_flavor(declared, lambda cell: max(cell.available(), 0)),
                    waiting=len(queue.line.places) + len(queue.line.barred),
                )
        return states

    def cohort_states(self) -> dict[str, CohortState]:
        forest, states = self.forest(), {}
        for name in forest.cohort_names():
            cells = (forest.cohorts.get(name) or Member(name)).cells.values()  # none in a cycle
            states[name] = CohortState(
                parent=forest.parent_of(COHORT, name),
                quota=_by_flavor(cells, lambda cell: cell.quota),
                usage=_by_flavor(cells, lambda cell: cell.usage),
            )
        return states

    def why(self, gang: Gang) -> GangWaiting | None:
        """Why it waits, with the numbers as of now. None if it is admitted."""
        why = self._lifecycle.why(gang)
        return why and replace(why, gang=gang.id, pool=gang.pool, queue=gang.queue)

    def line_of(self, gang: Gang) -> list[Gang]:
        """The queue or the lane in which it waits, in order. Empty if it is in neither."""
        if gang.stage is Stage.QUEUE:
            return self._lifecycle.queues.queue_of(gang).line.in_order()
        if gang.stage is Stage.POOL and gang.pool and gang.lane:
            return [
                place.gang for place in self._lifecycle.pools.leaves[gang.pool].lanes[gang.lane]
            ]
        return []

    def waiting(self) -> list[Gang]:
        """Every gang that is not admitted, by queue or pool, and in each by its turn."""

        def turn(gang: Gang) -> tuple[object, ...]:
            if gang.stage is Stage.POOL:
                return gang.pool, gang.lane is None, gang.lane or "", -gang.rank, 0, gang.order
            where, out = gang.queue or gang.pool or "", gang.stage is not Stage.QUEUE or gang.barred
            return where, out, "" if gang.sticky else "~", -gang.rank, *gang.timestamp

        gangs = self._context.tables.gangs.values()
        return sorted((gang for gang in gangs if gang.stage is not Stage.ADMITTED), key=turn)

    def holding_what_it_needs(self, gang: Gang) -> list[tuple[Gang, int]]:
        """The gangs that hold the resource that a waiting gang is short of, and how much of it.

        They are those of its cohort tree, or of its own queue or pool where that limit binds.
        The largest comes first.
        """
        why, held = self.why(gang), []
        if why is None or why.resource is None:
            return []
        if why.flavor is not None:
            own = self._lifecycle.queues.queue_of(gang)
            local = (
                why.limit == "borrowingLimit"
                and own.cell((why.flavor, why.resource)).binding().height == 0
            )
            for queue in [own] if local else own.tree.queues:
                if cell := queue.cells.get((why.flavor, why.resource)):
                    held += [(h.gang, h.usage.get(cell, 0)) for h in queue.holders.by_id.values()]
        elif gang.stage is Stage.POOL and gang.pool in self._lifecycle.pools.leaves:
            leaves = self._lifecycle.pools.leaves
            shared = why.limit in ("entitlement", "slackEntitlement")
            for leaf in leaves.values() if shared else [leaves[gang.pool]]:
                held += [(h.gang, h.size.get(why.resource, 0)) for h in leaf.holdings.values()]
        return sorted((pair for pair in held if pair[1]), key=lambda pair: (-pair[1], pair[0].id))

    def squeezes(self) -> list[Squeeze]:
        """The nodes with reclaimed pods, in name order."""
        suppression = self._suppression
        return [
            Squeeze(
                node, suppression.rate_on(node), [(p, suppression.tolerance_of(p)) for p in pods]
            )
            for node, pods in suppression.pods_by_node().items()
        ]


def _lanes(leaf: Leaf | None) -> dict[str, list[str]]:
    return {
        lane.value: [place.gang.id for place in leaf.lanes[lane]] if leaf else [] for lane in Lane
    }


def _by_flavor(cells: Iterable[Cell], amount_of: Callable[[Cell], int]) -> dict[str, Numbers]:
    amounts: dict[str, Amounts] = {}
    for cell in sorted(cells, key=lambda cell: cell.pair):
        if amount := amount_of(cell):
            amounts.setdefault(cell.pair[0], {})[cell.pair[1]] = amount
    return {flavor: to_numbers(by_resource) for flavor, by_resource in amounts.items()}
