"""One cluster's engine: it takes events in order, and returns what they lead to."""

from collections.abc import Callable
from typing import Any

from streams.engine.catalog import Catalog
from streams.engine.configuration import Configuration
from streams.engine.context import PROGRESS, Context
from streams.engine.evictions import Evictions
from streams.engine.gangs.lifecycle import Lifecycle
from streams.engine.gangs.roster import Roster
from streams.engine.nodes.inventory import Inventory
from streams.engine.recent import Recent
from streams.engine.rows import Node, Pod
from streams.engine.suppression.walk import Suppression
from streams.engine.tables import Tables
from streams.engine.timers import Due
from streams.engine.views import View
from streams.events import inputs
from streams.events.base import Invalid
from streams.events.decode import Envelope
from streams.events.limits import MAX_RECORD_BYTES
from streams.events.manifests.settings import Settings, SettingsSpec
from streams.events.outputs import EventRejected, Output

_KEPT_OF_OVERSIZE = 4096


class Engine:
    """Its outputs depend only on the sequence of events, and all that it knows is in `tables`.

    An engine made from another's rows, in any order, goes on exactly as that one would. Making it
    raises `CorruptState` if `pool_allocation` or `queue_usage` disagrees with the gangs.
    """

    def __init__(self, cluster: str, tables: Tables | None = None) -> None:
        self.cluster = cluster
        self.tables = tables = tables or Tables.of(lambda _: {})
        catalog = Catalog(tables.manifests)
        self._context = context = Context(cluster, tables, catalog.settings)
        self._ids = Recent(tables.recent, "ids")
        self._inventory = inventory = Inventory(tables)
        self._evictions = evictions = Evictions(context, inventory)
        self._suppression = suppression = Suppression(context, evictions)
        self._lifecycle = lifecycle = Lifecycle(context, catalog, inventory, evictions)
        roster = Roster(context, catalog, lifecycle)
        configuration = Configuration(context, catalog, lifecycle, roster, suppression, evictions)
        self.view = View(context, catalog, inventory, lifecycle, suppression)

        # What must be checked against the state, before even a timer has fired.
        self._checks: dict[type, Callable[[Any], None]] = {
            inputs.ConfigApplied: configuration.check_apply,
            inputs.ConfigDeleted: configuration.check_delete,
            inputs.TaskFinished: roster.check_task,
        }
        self._handlers: dict[type, Callable[[Any], None]] = {
            inputs.Tick: lambda _: None,
            inputs.SnapshotRequested: lambda _: context.emit(self.view.snapshot()),
            inputs.ConfigApplied: configuration.apply,
            inputs.ConfigDeleted: configuration.delete,
            inputs.NodeUpdated: lambda e: self._node_changed(*inventory.update_node(e)),
            inputs.NodeDeleted: lambda e: self._node_changed(*inventory.delete_node(e.name)),
            inputs.PodUpdated: lambda e: self._pod_changed(*inventory.update_pod(e)),
            inputs.PodDeleted: lambda e: self._pod_changed(*inventory.delete_pod(e.uid)),
            inputs.GangSubmitted: roster.submit,
            inputs.GangStarted: roster.start,
            inputs.GangUnready: roster.lose_readiness,
            inputs.TaskFinished: roster.finish_task,
            inputs.GangFinished: roster.finish,
            inputs.GangStopped: roster.stop,
            inputs.GangUpdated: roster.update,
            inputs.CheckUpdated: roster.update_check,
        }
        self._timer_handlers: dict[Due, Callable[[str], None]] = {
            Due.BUDGET: lambda _: self._take_next_turn(),
            Due.ENTITLEMENTS: lambda _: lifecycle.pools.period_ended(),
            Due.GANG: lambda name: lifecycle.reconsider(tables.gangs[name]),
            Due.NODE: suppression.evaluate,
            Due.POOL: lifecycle.pools.timer_fired,
            Due.QUEUE: lifecycle.queues.retry,
            Due.RETRY_GANG: evictions.retry_gang,
            Due.RETRY_POD: evictions.retry_pod,
        }

    @property
    def clock_ms(self) -> int:
        return self._context.now_ms

    @property
    def seq(self) -> int:
        """That of the last output."""
        return self._context.progress.seq

    @property
    def position(self) -> int:
        """How many events it has been given, bad and repeated ones included."""
        return self._context.progress.position

    @property
    def settings(self) -> SettingsSpec:
        return self._context.settings

    @property
    def next_timer_ms(self) -> int | None:
        return self._context.timers.next_ms

    def keeps_own_time(self, envelope: Envelope) -> bool:
        """Whether `clock: events` holds for this event, which may be the one that sets it."""
        if self._context.settings.clock == "events":
            return True
        event = envelope.event
        manifest = event.object if isinstance(event, inputs.ConfigApplied) else None
        return isinstance(manifest, Settings) and manifest.spec.clock == "events"

    def apply(self, envelope: Envelope) -> list[Output]:
        """A bad event gives one `EventRejected`. An exception is a bug, and spoils the engine."""
        context, progress = self._context, self._context.progress
        progress.position += 1
        context.cause = envelope.id or str(progress.position)
        context.outputs = []
        if envelope.event is None:
            self._reject(envelope, envelope.error or "")
        elif envelope.id is None or envelope.id not in self._ids:
            try:
                if check := self._checks.get(type(envelope.event)):
                    check(envelope.event)
            except Invalid as error:
                self._reject(envelope, str(error))
            else:
                self._handle(envelope)
        progress.clock_ms = context.now_ms
        self.tables.progress[PROGRESS] = progress
        return context.outputs

    def _reject(self, envelope: Envelope, message: str) -> None:
        raw = envelope.raw
        original = raw[:_KEPT_OF_OVERSIZE] if len(raw) > MAX_RECORD_BYTES else raw
        self._context.emit(EventRejected(message, self.position, original))

    def _handle(self, envelope: Envelope) -> None:
        context = self._context
        if envelope.id is not None:
            self._ids.add(envelope.id)
        context.event_ms = max(envelope.time_ms or 0, context.now_ms)
        if self.tables.timers:
            self._fire_timers()
        context.now_ms = context.event_ms
        self._handlers[type(envelope.event)](envelope.event)
        self._lifecycle.settle(after_timer=False)
        if self.tables.timers:  # A change of settings, or a wait of 0s, can make one due at once.
            self._fire_timers()
        self._lifecycle.event_done()

    def _fire_timers(self) -> None:
        context = self._context
        while timer := context.timers.pop_due(context.event_ms):
            context.now_ms, kind, name = timer
            self._timer_handlers[kind](name)
            self._lifecycle.settle(after_timer=True)

    def _take_next_turn(self) -> None:
        if turn := self._evictions.budget.next_turn():
            self._timer_handlers[turn[0]](turn[1])

    def _node_changed(self, before: Node | None, after: Node | None) -> None:
        if (node := after or before) is None:
            return
        self._lifecycle.fit.node_changed(before, after)
        if _capacity_of(before) != _capacity_of(after):
            self._lifecycle.pools.capacity_changed()
        self._suppression.evaluate(node.name)

    def _pod_changed(self, before: Pod | None, after: Pod | None) -> None:
        if before is not None and before.eviction is not None and (after is None or after.ended):
            self._evictions.forget(Due.RETRY_POD, before.uid)
        self._lifecycle.fit.pod_changed(before, after)
        self._suppression.pod_changed(before, after)


def _capacity_of(node: Node | None) -> object:
    return (node.allocatable, node.reclaim_pool) if node and node.schedulable else None
