"""What Sluicegate publishes. Amounts are numbers, in cores, bytes or devices."""

from enum import StrEnum
from typing import ClassVar, Literal

import msgspec

from streams.events.quantities import Number
from streams.events.selectors import Toleration

OutputStream = Literal["decisions", "evictions", "rejects"]
Numbers = dict[str, Number]


class WaitReason(StrEnum):
    """Why a gang waits. The first nine are Kueue's names."""

    WAITING_FOR_QUOTA = "WaitingForQuota"
    EXCEEDS_MAX_QUOTA = "ExceedsMaxQuota"
    NO_MATCHING_FLAVOR = "NoMatchingFlavor"
    WAITING_FOR_PREEMPTED = "WaitingForPreemptedWorkloads"
    PENDING_EVALUATION = "PendingEvaluation"
    WAITING_FOR_PODS_READY = "WaitingForPodsReady"
    UNSATISFIED_CHECKS = "UnsatisfiedAdmissionChecks"
    MISCONFIGURED = "Misconfigured"
    SUSPENDED = "Suspended"
    DEACTIVATED = "Deactivated"
    BACKOFF = "Backoff"
    EVICTIONS_HELD = "EvictionsHeldBack"
    NO_NODE_FITS = "NoNodeFits"
    POOL_NOT_FOUND = "PoolNotFound"
    EXCEEDS_LIMIT = "ExceedsLimit"
    ENTITLEMENT = "WaitingForEntitlement"
    SLACK_ENTITLEMENT = "WaitingForSlackEntitlement"
    CONTROLLER_LIMIT = "WaitingForControllerLimit"
    RESERVATION = "WaitingForReservation"
    BEHIND_IN_LANE = "BehindInLane"


class EvictionReason(StrEnum):
    IN_CLUSTER_QUEUE = "InClusterQueue"
    RECLAMATION = "InCohortReclamation"
    RECLAIM_WHILE_BORROWING = "InCohortReclaimWhileBorrowing"
    FAIR_SHARING = "InCohortFairSharing"
    OVER_ENTITLEMENT = "OverEntitlement"
    OVER_SLACK_ENTITLEMENT = "OverSlackEntitlement"
    CLUSTER_QUEUE_STOPPED = "ClusterQueueStopped"
    LOCAL_QUEUE_STOPPED = "LocalQueueStopped"
    ADMISSION_CHECK = "AdmissionCheck"
    PODS_READY_TIMEOUT = "PodsReadyTimeout"
    DEACTIVATED = "Deactivated"


class _Part(msgspec.Struct, rename="camel", omit_defaults=True, gc=False):
    pass


class _Output(_Part, kw_only=True, tag_field="type"):
    stream: ClassVar[OutputStream] = "decisions"

    # The engine fills these in as the output leaves it, so none is ever missing on the wire.
    cluster: str = ""
    seq: int = 0
    id: str = ""
    time: str = ""
    cause: str = ""

    @property
    def type(self) -> str:
        return str(self.__struct_config__.tag)


class AdmittedTasks(_Part):
    """How many to run, and what their flavors add to their pods."""

    name: str
    count: int
    flavors: dict[str, str]
    node_selector: dict[str, str]
    tolerations: tuple[Toleration, ...]


class GangAdmitted(_Output, tag="gang.admitted"):
    """Start the gang. `borrowed` is its part beyond its queue's quota or pool's reservation."""

    gang: str
    attempt: int
    pool: str | None
    queue: str | None
    tasks: list[AdmittedTasks]
    message: str
    borrowed: Numbers | None = None


class GangReserved(_Output, tag="gang.reserved"):
    """The gang holds quota, and waits for these checks or for its pool."""

    gang: str
    queue: str
    checks: list[str]


class GangWaiting(_Output, tag="gang.waiting"):
    """Sent when a gang starts to wait, and when its kind of reason changes.

    Where a resource is short, the gang `requested` more than is `available` under `limit`.
    """

    gang: str
    reason: WaitReason
    message: str
    pool: str | None = None
    queue: str | None = None
    resource: str | None = None
    flavor: str | None = None
    requested: Number | None = None
    available: Number | None = None
    limit: str | None = None


class GangRejected(_Output, tag="gang.rejected"):
    """No configuration could let the gang run. It is forgotten, so its id may be used again."""

    gang: str
    reason: str
    message: str


class EvictGang(_Output, tag="evict.gang"):
    """Stop this attempt's pods, then send `gang.stopped`. Never act on a dry run."""

    stream = "evictions"

    gang: str
    attempt: int
    reason: EvictionReason
    message: str
    preemptor: str | None
    pods: list[str]
    retry: int
    dry_run: bool
    pool: str | None = None
    queue: str | None = None


class EvictPod(_Output, tag="evict.pod"):
    """Evict the pod with this UID. Never act on a dry run."""

    stream = "evictions"

    uid: str
    name: str
    namespace: str
    node: str
    reason: Literal["CpuSuppression"]
    message: str
    rate: float
    tolerance: float
    retry: int
    dry_run: bool


class EventRejected(_Output, tag="event.rejected"):
    """A bad event, which changed nothing. Of one past the size limit, only the start is kept."""

    stream = "rejects"

    message: str
    position: int
    original: bytes


class PoolState(_Part):
    entitlement: dict[str, Numbers]
    allocation: dict[str, Numbers]
    demand: Numbers
    slack_demand: Numbers
    lanes: dict[str, list[str]]


class QueueState(_Part):
    """Amounts are by flavor, then by resource."""

    active: bool
    cohort: str | None
    quota: dict[str, Numbers]
    usage: dict[str, Numbers]
    available: dict[str, Numbers]
    waiting: int


class CohortState(_Part):
    parent: str | None
    quota: dict[str, Numbers]
    usage: dict[str, Numbers]


class NodeState(_Part):
    allocatable: Numbers
    reclaim_pool: Number | None = None


class Snapshot(_Output, tag="snapshot"):
    """The cluster's state at this point in the log. Zero amounts are left out."""

    pools: dict[str, PoolState]
    queues: dict[str, QueueState]
    cohorts: dict[str, CohortState]
    nodes: dict[str, NodeState]


Output = (
    GangAdmitted
    | GangReserved
    | GangWaiting
    | GangRejected
    | Snapshot
    | EvictGang
    | EvictPod
    | EventRejected
)
_ENCODER = msgspec.json.Encoder()
_DECODER: msgspec.json.Decoder[Output] = msgspec.json.Decoder(Output)


def encode_output(output: Output) -> bytes:
    return _ENCODER.encode(output)


def decode_output(data: bytes) -> Output:
    return _DECODER.decode(data)
