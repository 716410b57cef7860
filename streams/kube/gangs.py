"""Jobs and bare Pods as gangs."""

from dataclasses import dataclass, field
from typing import Annotated, Any

import msgspec

from streams.events.base import Invalid, Natural, checked, quoted
from streams.events.inputs import GangSubmitted
from streams.kube import reclaimed
from streams.kube.objects import (
    Job,
    Json,
    Meta,
    Owner,
    Pod,
    PodSpec,
    PriorityClass,
    ResourceList,
    RuntimeClass,
    read,
)
from streams.kube.resources import as_quantities, effective_requests

QUEUE = "kueue.x-k8s.io/queue-name"
POOL = "sluicegate/pool"
ACTIVE = "sluicegate/active"
ADMISSION = "sluicegate/admission"  # a Pod's scheduling gate, and a Job's annotation
_PRIORITY_CLASS = "kueue.x-k8s.io/priority-class"
_MIN_PARALLELISM = "kueue.x-k8s.io/job-min-parallelism"
_MAX_SECONDS = "kueue.x-k8s.io/max-exec-time-seconds"

CLASS_KINDS = ("PriorityClass", "WorkloadPriorityClass", "RuntimeClass")

Workload = Job | Pod
_Int64 = Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)]


class Placement(msgspec.Struct, rename="camel", frozen=True):
    """The parts of a workload that an admission changes."""

    parallelism: Natural
    node_selector: dict[str, str]
    tolerations: list[dict[str, str | _Int64]]


class Admission(msgspec.Struct, omit_defaults=True, frozen=True):
    """The bridge's note on a Job. While the attempt lasts, it holds what to restore afterwards."""

    gang: str
    attempt: int
    parallelism: int | None = None
    original: Placement | None = None


@dataclass
class Classes:
    """The cluster's objects that a Job's template refers to by name."""

    pod_priorities: dict[str, tuple[int, bool]] = field(default_factory=dict)  # Value, is default.
    workload_priorities: dict[str, int] = field(default_factory=dict)
    overheads: dict[str, ResourceList] = field(default_factory=dict)

    def table(self, kind: str) -> dict[str, Any]:
        tables: list[Json] = [self.pod_priorities, self.workload_priorities, self.overheads]
        return tables[CLASS_KINDS.index(kind)]

    def learn(self, kind: str, document: Json) -> bool:
        """Whether this is news."""
        entry: object
        if kind == "RuntimeClass":
            runtime = read(document, RuntimeClass)
            name, entry = runtime.metadata.name, runtime.overhead.pod_fixed
        else:
            known = read(document, PriorityClass)
            name = known.metadata.name
            entry = (known.value, known.global_default) if kind == "PriorityClass" else known.value
        last, self.table(kind)[name] = self.table(kind).get(name), entry
        return last != entry

    def pod_priority(self, spec: PodSpec) -> int | None:
        if spec.priority is not None:
            return spec.priority
        if spec.priority_class_name:
            named = self.pod_priorities.get(spec.priority_class_name)
            return named[0] if named else None
        return min((value for value, default in self.pod_priorities.values() if default), default=0)


def opts_in(workload: Workload) -> bool:
    meta = workload.metadata
    if isinstance(workload, Pod) and meta.controller:
        return False
    return bool(meta.labels.get(QUEUE) or meta.annotations.get(POOL))


def gang_id(namespace: str, workload: Meta | Owner) -> str:
    """A manifest that was never created has no UID."""
    return f"{namespace}/{workload.name}@{workload.uid}".removesuffix("@")


def admission_of(job: Job) -> Admission | None:
    """Whoever may edit the Job can write this note, so it never grants anything."""
    try:
        return msgspec.json.decode(job.metadata.annotations[ADMISSION], type=Admission)
    except (KeyError, msgspec.DecodeError, RecursionError):
        return None


def placement_of(workload: Workload) -> Placement:
    if isinstance(workload, Pod):
        return Placement(1, workload.spec.node_selector, workload.spec.tolerations)
    spec = workload.spec.template.spec
    return Placement(workload.spec.parallelism, spec.node_selector, spec.tolerations)


def asked_for(workload: Workload) -> Placement:
    """The placement as its owner wrote it, without what an admission changed."""
    current = placement_of(workload)
    note = admission_of(workload) if isinstance(workload, Job) else None
    if note is None or note.original is None:
        return current
    if current.parallelism == note.parallelism:
        return note.original
    return msgspec.structs.replace(note.original, parallelism=current.parallelism)


def pods_needed(workload: Workload) -> int:
    """How many pods may still run at once."""
    if isinstance(workload, Pod):
        return 1
    parallelism, completions = asked_for(workload).parallelism, workload.spec.completions
    remaining = (parallelism if completions is None else completions) - workload.status.succeeded
    return max(0, min(parallelism, remaining))


def is_active(workload: Workload) -> bool:
    return _switch(workload.metadata, ACTIVE, True)


def submission(workload: Workload, classes: Classes) -> GangSubmitted:
    """The gang for what remains of a workload that opts in. Raises `Invalid`."""
    meta = workload.metadata
    template = workload if isinstance(workload, Pod) else workload.spec.template
    pool = meta.annotations.get(POOL) or None
    on_spare_cpu = pool is not None and reclaimed.is_reclaimed(template.metadata)
    default_class = "default" if "default" in classes.workload_priorities else None
    priority_class = meta.labels.get(_PRIORITY_CLASS) or default_class
    fields = {
        "gang": gang_id(meta.namespace, meta),
        "namespace": meta.namespace,
        "pool": pool,
        "localQueue": meta.labels.get(QUEUE) or None,
        "priorityClass": priority_class,
        "priority": None if priority_class else classes.pod_priority(template.spec),
        "preemptible": _switch(meta, "sluicegate/preemptible", True),
        "revocable": _switch(meta, "sluicegate/revocable", on_spare_cpu),
        "controller": _switch(meta, "sluicegate/controller", False),
        "maxExecutionTime": _positive(meta.labels, _MAX_SECONDS),
        "tasks": [_task(workload, template.spec, classes, on_spare_cpu)],
    }
    return read(fields, GangSubmitted)


def _task(workload: Workload, spec: PodSpec, classes: Classes, on_spare_cpu: bool) -> Json:
    if not spec.overhead and (overhead := classes.overheads.get(spec.runtime_class_name)):
        spec = msgspec.structs.replace(spec, overhead=overhead)
    requests = checked("containers", effective_requests, spec)
    placement, count = asked_for(workload), pods_needed(workload)
    least = _positive(workload.metadata.annotations, _MIN_PARALLELISM)
    node_affinity = spec.affinity.get("nodeAffinity")
    return {
        "count": count,
        "minCount": least if least and least < count else None,
        "requests": as_quantities(reclaimed.as_native(requests) if on_spare_cpu else requests),
        "nodeSelector": placement.node_selector,
        "tolerations": placement.tolerations,
        "affinity": {"nodeAffinity": node_affinity} if node_affinity else None,
    }


def _switch(meta: Meta, annotation: str, default: bool) -> bool:
    text = meta.annotations.get(annotation)
    if text not in (None, "true", "false"):
        raise Invalid(annotation, f'{quoted(text)} is not a switch; write "true" or "false"')
    return default if text is None else text == "true"


def _positive(texts: dict[str, str], key: str) -> int | None:
    if (text := texts.get(key)) is None:
        return None
    if not (text.isdecimal() and len(text) <= 10 and int(text)):
        raise Invalid(key, f"{quoted(text)} is not a whole number above 0")
    return int(text)
