"""Narrators, which watch a replay and write down what happens to one gang or one pod."""

from abc import ABC, abstractmethod
from copy import copy

import msgspec

from streams.audit.figures import show_seconds
from streams.audit.standing import Holder, holder_of, show_quantity, standing_of
from streams.audit.whatif.changes import subject_of
from streams.engine import Engine
from streams.engine.rows import Gang, Pod, Stage
from streams.events import inputs, outputs
from streams.events.decode import Envelope
from streams.events.outputs import Output
from streams.events.quantities import show_amounts
from streams.events.times import format_time, parse_time

_NAMED = 3
_VERBS: dict[type, str] = {
    inputs.GangSubmitted: "was submitted",
    inputs.GangStarted: "started",
    inputs.GangUnready: "lost a pod",
    inputs.GangFinished: "finished",
    inputs.GangStopped: "stopped",
    inputs.GangUpdated: "was updated",
    inputs.TaskFinished: "finished a task",
}


class Chapter(msgspec.Struct, rename="camel", omit_defaults=True):
    time: str
    what: str  # One word.
    text: str
    seq: int | None = None  # Of the output, for a decision.
    reason: str | None = None
    cause: str | None = None  # What had just happened, as a clause.
    others: str | None = None  # A sentence on `holders`.
    holders: list[Holder] = []  # Of what it waited for; or, at an eviction, those that stayed.
    related: str | None = None  # Its preemptor, or its victim.


class Narrator(ABC):
    def __init__(self, engine: Engine, name: str) -> None:
        self.engine, self.name = engine, name
        self.chapters: list[Chapter] = []
        self.ending: str | None = None

    @abstractmethod
    def apply(self, envelope: Envelope) -> None:
        """Give the event to the engine, and note what concerns the subject."""

    def _note(self, what: str, text: str, time_ms: int | None = None) -> None:
        time = format_time(self.engine.clock_ms if time_ms is None else time_ms)
        self.chapters.append(Chapter(time, what, text))

    def _decision(self, output: Output, what: str, text: str) -> Chapter:
        reason = getattr(output, "reason", None)
        self.chapters.append(Chapter(output.time, what, text, output.seq, reason and str(reason)))
        return self.chapters[-1]

    def _eviction(self, output: outputs.EvictGang | outputs.EvictPod, who: str = "") -> Chapter:
        if output.retry:
            return self._decision(output, "reminded", f"{who}Still there; the command is repeated.")
        dry_run = "In a dry run, so it stays. " if output.dry_run else ""
        return self._decision(
            output, "named" if dry_run else "evicted", who + dry_run + output.message
        )


