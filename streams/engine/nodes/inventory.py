"""The nodes and pods that exist, and the capacity that they add up to."""

from sys import intern

from streams.engine.amounts import add
from streams.engine.nodes.model import allocatable_of
from streams.engine.recent import Recent
from streams.engine.rows import Node, Pod
from streams.engine.tables import Tables
from streams.events.inputs import NodeUpdated, PodUpdated
from streams.events.quantities import CPU, Amounts, parse_amount, parse_amounts


def _is_stale(version: int | None, last: Node | Pod | None) -> bool:
    return version is not None and last is not None and version < (last.version or 0)


class Inventory:
    """Each change returns the row before and the row after. Where both are None, there was none."""

    def __init__(self, tables: Tables) -> None:
        self._nodes, self._pods = tables.nodes, tables.pods
        self._deleted = Recent(tables.recent, "pods")
        self._uids_by_gang: dict[str, set[str]] = {}
        self.capacity: Amounts = {}
        self.slack_cpu = 0
        for node in self._nodes.values():
            self._count_node(node, 1)
        for pod in self._pods.values():
            self._link(pod)

    def pods_of(self, gang_id: str) -> list[Pod]:
        return [self._pods[uid] for uid in sorted(self._uids_by_gang.get(gang_id, ()))]

    def update_node(self, event: NodeUpdated) -> tuple[Node | None, Node | None]:
        before = self._nodes.get(event.name)
        if _is_stale(event.version, before):
            return None, None
        if event.allocatable is not None:
            allocatable = parse_amounts(event.allocatable)
        else:
            allocatable = allocatable_of(parse_amounts(event.capacity or {}))
        self._nodes[event.name] = after = Node(
            event.name,
            allocatable,
            None if event.reclaim_pool is None else parse_amount(CPU, event.reclaim_pool),
            event.schedulable,
            event.labels,
            event.taints,
            before.version if before and event.version is None else event.version,
        )
        self._count_node(before, -1)
        self._count_node(after, 1)
        return before, after

    def delete_node(self, name: str) -> tuple[Node | None, None]:
        if (before := self._nodes.get(name)) is not None:
            del self._nodes[name]
            self._count_node(before, -1)
        return before, None

    def update_pod(self, event: PodUpdated) -> tuple[Pod | None, Pod | None]:
        before = self._pods.get(event.uid)
        if event.uid in self._deleted or _is_stale(event.version, before):
            return None, None
        tolerance = event.suppression_tolerance
        after = Pod(
            event.uid,
            event.name or event.uid,
            event.namespace,
            intern(event.node) if event.node else None,
            parse_amounts(event.requests),
            parse_amounts(event.limits),
            event.priority,
            event.reclaimed,
            None if tolerance is None or tolerance < 0 else tolerance,
            event.phase,
            event.terminating,
            event.gang,
            event.version,
        )
        if before is not None:
            after.eviction, after.named = before.eviction, before.named
            after.version = before.version if event.version is None else event.version
            self._unlink(before)
        self._pods[event.uid] = after
        self._link(after)
        return before, after

    def delete_pod(self, uid: str) -> tuple[Pod | None, None]:
        self._deleted.add(uid)
        if (before := self._pods.get(uid)) is not None:
            del self._pods[uid]
            self._unlink(before)
        return before, None

    def _count_node(self, node: Node | None, sign: int) -> None:
        if node is not None and node.schedulable:
            add(self.capacity, node.allocatable, sign)
            self.slack_cpu += sign * (node.reclaim_pool or 0)

    def _link(self, pod: Pod) -> None:
        if pod.gang is not None:
            self._uids_by_gang.setdefault(pod.gang, set()).add(pod.uid)

    def _unlink(self, pod: Pod) -> None:
        if pod.gang is not None:
            uids = self._uids_by_gang[pod.gang]
            uids.remove(pod.uid)
            if not uids:
                del self._uids_by_gang[pod.gang]
