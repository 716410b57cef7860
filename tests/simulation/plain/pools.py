"""Entitlements, ceilings and excess, worked out afresh each time and in exact fractions."""

from collections import Counter, defaultdict
from fractions import Fraction
from functools import lru_cache
from math import inf
from typing import NamedTuple

from tests.simulation.plain.amounts import amount

RESOURCES = ("cpu", "memory", "gpu")


class Terms(NamedTuple):
    reservation: int = 0
    limit: float = 0
    share: int = 1000
    static: bool = False


def parent_of(path):
    return path.rpartition("/")[0] or "/"


def upwards(path):
    """The pool and its ancestors, without the root."""
    return [] if path == "/" else [path, *upwards(parent_of(path))]


def new_loads():
    """Amounts by leaf and by name: an allocation's six dimensions, demand and slackDemand."""
    return defaultdict(Counter)


@lru_cache(maxsize=4096)
def split(total, claims):
    """Each claim is what a child wants, its reservation, its share and its limit."""
    given = [Fraction(min(want, reservation)) for want, reservation, _, _ in claims]
    if sum(given) > total:
        return [int(part * total / sum(given)) for part in given]
    spare = total - sum(given)
    needs = [(c[0] - given[n], c[2], n) for n, c in enumerate(claims) if c[2] and c[0] > given[n]]
    unserved = sum(share for _, share, _ in needs)
    for need, share, n in sorted(needs, key=lambda entry: entry[0] / entry[1]):
        part = min(need, spare * share / unserved)
        given[n], spare, unserved = given[n] + part, spare - part, unserved - share
    shares = sum(share for _, _, share, _ in claims) or 1
    return [int(min(c[3], given[n] + spare * c[2] / shares)) for n, c in enumerate(claims)]


class Pools:
    def __init__(self, specs, capacity, slack_cpu):
        self.specs, self.capacity, self.slack_cpu = specs, capacity, slack_cpu
        self.children = {p: [c for c in specs if parent_of(c) == p] for p in ("/", *specs)}
        self.terms = {("/", resource): Terms(limit=inf) for resource in RESOURCES}
        for path in sorted(specs):
            for resource in RESOURCES:
                self.terms[path, resource] = self._read_terms(path, resource)

    def _read_terms(self, path, resource):
        if (given := self.specs[path].get("resources", {}).get(resource)) is None:
            return Terms()
        inherited = self.terms[parent_of(path), resource].limit
        return Terms(
            amount(resource, given.get("reservation", 0)),
            amount(resource, given["limit"]) if "limit" in given else inherited,
            amount("share", given.get("share", 1)),
            given.get("static", False),
        )

    def slack_limit(self, path, resource):
        percent = 0 if resource == "cpu" else self.specs[path].get("slackLimitPercent", 20)
        return self.terms[path, resource].reservation * int(percent) // 100

    def controller_limit(self, path, resource):
        percent = self.specs[path].get("controllerLimitPercent")
        return inf if percent is None else self.terms[path, resource].reservation * percent // 100

    def entitlements(self, loads):
        """Amounts by pool and by name: total, nonSlack and slack."""
        sums, result = new_loads(), defaultdict(Counter)
        for (leaf, name), load in list(loads.items()):
            for path in upwards(leaf):
                sums[path, name].update(load)
        result["/", "total"].update(self.capacity)
        for resource in RESOURCES:
            self._hand_down("/", resource, self.capacity.get(resource, 0), sums, result)
        self._hand_down_slack_cpu("/", self.slack_cpu, sums, result)
        return result

    def _wishes(self, path, resource, sums):
        slack = sums[path, "slack"][resource] + sums[path, "slackDemand"][resource]
        firm = sums[path, "nonSlack"][resource] + sums[path, "demand"][resource]
        return firm, min(self.slack_limit(path, resource), slack)

    def _want(self, path, resource, sums):
        terms, children = self.terms[path, resource], self.children[path]
        parts = [self._want(child, resource, sums) for child in children]
        want = min(terms.limit, sum(parts or self._wishes(path, resource, sums)))
        want = max(want, terms.reservation) if terms.static else want
        return want if terms.share else min(want, terms.reservation)

    def _hand_down(self, path, resource, total, sums, result):
        result[path, "total"][resource] = total
        if path != "/":
            firm, slack = self._wishes(path, resource, sums)
            result[path, "slack"][resource] = part = min(max(total - firm, 0), slack)
            result[path, "nonSlack"][resource] = total - part
        claims = []
        for child in self.children[path]:
            reservation, limit, share, _ = self.terms[child, resource]
            claims.append((self._want(child, resource, sums), reservation, share, limit))
        for child, part in zip(self.children[path], split(total, tuple(claims)), strict=True):
            self._hand_down(child, resource, part, sums, result)

    def _hand_down_slack_cpu(self, path, total, sums, result):
        result[path, "slack"]["cpu"], claims = total, []
        for child in self.children[path]:
            held, asked = sums[child, "slack"]["cpu"], sums[child, "slackDemand"]["cpu"]
            claims.append((held + asked, held, self.terms[child, "cpu"].share, inf))
        for child, part in zip(self.children[path], split(total, tuple(claims)), strict=True):
            self._hand_down_slack_cpu(child, part, sums, result)

    def ceiling(self, path, resource):
        if path == "/":
            return self.capacity[resource]
        terms, above = self.terms[path, resource], self.ceiling(parent_of(path), resource)
        siblings = [child for child in self.children[parent_of(path)] if child != path]
        left = above - sum(self._floor(sibling, resource) for sibling in siblings)
        own = min(terms.reservation, above)
        return max(own, min(terms.limit, left)) if terms.share else own

    def slack_ceiling(self, path):
        return self.slack_cpu if all(self.terms[p, "cpu"].share for p in upwards(path)) else 0

    def _floor(self, path, resource):
        terms = self.terms[path, resource]
        below = sum(self._floor(child, resource) for child in self.children[path])
        return terms.reservation if terms.static else below

    def has_excess(self, leaf, staying, entitled):
        """`staying` is the loads of the admitted gangs that are not being evicted."""
        for resource in RESOURCES:
            slack, firm = (
                staying[leaf, name][resource] > entitled[leaf, name][resource]
                for name in ("slack", "nonSlack")
            )
            if slack and resource == "cpu":
                if sum(staying[path, "slack"]["cpu"] for path in self.specs) > self.slack_cpu:
                    return True
                slack = False
            evictable = staying[leaf, "preemptible"][resource] - staying[leaf, "slack"][resource]
            if (slack or (firm and evictable)) and self._is_short(leaf, resource, staying):
                return True
        return False

    def _is_short(self, leaf, resource, staying):
        limits = {path: self.terms[path, resource].limit for path in upwards(leaf)}
        limits["/"] = self.capacity[resource]
        return any(self._occupied(path, resource, staying) > most for path, most in limits.items())

    def _occupied(self, path, resource, staying):
        held = staying[path, "nonSlack" if resource == "cpu" else "total"][resource]
        held += sum(self._occupied(child, resource, staying) for child in self.children[path])
        terms = self.terms[path, resource]
        return max(held, terms.reservation) if terms.static else held
