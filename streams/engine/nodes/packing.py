"""Placing a gang's tasks on nodes: first fit, largest task first, over nodes in name order."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from streams.engine.catalog import Catalog
from streams.engine.nodes.index import NodeIndex
from streams.engine.rows import Gang, Spot
from streams.events.quantities import CPU, MEMORY, MILLI, PODS, Amounts
from streams.events.selectors import NodeSelectorTerm, Toleration


class Demand(NamedTuple):
    """What one task set needs of the nodes."""

    task: int
    pods: int
    requests: Amounts
    selector: dict[str, str]
    terms: tuple[NodeSelectorTerm, ...]
    tolerations: tuple[Toleration, ...]


def footprint(requests: Amounts) -> Amounts:
    """What one pod takes of a node."""
    return {resource: amount for resource, amount in requests.items() if amount} | {PODS: MILLI}


def demands_of(
    catalog: Catalog, gang: Gang, counts: Sequence[int], flavors: Sequence[Mapping[str, str]]
) -> list[Demand]:
    """Largest first: by cpu, then by memory, then by the other resources."""
    demands = []
    for number, task in enumerate(gang.tasks):
        selector, tolerations = catalog.flavor_additions(flavors[number] if flavors else {})
        terms = task.affinity.terms if task.affinity else ()
        selector = (task.node_selector or {}) | selector
        requests, tolerations = footprint(task.requests), task.tolerations + tolerations
        if counts[number]:
            demands.append(Demand(number, counts[number], requests, selector, terms, tolerations))
    order = [CPU, MEMORY, *sorted({name for demand in demands for name in demand.requests})]
    return sorted(demands, key=lambda demand: [-demand.requests.get(name, 0) for name in order])


class Packing:
    """A trial placement over the index, which it leaves as it is."""

    def __init__(self, index: NodeIndex, vacated: Mapping[str, Amounts]) -> None:
        self._index = index
        self._rooms: dict[str, Amounts] = {}  # of the nodes that this trial has touched
        self._roomier = 0
        for name, amounts in vacated.items():
            if name in index.bits:
                self._roomier |= index.bits[name]
                self._take(name, amounts, -1)

    def place(self, demand: Demand) -> list[Spot]:
        """Spots for as many of the demand's pods as fit."""
        suited = self._index.suited(demand.selector, demand.terms, demand.tolerations)
        nodes = self._index.with_room(demand.requests, suited) | (suited & self._roomier)
        spots, left = [], demand.pods
        for name in self._index.in_name_order(nodes):
            room = self._rooms.get(name) or self._index.room[name]
            count = min(left, *(room.get(r, 0) // amount for r, amount in demand.requests.items()))
            if count > 0:
                self._take(name, demand.requests, count)
                spots.append(Spot(name, demand.task, count))
                if not (left := left - count):
                    break
        return spots

    def place_all(self, demands: Sequence[Demand]) -> list[Spot] | None:
        spots = []
        for demand in demands:
            placed = self.place(demand)
            if sum(spot.count for spot in placed) < demand.pods:
                return None
            spots += placed
        return spots

    def _take(self, name: str, amounts: Amounts, times: int) -> None:
        room = self._rooms.setdefault(name, dict(self._index.room[name]))
        for resource, amount in amounts.items():
            room[resource] = room.get(resource, 0) - amount * times
