"""Kueue's objects, in both v1beta1 and v1beta2, as users already write them."""

from typing import Annotated, Literal

import msgspec

from streams.events.base import Int32, Invalid, Labels, Name, Text, Wire, require_distinct
from streams.events.manifests.meta import Object, Unread
from streams.events.manifests.quotas import FairSharing, ResourceGroups, check_groups, quotas_in
from streams.events.quantities import parse_quantity
from streams.events.selectors import LabelSelector, Taint, Toleration

Version = Literal["kueue.x-k8s.io/v1beta1", "kueue.x-k8s.io/v1beta2"]
LATEST: Version = "kueue.x-k8s.io/v1beta2"
StopPolicy = Literal["None", "Hold", "HoldAndDrain"]
_AT_MOST_8 = msgspec.Meta(max_length=8)


class FlavorSpec(Wire, frozen=True):
    node_labels: Annotated[Labels, _AT_MOST_8] = {}
    node_taints: Annotated[tuple[Taint, ...], _AT_MOST_8] = ()
    tolerations: Annotated[tuple[Toleration, ...], _AT_MOST_8] = ()

    def __post_init__(self) -> None:
        require_distinct("nodeTaints", (f"{t.key}:{t.effect}" for t in self.node_taints))


class ResourceFlavor(Object, frozen=True, tag=True):
    """A kind of node. Admitted pods get its labels as a node selector, and its tolerations."""

    api_version: Version = LATEST
    spec: FlavorSpec = FlavorSpec()
    status: Unread | None = None


class BorrowWithinCohort(Wire, frozen=True):
    policy: Literal["Never", "LowerPriority"] = "Never"
    max_priority_threshold: Int32 | None = None


class Preemption(Wire, frozen=True):
    within_cluster_queue: Literal["Never", "LowerPriority", "LowerOrNewerEqualPriority"] = "Never"
    reclaim_within_cohort: Literal["Never", "LowerPriority", "Any"] = "Never"
    borrow_within_cohort: BorrowWithinCohort = BorrowWithinCohort()

    def __post_init__(self) -> None:
        if self.borrow_within_cohort.policy != "Never" and self.reclaim_within_cohort == "Never":
            problem = "needs reclaimWithinCohort to be LowerPriority or Any"
            raise Invalid("borrowWithinCohort.policy", problem)


class FlavorFungibility(Wire, frozen=True):
    """Borrow and Preempt are v1beta1's names for MayStopSearch."""

    when_can_borrow: Literal["MayStopSearch", "Borrow", "TryNextFlavor"] = "MayStopSearch"
    when_can_preempt: Literal["MayStopSearch", "Preempt", "TryNextFlavor"] = "TryNextFlavor"
    preference: Literal["BorrowingOverPreemption", "PreemptionOverBorrowing"] | None = None

    def __post_init__(self) -> None:
        if self.preference and {self.when_can_borrow, self.when_can_preempt} != {"TryNextFlavor"}:
            problem = "needs both whenCanBorrow and whenCanPreempt to be TryNextFlavor"
            raise Invalid("preference", problem)


class CheckRule(Wire, frozen=True):
    """With no `onFlavors`, the check applies to every flavor."""

    name: Name
    on_flavors: tuple[Name, ...] = ()


class ChecksStrategy(Wire, frozen=True):
    admission_checks: tuple[CheckRule, ...] = ()


