"""A period of history, cut into equal buckets, and what is added up in them."""

from itertools import accumulate
from typing import NamedTuple

_BUCKETS = 240


class Period(NamedTuple):
    start_ms: int
    end_ms: int

    @property
    def length_ms(self) -> int:
        return max(self.end_ms - self.start_ms, 1)

    @property
    def buckets(self) -> int:
        return _BUCKETS

    def middle_of(self, bucket: int) -> float:
        return self.start_ms + (bucket + 0.5) * self.length_ms / _BUCKETS


class Series:
    """An amount over time. The sums are exact, and an addition costs the same however long."""

    __slots__ = ("_period", "_rises", "_unfilled", "total")

    def __init__(self, period: Period) -> None:
        self.total = 0  # Amounts times milliseconds.
        self._period = period
        # By bucket: how much the amount rises in it, and how much of it passes before the rises.
        self._rises = [0] * (_BUCKETS + 1)
        self._unfilled = [0] * (_BUCKETS + 1)

    def add(self, start_ms: int, end_ms: int, amount: int) -> None:
        """Both times must lie in the period."""
        self.total += amount * (end_ms - start_ms)
        first_ms, length_ms = self._period.start_ms, self._period.length_ms
        for time_ms, rise in ((start_ms, amount), (end_ms, -amount)):
            bucket, into = divmod((time_ms - first_ms) * _BUCKETS, length_ms)
            self._rises[bucket] += rise
            self._unfilled[bucket] += rise * into

    def means(self) -> list[float]:
        levels, length_ms = accumulate(self._rises[:-1]), self._period.length_ms
        return [level - self._unfilled[n] / length_ms for n, level in enumerate(levels)]
