"""Random nodes, pods and gangs, and records that must be rejected."""

from tests.simulation.manifests import (
    CLASSES,
    LOCAL_QUEUES,
    NAMESPACES,
    TAINT,
    TOLERATIONS,
    ZONES,
    quantity,
)

NODES = ("n0", "n1", "n2", "n3")
BAD_RECORDS = (
    b"",
    b"[1]",
    b'{"type": "tick", "time": 99999',
    b'{"type": "gang.exploded", "time": 99999}',
    b'{"type": "gang.submitted", "gang": "nowhere", "time": 99999}',
    b'{"type": "node.updated", "name": "n0", "allocatable": {"cpu": -1}, "time": 99999}',
    b'{"type": "config.applied", "object": {"kind": "Settings", "spec": {"nodeFit": "tight"}}}',
)


def node(dice, name):
    sizes = {"cpu": dice.pick(2, 4, 6, 8), "memory": dice.pick(4, 8), "gpu": dice.pick(0, 2, 4)}
    effect = dice.pick("NoSchedule", "NoExecute", "PreferNoSchedule")
    return {
        "type": "node.updated",
        "name": name,
        "allocatable": {r: quantity(r, n) for r, n in sizes.items()} | dice.maybe(0.2, pods=3),
        "labels": {"zone": dice.choice(ZONES), **dice.maybe(0.7, rack=str(dice.randint(1, 3)))},
        **dice.maybe(0.85, reclaimPool=dice.pick(0, 1, "1500m", 2, 4)),
        **dice.maybe(0.25, "placement", taints=[TAINT | {"effect": effect}]),
        **dice.maybe(0.1, schedulable=False),
        **dice.maybe(0.2, version=dice.randint(1, 5)),
    }


def pod(dice, uid):
    """One that belongs to no gang."""
    return {
        "type": "pod.updated",
        "uid": uid,
        "name": dice.pick("web", "batch"),
        "requests": {"cpu": dice.pick(0, "500m", 1, "1700m", 3)},
        "priority": dice.pick(0, 0, 0, 5, 5, 2_000_000_000),
        "reclaimed": dice.chance(0.9, "suppression"),
        "phase": dice.pick(*6 * ["Running"], "Pending", "Succeeded"),
        **dice.maybe(0.9, node=dice.choice(NODES[:2])),
        **dice.maybe(0.7, suppressionTolerance=dice.pick(0, 1, 1.2, 2, -1)),
        **dice.maybe(0.1, terminating=True),
        **dice.maybe(0.2, version=dice.randint(1, 5)),
    }


def gang(dice, name, gates, pools, queues):
    way = dice.choice([gates, *([gate] for gate in gates)])
    event = {
        "type": "gang.submitted",
        "gang": name,
        "tasks": [task(dice, f"t{n}") for n in range(dice.pick(1, 1, 1, 1, 2, 3))],
        **dice.maybe(0.8, priority=dice.randint(-1, 2)),
        **dice.maybe(0.3, "priorityClasses", priorityClass=dice.choice(CLASSES)),
        **dice.maybe(0.4, "namespaces", namespace=dice.choice(NAMESPACES)),
        **dice.maybe(0.3, "timeLimits", maxExecutionTime=dice.pick(10, 50)),
    }
    if "queue" in way:
        local = dice.maybe(0.5, "localQueues", localQueue=dice.choice(LOCAL_QUEUES))
        event |= local or {"queue": dice.choice(queues)}
    if "pool" in way:
        event["pool"] = dice.choice(pools)
        event |= dice.maybe(0.25, revocable=True)
        odds = 0.03 if "revocable" in event else 0.25  # Either flag would have it rejected.
        event |= dice.maybe(odds, preemptible=False)
        if dice.chance(odds):
            event |= {"controller": True, "tasks": [event["tasks"][0] | {"count": 1}]}
    if (count := (elastic := dice.choice(event["tasks"]))["count"]) and dice.chance(0.4, "partial"):
        elastic["minCount"] = dice.randint(1, count)
    return event


def task(dice, name):
    large = dice.chance(0.6, "largeGangs") or dice.chance(0.15)
    requests = {
        "cpu": dice.pick(1, 2, 2, 3, 0) if large else dice.pick(1, 1, 1, "500m"),
        **dice.maybe(0.3, memory=quantity("memory", dice.pick(1, 2))),
        **dice.maybe(0.15, gpu=dice.pick(1, 2, 0.5)),
    }
    required = {"nodeSelectorTerms": [_term(dice) for _ in range(dice.randint(1, 2))]}
    affinity = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}
    return {
        "name": name,
        "count": 0 if dice.chance(0.02) else dice.randint(1, 4 if large else 2),
        "requests": requests,
        **dice.maybe(0.15, "placement", nodeSelector={"zone": dice.choice(ZONES)}),
        **dice.maybe(0.15, "placement", affinity=affinity),
        **dice.maybe(0.4, "placement", tolerations=[dice.choice(TOLERATIONS)]),
    }


def _term(dice):
    member = dice.pick("In", "NotIn")
    if dice.chance(0.15):
        by_name = {"key": "metadata.name", "operator": member, "values": [dice.choice(NODES)]}
        return {"matchFields": [by_name]}
    requirements = [
        {"key": "zone", "operator": member, "values": [dice.choice(ZONES)]},
        {"key": "rack", "operator": dice.pick("Gt", "Lt"), "values": ["2"]},
        {"key": "rack", "operator": dice.pick("Exists", "DoesNotExist")},
    ]
    return {"matchExpressions": dice.sample(requirements, dice.randint(1, 2))}
