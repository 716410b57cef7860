"""Timers in the cluster's clock."""

import heapq
from collections.abc import MutableMapping
from enum import StrEnum

from streams.engine.rows import Timer


class Due(StrEnum):
    """What a timer is for. Those due together fire in the order of this text, then by name."""

    BUDGET = "budget"  # `maxPerMinute` has room for what it held back
    ENTITLEMENTS = "entitlements"
    GANG = "gang"  # a backoff ends, or a time limit is reached
    NODE = "node"  # a pod has been suppressed for long enough
    POOL = "pool"  # a leaf has been over its entitlement for long enough
    QUEUE = "queue"  # only ever held back: a preemption
    RETRY_GANG = "retry-gang"
    RETRY_POD = "retry-pod"


def key_of(kind: Due, name: str) -> str:
    return f"{kind}/{name}"


def split_key(key: str) -> tuple[Due, str]:
    kind, _, name = key.partition("/")
    return Due(kind), name


class Timers:
    """At most one timer for each kind and name."""

    def __init__(self, table: MutableMapping[str, Timer]) -> None:
        self._table = table
        # A timer that is cleared or moved stays in the heap, and is skipped when it surfaces.
        self._heap: list[tuple[int, str]] = []
        self._compact()

    def get(self, kind: Due, name: str) -> int | None:
        timer = self._table.get(key_of(kind, name))
        return None if timer is None else timer.due_ms

    def set(self, kind: Due, name: str, due_ms: int | None) -> None:
        """Start or move the timer, or clear it with None."""
        key = key_of(kind, name)
        timer = self._table.get(key)
        if due_ms is None:
            if timer is not None:
                del self._table[key]
        elif timer is None or timer.due_ms != due_ms:
            self._table[key] = Timer(due_ms)
            heapq.heappush(self._heap, (due_ms, key))
            if len(self._heap) > 2 * len(self._table) + 64:
                self._compact()

    @property
    def next_ms(self) -> int | None:
        while self._heap:
            due_ms, key = self._heap[0]
            if (timer := self._table.get(key)) is not None and timer.due_ms == due_ms:
                return due_ms
            heapq.heappop(self._heap)
        return None

    def pop_due(self, by_ms: int) -> tuple[int, Due, str] | None:
        """Take the earliest timer, if it is due by then."""
        if not self._heap or self._heap[0][0] > by_ms:
            return None
        if (due_ms := self.next_ms) is None or due_ms > by_ms:
            return None
        _, key = heapq.heappop(self._heap)
        del self._table[key]
        return (due_ms, *split_key(key))

    def _compact(self) -> None:
        self._heap = sorted((timer.due_ms, key) for key, timer in self._table.items())
