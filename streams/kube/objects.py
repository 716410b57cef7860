"""The parts of Kubernetes' objects that bear on a decision. Decoding drops the rest."""

from typing import Any, TypeVar

import msgspec

from streams.events.base import Invalid
from streams.events.quantities import Quantity

Json = dict[str, Any]
ResourceList = dict[str, Quantity]
T = TypeVar("T")


class _Part(msgspec.Struct, rename="camel", frozen=True, gc=False):
    pass


class Owner(_Part, frozen=True):
    kind: str
    name: str
    uid: str = ""
    api_version: str = ""
    controller: bool = False


class Meta(_Part, frozen=True):
    name: str
    namespace: str = "default"
    uid: str = ""
    resource_version: str = ""
    creation_timestamp: str | None = None
    deletion_timestamp: str | None = None
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    owner_references: tuple[Owner, ...] = ()

    @property
    def controller(self) -> Owner | None:
        return next((owner for owner in self.owner_references if owner.controller), None)


class Condition(_Part, frozen=True):
    type: str
    status: str = ""
    reason: str = ""


def holds(conditions: tuple[Condition, ...], *types: str) -> bool:
    return any(c.type in types and c.status == "True" for c in conditions)


class Resources(_Part, frozen=True):
    requests: ResourceList = {}
    limits: ResourceList = {}


class Container(_Part, frozen=True):
    name: str = ""
    resources: Resources = Resources()
    restart_policy: str = ""


class PodSpec(_Part, frozen=True):
    containers: tuple[Container, ...] = ()
    init_containers: tuple[Container, ...] = ()
    resources: Resources = Resources()
    overhead: ResourceList = {}
    runtime_class_name: str = ""
    node_name: str = ""
    priority: int | None = None
    priority_class_name: str = ""
    node_selector: dict[str, str] = {}
    affinity: Json = {}
    tolerations: list[Json] = []
    scheduling_gates: list[Json] = []


class ContainerStatus(_Part, frozen=True):
    name: str
    allocated_resources: ResourceList = {}
    resources: Resources = Resources()


class PodStatus(_Part, frozen=True):
    phase: str = "Pending"
    conditions: tuple[Condition, ...] = ()
    container_statuses: tuple[ContainerStatus, ...] = ()
    init_container_statuses: tuple[ContainerStatus, ...] = ()


class Pod(_Part, frozen=True):
    metadata: Meta
    spec: PodSpec
    status: PodStatus = PodStatus()

    @property
    def ended(self) -> bool:
        return self.status.phase in ("Succeeded", "Failed")

    @property
    def job(self) -> Owner | None:
        owner = self.metadata.controller
        return owner if owner and (owner.api_version, owner.kind) == ("batch/v1", "Job") else None


class TemplateMeta(_Part, frozen=True):
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}


class Template(_Part, frozen=True):
    spec: PodSpec
    metadata: TemplateMeta = TemplateMeta()


class JobSpec(_Part, frozen=True):
    template: Template
    parallelism: int = 1
    completions: int | None = None
    suspend: bool = False


class Uncounted(_Part, frozen=True):
    succeeded: tuple[str, ...] = ()


class JobStatus(_Part, frozen=True):
    conditions: tuple[Condition, ...] = ()
    start_time: str | None = None
    active: int = 0
    terminating: int = 0
    ready: int = 0
    succeeded: int = 0
    uncounted_terminated_pods: Uncounted = Uncounted()


class Job(_Part, frozen=True):
    metadata: Meta
    spec: JobSpec
    status: JobStatus = JobStatus()

    @property
    def ended(self) -> bool:
        return holds(self.status.conditions, "Complete", "Failed")


class NodeSpec(_Part, frozen=True):
    unschedulable: bool = False
    taints: list[Json] = []


class NodeStatus(_Part, frozen=True):
    allocatable: ResourceList | None = None
    capacity: ResourceList | None = None
    conditions: tuple[Condition, ...] = ()


class Node(_Part, frozen=True):
    metadata: Meta
    spec: NodeSpec = NodeSpec()
    status: NodeStatus = NodeStatus()


class PriorityClass(_Part, frozen=True):
    metadata: Meta
    value: int
    global_default: bool = False


class Overhead(_Part, frozen=True):
    pod_fixed: ResourceList = {}


class RuntimeClass(_Part, frozen=True):
    metadata: Meta
    overhead: Overhead = Overhead()


def read(document: object, shape: type[T]) -> T:
    """Raises `Invalid`, naming the field."""
    try:
        return msgspec.convert(document, shape)
    except msgspec.ValidationError as error:
        problem, _, field = str(error).partition(" - at `$.")
        raise Invalid(field.rstrip("`"), problem) from None
