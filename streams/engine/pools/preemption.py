"""Evicting whole gangs from a leaf that has stayed over its entitlement while room is short."""

from collections.abc import Iterable, Iterator

from streams.engine.pools.entitlements import Entitlements
from streams.engine.pools.leaf import Holding, Leaf
from streams.engine.pools.tree import ROOT
from streams.engine.rows import Gang
from streams.events.outputs import EvictionReason
from streams.events.quantities import CPU, Amounts, show_amount
from streams.events.times import show_duration


def overdraft(leaf: Leaf, entitled: Entitlements, *, slack: bool) -> Amounts:
    """What the leaf's staying gangs hold beyond its entitlement, as far as they can be evicted."""
    over = {}
    if slack:
        for resource, held in leaf.staying_slack.items():
            if (amount := held - entitled.slack(leaf, resource)) > 0:
                over[resource] = amount
    else:
        for resource, preemptible in leaf.staying_preemptible.items():
            amount = leaf.staying_non_slack[resource] - entitled.non_slack(leaf, resource)
            if amount > 0:
                over[resource] = min(amount, preemptible)
    return over


def excess(leaf: Leaf, entitled: Entitlements, *, slack: bool) -> Amounts:
    """The overdraft in the resources that are short. With room to spare, evicting helps nobody."""
    over = overdraft(leaf, entitled, slack=slack)
    return {r: amount for r, amount in over.items() if entitled.shortage(leaf, r, slack=slack)}


def _eviction_order(holding: Holding) -> tuple[bool, int, int, int]:
    """Not started first, then lowest priority, then newest, which loses the least work."""
    gang = holding.gang
    return gang.started, gang.rank, -gang.admitted_ms, -gang.order


def cover(holdings: Iterable[Holding], target: Amounts) -> list[Holding]:
    """Take gangs in order until the target is covered, then give back those not needed."""
    left, taken = dict(target), []
    for holding in sorted(holdings, key=_eviction_order):
        if any(amount > 0 and resource in holding.size for resource, amount in left.items()):
            taken.append(holding)
            left = {resource: n - holding.size.get(resource, 0) for resource, n in left.items()}
    needed = []
    for holding in reversed(taken):
        without = {resource: n + holding.size.get(resource, 0) for resource, n in left.items()}
        if max(without.values()) <= 0:
            left = without
        else:
            needed.append(holding)
    return needed[::-1]


def victims(
    leaf: Leaf, entitled: Entitlements, over_ms: int
) -> Iterator[tuple[Gang, EvictionReason, str]]:
    for slack, reason in (
        (True, EvictionReason.OVER_SLACK_ENTITLEMENT),
        (False, EvictionReason.OVER_ENTITLEMENT),
    ):
        target = excess(leaf, entitled, slack=slack)
        eligible = [
            holding
            for holding in leaf.holdings.values()
            if holding.staying and holding.gang.preemptible and holding.gang.revocable == slack
        ]
        for gang, size, _ in cover(eligible, target):
            resource = min(size.keys() & target.keys())
            message = (
                f"{_overdrawn(leaf, entitled, resource, slack=slack)}. It has been over for at "
                f"least {show_duration(over_ms)}. Unstarted, low-priority and new gangs go first: "
                f"this one has {'' if gang.started else 'not '}started, has "
                f"priority {gang.rank} and frees {show_amount(resource, size[resource])}. "
                "Raise its priority or the pool's reservation to keep it running."
            )
            yield gang, reason, message


def _overdrawn(leaf: Leaf, entitled: Entitlements, resource: str, *, slack: bool) -> str:
    held = (leaf.staying_slack if slack else leaf.staying_non_slack)[resource]
    most = (entitled.slack if slack else entitled.non_slack)(leaf, resource)
    crowded = entitled.shortage(leaf, resource, slack=slack)
    assert crowded is not None and crowded.limit is not None
    occupied, limit = show_amount(resource, crowded.occupied), show_amount(resource, crowded.limit)
    if crowded.path == leaf.path:
        short = f"is over its limit of {limit}"
    elif crowded.path != ROOT:
        short = f"pool {crowded.path} holds {occupied} against a limit of {limit}"
    elif slack and resource == CPU:
        short = f"revocable gangs hold {occupied} against {limit} in the nodes' reclaim pools"
    else:
        short = f"the cluster holds {occupied} against a capacity of {limit}"
    return (
        f"Pool {leaf.path} holds {show_amount(resource, held)} {resource} against "
        f"{'a slack' if slack else 'an'} entitlement of {show_amount(resource, most)}, and {short}"
    )
