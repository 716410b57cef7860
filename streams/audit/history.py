"""A cluster's history, wherever it is kept, and its state at any moment of it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, Self

from streams.engine import Engine
from streams.errors import SluiceError, UsageError
from streams.events.base import did_you_mean, quoted
from streams.events.decode import Envelope, envelope_of
from streams.events.inputs import DEFAULT_CLUSTER, Tick
from streams.events.outputs import Output, Snapshot
from streams.events.times import format_time

_CLUSTERS_NAMED = 10


class NotFound(SluiceError):
    """The history has no such cluster, gang, pod or moment."""


class Mark(NamedTuple):
    """A place where a replay can begin: a checkpoint, or the time before the first event."""

    position: int = 0
    seq: int = 0
    clock_ms: int = 0


class Moment(NamedTuple):
    """After all that happened up to a time, or after the event that caused an output. Else, now."""

    time_ms: int | None = None
    seq: int | None = None

    def is_after(self, mark: Mark) -> bool:
        if self.seq is not None and mark.seq >= self.seq and mark.position:
            return False
        return self.time_ms is None or mark.clock_ms <= self.time_ms


NOW = Moment()


class Step(NamedTuple):
    envelope: Envelope
    outputs: list[Output]


class Journal(ABC):
    """Its methods block, and raise `Damaged` where the hash chain is broken."""

    def __init__(self) -> None:
        # It is told how much of the current reading is done, from 0 to 1.
        self.on_progress: Callable[[float], None] = lambda fraction: None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def clusters(self) -> list[str]:
        """In name order."""

    @abstractmethod
    def marks(self, cluster: str) -> list[Mark]:
        """Oldest first; none for a cluster that is not known."""

    @abstractmethod
    def engine(self, cluster: str, mark: Mark) -> Engine:
        """A new engine in the state of that mark."""

    @abstractmethod
    def events(
        self, cluster: str, mark: Mark, until: Mark | None = None, mentioning: str = ""
    ) -> Iterator[Envelope]:
        """Those after the mark. Events that do not hold the text `mentioning` may be left out."""


def choose_cluster(journal: Journal, wanted: str | None) -> str:
    """If none is wanted: `default`, or else the only one that there is."""
    if journal.marks(wanted or DEFAULT_CLUSTER):
        return wanted or DEFAULT_CLUSTER
    clusters = journal.clusters()
    if not clusters:
        raise NotFound("the journal is empty: no event has been decided yet")
    named = ", ".join(map(quoted, clusters[:_CLUSTERS_NAMED]))
    named += " and more" * (len(clusters) > _CLUSTERS_NAMED)
    if wanted is not None:
        hint = did_you_mean(wanted, clusters) or f"; it has {named}"
        raise NotFound(f"the journal has no cluster {quoted(wanted)}{hint}")
    if len(clusters) > 1:
        raise UsageError(f"the journal has the clusters {named}; choose one with --cluster")
    return clusters[0]


def marks_before(journal: Journal, cluster: str, moment: Moment) -> list[Mark]:
    """The marks from which the moment can be reached. There is at least one."""
    marks = journal.marks(choose_cluster(journal, cluster))
    if usable := [mark for mark in marks if moment.is_after(mark)]:
        return usable
    if marks[0].seq == moment.seq:
        return marks[:1]
    start = f"a checkpoint at {format_time(marks[0].clock_ms)}, after output {marks[0].seq}"
    raise NotFound(f"that is before the journal starts: it begins with {start}")


def engine_at(journal: Journal, cluster: str, moment: Moment = NOW) -> Engine:
    """Costs the distance from the last checkpoint before the moment."""
    mark = marks_before(journal, cluster, moment)[-1]
    engine = journal.engine(cluster, mark)
    for _ in play(engine, journal.events(cluster, mark), moment):
        pass
    return engine


def snapshot_of(engine: Engine) -> Snapshot:
    """It is no output, so it has no `seq` of its own and gives that of the last one."""
    snapshot = engine.view.snapshot()
    snapshot.cluster, snapshot.seq = engine.cluster, engine.seq
    snapshot.id, snapshot.cause = f"{engine.cluster}:status:{engine.position}", str(engine.position)
    snapshot.time = format_time(engine.clock_ms)
    return snapshot


def play(engine: Engine, events: Iterable[Envelope], until: Moment = NOW) -> Iterator[Step]:
    """Apply the events up to a moment. Raise `NotFound` if they never come to it."""
    for envelope in up_to(engine, events, until):
        yield Step(envelope, engine.apply(envelope))


def up_to(engine: Engine, events: Iterable[Envelope], until: Moment) -> Iterator[Envelope]:
    """The events up to a moment. The caller applies each to `engine` before it asks for more."""
    time_ms, seq = until
    has_begun = engine.clock_ms > 0
    for envelope in events:
        if seq is not None and engine.seq >= seq:
            return
        if time_ms is not None and envelope.event and (envelope.time_ms or 0) > time_ms:
            if not has_begun:
                start = format_time(envelope.time_ms or 0)
                raise NotFound(f"that is before the journal starts: its first event is at {start}")
            # The event would fire the timers that fall due before the moment, and so must this.
            yield tick(envelope.cluster, time_ms)
            return
        has_begun = has_begun or envelope.time_ms is not None
        yield envelope
    if seq is not None and engine.seq < seq:
        raise NotFound(f"there is no output {seq}: the last one is {engine.seq}")


def tick(cluster: str, time_ms: int) -> Envelope:
    return envelope_of(Tick(cluster=cluster, time=format_time(time_ms)))


def timers_first(engine: Engine, envelope: Envelope) -> list[Envelope]:
    """The event, after a tick if it would fire timers, so that the state between can be seen."""
    due_ms, time_ms = engine.next_timer_ms, envelope.time_ms
    if envelope.event and due_ms is not None and time_ms is not None and due_ms <= time_ms:
        return [tick(envelope.cluster, time_ms), envelope]
    return [envelope]
