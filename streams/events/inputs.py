"""The events that producers send. One that exists is valid: each checks itself when it is made."""

from typing import Annotated, Any, ClassVar, Literal, get_args

import msgspec
import orjson

from streams.events.base import (
    Int32,
    Invalid,
    Labels,
    Name,
    Natural,
    Text,
    Wire,
    checked,
    did_you_mean,
    quoted,
    require_distinct,
)
from streams.events.limits import MAX_TASK_COUNT, MAX_TASK_ENTRIES
from streams.events.manifests import KINDS, Manifest
from streams.events.manifests.meta import Metadata
from streams.events.manifests.pool import check_pool_path
from streams.events.quantities import Quantities, Quantity, parse_amounts, parse_quantity
from streams.events.selectors import Affinity, Taint, Toleration
from streams.events.times import Duration, Time, parse_duration

DEFAULT_CLUSTER = "default"
InputStream = Literal["config", "nodes", "pods", "tasks"]
Count = Annotated[int, msgspec.Meta(ge=0, le=MAX_TASK_COUNT)]


class _Event(Wire, frozen=True, kw_only=True, tag_field="type"):
    stream: ClassVar[InputStream] = "config"

    cluster: Name = DEFAULT_CLUSTER
    id: Name | Natural | None = None
    time: Time | None = None
    journal: Annotated[
        dict[str, Any] | None,
        msgspec.Meta(description="Set by `sluice journal export`. It bears on no decision."),
    ] = None


class Tick(_Event, frozen=True, tag="tick"):
    """Only moves the clock."""


class SnapshotRequested(_Event, frozen=True, tag="snapshot.requested"):
    """Asks for a `snapshot` of the cluster at this point in the log."""


class RecordRaw(_Event, frozen=True, tag="record.raw"):
    """A record's bytes, decoded as one record. An export carries rejected records this way.

    With `error`, the record was refused for that reason before it was read, and is again.
    """

    base64: bytes
    error: Annotated[str, msgspec.Meta(min_length=1, max_length=4096)] | None = None


class ConfigApplied(_Event, frozen=True, tag="config.applied"):
    """Creates or replaces one object."""

    object: Manifest


class ObjectReference(Wire, frozen=True, forbid_unknown_fields=False):
    kind: Name
    metadata: Metadata

    def __post_init__(self) -> None:
        if self.kind not in KINDS:
            hint = did_you_mean(self.kind, KINDS) or f"; use one of {', '.join(KINDS)}"
            raise Invalid("kind", f"{quoted(self.kind)} is not known{hint}")


class ConfigDeleted(_Event, frozen=True, tag="config.deleted"):
    """Deletes one object, if it exists."""

    object: ObjectReference


class NodeUpdated(_Event, frozen=True, tag="node.updated"):
    """A node's whole state. With only `capacity`, the node model derives what is allocatable."""

    stream = "nodes"

    name: Name
    allocatable: Quantities | None = None
    capacity: Quantities | None = None
    reclaim_pool: Quantity | None = None
    schedulable: bool = True
    labels: Labels = {}
    taints: tuple[Taint, ...] = ()
    version: Natural | None = None

    def __post_init__(self) -> None:
        checked("allocatable", parse_amounts, self.allocatable or {})
        checked("capacity", parse_amounts, self.capacity or {})
        if self.reclaim_pool is not None:
            checked("reclaimPool", parse_quantity, self.reclaim_pool)


class NodeDeleted(_Event, frozen=True, tag="node.deleted"):
    """The node is gone. Its pods wait for a node of that name."""

    stream = "nodes"

    name: Name


Phase = Literal["Pending", "Running", "Succeeded", "Failed", "Unknown"]


class PodUpdated(_Event, frozen=True, tag="pod.updated"):
    """A pod's whole state. Its name defaults to its UID."""

    stream = "pods"

    uid: Name
    name: Text = ""
    namespace: Name = "default"
    node: Text | None = None
    requests: Quantities = {}
    limits: Quantities = {}
    priority: Int32 = 0
    reclaimed: bool = False
    suppression_tolerance: float | None = None
    phase: Phase = "Running"
    terminating: bool = False
    gang: Name | None = None
    version: Natural | None = None

    def __post_init__(self) -> None:
        checked("requests", parse_amounts, self.requests)
        checked("limits", parse_amounts, self.limits)


