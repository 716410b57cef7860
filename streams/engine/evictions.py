"""Eviction commands, for gangs and pods alike: dry runs, the rate limit and retries."""

from streams.engine.budget import Budget
from streams.engine.context import Context
from streams.engine.nodes.inventory import Inventory
from streams.engine.rows import Gang, GangEviction, Pod, PodEviction
from streams.engine.timers import Due
from streams.events.outputs import EvictGang, EvictPod
from streams.events.times import parse_duration

Asker = tuple[Due, str]


class Evictions:
    """A command's target has `eviction` set, or in a dry run only `named`.

    `asker` is the timer whose handler decides again, should the rate limit hold a command back.
    """

    def __init__(self, context: Context, inventory: Inventory) -> None:
        self._context, self._inventory = context, inventory
        self.budget = Budget(context)

    def evict_gang(self, gang: Gang, eviction: GangEviction, asker: Asker) -> bool:
        """Whether the gang is now leaving."""
        dry_run = self._context.settings.dry_run
        if (dry_run and gang.named) or not self.budget.spend(*asker):
            return False
        if dry_run:
            gang.named = True
        else:
            gang.eviction = eviction
        self._send_gang(gang, eviction)
        return not dry_run

    def evict_pod(self, pod: Pod, eviction: PodEviction, asker: Asker) -> bool:
        """Whether the pod is now leaving, or in a dry run has been named."""
        dry_run = self._context.settings.dry_run
        if dry_run and pod.named:
            return True
        if not self.budget.spend(*asker):
            return False
        if dry_run:
            pod.named = True
        else:
            pod.eviction = eviction
        self._send_pod(pod, eviction)
        return True

    def retry_gang(self, gang_id: str) -> None:
        gang = self._context.tables.gangs[gang_id]
        if gang.eviction and self._count_retry(Due.RETRY_GANG, gang_id, gang.eviction):
            self._send_gang(gang, gang.eviction)

    def retry_pod(self, uid: str) -> None:
        pod = self._context.tables.pods[uid]
        if pod.eviction and self._count_retry(Due.RETRY_POD, uid, pod.eviction):
            self._send_pod(pod, pod.eviction)

    def forget(self, kind: Due, name: str) -> None:
        """Clear a timer, and its place among those held back."""
        self._context.timers.set(kind, name, None)
        self.budget.cancel(kind, name)

    def settings_changed(self) -> None:
        for gang in self._context.tables.gangs.values():
            if gang.eviction:
                self._arm(Due.RETRY_GANG, gang.id, gang.eviction)
        for pod in self._context.tables.pods.values():
            if pod.eviction and not pod.ended:
                self._arm(Due.RETRY_POD, pod.uid, pod.eviction)
        self.budget.arm()

    def _count_retry(self, retry: Due, name: str, eviction: GangEviction | PodEviction) -> bool:
        if not self.budget.spend(retry, name):
            return False
        eviction.retry += 1
        # From the event and not from this timer, so that a long outage gives one repeat.
        eviction.since_ms = self._context.event_ms
        return True

    def _arm(self, retry: Due, name: str, eviction: GangEviction | PodEviction) -> None:
        context = self._context
        due_ms = eviction.since_ms + parse_duration(context.settings.evictions.retry_after)
        if context.settings.dry_run:  # Earlier commands stand, but are not repeated meanwhile.
            self.forget(retry, name)
        elif due_ms > context.now_ms or not self.budget.holds(retry, name):
            self.budget.cancel(retry, name)
            context.timers.set(retry, name, max(due_ms, context.now_ms))

    def _send_gang(self, gang: Gang, eviction: GangEviction) -> None:
        self._context.save(gang)
        self._arm(Due.RETRY_GANG, gang.id, eviction)
        self._context.emit(
            EvictGang(
                gang=gang.id,
                attempt=gang.attempt,
                reason=eviction.reason,
                message=eviction.message,
                preemptor=eviction.preemptor,
                pods=[pod.uid for pod in self._inventory.pods_of(gang.id)],
                retry=eviction.retry,
                dry_run=self._context.settings.dry_run,
                pool=gang.pool,
                queue=gang.queue,
            )
        )

    def _send_pod(self, pod: Pod, eviction: PodEviction) -> None:
        self._context.tables.pods[pod.uid] = pod
        self._arm(Due.RETRY_POD, pod.uid, eviction)
        self._context.emit(
            EvictPod(
                uid=pod.uid,
                name=pod.name,
                namespace=pod.namespace,
                node=eviction.node,
                reason="CpuSuppression",
                message=eviction.message,
                rate=eviction.rate,
                tolerance=eviction.tolerance,
                retry=eviction.retry,
                dry_run=self._context.settings.dry_run,
            )
        )