class GangNarrator(Narrator):
    def __init__(self, engine: Engine, name: str) -> None:
        super().__init__(engine, name)
        self._waits_since_ms: int | None = None
        if gang := engine.tables.gangs.get(name):
            self._note("submitted", _submission(gang), gang.submitted_ms)
            state = "was admitted" if gang.stage is Stage.ADMITTED else "waited"
            self._note(
                "earlier", f"The journal begins here, when it {state}. What led to that is gone."
            )

    def apply(self, envelope: Envelope) -> None:
        gangs, event = self.engine.tables.gangs, envelope.event
        is_own = event and event.stream == "tasks" and getattr(event, "gang", None) == self.name
        before = copy(gangs.get(self.name)) if is_own else None
        decided = self.engine.apply(envelope)
        if is_own and event:
            self._hear(event, before, gangs.get(self.name), decided)
        for output in decided:
            self._witness(output, envelope)

    def _hear(
        self, event: inputs.Event, before: Gang | None, after: Gang | None, decided: list[Output]
    ) -> None:
        now_ms = self.engine.clock_ms
        if decided and isinstance(refusal := decided[0], outputs.EventRejected):
            self._decision(refusal, "refused", f"An event about it was bad: {refusal.message}")
        elif before is None:
            if after:
                self.ending, self._waits_since_ms = None, now_ms
                self._note("submitted", _submission(after))
        elif after is None:
            self.ending = "finished"
            ran = f"It had run for {_span(now_ms - before.admitted_ms)}."
            self._note(
                "finished", ran if before.stage is Stage.ADMITTED else "It ended while it waited."
            )
        elif before.stage is Stage.ADMITTED and (after.stage, after.attempt) != (
            before.stage,
            before.attempt,
        ):
            self._waits_since_ms = now_ms
            self._note(
                "stopped", f"It had run for {_span(now_ms - before.admitted_ms)}, and waits again."
            )
        elif after.started != before.started or isinstance(event, inputs.GangUnready):
            self._note(
                *(
                    ("started", "All its pods run.")
                    if isinstance(event, inputs.GangStarted)
                    else ("unready", "It lost a pod.")
                )
            )
        elif isinstance(event, inputs.CheckUpdated):
            self._note("checked", f"The check {event.check} says {event.state}.")
        elif isinstance(event, inputs.GangUpdated):
            self._note(
                "updated",
                f"It has priority {after.rank} and is {'in' * bool(after.deactivated)}active.",
            )

    def _witness(self, output: Output, envelope: Envelope) -> None:
        if isinstance(output, outputs.EvictPod):
            if (pod := self.engine.tables.pods.get(output.uid)) and pod.gang == self.name:
                self._eviction(output, f"Its pod {output.name}: ")
        elif getattr(output, "gang", None) == self.name:
            self._own_decision(output, envelope)
        elif (
            isinstance(output, outputs.EvictGang)
            and output.preemptor == self.name
            and not output.retry
        ):
            verb = "would evict, but for the dry run," if output.dry_run else "evicts"
            self._decision(output, "preempts", f"It {verb} {output.gang}.").related = output.gang

    def _own_decision(self, output: Output, envelope: Envelope) -> None:
        gang = self.engine.tables.gangs.get(self.name)
        if isinstance(output, outputs.GangWaiting):
            self._name_holders(self._decision(output, "waiting", output.message), gang)
        elif isinstance(output, outputs.GangReserved):
            awaited = f"the checks {', '.join(output.checks)}" if output.checks else "its pool"
            self._decision(
                output, "reserved", f"It holds quota in {output.queue}, and awaits {awaited}."
            )
        elif isinstance(output, outputs.GangAdmitted):
            self._admission(output, envelope)
        elif isinstance(output, outputs.GangRejected):
            self.ending = "rejected"
            self._decision(output, "rejected", output.message)
        elif isinstance(output, outputs.EvictGang):
            chapter = self._eviction(output)
            chapter.related = output.preemptor
            if gang and not output.retry:
                self._name_spared(chapter, gang)

    def _admission(self, output: outputs.GangAdmitted, envelope: Envelope) -> None:
        chapter = self._decision(output, "admitted", f"Attempt {output.attempt}. {output.message}")
        if self._waits_since_ms is None:
            chapter.cause = _clause(envelope.event)
        elif waited_ms := parse_time(output.time) - self._waits_since_ms:
            chapter.text = f"Attempt {output.attempt}, after {_span(waited_ms)}. {output.message}"
            chapter.cause = _clause(envelope.event)

    def _name_holders(self, chapter: Chapter, gang: Gang | None) -> None:
        standing = gang and standing_of(self.engine, gang)
        if standing and standing.holders and (resource := standing.resource):
            chapter.holders = standing.holders
            names = [
                f"{h.gang} ({show_quantity(resource, h.amount or 0)})" for h in standing.holders
            ]
            chapter.others = f"The {resource} was held by {_listed(names, standing.holder_count)}."

    def _name_spared(self, chapter: Chapter, victim: Gang) -> None:
        if chapter.related:
            peers = [g for g in self.engine.tables.gangs.values() if g.queue == victim.queue]
        elif chapter.reason in ("OverEntitlement", "OverSlackEntitlement"):
            kind = (victim.pool, victim.revocable)
            peers = [g for g in self.engine.tables.gangs.values() if (g.pool, g.revocable) == kind]
        else:
            return
        stayed = [g for g in peers if g.stage is Stage.ADMITTED and not (g.eviction or g.named)]
        stayed.sort(key=lambda gang: (gang.rank, -gang.admitted_ms, gang.id))
        chapter.holders = [holder_of(gang) for gang in stayed[:10]]
        names = [
            f"{gang.id} ({_contrast(gang, victim, chapter.related is None)})"
            for gang in stayed[:_NAMED]
        ]
        chapter.others = f"It was chosen over {_listed(names, len(stayed))}." if stayed else None


