"""After each event, all that can be decided has been decided."""

from itertools import product
from math import ceil

from tests.simulation.books import has_ended
from tests.simulation.checks.limits import pool_limits
from tests.simulation.plain import placement
from tests.simulation.plain.amounts import amount, millis
from tests.simulation.plain.quotas import QUEUE
from tests.simulation.step import check


@check
def pools_are_settled(step):
    """Exactly the gangs that can never fit are aside, and every lane's head is refused."""
    books, heads = step.books, {}
    waiting = [(gang, f) for gang, f in step.in_stage("pool") if gang.pool in books.pools.specs]
    for gang, fact in sorted(waiting, key=lambda pair: (-pair[0].priority, pair[0].order)):
        assert (fact.lane is None) == _can_never_fit(books, gang, gang.size(fact)), gang.id
        if fact.lane:
            heads.setdefault((gang.pool, fact.lane), (gang, fact))
    for gang, fact in heads.values():
        assert any(
            step.loads[gang.pool, dimension][resource] + asked > most
            for resource, asked in gang.size(fact).items()
            for dimension, most in pool_limits(books, gang, resource, step.entitled).items()
        ), gang.id
        firm = not gang.preemptible and books.setting("pools.preemption", True)
        assert fact.lane != "pending" or not (firm or gang.revocable or gang.controller), gang.id


def _can_never_fit(books, gang, size):
    pools, path = books.pools, gang.pool
    for resource, asked in size.items():
        if gang.revocable and resource == "cpu":
            limits = [pools.slack_ceiling(path)]
        else:
            limits = [pools.ceiling(path, resource)]
            limits += [pools.slack_limit(path, resource)] * gang.revocable
        limits += [pools.controller_limit(path, resource)] * gang.controller
        if not gang.preemptible and books.setting("pools.preemption", True):
            limits.append(pools.terms[path, resource].reservation)
        if asked > min(limits):
            return True
    return False


@check
def excess_has_a_timer(step):
    books = step.books
    if step.event is None or not books.pools.specs:
        return
    staying = books.loads({name: fact for name, fact in step.facts.items() if not fact.leaving})
    evicting, timers = books.setting("pools.preemption", True), step.store.tables["timers"]
    for path in books.pools.specs:
        excess = bool(staying[path, "total"]) and evicting
        excess = excess and books.pools.has_excess(path, staying, step.entitled)
        watched = f"pool/{path}" in timers or step.is_held_back(f"pool/{path}")
        assert watched == excess or (excess and books.setting("dryRun")), (path, excess)


@check
def queues_are_settled(step):
    """A gang of one task set that fits does not wait, unless a rule gives another its turn."""
    books, waiting = step.books, step.in_stage("queue")
    if books.setting("queues.waitForPodsReady.blockAdmission") and any(
        row.reservation and (not row.started or row.unready_ms is not None)
        for row in step.store.tables["gangs"].values()
    ):
        return
    active = {queue for queue in {fact.queue for _, fact in waiting} if books.is_active(queue)}
    waiting = [(g, f) for g, f in waiting if f.queue in active]
    waiting = [(g, f) for g, f in waiting if books.selects(f.queue, g.namespace)]
    # Each cycle keeps quota back for a head that preempts, or that blocks a StrictFIFO queue.
    claimants = [
        (gang, books.quotas.root((QUEUE, fact.queue)))
        for gang, fact in waiting
        if gang.told in ("WaitingForPreemptedWorkloads", "EvictionsHeldBack")
        or "queueingStrategy" in books.spec(QUEUE, fact.queue)
    ]
    for gang, fact in waiting:
        root = books.quotas.root((QUEUE, fact.queue))
        if len(gang.tasks) == 1 and not any(g is not gang and r == root for g, r in claimants):
            assert not _fits_queue(step, gang, fact.queue), gang.id


def _fits_queue(step, gang, queue):
    books, task, count = step.books, gang.tasks[0], gang.left[0]
    groups = books.spec(QUEUE, queue)["resourceGroups"]
    covered = {resource for group in groups for resource in group["coveredResources"]}
    if gang.told == "WaitingForPreemptedWorkloads" or not gang.requests[0].keys() <= covered:
        return False  # whenCanPreempt may prefer victims in one flavor to room in the next
    scan = books.spec(QUEUE, queue).get("flavorFungibility", {})
    if (scan.get("whenCanBorrow"), scan.get("whenCanPreempt")) == (
        "TryNextFlavor",
        "MayStopSearch",
    ):
        return False  # It may pass over room, and stop at a flavor in which it finds no victims.
    choices, each = [], placement.footprint(task)
    for group in groups:
        if resources := [r for r in group["coveredResources"] if r in (*task["requests"], "pods")]:
            names = [flavor["name"] for flavor in group["flavors"]]
            names = [
                n for n in names if placement.flavor_suits(books.spec("ResourceFlavor", n), task)
            ]
            choices.append(names)
            room = books.quotas.available
            if not any(
                all(each[r] * count <= room((QUEUE, queue), (n, r), step.held) for r in resources)
                for n in names
            ):
                return False
    return gang.told != "EvictionsHeldBack" and all(
        _fits_nodes(step, task, count, flavors) for flavors in product(*choices)
    )


