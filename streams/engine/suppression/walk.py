"""Evicting reclaimed pods that a node has squeezed too hard for too long."""

from collections.abc import Collection, Iterable

from streams.engine.context import Context
from streams.engine.evictions import Evictions
from streams.engine.rows import Pod, PodEviction
from streams.engine.timers import Due
from streams.events.quantities import CPU, MILLI, show_amount
from streams.events.times import parse_duration, show_duration

_CRITICAL_PRIORITY = 2_000_000_000


def _node_counting(pod: Pod | None) -> str | None:
    """The node in whose total the pod counts, if it counts at all."""
    if pod is None or not pod.reclaimed or pod.terminating or pod.eviction or pod.ended:
        return None
    return pod.node if pod.requests.get(CPU) and pod.priority < _CRITICAL_PRIORITY else None


def _walk_order(pod: Pod) -> tuple[int, int, str, str]:
    """Descending: the largest request, the lowest priority, the greatest name, the greatest UID."""
    return pod.requests[CPU], -pod.priority, f"{pod.namespace}/{pod.name}", pod.uid


def _rate(millicores: int, pool: int) -> float:
    """Requests over supply, with the requests rounded up to whole cores as Katalyst has them."""
    return -(-millicores // MILLI) * MILLI / pool


class Suppression:
    def __init__(self, context: Context, evictions: Evictions) -> None:
        self._context, self._evictions = context, evictions
        self._counted: dict[str, dict[str, Pod]] = {}
        for pod in context.tables.pods.values():
            if node := _node_counting(pod):
                self._counted.setdefault(node, {})[pod.uid] = pod

    def pods_by_node(self) -> dict[str, list[Pod]]:
        """The pods that count, each node's in the order of its walk."""
        return {
            node: sorted(pods.values(), key=_walk_order, reverse=True)
            for node, pods in sorted(self._counted.items())
        }

    def rate_on(self, node: str) -> float | None:
        """None where the reclaim pool is empty or unknown."""
        pool = self._pool_of(node)
        pods = self._counted.get(node, {}).values()
        return _rate(sum(pod.requests[CPU] for pod in pods), pool) if pool else None

    def tolerance_of(self, pod: Pod) -> float:
        most = self._context.settings.suppression.max_tolerance_rate
        return most if pod.tolerance is None or pod.tolerance > most else pod.tolerance

    def pod_changed(self, before: Pod | None, after: Pod | None) -> None:
        left, came = _node_counting(before), _node_counting(after)
        if before and left:
            self._uncount(left, before)
        if after and came:
            self._counted.setdefault(came, {})[after.uid] = after
            if before and left == came:
                after.over_since_ms = before.over_since_ms
        if left and left != came:
            self.evaluate(left)
        if came:
            self.evaluate(came)

    def settings_changed(self) -> None:
        for node in sorted(self._counted):
            self.evaluate(node)

    def evaluate(self, node: str) -> None:
        pool = self._pool_of(node) if self._context.settings.suppression.enabled else 0
        pods = self._counted.get(node, {}).values()
        if not pool or self._all_tolerate(pods, pool):
            self._clear_timers(pods)
        else:
            # A second walk commands nobody, but clears the timers that the evictions relieved.
            while self._walk(node, sorted(pods, key=_walk_order, reverse=True), pool):
                pass
        self._arm(node, pods)

    def _pool_of(self, node: str) -> int:
        row = self._context.tables.nodes.get(node)
        return (row.reclaim_pool or 0) if row else 0

    def _all_tolerate(self, pods: Collection[Pod], pool: int) -> bool:
        """If so a walk would only clear timers, as its rate never rises. That spares a sort."""
        rate = _rate(sum([pod.requests[CPU] for pod in pods]), pool)
        return rate <= self._context.settings.suppression.max_tolerance_rate and all(
            pod.tolerance is None or rate <= pod.tolerance for pod in pods
        )

    def _walk(self, node: str, pods: list[Pod], pool: int) -> bool:
        """Whether any pod was commanded to leave."""
        now_ms, min_ms = self._context.now_ms, self._min_duration_ms()
        total = sum(pod.requests[CPU] for pod in pods)
        commanded = False
        for pod in pods:
            if self.tolerance_of(pod) >= _rate(total, pool):
                self._set_timer(pod, None)
            elif pod.over_since_ms is None:
                self._set_timer(pod, now_ms)
            elif (over_ms := now_ms - pod.over_since_ms) > min_ms:
                eviction = self._eviction(node, pod, total, pool, over_ms)
                if self._evictions.evict_pod(pod, eviction, (Due.NODE, node)):
                    total -= pod.requests[CPU]
                if pod.eviction:
                    self._set_timer(pod, None)
                    self._uncount(node, pod)
                    commanded = True
        return commanded

    def _eviction(self, node: str, pod: Pod, total: int, pool: int, over_ms: int) -> PodEviction:
        rate, tolerance = _rate(total, pool), self.tolerance_of(pod)
        message = (
            f"Reclaimed pods on node {node} ask for {show_amount(CPU, total)} cpu of a reclaim "
            f"pool of {show_amount(CPU, pool)}: a suppression rate of {rate:.2f}, above this pod's "
            f"tolerance of {tolerance:.2f} for {show_duration(over_ms)}. At "
            f"{show_amount(CPU, pod.requests[CPU])} cpu it is the largest to have been over for "
            "that long. Run it elsewhere, ask for less cpu, or raise its tolerance."
        )
        return PodEviction(node, message, rate, tolerance, self._context.now_ms)

    def _arm(self, node: str, pods: Iterable[Pod]) -> None:
        # A pod that is already past the minimum has been named in a dry run, or held back.
        now_ms, wait_ms = self._context.now_ms, self._min_duration_ms() + 1
        due = [pod.over_since_ms + wait_ms for pod in pods if pod.over_since_ms is not None]
        next_ms = min((ms for ms in due if ms > now_ms), default=None) if due else None
        self._context.timers.set(Due.NODE, node, next_ms)

    def _min_duration_ms(self) -> int:
        return parse_duration(self._context.settings.suppression.min_duration)

    def _clear_timers(self, pods: Iterable[Pod]) -> None:
        for pod in pods:
            if pod.over_since_ms is not None:
                self._set_timer(pod, None)

    def _set_timer(self, pod: Pod, since_ms: int | None) -> None:
        if pod.over_since_ms != since_ms:
            pod.over_since_ms = since_ms
            self._context.tables.pods[pod.uid] = pod

    def _uncount(self, node: str, pod: Pod) -> None:
        del self._counted[node][pod.uid]
        if not self._counted[node]:
            del self._counted[node]
