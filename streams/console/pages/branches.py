"""What the two trees have in common: usage against a share of one's own, and loans between kin."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from streams.console.query import Answer, Query
from streams.events.quantities import Number

Key = tuple[str | None, str]  # A flavor, where there is one, and a resource.

_NAMED = 5


@dataclass(slots=True)
class Meter:
    used: Number
    own: Number  # A quota, or a reservation.
    limit: Number | None = None
    entitlement: Number | None = None
    demand: Number | None = None
    borrowed: Number = 0
    idle: Number = 0  # The part of `own` that others may use.
    has_common: bool = False  # Some of `own` belongs to none of its children.


@dataclass(eq=False)
class Branch:
    kind: str
    name: str
    meters: dict[Key, Meter]
    waiting: int = 0
    problem: str | None = None
    parent: "Branch | None" = None
    children: list["Branch"] = field(default_factory=list)

    def adopt(self, child: "Branch") -> None:
        child.parent = self
        self.children.append(child)
        self.waiting += child.waiting

    def walk(self) -> Iterator["Branch"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def ancestors(self) -> list["Branch"]:
        return [*self.parent.ancestors(), self.parent] if self.parent else []

    def lenders(self, key: Key) -> list[str]:
        """Loans are pooled, so these are all whose idle share this branch may be using."""
        if self.parent is None or not (above := self.parent.meters.get(key)):
            return []
        common = [self.parent.name] if above.has_common else []
        further = self.parent.lenders(key) if above.borrowed else []
        return [*self.parent._idle.get(key, ()), *common, *further]

    def borrowers(self, key: Key) -> list[str]:
        if self.parent is None or not (above := self.parent.meters.get(key)):
            return []
        further = self.parent.borrowers(key) if above.idle else []
        return [*self.parent._borrowing.get(key, ()), *further]

    @cached_property
    def _idle(self) -> dict[Key, list[str]]:
        return self._children_by("idle")

    @cached_property
    def _borrowing(self) -> dict[Key, list[str]]:
        return self._children_by("borrowed")

    def _children_by(self, amount: str) -> dict[Key, list[str]]:
        """Those that have any, the largest first."""
        found = [
            (-getattr(meter, amount), child.name, key)
            for child in self.children
            for key, meter in child.meters.items()
            if getattr(meter, amount)
        ]
        names: dict[Key, list[str]] = {}
        for _, name, key in sorted(found, key=lambda each: each[:2]):
            names.setdefault(key, []).append(name)
        return names


def page_of(branches: list[Branch], query: Query) -> Answer:
    """`branches` has parents first. A page also has the ancestors of its rows, to hang them on."""
    found = [branch for branch in branches if _is_wanted(branch, query)]
    shown = dict.fromkeys(each for b in query.page(found) for each in (*b.ancestors(), b))
    return {
        "total": len(found),
        "resources": sorted({resource for branch in branches for _, resource in branch.meters}),
        "rows": [_row(branch, query.resource) for branch in shown],
    }


def _is_wanted(branch: Branch, query: Query) -> bool:
    if query.resource and all(resource != query.resource for _, resource in branch.meters):
        return False
    return not query.q or query.finds(*(each.name for each in (*branch.ancestors(), branch)))


def _row(branch: Branch, resource: str | None) -> Answer:
    return {
        "kind": branch.kind,
        "name": branch.name,
        "parent": branch.parent and branch.parent.name,
        "depth": len(branch.ancestors()),
        "waiting": branch.waiting,
        "problem": branch.problem,
        "meters": [_meter(branch, key) for key in branch.meters if resource in (None, key[1])],
    }


def _meter(branch: Branch, key: Key) -> Answer:
    meter = branch.meters[key]
    lenders = branch.lenders(key) if meter.borrowed else []
    borrowers = branch.borrowers(key) if meter.idle else []
    return {
        "flavor": key[0],
        "resource": key[1],
        "used": meter.used,
        "own": meter.own,
        "limit": meter.limit,
        "entitlement": meter.entitlement,
        "demand": meter.demand,
        "borrowed": meter.borrowed,
        "idle": meter.idle,
        "lenders": lenders[:_NAMED],
        "lenderCount": len(lenders),
        "borrowers": borrowers[:_NAMED],
        "borrowerCount": len(borrowers),
    }
