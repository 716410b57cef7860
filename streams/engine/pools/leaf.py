"""A leaf pool's gangs: the four lanes in which they wait, and what the admitted ones hold."""

import bisect
from typing import NamedTuple

import msgspec

from streams.engine.amounts import add
from streams.engine.pools.tree import Pool
from streams.engine.rows import Gang, Lane, PoolAllocation
from streams.events.quantities import Amounts


class Place(msgspec.Struct, order=True):
    """A waiting gang. In every lane, places sort by priority and then by submission."""

    precedence: int
    order: int
    gang: Gang
    size: Amounts

    @property
    def kind(self) -> tuple[object, ...]:
        """Gangs of one kind exceed the same limits."""
        return self.gang.preemptible, self.gang.revocable, self.gang.controller, *self.size.items()


class Holding(NamedTuple):
    gang: Gang
    size: Amounts
    staying: bool


class Leaf:
    def __init__(self, pool: Pool) -> None:
        self.pool, self.path = pool, pool.path
        self.lanes: dict[Lane, list[Place]] = {lane: [] for lane in Lane}  # in the order served
        self.places: dict[str, Place] = {}  # those aside too
        self.kinds: dict[tuple[object, ...], dict[str, Place]] = {}
        self.demand: Amounts = {}
        self.slack_demand: Amounts = {}

        self.holdings: dict[str, Holding] = {}
        self.allocation = PoolAllocation()
        # The allocation of gangs that are not being evicted:
        self.staying_slack: Amounts = {}
        self.staying_non_slack: Amounts = {}
        self.staying_preemptible: Amounts = {}  # of the non-slack part

    def wait(self, place: Place) -> None:
        self.places[place.gang.id] = place
        self.kinds.setdefault(place.kind, {})[place.gang.id] = place
        self._enter(place)

    def stop_waiting(self, gang: Gang) -> None:
        place = self.places.pop(gang.id)
        kind = place.kind
        del self.kinds[kind][gang.id]
        if not self.kinds[kind]:
            del self.kinds[kind]
        self._leave(place)

    def move(self, place: Place, lane: Lane | None) -> None:
        self._leave(place)
        place.gang.lane = lane
        self._enter(place)

    def position(self, place: Place, lane: Lane) -> int:
        """How many gangs are ahead of it in the lane."""
        return bisect.bisect_left(self.lanes[lane], place)

    def hold(self, gang: Gang) -> None:
        self.holdings[gang.id] = holding = Holding(gang, gang.size, gang.eviction is None)
        self._count(holding, 1)

    def release(self, gang: Gang) -> None:
        self._count(self.holdings.pop(gang.id), -1)

    def _enter(self, place: Place) -> None:
        if (lane := place.gang.lane) is not None:
            bisect.insort(self.lanes[lane], place)
            add(self.slack_demand if place.gang.revocable else self.demand, place.size)

    def _leave(self, place: Place) -> None:
        if (lane := place.gang.lane) is not None:
            del self.lanes[lane][self.position(place, lane)]
            add(self.slack_demand if place.gang.revocable else self.demand, place.size, -1)

    def _count(self, holding: Holding, sign: int) -> None:
        gang, size, staying = holding
        allocation = self.allocation
        add(allocation.total, size, sign)
        add(allocation.preemptible if gang.preemptible else allocation.non_preemptible, size, sign)
        add(allocation.slack if gang.revocable else allocation.non_slack, size, sign)
        if gang.controller:
            add(allocation.controller, size, sign)
        if staying:
            add(self.staying_slack if gang.revocable else self.staying_non_slack, size, sign)
            if gang.preemptible and not gang.revocable:
                add(self.staying_preemptible, size, sign)