class QueueSpec(Wire, frozen=True):
    """`cohort` and `admissionChecks` are v1beta1's. No `namespaceSelector` matches nothing."""

    cohort_name: Text | None = None
    cohort: Text | None = None
    resource_groups: ResourceGroups = ()
    queueing_strategy: Literal["BestEffortFIFO", "StrictFIFO"] = "BestEffortFIFO"
    namespace_selector: LabelSelector | None = None
    preemption: Preemption = Preemption()
    flavor_fungibility: FlavorFungibility = FlavorFungibility()
    fair_sharing: FairSharing = FairSharing()
    stop_policy: StopPolicy = "None"
    admission_checks_strategy: ChecksStrategy = ChecksStrategy()
    admission_checks: tuple[Name, ...] = ()

    @property
    def parent(self) -> str | None:
        return self.cohort_name or self.cohort or None

    @property
    def checks(self) -> tuple[CheckRule, ...]:
        plain = tuple(map(CheckRule, self.admission_checks))
        return plain + self.admission_checks_strategy.admission_checks

    @property
    def flavors(self) -> list[str]:
        return [flavor.name for group in self.resource_groups for flavor in group.flavors]

    def __post_init__(self) -> None:
        if self.cohort and self.cohort != self.parent:
            raise Invalid("cohort", "differs from cohortName; keep one of them")
        check_groups(self.resource_groups, self.parent, "cohortName")
        for path, quota in quotas_in(self.resource_groups):
            if parse_quantity(quota.lending_limit or 0) > parse_quantity(quota.nominal_quota):
                problem = f"must be at most the nominalQuota of {quota.nominal_quota}"
                raise Invalid(f"{path}.lendingLimit", problem)
        require_distinct("admissionChecks", (check.name for check in self.checks))
        flavors = set(self.flavors)
        for check in self.checks:
            if strangers := [name for name in check.on_flavors if name not in flavors]:
                problem = f"onFlavors names {strangers[0]!r}; name only this queue's own flavors"
                raise Invalid("admissionChecksStrategy", problem)


class ClusterQueue(Object, frozen=True, tag=True):
    """A quota, the gangs that wait for it, and the rules for borrowing and preemption."""

    api_version: Version = LATEST
    spec: QueueSpec = QueueSpec()
    status: Unread | None = None


class CohortSpec(Wire, frozen=True):
    parent_name: Text | None = None
    resource_groups: ResourceGroups = ()
    fair_sharing: FairSharing = FairSharing()

    @property
    def parent(self) -> str | None:
        return self.parent_name or None

    def __post_init__(self) -> None:
        check_groups(self.resource_groups, self.parent, "parentName")


class Cohort(Object, frozen=True, tag=True):
    """Queues and cohorts that lend each other quota. It may own some itself."""

    api_version: Version = LATEST
    spec: CohortSpec = CohortSpec()
    status: Unread | None = None


class LocalQueueSpec(Wire, frozen=True):
    cluster_queue: Name
    stop_policy: StopPolicy = "None"


class LocalQueue(Object, frozen=True, tag=True):
    """A namespace's way into a ClusterQueue."""

    spec: LocalQueueSpec
    api_version: Version = LATEST
    status: Unread | None = None


class WorkloadPriorityClass(Object, frozen=True, tag=True):
    """A named priority. A change reaches the gangs that name it."""

    value: Int32
    api_version: Version = LATEST
    description: str = ""


class Condition(Wire, frozen=True, forbid_unknown_fields=False):
    type: str
    status: str | bool


class CheckStatus(Wire, frozen=True, forbid_unknown_fields=False):
    conditions: tuple[Condition, ...] = ()


class CheckSpec(Wire, frozen=True):
    controller_name: Text = ""


class AdmissionCheck(Object, frozen=True, tag=True):
    """A condition that `check.updated` events report on. Active unless its status says not."""

    api_version: Version = LATEST
    spec: CheckSpec = CheckSpec()
    status: CheckStatus = CheckStatus()

    @property
    def active(self) -> bool:
        return all(c.status in ("True", True) for c in self.status.conditions if c.type == "Active")


class Unsupported(Object, frozen=True, forbid_unknown_fields=False):
    """Accepted with a warning, so that a Kueue user's whole folder can be applied."""


class Topology(Unsupported, frozen=True, tag=True):
    pass


class ProvisioningRequestConfig(Unsupported, frozen=True, tag=True):
    pass


class MultiKueueConfig(Unsupported, frozen=True, tag=True):
    pass


class MultiKueueCluster(Unsupported, frozen=True, tag=True):
    pass
