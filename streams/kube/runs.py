"""What the engine has been told of one gang, what it decided, and what to tell it next."""

from enum import StrEnum

import msgspec
from msgspec.structs import replace

from streams.events.inputs import (
    Event,
    GangFinished,
    GangStarted,
    GangStopped,
    GangSubmitted,
    GangUnready,
    GangUpdated,
    TaskFinished,
)
from streams.events.outputs import AdmittedTasks, EvictGang, GangAdmitted
from streams.kube import gangs
from streams.kube.gangs import Classes, Workload
from streams.kube.objects import Job, Pod, holds

# Each task given back is an event. A Job that shrinks by more at once is submitted afresh.
_MAX_SHRINK = 20_000


class Phase(StrEnum):
    UNDECIDED = "undecided"
    WAITING = "waiting"
    ADMITTED = "admitted"
    EVICTED = "evicted"
    WITHDRAWN = "withdrawn"  # It opted out. The row stays, since its id cannot be used again.


class Run(msgspec.Struct, rename="camel", omit_defaults=True):
    """A workload's row in the bridge's memory. Its methods change it and return the events."""

    submitted: GangSubmitted
    revision: int = 1
    phase: Phase = Phase.UNDECIDED
    seq: int = 0  # Of the last output that it took.
    attempt: int = 0
    grant: AdmittedTasks | None = None
    why_waiting: tuple[str, str] | None = None  # The reason and the message.
    finished_tasks: int = 0
    started: bool = False
    active: bool = True

    @classmethod
    def after(cls, last: "Run | None", wanted: GangSubmitted) -> "Run":
        """The engine ignores a second submission of an id, so a changed workload gets a new one."""
        if last is None:
            return cls(wanted)
        return cls(replace(wanted, gang=f"{wanted.gang}.{last.revision + 1}"), last.revision + 1)

    @property
    def gang(self) -> str:
        return self.submitted.gang

    @property
    def live_tasks(self) -> int:
        return self.submitted.tasks[0].count - self.finished_tasks

    def admit(self, command: GangAdmitted) -> None:
        if command.attempt > self.attempt:
            self.phase, self.attempt, self.grant = Phase.ADMITTED, command.attempt, command.tasks[0]
            self.why_waiting, self.started = None, False

    def evict(self, command: EvictGang) -> None:
        self.phase, self.attempt, self.grant = Phase.EVICTED, command.attempt, None

    def wait(self, reason: str, message: str) -> None:
        self.why_waiting = (reason, message)
        if self.phase is Phase.UNDECIDED:
            self.phase = Phase.WAITING

    def stop(self) -> list[Event]:
        self.phase, self.started = Phase.WAITING, False
        return [GangStopped(gang=self.gang, attempt=self.attempt)]

    def finish(self) -> list[Event]:
        was, self.phase, self.why_waiting = self.phase, Phase.WITHDRAWN, None
        return [] if was is Phase.WITHDRAWN else [GangFinished(gang=self.gang)]

    def is_outgrown(self, workload: Workload, wanted: GangSubmitted) -> bool:
        """Whether the workload now asks for something else than was submitted."""
        if not 0 <= self.live_tasks - gangs.pods_needed(workload) <= _MAX_SHRINK:
            return True
        if is_held(workload):
            return _demands(wanted) != _demands(self.submitted)
        # Only the way in can change while a Job runs, and a running Pod cannot wait again.
        return isinstance(workload, Job) and _way_in(wanted) != _way_in(self.submitted)

    def follow_settings(self, wanted: GangSubmitted, active: bool, classes: Classes) -> list[Event]:
        events: list[Event] = []
        if active != self.active:
            self.active = active
            events.append(GangUpdated(gang=self.gang, active=active))
        named, given = wanted.priority_class, wanted.priority
        priority = classes.workload_priorities.get(named) if named else given
        was = (self.submitted.priority_class, self.submitted.priority)
        # A gang follows its class only until its first update, so from then on the row has a value.
        follows_class = named is not None and was == (named, None)
        if priority is not None and not follows_class and was != (named, priority):
            self.submitted = replace(self.submitted, priority_class=named, priority=priority)
            events.append(GangUpdated(gang=self.gang, priority=priority))
        return events

    def follow_progress(self, workload: Workload) -> list[Event]:
        spare = self.live_tasks - gangs.pods_needed(workload)
        done = range(
            self.finished_tasks, self.finished_tasks + spare if spare <= _MAX_SHRINK else 0
        )
        self.finished_tasks += len(done)
        events: list[Event] = [TaskFinished(gang=self.gang, index=index) for index in done]
        if self.phase is Phase.ADMITTED and _is_ready(workload) != self.started:
            self.started = not self.started
            report = GangStarted if self.started else GangUnready
            events.append(report(gang=self.gang, attempt=self.attempt))
        return events


def is_held(workload: Workload) -> bool:
    if isinstance(workload, Job):
        return workload.spec.suspend
    return any(gate.get("name") == gangs.ADMISSION for gate in workload.spec.scheduling_gates)


def _way_in(gang: GangSubmitted) -> tuple[str | None, str | None]:
    return gang.pool, gang.local_queue


def _demands(gang: GangSubmitted) -> GangSubmitted:
    """All that no later event can change."""
    task = replace(gang.tasks[0], count=1, min_count=None)
    return replace(gang, gang="", priority=None, priority_class=None, tasks=(task,))


def _is_ready(workload: Workload) -> bool:
    if isinstance(workload, Pod):
        return holds(workload.status.conditions, "Ready")
    spec, status = workload.spec, workload.status
    up = status.ready + status.succeeded + len(status.uncounted_terminated_pods.succeeded)
    return not spec.suspend and up >= min(spec.parallelism, spec.completions or spec.parallelism)
