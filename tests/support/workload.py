"""Seeded events that keep every part of the engine busy, over a state that stays small."""

import random
from itertools import count

_KUEUE = "kueue.x-k8s.io/v1beta1"
_NODES = 6
_LIVE_GANGS = 30
_LIVE_PODS = 40


def applied(kind, name, spec, api="sluicegate/v1", cluster="default"):
    manifest = {"apiVersion": api, "kind": kind, "metadata": {"name": name}, "spec": spec}
    return {"type": "config.applied", "cluster": cluster, "object": manifest}


def workload(clusters, seed=0, clock="wall"):
    """Endless. Each event has an id of its own, and a time if the clock is `events`."""
    rng = random.Random(seed)
    streams = {name: _events_of_a_cluster(rng, clock) for name in clusters}
    for number in count():
        name = rng.choice(clusters)
        time = {"time": 1_700_000_000 + number / 100} if clock == "events" else {}
        yield next(streams[name]) | {"cluster": name, "id": f"{seed}-{number}"} | time


def _events_of_a_cluster(rng, clock):
    yield from _setup(clock)
    gangs, pods = [], []
    for number in count():
        roll = rng.random()
        if roll < 0.45:
            yield _gang_event(rng, gangs, number)
        elif roll < 0.98:
            yield _pod_event(rng, pods, number)
        elif roll < 0.99:
            yield _node(rng.randrange(_NODES), rng.choice([1, 2, 8]))
        elif roll < 0.998:
            yield {"type": "pod.updated", "uid": "bad", "requests": {"cpu": "-1"}}
        else:
            yield {"type": "snapshot.requested"}


def _setup(clock):
    timers = {"pools": {"overEntitlementFor": "1s"}, "suppression": {"minDuration": "1s"}}
    yield applied("Settings", "settings", {"clock": clock, **timers})
    yield from (_node(number, 2) for number in range(_NODES))
    yield applied("ResourceFlavor", "any", {}, _KUEUE)
    for team in "ab":
        yield applied("ResourcePool", f"/{team}", {"resources": {"cpu": {"reservation": 12}}})
        flavors = [{"name": "any", "resources": [{"name": "cpu", "nominalQuota": 12}]}]
        spec = {
            "cohort": "all",
            "namespaceSelector": {},
            "preemption": {"reclaimWithinCohort": "Any", "withinClusterQueue": "LowerPriority"},
            "resourceGroups": [{"coveredResources": ["cpu"], "flavors": flavors}],
        }
        yield applied("ClusterQueue", team, spec, _KUEUE)


def _node(number, reclaim_pool):
    size = {"allocatable": {"cpu": 6}, "reclaimPool": reclaim_pool}
    return {"type": "node.updated", "name": f"n{number}", **size}


def _gang_event(rng, gangs, number):
    if len(gangs) >= _LIVE_GANGS:
        return {"type": "gang.finished", "gang": gangs.pop(rng.randrange(len(gangs)))}
    if gangs and rng.random() < 0.2:
        return {"type": "gang.stopped", "gang": rng.choice(gangs)}
    gangs.append(f"g{number}")
    return {
        "type": "gang.submitted",
        "gang": gangs[-1],
        **rng.choice([{"pool": "/a"}, {"pool": "/b"}, {"queue": "a"}, {"queue": "b"}]),
        "priority": rng.randrange(3),
        "tasks": [{"count": rng.randint(1, 3), "requests": {"cpu": rng.choice(["500m", 1, 2])}}],
    }


def _pod_event(rng, pods, number):
    if len(pods) >= _LIVE_PODS:
        return {"type": "pod.deleted", "uid": pods.pop(rng.randrange(len(pods)))}
    pods.append(f"p{number}")
    return {
        "type": "pod.updated",
        "uid": pods[-1],
        "name": pods[-1],
        "node": f"n{rng.randrange(_NODES)}",
        "requests": {"cpu": rng.randint(1, 4)},
        "reclaimed": rng.random() < 0.7,
    }
