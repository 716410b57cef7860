"""Kueue's quota formulas, as recursion over the manifests."""

from collections import defaultdict
from math import inf

from tests.simulation.plain.amounts import amount

QUEUE, COHORT = "ClusterQueue", "Cohort"


class Quotas:
    """A member is a kind and a name, and a pair is a flavor and a resource.

    `held` maps a queue's name and a pair to what its holders hold.
    """

    def __init__(self, manifests):
        self._terms, self.parents, self._children = {}, {}, defaultdict(list)
        for member, manifest in manifests.items():
            if member[0] not in (QUEUE, COHORT):
                continue
            spec = manifest["spec"]
            if parent := spec.get("cohortName") or spec.get("cohort") or spec.get("parentName"):
                self.parents[member] = (COHORT, parent)
                self._children[COHORT, parent].append(member)
            for group in spec.get("resourceGroups", ()):
                for flavor in group["flavors"]:
                    for quota in flavor["resources"]:
                        self._terms[member, (flavor["name"], quota["name"])] = quota

    def root(self, member):
        """None under a cycle of cohorts."""
        for _ in range(len(self.parents) + 1):
            if member not in self.parents:
                return member
            member = self.parents[member]
        return None

    def subtree_quota(self, member, pair):
        lent = (
            self.subtree_quota(child, pair) - self._guaranteed(child, pair)
            for child in self._children[member]
        )
        return self._term(member, pair, "nominalQuota", 0) + sum(lent)

    def usage(self, member, pair, held):
        if member[0] == QUEUE:
            return held.get((member[1], pair), 0)
        return sum(
            max(self.usage(child, pair, held) - self._guaranteed(child, pair), 0)
            for child in self._children[member]
        )

    def available(self, member, pair, held):
        quota, usage = self.subtree_quota(member, pair), self.usage(member, pair, held)
        if member not in self.parents:
            return quota - usage
        guaranteed = self._guaranteed(member, pair)
        borrowing = self._term(member, pair, "borrowingLimit", inf)
        allowed = quota - guaranteed - max(usage - guaranteed, 0) + borrowing
        above = self.available(self.parents[member], pair, held)
        return max(guaranteed - usage, 0) + min(above, allowed)

    def _guaranteed(self, member, pair):
        lending = self._term(member, pair, "lendingLimit", inf)
        return 0 if lending == inf else max(self.subtree_quota(member, pair) - lending, 0)

    def _term(self, member, pair, field, default):
        given = self._terms.get((member, pair), {}).get(field)
        return default if given is None else amount(pair[1], given)
