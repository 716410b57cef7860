"""One resource's way down the pool tree: what each pool wants, and what it is granted.

A pool's entitlement is its grant plus its part of the capacity that nobody wants. That surplus
can change no decision: a pool has some only when it has all that it wants, and then every gang in
it fits and none is in excess. So deciding leaves it out, and a change spreads only as far as it
alters a grant.
"""

import heapq
from collections.abc import Sequence
from math import inf

import msgspec

from streams.engine.pools.tree import Pool, Terms


class Claim:
    """One pool's claim on one resource."""

    __slots__ = (
        "asked",
        "base",
        "children",
        "grant",
        "held",
        "limit",
        "marks",
        "need",
        "number",
        "parent",
        "path",
        "rationing",
        "reservation",
        "revocable",
        "share",
        "stale",
        "static",
        "want",
    )

    def __init__(self, path: str, number: int, parent: "Claim | None", terms: Terms) -> None:
        self.path, self.number, self.parent = path, number, parent
        self.reservation, self.limit, self.share, self.static = terms
        self.children: list[Claim] = []
        self.asked = 0  # by a leaf's gangs, or by the children's wants
        self.want = 0  # that, within the pool's terms
        self.base = 0  # the part of it that is reserved
        self.need = 0  # the rest, which only a pool with a share can have
        self.grant = 0
        self.held = 0  # by gangs that are staying, and by static pools below
        # A leaf decides the same until its grant crosses one of these. None: at any change.
        self.marks: list[int] | None = []
        # If a leaf has revocable gangs: what the ordinary ones ask for, and what these do.
        self.revocable: tuple[int, int] | None = None
        self.rationing: Rationing | None = None  # among its children, until one asks anew
        self.stale = False  # Its children's grants must be worked out again.

    @property
    def occupied(self) -> int:
        return max(self.held, self.reservation) if self.static else self.held

    @property
    def crowded(self) -> bool:
        return self.limit is not None and self.occupied > self.limit


Grant = tuple[Claim, int]


