"""Tells the engine of each change to the cluster that matters, and of no other."""

import asyncio
from collections.abc import Collection

import msgspec
import orjson

from streams.events.base import Invalid
from streams.events.decode import decode
from streams.events.files import as_applied
from streams.events.inputs import (
    ConfigDeleted,
    Event,
    NodeDeleted,
    ObjectReference,
    PodDeleted,
)
from streams.events.manifests.meta import Metadata
from streams.kube import convert
from streams.kube.evictions import Evictions
from streams.kube.gangs import CLASS_KINDS
from streams.kube.notices import Problems, digest
from streams.kube.objects import Job, Json, Node, Pod, read
from streams.kube.outbox import Outbox
from streams.kube.steps import Target
from streams.kube.watching import KINDS
from streams.kube.workloads import Workloads
from streams.worker import logs

_UNPUBLISHED = ("Job", "PriorityClass", "RuntimeClass")  # These reach the engine only in gangs.


class Mirror:
    """The outbox has a table for each kind, with a digest of each object's last event."""

    def __init__(
        self,
        outbox: Outbox,
        workloads: Workloads,
        evictions: Evictions,
        problems: Problems,
        cluster: str,
        never_evict: Collection[str],
    ) -> None:
        self.all_listed = asyncio.Event()
        self._outbox = outbox
        self._workloads = workloads
        self._evictions = evictions
        self._problems = problems
        self._cluster = cluster
        self._never_evict = never_evict
        self._unlisted = {kind.name for kind in KINDS}

    async def changed(self, kind: str, key: str, document: Json) -> None:
        try:
            if kind in CLASS_KINDS and self._workloads.classes.learn(kind, document):
                self._workloads.reconsider()
            if event := self._take(kind, document):
                self._publish(kind, key, event)
        except Invalid as error:
            meta = document["metadata"]
            target = Target(kind, meta.get("namespace", ""), meta["name"], meta["uid"])
            self._problems.tell(target, "NotConvertible", str(error))
        await self._outbox.room()

    def deleted(self, kind: str, key: str) -> None:
        if key in self._outbox.rows[kind]:
            self._outbox.stage(kind, key, None, _deletion(kind, key))
        if kind in CLASS_KINDS:
            self._workloads.classes.table(kind).pop(key, None)
        elif kind in ("Job", "Pod"):
            self._workloads.deleted(key)
            self._evictions.allow(key, False)

    def listed(self, kind: str, keys: set[str]) -> None:
        known = self._outbox.rows[kind].keys() | self._workloads.uids(kind)
        if kind in CLASS_KINDS:
            known |= self._workloads.classes.table(kind).keys()
        for key in sorted(known - keys):
            self.deleted(kind, key)
        self._unlisted.discard(kind)
        if not self._unlisted:
            self.all_listed.set()

    def _take(self, kind: str, document: Json) -> Event | None:
        if kind == "Pod":
            return self._take_pod(read(document, Pod))
        if kind == "Node":
            return convert.node_event(read(document, Node))
        if kind == "Job":
            self._workloads.changed(read(document, Job))
        return None if kind in _UNPUBLISHED else self._applied(document)

    def _take_pod(self, pod: Pod) -> Event:
        self._workloads.changed(pod)
        event = convert.pod_event(pod, self._never_evict, self._warn)
        self._evictions.allow(event.uid, event.reclaimed and not (pod.ended or event.terminating))
        return msgspec.structs.replace(event, gang=self._workloads.gang_of(pod) or event.gang)

    def _warn(self, pod: Pod, problem: str) -> None:
        self._problems.tell(Target.of(pod), "AnnotationIgnored", problem)

    def _applied(self, manifest: Json) -> Event:
        """A status changes often, and only an AdmissionCheck's bears on a decision."""
        if manifest["kind"] != "AdmissionCheck":
            manifest.pop("status", None)
        envelope = decode(orjson.dumps(as_applied(manifest)[0]))
        if envelope.event is None:
            raise Invalid("", str(envelope.error))
        for notice in envelope.warnings:
            logs.notice_once(self._cluster, notice)
        return envelope.event

    def _publish(self, kind: str, key: str, event: Event) -> None:
        mark = digest(msgspec.json.encode(event, order="deterministic"))
        if self._outbox.rows[kind].get(key) != mark:
            self._outbox.stage(kind, key, mark, event)


def _deletion(kind: str, key: str) -> Event:
    if kind == "Pod":
        return PodDeleted(uid=key)
    if kind == "Node":
        return NodeDeleted(name=key)
    namespace, _, name = key.rpartition("/")
    return ConfigDeleted(ObjectReference(kind, Metadata(name, namespace or "default")))
