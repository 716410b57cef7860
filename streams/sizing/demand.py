"""What a pool must hold: the pods that a series of events leaves alive."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from streams.events.decode import Envelope
from streams.events.inputs import PodDeleted, PodUpdated
from streams.events.quantities import CPU, MEMORY, Amounts, parse_amounts
from streams.sizing.shapes import Load

_SYSTEM_NAMESPACE = "kube-system"


class Pod(NamedTuple):
    uid: str
    name: str
    request: Load
    peak: Load  # The greater of request and limit, which one node must be able to cover.


@dataclass
class Demand:
    pods: list[Pod]
    daemon_sets: dict[str, Load] = field(default_factory=dict)  # What each takes of every node.
    system_pods: int = 0  # Left out, because each node's deductions stand for them.
    unsized: Counter[str] = field(default_factory=Counter)  # Pods by other resources they request.

    @property
    def total(self) -> Load:
        return summed(pod.request for pod in self.pods)

    @property
    def peak(self) -> Load:
        return greatest(pod.peak for pod in self.pods)

    def add(self, uid: str, name: str, requests: Amounts, limits: Amounts) -> None:
        request = _load_of(requests)
        self.pods.append(Pod(uid, name, request, greatest([request, _load_of(limits)])))
        self.unsized.update(
            r for r, amount in requests.items() if amount and r not in (CPU, MEMORY)
        )


def summed(loads: Iterable[Load]) -> Load:
    return Load(*map(sum, zip(*loads, strict=True)))


def greatest(loads: Iterable[Load]) -> Load:
    return Load(*map(max, zip(*loads, strict=True)))


def _load_of(amounts: Amounts) -> Load:
    return Load(amounts.get(CPU, 0), amounts.get(MEMORY, 0), 1)


class LivePods:
    """Follows pod events by the engine's rules for repeated ids, versions and deletions."""

    def __init__(self) -> None:
        self._pods: dict[tuple[str, str], PodUpdated] = {}
        self._versions: dict[tuple[str, str], int] = {}
        self._deleted: set[tuple[str, str]] = set()
        self._seen_ids: set[tuple[str, str]] = set()
        # By UID. Only Kubernetes objects tell these; an event does not.
        self._daemon_set_of: dict[str, str] = {}
        self._system: set[str] = set()

    def note_object(self, pod: dict[str, Any], uid: str) -> None:
        """Learn what a Pod as Kubernetes prints it says beyond its event."""
        metadata = pod["metadata"]
        namespace = metadata.get("namespace", "default")
        if namespace == _SYSTEM_NAMESPACE:
            self._system.add(uid)
        owners = metadata.get("ownerReferences")
        for owner in owners if isinstance(owners, list) else ():
            if isinstance(owner, dict) and owner.get("kind") == "DaemonSet":
                self._daemon_set_of[uid] = f"{namespace}/{owner.get('name')}"

    def apply(self, envelope: Envelope) -> None:
        event = envelope.event
        if event is None or self._is_repeat(envelope):
            return
        if isinstance(event, PodDeleted):
            self._deleted.add((envelope.cluster, event.uid))
            self._pods.pop((envelope.cluster, event.uid), None)
        elif isinstance(event, PodUpdated):
            self._update((envelope.cluster, event.uid), event)

    def demand(self) -> Demand:
        demand = Demand([])
        for pod in self._alive():
            requests = parse_amounts(pod.requests)
            if pod.uid in self._system:
                demand.system_pods += 1
            elif owner := self._daemon_set_of.get(pod.uid):
                so_far = demand.daemon_sets.get(owner, Load())
                demand.daemon_sets[owner] = greatest([so_far, _load_of(requests)])
            else:
                name = f"{pod.namespace}/{pod.name or pod.uid}"
                demand.add(pod.uid, name, requests, parse_amounts(pod.limits))
        return demand

    def _alive(self) -> Iterator[PodUpdated]:
        return (pod for pod in self._pods.values() if pod.phase not in ("Succeeded", "Failed"))

    def _is_repeat(self, envelope: Envelope) -> bool:
        if envelope.id is None:
            return False
        known = (envelope.cluster, envelope.id) in self._seen_ids
        self._seen_ids.add((envelope.cluster, envelope.id))
        return known

    def _update(self, key: tuple[str, str], pod: PodUpdated) -> None:
        if key in self._deleted:
            return
        if pod.version is not None:
            if pod.version < self._versions.get(key, 0):
                return
            self._versions[key] = pod.version
        self._pods[key] = pod
