"""The ResourcePool manifest."""

from typing import Annotated, Literal

import msgspec

from streams.events.base import Invalid, Name, Wire, checked, quoted
from streams.events.limits import MAX_RESOURCES, MAX_TREE_DEPTH
from streams.events.manifests.meta import Object
from streams.events.quantities import Quantity, parse_quantity

Percent = Annotated[float, msgspec.Meta(ge=0, le=100)]


class PoolResource(Wire, frozen=True):
    """An omitted limit follows the parent's. A static pool does not lend its idle reservation."""

    reservation: Quantity = 0
    limit: Quantity | None = None
    share: Quantity = 1
    static: bool = False

    def __post_init__(self) -> None:
        reservation = checked("reservation", parse_quantity, self.reservation)
        checked("share", parse_quantity, self.share)
        if self.limit is not None and checked("limit", parse_quantity, self.limit) < reservation:
            raise Invalid(
                "limit",
                f"{self.limit} is below the reservation of {self.reservation}; "
                "raise the limit or lower the reservation",
            )


class PoolSpec(Wire, frozen=True):
    """A resource that is not listed has limit 0. Both percentages are of the reservation."""

    resources: Annotated[dict[Name, PoolResource], msgspec.Meta(max_length=MAX_RESOURCES)] = {}
    controller_limit_percent: Percent | None = None
    slack_limit_percent: Annotated[float, msgspec.Meta(ge=0, le=1e6)] = 20


class ResourcePool(Object, frozen=True, tag=True):
    """An elastic pool. Its name is its path, such as /research/vision."""

    api_version: Literal["sluicegate/v1"] = "sluicegate/v1"
    spec: PoolSpec = PoolSpec()

    def __post_init__(self) -> None:
        checked("metadata.name", check_pool_path, self.name)
        if self.name == "/":
            raise Invalid("metadata.name", "the root pool follows the nodes; name a pool below it")


def check_pool_path(path: str) -> None:
    if not path.startswith("/") or (path != "/" and (path.endswith("/") or "//" in path)):
        raise Invalid("", f"{quoted(path)} is not a pool's path; write it like /research/vision")
    if path.count("/") > MAX_TREE_DEPTH:
        raise Invalid("", f"the path is too deep; pools nest at most {MAX_TREE_DEPTH} levels")