class Rationing(msgspec.Struct):
    """Who gets less than it wants, for any total from `least` up to but not including `most`."""

    claims: list[Claim]
    shares: int
    committed: int  # their bases, and all that the others want
    least: int
    most: float

    def grants(self, total: int) -> list[Grant]:
        spare, shares = total - self.committed, self.shares
        return [(claim, claim.base + spare * claim.share // shares) for claim in self.claims]


def split(total: int, claims: Sequence[Claim]) -> tuple[list[Grant], Rationing | None]:
    """Reservations first, then weighted water-filling. Exact, with each part rounded down once."""
    spare, shares, needy = total, 0, []
    for claim in claims:
        spare -= claim.base
        if claim.need:
            shares += claim.share
            needy.append(claim)
    if spare < 0:
        return [(claim, claim.base * total // (total - spare)) for claim in claims], None
    # Whoever needs no more than an even offer is served in full, which raises the next offer.
    while needy:
        unserved, before = [], shares
        for claim in needy:
            if claim.need * shares > spare * claim.share:
                unserved.append(claim)
            else:
                spare, shares = spare - claim.need, shares - claim.share
        if shares == before:
            return _ration(total, spare, shares, claims)
        needy = unserved
    return [(claim, claim.want) for claim in claims], None


def _ration(
    total: int, spare: int, shares: int, claims: Sequence[Claim]
) -> tuple[list[Grant], Rationing]:
    """`spare` is what those who are not served in full divide, by `shares` in all."""
    grants, rationed, least, most = [], [], 0, inf
    for claim in claims:
        enough = claim.need and -(-claim.need * shares // claim.share)  # to serve it in full
        if enough <= spare:
            grants.append((claim, claim.want))
            least = enough if enough > least else least
        else:
            grants.append((claim, claim.base + spare * claim.share // shares))
            rationed.append(claim)
            most = enough if enough < most else most
    committed = total - spare
    return grants, Rationing(rationed, shares, committed, committed + least, committed + most)


def split_with_surplus(total: int, claims: Sequence[Claim]) -> list[int]:
    """Then what nobody wants is spread by share. What passes a limit goes to nobody."""
    surplus, shares = total - sum(c.want for c in claims), sum(c.share for c in claims)
    if surplus <= 0 or not shares:
        return [grant for _, grant in split(total, claims)[0]]
    parts = ((claim, claim.want + surplus * claim.share // shares) for claim in claims)
    return [part if claim.limit is None else min(part, claim.limit) for claim, part in parts]


class ClaimTree:
    """For slack cpu only shares apply, and what a pool holds acts as its reservation."""

    def __init__(self, root: Pool, resource: str, *, slack: bool = False) -> None:
        self.claims: dict[str, Claim] = {}
        self._stale: list[tuple[int, Claim]] = []  # a heap, in which parents come first
        for number, pool in enumerate(root.walk()):
            terms = pool.terms(resource)
            terms = Terms(limit=None, share=terms.share) if slack else terms
            parent = self.claims[pool.parent.path] if pool.parent else None
            self.claims[pool.path] = claim = Claim(pool.path, number, parent, terms)
            if parent:
                parent.children.append(claim)
                if terms.static:
                    self.ask(claim, 0)
                    self.hold(parent, terms.reservation)
        self.root = self.claims[root.path]

    def set_capacity(self, capacity: int) -> None:
        if self.root.limit != capacity:
            self.root.grant = self.root.limit = capacity
            self._mark(self.root)

    def ask(self, claim: Claim, asked: int, more_reserved: int = 0) -> None:
        """Set what a leaf asks for, and carry the change up the tree."""
        while (parent := claim.parent) is not None:
            reservation = claim.reservation = claim.reservation + more_reserved
            want = claim.asked = asked
            if claim.limit is not None and want > claim.limit:
                want = claim.limit
            if (claim.static and want < reservation) or (not claim.share and want > reservation):
                want = reservation
            base = want if want < reservation else reservation
            if want == claim.want and base == claim.base and not more_reserved:
                return
            # A pool that was rationed and still is gets the same, and so do its siblings.
            if base != claim.base or claim.grant >= want or claim.grant >= claim.want:
                self._mark(parent)
            parent.rationing = None
            asked = parent.asked + want - claim.want
            claim.want, claim.base, claim.need = want, base, want - base
            claim = parent
        claim.asked = asked

    def hold(self, claim: Claim | None, more: int) -> bool:
        """Whether this changes where the resource is short."""
        changed = False
        while claim is not None and more:
            before, limit = claim.held, claim.limit
            after = claim.held = before + more
            if claim.static:
                before, after = max(before, claim.reservation), max(after, claim.reservation)
            changed |= limit is not None and (before > limit) != (after > limit)
            more, claim = after - before, claim.parent
        return changed

    def crowded_above(self, path: str) -> Claim | None:
        """The nearest pool, from this one up, that holds more than its limit or the capacity."""
        claim: Claim | None = self.claims[path]
        while claim is not None and not claim.crowded:
            claim = claim.parent
        return claim

    def regrant(self, changed: set[str]) -> None:
        """Bring the grants up to date, adding to `changed` the leaves that may decide otherwise."""
        while self._stale:
            _, parent = heapq.heappop(self._stale)
            parent.stale = False
            # With the same claims, and a total within its range, the same ones are rationed.
            if (known := parent.rationing) and known.least <= parent.grant < known.most:
                grants = known.grants(parent.grant)
            else:
                grants, parent.rationing = split(parent.grant, parent.children)
            for claim, grant in grants:
                if grant == (before := claim.grant):
                    continue
                claim.grant = grant
                if claim.children:
                    self._mark(claim)
                elif claim.marks is None:
                    changed.add(claim.path)
                else:
                    for mark in claim.marks:
                        if (before < mark) != (grant < mark):
                            changed.add(claim.path)

    def entitlements(self) -> dict[str, int]:
        """Every pool's whole entitlement, surplus included."""
        whole = {self.root.path: self.root.grant}
        for path, claim in self.claims.items():
            parts = split_with_surplus(whole[path], claim.children)
            whole.update(zip((child.path for child in claim.children), parts, strict=True))
        return whole

    def _mark(self, claim: Claim) -> None:
        if not claim.stale:
            claim.stale = True
            heapq.heappush(self._stale, (claim.number, claim))
