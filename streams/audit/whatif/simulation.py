"""The closed loop: the engine decides, and each gang answers as its script says."""

import heapq
from collections.abc import Callable
from itertools import count
from typing import NamedTuple

from streams.audit.ledger import Ledger
from streams.audit.periods import is_work
from streams.audit.series import Period
from streams.audit.state import engine_from
from streams.audit.whatif.changes import Change, Overrides, subject_of
from streams.audit.whatif.recording import Given, Recording, Script
from streams.engine.rows import Gang, Stage
from streams.errors import SluiceError
from streams.events.decode import Envelope
from streams.events.inputs import (
    CheckUpdated,
    GangFinished,
    GangStarted,
    GangStopped,
    GangSubmitted,
    TaskFinished,
    Tick,
)
from streams.events.outputs import EvictGang, GangAdmitted, GangReserved, Output

_MAX_EVICTIONS = 1_000  # Of one gang. Past that, it is going round in circles.
_Answer = GangStarted | GangStopped | GangFinished | TaskFinished | CheckUpdated


class _Due(NamedTuple):
    time_ms: int
    position: int
    turn: int
    event: _Answer
    still_applies: Callable[[Gang], bool]


def simulate(
    recording: Recording,
    changes: list[Change],
    period: Period,
    on_progress: Callable[[float], None] = lambda fraction: None,
) -> Ledger:
    return _Simulation(recording, changes, period).run(on_progress)


class _Simulation:
    def __init__(self, recording: Recording, changes: list[Change], period: Period) -> None:
        self._recording, self._period = recording, period
        self._engine = engine_from(recording.cluster, recording.first_rows)
        self._ledger = Ledger(self._engine, period)
        self._overrides = Overrides(recording.cluster, changes)
        self._scripts: dict[str, Script] = {}
        self._due: list[_Due] = []
        self._turns = count()
        for gang in sorted(self._engine.tables.gangs.values(), key=lambda gang: gang.order):
            self._take_over(gang, recording.first_scripts[gang.id])

    def run(self, on_progress: Callable[[float], None]) -> Ledger:
        given = self._recording.given
        # The changes follow the cluster's own set-up, on which they may build.
        is_set_up = self._engine.tables.gangs or self._engine.tables.pods
        set_up = (
            0
            if is_set_up
            else next((n for n, g in enumerate(given) if is_work(g.envelope)), len(given))
        )
        for each in given[:set_up]:
            self._give(each)
        self._overrides.impose(self._apply, max(self._period.start_ms, self._engine.clock_ms))
        for number, each in enumerate(given[set_up:]):
            if not self._overrides.hides(each.envelope):
                self._give(each)
                if subject_of(each.envelope.event):
                    self._overrides.impose(self._apply, each.time_ms)
            if number % 1000 == 0:
                on_progress(number / len(given))
        self._catch_up(self._period.end_ms + 1, 0)
        self._overrides.require_all_in_force()
        self._ledger.close()
        return self._ledger

    def _give(self, given: Given) -> None:
        self._catch_up(given.time_ms, given.position)
        if given.script and isinstance(given.envelope.event, GangSubmitted):
            self._adopt(given.envelope.event.gang, given.script)
        self._apply(given.envelope)

    def _catch_up(self, time_ms: int, position: int) -> None:
        """Fire the timers and send the answers that come before this place in history."""
        last_ms = min(time_ms, self._period.end_ms)
        while True:
            answer = self._due[0] if self._due and self._due[0][:2] < (time_ms, position) else None
            timer_ms = self._engine.next_timer_ms
            if timer_ms is not None and timer_ms <= (answer.time_ms if answer else last_ms):
                self._send(Tick(), timer_ms)
            elif answer:
                heapq.heappop(self._due)
                gang = self._engine.tables.gangs.get(answer.event.gang)
                if gang and answer.still_applies(gang):
                    self._send(answer.event, answer.time_ms)
            else:
                return

    def _send(self, event: _Answer | Tick, time_ms: int) -> None:
        self._apply(Envelope(self._recording.cluster, b"", event, time_ms=time_ms))

    def _apply(self, envelope: Envelope) -> list[Output]:
        outputs = self._ledger.apply(envelope)
        gangs = self._engine.tables.gangs
        for output in outputs:
            if isinstance(output, GangAdmitted) and output.gang in gangs:
                self._on_admission(gangs[output.gang])
            elif isinstance(output, GangReserved) and output.gang in gangs:
                self._on_reservation(gangs[output.gang])
            elif isinstance(output, EvictGang) and not (output.retry or output.dry_run):
                self._on_eviction(output.gang, output.attempt)
        return outputs

    def _take_over(self, gang: Gang, script: Script) -> None:
        """A gang that was there before the period."""
        self._adopt(gang.id, script)
        if gang.stage is Stage.ADMITTED:
            self._on_admission(gang)
        else:
            self._on_reservation(gang)
        if gang.eviction:
            self._on_eviction(gang.id, gang.attempt)

    def _adopt(self, gang_id: str, script: Script) -> None:
        self._scripts[gang_id] = script
        if script.withdrawn_at_ms is not None:
            end = GangFinished(gang=gang_id)
            self._plan(script.withdrawn_at_ms, end, _waits, script.end_position)

    def _on_admission(self, gang: Gang) -> None:
        script, since_ms, runs = self._scripts[gang.id], gang.admitted_ms, _runs(gang.attempt)
        start_ms = self._recording.start_ms if script.start_ms is None else script.start_ms
        # Where nobody reports starts, only waitForPodsReady would miss them.
        if not gang.started and (start_ms is not None or self._engine.settings.queues.pods_ready):
            self._plan(since_ms + (start_ms or 0), GangStarted(gang=gang.id), runs)
        for after_ms, task_end in script.task_ends:
            self._plan(since_ms + after_ms, task_end, runs)
        if script.run_ms is not None:
            self._plan(
                since_ms + script.run_ms, GangFinished(gang=gang.id), runs, script.end_position
            )

    def _on_reservation(self, gang: Gang) -> None:
        if (reservation := gang.reservation) is None:
            return
        delays = self._recording.check_ms | self._scripts[gang.id].check_ms
        for check in reservation.checks:
            ready = CheckUpdated(gang=gang.id, check=check, state="Ready")
            due_ms = reservation.at_ms + delays.get(check, 0)
            self._plan(due_ms, ready, lambda gang: gang.reservation is reservation)

    def _on_eviction(self, gang_id: str, attempt: int) -> None:
        if attempt > _MAX_EVICTIONS:
            raise SluiceError(
                f"the gang {gang_id!r} is evicted more than {_MAX_EVICTIONS:,} times, "
                "so this policy goes round in circles; shorten the period with --to to see how"
            )
        due_ms = self._engine.clock_ms + self._recording.stop_ms
        self._plan(due_ms, GangStopped(gang=gang_id), _runs(attempt))

    def _plan(
        self, time_ms: int, event: _Answer, applies: Callable[[Gang], bool], position: int = 0
    ) -> None:
        time_ms = max(time_ms, self._engine.clock_ms, self._period.start_ms)
        heapq.heappush(self._due, _Due(time_ms, position, next(self._turns), event, applies))


def _waits(gang: Gang) -> bool:
    return gang.stage is not Stage.ADMITTED


def _runs(attempt: int) -> Callable[[Gang], bool]:
    return lambda gang: gang.stage is Stage.ADMITTED and gang.attempt == attempt
