"""What happens to one gang in a replay, and who else had a part in it."""

from copy import copy

from streams.audit.chapters import Chapter, Narrator, clause_for
from streams.audit.figures import show_seconds
from streams.audit.standing import holder_of, show_quantity, standing_of
from streams.engine import Engine
from streams.engine.rows import Gang, Stage
from streams.events import inputs, outputs
from streams.events.decode import Envelope
from streams.events.outputs import Output
from streams.events.quantities import show_amounts
from streams.events.times import parse_time

_NAMED = 3  # In a sentence.
_LISTED = 10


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
        if is_own and decided and isinstance(refusal := decided[0], outputs.EventRejected):
            self._decision(refusal, "refused", f"An event about it was bad: {refusal.message}")
        elif before:
            self._changed(event, before, gangs.get(self.name))
        elif is_own and self.name in gangs:
            self._came(gangs[self.name])
        for output in decided:
            self._witness(output, envelope)

    def _came(self, gang: Gang) -> None:
        self.ending, self._waits_since_ms = None, self.engine.clock_ms
        self._note("submitted", _submission(gang))

    def _changed(self, event: inputs.Event | None, before: Gang, after: Gang | None) -> None:
        """An event that was late or repeated changed nothing, and gets no chapter."""
        was_admitted = before.stage is Stage.ADMITTED
        ran = f"It had run for {_span(self.engine.clock_ms - before.admitted_ms)}"
        if after is None:
            self.ending = "finished"
            self._note("finished", f"{ran}." if was_admitted else "It ended while it waited.")
        elif was_admitted and (after.stage is not before.stage or after.attempt > before.attempt):
            self._waits_since_ms = self.engine.clock_ms
            self._note("stopped", f"{ran}, and waits again.")
        elif (after.started, after.unready_ms) != (before.started, before.unready_ms):
            if isinstance(event, inputs.GangStarted):
                self._note("started", "All its pods run.")
            else:
                self._note("unready", "It has lost a pod.")
        elif isinstance(event, inputs.CheckUpdated):
            self._note("checked", f"The check {event.check} says {event.state}.")
        elif isinstance(event, inputs.GangUpdated):
            active = "inactive" if after.deactivated else "active"
            self._note("updated", f"It has priority {after.rank} and is {active}.")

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
            chapter.cause = clause_for(envelope.event)
        elif waited_ms := parse_time(output.time) - self._waits_since_ms:
            chapter.text = f"Attempt {output.attempt}, after {_span(waited_ms)}. {output.message}"
            chapter.cause = clause_for(envelope.event)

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
        chapter.holders = [holder_of(gang) for gang in stayed[:_LISTED]]
        names = [
            f"{gang.id} ({_contrast(gang, victim, chapter.related is None)})"
            for gang in stayed[:_NAMED]
        ]
        chapter.others = f"It was chosen over {_listed(names, len(stayed))}." if stayed else None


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
