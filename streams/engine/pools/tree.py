"""The pool tree as configured: each pool's reservation, limit and share, and the rules between."""

from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

from streams.events.base import Invalid
from streams.events.manifests.pool import PoolSpec, ResourcePool
from streams.events.quantities import CPU, Amounts, parse_amount, show_amount

ROOT = "/"


class Terms(NamedTuple):
    """A pool's terms for one resource. The share is in thousandths; a limit of None is no limit."""

    reservation: int = 0
    limit: int | None = 0
    share: int = 1000
    static: bool = False


_UNLISTED = Terms()
_UNLIMITED = Terms(limit=None)


def _percent_of(terms: dict[str, Terms], percent: float) -> Amounts:
    part = Fraction(str(percent)) / 100
    return {resource: int(term.reservation * part) for resource, term in terms.items()}


class Pool:
    def __init__(self, path: str, parent: "Pool | None", spec: PoolSpec) -> None:
        self.path, self.parent = path, parent
        self.children: dict[str, Pool] = {}
        self.configure(spec)

    def configure(self, spec: PoolSpec) -> None:
        self.spec = spec
        self.listed: dict[str, Terms] = {}
        for resource, given in spec.resources.items():
            if given.limit is not None:
                limit: int | None = parse_amount(resource, given.limit)
            else:
                limit = self.parent.terms(resource).limit if self.parent else None
            reservation = parse_amount(resource, given.reservation)
            share = parse_amount("share", given.share)
            self.listed[resource] = Terms(reservation, limit, share, given.static)
        percent = spec.controller_limit_percent
        self.controller_limit = None if percent is None else _percent_of(self.listed, percent)
        self.slack_limit = _percent_of(self.listed, spec.slack_limit_percent) | {CPU: 0}
        for child in self.children.values():  # Their omitted limits follow this pool's.
            child.configure(child.spec)

    def terms(self, resource: str) -> Terms:
        return self.listed.get(resource, _UNLISTED) if self.parent else _UNLIMITED

    def walk(self) -> Iterator["Pool"]:
        """This pool and all below it, parents first."""
        yield self
        for child in self.children.values():
            yield from child.walk()


def parent_path(path: str) -> str:
    return path.rpartition("/")[0] or ROOT


class PoolTree:
    def __init__(self) -> None:
        self.root = Pool(ROOT, None, PoolSpec())
        self.pools = {ROOT: self.root}

    def apply(self, manifest: ResourcePool) -> None:
        if pool := self.pools.get(manifest.name):
            pool.configure(manifest.spec)
        else:
            parent = self.pools[parent_path(manifest.name)]
            pool = Pool(manifest.name, parent, manifest.spec)
            parent.children[pool.path] = self.pools[pool.path] = pool

    def delete(self, path: str) -> None:
        if self.pools.pop(path, None):
            del self.pools[parent_path(path)].children[path]

    def check(self, manifest: ResourcePool) -> None:
        """Raise `Invalid` if the tree would break a rule with this manifest in it."""
        path = manifest.name
        parent = self.pools.get(parent_path(path))
        if parent is None:
            problem = f"the parent pool {parent_path(path)} does not exist; apply it first"
            raise Invalid("object.metadata.name", problem)
        proposed = Pool(path, parent, manifest.spec)
        if parent is not self.root:  # Its reservation is the capacity, which may yet grow.
            others = [pool for pool in parent.children.values() if pool.path != path]
            _check_family(parent, [*others, proposed])
        if existing := self.pools.get(path):
            _check_descendants(proposed, existing)


def _check_descendants(proposed: Pool, existing: Pool) -> None:
    children = sorted(existing.children.items())
    trial = [Pool(path, proposed, child.spec) for path, child in children]
    _check_family(proposed, trial)
    for new, (_, old) in zip(trial, children, strict=True):
        _check_descendants(new, old)


def _check_family(parent: Pool, children: list[Pool]) -> None:
    for resource in sorted({resource for child in children for resource in child.listed}):
        field, above = f"object.spec.resources.{resource}", parent.terms(resource)
        reserved = sum(child.terms(resource).reservation for child in children)
        if reserved > above.reservation:
            raise Invalid(
                f"{field}.reservation",
                f"the children of {parent.path} would reserve {show_amount(resource, reserved)}, "
                f"more than its own {show_amount(resource, above.reservation)}; "
                "raise the parent's reservation or lower a child's",
            )
        for child in children:
            limit = child.terms(resource).limit
            if above.limit is not None and limit is not None and limit > above.limit:
                raise Invalid(
                    f"{field}.limit",
                    f"{child.path} would have a limit of {show_amount(resource, limit)}, above the "
                    f"{show_amount(resource, above.limit)} of its parent; "
                    "raise the parent's limit or lower the child's",
                )
