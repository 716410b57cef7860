"""The facts: everything that can change a later output. All else is an index over these.

Rows are a stored format. A new field needs a default; any other change needs a new version.
"""

from enum import StrEnum

import msgspec

from streams.events.inputs import CheckState, Phase
from streams.events.manifests import Manifest
from streams.events.outputs import EvictionReason, WaitReason
from streams.events.quantities import Amounts
from streams.events.selectors import Affinity, Taint, Toleration

FORMAT_VERSION = 1


# Rows refer to nothing that refers back, so the garbage collector need not visit them.
class _Part(msgspec.Struct, rename="camel", omit_defaults=True, gc=False, eq=False):
    pass


class Row(_Part, tag_field="v", tag=FORMAT_VERSION):
    pass


class Progress(Row):
    clock_ms: int = 0
    seq: int = 0
    position: int = 0
    entitlements_ms: int | None = None  # the last calculation, under an `entitlementPeriod`


class Applied(Row):
    object: Manifest
    deleting: bool = False  # A deleted ClusterQueue stays until its last holder has left.


class Node(Row):
    name: str
    allocatable: Amounts
    reclaim_pool: int | None = None
    schedulable: bool = True
    labels: dict[str, str] = {}
    taints: tuple[Taint, ...] = ()
    version: int | None = None


class PodEviction(_Part):
    node: str
    message: str
    rate: float
    tolerance: float
    since_ms: int  # The wait for a retry counts from here.
    retry: int = 0


class Pod(Row):
    uid: str
    name: str
    namespace: str
    node: str | None = None
    requests: Amounts = {}
    limits: Amounts = {}
    priority: int = 0
    reclaimed: bool = False
    tolerance: float | None = None
    phase: Phase = "Running"
    terminating: bool = False
    gang: str | None = None
    version: int | None = None
    over_since_ms: int | None = None  # its suppression timer
    eviction: PodEviction | None = None
    named: bool = False  # in a dry run

    @property
    def ended(self) -> bool:
        return self.phase in ("Succeeded", "Failed")


class TaskSet(_Part):
    """One entry of a gang's `tasks`. `left` of its `count` are unfinished."""

    name: str
    count: int
    left: int
    requests: Amounts
    min_count: int | None = None
    node_selector: dict[str, str] | None = None
    affinity: Affinity | None = None
    tolerations: tuple[Toleration, ...] = ()
    finished: tuple[int, ...] = ()  # the edges of the runs of finished indexes: from, to, from, ...


class Reservation(_Part):
    """Quota that a gang holds. `counts` and `flavors` follow the order of its tasks.

    Gangs of one shape share those two lists, so they are never changed in place.
    """

    at_ms: int
    counts: list[int]
    flavors: list[dict[str, str]]
    checks: dict[str, CheckState] = {}


class GangEviction(_Part):
    reason: EvictionReason
    message: str
    preemptor: str | None
    since_ms: int  # The wait for a retry counts from here.
    retry: int = 0


class Spot(_Part):
    """Room kept on a node for `count` pods of one task set, until they appear."""

    node: str
    task: int
    count: int


class Stage(StrEnum):
    """Where a gang is. It goes through those that apply to it in this order."""

    PAUSED = "paused"  # deactivated, backing off, or short of something that it names
    QUEUE = "queue"
    CHECKS = "checks"
    POOL = "pool"
    NODES = "nodes"  # It passed every other test, and no node had room.
    ADMITTED = "admitted"


class Lane(StrEnum):
    NON_PREEMPTIBLE = "nonPreemptible"
    CONTROLLER = "controller"
    REVOCABLE = "revocable"
    PENDING = "pending"


class Gang(Row):
    id: str
    order: int  # the position of its submission, which settles ties
    submitted_ms: int
    tasks: list[TaskSet]
    namespace: str = "default"
    pool: str | None = None
    queue: str | None = None  # the ClusterQueue, once it is known
    local_queue: str | None = None
    priority: int | None = None  # None while its priority class is unknown
    priority_class: str | None = None
    preemptible: bool = True
    revocable: bool = False
    controller: bool = False
    max_execution_ms: int | None = None

    stage: Stage = Stage.PAUSED
    reason: WaitReason | None = None  # the last that was reported
    deactivated: str | None = None  # why, as a clause
    not_before_ms: int | None = None
    requeued_ms: int | None = None  # stands in for `submitted_ms` until the next reservation
    sticky: bool = False
    barred: bool = False  # parked because its queue does not select its namespace
    lane: Lane | None = None  # In the pool stage, None means aside.

    reservation: Reservation | None = None
    spots: tuple[Spot, ...] = ()
    attempt: int = 0
    admitted_ms: int = 0
    started: bool = False
    unready_ms: int | None = None
    timeouts: int = 0
    ran_ms: int = 0  # in earlier attempts
    eviction: GangEviction | None = None
    named: bool = False  # in a dry run, in this attempt

    @property
    def rank(self) -> int:
        """Its priority. No gang is in a line or holds anything before that is known."""
        return self.priority or 0

    @property
    def timestamp(self) -> tuple[int, int]:
        """Its age in a queue. Of two equal times, the gang submitted first is the earlier."""
        return (self.submitted_ms if self.requeued_ms is None else self.requeued_ms, self.order)

    @property
    def counts(self) -> list[int]:
        """How many of each task set it asks for or holds."""
        if self.reservation is None:
            return [task.left for task in self.tasks]
        counts = self.reservation.counts.copy()
        for number, task in enumerate(self.tasks):
            if task.left < counts[number]:
                counts[number] = task.left
        return counts

    @property
    def size(self) -> Amounts:
        """What those tasks request together, without the zeros."""
        size: Amounts = {}
        for number, count in enumerate(self.counts):
            for resource, amount in self.tasks[number].requests.items():
                if amount and count:
                    size[resource] = size.get(resource, 0) + amount * count
        return size


class Timer(Row):
    due_ms: int


class HeldBack(Row):
    """An eviction that `maxPerMinute` put off. The lowest turn is decided afresh first."""

    turn: int


class Sent(Row):
    """How many eviction commands went out at the time in the row's key."""

    count: int


class Block(Row):
    keys: list[str]


class Parked(Row):
    """A shape of gang that waits, in one queue, for a wake-up or for room on the nodes."""

    for_nodes: bool = False


class Entitlement(Row):
    """Stored only under an `entitlementPeriod`."""

    total: Amounts = {}
    non_slack: Amounts = {}
    slack: Amounts = {}


class PoolAllocation(Row):
    """What a leaf pool's admitted gangs hold."""

    total: Amounts = {}
    preemptible: Amounts = {}
    non_preemptible: Amounts = {}
    controller: Amounts = {}
    slack: Amounts = {}
    non_slack: Amounts = {}


class QueueUsage(Row):
    """What a ClusterQueue's holders hold, by flavor."""

    usage: dict[str, Amounts] = {}
