"""The manifests and nodes of a what-if, which stand in for history's own for the whole period."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import msgspec

from streams.engine import Engine
from streams.engine.catalog import name_of
from streams.errors import SluiceError
from streams.events.decode import Envelope
from streams.events.inputs import ConfigApplied, ConfigDeleted, Event, NodeDeleted, NodeUpdated
from streams.events.outputs import EventRejected, Output


class Change(NamedTuple):
    where: str  # Its file and line.
    subject: str
    event: Event

    @classmethod
    def of(cls, where: str, envelope: Envelope) -> "Change":
        event, subject = envelope.event, subject_of(envelope.event)
        if event is None or subject is None:
            problem = envelope.error or "a what-if changes manifests and nodes, and nothing else"
            raise SluiceError(f"{where}: {problem}")
        if isinstance(event, NodeUpdated):
            event = msgspec.structs.replace(event, version=None)
        return cls(where, subject, event)

    @property
    def is_deletion(self) -> bool:
        return isinstance(self.event, ConfigDeleted | NodeDeleted)

    def __str__(self) -> str:
        return f"{'delete' if self.is_deletion else 'apply'} {self.subject.replace('/', ' ', 1)}"


def subject_of(event: Event | None) -> str | None:
    """Such as `ClusterQueue/batch` or `Node/n1`."""
    if isinstance(event, ConfigApplied | ConfigDeleted):
        return f"{event.object.kind}/{name_of(event.object.kind, event.object.metadata)}"
    return f"Node/{event.name}" if isinstance(event, NodeUpdated | NodeDeleted) else None


def require_known(changes: list[Change], engine: Engine, history: Iterable[Envelope]) -> None:
    """Deleting what never existed would show no difference, and pass for an answer."""
    known = {*engine.tables.manifests, *(f"Node/{name}" for name in engine.tables.nodes)}
    known |= {subject for envelope in history if (subject := subject_of(envelope.event))}
    for change in changes:
        if change.is_deletion and change.subject not in known:
            raise SluiceError(
                f"{change.where}: cannot {change}: this history has none of that name"
            )


class Overrides:
    """A change may depend on others, or on what history applies later, so each is retried."""

    def __init__(self, cluster: str, changes: list[Change]) -> None:
        self._cluster = cluster
        self._pending = list(changes)
        self._in_force: set[str] = set()
        self._refusals: dict[str, str] = {}

    def hides(self, envelope: Envelope) -> bool:
        return subject_of(envelope.event) in self._in_force

    def impose(self, apply: Callable[[Envelope], list[Output]], time_ms: int) -> None:
        while self._pending:
            refused = [change for change in self._pending if not self._try(change, apply, time_ms)]
            if len(refused) == len(self._pending):
                return
            self._pending = refused

    def require_all_in_force(self) -> None:
        for change in self._pending:
            raise SluiceError(f"{change.where}: {self._refusals[change.where]}")

    def _try(self, change: Change, apply: Callable[[Envelope], list[Output]], time_ms: int) -> bool:
        for output in apply(Envelope(self._cluster, b"", change.event, time_ms=time_ms)):
            if isinstance(output, EventRejected):
                self._refusals[change.where] = output.message
                return False
        self._in_force.add(change.subject)
        return True
