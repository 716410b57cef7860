"""Splits history into what would have happened anyway, and how each gang behaves once admitted."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain
from statistics import median_low
from typing import NamedTuple

from streams.audit.history import timers_first
from streams.audit.state import rows_of
from streams.engine import Engine
from streams.engine.rows import Gang, Stage
from streams.events.decode import Envelope
from streams.events.inputs import (
    CheckUpdated,
    GangFinished,
    GangStarted,
    GangStopped,
    GangSubmitted,
    GangUnready,
    SnapshotRequested,
    TaskFinished,
    Tick,
)
from streams.events.outputs import EventRejected, GangRejected

_UNSEEN_STOP_MS = 1000
_Reaction = GangStarted | GangUnready | GangStopped | GangFinished | TaskFinished | CheckUpdated


@dataclass(slots=True)
class Script:
    """What one gang does. Delays count from its admission, or for checks its reservation."""

    group: tuple[str | None, str | None] = (None, None)  # Its queue and pool.
    run_ms: int | None = None  # None: to the end of the period.
    is_run_assumed: bool = False
    start_ms: int | None = None
    task_ends: list[tuple[int, TaskFinished]] = field(default_factory=list)
    check_ms: dict[str, int] = field(default_factory=dict)
    withdrawn_at_ms: int | None = None  # It ended while it waited.
    end_position: int = 0  # Of its real end, which keeps its place among events of one instant.


class Given(NamedTuple):
    """An event that no policy would have changed."""

    time_ms: int
    position: int
    envelope: Envelope
    script: Script | None  # For a submission.


class _Before(NamedTuple):
    """What an event may change in a gang's row."""

    admitted_ms: int | None
    evicted_ms: int | None
    reserved_ms: int | None
    started: bool

    @classmethod
    def of(cls, gang: Gang) -> "_Before":
        return cls(
            gang.admitted_ms if gang.stage is Stage.ADMITTED else None,
            gang.eviction.since_ms if gang.eviction and not gang.eviction.retry else None,
            gang.reservation.at_ms if gang.reservation else None,
            gang.started,
        )


class Recording:
    """It uses up the engine, which must stand at the start of the events."""

    def __init__(self, cluster: str, engine: Engine, events: Iterable[Envelope]) -> None:
        self.cluster = cluster
        self.first_rows = list(rows_of(engine))
        self.first_scripts = {gang: Script() for gang in engine.tables.gangs}
        self.given: list[Given] = []
        self.scripts = list(self.first_scripts.values())
        self._engine, self._live = engine, dict(self.first_scripts)
        self._stops_ms: list[int] = []
        for envelope in events:
            for step in timers_first(engine, envelope):
                self._take(step)
        self._close_unfinished()
        self._assume_runs()
        del self._engine, self._live  # The rest is plain data, which can be pickled.
        self.stop_ms = median_low(self._stops_ms or [_UNSEEN_STOP_MS])
        starts_ms = [script.start_ms for script in self.scripts if script.start_ms is not None]
        self.start_ms = median_low(starts_ms) if starts_ms else None
        checks = defaultdict(list)
        for check, delay_ms in (item for s in self.scripts for item in s.check_ms.items()):
            checks[check].append(delay_ms)
        self.check_ms = {check: median_low(delays) for check, delays in checks.items()}

    def _take(self, envelope: Envelope) -> None:
        event, engine = envelope.event, self._engine
        if isinstance(event, _Reaction):
            self._take_reaction(envelope, event)
            return
        outputs = engine.apply(envelope)
        if isinstance(event, GangSubmitted):
            gang = engine.tables.gangs.get(event.gang)
            refused = any(isinstance(o, GangRejected) and o.gang == event.gang for o in outputs)
            if refused or (gang and gang.order == engine.position):
                script = self._live[event.gang] = Script()
                self.scripts.append(script)
                self._give(envelope, script)
        elif not (
            isinstance(event, Tick | SnapshotRequested) or EventRejected in map(type, outputs)
        ):
            self._give(envelope)

    def _give(self, envelope: Envelope, script: Script | None = None) -> None:
        envelope.time_ms, envelope.raw = self._engine.clock_ms, b""
        self.given.append(Given(self._engine.clock_ms, self._engine.position, envelope, script))

    def _take_reaction(self, envelope: Envelope, event: _Reaction) -> None:
        engine = self._engine
        gang = engine.tables.gangs.get(event.gang)
        before, attempt = (_Before.of(gang), gang.attempt) if gang else (None, 0)
        engine.apply(envelope)
        if gang is None or before is None:
            return
        script, now_ms = self._live[gang.id], engine.clock_ms
        script.group = (gang.queue, gang.pool)
        if gang.id not in engine.tables.gangs:
            self._end(self._live.pop(gang.id), before)
        elif isinstance(event, CheckUpdated):
            if event.state == "Ready" and before.reserved_ms is not None:
                script.check_ms.setdefault(event.check, now_ms - before.reserved_ms)
        elif before.admitted_ms is None:
            if isinstance(event, TaskFinished):
                self._give(envelope)
        elif isinstance(event, TaskFinished):
            script.task_ends.append((now_ms - before.admitted_ms, event))
        elif gang.stage is not Stage.ADMITTED or gang.attempt != attempt:
            script.run_ms = max(script.run_ms or 0, now_ms - before.admitted_ms)
            if before.evicted_ms is not None:
                self._stops_ms.append(now_ms - before.evicted_ms)
        elif gang.started and script.start_ms is None and not before.started:
            script.start_ms = now_ms - before.admitted_ms

    def _end(self, script: Script, before: _Before) -> None:
        now_ms = self._engine.clock_ms
        script.end_position = self._engine.position
        if before.admitted_ms is None:
            script.withdrawn_at_ms = now_ms
            script.is_run_assumed = True
        else:
            script.run_ms = now_ms - before.admitted_ms

    def _close_unfinished(self) -> None:
        for gang_id, script in self._live.items():
            gang = self._engine.tables.gangs.get(gang_id)
            if gang:
                script.group = (gang.queue, gang.pool)
            if gang and gang.stage is Stage.ADMITTED:
                script.run_ms = None
            else:
                script.is_run_assumed = True

    def _assume_runs(self) -> None:
        """A gang that did not run to its end runs as long as its peers, or as it once did."""
        runs = defaultdict(list)
        for script in self.scripts:
            if script.run_ms is not None and not script.is_run_assumed:
                runs[script.group].append(script.run_ms)
        typical = {group: median_low(lengths) for group, lengths in runs.items()}
        overall = median_low(chain(*runs.values())) if runs else None
        for script in self.scripts:
            if script.is_run_assumed:
                peers_ms = typical.get(script.group, overall)
                script.run_ms = None if peers_ms is None else max(peers_ms, script.run_ms or 0)
