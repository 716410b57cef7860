"""Series whose labels are users' names, and the cap that keeps their number bounded."""

from bisect import bisect_left
from collections.abc import Callable
from itertools import accumulate
from typing import Generic, NamedTuple, TypeVar

V = TypeVar("V")
Labels = tuple[str, ...]

OTHER = "(other)"


class Spec(NamedTuple):
    """A metric. Users choose the values of its `names`; `kinds` have a fixed few."""

    name: str
    meaning: str
    names: Labels
    kinds: Labels = ()

    @property
    def labels(self) -> Labels:
        return ("shard", *self.names, *self.kinds)


class Capped(Generic[V]):
    """One metric's series on one shard. Names that come after the cap share the name `(other)`."""

    def __init__(self, cap: int, blank: Callable[[], V]) -> None:
        self.series: dict[Labels, V] = {}
        self._cap, self._blank = cap, blank

    def has_room_for(self, labels: Labels) -> bool:
        return labels in self.series or len(self.series) < self._cap

    def labels_for(self, names: Labels, kinds: Labels = ()) -> Labels:
        """Those of a series that exists from now on."""
        labels = names + kinds
        if not self.has_room_for(labels):
            labels = (OTHER,) * len(names) + kinds
        if labels not in self.series:
            self.series[labels] = self._blank()
        return labels


class Sums(Capped[float]):
    def __init__(self, cap: int) -> None:
        super().__init__(cap, float)

    def add(self, names: Labels, kinds: Labels = (), count: float = 1) -> None:
        self.series[self.labels_for(names, kinds)] += count


class Histogram:
    def __init__(self, bounds: tuple[float, ...]) -> None:
        self._bounds = bounds
        self._counts = [0] * (len(bounds) + 1)
        self.sum = 0.0
        self.count = 0

    def observe(self, value: float) -> None:
        self._counts[bisect_left(self._bounds, value)] += 1
        self.sum += value
        self.count += 1

    def buckets(self) -> list[tuple[str, float]]:
        return list(zip([*map(str, self._bounds), "+Inf"], accumulate(self._counts), strict=True))
