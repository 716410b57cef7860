"""A cluster's state, as trees and tables."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from itertools import islice

from rich.console import Group
from rich.table import Table
from rich.text import Text

from streams.audit.figures import show_seconds
from streams.audit.standing import show_quantity
from streams.cli.display import add_row, short_time, show, table, text
from streams.engine import Engine
from streams.engine.pools.tree import parent_path
from streams.engine.rows import Stage
from streams.events.outputs import CohortState, Numbers, QueueState, Snapshot
from streams.events.quantities import CPU, Number, show_amount, show_amounts, to_numbers

_BAR_WIDTH = 10
_Member = tuple[str, str]  # `cohort` or `queue`, and a name.


def show_status(engine: Engine, snapshot: Snapshot, limit: int) -> None:
    """No table shows more than `limit` pools, queues, nodes or gangs."""
    admitted = sum(gang.stage is Stage.ADMITTED for gang in engine.tables.gangs.values())
    counts = (
        f"{admitted:,} admitted, {len(engine.tables.gangs) - admitted:,} waiting; "
        f"nodes: {len(snapshot.nodes):,}, pods: {len(engine.tables.pods):,}"
    )
    title = f"Cluster {engine.cluster} at {short_time(snapshot.time)} UTC, seq {engine.seq}"
    dry_run = (
        text("Dry run: evictions are only named.", "yellow") if engine.settings.dry_run else None
    )
    show(
        Group(text(title, "bold"), text(f"Gangs: {counts}")),
        dry_run,
        _pools(engine, snapshot, limit),
        _quota(snapshot, limit),
        _nodes(engine, snapshot, limit),
        _waiting(engine, limit),
    )


def _branches(
    children: Mapping[_Member | None, list[_Member]], parent: _Member | None = None, stem: str = ""
) -> Iterator[tuple[_Member, str, str]]:
    """Depth first: each member, what to draw before its name, and what to draw under that."""
    members = children.get(parent, [])
    for number, member in enumerate(members, 1):
        fork, below = ("└ ", "  ") if number == len(members) else ("├ ", "│ ")
        fork, below = (stem + fork, stem + below) if parent else ("", "")
        yield member, fork, below + "│" * bool(children.get(member))
        yield from _branches(children, member, below)


def _pools(engine: Engine, snapshot: Snapshot, limit: int) -> Table | None:
    pools = {pool.path: pool for pool in engine.view.pools()}
    if len(pools) < 2:
        return None
    children = defaultdict[_Member | None, list[_Member]](list)
    for path in pools:
        parent = None if path == "/" else ("pool", parent_path(path))
        children[parent].append(("pool", path))
    rows = table(
        "Pool", "resource", ">held", "", ">entitled", ">reserved", ">limit", ">demand", ">revocable"
    )
    for (_, path), fork, below in islice(_branches(children), limit):
        state, label = snapshot.pools[path], fork + (path.rpartition("/")[2] or "/")
        held, entitled = dict(state.allocation["total"]), state.entitlement["total"]
        held[CPU] = state.allocation["nonSlack"].get(CPU, 0)  # Revocable cpu is on top.
        terms = pools[path].listed
        reserved = to_numbers({name: each.reservation for name, each in terms.items()})
        limits = to_numbers({name: each.limit or 0 for name, each in terms.items()})
        for name in sorted({*entitled, *state.allocation["total"], *state.demand}) or [CPU]:
            numbers = [
                _cell(name, each)
                for each in (entitled, reserved, limits, state.demand, state.allocation["slack"])
            ]
            add_row(
                rows,
                label,
                name,
                _cell(name, held),
                _bar(held.get(name, 0), entitled.get(name, 0)),
                *numbers,
            )
            label = below
    return _with_rest(rows, len(pools) - limit)


def _quota(snapshot: Snapshot, limit: int) -> Table | None:
    states: dict[_Member, CohortState | QueueState] = {}
    children = defaultdict[_Member | None, list[_Member]](list)
    for name, cohort in snapshot.cohorts.items():
        states["cohort", name] = cohort
        children[("cohort", cohort.parent) if cohort.parent else None].append(("cohort", name))
    for name, queue in snapshot.queues.items():
        states["queue", name] = queue
        children[("cohort", queue.cohort) if queue.cohort else None].append(("queue", name))
    tree = list(_branches(children))
    in_tree = {member for member, _, _ in tree}
    tree += [(member, "", "") for member in states if member not in in_tree]  # under a cycle
    rows = table(
        "Cohort or queue", "flavor", "resource", ">used", "", ">quota", ">available", ">waiting"
    )
    for member, fork, below in tree[:limit]:
        _add_member(rows, states[member], fork + member[1], below)
    return _with_rest(rows, len(tree) - limit) if tree else None


def _add_member(rows: Table, state: CohortState | QueueState, label: str, below: str) -> None:
    queue = state if isinstance(state, QueueState) else None
    available = queue.available if queue else {}
    first = text(label + " (inactive)" * bool(queue and not queue.active), "" if queue else "bold")
    waiting = (queue and queue.waiting) or ""
    pairs = {
        (f, r) for each in (state.quota, state.usage, available) for f in each for r in each[f]
    }
    for flavor, name in sorted(pairs) or [("", "")]:
        used, quota = state.usage.get(flavor, {}), state.quota.get(flavor, {})
        bar, free = _bar(used.get(name, 0), quota.get(name, 0)), available.get(flavor, {})
        cells = [_cell(name, used), bar, _cell(name, quota), _cell(name, free) if queue else ""]
        add_row(rows, first, flavor, name, *cells, waiting)
        first, waiting = text(below), ""


def _nodes(engine: Engine, snapshot: Snapshot, limit: int) -> Table | None:
    """The most squeezed come first."""
    nodes = engine.tables.nodes
    pods = Counter(pod.node for pod in engine.tables.pods.values() if not pod.ended)
    rates = {squeeze.node: squeeze.rate or 0 for squeeze in engine.view.squeezes()}
    rows = table("Node", "allocatable", ">pods", ">reclaim pool", ">suppression")
    for name in sorted(snapshot.nodes, key=lambda name: -rates.get(name, 0))[:limit]:
        node, rate = nodes[name], rates.get(name)
        pool = "" if node.reclaim_pool is None else show_amount(CPU, node.reclaim_pool)
        label = name + " (unschedulable)" * (not node.schedulable)
        add_row(
            rows,
            label,
            show_amounts(node.allocatable),
            pods[name],
            pool,
            f"{rate:.2f}" if rate else "",
        )
    return _with_rest(rows, len(nodes) - limit) if nodes else None


def _waiting(engine: Engine, limit: int) -> Table | None:
    gangs = engine.view.waiting()
    rows = table("Waiting", "in", ">priority", "asks for", ">age", "reason")
    for gang in gangs[:limit]:
        why, age = engine.view.why(gang), show_seconds((engine.clock_ms - gang.submitted_ms) / 1000)
        where = (
            gang.pool if gang.stage is Stage.POOL else gang.queue or gang.local_queue or gang.pool
        )
        add_row(
            rows, gang.id, where, gang.rank, show_amounts(gang.size), age, why.reason if why else ""
        )
    return _with_rest(rows, len(gangs) - limit) if gangs else None


def _cell(resource: str, numbers: Numbers) -> Text:
    number = numbers.get(resource)
    return text(show_quantity(resource, number)) if number else text("-", "dim")


def _bar(used: Number, limit: Number) -> Text:
    """Past the limit, which is to borrow, it ends in a plus."""
    if used > limit:
        return Text("█" * _BAR_WIDTH + "+", "yellow")
    filled = round(_BAR_WIDTH * used / limit) if limit else 0
    return Text.assemble(("█" * filled, "blue"), ("░" * (_BAR_WIDTH - filled) * bool(limit), "dim"))


def _with_rest(rows: Table, more: int) -> Table:
    if more > 0:
        rows.caption, rows.caption_justify = f"and {more:,} more; raise --limit to see them", "left"
    return rows
