"""No admission takes usage past what the cohort tree, the leaf pool or the nodes allow."""

from math import inf

from tests.simulation.plain import placement
from tests.simulation.plain.quotas import QUEUE
from tests.simulation.step import check


@check
def within_quota(step):
    books = step.books
    for name, facts, _ in step.reservations:
        gang, fact = books.gangs[name], facts[name]
        assert books.is_active(fact.queue) and books.selects(fact.queue, gang.namespace), name
        others = books.held({other: f for other, f in facts.items() if other != name})
        for pair, charged in gang.charge(fact).items():
            available = books.quotas.available((QUEUE, fact.queue), pair, others)
            assert charged <= available, (name, pair, charged, available)
        for number, count in enumerate(gang.counts(fact)):
            flavors = fact.flavors[number]
            assert not count or gang.requests[number].keys() <= flavors.keys(), name
            for flavor in flavors.values():
                spec = books.spec("ResourceFlavor", flavor)
                assert placement.flavor_suits(spec, gang.tasks[number]), (name, flavor)


def pool_limits(books, gang, resource, entitled):
    """The most that each dimension of the gang's leaf may hold, if the gang is to be admitted."""
    dimension = "slack" if gang.revocable else "nonSlack"
    limits = {dimension: entitled[gang.pool, dimension][resource]}
    if gang.controller:
        limits["controller"] = books.pools.controller_limit(gang.pool, resource)
    if not gang.preemptible and books.setting("pools.preemption", True):
        limits["nonPreemptible"] = books.pools.terms[gang.pool, resource].reservation
    return limits


@check
def within_entitlement(step):
    books = step.books
    for name, facts, stored in step.admissions:
        if (gang := books.gangs[name]).pool is None:
            continue
        loads = books.loads(facts)
        entitled = step.entitled_at(loads, stored)
        # A gang that found no nodes in this round still had its demand when the round began.
        unplaced = {n: step.before.get(n) for n, fact in facts.items() if fact.stage == "nodes"}
        if in_lanes := {n: fact for n, fact in unplaced.items() if fact and fact.lane}:
            earlier = step.entitled_at(books.loads(facts | in_lanes), stored)
            for key in list(earlier):
                entitled[key] |= earlier[key]
        for resource in gang.size(facts[name]):
            limits = pool_limits(books, gang, resource, entitled)
            if gang.revocable and resource == "cpu" and not stored:
                # Each admission of a round moves the others' slack cpu, which the round ignores.
                held = sum(loads[path, "slack"]["cpu"] for path in books.pools.specs)
                assert held <= books.pools.slack_cpu, (name, held)
                limits["slack"] = inf
            for dimension, most in limits.items():
                held = loads[gang.pool, dimension][resource]
                assert held <= most, (name, dimension, resource, held, most)


@check
def within_nodes(step):
    books, mode = step.books, step.books.setting("nodeFit", "none")
    for name, facts, _ in step.admissions if mode != "none" else ():
        gang, fact, rooms = books.gangs[name], facts[name], books.rooms(facts)
        for number, count in enumerate(gang.counts(fact)):
            task = gang.tasks[number]
            suited = books.nodes_for(task, fact.flavors[number].values())
            if mode == "shape":
                assert not count or any(placement.pods_that_fit(rooms[n], task) for n in suited)
                continue
            spots = {node: pods for node, of, pods in fact.spots if of == number}
            assert sum(spots.values()) == count and spots.keys() <= set(suited), (name, spots)
            for node in spots:
                assert all(rooms[node][r] >= 0 for r in placement.footprint(task)), (name, node)


@check
def room_is_kept_until_pods_appear(step):
    """A pod that appears takes the place of one kept for its gang. Nothing else gives room back."""
    event = step.event or {}
    if event.get("object", {}).get("kind") == "Settings":
        return
    for name in step.running:
        before, after = (
            sum(s[2] for s in facts[name].spots) for facts in (step.before, step.facts)
        )
        gang, named = step.books.gangs[name], event.get("gang") == name
        appeared = named and step.books.joined_at.get(event.get("uid")) == step.books.position
        if named and event["type"] == "task.finished":
            assert before - 1 <= after <= min(before, sum(gang.counts(step.facts[name]))), name
        else:
            assert after == max(before - appeared, 0), (name, before, after)
