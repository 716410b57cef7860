"""Applying and deleting manifests, and telling each part of the engine what concerns it."""

from streams.engine.catalog import Catalog, name_of
from streams.engine.context import Context
from streams.engine.evictions import Evictions
from streams.engine.gangs.lifecycle import Lifecycle
from streams.engine.gangs.roster import Roster
from streams.engine.quota.forest import COHORT, QUEUE
from streams.engine.rows import Gang, Stage
from streams.engine.suppression.walk import Suppression
from streams.events.base import Invalid
from streams.events.inputs import ConfigApplied, ConfigDeleted
from streams.events.manifests import kueue
from streams.events.manifests.pool import ResourcePool


def _by_age(gangs: list[Gang]) -> list[Gang]:
    return sorted(gangs, key=lambda gang: gang.order)


class Configuration:
    """The `check_` methods raise `Invalid` and change nothing. The others cannot fail."""

    def __init__(
        self,
        context: Context,
        catalog: Catalog,
        lifecycle: Lifecycle,
        roster: Roster,
        suppression: Suppression,
        evictions: Evictions,
    ) -> None:
        self._context, self._catalog = context, catalog
        self._lifecycle, self._roster = lifecycle, roster
        self._suppression, self._evictions = suppression, evictions
        self._pools, self._queues = lifecycle.pools, lifecycle.queues

    def check_apply(self, event: ConfigApplied) -> None:
        match manifest := event.object:
            case ResourcePool():
                self._pools.check_apply(manifest)
            case kueue.Cohort():
                self._queues.forest.check_depth(manifest)
            case kueue.LocalQueue():
                before = self._catalog.get(
                    kueue.LocalQueue, name_of(manifest.kind, manifest.metadata)
                )
                if before and before.spec.cluster_queue != manifest.spec.cluster_queue:
                    problem = f"cannot change from {before.spec.cluster_queue}"
                    raise Invalid(
                        "object.spec.clusterQueue", f"{problem}; delete the LocalQueue first"
                    )

    def check_delete(self, event: ConfigDeleted) -> None:
        if event.object.kind == "ResourcePool":
            self._pools.check_delete(event.object.metadata.name)

    def apply(self, event: ConfigApplied) -> None:
        manifest = event.object
        if isinstance(manifest, kueue.Unsupported):
            return
        name = name_of(manifest.kind, manifest.metadata)
        labels = self._catalog.namespace_labels(name)
        self._catalog.put(manifest)
        if isinstance(manifest, ResourcePool):
            self._pools.apply(manifest)
        elif isinstance(manifest, kueue.WorkloadPriorityClass):
            for gang in self._roster.naming(manifest.kind, name):
                self._roster.set_priority(gang, manifest.value)
        else:
            self._changed(manifest.kind, name, labels)

    def delete(self, event: ConfigDeleted) -> None:
        kind, name = event.object.kind, name_of(event.object.kind, event.object.metadata)
        if not self._catalog.has(kind, name):
            return
        labels = self._catalog.namespace_labels(name)
        queue = self._catalog.get(kueue.ClusterQueue, name) if kind == QUEUE else None
        if queue is not None and self._holders(name):
            # Its usage must count in its cohort for as long as its gangs run.
            self._catalog.put(queue, deleting=True)
        else:
            self._catalog.remove(kind, name)
        if kind == "ResourcePool":
            self._pools.delete(name)
        else:
            self._changed(kind, name, labels)

    def _changed(self, kind: str, name: str, labels_before: dict[str, str]) -> None:
        match kind:
            case "Settings":
                self._settings_changed()
            case "Namespace":
                self._queues.namespace_changed(labels_before, self._catalog.namespace_labels(name))
            case "ResourceFlavor":
                users = self._catalog.all(kueue.ClusterQueue)
                self._queues.changed(QUEUE, [q.name for q in users if name in q.spec.flavors])
                self._lifecycle.flavors_changed()
            case "AdmissionCheck":
                users = self._catalog.all(kueue.ClusterQueue)
                names = [q.name for q in users if any(c.name == name for c in q.spec.checks)]
                self._queues.changed(QUEUE, names)
            case "Cohort":
                self._queues.changed(COHORT, [name])
            case "ClusterQueue":
                self._queues.changed(QUEUE, [name])
                self._reconsider(self._holders(name))
            case "LocalQueue":
                self._reconsider(self._roster.naming(kind, name))

    def _settings_changed(self) -> None:
        self._context.settings = self._catalog.settings
        self._evictions.settings_changed()
        self._lifecycle.fit.settings_changed()
        self._pools.settings_changed()
        self._queues.settings_changed()
        gangs = self._context.tables.gangs.values()
        self._reconsider(_by_age([gang for gang in gangs if gang.stage is Stage.ADMITTED]))
        self._suppression.settings_changed()

    def _holders(self, queue_name: str) -> list[Gang]:
        queue = self._queues.forest.queues.get(queue_name)
        return _by_age([holder.gang for holder in queue.holders.by_id.values()]) if queue else []

    def _reconsider(self, gangs: list[Gang]) -> None:
        for gang in gangs:
            self._lifecycle.reconsider(gang)
