"""Puts a cluster's outputs, which lie on three topics, back in the order of their `seq`."""

import heapq
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from streams.kafka.topics import OUTPUTS


class OutputRecord(NamedTuple):
    seq: int
    stream: str
    offset: int
    value: bytes


@dataclass
class Sequencer:
    """An output waits for those before it, unless they are known to be gone.

    They may have expired, or lie before the place where reading began.
    """

    seq: int = 0  # Of the last one released.
    _held: list[OutputRecord] = field(default_factory=list)
    # By topic: whatever it has up to this `seq` has been added.
    _complete: dict[str, int] = field(default_factory=lambda: dict.fromkeys(OUTPUTS, 0))
    _barrier: tuple[int, Mapping[str, int]] | None = None

    @property
    def needs_ends(self) -> bool:
        """There is a gap, and only the topics' ends can tell whether it will be filled."""
        return bool(self._held) and self._barrier is None

    def add(self, record: OutputRecord) -> None:
        self._complete[record.stream] = max(self._complete[record.stream], record.seq)
        heapq.heappush(self._held, record)

    def note_ends(self, high_watermarks: Mapping[str, int]) -> None:
        """An output is committed after all earlier ones were written, so those lie below these."""
        self._barrier = (max(self._complete.values()), high_watermarks)

    def note_positions(self, positions: Mapping[str, int]) -> None:
        if self._barrier is None:
            return
        seq, ends = self._barrier
        reached = [stream for stream in OUTPUTS if positions[stream] >= ends[stream]]
        for stream in reached:
            self._complete[stream] = max(self._complete[stream], seq)
        if len(reached) == len(OUTPUTS):
            self._barrier = None

    def release(self) -> Iterator[OutputRecord]:
        while self._held and self._held[0].seq <= max(self.seq + 1, min(self._complete.values())):
            record = heapq.heappop(self._held)
            if record.seq > self.seq:
                self.seq = record.seq
                yield record
        if not self._held:
            self._barrier = None

    @property
    def waiting(self) -> bool:
        return bool(self._held)
