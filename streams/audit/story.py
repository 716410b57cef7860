"""The story of a gang or a pod: finds where it begins, and replays from there."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

import msgspec

from streams.audit.chapters import Chapter, Narrator
from streams.audit.gang_narrator import GangNarrator
from streams.audit.history import (
    NOW,
    Journal,
    Mark,
    Moment,
    NotFound,
    marks_before,
    timers_first,
    up_to,
)
from streams.audit.pod_narrator import PodNarrator
from streams.audit.standing import Standing, standing_of
from streams.engine import Engine
from streams.engine.rows import Stage
from streams.events.base import did_you_mean, quoted
from streams.events.decode import Envelope
from streams.events.inputs import GangSubmitted, PodUpdated
from streams.events.times import format_time

Kind = Literal["gang", "pod"]
_NAMES_FOR_HINTS = 2_000
_NAMESAKES = 10


class Story(msgspec.Struct, rename="camel"):
    cluster: str
    kind: Kind
    name: str  # A gang's id or a pod's UID.
    state: str
    time: str  # At which it has that state.
    chapters: list[Chapter]
    standing: Standing | None  # For a gang that waits.
    namesakes: list[str]  # Others that answer to the name that was asked for.


class _Subject(NamedTuple):
    kind: Kind
    id: str
    full_name: str  # For a pod or a Kubernetes Job, `namespace/name`.

    def answers_to(self, name: str) -> bool:
        return name in (self.id, self.full_name, self.full_name.partition("/")[2])

    def is_in(self, engine: Engine) -> bool:
        return self.id in (engine.tables.gangs if self.kind == "gang" else engine.tables.pods)


def tell(
    journal: Journal, cluster: str, name: str, moment: Moment = NOW, kind: Kind | None = None
) -> Story:
    """Of several with this name, the latest. Raise `NotFound` if there is none up to the moment."""
    marks, seen = marks_before(journal, cluster, moment), deque[str](maxlen=_NAMES_FOR_HINTS)
    for index, subjects in _sightings(journal, cluster, marks, name):
        found = []
        for subject in subjects:
            seen.append(subject.id)
            if name and subject.answers_to(name) and kind in (None, subject.kind):
                found.append(subject)
        # The latest first; but a gang before its pods, and an id before a mere name.
        found = sorted(dict.fromkeys(found[::-1]), key=lambda s: (s.kind, s.id != name))
        for subject in found:
            narrator = _narrate(journal, cluster, marks[: index + 1], subject, moment)
            if narrator.chapters:
                namesakes = [other.id for other in found if other.id != subject.id]
                return _story(subject.kind, narrator, namesakes[:_NAMESAKES])
    when = "" if moment == NOW else " up to that moment"
    hint = did_you_mean(name, set(seen) - {name})
    raise NotFound(f"{quoted(cluster)} has no {kind or 'gang or pod'} {quoted(name)}{when}{hint}")


def _sightings(
    journal: Journal, cluster: str, marks: list[Mark], name: str
) -> Iterator[tuple[int, Iterable[_Subject]]]:
    """Going back from mark to mark: those that came after each. Then those of the first itself."""
    last_part = name.rpartition("/")[2]  # A pod's event has its namespace and its name apart.
    for index in reversed(range(len(marks))):
        until = marks[index + 1] if index + 1 < len(marks) else None
        events = journal.events(cluster, marks[index], until, last_part)
        yield index, filter(None, map(_subject_of, events))
    tables = journal.engine(cluster, marks[0]).tables
    pods = [_Subject("pod", pod.uid, f"{pod.namespace}/{pod.name}") for pod in tables.pods.values()]
    yield 0, [*map(_gang, tables.gangs), *pods]


def _subject_of(envelope: Envelope) -> _Subject | None:
    event = envelope.event
    if isinstance(event, PodUpdated):
        return _Subject("pod", event.uid, f"{event.namespace}/{event.name or event.uid}")
    return _gang(event.gang) if isinstance(event, GangSubmitted) else None


def _gang(gang_id: str) -> _Subject:
    return _Subject("gang", gang_id, gang_id.partition("@")[0] if "@" in gang_id else "")


def _narrate(
    journal: Journal, cluster: str, marks: list[Mark], subject: _Subject, moment: Moment
) -> Narrator:
    # What was sighted may be an update or a repeat, so go back to a mark that does not know it.
    index, stride = len(marks) - 1, 1
    while subject.is_in(engine := journal.engine(cluster, marks[index])) and index:
        index, stride = max(index - stride, 0), stride * 2
    narrator = (GangNarrator if subject.kind == "gang" else PodNarrator)(engine, subject.id)
    for envelope in up_to(engine, journal.events(cluster, marks[index]), moment):
        for step in timers_first(engine, envelope):
            narrator.apply(step)
        if narrator.ending in ("finished", "deleted"):  # A rejected gang may be submitted again.
            break
    return narrator


def _story(kind: Kind, narrator: Narrator, namesakes: list[str]) -> Story:
    engine, name = narrator.engine, narrator.name
    gang = engine.tables.gangs.get(name) if kind == "gang" else None
    pod = engine.tables.pods.get(name) if kind == "pod" else None
    if (gang and gang.eviction) or (pod and (pod.eviction or pod.terminating) and not pod.ended):
        state = "leaving"
    elif gang:
        state = "admitted" if gang.stage is Stage.ADMITTED else "waiting"
    else:
        state = pod.phase.lower() if pod else narrator.ending or "rejected"
    time = format_time(engine.clock_ms) if gang or pod else narrator.chapters[-1].time
    standing = standing_of(engine, gang) if gang else None
    return Story(engine.cluster, kind, name, state, time, narrator.chapters, standing, namesakes)
