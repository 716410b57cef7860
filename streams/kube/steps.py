"""The next request that brings a workload in line with its run. Nothing here sends it.

Each step follows from the object as it is, so taking one twice is harmless. Each patch names the
UID and the version that it was worked out from, so a late one is refused.
"""

from typing import NamedTuple

import msgspec

from streams.events.outputs import AdmittedTasks
from streams.kube import gangs
from streams.kube.api import Request
from streams.kube.gangs import ADMISSION, Admission, Placement, Workload
from streams.kube.objects import Job, Json, Pod
from streams.kube.runs import Phase, Run, is_held


class Target(NamedTuple):
    kind: str
    namespace: str
    name: str
    uid: str

    @classmethod
    def of(cls, workload: Workload) -> "Target":
        meta = workload.metadata
        return cls(type(workload).__name__, meta.namespace, meta.name, meta.uid)

    @property
    def api_version(self) -> str:
        return "batch/v1" if self.kind == "Job" else "v1"

    @property
    def path(self) -> str:
        group, plural = ("apis/batch/v1", "jobs") if self.kind == "Job" else ("api/v1", "pods")
        return f"/{group}/namespaces/{self.namespace}/{plural}/{self.name}"


def eviction(pod: Target) -> Request:
    body = {
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"name": pod.name, "namespace": pod.namespace},
        "deleteOptions": {"preconditions": {"uid": pod.uid}},
    }
    return Request("POST", f"{pod.path}/eviction", body)


def pod_step(pod: Pod, run: Run) -> Request | None:
    if run.phase is Phase.EVICTED:
        return eviction(Target.of(pod))
    if run.grant is None or not is_held(pod):
        return None
    gates = [gate for gate in pod.spec.scheduling_gates if gate.get("name") != ADMISSION]
    current = gangs.placement_of(pod)
    spec = _constraints(current, _granted(current, run.grant))
    return _patch(pod, spec=spec | {"schedulingGates": gates})


def job_step(job: Job, run: Run, *, outgrown: bool, quiet: bool) -> Request | None:
    """`quiet` says that the Job is suspended and its pods are gone."""
    if run.grant and not outgrown:
        return _start(job, run, run.grant, quiet)
    if not job.spec.suspend:
        # A Job that ran before we saw it may yet be admitted as it is.
        undecided = run.phase is Phase.UNDECIDED and not outgrown
        return None if undecided else _patch(job, spec={"suspend": True})
    note = gangs.admission_of(job)
    if quiet and (
        (note and note.original) or (run.phase is Phase.EVICTED and not is_over(job, run))
    ):
        return _place(job, gangs.asked_for(job), Admission(run.gang, run.attempt), suspend=True)
    return None


def is_over(job: Job, run: Run) -> bool:
    """Whether the Job bears the note that ends this attempt.

    The note is written even if the attempt never began. That changes the Job's version, so that a
    resumption still on its way cannot land after the quota is given back.
    """
    return gangs.admission_of(job) == Admission(run.gang, run.attempt)


def _start(job: Job, run: Run, grant: AdmittedTasks, quiet: bool) -> Request | None:
    asked, current = gangs.asked_for(job), gangs.placement_of(job)
    parallelism = grant.count if grant.count < gangs.pods_needed(job) else asked.parallelism
    note = Admission(run.gang, run.attempt, parallelism, asked)
    if job.spec.suspend:
        wanted = _granted(asked, grant) if quiet else None
    elif _granted(current, grant) != current:
        return _patch(job, spec={"suspend": True})  # Only a suspended Job's template can change.
    else:
        settled = (gangs.admission_of(job), current.parallelism) == (note, parallelism)
        wanted = None if settled else current
    if wanted is None:
        return None
    return _place(
        job, msgspec.structs.replace(wanted, parallelism=parallelism), note, suspend=False
    )


def _place(job: Job, wanted: Placement, note: Admission, *, suspend: bool) -> Request:
    spec: Json = {"suspend": suspend, "parallelism": wanted.parallelism}
    if constraints := _constraints(gangs.placement_of(job), wanted):
        if job.status.start_time:
            # Kubernetes freezes the template of a Job that has a start time.
            return _patch(job, "/status", status={"startTime": None})
        spec["template"] = {"spec": constraints}
    annotations = {ADMISSION: msgspec.json.encode(note).decode()}
    return _patch(job, metadata={"annotations": annotations}, spec=spec)


def _granted(asked: Placement, grant: AdmittedTasks) -> Placement:
    added = [t for t in map(msgspec.to_builtins, grant.tolerations) if t not in asked.tolerations]
    selector = asked.node_selector | grant.node_selector
    return Placement(asked.parallelism, selector, asked.tolerations + added)


def _constraints(current: Placement, wanted: Placement) -> Json:
    """The part of a merge patch that turns one's selector and tolerations into the other's."""
    changes: Json = {}
    if wanted.node_selector != current.node_selector:
        changes["nodeSelector"] = dict.fromkeys(current.node_selector) | wanted.node_selector
    if wanted.tolerations != current.tolerations:
        changes["tolerations"] = wanted.tolerations
    return changes


def _patch(workload: Workload, subresource: str = "", **parts: Json) -> Request:
    meta = workload.metadata
    preconditions = {"uid": meta.uid, "resourceVersion": meta.resource_version}
    body = parts | {"metadata": parts.get("metadata", {}) | preconditions}
    return Request("PATCH", Target.of(workload).path + subresource, body)
