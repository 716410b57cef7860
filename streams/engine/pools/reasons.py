"""Why a gang waits in a pool, in words that its owner can act on."""

from streams.engine.context import waiting
from streams.engine.pools.ceilings import Bound
from streams.engine.pools.leaf import Leaf, Place
from streams.engine.rows import Lane
from streams.events.outputs import GangWaiting, WaitReason
from streams.events.quantities import show_amount, to_number

# By limit: the reason, what the limit is, and what would help.
_REFUSALS = {
    "entitlement": (
        WaitReason.ENTITLEMENT,
        "entitlement",
        "It starts when gangs here finish or other pools want less; "
        "a larger reservation guarantees more.",
    ),
    "slackEntitlement": (
        WaitReason.SLACK_ENTITLEMENT,
        "entitlement for revocable gangs",
        "It starts when more lies idle; a gang that is not revocable has first claim.",
    ),
    "controllerLimit": (
        WaitReason.CONTROLLER_LIMIT,
        "limit for controllers",
        "It starts when another controller finishes, or controllerLimitPercent is raised.",
    ),
    "reservation": (
        WaitReason.RESERVATION,
        "reservation, which bounds non-preemptible gangs",
        "Make it preemptible, or raise the reservation.",
    ),
}
_CEILINGS = {
    "ceiling": (
        "can ever be entitled to, given its limit, the nodes and what static pools keep",
        "list the resource in the pool, raise its limit or add nodes",
    ),
    "slackCpu": (
        "can get from the nodes' reclaim pools",
        "give nodes a larger reclaimPool, or submit it as not revocable",
    ),
    "slackLimit": ("allows revocable gangs", "raise its reservation or slackLimitPercent"),
    "controllerLimit": ("allows controllers", "raise its reservation or controllerLimitPercent"),
    "reservation": (
        "reserves, which bounds non-preemptible gangs",
        "make it preemptible or raise the reservation",
    ),
}


def reason_for(bound: Bound) -> WaitReason:
    return _REFUSALS[bound.limit][0]


def refused(leaf: Leaf, place: Place, bound: Bound) -> GangWaiting:
    reason, name, remedy = _REFUSALS[bound.limit]
    resource = bound.resource
    message = (
        f"It needs {show_amount(resource, place.size[resource])} {resource}, and pool {leaf.path} "
        f"holds {show_amount(resource, bound.used)} of its {show_amount(resource, bound.amount)} "
        f"{name}. {remedy}"
    )
    return _with_numbers(waiting(reason, message), place, bound)


def aside(leaf: Leaf, place: Place, bound: Bound) -> GangWaiting:
    what, remedy = _CEILINGS[bound.limit]
    resource = bound.resource
    message = (
        f"It needs {show_amount(resource, place.size[resource])} {resource}, more than the "
        f"{show_amount(resource, bound.amount)} that pool {leaf.path} {what}. It waits aside and "
        f"blocks nobody. Ask for less, or {remedy}."
    )
    return _with_numbers(waiting(WaitReason.EXCEEDS_LIMIT, message), place, bound)


def behind(leaf: Leaf, place: Place, lane: Lane) -> GangWaiting:
    message = (
        f"It is number {leaf.position(place, lane) + 1} in the {lane} lane of pool {leaf.path}, "
        f"where {leaf.lanes[lane][0].gang.id} does not fit yet and nobody overtakes. "
        "A higher priority would move it ahead."
    )
    return waiting(WaitReason.BEHIND_IN_LANE, message)


def no_pool(path: str) -> GangWaiting:
    message = f"Pool {path} does not exist. Check the path, or apply a ResourcePool of that name."
    return waiting(WaitReason.POOL_NOT_FOUND, message)


def _with_numbers(why: GangWaiting, place: Place, bound: Bound) -> GangWaiting:
    why.resource, why.limit = bound.resource, bound.limit
    why.requested = to_number(bound.resource, place.size[bound.resource])
    why.available = to_number(bound.resource, max(bound.amount - bound.used, 0))
    return why
