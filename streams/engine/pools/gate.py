"""The pool gate: gangs enter lanes, and rounds of entitlement and admission settle them."""

from collections import Counter
from collections.abc import Iterable

from msgspec.structs import astuple

from streams.engine.budget import Budget
from streams.engine.catalog import Catalog
from streams.engine.context import Context
from streams.engine.nodes.inventory import Inventory
from streams.engine.outcomes import Outcomes
from streams.engine.pools import reasons
from streams.engine.pools.admitters import refusal, side_lane
from streams.engine.pools.ceilings import Bound, Ceilings
from streams.engine.pools.entitlements import Entitlements
from streams.engine.pools.leaf import Leaf, Place
from streams.engine.pools.period import Period
from streams.engine.pools.tree import ROOT, PoolTree, parent_path
from streams.engine.pools.watch import ExcessWatch
from streams.engine.rows import Entitlement, Gang, Lane, Stage
from streams.engine.tables import CorruptState
from streams.events.base import Invalid
from streams.events.manifests.pool import ResourcePool
from streams.events.outputs import GangWaiting
from streams.events.quantities import Amounts


class PoolGate:
    def __init__(
        self,
        context: Context,
        catalog: Catalog,
        inventory: Inventory,
        budget: Budget,
        outcomes: Outcomes,
    ) -> None:
        self._context, self._inventory, self._outcomes = context, inventory, outcomes
        self.tree = PoolTree()
        self.leaves: dict[str, Leaf] = {}  # only those that a gang has entered
        self.named: Counter[str] = Counter()  # live gangs by the pool that they name
        self._homeless: dict[str, dict[str, Gang]] = {}
        self._period = Period(context)
        self._watch = ExcessWatch(context, self.leaves, budget, outcomes)
        self._ceilings = Ceilings(inventory)
        self._entitlements: Entitlements | None = None  # built when a gang needs it

        # The work that the present settling has yet to do:
        self._outdated = False  # Something that entitlements depend on has changed.
        self._changed: set[str] = set()  # leaves whose allocation or demand has changed
        self._unsettled: set[str] = set()  # leaves that need a pass
        self._unwatched: set[str] = set()  # leaves whose excess may have changed
        self._arrived: dict[str, Gang] = {}

        for manifest in catalog.all(ResourcePool):
            self.tree.apply(manifest)

    def restore(self, gangs: Iterable[Gang]) -> None:
        for gang in gangs:
            if gang.pool is not None:
                self.named[gang.pool] += 1
                if gang.stage is Stage.ADMITTED:
                    self._leaf(gang).hold(gang)
                elif gang.stage is Stage.POOL and gang.pool in self.tree.pools:
                    self._leaf(gang).wait(Place(-gang.rank, gang.order, gang, gang.size))
                elif gang.stage is Stage.POOL:
                    self._homeless.setdefault(gang.pool, {})[gang.id] = gang
        self._check_ledger()
        for path, leaf in self.leaves.items():
            if self._watch.is_overdrawn(leaf, self._entitled):
                self._watch.overdrawn.add(path)

    def _check_ledger(self) -> None:
        table = self._context.tables.pool_allocation
        counted = {p: leaf.allocation for p, leaf in self.leaves.items() if leaf.allocation.total}
        for path in sorted(table.keys() | counted.keys()):
            if not (path in table and path in counted) or (
                astuple(table[path]) != astuple(counted[path])
            ):
                raise CorruptState(f"pool_allocation for {path} differs from its gangs' sum")
            self.leaves[path].allocation = table[path]

    # Configuration

    def check_apply(self, manifest: ResourcePool) -> None:
        self.tree.check(manifest)
        if manifest.name not in self.tree.pools:
            self._check_idle(parent_path(manifest.name), "cannot be given children")

    def check_delete(self, path: str) -> None:
        if pool := self.tree.pools.get(path):
            if path == ROOT or pool.children:
                problem = "is the root" if path == ROOT else "has children; delete them first"
                raise Invalid("object.metadata.name", f"pool {path} {problem}")
            self._check_idle(path, "cannot be deleted")

    def _check_idle(self, path: str, consequence: str) -> None:
        if count := self.named[path]:
            problem = (
                f"pool {path} is busy with {count} gang(s), so it {consequence} until they end"
            )
            raise Invalid("object.metadata.name", problem)

    def apply(self, manifest: ResourcePool) -> None:
        self.tree.apply(manifest)
        self.leaves.pop(parent_path(manifest.name), None)
        self._reconfigured()
        for gang in self._homeless.pop(manifest.name, {}).values():
            self.enqueue(gang)

    def delete(self, path: str) -> None:
        self.tree.delete(path)
        self.leaves.pop(path, None)
        self._reconfigured()

    def settings_changed(self) -> None:
        self._period.settings_changed()
        self._watch.settings_changed()
        self._reconfigured()

    def capacity_changed(self) -> None:
        self._outdated = True
        self._ceilings.capacity_changed()
        if self._entitlements:
            self._entitlements.capacity_changed()
        self._unwatched |= self._watch.overdrawn
        self._retest_sizes()

    def _reconfigured(self) -> None:
        self._outdated = True
        self._ceilings, self._entitlements = Ceilings(self._inventory), None
        self._unsettled.update(self.leaves)
        self._retest_sizes()

    def _retest_sizes(self) -> None:
        """Set aside the gangs that can no longer fit, and bring back those that now can."""
        for leaf in self.leaves.values():
            for places in leaf.kinds.values():
                first = next(iter(places.values()))
                too_big = self._exceeded(leaf, first.gang, first.size) is not None
                if too_big != (first.gang.lane is None):
                    for place in places.values():
                        leaf.move(place, None if too_big else Lane.PENDING)
                        self._entered(leaf, place.gang)

    # Gangs

    def enqueue(self, gang: Gang, lane: Lane | None = None) -> None:
        assert gang.pool is not None
        if gang.pool not in self.tree.pools:
            self._homeless.setdefault(gang.pool, {})[gang.id] = self._arrived[gang.id] = gang
            return
        leaf, size = self._leaf(gang), gang.size
        gang.lane = None if self._exceeded(leaf, gang, size) else lane or Lane.PENDING
        leaf.wait(Place(-gang.rank, gang.order, gang, size))
        self._entered(leaf, gang)

    def withdraw(self, gang: Gang) -> None:
        assert gang.pool is not None
        self._arrived.pop(gang.id, None)
        if gang.pool in self.tree.pools:
            self.leaves[gang.pool].stop_waiting(gang)
            self._changed.add(gang.pool)
            gang.lane = None
        else:
            del self._homeless[gang.pool][gang.id]
            if not self._homeless[gang.pool]:
                del self._homeless[gang.pool]

    def requeue(self, gang: Gang) -> None:
        """Its size or priority has changed. It keeps its lane."""
        lane = gang.lane
        self.withdraw(gang)
        self.enqueue(gang, lane)

    def hold(self, gang: Gang) -> None:
        leaf = self._leaf(gang)
        leaf.hold(gang)
        self._allocation_changed(leaf)

    def release(self, gang: Gang) -> None:
        leaf = self._leaf(gang)
        leaf.release(gang)
        self._allocation_changed(leaf)

    def borrowed(self, gang: Gang) -> Amounts:
        """The part of an admitted gang that lies beyond its pool's reservation."""
        leaf = self._leaf(gang)
        return {
            resource: min(amount, over)
            for resource, amount in leaf.holdings[gang.id].size.items()
            if not gang.revocable
            and (over := leaf.allocation.non_slack[resource] - leaf.pool.terms(resource)[0]) > 0
        }

    def why(self, gang: Gang) -> GangWaiting:
        assert gang.pool is not None
        if gang.pool not in self.tree.pools:
            return reasons.no_pool(gang.pool)
        leaf = self.leaves[gang.pool]
        place = leaf.places[gang.id]
        if gang.lane is None:
            exceeded = self._exceeded(leaf, gang, place.size)
            assert exceeded is not None
            return reasons.aside(leaf, place, exceeded)
        bound = refusal(leaf, place, self._entitled, self._context.settings.pools.preemption)
        return (
            reasons.refused(leaf, place, bound) if bound else reasons.behind(leaf, place, gang.lane)
        )

    def _leaf(self, gang: Gang) -> Leaf:
        assert gang.pool is not None
        if (leaf := self.leaves.get(gang.pool)) is None:
            leaf = self.leaves[gang.pool] = Leaf(self.tree.pools[gang.pool])
        return leaf

    def _exceeded(self, leaf: Leaf, gang: Gang, size: Amounts) -> Bound | None:
        preemption = self._context.settings.pools.preemption
        return self._ceilings.exceeded(leaf.pool, gang, size, preemption)

    def _entered(self, leaf: Leaf, gang: Gang) -> None:
        self._context.save(gang)
        self._arrived[gang.id] = gang
        self._changed.add(leaf.path)

    def _allocation_changed(self, leaf: Leaf) -> None:
        table = self._context.tables.pool_allocation
        if leaf.allocation.total:
            table[leaf.path] = leaf.allocation
        elif leaf.path in table:
            del table[leaf.path]
        self._changed.add(leaf.path)

    # Settling

    def entitlements(self) -> dict[str, Entitlement]:
        """Every pool's entitlement in force."""
        if (fixed := self._period.rows) is not None:
            return {path: fixed.get(path) or Entitlement() for path in self.tree.pools}
        return self._entitled.calculate(self.leaves)

    def period_ended(self) -> None:
        self._outdated = True

    def timer_fired(self, path: str) -> None:
        self._watch.fire(self.leaves[path], self._entitled)

    def settle(self) -> None:
        """Rounds, each of one calculation and one pass, until one admits and moves nothing.

        A leaf whose gangs and grant are as they were at its last pass would do the same again.
        """
        while self._changed or self._unsettled or self._outdated:
            self._recalculate()
            paths, self._unsettled = self._unsettled, set()
            self._unwatched |= paths
            for path in sorted(paths):
                if (leaf := self.leaves.get(path)) and leaf.places and self._pass(leaf):
                    self._unsettled.add(path)

    def report(self, *, after_timer: bool) -> None:
        """Once all has settled: tell newcomers why they wait, and start or clear timers."""
        if self._arrived:
            for gang in self._arrived.values():
                self._context.tell(gang, self.why(gang))
            self._arrived.clear()
        # In a dry run the excess stays, so only an event may start its timer again.
        dry_run = self._context.settings.dry_run
        if dry_run:
            self._unwatched |= self._watch.overdrawn
        if self._unwatched:
            may_start = not (dry_run and after_timer)
            self._watch.look_at(self._unwatched, self._entitled, may_start=may_start)
            self._unwatched.clear()

    @property
    def _entitled(self) -> Entitlements:
        if self._entitlements is None:
            self._entitlements = Entitlements(self.tree.root, self._inventory, self._period.rows)
            for leaf in self.leaves.values():
                self._entitlements.leaf_changed(leaf)
            self._entitlements.regrant(set())
        return self._entitlements

    def _recalculate(self) -> None:
        outdated, self._outdated = self._outdated or bool(self._changed), False
        for path in self._changed:
            if self._entitled.leaf_changed(self.leaves[path]):
                self._unwatched |= self._watch.overdrawn
        self._unsettled |= self._changed
        self._changed.clear()
        if not self._period.ms:
            if self.leaves:
                self._entitled.regrant(self._unsettled)
        elif outdated and self._period.is_due():
            self._unsettled |= self._period.store(self._entitled.calculate(self.leaves))

    def _pass(self, leaf: Leaf) -> bool:
        """Serve each lane until its head is refused. Return whether any gang left its place."""
        context, entitled = self._context, self._entitled
        preemption, progress = context.settings.pools.preemption, False
        for lane, places in leaf.lanes.items():
            while places:
                place = places[0]
                gang, bound = place.gang, refusal(leaf, place, entitled, preemption)
                if bound is None:
                    self.withdraw(gang)
                    self._outcomes.pool_passed(gang)
                elif lane is Lane.PENDING and (side := side_lane(gang, preemption)):
                    leaf.move(place, side)
                    self._entered(leaf, gang)
                else:
                    if reasons.reason_for(bound) is not context.reason_of(gang):
                        self._arrived[gang.id] = gang
                    break
                progress = True
        return progress
