"""The chapters of a story, which a narrator writes while it watches a replay."""

from abc import ABC, abstractmethod

import msgspec

from streams.audit.standing import Holder
from streams.audit.whatif.changes import subject_of
from streams.engine import Engine
from streams.events import inputs, outputs
from streams.events.decode import Envelope
from streams.events.outputs import Output
from streams.events.times import format_time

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


def clause_for(event: inputs.Event | None) -> str:
    """What the event did, to follow "because"."""
    if subject := subject_of(event):
        is_gone = isinstance(event, inputs.ConfigDeleted | inputs.NodeDeleted)
        return f"{subject.replace('/', ' ', 1)} was {'deleted' if is_gone else 'updated'}"
    if isinstance(event, inputs.PodUpdated | inputs.PodDeleted):
        is_gone = isinstance(event, inputs.PodDeleted)
        return f"pod {event.uid} was {'deleted' if is_gone else 'updated'}"
    if isinstance(event, inputs.CheckUpdated):
        return f"the check {event.check} said {event.state} for {event.gang}"
    if verb := _VERBS.get(type(event)):
        return f"{getattr(event, 'gang', '')} {verb}"
    return "a timer ran out"