class PodNarrator(Narrator):
    def __init__(self, engine: Engine, name: str) -> None:
        super().__init__(engine, name)
        self._last = copy(engine.tables.pods.get(name))
        if self._last:
            self._note("earlier", f"The journal begins here. {_description(self._last)}")

    def apply(self, envelope: Envelope) -> None:
        decided = self.engine.apply(envelope)
        before, pod = self._last, self.engine.tables.pods.get(self.name)
        if pod and not before:
            self._note("seen", _description(pod))
        elif pod and before and _description(pod) != _description(before):
            self._note("updated", _description(pod))
        elif before and not pod:
            self.ending = "deleted"
            self._note("deleted", "The pod is gone.")
        if pod and pod.over_since_ms != (before and before.over_since_ms) and not pod.eviction:
            self._timer_changed(pod, envelope)
        for output in decided:
            if isinstance(output, outputs.EvictPod) and output.uid == self.name:
                self._eviction(output)
        self._last = pod and copy(pod)

    def _timer_changed(self, pod: Pod, envelope: Envelope) -> None:
        if pod.over_since_ms is None:
            self._note("relieved", "Its timer is cleared.")
        else:
            [squeeze] = [each for each in self.engine.view.squeezes() if each.node == pod.node]
            tolerance = next(limit for each, limit in squeeze.pods if each is pod)
            text = (
                f"The suppression rate on {pod.node} is {squeeze.rate or 0:.2f}, above its tolerance of "
                f"{tolerance:.2f}, so its timer starts."
            )
            self._note("squeezed", text, pod.over_since_ms)
        self.chapters[-1].cause = _clause(envelope.event)


def _submission(gang: Gang) -> str:
    ways = (
        ("queue", gang.queue),
        ("LocalQueue", not gang.queue and gang.local_queue),
        ("pool", gang.pool),
    )
    where = " and ".join(f"{kind} {name}" for kind, name in ways if name)
    count = sum(gang.counts)
    tasks = f" in {count:,} tasks" if count != 1 else ""
    return f"To {where}, at priority {gang.rank}, for {show_amounts(gang.size)}{tasks}."


def _description(pod: Pod) -> str:
    kind = f"{'Reclaimed pod' if pod.reclaimed else 'Pod'} {pod.namespace}/{pod.name}"
    phase = "terminating" if pod.terminating else pod.phase
    gang = f", in the gang {pod.gang}" if pod.gang else ""
    return f"{kind} is {phase} on {pod.node or 'no node'} and requests {show_amounts(pod.requests)}{gang}."


def _clause(event: inputs.Event | None) -> str:
    if subject := subject_of(event):
        is_gone = isinstance(event, inputs.ConfigDeleted | inputs.NodeDeleted)
        return f"{subject.replace('/', ' ', 1)} was {'deleted' if is_gone else 'updated'}"
    if isinstance(event, inputs.PodUpdated | inputs.PodDeleted):
        return f"pod {event.uid} was {'updated' if isinstance(event, inputs.PodUpdated) else 'deleted'}"
    if isinstance(event, inputs.CheckUpdated):
        return f"the check {event.check} said {event.state} for {event.gang}"
    if verb := _VERBS.get(type(event)):
        return f"{getattr(event, 'gang', '')} {verb}"
    return "a timer ran out"


def _contrast(spared: Gang, victim: Gang, by_pool: bool) -> str:
    """The first thing in the order of eviction that tells them apart."""
    if by_pool and not spared.preemptible:
        return "not preemptible"
    if by_pool and spared.started and not victim.started:
        return "started"
    if spared.rank > victim.rank:
        return f"priority {spared.rank}"
    if spared.rank == victim.rank and spared.admitted_ms <= victim.admitted_ms:
        return "admitted earlier" if spared.admitted_ms < victim.admitted_ms else "a tie"
    return "its going was not needed, or not enough"


def _listed(names: list[str], count: int) -> str:
    return ", ".join(names[:_NAMED]) + (f" and {count - _NAMED:,} more" if count > _NAMED else "")


def _span(ms: int) -> str:
    return show_seconds(ms / 1000)
