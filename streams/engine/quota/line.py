"""A queue's waiting gangs, grouped by shape.

Gangs of one shape park and wake together, so a wake-up costs the same for 50,000 as for one.
"""

import bisect
import hashlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

import msgspec

from streams.engine.quota.cells import Bar
from streams.engine.rows import Gang
from streams.events.outputs import WaitReason

if TYPE_CHECKING:
    from streams.engine.quota.assignment import Assignment
    from streams.engine.quota.plan import Plan
    from streams.engine.quota.race import Chance

_IDLE_SHAPES = 32  # kept with their plans, since the same few tend to come again
_encode = msgspec.json.Encoder(order="deterministic").encode


class Place(msgspec.Struct, order=True):
    """Sorts in ready order: highest priority, then oldest. No two have the same `order`."""

    precedence: int
    since_ms: int
    order: int
    gang: Gang
    shape: "Shape"


class Shape:
    """Gangs with the same priority and tasks. What keeps one waiting keeps them all."""

    __slots__ = (
        "bars",
        "bars_version",
        "digest",
        "key",
        "nominated",
        "places",
        "plan",
        "strays",
        "told_as",
        "untold",
    )

    def __init__(self, key: bytes) -> None:
        self.key = key
        self.digest = hashlib.blake2b(key, digest_size=16).hexdigest()
        self.places: list[Place] = []
        self.strays: dict[str, Gang] = {}  # whose namespace the queue does not select
        self.untold: dict[str, Gang] = {}
        self.forget()

    def forget(self) -> None:
        """Drop all that was worked out under the last configuration."""
        self.plan: Plan | None = None
        self.bars: list[list[list[Bar]]] = []
        self.bars_version = -1
        self.nominated: tuple[int, Gang, Assignment] | None = None  # with the tree's version
        self.told_as: WaitReason | None = None  # the reason that all but the untold were given

    @property
    def head(self) -> Gang:
        return self.places[0].gang


def _first_place(shape: Shape) -> Place:
    return shape.places[0]


class Line:
    def __init__(self) -> None:
        self.shapes: list[Shape] = []  # those with gangs, in the order of their heads
        self.places: dict[str, Place] = {}
        self.barred: dict[str, Gang] = {}  # parked until the queue selects their namespace
        self.sticky: Gang | None = None
        self.parked: dict[str, bool] = {}  # by digest: whether it waits for room on the nodes
        self.stored: dict[str, bool] = {}  # `parked`, as the table has it
        self.chances: dict[tuple[int, ...], Chance | None] = {}  # by the room in the cohort
        self._by_key: dict[bytes, Shape] = {}
        self._cursor = 0  # No shape before this one is ready.

    def shape_of(self, gang: Gang) -> Shape:
        tasks = [
            (t.name, t.left, t.min_count, t.requests, t.node_selector, t.affinity, t.tolerations)
            for t in gang.tasks
        ]
        key = _encode((gang.rank, tasks))
        return self._by_key.get(key) or Shape(key)

    def add(self, gang: Gang, shape: Shape) -> None:
        place = self.places[gang.id] = Place(-gang.rank, *gang.timestamp, gang, shape)
        self._by_key[shape.key] = shape
        shape.untold[gang.id] = gang
        if shape.places and place > shape.places[0]:
            bisect.insort(shape.places, place)
        else:
            self.chances.clear()
            self._unlist(shape)
            shape.places.insert(0, place)
            self._list(shape)

    def remove(self, gang: Gang) -> Shape:
        place = self.places.pop(gang.id)
        shape = place.shape
        self.chances.clear()
        shape.untold.pop(gang.id, None)
        shape.strays.pop(gang.id, None)
        if place is not shape.places[0]:
            del shape.places[bisect.bisect_left(shape.places, place)]
            return shape
        self._unlist(shape)
        shape.nominated = None
        del shape.places[0]
        if shape.places:
            self._list(shape)
            shape.untold[shape.head.id] = shape.head  # A head is told more exactly than the rest.
        elif len(self._by_key) > len(self.shapes) + _IDLE_SHAPES:
            del self._by_key[shape.key]
        return shape

    def head(self) -> Place | None:
        """That of the gang whose turn it is."""
        if self.sticky is not None:
            place = self.places.get(self.sticky.id)
            if place and place.shape.digest not in self.parked:
                return place
        shapes = self.shapes
        while self._cursor < len(shapes):
            shape = shapes[self._cursor]
            if shape.digest not in self.parked:
                return shape.places[0]
            self._cursor += 1
        return None

    def heads(self) -> Iterator[Place]:
        """Those who would have the turn after a wake-up, if each in turn got nothing."""
        sticky = self.places.get(self.sticky.id) if self.sticky else None
        if sticky:
            yield sticky
        yield from (s.places[0] for s in self.shapes if not sticky or s is not sticky.shape)

    def wake(self, *, for_nodes_only: bool = False) -> None:
        self.parked = {d: n for d, n in self.parked.items() if not n} if for_nodes_only else {}
        self._cursor = 0

    def forget_plans(self) -> None:
        self.chances.clear()
        for shape in self._by_key.values():
            shape.forget()

    def in_order(self) -> list[Gang]:
        """Every gang as it would be tried after a wake-up, then those that are barred."""
        gangs = [place.gang for place in sorted(self.places.values())]
        gangs.sort(key=lambda gang: not gang.sticky)
        return gangs + sorted(self.barred.values(), key=lambda gang: gang.order)

    def _list(self, shape: Shape) -> None:
        index = bisect.bisect_left(self.shapes, shape.places[0], key=_first_place)
        self.shapes.insert(index, shape)
        self._cursor = min(self._cursor, index)

    def _unlist(self, shape: Shape) -> None:
        if shape.places:
            index = bisect.bisect_left(self.shapes, shape.places[0], key=_first_place)
            del self.shapes[index]
            self._cursor = min(self._cursor, index)
