"""`evictions.maxPerMinute`: how many commands may go out, and the line of those held back."""

from collections import deque

from streams.engine.context import Context
from streams.engine.rows import HeldBack, Sent
from streams.engine.timers import Due, key_of, split_key

_WINDOW_MS = 60_000


class Budget:
    """What is held back is a question, not a command: on its turn it is decided afresh."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._sent, self._held = context.tables.sent, context.tables.held_back
        self._times = deque(sorted(map(int, self._sent)))
        self._count = sum(row.count for row in self._sent.values())
        self._line = dict.fromkeys(sorted(self._held, key=lambda key: self._held[key].turn))

    def spend(self, kind: Due, name: str) -> bool:
        """Whether a command may go out now. If not, that timer's handler is called when it may."""
        now_ms = self._context.now_ms
        if self._free_at() != now_ms:
            self._hold_back(key_of(kind, name))
            return False
        if not self._times or self._times[-1] != now_ms:
            self._times.append(now_ms)
        row = self._sent.get(str(now_ms))
        self._sent[str(now_ms)] = Sent(row.count + 1 if row else 1)
        self._count += 1
        return True

    def holds(self, kind: Due, name: str) -> bool:
        return bool(self._line) and key_of(kind, name) in self._line

    def cancel(self, kind: Due, name: str) -> None:
        if self.holds(kind, name):
            self._drop(key_of(kind, name))

    def next_turn(self) -> tuple[Due, str] | None:
        """Take the first of those held back, if there is room for it now."""
        key = next(iter(self._line), None) if self._free_at() == self._context.now_ms else None
        if key is not None:
            self._drop(key)
        self.arm()
        return None if key is None else split_key(key)

    def arm(self) -> None:
        self._context.timers.set(Due.BUDGET, "", self._free_at() if self._line else None)

    def _hold_back(self, key: str) -> None:
        if key not in self._line:
            turn = self._held[next(reversed(self._line))].turn + 1 if self._line else 0
            self._line[key], self._held[key] = None, HeldBack(turn)
        self.arm()

    def _drop(self, key: str) -> None:
        del self._line[key], self._held[key]

    def _free_at(self) -> int | None:
        """When the next command may go out: now at the earliest, and never under a limit of 0."""
        now_ms, limit = self._context.now_ms, self._context.settings.evictions.max_per_minute
        while self._times and self._times[0] + _WINDOW_MS <= now_ms:
            key = str(self._times.popleft())
            self._count -= self._sent[key].count
            del self._sent[key]
        count = self._count
        if limit is None or count < limit:
            return now_ms
        for time_ms in self._times:
            count -= self._sent[str(time_ms)].count
            if count < limit:
                return time_ms + _WINDOW_MS
        return None
