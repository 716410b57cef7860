"""Kubernetes objects as events. This needs no cluster and no optional dependency."""

import logging
from collections.abc import Callable, Collection
from functools import partial
from typing import Any

import msgspec

from streams.events.base import Invalid, checked
from streams.events.files import Converter, as_applied
from streams.events.inputs import Event, GangUpdated, NodeUpdated, PodUpdated
from streams.kube import gangs, reclaimed
from streams.kube.objects import Job, Json, Node, Pod, read
from streams.kube.resources import as_quantities, effective_limits, effective_requests

NEVER_EVICT = "sluicegate/never-evict"
_STATIC = ("kubernetes.io/config.mirror", "kubernetes.io/config.source")
_CRITICAL_PRIORITY = 2_000_000_000

log = logging.getLogger(__name__)


def events_of(document: Json, classes: gangs.Classes | None = None) -> list[Json]:
    """The events that describe one object as it is now. Raises `Invalid`."""
    classes = classes or gangs.Classes()
    kind = document.get("kind")
    fields = _without_nulls(document)
    events: list[Event] = []
    if kind in gangs.CLASS_KINDS:
        classes.learn(kind, fields)
    if kind == "Node":
        events = [node_event(read(fields, Node))]
    elif kind == "Pod":
        pod = read(fields, Pod)
        events = [*_gang_events(pod, classes), pod_event(pod)]
    elif kind == "Job":
        events = _gang_events(read(fields, Job), classes)
    elif kind not in ("PriorityClass", "RuntimeClass"):
        return as_applied(document)
    return [msgspec.to_builtins(event) for event in events]


def converter() -> Converter:
    """`events_of` for a run of objects, in which Jobs may name the classes that came before."""
    return partial(events_of, classes=gangs.Classes())


def _without_nulls(value: Any, depth: int = 16) -> Any:
    """To Kubernetes a null field is an absent one. Nothing that we read lies deeper than this."""
    if depth and isinstance(value, dict):
        return {k: _without_nulls(v, depth - 1) for k, v in value.items() if v is not None}
    if depth and isinstance(value, list):
        return [_without_nulls(item, depth - 1) for item in value]
    return value


def node_event(node: Node) -> NodeUpdated:
    status = node.status
    unready = any(c.type == "Ready" and c.status != "True" for c in status.conditions)
    fields = {
        "name": node.metadata.name,
        "allocatable": status.allocatable,
        "capacity": None if status.allocatable else status.capacity,
        "reclaimPool": reclaimed.reclaim_pool(node),
        "schedulable": not (node.spec.unschedulable or unready),
        "labels": node.metadata.labels,
        "taints": node.spec.taints,
    }
    return read(fields, NodeUpdated)


def _log_problem(pod: Pod, problem: str) -> None:
    log.warning("Pod %r: %s", f"{pod.metadata.namespace}/{pod.metadata.name}", problem)


def pod_event(
    pod: Pod, never_evict: Collection[str] = (), warn: Callable[[Pod, str], None] = _log_problem
) -> PodUpdated:
    """A pod with a label or an annotation among `never_evict` does not count as reclaimed."""
    meta, spec = pod.metadata, pod.spec
    requests = checked("containers", partial(effective_requests, status=pod.status), spec)
    limits = effective_limits(spec)
    if on_spare_cpu := reclaimed.is_reclaimed(meta):
        requests, limits = reclaimed.as_native(requests), reclaimed.as_native(limits)
    evictable = on_spare_cpu and not _is_protected(pod, never_evict)
    fields = {
        "uid": meta.uid or f"{meta.namespace}/{meta.name}",
        "name": meta.name,
        "namespace": meta.namespace,
        "node": spec.node_name or None,
        "requests": as_quantities(requests),
        "limits": as_quantities(limits),
        "priority": spec.priority or 0,
        "reclaimed": evictable,
        "suppressionTolerance": _tolerance(pod, warn) if evictable else None,
        "phase": pod.status.phase,
        "terminating": meta.deletion_timestamp is not None,
        "gang": _gang_of(pod),
    }
    return read(fields, PodUpdated)


def _is_protected(pod: Pod, never_evict: Collection[str]) -> bool:
    meta = pod.metadata
    mirror, source = map(meta.annotations.get, _STATIC)
    return (
        mirror is not None
        or source not in (None, "api")
        or (pod.spec.priority or 0) >= _CRITICAL_PRIORITY
        or any(key in meta.labels or key in meta.annotations for key in (NEVER_EVICT, *never_evict))
    )


def _tolerance(pod: Pod, warn: Callable[[Pod, str], None]) -> float | None:
    try:
        return reclaimed.tolerance(pod.metadata)
    except Invalid as error:
        warn(pod, f"{error}; maxToleranceRate applies")
        return None


def _gang_of(pod: Pod) -> str | None:
    workload = pod.metadata if gangs.opts_in(pod) else pod.job
    return gangs.gang_id(pod.metadata.namespace, workload) if workload else None


def _gang_events(workload: gangs.Workload, classes: gangs.Classes) -> list[Event]:
    if workload.ended or not gangs.opts_in(workload) or not gangs.pods_needed(workload):
        return []
    submitted = gangs.submission(workload, classes)
    if gangs.is_active(workload):
        return [submitted]
    return [submitted, GangUpdated(gang=submitted.gang, active=False)]
