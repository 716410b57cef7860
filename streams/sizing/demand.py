"""What a pool must hold: the live pods, or the tasks of the gangs that wait."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from streams.engine import rows
from streams.errors import SluiceError
from streams.events.quantities import CPU, MEMORY, Amounts
from streams.sizing.shapes import Load

MAX_TASKS = 500_000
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


class Roles:
    """What Pods, as Kubernetes prints them, say beyond their events. Both are by UID."""

    def __init__(self) -> None:
        self.daemon_set_of: dict[str, str] = {}
        self.system: set[str] = set()

    def note(self, pod: dict[str, Any], uid: str) -> None:
        metadata = pod["metadata"]
        namespace = metadata.get("namespace", "default")
        if namespace == _SYSTEM_NAMESPACE:
            self.system.add(uid)
        for owner in metadata.get("ownerReferences") or ():
            if owner.get("kind") == "DaemonSet":
                self.daemon_set_of[uid] = f"{namespace}/{owner.get('name')}"


def demand_of_pods(pods: Iterable[rows.Pod], roles: Roles) -> Demand:
    demand = Demand([])
    for pod in (pod for pod in pods if not pod.ended):
        if pod.uid in roles.system:
            demand.system_pods += 1
        elif owner := roles.daemon_set_of.get(pod.uid):
            so_far = demand.daemon_sets.get(owner, Load())
            demand.daemon_sets[owner] = greatest([so_far, _load_of(pod.requests)])
        else:
            demand.add(pod.uid, f"{pod.namespace}/{pod.name}", pod.requests, pod.limits)
    return demand


def demand_of_waiting(gangs: Iterable[rows.Gang], daemon_sets: dict[str, Load]) -> Demand:
    """A pod for each unfinished task, numbered within its entry of `tasks`."""
    waiting = [
        gang for gang in gangs if gang.stage is not rows.Stage.ADMITTED and not gang.deactivated
    ]
    if (count := sum(task.left for gang in waiting for task in gang.tasks)) > MAX_TASKS:
        raise SluiceError(f"{count:,} tasks wait, and a pool is sized for at most {MAX_TASKS:,}")
    if not count:
        raise SluiceError("no gang waits at the end of these events")
    demand = Demand([], daemon_sets)
    for gang in waiting:
        for task in gang.tasks:
            for name in (f"{gang.id}/{task.name}/{number}" for number in range(task.left)):
                demand.add(name, name, task.requests, {})
    return demand