def _fits_nodes(step, task, count, flavors):
    if (mode := step.books.setting("nodeFit", "none")) == "none":
        return True
    nodes = step.books.nodes_for(task, flavors)
    room = sum(placement.pods_that_fit(step.rooms[node], task) for node in nodes)
    return room >= (count if mode == "free" else min(count, 1))


@check
def nodes_are_settled(step):
    """With several task sets first fit can fail in more room, so only gangs of one are tested."""
    contested = {gang.pool for gang, fact in step.in_stage("pool") if fact.lane}
    for gang, fact in step.in_stage("nodes"):
        if len(gang.tasks) == 1 and gang.pool not in contested:
            flavors = fact.flavors[0].values()
            assert not _fits_nodes(step, gang.tasks[0], gang.counts(fact)[0], flavors), gang.id
    for name, fact in step.facts.items():
        assert not fact.spots or fact.stage == "admitted", name


@check
def lifecycles_are_settled(step):
    """A paused gang has cause to be, no other has, and a gang that must leave has been told."""
    books, rows, timers = step.books, step.store.tables["gangs"], step.store.tables["timers"]
    for name, fact in step.facts.items():
        gang, row = books.gangs[name], rows[name]
        if fact.stage != "admitted":
            local, backs_off = books.local_queue(gang), (row.not_before_ms or 0) > books.now_ms
            lost = "localQueue" in gang.event and local is None and not fact.reserved
            stopped = "stopPolicy" in (local or ()) or row.deactivated is not None
            paused = backs_off or lost or stopped or gang.priority is None
            assert (fact.stage == "paused") == paused, name
            assert not backs_off or row.deactivated or f"gang/{name}" in timers, name
            if fact.reserved:
                assert not paused and "stopPolicy" not in books.spec(QUEUE, fact.queue), name
                pending = set(row.reservation.checks.values()) - {"Ready"}
                assert (fact.stage == "checks") == bool(pending), name
        elif fact.leaving:
            retried = f"retry-gang/{name}" in timers or step.is_held_back(f"retry-gang/{name}")
            assert retried != books.setting("dryRun", False), name
        elif _must_leave(books, gang, row):
            named = row.named and books.setting("dryRun")
            assert named or step.is_held_back(f"gang/{name}"), name


def _must_leave(books, gang, row):
    running_ms = books.now_ms - row.admitted_ms
    limit = gang.event.get("maxExecutionTime")
    if row.deactivated is not None or (limit and row.ran_ms + running_ms >= millis(limit)):
        return True
    if row.reservation is None:
        return False
    specs = (books.local_queue(gang) or {}, books.spec(QUEUE, row.queue))
    timeout = books.setting("queues.waitForPodsReady.timeout")
    return (
        any(spec.get("stopPolicy") == "HoldAndDrain" for spec in specs)
        or "Retry" in row.reservation.checks.values()
        or bool(timeout and not row.started and running_ms >= millis(timeout))
    )


@check
def suppression_is_settled(step):
    """Exactly the pods over their tolerance have a timer, and none has outlasted it."""
    books, rows = step.books, step.store.tables["pods"]
    if books.setting("dryRun"):
        return  # A named pod leaves the total of the walk, but stays on the node.
    by_node, most = {}, books.setting("suppression.maxToleranceRate", 5)
    for uid, pod in books.pods.items():
        counts = pod.get("reclaimed") and pod.get("node") and pod["priority"] < 2_000_000_000
        gone = has_ended(pod) or pod.get("terminating") or uid in books.commanded
        if counts and not gone and (cpu := amount("cpu", pod["requests"]["cpu"])):
            by_node.setdefault(pod["node"], {})[uid] = cpu
    for node, pods in by_node.items():
        pool = amount("cpu", books.nodes.get(node, {}).get("reclaimPool", 0))
        enabled = pool and books.setting("suppression.enabled", True)
        rate = ceil(sum(pods.values()) / 1000) * 1000 / pool if enabled else 0
        for uid in pods:
            given, since_ms = (
                books.pods[uid].get("suppressionTolerance", -1),
                rows[uid].over_since_ms,
            )
            assert (since_ms is not None) == (rate > (most if given < 0 else min(given, most))), uid
            if since_ms is not None and not step.is_held_back(f"node/{node}"):
                wait_ms = millis(books.setting("suppression.minDuration", 300))
                assert books.now_ms - since_ms <= wait_ms, uid
