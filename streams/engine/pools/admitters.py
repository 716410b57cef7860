"""The three tests that a gang must pass in its leaf, and where it waits when it fails one."""

from streams.engine.pools.ceilings import Bound
from streams.engine.pools.entitlements import Entitlements
from streams.engine.pools.leaf import Leaf, Place
from streams.engine.rows import Gang, Lane


def refusal(leaf: Leaf, place: Place, entitled: Entitlements, preemption: bool) -> Bound | None:
    """The first limit that the gang does not fit under. Only what it requests is tested."""
    gang, size, allocation = place.gang, place.size.items(), leaf.allocation
    if gang.revocable:
        limit, held, entitlement = "slackEntitlement", allocation.slack, entitled.slack
    else:
        limit, held, entitlement = "entitlement", allocation.non_slack, entitled.non_slack
    for resource, amount in size:
        if (used := held.get(resource, 0)) + amount > (most := entitlement(leaf, resource)):
            return Bound(limit, resource, most, used)
    if gang.controller and (limits := leaf.pool.controller_limit) is not None:
        for resource, amount in size:
            used, most = allocation.controller.get(resource, 0), limits.get(resource, 0)
            if used + amount > most:
                return Bound("controllerLimit", resource, most, used)
    if preemption and not gang.preemptible:
        for resource, amount in size:
            used = allocation.non_preemptible.get(resource, 0)
            if used + amount > (most := leaf.pool.terms(resource).reservation):
                return Bound("reservation", resource, most, used)
    return None


def side_lane(gang: Gang, preemption: bool) -> Lane | None:
    """Where a refused gang goes so as not to block `pending`. An ordinary one stays, and does."""
    if preemption and not gang.preemptible:
        return Lane.NON_PREEMPTIBLE
    if gang.controller:
        return Lane.CONTROLLER
    return Lane.REVOCABLE if gang.revocable else None
