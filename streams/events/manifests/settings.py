"""The Settings manifest: one per cluster, and an omitted field takes its default."""

from typing import Annotated, Literal

import msgspec

from streams.events.base import Invalid, Natural, Wire, checked, require_distinct
from streams.events.manifests.meta import Object
from streams.events.times import Duration, parse_duration

FairStrategy = Literal["LessThanOrEqualToFinalShare", "LessThanInitialShare"]
_BackoffSeconds = Annotated[int, msgspec.Meta(ge=0, le=2**31 - 1)]


def _require_positive(field: str, duration: Duration) -> None:
    if not checked(field, parse_duration, duration):
        raise Invalid(field, "must be longer than 0s")


class PoolSettings(Wire, frozen=True):
    preemption: bool = True
    over_entitlement_for: Duration = "5m"
    entitlement_period: Duration = "0s"

    def __post_init__(self) -> None:
        checked("overEntitlementFor", parse_duration, self.over_entitlement_for)
        checked("entitlementPeriod", parse_duration, self.entitlement_period)


class RequeuingStrategy(Wire, frozen=True):
    timestamp: Literal["Eviction", "Creation"] = "Eviction"
    backoff_limit_count: Natural | None = None
    backoff_base_seconds: _BackoffSeconds = 60
    backoff_max_seconds: _BackoffSeconds = 3600


class WaitForPodsReady(Wire, frozen=True):
    """Kueue's block of this name. `recoveryTimeout` defaults to `timeout`, and 0 turns it off."""

    enable: bool = True
    timeout: Duration = "30m"
    recovery_timeout: Duration | None = None
    block_admission: bool = False
    requeuing_strategy: RequeuingStrategy = RequeuingStrategy()

    def __post_init__(self) -> None:
        _require_positive("timeout", self.timeout)
        checked("recoveryTimeout", parse_duration, self.recovery_timeout or 0)


class QueueSettings(Wire, frozen=True):
    fair_sharing: bool = False
    fair_strategies: Annotated[tuple[FairStrategy, ...], msgspec.Meta(min_length=1)] = (
        "LessThanOrEqualToFinalShare",
        "LessThanInitialShare",
    )
    wait_for_pods_ready: WaitForPodsReady | None = None

    def __post_init__(self) -> None:
        require_distinct("fairStrategies", self.fair_strategies)
        if self.fair_strategies[1:] == ("LessThanOrEqualToFinalShare",):
            raise Invalid("fairStrategies", "list LessThanOrEqualToFinalShare first")

    @property
    def pods_ready(self) -> WaitForPodsReady | None:
        """The waitForPodsReady block, if it is in force."""
        block = self.wait_for_pods_ready
        return block if block and block.enable else None

    @property
    def blocks_admission(self) -> bool:
        """Whether a holder whose pods do not all run keeps every other gang waiting."""
        block = self.pods_ready
        return block is not None and block.block_admission


class SuppressionSettings(Wire, frozen=True):
    enabled: bool = True
    max_tolerance_rate: Annotated[float, msgspec.Meta(ge=0)] = 5.0
    min_duration: Duration = "5m"

    def __post_init__(self) -> None:
        checked("minDuration", parse_duration, self.min_duration)


class EvictionSettings(Wire, frozen=True):
    """A `maxPerMinute` of 0 holds back every command."""

    retry_after: Duration = "10m"
    max_per_minute: Natural | None = None

    def __post_init__(self) -> None:
        _require_positive("retryAfter", self.retry_after)


class SettingsSpec(Wire, frozen=True):
    clock: Literal["wall", "events"] = "wall"
    dry_run: bool = False
    node_fit: Literal["none", "shape", "free"] = "none"
    pools: PoolSettings = PoolSettings()
    queues: QueueSettings = QueueSettings()
    suppression: SuppressionSettings = SuppressionSettings()
    evictions: EvictionSettings = EvictionSettings()


class Settings(Object, frozen=True, tag=True):
    """A cluster's settings. Applying it replaces all of them, whatever its name."""

    api_version: Literal["sluicegate/v1"] = "sluicegate/v1"
    spec: SettingsSpec = SettingsSpec()
