"""Lists and watches one kind of object, for ever."""

import asyncio
import time
from typing import NamedTuple, Protocol

from streams.kube.api import NOT_FOUND, ApiError, ApiServer
from streams.kube.objects import Json
from streams.worker import logs

_LOOK_FOR_CRD_S = 10
_LONGEST_PAUSE_S = 10


class Kind(NamedTuple):
    name: str
    plural: str
    api_versions: tuple[str, ...]  # The first that is served is used.
    optional: bool = False

    def path(self, api_version: str) -> str:
        return f"/{'apis' if '/' in api_version else 'api'}/{api_version}/{self.plural}"


def _kueue(name: str, plural: str) -> Kind:
    return Kind(name, plural, ("kueue.x-k8s.io/v1beta2", "kueue.x-k8s.io/v1beta1"), optional=True)


KINDS = (
    Kind("Namespace", "namespaces", ("v1",)),
    Kind("Node", "nodes", ("v1",)),
    Kind("Pod", "pods", ("v1",)),
    Kind("Job", "jobs", ("batch/v1",)),
    Kind("PriorityClass", "priorityclasses", ("scheduling.k8s.io/v1",)),
    Kind("RuntimeClass", "runtimeclasses", ("node.k8s.io/v1",)),
    _kueue("ResourceFlavor", "resourceflavors"),
    _kueue("Cohort", "cohorts"),
    _kueue("ClusterQueue", "clusterqueues"),
    _kueue("LocalQueue", "localqueues"),
    _kueue("WorkloadPriorityClass", "workloadpriorityclasses"),
    _kueue("AdmissionCheck", "admissionchecks"),
)


class Observer(Protocol):
    async def changed(self, kind: str, key: str, document: Json) -> None: ...

    def deleted(self, kind: str, key: str) -> None: ...

    def listed(self, kind: str, keys: set[str]) -> None:
        """These are all that exist."""


def key_of(kind: str, document: Json) -> str:
    """What the engine knows the object by. A namesake is another pod, but the same node."""
    meta = document["metadata"]
    if kind in ("Pod", "Job"):
        return str(meta["uid"])
    return f"{meta['namespace']}/{meta['name']}" if "namespace" in meta else str(meta["name"])


async def watch(api: ApiServer, kind: Kind, observer: Observer) -> None:
    """After any failure, list again: only a list shows what was deleted in the meantime."""
    pause_s = 0.0
    while True:
        began = time.monotonic()
        try:
            await _list_and_watch(api, kind, observer)
        except ApiError as error:
            logs.warning("watch lost; listing again", kind=kind.name, detail=str(error))
        failed_at_once = time.monotonic() - began < _LONGEST_PAUSE_S
        pause_s = min(2 * pause_s + 0.25, _LONGEST_PAUSE_S) if failed_at_once else 0
        await asyncio.sleep(pause_s)


async def _list_and_watch(api: ApiServer, kind: Kind, observer: Observer) -> None:
    for api_version in kind.api_versions:
        try:
            version = await _list(api, kind, api_version, observer)
        except ApiError as error:
            if error.status != NOT_FOUND or not kind.optional:
                raise
        else:
            await _follow(api, kind, kind.path(api_version), version, observer)
    observer.listed(kind.name, set())
    await asyncio.sleep(_LOOK_FOR_CRD_S)


async def _list(api: ApiServer, kind: Kind, api_version: str, observer: Observer) -> str:
    keys = set()
    async for page in api.pages(kind.path(api_version)):
        for item in page["items"] or ():
            keys.add(key := key_of(kind.name, item))
            item.update(kind=kind.name, apiVersion=api_version)
            await observer.changed(kind.name, key, item)
    observer.listed(kind.name, keys)
    return str(page["metadata"]["resourceVersion"])


async def _follow(api: ApiServer, kind: Kind, path: str, version: str, observer: Observer) -> None:
    while True:
        async for change, document in api.watch(path, version):
            version = document["metadata"]["resourceVersion"]
            if change == "DELETED":
                observer.deleted(kind.name, key_of(kind.name, document))
            elif change != "BOOKMARK":
                await observer.changed(kind.name, key_of(kind.name, document), document)
        await asyncio.sleep(0.25)  # A server that is shutting down ends each watch at once.
