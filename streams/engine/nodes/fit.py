"""`nodeFit`: whether the nodes can hold a gang, and the room that admitted gangs keep."""

from collections.abc import Iterable, Sequence

from streams.engine.amounts import add
from streams.engine.catalog import Catalog
from streams.engine.context import Context, waiting
from streams.engine.nodes.index import NodeIndex
from streams.engine.nodes.inventory import Inventory
from streams.engine.nodes.packing import Demand, Packing, demands_of, footprint
from streams.engine.rows import Gang, Node, Pod, Spot, Stage
from streams.events.outputs import GangWaiting, WaitReason
from streams.events.quantities import PODS, Amounts, show_amounts

_ANY_NUMBER_OF_PODS = 2**62  # on a node that states no limit


def _occupied(pod: Pod | None) -> str | None:
    """The node on which the pod takes room. A terminating one still does."""
    return None if pod is None or pod.ended else pod.node


def _differ_only_in_size(before: Node, after: Node) -> bool:
    """Then the node keeps its place in the index, which holds its size only as room."""
    alike = before.labels == after.labels and before.taints == after.taints
    return alike and before.schedulable and after.schedulable


class NodeFit:
    """Under `none` it keeps no index, and every gang fits."""

    def __init__(self, context: Context, catalog: Catalog, inventory: Inventory) -> None:
        self._context, self._catalog, self._inventory = context, catalog, inventory
        self.freed = False  # There may be room for a gang that found none. The engine resets it.
        self._build()

    def _build(self) -> None:
        tables = self._context.tables
        self.mode = self._context.settings.node_fit
        self._index = NodeIndex()
        self._used: dict[str, Amounts] = {}
        if self.mode == "free":
            for pod in tables.pods.values():
                self._use(_occupied(pod), pod.requests, 1)
            for gang in tables.gangs.values():
                self._use_spots(gang, 1)
        for node in tables.nodes.values() if self.mode != "none" else ():
            self._add_node(node)

    def settings_changed(self) -> None:
        if self.mode != self._context.settings.node_fit:
            for gang in [gang for gang in self._context.tables.gangs.values() if gang.spots]:
                self.keep(gang, ())
            self._build()
            self.freed = True
            if self.mode == "free":
                self._keep_room_for_admitted()

    def _keep_room_for_admitted(self) -> None:
        """Those of which no pod has appeared, as far as there is room."""
        for gang in sorted(self._context.tables.gangs.values(), key=lambda gang: gang.order):
            pods = self._inventory.pods_of(gang.id)
            if gang.stage is Stage.ADMITTED and not any(pod.node for pod in pods):
                self.claim(gang)

    def count_early_pods(self, gang: Gang) -> None:
        """Pods that had a node before their gang's first admission will not appear again."""
        for pod in self._inventory.pods_of(gang.id):
            if pod.node and gang.spots:
                self._fill_spot(gang, pod)

    def node_changed(self, before: Node | None, after: Node | None) -> None:
        if self.mode == "none" or self._traits(before) == self._traits(after):
            return
        self.freed = True
        if before and after and _differ_only_in_size(before, after):
            self._measure(after)
            return
        if before is not None and before.schedulable:
            self._index.remove(before)
        if after is not None:
            self._add_node(after)

    def pod_changed(self, before: Pod | None, after: Pod | None) -> None:
        if self.mode != "free":
            return
        left, came = _occupied(before), _occupied(after)
        if not (before and after and left == came and before.requests == after.requests):
            self._use(left, before.requests if before else {}, -1)
            self._use(came, after.requests if after else {}, 1)
            self.freed |= left is not None
        appeared = before is None or before.node is None or before.gang is None
        if after is not None and after.node and after.gang and appeared:
            gang = self._context.tables.gangs.get(after.gang)
            if gang is not None and gang.spots:
                self._fill_spot(gang, after)

    def demands(self, gang: Gang) -> list[Demand]:
        flavors = gang.reservation.flavors if gang.reservation else []
        return demands_of(self._catalog, gang, gang.counts, flavors)

    def find(self, demands: Sequence[Demand], without: Iterable[Gang] = ()) -> list[Spot] | None:
        """The room to keep, or None if they do not fit, even once those gangs have left."""
        if self.mode == "shape":
            return [] if all(map(self._shape_fits, demands)) else None
        return Packing(self._index, self._held_by(without)).place_all(demands)

    def copies(self, demands: Sequence[Demand], most: int) -> int:
        """How many gangs with these demands would fit side by side, up to `most`."""
        if self.mode != "free":
            return most if self.mode == "none" or self.find(demands) is not None else 0
        packing = Packing(self._index, {})
        return next((n for n in range(most) if packing.place_all(demands) is None), most)

    def claim(self, gang: Gang) -> bool:
        """Whether the gang fits. If so, its room is kept for it."""
        if self.mode == "none":
            return True
        spots = self.find(self.demands(gang))
        if spots:
            self.keep(gang, spots)
        return spots is not None

    def keep(self, gang: Gang, spots: Sequence[Spot]) -> None:
        """Replace the room that is kept for the gang."""
        self._use_spots(gang, -1)
        self.freed |= bool(gang.spots)
        gang.spots = tuple(spots)
        self._use_spots(gang, 1)
        self._context.save(gang)

    def task_finished(self, gang: Gang, task: int) -> None:
        """Keep no room for more pods than the gang has left."""
        spots = [spot for spot in gang.spots if spot.task == task]
        if gang.stage is Stage.ADMITTED and sum(s.count for s in spots) > gang.counts[task]:
            self._shrink(gang, spots[-1])
            self.freed = True

    def why_not(self, gang: Gang, demands: Sequence[Demand]) -> GangWaiting:
        packing = Packing(self._index, {})
        for demand in demands:
            needed = demand.pods if self.mode == "free" else 1
            if self.mode == "free":
                placed = sum(spot.count for spot in packing.place(demand))
            else:
                placed = int(self._shape_fits(demand))
            if placed < needed:
                return self._describe(gang, demand, needed, placed)
        return waiting(WaitReason.NO_NODE_FITS, "The nodes had no room for it when it was tried.")

    def _describe(self, gang: Gang, demand: Demand, needed: int, placed: int) -> GangWaiting:
        task = gang.tasks[demand.task]
        suited = self._index.suited(demand.selector, demand.terms, demand.tolerations).bit_count()
        among = f"{suited} of {len(self._index.bits)} schedulable nodes"
        if not suited:
            problem = f"{among} match its selector, affinity and tolerations; relax them"
        elif self.mode == "shape":
            problem = f"{among} match it, and none is that large; ask for less in each task"
        else:
            problem = (
                f"{among} match it, with room for {placed} of its {needed}; wait for pods to leave"
            )
        message = f"Task {task.name} needs {show_amounts(task.requests)} on one node: {problem}"
        why = waiting(WaitReason.NO_NODE_FITS, f"{message}, or add nodes.")
        why.resource, why.requested, why.available, why.limit = PODS, needed, placed, "nodeFit"
        return why

    def _shape_fits(self, demand: Demand) -> bool:
        suited = self._index.suited(demand.selector, demand.terms, demand.tolerations)
        return bool(self._index.with_room(demand.requests, suited))

    def _held_by(self, gangs: Iterable[Gang]) -> dict[str, Amounts]:
        held: dict[str, Amounts] = {}
        for gang in gangs:
            for spot in gang.spots:
                requests = gang.tasks[spot.task].requests
                add(held.setdefault(spot.node, {}), footprint(requests), spot.count)
            for pod in self._inventory.pods_of(gang.id):
                if node := _occupied(pod):
                    add(held.setdefault(node, {}), footprint(pod.requests))
        return held

    def _fill_spot(self, gang: Gang, pod: Pod) -> None:
        """The pod takes the place of the spot most like it, wherever it has landed."""
        taken = footprint(pod.requests)

        def unlikeness(spot: Spot) -> tuple[bool, bool]:
            return footprint(gang.tasks[spot.task].requests) != taken, spot.node != pod.node

        spot = min(gang.spots, key=unlikeness)
        self.freed |= pod.ended or any(unlikeness(spot))
        self._shrink(gang, spot)

    def _shrink(self, gang: Gang, spot: Spot) -> None:
        self._use(spot.node, gang.tasks[spot.task].requests, -1)
        spot.count -= 1
        gang.spots = tuple(spot for spot in gang.spots if spot.count)
        self._context.save(gang)

    def _use_spots(self, gang: Gang, sign: int) -> None:
        for spot in gang.spots:
            self._use(spot.node, gang.tasks[spot.task].requests, sign * spot.count)

    def _use(self, name: str | None, requests: Amounts, pods: int) -> None:
        if name is not None:
            add(used := self._used.setdefault(name, {}), footprint(requests), pods)
            if not used:
                del self._used[name]
            if name in self._index.bits:
                self._measure(self._context.tables.nodes[name])

    def _add_node(self, node: Node) -> None:
        if node.schedulable:
            self._index.add(node)
            self._measure(node)

    def _measure(self, node: Node) -> None:
        room = {PODS: _ANY_NUMBER_OF_PODS} | node.allocatable
        for resource, amount in self._used.get(node.name, {}).items():
            room[resource] = room.get(resource, 0) - amount
        self._index.set_room(node.name, room)

    @staticmethod
    def _traits(node: Node | None) -> object:
        return (node.allocatable, node.labels, node.taints) if node and node.schedulable else None
