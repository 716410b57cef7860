"""Kueue's resource groups, which both ClusterQueue and Cohort declare."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Annotated

import msgspec

from streams.events.base import Invalid, Name, Wire, checked, require_distinct
from streams.events.quantities import Quantity, parse_quantity

_MAX_PAIRS_IN_GROUP = 512
_MAX_FLAVORS = _MAX_RESOURCES = 256


class ResourceQuota(Wire, frozen=True):
    name: Name
    nominal_quota: Quantity
    borrowing_limit: Quantity | None = None
    lending_limit: Quantity | None = None

    def __post_init__(self) -> None:
        checked("nominalQuota", parse_quantity, self.nominal_quota)
        for field, limit in self.limits():
            checked(field, parse_quantity, limit)

    def limits(self) -> list[tuple[str, Quantity]]:
        both = [("borrowingLimit", self.borrowing_limit), ("lendingLimit", self.lending_limit)]
        return [(field, limit) for field, limit in both if limit is not None]


class FlavorQuotas(Wire, frozen=True):
    name: Name
    resources: tuple[ResourceQuota, ...]


class ResourceGroup(Wire, frozen=True):
    """Resources that a task takes from one flavor together. Flavors are tried in order."""

    covered_resources: Annotated[tuple[Name, ...], msgspec.Meta(min_length=1, max_length=64)]
    flavors: Annotated[tuple[FlavorQuotas, ...], msgspec.Meta(min_length=1, max_length=64)]

    def __post_init__(self) -> None:
        if len(self.covered_resources) * len(self.flavors) > _MAX_PAIRS_IN_GROUP:
            problem = f"a group has at most {_MAX_PAIRS_IN_GROUP} pairs of flavor and resource"
            raise Invalid("flavors", problem)
        for number, flavor in enumerate(self.flavors):
            if tuple(quota.name for quota in flavor.resources) != self.covered_resources:
                covered = ", ".join(self.covered_resources)
                problem = f"must list exactly the covered resources, in order: {covered}"
                raise Invalid(f"flavors[{number}].resources", problem)


ResourceGroups = Annotated[tuple[ResourceGroup, ...], msgspec.Meta(max_length=16)]


class FairSharing(Wire, frozen=True):
    weight: Quantity = 1

    def __post_init__(self) -> None:
        if 0 < checked("weight", parse_quantity, self.weight) <= Fraction(1, 10**9):
            raise Invalid("weight", "must be 0, or above 1n")


def quotas_in(groups: Sequence[ResourceGroup]) -> Iterator[tuple[str, ResourceQuota]]:
    """Each quota with the path of its field."""
    for g, group in enumerate(groups):
        for f, flavor in enumerate(group.flavors):
            for r, quota in enumerate(flavor.resources):
                yield f"resourceGroups[{g}].flavors[{f}].resources[{r}]", quota


def check_groups(groups: Sequence[ResourceGroup], parent: str | None, parent_field: str) -> None:
    flavors = [flavor.name for group in groups for flavor in group.flavors]
    resources = [resource for group in groups for resource in group.covered_resources]
    if len(flavors) > _MAX_FLAVORS or len(resources) > _MAX_RESOURCES:
        problem = f"may name at most {_MAX_FLAVORS} flavors and {_MAX_RESOURCES} resources"
        raise Invalid("resourceGroups", problem)
    require_distinct("resourceGroups", flavors)
    require_distinct("resourceGroups", resources)
    for path, quota in () if parent else quotas_in(groups):
        for field, _ in quota.limits():
            raise Invalid(f"{path}.{field}", f"needs a cohort; set {parent_field} or remove it")