class PodDeleted(_Event, frozen=True, tag="pod.deleted"):
    """The pod is gone, and later events for its UID change nothing."""

    stream = "pods"

    uid: Name


class Task(Wire, frozen=True):
    """`count` equal tasks, each with these requests. A queue may admit as few as `minCount`."""

    name: Name = "main"
    count: Count = 1
    min_count: Count | None = None
    requests: Quantities = {}
    node_selector: Labels = {}
    affinity: Affinity | None = None
    tolerations: tuple[Toleration, ...] = ()

    def __post_init__(self) -> None:
        checked("requests", parse_amounts, self.requests)
        if self.min_count is not None and not 1 <= self.min_count <= self.count:
            raise Invalid("minCount", f"must be from 1 to the count, which is {self.count}")


class _GangEvent(_Event, frozen=True):
    stream = "tasks"

    gang: Name


class GangSubmitted(_GangEvent, frozen=True, tag="gang.submitted"):
    """Tasks to admit together or not at all, through a pool, a queue or both."""

    tasks: Annotated[tuple[Task, ...], msgspec.Meta(max_length=MAX_TASK_ENTRIES)] = ()
    pool: Name | None = None
    queue: Name | None = None
    local_queue: Name | None = None
    namespace: Name = "default"
    priority: Int32 | None = None
    priority_class: Name | None = None
    preemptible: bool = True
    revocable: bool = False
    controller: bool = False
    max_execution_time: Duration | None = None

    def __post_init__(self) -> None:
        if self.pool is not None:
            checked("pool", check_pool_path, self.pool)
        elif self.queue is None and self.local_queue is None:
            raise Invalid("pool", "a gang needs a way in; give pool, queue or localQueue")
        if self.queue is not None and self.local_queue is not None:
            raise Invalid("localQueue", "give either queue or localQueue, not both")
        if len(self.tasks) > 1:
            require_distinct("tasks[].name", (task.name for task in self.tasks))
        limit = self.max_execution_time
        if limit is not None and not checked("maxExecutionTime", parse_duration, limit):
            raise Invalid("maxExecutionTime", "must be longer than 0s, or left out")


class GangStarted(_GangEvent, frozen=True, tag="gang.started"):
    """All the gang's pods run."""

    attempt: Natural | None = None


class GangUnready(_GangEvent, frozen=True, tag="gang.unready"):
    """A started gang has lost a pod. Under waitForPodsReady it must start again in time."""

    attempt: Natural | None = None


class TaskFinished(_GangEvent, frozen=True, tag="task.finished"):
    """One task is done or killed, whether it waits or runs. The last one finishes the gang."""

    index: Count
    task: Name = "main"


class GangFinished(_GangEvent, frozen=True, tag="gang.finished"):
    """Done, failed or cancelled, whether it waits or runs."""


class GangStopped(_GangEvent, frozen=True, tag="gang.stopped"):
    """Its pods are gone, as after an eviction. What it held is released, and it waits again."""

    attempt: Natural | None = None


class GangUpdated(_GangEvent, frozen=True, tag="gang.updated"):
    """Changes a gang's priority, which then no longer follows its class, or (de)activates it."""

    priority: Int32 | None = None
    active: bool | None = None

    def __post_init__(self) -> None:
        if self.priority is None and self.active is None:
            raise Invalid("priority", "there is nothing to update; give priority or active")


CheckState = Literal["Pending", "Ready", "Retry", "Rejected"]


class CheckUpdated(_GangEvent, frozen=True, tag="check.updated"):
    """An admission check's verdict on a gang that holds quota."""

    check: Name
    state: CheckState
    retry_after: Duration = 0

    def __post_init__(self) -> None:
        checked("retryAfter", parse_duration, self.retry_after)


Event = (
    Tick
    | SnapshotRequested
    | RecordRaw
    | ConfigApplied
    | ConfigDeleted
    | NodeUpdated
    | NodeDeleted
    | PodUpdated
    | PodDeleted
    | GangSubmitted
    | GangStarted
    | GangUnready
    | TaskFinished
    | GangFinished
    | GangStopped
    | GangUpdated
    | CheckUpdated
)
EVENT_TYPES: dict[str, type[Event]] = {cls.__struct_config__.tag: cls for cls in get_args(Event)}


def encode_event(event: Event) -> bytes:
    return orjson.dumps(msgspec.to_builtins(event))
