"""The most that a pool could ever be entitled to, and so which gangs must wait aside."""

import msgspec

from streams.engine.nodes.inventory import Inventory
from streams.engine.pools.tree import Pool
from streams.engine.rows import Gang
from streams.events.quantities import CPU, Amounts


class Bound(msgspec.Struct):
    """A limit that a gang does not fit under: of its `amount`, `used` is taken by others."""

    limit: str
    resource: str
    amount: int
    used: int = 0


class Ceilings:
    """Make a new one when the tree changes, and call `capacity_changed` when the nodes do."""

    def __init__(self, inventory: Inventory) -> None:
        self._inventory = inventory
        self._below: dict[tuple[str, str], int] = {}
        self._ceilings: dict[tuple[str, str], int] = {}

    def capacity_changed(self) -> None:
        self._ceilings.clear()

    def exceeded(self, pool: Pool, gang: Gang, size: Amounts, preemption: bool) -> Bound | None:
        """A limit that the gang exceeds even with the pool to itself."""
        for resource, amount in size.items():
            if gang.revocable and resource == CPU:
                bounds = [("slackCpu", self._slack_ceiling(pool))]
            else:
                bounds = [("ceiling", self._ceiling(pool, resource))]
                if gang.revocable:
                    bounds.append(("slackLimit", pool.slack_limit.get(resource, 0)))
            if gang.controller and pool.controller_limit is not None:
                bounds.append(("controllerLimit", pool.controller_limit.get(resource, 0)))
            if preemption and not gang.preemptible:
                bounds.append(("reservation", pool.terms(resource).reservation))
            for limit, most in bounds:
                if amount > most:
                    return Bound(limit, resource, most)
        return None

    def _ceiling(self, pool: Pool, resource: str) -> int:
        if pool.parent is None:
            return self._inventory.capacity.get(resource, 0)
        if (known := self._ceilings.get((pool.path, resource))) is not None:
            return known
        terms, above = pool.terms(resource), self._ceiling(pool.parent, resource)
        ceiling = min(terms.reservation, above)
        if terms.share:
            siblings = self._floors_below(pool.parent, resource) - self._floor(pool, resource)
            most = above - siblings if terms.limit is None else min(terms.limit, above - siblings)
            ceiling = max(ceiling, most)
        self._ceilings[pool.path, resource] = ceiling
        return ceiling

    def _floor(self, pool: Pool, resource: str) -> int:
        """What the pool keeps even when idle."""
        terms = pool.terms(resource)
        return terms.reservation if terms.static else self._floors_below(pool, resource)

    def _floors_below(self, pool: Pool, resource: str) -> int:
        if (pool.path, resource) not in self._below:
            floors = sum(self._floor(child, resource) for child in pool.children.values())
            self._below[pool.path, resource] = floors
        return self._below[pool.path, resource]

    def _slack_ceiling(self, pool: Pool) -> int:
        if pool.parent is None:
            return self._inventory.slack_cpu
        return self._slack_ceiling(pool.parent) if pool.terms(CPU).share else 0
