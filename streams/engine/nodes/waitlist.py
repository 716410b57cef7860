"""Gangs that passed their pool or their checks, and found no room on the nodes."""

import bisect

import msgspec

from streams.engine.nodes.fit import NodeFit
from streams.engine.rows import Gang

_Place = tuple[int, int, Gang]


class Waitlist:
    """Gangs with equal needs share a line, so freed room costs one test for each line."""

    def __init__(self, fit: NodeFit) -> None:
        self._fit = fit
        self._lines: dict[bytes, list[_Place]] = {}
        self._places: dict[str, tuple[bytes, _Place]] = {}

    def add(self, gang: Gang) -> None:
        tasks = [(t.requests, t.node_selector, t.affinity, t.tolerations) for t in gang.tasks]
        flavors = gang.reservation.flavors if gang.reservation else None
        flags = (gang.pool, gang.preemptible, gang.revocable, gang.controller)
        needs = msgspec.json.encode((tasks, gang.counts, flavors, flags), order="deterministic")
        place = (-gang.rank, gang.order, gang)
        self._places[gang.id] = (needs, place)
        bisect.insort(self._lines.setdefault(needs, []), place)

    def remove(self, gang: Gang) -> None:
        needs, place = self._places.pop(gang.id)
        line = self._lines[needs]
        del line[bisect.bisect_left(line, place[:2])]
        if not line:
            del self._lines[needs]

    def with_room(self) -> list[Gang]:
        """From each line, as many gangs as could fit now. Highest priority first, then oldest."""
        places: list[_Place] = []
        for line in self._lines.values():
            places += line[: self._fit.copies(self._fit.demands(line[0][2]), len(line))]
        return [gang for _, _, gang in sorted(places)]
