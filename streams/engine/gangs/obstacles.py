"""What keeps a gang out of every line, or cuts its run short, whatever room there is."""

from typing import NamedTuple

from streams.engine.catalog import Catalog, local_name
from streams.engine.context import Context, waiting
from streams.engine.rows import Gang
from streams.events.manifests.kueue import ClusterQueue, LocalQueue
from streams.events.manifests.settings import WaitForPodsReady
from streams.events.outputs import EvictionReason, GangWaiting, WaitReason
from streams.events.times import format_time, parse_duration, show_duration

_REACTIVATE = "Send gang.updated with active: true to let it run again."


class Ground(NamedTuple):
    reason: EvictionReason
    message: str


class Obstacles:
    def __init__(self, context: Context, catalog: Catalog) -> None:
        self._context, self._catalog = context, catalog

    def local_queue(self, gang: Gang) -> LocalQueue | None:
        if gang.local_queue is None:
            return None
        return self._catalog.get(LocalQueue, local_name(gang.namespace, gang.local_queue))

    def to_waiting(self, gang: Gang) -> GangWaiting | None:
        """Why a gang that is not admitted can be in no line, and can hold no quota."""
        if gang.deactivated is not None:
            return waiting(
                WaitReason.DEACTIVATED, f"It is deactivated: {gang.deactivated}. {_REACTIVATE}"
            )
        if gang.not_before_ms is not None and gang.not_before_ms > self._context.now_ms:
            message = f"It backs off after an eviction, until {format_time(gang.not_before_ms)}."
            return waiting(WaitReason.BACKOFF, message)
        if gang.priority is None:
            message = f"WorkloadPriorityClass {gang.priority_class} does not exist."
            return waiting(WaitReason.MISCONFIGURED, f"{message} Check the name, or apply it.")
        return None if gang.local_queue is None else self._in_local_queue(gang)

    def _in_local_queue(self, gang: Gang) -> GangWaiting | None:
        local, name = self.local_queue(gang), f"{gang.namespace}/{gang.local_queue}"
        if local is None and gang.reservation is None:
            message = f"LocalQueue {name} does not exist. Check the name, or apply it."
            return waiting(WaitReason.MISCONFIGURED, message)
        if local is not None and local.spec.stop_policy != "None":
            message = f"LocalQueue {name} is stopped ({local.spec.stop_policy})."
            return waiting(WaitReason.SUSPENDED, f"{message} Set its stopPolicy to None to resume.")
        return None

    def stop_policy(self, gang: Gang) -> str:
        queue = self._catalog.get(ClusterQueue, gang.queue) if gang.queue else None
        return queue.spec.stop_policy if queue else "None"

    def to_running(self, gang: Gang) -> Ground | None:
        """Why an admitted gang must stop."""
        if gang.deactivated is not None:
            message = f"It is deactivated: {gang.deactivated}. {_REACTIVATE}"
            return Ground(EvictionReason.DEACTIVATED, message)
        if gang.reservation is None:
            return None
        for check, state in gang.reservation.checks.items():
            if state == "Retry":
                message = f"AdmissionCheck {check} asked for a retry. It queues again once stopped."
                return Ground(EvictionReason.ADMISSION_CHECK, message)
        drained = "is being drained (HoldAndDrain). The gang queues again when that is lifted."
        if (local := self.local_queue(gang)) and local.spec.stop_policy == "HoldAndDrain":
            message = f"LocalQueue {gang.namespace}/{gang.local_queue} {drained}"
            return Ground(EvictionReason.LOCAL_QUEUE_STOPPED, message)
        if self.stop_policy(gang) == "HoldAndDrain":
            return Ground(
                EvictionReason.CLUSTER_QUEUE_STOPPED, f"ClusterQueue {gang.queue} {drained}"
            )
        return self._not_ready(gang)

    def ready_by_ms(self, gang: Gang) -> int | None:
        """When waitForPodsReady runs out for an admitted gang."""
        rule = self._context.settings.queues.pods_ready
        if rule is None or gang.reservation is None:
            return None
        if not gang.started:
            return gang.admitted_ms + parse_duration(rule.timeout)
        wait_ms = parse_duration(
            rule.timeout if rule.recovery_timeout is None else rule.recovery_timeout
        )
        return gang.unready_ms + wait_ms if gang.unready_ms is not None and wait_ms else None

    def _not_ready(self, gang: Gang) -> Ground | None:
        rule, by_ms = self._context.settings.queues.pods_ready, self.ready_by_ms(gang)
        if rule is None or by_ms is None or by_ms > self._context.now_ms:
            return None
        since_ms = gang.admitted_ms if gang.unready_ms is None else gang.unready_ms
        late = f"Its pods were not all running after {show_duration(by_ms - since_ms)}"
        if (wait_ms := backoff_ms(rule, gang.timeouts + 1)) is None:
            message = f"{late}, and it has used its {gang.timeouts} retries. {_REACTIVATE}"
            return Ground(EvictionReason.DEACTIVATED, message)
        message = f"{late}. It queues again in {show_duration(wait_ms)}; see why they do not start."
        return Ground(EvictionReason.PODS_READY_TIMEOUT, message)


def backoff_ms(rule: WaitForPodsReady, timeouts: int) -> int | None:
    """The delay after that many timeouts, or None once they are past the limit."""
    strategy = rule.requeuing_strategy
    if strategy.backoff_limit_count is not None and timeouts > strategy.backoff_limit_count:
        return None
    doubled = strategy.backoff_base_seconds << min(timeouts - 1, 32)
    return min(doubled, strategy.backoff_max_seconds) * 1000
