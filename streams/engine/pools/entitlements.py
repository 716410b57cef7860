"""What each pool is entitled to, over all resources, and where a resource is short."""

from collections import defaultdict
from collections.abc import Mapping

from streams.engine.amounts import add
from streams.engine.nodes.inventory import Inventory
from streams.engine.pools.claims import Claim, ClaimTree
from streams.engine.pools.leaf import Leaf
from streams.engine.pools.tree import ROOT, Pool
from streams.engine.rows import Entitlement
from streams.events.quantities import CPU, Amounts

_NOTHING = Entitlement()


def _slack_part(entitled: int, wanted: int, slack_wanted: int) -> int:
    """Non-revocable work has first claim, and revocable work gets what that leaves."""
    return min(max(entitled - wanted, 0), slack_wanted)


class Entitlements:
    """Make a new one when the tree changes.

    With `fixed`, leaves are held to those rows, as under an `entitlementPeriod`.
    """

    def __init__(
        self, root: Pool, inventory: Inventory, fixed: Mapping[str, Entitlement] | None
    ) -> None:
        self._root, self._inventory, self._fixed = root, inventory, fixed
        self._slack_cpu = ClaimTree(root, CPU, slack=True)
        self._trees: dict[str, ClaimTree] = {}
        self._resources: dict[str, set[str]] = defaultdict(set)  # that each leaf has ever claimed
        for pool in root.walk():
            for resource in pool.listed:
                self._tree(resource)
        self.capacity_changed()

    def capacity_changed(self) -> None:
        self._slack_cpu.set_capacity(self._inventory.slack_cpu)
        for resource, tree in self._trees.items():
            tree.set_capacity(self._inventory.capacity.get(resource, 0))

    def leaf_changed(self, leaf: Leaf) -> bool:
        """Take in a leaf's allocation and demand. Return whether a shortage began or ended."""
        resources = self._resources[leaf.path]
        resources.update(leaf.allocation.total, leaf.demand, leaf.slack_demand)
        shifted, has_slack = False, bool(leaf.allocation.slack or leaf.slack_demand)
        heads = [places[0].size for places in leaf.lanes.values() if places] if leaf.places else ()
        for resource in resources:
            tree = self._tree(resource)
            claim, used = tree.claims[leaf.path], leaf.allocation.non_slack.get(resource, 0)
            asked = used + leaf.demand.get(resource, 0)
            held = leaf.staying_non_slack.get(resource, 0)
            # All that the entitlement is ever compared with: what stays, and each head's need.
            claim.marks = [held]
            for size in heads:
                claim.marks.append(used + size.get(resource, 0))
            claim.revocable = None
            if resource != CPU and has_slack:
                claim.marks, claim.revocable = None, (asked, self._slack_wanted(leaf, resource))
                asked += claim.revocable[1]
                held += leaf.staying_slack.get(resource, 0)
            if asked != claim.asked:
                tree.ask(claim, asked)
            if held != claim.held:
                shifted |= tree.hold(claim, held - claim.held)
        claim = self._slack_cpu.claims[leaf.path]
        claim.marks = None if has_slack else []
        if claim.asked or has_slack:
            held = leaf.allocation.slack.get(CPU, 0)
            asked = held + leaf.slack_demand.get(CPU, 0)
            self._slack_cpu.ask(claim, asked, held - claim.reservation)
            shifted |= self._slack_cpu.hold(claim, leaf.staying_slack.get(CPU, 0) - claim.held)
        return shifted

    def regrant(self, changed: set[str]) -> None:
        self._slack_cpu.regrant(changed)
        for tree in self._trees.values():
            tree.regrant(changed)

    def non_slack(self, leaf: Leaf, resource: str) -> int:
        if self._fixed is not None:
            return self._fixed.get(leaf.path, _NOTHING).non_slack.get(resource, 0)
        claim = self._trees[resource].claims[leaf.path]
        if claim.revocable is None:
            return claim.grant
        return claim.grant - _slack_part(claim.grant, *claim.revocable)

    def slack(self, leaf: Leaf, resource: str) -> int:
        if self._fixed is not None:
            return self._fixed.get(leaf.path, _NOTHING).slack.get(resource, 0)
        if resource == CPU:
            return self._slack_cpu.claims[leaf.path].grant
        claim = self._trees[resource].claims[leaf.path]
        return _slack_part(claim.grant, *claim.revocable) if claim.revocable else 0

    def shortage(self, leaf: Leaf, resource: str, *, slack: bool) -> Claim | None:
        """The pool at or above this leaf in which the resource is short, if there is one."""
        tree = self._slack_cpu if slack and resource == CPU else self._trees[resource]
        return tree.crowded_above(leaf.path)

    def calculate(self, leaves: Mapping[str, Leaf]) -> dict[str, Entitlement]:
        """Every pool's whole entitlement as of now."""
        slack_cpu = self._slack_cpu.entitlements()
        whole = {path: Entitlement(slack={CPU: cpu}) for path, cpu in slack_cpu.items()}
        whole[ROOT].total = dict(self._inventory.capacity)
        totals = {resource: tree.entitlements() for resource, tree in self._trees.items()}
        for child in self._root.children.values():
            self._divide(child, leaves, totals, whole)
        for row in whole.values():
            row.total, row.non_slack, row.slack = (
                {resource: amount for resource, amount in sorted(part.items()) if amount}
                for part in (row.total, row.non_slack, row.slack)
            )
        return whole

    def _divide(
        self,
        pool: Pool,
        leaves: Mapping[str, Leaf],
        totals: Mapping[str, Mapping[str, int]],
        whole: Mapping[str, Entitlement],
    ) -> tuple[Amounts, Amounts]:
        """Part each total in two. Return what the pool's non-revocable and revocable gangs want."""
        below = [self._divide(child, leaves, totals, whole) for child in pool.children.values()]
        if leaf := leaves.get(pool.path):
            below.append((leaf.allocation.non_slack, leaf.allocation.slack))
            below.append((leaf.demand, leaf.slack_demand))
        wanted: Amounts = {}
        slack_wanted: Amounts = {}
        for non_slack, slack in below:
            add(wanted, non_slack)
            add(slack_wanted, slack)
        row = whole[pool.path]
        for resource, by_path in totals.items():
            most = min(pool.slack_limit.get(resource, 0), slack_wanted.get(resource, 0))
            part = _slack_part(by_path[pool.path], wanted.get(resource, 0), most)
            row.total[resource] = by_path[pool.path]
            row.non_slack[resource] = by_path[pool.path] - part
            row.slack.setdefault(resource, part)
        return wanted, slack_wanted

    def _tree(self, resource: str) -> ClaimTree:
        if (tree := self._trees.get(resource)) is None:
            tree = self._trees[resource] = ClaimTree(self._root, resource)
            tree.set_capacity(self._inventory.capacity.get(resource, 0))
        return tree

    @staticmethod
    def _slack_wanted(leaf: Leaf, resource: str) -> int:
        wanted = leaf.allocation.slack.get(resource, 0) + leaf.slack_demand.get(resource, 0)
        return min(leaf.pool.slack_limit.get(resource, 0), wanted)
