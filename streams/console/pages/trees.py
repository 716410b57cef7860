"""The cohort tree and the pool tree."""

from collections import Counter
from functools import partial

from streams.console.pages.branches import Branch, Key, Meter, page_of
from streams.console.query import Answer, Query
from streams.console.replica import Replica
from streams.engine import Engine
from streams.engine.pools.tree import Pool
from streams.engine.quota.cells import Cell
from streams.engine.quota.members import Member, Queue
from streams.engine.rows import Stage
from streams.events.outputs import PoolState
from streams.events.quantities import CPU, Number, to_number


def queues(replica: Replica, query: Query) -> Answer:
    return page_of(replica.derived(_cohort_tree), query)


def pools(replica: Replica, query: Query) -> Answer:
    return page_of(replica.derived(_pool_tree), query)


def _cohort_tree(engine: Engine) -> list[Branch]:
    forest, gangs = engine.view.forest(), engine.tables.gangs.values()
    waiting = Counter(gang.queue for gang in gangs if gang.stage is not Stage.ADMITTED)
    members: list[Member] = [cohort for _, cohort in sorted(forest.cohorts.items())]
    members += [queue for _, queue in sorted(forest.queues.items()) if queue.exists]
    below: dict[Member | None, list[Member]] = {}
    for member in members:
        below.setdefault(member.parent, []).append(member)

    def grow(member: Member) -> Branch:
        if isinstance(member, Queue):
            problem = member.problem.message if member.problem else None
            return Branch("queue", member.name, _meters(member, []), waiting[member.name], problem)
        children = [grow(child) for child in below.get(member, ())]
        branch = Branch("cohort", member.name, _meters(member, children))
        for child in children:
            branch.adopt(child)
        return branch

    return [branch for root in below.get(None, ()) for branch in grow(root).walk()]


def _meters(member: Member, children: list[Branch]) -> dict[Key, Meter]:
    return {
        pair: _cell_meter(cell, [child.meters[pair] for child in children if pair in child.meters])
        for pair, cell in sorted(member.cells.items())
    }


def _cell_meter(cell: Cell, below: list[Meter]) -> Meter:
    """A cohort's cell leaves out what its children do not lend. Its meter sums all of theirs."""
    number = partial(to_number, cell.pair[1])
    used = round(sum(meter.used for meter in below), 3) if below else number(cell.usage)
    own = round(number(cell.nominal) + sum(meter.own for meter in below), 3)
    meter = Meter(used, own, has_common=cell.nominal > 0)
    if cell.parent is not None:
        if cell.ceiling is not None:
            meter.limit = round(own + number(cell.ceiling - cell.quota), 3)
        meter.borrowed = number(max(cell.usage - cell.quota, 0))
        meter.idle = number(max(cell.quota - max(cell.usage, cell.guaranteed), 0))
    return meter


def _pool_tree(engine: Engine) -> list[Branch]:
    states, gangs = engine.view.pool_states(), engine.tables.gangs.values()
    waiting = Counter(gang.pool for gang in gangs if gang.stage is not Stage.ADMITTED)
    root, *others = engine.view.pools()

    def grow(pool: Pool) -> Branch:
        branch = Branch("pool", pool.path, _pool_meters(pool, states[pool.path]))
        branch.waiting = waiting[pool.path]
        for _, child in sorted(pool.children.items()):
            branch.adopt(grow(child))
        return branch

    return list(grow(root).walk()) if others else []


def _pool_meters(pool: Pool, state: PoolState) -> dict[Key, Meter]:
    """Revocable gangs' cpu comes out of the nodes' reclaim pools, so it has a meter of its own."""
    listed = pool.listed if pool.parent else {r for c in pool.children.values() for r in c.listed}
    resources = sorted({*listed, *state.allocation["total"]})
    meters: dict[Key, Meter] = {(None, r): _pool_meter(pool, state, r) for r in resources}
    used, demand = state.allocation["slack"].get(CPU, 0), state.slack_demand.get(CPU, 0)
    if used or demand:
        entitlement = state.entitlement["slack"].get(CPU, 0)
        meters["slack", CPU] = Meter(used, 0, entitlement=entitlement, demand=demand)
    return meters


def _pool_meter(pool: Pool, state: PoolState, resource: str) -> Meter:
    number, terms = partial(to_number, resource), pool.terms(resource)
    used = state.allocation["nonSlack" if resource == CPU else "total"].get(resource, 0)
    entitlement = state.entitlement["total"].get(resource, 0)
    own = number(terms.reservation) if pool.parent else entitlement  # The root's is the capacity.
    handed_down = number(sum(child.terms(resource).reservation for child in pool.children.values()))
    meter = Meter(used, own, demand=state.demand.get(resource, 0), has_common=own > handed_down)
    if pool.parent:
        meter.entitlement = entitlement
        meter.limit = None if terms.limit is None else number(terms.limit)
        meter.borrowed = _excess(used, own)
        meter.idle = 0 if terms.static else _excess(own, used)
    return meter


def _excess(amount: Number, base: Number) -> Number:
    return max(round(amount - base, 3), 0)
