"""Kueue's two performance scenarios, and the executor that plays them on any clock.

The figures are those of test/performance/scheduler in kubernetes-sigs/kueue.
"""

import heapq
from collections import Counter
from dataclasses import dataclass
from itertools import count
from statistics import mean
from typing import NamedTuple

from tests.benchmarks import events as make

QUOTA = 20


class Stream(NamedTuple):
    gangs: int
    every_ms: int
    runs_ms: int


class Scenario(NamedTuple):
    name: str
    cohorts: int
    queues: int  # In each cohort.
    streams: tuple[Stream, ...]  # Small, medium and large.


BASELINE = Scenario(
    "baseline", 5, 6, (Stream(350, 100, 200), Stream(100, 500, 500), Stream(50, 1200, 1000))
)
LARGE_SCALE = Scenario(
    "large-scale", 10, 100, (Stream(35, 60, 150), Stream(11, 300, 350), Stream(4, 700, 700))
)


@dataclass(slots=True)
class _Gang:
    kind: str
    cohort: str
    submitted_ms: int
    runs_ms: int
    admitted_ms: float = 0
    attempt: int | None = None  # The one that is running.


class Executor:
    """Submits on schedule, finishes a gang that has had its time, and stops an evicted one."""

    def __init__(self, scenario):
        self.setup, self.sent = [make.flavor()], []
        self.evictions, self.usage = 0, []
        self._gangs, self._agenda, self._order = {}, [], count()
        self._held, self._quota = Counter(), QUOTA * scenario.queues
        for number in range(scenario.cohorts * scenario.queues):
            queue, cohort = f"q{number:03}", f"c{number // scenario.queues}"
            self.setup.append(make.cluster_queue(queue, cohort, QUOTA))
            for kind, stream in zip(make.CLASSES, scenario.streams, strict=True):
                self._plan_stream(queue, cohort, kind, stream)
        self.gangs = self.unfinished = len(self._gangs)
        self._capacity = self._quota * scenario.cohorts
        self._first_ms = self._last_ms = self.next_ms

    @property
    def next_ms(self):
        return self._agenda[0][0] if self._agenda else None

    @property
    def wall_s(self):
        """From the first submission to the last finish."""
        return (self._last_ms - self._first_ms) / 1000

    def mean_waits_s(self):
        """From submission to the admission that ran to its end."""
        gangs = self._gangs.values()
        return {
            kind: mean(g.admitted_ms - g.submitted_ms for g in gangs if g.kind == kind) / 1000
            for kind in make.CLASSES
        }

    def due(self, now_ms):
        """The events to send now. Outputs may be taken in between."""
        while self._agenda and self._agenda[0][0] <= now_ms:
            *_, event, attempt = heapq.heappop(self._agenda)
            if event["type"] == "gang.finished":
                if self._gangs[event["gang"]].attempt != attempt:
                    continue  # It was evicted first.
                self._release(self._gangs[event["gang"]])
                self.unfinished, self._last_ms = self.unfinished - 1, now_ms
            self.sent.append(event)
            yield event
        if not self.usage or now_ms / 1000 - self.usage[-1][0] >= 0.1:
            self.usage.append(
                (round(now_ms / 1000, 3), round(100 * self._held.total() / self._capacity))
            )

    def admitted(self, name, attempt, now_ms):
        gang = self._gangs[name]
        assert gang.attempt is None, f"{name} was admitted while it ran"
        gang.attempt, gang.admitted_ms = attempt, now_ms
        self._held[gang.cohort] += make.CLASSES[gang.kind][0]
        assert self._held[gang.cohort] <= self._quota, f"{name} took its cohort over its quota"
        self._plan(now_ms + gang.runs_ms, make.finished(name), attempt)

    def evicted(self, name, attempt, now_ms):
        self.evictions += 1
        if self._gangs[name].attempt == attempt:  # Or else its finish is already on the way.
            self._release(self._gangs[name])
            # At once, so ahead of whatever else is due at this instant.
            self._plan(now_ms, make.stopped(name, attempt), urgent=True)

    def _release(self, gang):
        gang.attempt = None
        self._held[gang.cohort] -= make.CLASSES[gang.kind][0]

    def _plan_stream(self, queue, cohort, kind, stream):
        for number in range(1, stream.gangs + 1):
            name, at_ms = f"{queue}-{kind}-{number:03}", number * stream.every_ms
            self._gangs[name] = _Gang(kind, cohort, at_ms, stream.runs_ms)
            self._plan(at_ms, make.submitted_of_class(name, queue, kind))

    def _plan(self, at_ms, event, attempt=None, urgent=False):
        heapq.heappush(self._agenda, (at_ms, not urgent, next(self._order), event, attempt))
