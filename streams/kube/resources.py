"""What a pod asks of its node, as the scheduler counts it."""

from collections.abc import Callable, Iterable

from streams.events.base import checked
from streams.events.quantities import CPU, MEMORY, Amounts, parse_amounts, to_decimal
from streams.kube.objects import Container, PodSpec, PodStatus, ResourceList

_NO_STATUS = PodStatus()


def effective_requests(spec: PodSpec, status: PodStatus = _NO_STATUS) -> Amounts:
    """The containers' peak, or the pod's own figure where it has one, plus the overhead."""
    containers = _peak(spec, lambda container: _requests(container, status))
    # A pod-level limit stands in for a request that neither the pod nor a container makes.
    amounts = _pod_level(spec.resources.limits) | containers | _pod_level(spec.resources.requests)
    return _sum([amounts, checked("overhead", parse_amounts, spec.overhead)])


def effective_limits(spec: PodSpec) -> Amounts:
    amounts = _peak(spec, _limits) | _pod_level(spec.resources.limits)
    overhead = checked("overhead", parse_amounts, spec.overhead)
    return {name: amount + overhead.get(name, 0) for name, amount in amounts.items()}


def as_quantities(amounts: Amounts) -> dict[str, str]:
    return {name: to_decimal(name, amount) for name, amount in sorted(amounts.items())}


def _peak(spec: PodSpec, demand: Callable[[Container], Amounts]) -> Amounts:
    """Init containers run one by one, each beside the sidecars listed before it."""
    sidecars: list[Amounts] = []
    stages = []
    for container in spec.init_containers:
        if container.restart_policy == "Always":
            sidecars.append(demand(container))
        else:
            stages.append(_sum([*sidecars, demand(container)]))
    return _greatest([*stages, _sum([*sidecars, *map(demand, spec.containers)])])


def _requests(container: Container, status: PodStatus) -> Amounts:
    """In the middle of a resize, a container counts the most that it has or may get."""
    # The API server copies limits to missing requests in a pod, but not in a Job's template.
    requests = checked("resources.requests", parse_amounts, container.resources.requests)
    specified = _limits(container) | requests
    for state in status.container_statuses + status.init_container_statuses:
        if state.name == container.name and (state.allocated_resources or state.resources.requests):
            held = map(parse_amounts, (state.allocated_resources, state.resources.requests))
            return _greatest(held if _resize_is_infeasible(status) else [specified, *held])
    return specified


def _limits(container: Container) -> Amounts:
    return checked("resources.limits", parse_amounts, container.resources.limits)


def _resize_is_infeasible(status: PodStatus) -> bool:
    return any((c.type, c.reason) == ("PodResizePending", "Infeasible") for c in status.conditions)


def _pod_level(resources: ResourceList) -> Amounts:
    return {
        name: amount
        for name, amount in checked("spec.resources", parse_amounts, resources).items()
        if name in (CPU, MEMORY) or name.startswith("hugepages-")
    }


def _sum(parts: Iterable[Amounts]) -> Amounts:
    total: Amounts = {}
    for part in parts:
        for name, amount in part.items():
            total[name] = total.get(name, 0) + amount
    return total


def _greatest(parts: Iterable[Amounts]) -> Amounts:
    greatest: Amounts = {}
    for part in parts:
        for name, amount in part.items():
            greatest[name] = max(greatest.get(name, 0), amount)
    return greatest
